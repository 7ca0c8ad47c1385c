"""Borrowing never loosens a rule of the user's own. No host is run here."""

import json

import pytest

from tests.hosts.hooked import HookedCodex, HookedGemini
from tests.hosts.test_connect import TOOLS
from toolgate.hosts import connecting, registry

Codex, Gemini = HookedCodex, HookedGemini
ASK = '[[rule]]\ntoolName = "mcp_notes_destroy"\ndecision = "ask_user"'
DENY = '[[rule]]\nmcpName = "notes"\ntoolName = "{}"\ndecision = "deny"'
PROJECT_TOML, PROJECT_JSON = "project/.codex/config.toml", "project/.gemini/settings.json"
UNSAFE_READER = {"name": "x", "annotations": {"readOnlyHint": True, "destructiveHint": True}}


def hooks(event, matcher):
    return {"hooks": {event: [{"matcher": matcher, "hooks": []}]}}


def prepare(user, servers, host, entry=(), settings=(), files=(), habits=(), env=None, code=0):
    agent = host(user)
    command = servers.command("notes", **{"tools": TOOLS} | dict(habits))
    agent.configure({"notes": agent.entry(*command) | dict(entry)}, **dict(settings))
    write(user, files)
    return agent, agent.connect(cwd=agent.folder, env=env, code=code).stdout


def write(user, files):
    for path, content in dict(files).items():
        user.write(path, content if isinstance(content, str) else json.dumps(content))


STAYING = {
    "it is disabled": [
        (Codex, {"entry": {"enabled": False}}),
        (Gemini, {"files": {".gemini/mcp-server-enablement.json": {"notes": {"enabled": False}}}}),
    ],
    "was not found": [(Codex, {"entry": {"command": "no-such-program"}})],
    "can't carry over its sandboxed": [(Gemini, {"entry": {"sandboxed": True}})],
    "its args has the wrong type": [(Codex, {"entry": {"args": {"a": 1}}})],
    "needs a login": [(Gemini, {"entry": {"oauth": {"enabled": True}}})],
    "has logged in": [
        (host, {"entry": {"url": "http://127.0.0.1:1/", "command": "", "args": []}, "files": files})
        for host, files in [
            (Codex, {".codex/.credentials.json": {"notes|0": {}}}),
            (Gemini, {".gemini/mcp-oauth-tokens.json": {"notes": {}}}),
        ]
    ],
    "it declares codex/state": [
        (Codex, {"habits": {"capabilities": {"experimental": {"codex/state": {}}}}})
    ],
    "from a remote environment": [(Codex, {"entry": {"env_vars": [{"source": "remote"}]}})],
    "can't refer to": [(Codex, {"entry": {"env_vars": ["A-B"]}})],
    "keeps NODE_OPTIONS from it": [(Gemini, {"entry": {"env": {"NODE_OPTIONS": "x"}}})],
    "an escaped $": [(Gemini, {"entry": {"env": {"A": "\\$B"}}})],
    "a $ right before a variable": [(Gemini, {"entry": {"env": {"A": "$$HOME"}}})],
    "gives destroy a setting of its own": [
        (Codex, {"entry": {"tools": {"destroy": {"approval_mode": "prompt"}}}})
    ],
    "gate_read would not": [
        (Codex, {"entry": Codex.asking, "habits": {"tools": [*TOOLS, UNSAFE_READER]}})
    ],
    "has a server of that name too": [
        (Codex, {"files": {PROJECT_TOML: "[mcp_servers.notes]\nenabled = true"}}),
        (Codex, {"files": {".codex/work.config.toml": "[mcp_servers.notes]\nargs = []"}}),
        (Gemini, {"files": {PROJECT_JSON: {"mcpServers": {"notes": {"command": "x"}}}}}),
    ],
    "the profile work sets it too": [
        (Codex, {"settings": {"profiles": {"work": {"mcp_servers": {"notes": {}}}}}})
    ],
    "matches its tools by name": [
        (Codex, {"settings": hooks("PreToolUse", "mcp__notes.*|.*gate_call")}),
        (Codex, {"files": {".codex/hooks.json": hooks("PreToolUse", "^mcp__notes")}}),
        (Gemini, {"settings": hooks("BeforeTool", "mcp_notes_.*")}),
        (Gemini, {"settings": hooks("BeforeTool", "(?<unknown dialect")}),
    ],
    "refers to its tools": [
        (Codex, {"files": {".codex/agents/a.toml": 'note = "mcp__notes"'}}),
        (Gemini, {"files": {".gemini/agents/a.md": "---\ntools: [mcp_notes_look]\n---"}}),
        (Gemini, {"settings": {"tools": {"confirmationRequired": ["mcp_notes_*"]}}}),
    ],
    "names its tools": [(Gemini, {"files": {".gemini/policies/a.toml": ASK}})],
    "denies all of its tools": [(Gemini, {"files": {".gemini/policies/a.toml": DENY.format("*")}})],
    "mcp.excluded in": [
        (Gemini, {"settings": {"mcp": {"excluded": [name]}}}) for name in ("notes", "toolgate")
    ],
    "mcp.allowed in": [
        (Gemini, {"settings": {"mcp": {"allowed": ["notes"]}}}),
        (Gemini, {"files": {PROJECT_JSON: {"mcp": {"allowed": ["notes"]}}}}),
    ],
    "keeps from other servers": [
        (
            Gemini,
            {
                "entry": {"env": {"A": "${B:-}"}},
                "settings": {"security": {"environmentVariableRedaction": {"blocked": ["b"]}}},
            },
        )
    ],
    "sandbox": [
        (Gemini, {"settings": {"tools": {"sandbox": True}}}),
        (Gemini, {"env": {"GEMINI_SANDBOX": "docker"}}),
    ],
    "admin.mcp": [(Gemini, {"settings": {"admin": {"mcp": {"enabled": False}}}})],
    "allowedExtensions": [(Gemini, {"settings": {"security": {"allowedExtensions": ["x"]}}})],
    "policyPaths": [(Gemini, {"settings": {"policyPaths": ["/none"]}})],
    'switches "toolgate" off': [
        (
            Gemini,
            {"files": {".gemini/mcp-server-enablement.json": {"toolgate": {"enabled": False}}}},
        )
    ],
}


@pytest.mark.parametrize(
    ("reason", "host", "case"), [(why, *each) for why, cases in STAYING.items() for each in cases]
)
def test_a_server_stays_where_the_gateway_would_treat_it_otherwise(
    user, servers, reason, host, case
):
    stops_the_hook = reason in ("sandbox", "allowedExtensions")
    agent, told = prepare(user, servers, host, **case, code=int(stops_the_hook))
    [line] = [line for line in told.splitlines() if "notes itself: " in line]
    assert reason in line and not (agent.borrowed() or agent.gateway_entry())


@pytest.mark.parametrize("host", [Codex, Gemini])
def test_a_hook_that_goes_on_matching_keeps_no_server(user, servers, host):
    settings = hooks("PreToolUse" if host is Codex else "BeforeTool", "Bash|mcp_.*")
    assert prepare(user, servers, host, settings=settings)[0].borrowed() == ["notes"]


@pytest.mark.parametrize("host", [Codex, Gemini])
@pytest.mark.parametrize("other", ["toolgate", "NOTES"])
def test_another_servers_name_is_never_taken_over(user, servers, host, other):
    agent, line = host(user), servers.command("notes", tools=TOOLS)
    agent.configure({"notes": agent.entry(*line), other: agent.entry(*line, "again")})
    told = agent.connect().stdout
    if other == "toolgate":
        assert 'another server named "toolgate"' in told and not agent.borrowed()
    else:  # Gemini CLI switches servers off without regard to letter case
        assert len(agent.borrowed()) == (2 if host is Codex else 0)


def test_an_administrators_list_of_servers_keeps_codexs_servers(user, servers, monkeypatch):
    agent = Codex(user)
    original = agent.configure({"notes": agent.entry(*servers.command("notes"))}).read_bytes()
    system = user.write("etc/requirements.toml", "[mcp_servers.notes]\n").parent
    monkeypatch.setattr("toolgate.hosts.codex.permissions.SYSTEM", system)
    monkeypatch.setenv("PATH", user.env["PATH"])
    steps = connecting.connect([registry.snapshot("codex")], False, bool)[0].plan.steps
    [reason] = [step.reason for step in steps if step.kind == "stay"]
    assert "decides which servers run" in reason and agent.file.read_bytes() == original


@pytest.mark.parametrize(
    ("host", "case"),
    [
        (Codex, {"entry": {"disabled_tools": ["destroy"]}}),
        (Codex, {"entry": {"enabled_tools": ["look", "change"]}}),
        (Gemini, {"entry": {"excludeTools": ["destroy"]}}),
        (Gemini, {"entry": {"includeTools": ["look", "change"]}}),
        (Gemini, {"settings": {"tools": {"exclude": ["mcp_notes_destroy"]}}}),
        (Gemini, {"files": {".gemini/policies/a.toml": DENY.format("destroy")}}),
    ],
)
def test_what_the_host_denied_never_runs_and_no_command_lifts_it(
    user, servers, gateway, host, case
):
    agent, _ = prepare(user, servers, host, **case)
    user.run("on", "all")
    wire = agent.gateway(gateway)
    assert "notes__look" in wire.names() and "notes__destroy" not in wire.names()
    assert not ran(agent, wire, servers, "destroy")


def ran(agent, wire, servers, tool):
    name = f"notes__{tool}"
    wire.call("gate_tools", activate=[name])
    for called, arguments in ((name, {}), ("gate_call", {"name": name})):
        wire.last_round("tools/call", name=called, arguments=arguments)
    return any(each["params"]["name"] == tool for each in servers.heard("notes", "tools/call"))


def codex_project(lines):
    return Codex, {PROJECT_TOML: f"[mcp_servers.notes]\n{lines}"}


@pytest.mark.parametrize(
    ("host", "files", "left", "said"),
    [
        (*codex_project('disabled_tools = ["destroy"]'), True, ""),
        (*codex_project('enabled_tools = ["look"]'), True, ""),
        (*codex_project('tools.destroy.approval_mode = "prompt"'), True, "a setting of its own"),
        (*codex_project('default_tools_approval_mode = "prompt"'), False, "a setting of its own"),
        (*codex_project("enabled = false"), False, "a server of that name"),
        (*codex_project('command = "theirs"'), False, "a server of that name"),
        (Codex, {"project/.codex/hooks.json": hooks("PreToolUse", "s__destroy")}, True, "a hook"),
        (Gemini, {PROJECT_JSON: {"tools": {"exclude": ["mcp_notes_destroy"]}}}, True, ""),
        (Gemini, {"project/.gemini/policies/a.toml": DENY.format("destroy")}, True, ""),
        (Gemini, {"project/.gemini/policies/a.toml": DENY.format("*")}, False, ""),
        (Gemini, {"project/.gemini/policies/a.toml": ASK}, True, "names its tools"),
        (Gemini, {PROJECT_JSON: hooks("BeforeTool", "notes_destroy")}, True, "a hook"),
        (Gemini, {PROJECT_JSON: {"mcp": {"excluded": ["notes"]}}}, False, "mcp.excluded"),
        (Gemini, {PROJECT_JSON: {"mcpServers": {"notes": {"command": "x"}}}}, False, "that name"),
    ],
)
def test_the_rules_of_a_project_that_connect_never_saw_hold_there(
    user, servers, gateway, host, files, left, said
):
    agent, _ = prepare(user, servers, host)
    write(user, files)
    wire = agent.gateway(gateway)
    assert (ran(agent, wire, servers, "look"), ran(agent, wire, servers, "destroy")) == (
        left,
        False,
    )
    listed = agent.reachable(gateway)
    assert said in listed and (f"toolgate connect {agent.name}" in listed) == bool(said)
    assert ran(agent, agent.gateway(gateway, cwd=user.home), servers, "destroy")


@pytest.mark.parametrize("host", [Codex, Gemini])
def test_a_server_that_comes_to_ask_is_left_out_until_connect(user, servers, gateway, host):
    agent, _ = prepare(user, servers, host)
    edit = ('"approve"', '"prompt"') if host is Codex else ('"trust": true', '"trust": false')
    user.write(agent.file, agent.file.read_text().replace(*edit, 1))
    assert not ran(agent, agent.gateway(gateway), servers, "look")
    assert "leaves out the server notes" in user.run("status").stdout
    agent.connect()
    assert ran(agent, agent.gateway(gateway), servers, "look")
    assert "approve" not in agent.gateway_entry().values()
    assert not (user.home / ".gemini/policies").exists()


@pytest.mark.parametrize("host", [Codex, Gemini])
def test_a_server_that_asks_does_not_join_those_that_do_not(user, servers, gateway, host):
    agent, _ = prepare(user, servers, host)
    asking = agent.entry(*servers.command("b", tools=TOOLS), **host.asking)
    if host is Codex:
        user.write(agent.file, agent.file.read_text() + agent.dump({agent.key: {"b": asking}}))
    else:
        agent.configure(json.loads(agent.file.read_text())[agent.key] | {"b": asking})
    user.run("server", "add", "c", "--", *servers.command("c"))
    assert "c__" not in agent.reachable(gateway)
    told = agent.connect().stdout
    assert "b itself: it has the default approval" in told and "would run it without asking" in told
    assert agent.borrowed() == ["notes"] and "c__" not in agent.reachable(gateway)


def test_always_allowing_the_gateway_does_not_reach_a_later_server(user, servers, gateway):
    agent, _ = prepare(user, servers, Codex, entry=Codex.asking)
    later = agent.entry(*servers.command("b", tools=TOOLS), **Codex.asking)
    added = {"toolgate": {"tools": {"gate_call": {"approval_mode": "approve"}}}, "b": later}
    user.write(agent.file, agent.file.read_text() + agent.dump({agent.key: added}))
    assert "notes__look" in agent.reachable(gateway)
    assert "always allows" in agent.connect().stdout and agent.borrowed() == ["notes"]
