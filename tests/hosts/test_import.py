"""`import` of a host's servers, and an entry to paste. No host is run here."""

import json
import os
import tomllib

import pytest

from tests.gateway.wire import text_of
from tests.hosts.agents import AGENTS, Codex, Gemini, Opencode
from tests.hosts.test_connect import TOOLS
from tests.user import BIN

SECRET = "hunter2-Pass"


def stored(user):
    return (
        tomllib.loads(user.servers.read_text()).get("servers", {}) if user.servers.exists() else {}
    )


@pytest.mark.parametrize(
    "settings", [{"tools": {"notes_destroy": False}}, {"permission": {"notes_des*": "deny"}}]
)
def test_import_keeps_what_opencode_had_denied(user, servers, settings):
    agent = Opencode(user)
    user.run(
        "import", agent.configure({"notes": agent.entry(*servers.command("notes"))}, **settings)
    )
    assert "exclude" in user.run("on", "notes__destroy", code=1).stderr


@pytest.mark.parametrize("host", AGENTS.values())
def test_import_reads_a_hosts_file_and_leaves_it_alone(user, servers, host):
    agent = host(user)
    notes = agent.entry(*servers.command("notes"), env={"NOTES_KEY": SECRET})
    original = agent.configure({"notes": notes}).read_bytes()
    assert "Imported notes: 3 tools" in user.run("import", agent.file).stdout
    assert "Already there" in user.run("import", agent.file).stdout
    assert stored(user)["notes"]["env"] == {"NOTES_KEY": SECRET}
    assert agent.file.read_bytes() == original


@pytest.mark.parametrize("key", ["mcpServers", "servers"])
def test_import_reads_other_hosts_files(user, servers, key):
    command, *args = servers.command("notes")
    notes = {"command": command, "args": args, "env": {"K": "${env:HOME}"}}
    asking = {"command": "x", "args": ["${input:key}"]}
    file = user.write("mcp.json", json.dumps({key: {"My Notes": notes, "asking": asking}}))
    assert "Would import" in user.run("import", file, "--dry-run").stdout
    assert not servers.pids("notes")
    assert "Left out asking" in user.run("import", file).stdout
    assert stored(user)["My-Notes"]["env"] == {"K": "${HOME}"}


def test_the_hosts_are_listed_and_any_other_gets_an_entry(user):
    Codex(user).configure({})
    user.env["PATH"] = str(BIN)
    assert [host["name"] for host in user.json("connect") if host["found"]] == ["codex"]
    assert "--print" in user.run("connect", "cursor", code=1).stderr
    entry = json.loads(user.run("connect", "--print").stdout)["mcpServers"]["toolgate"]
    assert os.access(entry["command"], os.X_OK)


@pytest.mark.parametrize("limit", [{"disabled_tools": ["destroy"]}, {"enabled": False}])
def test_import_does_not_give_a_host_what_it_had_denied(user, servers, limit):
    agent, (command, *args) = Codex(user), servers.command("notes")
    other = agent.entry(*servers.command("other", tools=TOOLS))
    agent.configure({"notes": agent.entry(command, *args, **limit), "other": other})
    user.run("connect", "codex")
    before = stored(user)
    config = {"mcpServers": {"notes": {"command": command, "args": args}}}
    assert "Left out notes" in user.run("import", user.write("mcp.json", json.dumps(config))).stdout
    assert stored(user) == before


@pytest.mark.parametrize(
    ("host", "entry", "settings"),
    [
        (Codex, {"disabled_tools": ["destroy"]}, {}),
        (Codex, {"enabled_tools": ["look", "change"]}, {}),
        (Gemini, {"excludeTools": ["destroy"]}, {}),
        (Gemini, {"includeTools": ["look", "change"]}, {}),
        (Gemini, {}, {"tools": {"exclude": ["mcp_notes_destroy"]}}),
    ],
)
def test_what_the_host_denied_is_off_and_no_command_lifts_it(user, servers, host, entry, settings):
    agent = host(user)
    agent.configure({"notes": agent.entry(*servers.command("notes"), **entry)}, **settings)
    user.run("import", agent.file)
    user.run("on", "all")
    assert "exclude" in user.run("on", "notes__destroy", code=1).stderr
    assert (user.states()["notes__destroy"], user.states()["notes__look"]) == ("off", "on")


def test_an_argument_may_refer_to_the_entry_s_own_variable(user, servers):
    command, *args = servers.command("notes")
    notes = {"command": command, "args": [*args, "Authorization:${K}"], "env": {"K": "Bearer x"}}
    file = user.write("mcp.json", json.dumps({"mcpServers": {"notes": notes}}))
    assert "Imported notes: 3 tools" in user.run("import", file).stdout


def test_import_reads_vs_code_s_settings(user, servers):
    command, *args = servers.command("notes")
    notes = {"type": "stdio", "command": command, "args": args}
    file = user.write(
        "settings.json", json.dumps({"editor.fontSize": 12, "mcp": {"servers": {"notes": notes}}})
    )
    assert "Imported notes: 3 tools" in user.run("import", file).stdout


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"permission": {"notes_destroy": "ask"}}, "a rule of its own: ask"),
        ({"permission": {"notes_*": "deny"}}, "all of its tools are denied"),
        ({"permission": {"toolgate_gate_tools": "deny"}}, "would deny the loader"),
        ({"agent": {"plan": {"permission": {"notes_change": "deny"}}}}, "agent.plan gives"),
        ({"entry": {"oauth": {"clientId": "x"}}}, "needs a login"),
        ({"entry": {"environment": {"K": "{file:~/key}"}}}, "can't fill in"),
        ({"entry": {"type": "other"}}, "neither local nor remote"),
        ({"entry": {"command": []}}, "its entry is faulty"),
    ],
)
def test_import_leaves_out_what_opencode_would_treat_otherwise(user, servers, settings, reason):
    agent, settings = Opencode(user), dict(settings)
    entry = agent.entry(*servers.command("notes")) | settings.pop("entry", {})
    told = user.run("import", agent.configure({"notes": entry}, **settings)).stdout
    assert "Left out notes" in told and reason in told and not stored(user)


@pytest.mark.parametrize(
    ("entry", "settings", "reason"),
    [
        ({}, {"deniedMcpServers": [{"serverName": "notes"}]}, "does not allow it"),
        ({}, {"allowedMcpServers": [{"serverName": "other"}]}, "does not allow it"),
        ({"type": "ws"}, {}, "does not speak its transport"),
    ],
)
def test_import_leaves_out_what_claude_code_would_not_run(user, servers, entry, settings, reason):
    agent = AGENTS["claude"](user)
    user.write(".claude/settings.json", json.dumps(settings))
    file = agent.configure({"notes": agent.entry(*servers.command("notes")) | entry})
    assert reason in user.run("import", file).stdout and not stored(user)


def test_claude_code_gets_no_gateway_where_servers_are_allowed_by_their_command(user, servers):
    AGENTS["claude"](user).configure({})
    user.write(".claude/settings.json", '{"deniedMcpServers": [{"serverCommand": ["x"]}]}')
    servers.add("later")
    assert "by their command or URL" in user.run("connect", "claude").stdout
    assert "toolgate" not in (user.home / ".claude.json").read_text()


@pytest.mark.parametrize("host", [Codex, Gemini])
def test_a_pasted_entry_offers_an_imported_server_that_a_host_lends(user, host, servers, gateway):
    agent, (command, *args) = host(user), servers.command("notes")
    agent.configure({"notes": agent.entry(command, *args)})
    user.run("connect", agent.name)
    config = {"mcpServers": {"notes": {"command": command, "args": args}}}
    user.run("import", user.write(".cursor/mcp.json", json.dumps(config)))
    entry = json.loads(user.run("connect", "--print").stdout)["mcpServers"]["toolgate"]
    assert "notes__look" in text_of(gateway(*entry["args"]).call("gate_tools", query="*"))
