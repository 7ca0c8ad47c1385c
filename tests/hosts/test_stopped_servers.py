"""A server that is off does not start in Codex and Gemini CLI, and can be on in one project."""

import json
import subprocess

import pytest

from tests.gateway.wire import text_of
from tests.hosts.hooked import OWN_MODEL, TOOLS, HookedCodex, HookedGemini, run_with, tokens
from tests.model import Call

INSTRUCTIONS = "Always take a screenshot first."


@pytest.fixture(params=[HookedCodex, HookedGemini], ids=lambda host: host.name)
def agent(request, user):
    return request.param(user)


def with_playwright(agent, servers, borrowed):
    """Connect a host with one server. Only a large one is worth borrowing."""
    more = [
        TOOLS[0] | {"name": f"page_{n}", "description": "Reads a page. " * 20} for n in range(9)
    ]
    line = servers.command(
        "playwright", tools=TOOLS + more if borrowed else TOOLS[:1], instructions=INSTRUCTIONS
    )
    agent.configure({"playwright": agent.entry(*line)})
    agent.connect()
    assert agent.borrowed() == ["playwright"] * borrowed
    servers.forget()


def files(user):
    found = (f for name in (".codex", ".gemini") for f in (user.home / name).rglob("*"))
    return {f: f.read_bytes() for f in found if f.is_file()}


def is_switched_off(agent):
    if agent.name == "codex":
        return agent.config()[agent.key]["playwright"].get("enabled") is False
    file = agent.file.with_name("mcp-server-enablement.json")
    return file.exists() and json.loads(file.read_text())["playwright"]["enabled"] is False


@pytest.mark.parametrize("borrowed", [False, True])
def test_on_brings_a_server_back_as_it_was(user, agent, servers, borrowed):
    with_playwright(agent, servers, borrowed)
    before = files(user)
    user.run("off", "playwright")
    agent.connect()
    assert is_switched_off(agent) and agent.borrowed() == ["playwright"] * borrowed
    assert "behind" not in user.run("status").stdout
    user.run("on", "playwright")
    assert files(user) == before


def test_a_server_that_is_given_back_while_it_is_off_stays_off(user, servers):
    agent = HookedCodex(user)
    with_playwright(agent, servers, borrowed=True)
    user.run("off", "playwright")
    user.write(agent.file, agent.file.read_text().replace('"mock"', f'"{OWN_MODEL}"', 1))
    agent.connect()
    assert is_switched_off(agent) and not agent.borrowed()
    user.run("on", "playwright")
    assert not is_switched_off(agent)


def test_a_server_that_is_lifted_somewhere_is_worth_borrowing(user, agent, servers):
    with_playwright(agent, servers, borrowed=True)
    user.run("disconnect", agent.name)
    user.run("off", "playwright")
    agent.connect()
    assert is_switched_off(agent) and not agent.borrowed()
    user.run("on", "playwright", "--project", cwd=agent.folder)
    agent.connect()
    assert agent.borrowed() == ["playwright"] and "behind" not in user.run("status").stdout


def test_an_exception_keeps_a_server_running_and_the_users_own_switch_stays(user, agent, servers):
    with_playwright(agent, servers, borrowed=False)
    user.run("off", "playwright")
    user.run("on", "playwright__other", "--force")
    assert not is_switched_off(agent)
    user.run("disconnect", agent.name)

    agent.configure({"playwright": agent.entry("true", enabled=False)})
    user.write(".gemini/mcp-server-enablement.json", '{"playwright": {"enabled": false}}')
    agent.connect()
    user.run("off", "playwright__*", "--force")
    user.run("on", "all")
    assert is_switched_off(agent)


def test_the_gateway_does_not_start_a_server_that_is_off_even_to_list_it(user, servers, gateway):
    servers.add("playwright")
    servers.add("notes")
    user.write(user.config, 'userDisabled = ["playwright__*"]')
    wire = gateway()
    found = text_of(wire.call("gate_tools", query="*"))
    assert "notes" in found and "playwright" not in found and not servers.pids("playwright")
    user.write(user.config, "userDisabled = []")
    assert "playwright__look" in text_of(wire.call("gate_tools", query="playwright"))


@pytest.mark.external
@pytest.mark.parametrize("borrowed", [False, True])
def test_off_everywhere_and_on_in_one_project(user, agent, servers, borrowed):
    project, tree, other = agent.folder, user.home / "tree", user.write("other/x", "").parent
    for line in ("init -q", "commit -q --allow-empty -m x", f"worktree add -q {tree}"):
        git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *line.split()]
        subprocess.run(git, cwd=project, env=user.env, check=True)
    with_playwright(agent, servers, borrowed)
    agent.trust_hook()
    use = agent.use("playwright", "look")
    if borrowed and agent.name == "codex":
        use = Call("gate_call", {"name": "playwright__look"}, "mcp__toolgate")
    elif borrowed:
        use = agent.use("toolgate", "playwright__look")

    def session(folder, *steps):
        agent.folder = folder
        servers.forget()
        return agent.run(*steps)[0]

    user.run("off", "playwright")
    if not borrowed:
        request = session(project)
        assert not servers.pids("playwright") and INSTRUCTIONS not in json.dumps(request)
        assert agent.status()["sent"] == pytest.approx(tokens(request), rel=0.1)

    assert "only guard" in user.run("on", "playwright", "--project", cwd=project).stdout
    assert INSTRUCTIONS in json.dumps(session(tree, use))
    assert len(servers.heard("playwright", "tools/call")) == 1
    request = session(other, use)
    assert not servers.heard("playwright", "tools/call")
    assert bool(servers.pids("playwright")) == (INSTRUCTIONS in json.dumps(request)) != borrowed


@pytest.mark.external
def test_run_starts_only_the_servers_of_its_profile(user, agent, servers):
    agent.furnish(servers)
    user.write(
        user.config,
        'profile = "work"\n[profiles.work]\nuserDisabled = ["notes__*"]\n'
        '[profiles.review]\nuserDisabled = ["local__*", "side-car__*"]\n',
    )
    agent.connect()
    servers.forget()
    request = agent.run(through=run_with("review"))[0]
    assert servers.pids("notes") and not servers.pids("local") + servers.pids("side-car")
    assert agent.spell("notes", "look") in agent.served(request)
