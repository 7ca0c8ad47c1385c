"""`connect` and `disconnect` on the files of Claude Code and opencode. No host is run here."""

import json
import tomllib
from functools import partial

import pytest

from tests.hosts.in_place import ClaudeInPlace, as_the_first_release_connected
from tests.user import BIN
from toolgate.core.tools.tool import Tool
from toolgate.store import paths, reports

MINE = b'\xef\xbb\xbf{\r\n\t"permissions": { "deny": ["WebFetch"] }, // mine\r\n\t"x": 1\r\n}'


def hosts_files(user):
    """Every file and folder in the hosts' folders."""
    tops = [user.home / name for name in (".claude", ".claude.json", ".config/opencode")]
    paths = [path for top in tops for path in (top, *top.rglob("*")) if path.exists()]
    return {path: path.is_file() and path.read_bytes() for path in paths if path not in tops[::2]}


def entries(host):
    return json.loads(host.file.read_text()).get(host.key, {})


def denied(user):
    return json.loads((user.home / ClaudeInPlace.settings).read_text())["permissions"]["deny"]


@pytest.fixture
def claude(user):
    host = ClaudeInPlace(user)
    host.configure({})
    return host


@pytest.mark.parametrize("settings", [None, b"{}", MINE])
def test_disconnect_restores_every_byte_after_any_changes(bare, user, servers, settings):
    bare.configure({"notes": bare.entry(*servers.command("notes"))})
    if settings:
        user.write(ClaudeInPlace.settings, settings)
    original = hosts_files(user)
    # Claude Code ignores a file with a comment, so `connect` reports that its deny list is lost.
    code = int(bare.name == "claude" and settings == MINE)
    connect = partial(user.run, "connect", bare.name, code=code)
    assert "Would install" in connect("--dry-run").stdout
    assert hosts_files(user) == original
    connect()
    assert bare.file.read_bytes() == original[bare.file]
    connected = hosts_files(user)
    connect()
    assert hosts_files(user) == connected
    user.run("server", "add", "later", "--", *servers.command("later"))
    user.run("off", "subagent", "@web", "notes")
    connect()
    user.run("on", "notes")
    user.run("undo")
    user.run("disconnect", bare.name)
    assert hosts_files(user) == original


def test_only_what_nothing_can_lift_is_denied_in_claude_code_s_settings(claude, user, servers):
    claude.configure({"notes": claude.entry(*servers.command("notes"))})
    user.write(claude.settings, '{"permissions": {"deny": ["WebFetch"]}}')
    claude.connect()
    user.run("off", "@web", "--quiet")
    user.run("off", "Agent", "--host", "claude")
    user.run("off", "Skill", "--project")
    user.run("off", "Workflow", "--to-profile", "solo")
    user.run("profile", "solo")
    assert denied(user) == ["WebFetch", "Agent", "WebSearch"]
    assert "toolgate did not add" in user.run("on", "@web").stdout
    assert denied(user) == ["WebFetch", "Agent"]

    user.run("off", "notes")
    assert denied(user)[2:] == ["mcp__notes__*", "mcp__plugin_*_notes__*"]
    user.run("on", "notes__look")
    assert denied(user)[2:] == ["mcp__notes__change", "mcp__notes__destroy"]


def test_status_says_when_the_settings_are_behind_and_any_change_catches_up(claude, user):
    claude.connect()
    user.write(user.config, 'userDisabled = ["Agent"]')
    assert "behind the rules" in user.run("status").stdout
    assert "Already off" in user.run("off", "Agent").stdout
    assert denied(user) == ["Agent"] and "behind" not in user.run("status").stdout


def test_settings_that_cannot_be_written_are_reported_and_fail_nothing_else(claude, user):
    user.write(claude.settings, "{}")
    claude.connect()
    (user.home / claude.settings).chmod(0o444)
    assert "read-only" in user.run("off", "Agent").stdout
    assert "read-only" in user.run("off", "Skill", "--quiet").stderr
    assert user.states()["Agent"] == user.states()["Skill"] == "off"


def test_a_claude_code_too_old_for_mods_is_left_as_it_was(claude, user):
    user.write("bin/claude", "#!/bin/sh\necho '2.1.100 (Claude Code)'\n").chmod(0o755)
    original = hosts_files(user)
    refusal = user.run("connect", "claude", env={"PATH": f"{user.home}/bin:{BIN}"}, code=1).stderr
    assert "2.1.100 is too old" in refusal and hosts_files(user) == original


def test_an_extension_that_is_not_toolgate_s_is_not_overwritten(bare, user):
    bare.configure({})
    user.write((user.home / bare.manifest).with_name("mine.js"), "// Mine")
    original = hosts_files(user)
    assert "did not install" in bare.connect(code=1).stderr
    user.run("disconnect", bare.name)
    assert hosts_files(user) == original


def test_a_host_whose_python_is_gone_is_not_called_enforced(bare, user):
    bare.configure({})
    bare.connect()
    user.run("off", "skill", "--project")
    assert user.json("status")["byHost"][bare.name]["unenforced"] == []
    user.move_python()
    assert "which is gone" in user.run("status").stdout
    assert [name.lower() for name in user.json("status")["byHost"][bare.name]["unenforced"]] == [
        "skill"
    ]


def test_claude_code_gets_an_entry_for_a_server_that_is_added_later(claude, user, servers):
    claude.connect()
    added = user.run(
        "server", "add", "later", "--env", "K=${KEY:-x}", "--", *servers.command("later")
    )
    assert "does not get it until you run `toolgate connect claude`" in added.stdout
    assert "toolgate connect claude" in user.run("doctor", code=1).stdout
    claude.connect()
    entry = entries(claude)["later"]
    assert entry["args"][3:] == ["--mode", "host", "--host", "claude", "--server", "later"]
    passed = "TOOLGATE_PROFILE", "CLAUDE_CONFIG_DIR", "KEY"
    assert entry["env"] == {name: f"${{{name}:-}}" for name in passed}
    assert "toolgate connect claude" in user.run("server", "remove", "later").stdout
    claude.connect()
    assert not entries(claude)


def test_moved_servers_go_back_unless_the_extension_is_kept_from_loading(bare, user, servers):
    own = as_the_first_release_connected(bare, servers)
    skipping = {"CLAUDE_CODE_SIMPLE": "1", "OPENCODE_PURE": "1"}
    assert "toolgate goes on running notes" in bare.connect(env=skipping, code=1).stdout
    assert "toolgate-mcp" in bare.file.read_text()
    assert ": notes." in bare.connect().stdout
    assert list(entries(bare)) == ["notes"] and entries(bare)["notes"].items() >= own.items()
    assert not tomllib.loads(user.servers.read_text()).get("servers")


@pytest.mark.parametrize("why", ["renamed", "excluded"])
def test_a_server_stays_behind_the_gateway_where_a_rule_would_stop_holding(
    bare, user, servers, why
):
    if why == "renamed":
        as_the_first_release_connected(bare, servers, "notes-old")
        user.run("off", "notes-old__destroy")
    else:
        as_the_first_release_connected(bare, servers, exclude=["destroy"])
    assert "toolgate goes on running notes" in bare.connect().stdout
    [state] = [row["state"] for row in user.json("list", "*destroy", "--host", bare.name)]
    assert state == "off" and "toolgate-mcp" in bare.file.read_text()


def test_a_servers_file_from_another_machine_gives_the_host_its_servers(bare, user, servers):
    as_the_first_release_connected(bare, servers)
    bare.configure({})
    bare.connect()
    assert user.json("list", "notes__look")[0]["hosts"] == [bare.name]


def test_a_variable_from_claude_code_s_settings_counts_as_set(claude, user, servers):
    claude.configure({"notes": claude.entry(*servers.command("notes"), env={"K": "${MY_KEY}"})})
    user.write(claude.settings, '{"env": {"MY_KEY": "hunter2"}}')
    claude.connect()
    assert "notes__look" in user.states()
    assert "Imported notes: 3 tools" in user.run("import", claude.file).stdout
    assert "hunter2" not in user.servers.read_text()


def test_a_server_that_fails_for_a_while_keeps_its_known_tools(bare, user, servers):
    working = {"notes": bare.entry(*servers.command("notes"))}
    bare.configure(working)
    bare.connect()
    user.run("off", "notes__destroy")
    known = user.states()
    bare.configure({"notes": bare.entry("false")})
    assert "can't be listed" in bare.connect().stdout
    assert "notes__look" in known and user.states() == known and user.json("changes") == []
    bare.configure({})
    bare.connect()
    assert {row["change"] for row in user.json("changes")} == {"gone"}


def test_a_built_in_tool_stays_known_and_denied_when_the_host_cannot_be_run(user):
    host = ClaudeInPlace(user)
    host.configure({})
    assert paths.cache_dir() == user.cache
    reports.record("claude", [Tool("Novel", "Not in the shipped table.", {"type": "object"})])
    user.run("off", "Novel")
    host.connect()
    assert user.json("changes") == []
    assert '"Novel"' in (user.home / ".claude/settings.json").read_text()


def test_connect_from_another_data_folder_does_not_orphan_the_deny_list(user):
    host, elsewhere = ClaudeInPlace(user), {"XDG_DATA_HOME": str(user.home / "data")}
    host.configure({})
    before = hosts_files(user)
    user.run("off", "subagent")
    host.connect(env=elsewhere)
    host.connect()
    user.run("disconnect", "claude")
    assert hosts_files(user) == before
