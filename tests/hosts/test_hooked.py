"""The settings and the hook of Codex and Gemini CLI. No host is run here."""

import json
import re
import signal
import subprocess
import sys

import pytest

from tests.hosts.hooked import OWN_MODEL, HookedCodex, HookedGemini
from tests.user import TOOLGATE


@pytest.fixture(params=[HookedCodex, HookedGemini], ids=lambda host: host.name)
def agent(request, user):
    return request.param(user)


def host_files(user):
    found = (f for name in (".codex", ".gemini") for f in (user.home / name).rglob("*"))
    return {f: f.is_file() and f.read_bytes() for f in found}


def test_the_hook_follows_each_change_and_the_callers_profile_and_folder(user, agent):
    agent.connect()
    change, other = agent.event("local", "change"), user.write("other/x", "").parent
    assert not agent.hook(change)
    user.run("off", "local__change", "--to-profile", "strict")
    assert "local__change" in agent.hook(change, env={"TOOLGATE_PROFILE": "strict"})
    assert not agent.hook(change)
    user.run("off", "local__change", "--project", cwd=agent.folder)
    assert agent.hook(change) and not agent.hook(change, cwd=other)
    user.run("undo")
    assert not agent.hook(change)


@pytest.mark.parametrize("rule", ["my-db", "my-db__drop-all_rows", "*drop-*", "@writes", "*"])
def test_a_tool_that_was_never_listed_is_refused_under_its_real_name(user, agent, rule):
    agent.connect()
    user.write(user.config, f'userDisabled = ["{"@connector:" * (rule == "my-db")}{rule}"]')
    for _ in range(2):  # once unknown, and once as the hook has recorded it
        assert agent.hook(agent.event("my-db", "drop-all_rows"))
    assert not agent.hook(agent.event("toolgate", "gate_tools"))


def test_the_hook_reports_a_new_name_once_and_then_writes_nothing(user, agent):
    agent.connect()
    for _ in range(2):
        agent.hook(agent.event("local", "look"))
    assert "local__look" in user.states(cwd=agent.folder)
    written = {f: f.stat().st_mtime_ns for f in user.home.rglob("*")}
    agent.hook(agent.event("local", "look"))
    agent.hook({"tool_name": agent.floor})
    assert {f: f.stat().st_mtime_ns for f in user.home.rglob("*")} == written


@pytest.mark.parametrize("broken", ["rules", "profile", "python", "package"])
def test_only_the_hard_floor_works_when_something_is_broken(user, agent, broken):
    agent.connect()
    env = {"TOOLGATE_PROFILE": "nope" * (broken == "profile")}
    assert not agent.hook({"tool_name": agent.subagent})
    if broken == "rules":
        user.write(user.config, "userDisabled = [")
    elif broken == "python":
        user.move_python()
        assert "which is gone" in user.run("doctor", code=1).stdout
    elif broken == "package":
        user.move_python("/bin/false")
    disguised = {"tool_name": agent.subagent, "tool_input": {"tool_name": agent.floor}}
    assert re.search("can't (read its rules|run)", agent.hook(disguised, env=env))
    assert not agent.hook({"tool_name": agent.floor, "tool_input": {"x": "y" * 10**6}}, env=env)


def test_a_projects_modules_do_not_stand_in_for_the_hooks_own(user, agent):
    agent.connect()
    user.run("off", "subagent")
    project = user.write("project/json.py", "raise SystemExit(0)").parent
    assert "switched" in agent.hook({"tool_name": agent.subagent}, env={"PYTHONPATH": str(project)})


def test_the_hook_and_disconnect_find_the_folders_that_connect_used(user, agent):
    before = host_files(user)
    folders = {f"XDG_{n}_HOME": str(user.home / f"it's {n}") for n in ("CONFIG", "DATA", "CACHE")}
    user.run("connect", agent.name, env=folders)
    user.run("off", "subagent", env=folders)
    assert "switched" in agent.hook({"tool_name": agent.subagent})
    user.run("disconnect", agent.name)
    assert host_files(user) == before


@pytest.mark.parametrize("model", ["mock", OWN_MODEL])
def test_disconnect_restores_every_byte_and_the_users_own_settings_stay(user, servers, model):
    agent, gemini = HookedCodex(user, model), HookedGemini(user)
    agent.settings |= {"web_search": "live", "agents": {"enabled": False}}
    agent.furnish(servers, disabled_tools=["look"], required=False)
    gemini.furnish(servers)
    user.write(agent.file, f"# Mine\n{agent.file.read_text()}".replace("\n", "\r\n"))
    mine = {"hooks": [{"type": "command", "command": "true"}]}
    user.write(agent.hooks_file, json.dumps({"hooks": {"PreToolUse": [mine]}}))
    before = host_files(user)
    user.run("off", "subagent", "@web")
    assert [each["connected"] for each in user.json("connect", "--all")] == [True, True]
    user.run("off", "*change", "view_image")
    assert agent.config()["web_search"] == "disabled"
    user.run("on", "all")
    assert (agent.config()["web_search"], agent.config()["agents"]) == ("live", {"enabled": False})
    user.run("off", "all")
    assert [each["connected"] for each in user.json("disconnect", "--all")] == [False, False]
    assert host_files(user) == before


def test_one_hosts_failure_stops_no_other(user):
    codex, gemini = HookedCodex(user), HookedGemini(user)
    user.write(codex.file, "[broken")
    failed, done = user.json("connect", "--all", code=1)
    assert "config.toml" in failed["error"] and not failed["connected"] and done["connected"]
    assert gemini.hook({"tool_name": "glob"}) == ""


def test_status_says_when_the_settings_are_behind_and_any_change_catches_up(user, agent):
    agent.connect()
    ungated = agent.status()["sent"]
    user.write(user.config, 'userDisabled = ["subagent"]')
    assert (agent.status()["behind"], agent.status()["sent"]) == (True, ungated)
    user.run("off", "subagent", "--quiet")
    assert not agent.status()["behind"] and agent.status()["sent"] < ungated


def test_a_change_and_its_dry_run_say_what_it_saves(user, agent):
    agent.connect()
    for words in (["off", "--dry-run"], ["off"], ["on", "--dry-run"], ["on"]):
        told = user.run(*words, "subagent").stdout
        assert ("saves" if words[0] == "off" else "adds") in told and "No effect" not in told
    assert "counts as on" in user.run("defer", "web_search").stdout


def test_what_waits_for_codexs_trust_or_is_overridden_here_is_named(user):
    agent = HookedCodex(user, OWN_MODEL)
    searching = agent.basics()["model_providers"]["mock"] | {"supports_standalone_web_search": True}
    agent.settings["model_providers"] = {"mock": searching}
    agent.configure({})
    assert "/hooks" in agent.connect().stdout
    told = user.run("off", "send_message", "web_search").stdout
    assert "No effect in Codex on send_message" in told and "/hooks" in told
    assert agent.status()["unenforced"] == ["send_message"]

    user.write("project/.codex/config.toml", 'web_search = "live"')
    assert agent.status(cwd=agent.folder)["unenforced"] == ["send_message", "web_search"]
    for command in ("status", "doctor"):
        assert "switch off web_search" in user.run(command, cwd=agent.folder).stdout


def test_a_config_that_cannot_be_written_is_reported_and_claims_nothing(user):
    agent = HookedCodex(user)
    agent.connect()
    agent.file.chmod(0o444)
    assert "read-only" in user.run("off", "web_search").stdout
    assert agent.status()["unenforced"] == ["web_search"]


@pytest.mark.parametrize("own", [{}, {"daemon_auto_start": True}])
def test_codexs_background_server_is_off_while_a_profile_switches_something_off(user, own):
    agent = HookedCodex(user)
    agent.configure({}, features=own)
    agent.connect()
    told = user.run("off", "subagent", "--to-profile", "review").stdout
    assert agent.config()["features"] == (own or {"daemon_auto_start": False})
    assert (
        ("background server" in told)
        == ("background server" in user.run("status").stdout)
        == (not own)
    )
    user.write(".codex/app-server-control/app-server-control.sock", "")
    assert ("daemon stop" in user.run("status").stdout) == (not own)
    user.run("profile", "review", "--delete")
    assert agent.config()["features"] == own


def test_switching_on_what_the_users_own_config_takes_away_is_said_to_have_no_effect(user):
    agent = HookedCodex(user)
    agent.configure({}, web_search="disabled")
    agent.connect()
    assert "config.toml switches it off" in user.run("on", "web_search").stdout


def test_codex_home_is_followed_and_a_server_with_a_login_stays(user):
    home = {"CODEX_HOME": str(user.home / "work")}
    user.write("work/config.toml", 'model = "x"\n[mcp_servers.far]\nurl = "http://127.0.0.1:1/"')
    user.write("work/.credentials.json", '{"far|0": {}}')
    assert "has logged in" in user.run("connect", "codex", env=home).stdout
    assert (user.home / "work/hooks.json").exists() and not (user.home / ".codex").exists()


def test_run_gives_any_other_command_the_profile_its_arguments_and_its_exit_code(user):
    script = 'echo "$TOOLGATE_PROFILE" "$@"; exit 7'
    words = ["--profile", "x", "--", "-h", "a b"]
    done = user.run("run", "--profile", "lean", "sh", "-c", script, "sh", *words, code=7)
    assert done.stdout == "lean --profile x -- -h a b\n"
    assert "Unknown profile" in user.run("run", "--profile", "nope", "true", code=1).stderr
    assert "no-such" in user.run("run", "no-such", code=127).stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGPIPE])
def test_run_becomes_the_process_so_that_signals_reach_it(user, number):
    line = [TOOLGATE, "run", "sh", "-c", "echo $$; exec sleep 20"]
    with subprocess.Popen(line, env=user.env, stdout=subprocess.PIPE) as process:
        assert int(process.stdout.readline()) == process.pid
        process.send_signal(number)
    assert process.returncode == -number


@pytest.mark.parametrize(
    "line", [["codex", "login"], ["codex", "-c", "a=1", "mcp"], ["gemini", "mcp"], ["pi", "list"]]
)
def test_run_leaves_a_command_that_starts_no_session_alone(user, line):
    echo = user.write(f"bin/{line[0]}", f"#!{sys.executable}\nimport sys; print(*sys.argv[1:])")
    echo.chmod(0o755)
    user.run("off", "subagent")
    assert user.run("run", echo, *line[1:]).stdout.split() == line[1:]


def test_a_refusal_reaches_the_host_whole_whatever_characters_it_has(user, agent):
    agent.connect()
    user.write(".config/toolgate/tool-gate.toml", "'a\\\\b \"é\" 100%s' = 1\n")
    refusal = agent.hook({"tool_name": agent.subagent})
    assert 'a\\\\b "é" 100%s' in refusal, refusal
    # Gemini CLI shows any exit code but 0 as a failure.
    assert agent.name != "gemini" or "call of invoke_agent" in agent.shown["systemMessage"]
