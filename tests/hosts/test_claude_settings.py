"""What toolgate tells from Claude Code's settings, and keeps in them. No host is run here."""

import getpass
import json
import plistlib
import re
import sys

import pytest

from tests import node
from toolgate.hosts import registry
from toolgate.hosts.claude import managed
from toolgate.hosts.claude.config import mod_obstacle, searches
from toolgate.hosts.claude.table import TABLE
from toolgate.hosts.programs import installed_version

SETTINGS = ".claude/settings.json"
REMOTE = ".claude/remote-settings.json"
NO_MOD = {"allowManagedHooksOnly": True}


def said(user, *args, **options):
    return " ".join(user.run(*args, code=None, **options).stdout.split())


def denied(user):
    return json.loads((user.home / SETTINGS).read_text())["permissions"]["deny"]


def unenforced(user, **options):
    return user.json("status", **options)["byHost"]["claude"]["unenforced"]


def test_every_command_names_a_policy_that_the_organization_serves(claude, user):
    user.write(REMOTE, json.dumps(NO_MOD))
    user.run("off", "subagent")
    assert unenforced(user) == [] and "context: fork" in said(user, "status")
    for command in (["off", "skill", "--project"], ["status"], ["doctor"]):
        assert f"allowManagedHooksOnly in ~/{REMOTE}" in said(user, *command)
    assert unenforced(user) == ["Skill"]
    user.write(REMOTE, json.dumps(NO_MOD | {"allowManagedPermissionRulesOnly": True}))
    assert "Agent" in unenforced(user) and "ignore your deny list" in said(user, "status")


def test_anthropic_s_own_switch_counts_unless_claude_code_does_not_listen(claude, user):
    claude.configure({}, cachedGrowthBookFeatures={"tengu_plugin_hooks_modules": False})
    user.run("off", "skill", "--project")
    assert unenforced(user) == ["Skill"]
    assert unenforced(user, env={"DISABLE_TELEMETRY": "1"}) == []


@pytest.mark.parametrize("program", ["claude/versions/VERSION", "npm/bin/claude.exe"])
@pytest.mark.parametrize("version", ["2.1.99", "2.1.300"])
def test_a_version_without_mods_shows_in_its_files(user, monkeypatch, program, version):
    manifest = {"name": "@anthropic-ai/claude-code", "version": version}
    user.write("npm/package.json", json.dumps(manifest))
    target = user.write(program.replace("VERSION", version), "")
    target.chmod(0o755)
    (user.home / "bin").mkdir()
    (user.home / "bin/claude").symlink_to(target)
    monkeypatch.setenv("PATH", str(user.home / "bin"))
    assert ("claude update" in mod_obstacle(registry.snapshot("claude"))) == (version == "2.1.99")


@pytest.mark.parametrize("form", [plistlib.FMT_XML, plistlib.FMT_BINARY])
@pytest.mark.parametrize("owner", ["", getpass.getuser()])
def test_managed_preferences_of_a_mac_count(user, monkeypatch, form, owner):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(managed, "PREFERENCES", user.home)
    path = user.home / owner / "com.anthropic.claudecode.plist"
    user.write(path, plistlib.dumps(NO_MOD, fmt=form))
    host = registry.snapshot("claude")
    assert "allowManagedHooksOnly" in mod_obstacle(host)
    assert path in host.spec.trial(host).system_files()  # so no trial run meets its hooks
    user.write(path, "<?xml version='1.0'?><plist><dict>")
    assert not mod_obstacle(registry.snapshot("claude"))


def test_a_dropped_in_file_overrides_the_managed_settings(user, monkeypatch):
    monkeypatch.setattr(managed, "system_folder", lambda *names: user.home)
    user.write("managed-settings.json", json.dumps(NO_MOD | {"strictKnownMarketplaces": []}))
    assert mod_obstacle(registry.snapshot("claude"))
    lifted = {"allowManagedHooksOnly": False, "strictKnownMarketplaces": [{"source": "skills-dir"}]}
    user.write("managed-settings.d/10.json", json.dumps(lifted))
    assert not mod_obstacle(registry.snapshot("claude"))


@pytest.mark.parametrize(
    ("start", "mistake"),
    [
        ('\ufeff{"theme": 7, "env": {"A": 1}, "unknown": null,', ""),
        ("{ // mine\n", "not plain JSON"),
        ('{"list": [1,],', "not plain JSON"),
        ('{"cleanupPeriodDays": "7",', "cleanupPeriodDays"),
        ('{"model": null,', "model"),
        ('{"statusLine": {"type": "script"},', "statusLine.type"),
    ],
)
def test_a_deny_list_in_a_file_that_claude_code_skips_is_no_guard(claude, user, start, mistake):
    user.run("off", "skill")
    user.write(SETTINGS, (user.home / SETTINGS).read_text().replace("{", start, 1))
    user.write("project/.claude/settings.json", '{"disableAllHooks": true}')
    assert unenforced(user) == []
    assert unenforced(user, cwd=claude.folder) == (["Skill"] if mistake else [])
    for command in ("status", "doctor"):
        told = said(user, command)
        assert mistake in told and ("with its deny list" in told) == bool(mistake)


def test_the_deny_list_lets_go_of_a_lift_only_while_the_mod_loads(claude, user):
    user.run("off", "subagent", "notes__*", "*delete*", "--force")
    for target in ("subagent", "notes__*"):
        user.run("on", target, "--project", "--force", cwd=claude.folder)
    assert not {"Agent", "mcp__notes__*"} & set(denied(user)) and "mcp__*delete*" in denied(user)

    user.write(REMOTE, json.dumps(NO_MOD))
    told = said(user, "on", "subagent", "--project", cwd=claude.folder)
    assert {"Agent", "mcp__notes__*"} <= set(denied(user))
    assert "keep that off everywhere" in told and "start it with" not in told


def test_status_says_when_the_user_s_own_rule_denies_the_loader(claude, user):
    no_search = {"ENABLE_TOOL_SEARCH": "false"}
    user.run("off", "*tool*")
    assert "in full" not in said(user, "status", env=no_search)
    claude.restrict(deny="mcp__*", ask="Bash")
    assert "in full" in said(user, "status", env=no_search)
    assert "in full" not in said(user, "status")


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "us.anthropic.claude-3-7-sonnet-20250219-v1:0"},
        {"model": "haiku", "env": {"ANTHROPIC_DEFAULT_HAIKU_MODEL": "claude-3-5-haiku-20241022"}},
        {"env": {"CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS": "1"}},
        {"env": {"ENABLE_TOOL_SEARCH": "false"}},
    ],
)
def test_a_project_can_take_the_tool_search_away(user, settings):
    assert searches(registry.snapshot("claude"))
    user.write(".claude/settings.local.json", json.dumps(settings))
    assert not searches(registry.snapshot("claude"))


@pytest.mark.external
def test_the_table_has_every_tool_of_the_sdk():
    types = (node.MODULES / "@anthropic-ai/claude-code/sdk-tools.d.ts").read_text()
    declared = set(re.findall(r"^export interface (\w+)Input\b", types, re.MULTILINE)) - {"Mcp"}
    known = {name.replace("_", "").lower().removesuffix("tool") for name in TABLE}
    assert declared and not {name.lower().removeprefix("file") for name in declared} - known


@pytest.mark.parametrize(
    ("program", "version"),
    [
        ("Caskroom/claude-code@latest/2.1.5/claude", "2.1.5"),
        ("Cellar/claude/2.1.5_1/libexec/bin/claude", "2.1.5"),
        ("claude-wrapper/1.0.0/bin/claude", ""),
        ("claude/2.1/claude", ""),
    ],
)
def test_only_the_hosts_own_folder_tells_its_version(user, monkeypatch, program, version):
    (path := user.write(program, "")).chmod(0o755)
    monkeypatch.setenv("PATH", str(path.parent))
    assert installed_version(registry.snapshot("claude"), "@anthropic-ai/claude-code") == version
