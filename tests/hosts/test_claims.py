"""What the commands say about a host whose settings are the same in every folder and shell."""

import pytest

from tests.hosts.agents import Codex, Gemini


@pytest.fixture(params=[Codex, Gemini], ids=lambda host: host.name)
def agent(request, user, servers):
    agent = request.param(user)
    agent.configure({"notes": agent.entry(*servers.command("notes"))})
    user.run("connect", agent.name)
    return agent


def figures(agent):
    return agent.user.json("status")["byHost"][agent.name]


def test_a_profile_is_described_as_it_is_once_selected(user, agent):
    told = user.run("off", "subagent", "@web", "--to-profile", "offline").stdout
    assert "No effect" not in told and "saves an estimated" in told
    listed = {row["name"]: row["byHost"][agent.name] for row in user.json("profile")}
    for name in ("offline", "full"):
        user.run("profile", name)
        assert figures(agent)["sent"] == listed[name]
    assert listed["offline"] < listed["full"]


def test_a_tool_that_comes_back_is_not_said_to_be_unaffected(user, agent):
    user.run("off", "subagent")
    told = user.run("undo").stdout
    assert "adds an estimated" in told
    assert "No effect" not in told
    assert ("on demand, so that counts as on" in told) == (agent.name in ("codex", "gemini"))


def test_a_tool_that_is_refused_but_still_sent_is_named(user):
    Gemini(user).configure({})
    user.run("connect", "gemini")
    assert "refuses invoke_agent, but" in user.run("off", "subagent", "--project").stdout
    assert "refuses" not in user.run("off", "web_fetch").stdout


def test_servers_that_were_put_back_still_count(user, agent):
    ungated = figures(agent)["ungated"]
    user.run("off", "notes__destroy")
    user.run("disconnect", agent.name)
    assert figures(agent)["unenforced"] == ["notes__destroy"]
    assert figures(agent)["sent"] == pytest.approx(ungated, rel=0.02)
    assert "waiting" not in user.run("status").stdout
