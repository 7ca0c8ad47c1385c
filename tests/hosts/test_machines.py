"""Several machines or accounts that share their hosts' files. No host is run here."""

import json
import shutil
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.hosts.hooked import OWN_MODEL, HookedCodex, HookedGemini
from tests.hosts.machines import Dotfiles, hooked
from tests.hosts.test_connect import TOOLS
from tests.user import ROOT

HOSTS = ["pi", "claude", "codex", "gemini", "opencode"]


@pytest.fixture(params=["git", "symlinks"])
def dotfiles(request, user, servers):
    return Dotfiles(user, servers, request.param)


def denied(user, folder=".claude"):
    return json.loads((user.home / folder / "settings.json").read_text())["permissions"]["deny"]


def codex(user, folder=".codex"):
    return tomllib.loads((user.home / folder / "config.toml").read_text())


def test_a_second_machine_changes_no_byte_and_can_do_all_that_the_first_can(
    user, dotfiles, gateway
):
    original = dotfiles.files(user)
    user.run("connect", "--all")
    user.run("off", "subagent", "@web", "notes__destroy")
    dotfiles.commit(user)
    second, connected = dotfiles.machine("second"), dotfiles.files(user)
    told = " ".join(second.run("status").stdout.split())
    assert "not connected on this machine" in told and "these servers are off: notes" in told
    assert "not connected on this machine" in second.run("doctor", code=1).stdout

    second.run("connect", "--all")
    assert dotfiles.changes(second) == "" and dotfiles.files(second).keys() == connected.keys()
    assert dotfiles.files(user) == connected
    for machine in (user, second):
        status = machine.json("status")
        assert status["hosts"] == HOSTS and not any(h["behind"] for h in status["byHost"].values())
        for host in (HookedCodex, HookedGemini):
            agent = hooked(host, machine)
            assert "switched" in agent.hook({"tool_name": agent.subagent})
            listed = agent.reachable(gateway)
            assert "notes__look" in listed and "destroy" not in listed
    for fact in (user.home, second.home, ROOT / "toolgate"):
        assert str(fact).encode() not in b"".join(dotfiles.files(user).values())
    assert sys.executable.encode() not in b"".join(
        data for name, data in dotfiles.files(user).items() if name not in original
    )

    second.run("on", "@web")
    dotfiles.send(second, user)
    assert "WebSearch" not in denied(user) and "web_search" not in codex(user)
    second.run("disconnect", "--all")
    rules = ".config/toolgate/tool-gate.toml"
    assert dotfiles.files(second) | {rules: b""} == original | {rules: b""}
    dotfiles.send(second, user)
    user.run("disconnect", "--all")
    assert dotfiles.files(user) | {rules: b""} == original | {rules: b""}


@pytest.mark.parametrize("host", [HookedCodex, HookedGemini])
def test_without_a_launcher_every_call_runs_unless_it_vanished_in_the_session(user, host):
    agent = host(user)
    agent.connect()
    user.run("off", "subagent")
    running, later = ({"session_id": each, "tool_name": agent.subagent} for each in "ab")
    env = {"TMPDIR": str(user.home)}
    assert "switched" in agent.hook(running)
    shutil.rmtree(user.launcher.parent)
    assert "its launcher is gone" in agent.hook(running, env=env)
    assert not agent.hook(running | {"tool_name": agent.floor}, env=env)
    assert not agent.hook(later, env=env) and "not connected" in agent.shown["systemMessage"]
    assert not agent.hook(later, env=env) and not agent.shown


@pytest.mark.parametrize("host", [HookedCodex, HookedGemini])
def test_a_session_that_outlasts_disconnect_is_not_blocked(user, host):
    agent = host(user)
    agent.connect()
    event, hooks = {"session_id": "a", "tool_name": "other"}, user.home / agent.hooks_file
    agent.hook(event)
    agent.hooks_file = user.write("remembered.json", hooks.read_bytes())
    user.run("disconnect", agent.name)
    assert not agent.hook(event)


def test_a_launcher_that_does_not_know_the_folder_counts_as_missing(user):
    agent = HookedCodex(user)
    agent.connect()
    user.run("off", "subagent")
    shutil.copytree(user.home / ".codex", user.home / "copy")
    event, there = {"tool_name": agent.subagent}, {"CODEX_HOME": str(user.home / "copy")}
    assert agent.hook(event) and not agent.hook(event, env=there)
    user.write(user.launcher, "if (")
    assert "can't run" in agent.hook(event) and not agent.hook({"tool_name": agent.floor})


def test_a_machine_with_other_rules_leaves_an_entry_until_on_removes_it(user, servers):
    dotfiles = Dotfiles(user, servers, "symlinks")
    second = dotfiles.machine("second")
    (second.home / ".config/toolgate").unlink()
    for machine in (user, second):
        machine.run("connect", "--all")
    user.run("off", "@web", "notes__destroy", "*change")
    before = dotfiles.files(user)
    second.run("off", "view_image")
    second.run("undo")
    second.run("connect", "--all")
    assert dotfiles.files(user) == before
    assert 'web_search = "disabled"' in second.json("status")["byHost"]["codex"]["left"]
    assert "Another machine's rules" in second.run("status").stdout

    second.run("on", "@web", "notes")
    assert not any(each["left"] for each in second.json("status")["byHost"].values())
    assert "disabled_tools" not in codex(user)["mcp_servers"]["notes"] and not denied(user)
    assert user.json("status")["byHost"]["codex"]["behind"]


@pytest.mark.parametrize("rule", ["notes__destroy", "@heavy"])
def test_an_entry_outlasts_the_cache_and_goes_with_its_rule(user, servers, rule):
    agent = HookedCodex(user, OWN_MODEL)
    agent.configure({"notes": agent.entry(*servers.command("notes", tools=TOOLS[2:]))})
    agent.connect()
    user.run("off", rule)
    shutil.rmtree(user.cache)
    user.run("off", "view_image")
    assert codex(user)["mcp_servers"]["notes"]["disabled_tools"] == ["destroy"]
    user.write(user.config, "userDisabled = []")
    user.run("off", "view_image")
    assert "disabled_tools" not in codex(user)["mcp_servers"]["notes"]


def test_every_connected_folder_follows_each_change(user, servers):
    agent, work = HookedCodex(user, OWN_MODEL), {"CODEX_HOME": str(user.home / "work")}
    for name, folder in (("theirs", "work"), ("notes", ".codex")):
        text = agent.configure({name: agent.entry(*servers.command(name))}).read_text()
        user.write(f"{folder}/config.toml", text)
    user.run("connect", "codex", env=work)
    agent.connect()
    user.run("off", "@web", "*destroy")
    for name, folder in (("theirs", "work"), ("notes", ".codex")):
        assert codex(user, folder)["web_search"] == "disabled"
        assert codex(user, folder)["mcp_servers"][name]["disabled_tools"] == ["destroy"]
    assert len(agent.status()["folders"]) == 2 and "in ~/work" in user.run("status").stdout
    user.run("disconnect", "--all")
    assert [file.name for file in (user.home / "work").iterdir()] == ["config.toml"]
    assert "toolgate" not in (user.home / "work/config.toml").read_text()


def test_two_accounts_may_link_one_settings_file(user):
    settings = user.write("dotfiles/settings.json", '{"permissions": {"deny": []}}')
    accounts = [{"CLAUDE_CONFIG_DIR": str(user.home / name)} for name in ("one", "two")]
    for name, account in zip(("one", "two"), accounts, strict=True):
        (user.home / name).mkdir()
        (user.home / name / "settings.json").symlink_to(settings)
        user.run("connect", "claude", env=account)
    user.run("off", "Agent", "Skill", env=accounts[0])
    user.run("on", "Agent", env=accounts[1])
    user.run("disconnect", "claude", env=accounts[0])
    assert denied(user, "two") == ["Skill"]
    user.run("disconnect", "claude", env=accounts[1])
    assert settings.read_text() == '{"permissions": {"deny": []}}'


def test_commands_at_once_leave_the_settings_as_the_last_rules_say(user):
    user.write(".claude/settings.json", "{}")
    user.run("connect", "claude")
    names = ["Agent", "Skill", "Workflow", "Monitor", "WebFetch", "CronList"]
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: user.run("off", name, "--quiet", installed=True), names))
    assert sorted(denied(user)) == sorted(names)


def test_a_renamed_table_takes_its_markers_along(user, servers):
    agent = HookedCodex(user)
    original = agent.configure({"notes": agent.entry(*servers.command("notes", tools=TOOLS))})
    original = original.read_text()
    agent.connect()
    user.run("off", "notes__change")
    renamed = agent.file.read_text().replace("servers.notes", "servers.diary")
    user.write(agent.file, renamed.replace("servers.toolgate", "servers.gate"))
    user.run("disconnect", "codex")
    assert agent.file.read_text() == original.replace("servers.notes", "servers.diary")


def mine(name):
    return {"type": "command", "command": name}


@pytest.mark.parametrize("linked", [False, True])
def test_the_users_hooks_keep_their_places_and_their_trust(user, linked):
    agent = HookedCodex(user)
    agent.connect()
    file = user.home / agent.hooks_file
    [ours] = json.loads(file.read_text())["hooks"]["PreToolUse"]
    if linked:
        file.rename(user.home / "hooks.json")
        file.symlink_to(user.home / "hooks.json")

    def groups(*given):
        if given:
            user.write(file, json.dumps({"hooks": {"PreToolUse": given}}))
        return json.loads(file.read_text())["hooks"]["PreToolUse"]

    groups(ours, {"hooks": [mine("guard")]})
    user.run("disconnect", "codex")
    assert groups() == [{"hooks": []}, {"hooks": [mine("guard")]}]
    agent.connect()
    assert groups() == [ours, {"hooks": [mine("guard")]}]

    groups({"hooks": [*ours["hooks"], mine("guard")]})
    trust = {f"{file}:pre_tool_use:0:{at}": {"trusted_hash": f"of {at}"} for at in (0, 1)}
    agent.configure({}, hooks={"state": trust})
    user.run("disconnect", "codex")
    assert groups() == [{"hooks": [mine("guard")]}] and file.is_symlink() == linked
    assert codex(user)["hooks"]["state"] == {f"{file}:pre_tool_use:0:0": {"trusted_hash": "of 1"}}
