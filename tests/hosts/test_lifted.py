"""What the settings of Codex and Gemini CLI hold when a layer lifts a tool. No host is run here."""

import json
import shutil
import subprocess

import pytest
import tomli_w

from tests.hosts.hooked import OWN_MODEL, HookedCodex, HookedGemini
from toolgate.hosts.codex.hook import _hash


def trust(agent):
    """Write what Codex's /hooks would."""
    file = agent.user.home / agent.hooks_file
    [[group]] = json.loads(file.read_text())["hooks"].values()
    state = {f"{file}:pre_tool_use:0:0": {"trusted_hash": _hash(group["hooks"][0])}}
    added = tomli_w.dumps({"hooks": {"state": state}})
    agent.user.write(agent.file, f"{agent.file.read_text()}\n{added}")


@pytest.fixture(params=["codex", "gemini"])
def agent(request, user):
    """A connected host whose hook runs."""
    agent = HookedCodex(user, OWN_MODEL) if request.param == "codex" else HookedGemini(user)
    agent.connect()
    if agent.name == "codex":
        trust(agent)
    return agent


def keeps_subagents_off(agent):
    if agent.name == "codex":
        return agent.config().get("agents") == {"enabled": False}
    return "AgentTool" in (agent.own_folder / "gemini-extension.json").read_text()


def said(done):
    return " ".join(done.stdout.split())


@pytest.mark.parametrize("layer", [["--project"], ["--to-profile", "team"]])
def test_the_settings_let_go_of_a_lifted_tool_while_the_hook_refuses_it(user, agent, layer):
    user.run("off", "subagent")
    assert keeps_subagents_off(agent)
    assert "hook is now the only guard" in said(
        user.run("on", "subagent", *layer, cwd=agent.folder)
    )
    assert not keeps_subagents_off(agent)
    call = {"tool_name": agent.subagent}
    assert agent.hook(call, cwd=user.home) and agent.status()["unenforced"] == []
    assert not agent.hook(call, env={"TOOLGATE_PROFILE": "team"} if layer[1:] else {})
    if agent.name == "codex":
        assert ("daemon_auto_start" in agent.config()["features"]) == bool(layer[1:])
    user.run("off", "subagent")
    assert keeps_subagents_off(agent)


def test_without_a_guard_the_settings_keep_it_off_and_the_command_names_run(user):
    agent = HookedCodex(user, OWN_MODEL)
    agent.connect()
    user.run("off", "subagent", "view_image")
    for target in (["subagent", "--project"], ["view_image", "--to-profile", "art"]):
        told = said(user.run("on", *target, cwd=agent.folder))
        assert "`toolgate run codex`" in told and "only guard" not in told
    assert keeps_subagents_off(agent) and agent.config()["features"]["view_image"] is False
    assert "`toolgate run codex`" in said(user.run("status", cwd=agent.folder))

    trust(agent)
    assert "behind" in user.run("status").stdout
    agent.connect()
    assert not keeps_subagents_off(agent)


def test_a_project_that_drops_the_hook_does_not_change_what_the_settings_hold(user, agent):
    user.write("project/.codex/config.toml", "features.hooks = false")
    user.write("project/.gemini/settings.json", '{"hooksConfig": {"enabled": false}}')
    user.env |= {"GEMINI_CLI_TRUST_WORKSPACE": "true"}
    user.run("off", "subagent")
    user.run("on", "subagent", "--to-profile", "team", cwd=agent.folder)
    assert not keeps_subagents_off(agent)
    assert agent.status(cwd=agent.folder)["unenforced"]


def test_connecting_a_machine_that_shares_the_files_keeps_a_lift(user):
    agent = HookedGemini(user)
    agent.connect()
    user.run("off", "subagent")
    user.run("on", "subagent", "--project", cwd=agent.folder)
    shutil.rmtree(agent.own_folder)
    user.launcher.unlink()
    agent.connect()
    assert not keeps_subagents_off(agent) and "behind" not in user.run("status").stdout


def test_a_version_that_is_too_old_is_no_guard_and_gets_no_setting_that_stops_it(user, agent):
    package = {"codex": "@openai/codex", "gemini": "@google/gemini-cli"}[agent.name]
    user.write("npm/package.json", json.dumps({"name": package, "version": "0.30.0"}))
    user.write(f"npm/bin/{agent.name}", "").chmod(0o755)
    user.env["PATH"] += f":{user.home}/npm/bin"
    assert "its version 0.30.0 is older" in said(user.run("off", "subagent"))
    assert agent.status()["unenforced"]
    assert keeps_subagents_off(agent) == (agent.name == "gemini")


def test_the_hook_notices_when_git_no_longer_records_a_worktree(user, agent):
    tree = user.home / "tree"
    for line in ("init -q", "commit -q --allow-empty -m x", f"worktree add -q {tree}"):
        git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *line.split()]
        subprocess.run(git, cwd=agent.folder, env=user.env, check=True)
    user.run("off", "subagent")
    user.run("on", "subagent", "--project", cwd=agent.folder)
    call = {"tool_name": agent.subagent}
    assert not agent.hook(call, cwd=tree) and not agent.hook(call, cwd=tree)
    user.write("project/.git/worktrees/tree/gitdir", f"{user.home}/other/.git\n")
    assert agent.hook(call, cwd=tree)
