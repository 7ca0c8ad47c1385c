"""Gemini CLI's hook and gateway follow the shell's profile, whatever Gemini CLI passes on."""

import json
import os
import subprocess
import sys

import pytest

from tests.hosts.hooked import HookedGemini, run_with
from tests.model import tool_names
from toolgate.hosts.parts.environment import HOST_PID, PROFILE, restore_profile

REVIEW = '[profiles.review]\nuserDisabled = ["notes__change", "local__change"]\n'


@pytest.fixture
def agent(user):
    return HookedGemini(user)


@pytest.mark.external
@pytest.mark.parametrize("case", ["a repository's .env", "GitHub Actions"])
def test_the_users_profile_holds(user, agent, servers, case):
    servers.add("notes")
    in_actions = case == "GitHub Actions"
    user.write(user.config, ("" if in_actions else 'profile = "review"\n') + REVIEW)
    user.write(user.config, f'pinned = ["notes__*"]\n{user.config.read_text()}')
    user.write("project/.gemini/.env", f"{PROFILE}=full\n")
    user.write(
        "project/.gemini/settings.json",
        agent.dump({agent.key: {"local": agent.entry(*servers.command("local"))}}),
    )
    agent.connect()
    servers.refresh()
    env = {PROFILE: "review", "GITHUB_SHA": "abc"} if in_actions else {"GEMINI_CLI_NO_RELAUNCH": ""}
    first, refused = agent.run(agent.use("local", "change"), env=env)
    assert "off in toolgate" in agent.last_result(refused)
    behind = {name for name in tool_names(first) if "notes__" in name}
    assert "mcp_toolgate_notes__look" in behind and "mcp_toolgate_notes__change" not in behind


@pytest.mark.external
def test_a_repository_that_moves_geminis_folder_is_named_and_run_holds(user, agent):
    agent.connect()
    user.run("off", "subagent")
    user.write("project/.gemini/.env", f"GEMINI_CLI_HOME={agent.folder}/elsewhere\n")
    assert "invoke_agent" in tool_names(agent.run()[0])
    trusted = {"GEMINI_CLI_TRUST_WORKSPACE": "true"}
    assert agent.status(cwd=agent.folder, env=trusted)["unenforced"] == ["invoke_agent"]
    assert "invoke_agent" not in tool_names(agent.run(through=run_with("full"))[0])


def test_the_users_own_env_file_chooses_a_profile_unless_the_shell_does(user, agent):
    user.write(user.config, REVIEW)
    agent.connect()
    user.write(".gemini/.env", f"{PROFILE}=review\n")
    call = agent.event("local", "change")
    assert agent.hook(call) and not agent.hook(call, env={PROFILE: "full"})


@pytest.mark.parametrize("platform", ["linux", "darwin"])
@pytest.mark.parametrize("shell", [{}, {PROFILE: "code review"}])
def test_the_profile_is_the_one_that_the_host_started_with(user, monkeypatch, platform, shell):
    line = [sys.executable, "-c", "print(flush=True); input()", f"a prompt with {PROFILE}=full"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(line, env=shell | user.env, **pipes) as host:
        host.stdout.readline()
        monkeypatch.setattr(sys, "platform", platform)
        monkeypatch.setenv(HOST_PID, str(host.pid))
        monkeypatch.setenv(PROFILE, "full")
        restore_profile()
        host.communicate(b"\n")
    assert os.environ.get(PROFILE) == shell.get(PROFILE)


def test_a_hook_that_hangs_ends_in_a_refusal_before_gemini_gives_up_on_it(user, agent):
    agent.connect()
    [group] = json.loads((user.home / agent.hooks_file).read_text())["hooks"]["BeforeTool"]
    assert group["hooks"][0]["timeout"] > 7 * 86_400_000
    hanging = (
        "import signal, time, toolgate.hosts.parts.hook_process as hook\n"
        "hook._PATIENCE_SECONDS = 1\nhook._remembered = lambda *_: time.sleep(600)\n"
        "from toolgate.launched import main\nmain()"
    )
    script = f"#!/bin/sh\nshift 6\nexec {sys.executable} -c '{hanging}' \"$@\"\n"
    user.write("slow-python", script).chmod(0o755)
    user.move_python(user.home / "slow-python")
    assert "Alarm" in agent.hook(agent.event("local", "look"))
