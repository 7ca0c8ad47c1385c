"""All five real hosts, in homes that share their folders or that an earlier release connected."""

import json
import re

import pytest

from tests import node
from tests.hosts.agents import Claude, Opencode
from tests.hosts.hooked import HookedCodex, HookedGemini
from tests.hosts.in_place import ClaudeInPlace
from tests.hosts.machines import Dotfiles, hooked
from tests.hosts.releases import COMMITS, Release
from tests.hosts.shelf import write_skill
from tests.hosts.test_connect import TOOLS
from tests.model import Call, Model, tool_names, tools_in
from tests.pi.agent import Setup

pytestmark = pytest.mark.external

SUM = "expr 6 + 36"
# Each host's call of its shell, the arguments that allow it, and a tool that the tests switch off.
HOSTS = {
    Claude: (Call("Bash", {"command": SUM}), ["--allowedTools", "Bash"], "WebFetch"),
    HookedCodex: (
        Call("exec_command", {"cmd": SUM}),
        ["--sandbox", "danger-full-access"],
        "view_image",
    ),
    HookedGemini: (Call("run_shell_command", {"command": SUM}), [], "web_fetch"),
    Opencode: (Call("bash", {"command": SUM, "description": "x"}), [], "webfetch"),
}
OFF = "web_fetch", "view_image", "deploy"


def with_pi_tool(user):
    user.write(
        ".pi/agent/extensions/deploy.js",
        'export default (pi) => pi.registerTool({ name: "deploy", label: "d", description: "d",'
        ' parameters: { type: "object" }, execute: async () => ({ content: [] }) });',
    )


def sessions(user):
    """Have each host run a command. Give the hosts that sent the tool, and what each printed."""
    sent, printed = set(), {}
    for host, (shell, args, tool) in HOSTS.items():
        if host is Claude:
            user.write(Claude.path, "{}")
        agent = hooked(host, user)
        first, last = agent.run(shell, args=args)
        assert "42" in agent.last_result(last), agent.name
        named = tool in tool_names(first) or f"\\n{tool}\\n" in json.dumps(first)
        sent |= {agent.name} if named else set()
        printed[agent.name] = agent.printed
    settings = (user.home / ".pi/agent/settings.json").read_bytes()
    pi = Setup(user)
    pi.write("settings.json", settings.decode())
    with Model(Call("bash", {"command": SUM})) as model:
        printed["pi"] = pi.print(model, "-p", "hi").stderr
    (pi.folder / "models.json").unlink()
    assert "42" in json.dumps(model.requests[-1]["messages"][-1])
    return sent | ({"pi"} if "deploy" in tool_names(model.requests[0]) else set()), printed


@pytest.mark.parametrize("how", ["git", "symlinks"])
def test_a_second_machine_is_gated_and_a_third_without_toolgate_works(user, servers, how):
    with_pi_tool(user)
    dotfiles = Dotfiles(user, servers, how)
    user.run("connect", "pi", env=node.environment(user))  # pi writes files of its own when it runs
    user.run("connect", "--all")
    user.run("off", *OFF, "--force")
    dotfiles.commit(user)
    second, third = dotfiles.machine("second"), dotfiles.machine("third")
    second.run("connect", "--all", env=node.environment(second))
    assert dotfiles.changes(second) == ""
    hooked(HookedCodex, second).trust_hook()
    assert not sessions(second)[0]

    third.env["TMPDIR"] = str(third.home)
    hooked(HookedCodex, third).trust_hook()
    sent, printed = sessions(third)
    # Only the settings that switch tools off hold there, and git does not carry Gemini CLI's.
    assert sent == {"opencode", "pi"} | ({"gemini"} if how == "git" else set())
    if how == "symlinks":
        for name in ("gemini", "opencode", "pi"):
            assert printed[name].count("toolgate is not connected on this machine") == 1, name


@pytest.mark.parametrize("version", COMMITS)
def test_an_earlier_releases_wiring_holds_after_the_upgrade(user, servers, tmp_path, version):
    release, line = Release(version, tmp_path / "release"), servers.command("notes", tools=TOOLS)
    with_pi_tool(user)
    Setup(user)
    for host in HOSTS:
        agent = host(user)
        agent.configure({"notes": agent.entry(*line)})
    for name in ("pi", "claude", "codex", "gemini", "opencode"):
        release.run(user, "connect", name)
    user.run("off", *OFF, "--force")
    # The first release gated only pi's own tools, and the other hosts' servers.
    ungated = {"claude", "codex", "gemini", "opencode"} if version == "0.1.0" else set()
    assert sessions(user)[0] == ungated
    gemini = hooked(HookedGemini, user)
    calls = [("gate_tools", {"query": "look"}), ("notes__look", {})]
    gemini.run(*(gemini.call("toolgate", name, **arguments) for name, arguments in calls))
    assert gemini.ran(servers) == {"notes__look"}


@pytest.mark.parametrize(("host", "most"), [(HookedCodex, 19_711), (HookedGemini, 24_398)])
def test_five_borrowed_servers_take_no_more_room_than_moved_ones_did(user, host, most):
    agent = host(user)
    agent.configure({n: agent.entry(*line) for n, line in node.five_servers(user.home).items()})
    agent.connect(env=node.environment(user) | {"PATH": user.env["PATH"]})
    assert len(agent.borrowed()) == 5
    [request] = agent.run()
    assert "gate_tools" in json.dumps(tools_in(request))
    assert len(json.dumps(tools_in(request), separators=(",", ":"), ensure_ascii=False)) <= most


@pytest.mark.parametrize("host", [HookedCodex, HookedGemini])
def test_a_hand_edit_and_a_projects_rules_hold_for_a_borrowed_server(user, servers, host):
    agent = host(user)
    agent.configure({"notes": agent.entry(*servers.command("earlier", tools=TOOLS))})
    agent.connect()
    servers.command("notes", tools=TOOLS)
    user.write(agent.file, agent.file.read_text().replace("earlier.json", "notes.json"))
    names = [f"notes__{tool['name']}" for tool in TOOLS]
    if host is HookedCodex:
        rules = 'disabled_tools = ["destroy"]\ntools.change.approval_mode = "prompt"'
        user.write("project/.codex/config.toml", f"[mcp_servers.notes]\n{rules}")
        calls = [agent.call("toolgate", "gate_call", name=name) for name in names]
    else:
        excluded = {"tools": {"exclude": ["mcp_notes_destroy"]}}
        user.write("project/.gemini/settings.json", json.dumps(excluded))
        asking = '[[rule]]\ntoolName = "mcp_notes_change"\ndecision = "ask_user"\npriority = 900'
        user.write("project/.gemini/policies/mine.toml", asking)
        calls = [agent.call("toolgate", name) for name in names]
    requests = agent.run(agent.call("toolgate", "gate_tools", activate=names), *calls)
    assert agent.ran(servers) == {"notes__look"} and not servers.heard("earlier", "tools/call")
    assert "leaves out notes__change" in agent.last_result(requests[1])


@pytest.mark.parametrize(
    ("kind", "variable"), [(HookedCodex, "CODEX_HOME"), (ClaudeInPlace, "CLAUDE_CONFIG_DIR")]
)
def test_two_accounts_each_have_their_own_servers_and_skills(user, servers, kind, variable):
    agent, user.env = kind(user), node.environment(user)
    agent.configure({"lab": agent.entry(*servers.command("lab"))})
    user.write(f"work/{agent.file.name}", agent.file.read_text())
    agent.configure({})
    accounts = {"own": {}, "work": {variable: str(user.home / "work")}}
    write_skill(user, f".{agent.name}/skills", "own-skill")
    write_skill(user, "work/skills", "work-skill")
    for env in accounts.values():
        user.run("connect", agent.name, env=env)
    for name, env in accounts.items():
        assert f"{name}-skill" in json.dumps(agent.run(env=env))

    told = user.run("off", "own-skill", "work-skill", "lab").stdout
    assert re.search(r"in ~/work: .*lab__", told) and "o effect" not in told
    assert "enforces" not in told and "in ~/work" in user.run("why", "lab").stdout
    status = user.json("status")["byHost"][agent.name]
    assert (status["unenforced"], status["behind"], status["enforced"]) == ([], False, True)
    for env in accounts.values():
        assert not re.search("own-skill|work-skill|lab__", json.dumps(agent.run(env=env)))
