"""What the commands say about a host whose settings are the same in every folder and shell."""

import json

import pytest
import tomli_w

from tests.hosts.agents import Codex, Gemini
from tests.hosts.hooked import HookedCodex
from tests.user import definition
from toolgate.core.tools.skills import list_entry
from toolgate.store import reports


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


def test_a_server_that_the_user_has_removed_costs_nothing(user, agent):
    with_server = figures(agent)["ungated"]
    user.run("disconnect", agent.name)
    agent.configure({})
    assert figures(agent)["ungated"] < with_server
    rows = user.json("list", "notes", "--host", agent.name)
    assert {row["cause"] for row in rows} == {"it no longer has that here"}

    # A project may have it instead.
    entry, project = agent.entry("notes"), agent.folder
    if agent.name == "codex":
        agent.configure({}, projects={str(project): {"trust_level": "trusted"}})
        user.write(project / agent.path, tomli_w.dumps({agent.key: {"notes": entry}}))
    else:
        user.write(project / agent.path, json.dumps({agent.key: {"notes": entry}}))
    rows = user.json("list", "notes", "--host", agent.name, cwd=project)
    assert "absent" not in {row["request"] for row in rows}


@pytest.mark.external
def test_why_asks_for_no_run_where_that_would_change_nothing(user):
    codex = HookedCodex(user)
    codex.connect()
    codex.trust_hook()
    reports.record("codex", [list_entry("agent", "review", "Reviews.")])
    user.run("off", "agent:review")
    told = user.run("why", "agent:review").stdout
    assert "can only refuse the calls" in told and "make the rules hold" not in told


def test_a_server_with_many_tools_is_named_in_their_place(user, servers):
    gemini, tools = Gemini(user), [definition(f"tool_{n}") for n in range(8)]
    gemini.configure({"notes": gemini.entry(*servers.command("notes", tools=tools))})
    user.run("connect", "gemini")
    told = user.run("off", "notes", "web_fetch").stdout
    assert "Now off: web_fetch, 8 tools of notes\n" in told and "tool_0" not in told


def test_a_borrowed_server_is_off_on_a_machine_that_is_not_connected(user, servers):
    codex, tools = Codex(user), [definition(f"tool_{n}") for n in range(30)]
    codex.configure({"notes": codex.entry(*servers.command("notes", tools=tools))})
    user.run("connect", "codex")
    user.run("off", "notes__tool_0")
    (user.home / ".local/share/toolgate/launcher").unlink()
    told = user.run("status").stdout
    assert "these servers are off: notes" in told and "Not enforced" not in told


def test_a_tool_that_is_off_nowhere_is_not_said_to_be_off_elsewhere(user, agent):
    user.run("off", "@writes")
    told = user.run("on", "web_search", "notes__change", "--project").stdout
    assert "although it is off elsewhere: notes__change." in told
    assert "should it come to be off elsewhere: web_search." in told
    assert "elsewhere" not in user.run("why", "web_search").stdout
