"""Codex with its own provider, under other layers of settings, and in a terminal."""

import base64
import json
import plistlib
import re
import shlex
import subprocess
import sys

import pytest

from tests import node
from tests.hosts.hooked import OWN_MODEL, HookedCodex, run_with, tokens
from tests.model import Model, Script, tool_names
from tests.terminal import Terminal
from tests.user import TOOLGATE
from toolgate.core.servers import Server
from toolgate.hosts import registry
from toolgate.hosts.parts.gateway import permissions
from toolgate.hosts.parts.servers import CannotRun
from toolgate.hosts.workspace import HostsWorkspace


class OwnProvider(HookedCodex):
    """Codex with its built-in provider, whose address leads to the scripted model."""

    def basics(self):
        basics = super().basics() | {"model_provider": "openai"}
        basics["features"] |= {"enable_request_compression": False}
        return basics | {"cli_auth_credentials_store": "file"}

    def sign_in(self, plan):
        claims = {"exp": 2**32, "https://api.openai.com/auth": {"chatgpt_plan_type": plan}}
        token = f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().strip('=')}.x"
        made_up = {"id_token": token, "access_token": token, "refresh_token": "x"}
        login = {"tokens": made_up, "last_refresh": "2099-01-01T00:00:00Z"}
        self.user.write(".codex/auth.json", json.dumps(login if plan else {"OPENAI_API_KEY": "x"}))

    def launch(self, url):
        urls = ["-c", f"openai_base_url={url}/v1", "-c", f"chatgpt_base_url={url}"]
        return ["exec", "--skip-git-repo-check", *urls, "hi"], {}


def said(done):
    return " ".join(done.stdout.split())


@pytest.mark.external
@pytest.mark.parametrize(("model", "plan"), [(OWN_MODEL, "plus"), ("gpt-5.5", "")])
def test_the_figures_are_those_of_the_request_to_codexs_own_provider(user, model, plan):
    agent = OwnProvider(user, model)
    agent.sign_in(plan)
    shipped = agent.status()["ungated"]
    facts = user.json("connect", "codex", env=node.environment(user))
    agent.trust_hook()
    user.run("off", "@web", "imagegen", "--to-profile", "offline")
    calls = ["web__run({})", "image_gen__imagegen({prompt: 'x'})"] if plan else []
    profile = {"TOOLGATE_PROFILE": "offline"}
    first, *later = agent.run(*(Script(f"await tools.{each}") for each in calls), env=profile)
    for figure in (shipped, facts["before"]["tokens"], agent.status()["ungated"]):
        assert figure == pytest.approx(tokens(first), rel=0.05)
    assert all("off in toolgate" in agent.last_result(request) for request in later)
    assert agent.status(env=profile)["unenforced"] == ([] if plan else ["web_search"])


def test_only_a_paid_plan_has_image_generation_and_each_has_a_switch(user):
    agent, figures = OwnProvider(user, OWN_MODEL), {}
    for plan in ("", "free", "plus"):
        agent.sign_in(plan)
        figures[plan] = agent.status()["ungated"]
    assert figures[""] == figures["free"] < figures["plus"]
    agent.connect()
    user.run("off", "@web", "imagegen")
    assert agent.config()["features"]["image_generation"] is False
    assert figures["plus"] - agent.status()["sent"] > 2000


def test_status_names_a_profile_file_that_brings_a_tool_back(user):
    agent = HookedCodex(user)
    agent.connect()
    user.write(".codex/live.config.toml", 'web_search = "live"\nfeatures.hooks = false')
    user.write(".codex/other.config.toml", 'model = "other"')
    for done in (user.run("off", "web_search"), user.run("status"), user.run("doctor")):
        assert "With `-p live`" in said(done) and "switch off web_search" in said(done)
        assert "-p other" not in said(done)
    status = said(user.run("status"))
    assert "switches toolgate's hook off" in status and "`codex --search` brings" in status


@pytest.mark.external
def test_an_administrators_settings_count_as_they_do_in_codex(user):
    agent = HookedCodex(user)
    agent.connect()
    agent.trust_hook()
    user.run("off", "web_search", "view_image", "subagent")
    user.write("etc/codex/managed_config.toml", 'web_search = "live"\nfeatures.hooks = false')
    user.write("etc/codex/requirements.toml", "features.view_image = true")
    user.write("etc/codex/config.toml", "agents.enabled = true\ntools.update_plan.enabled = true")
    # Only these processes see the files, on a mount that can't be written.
    mount = f'mount -t overlay -o lowerdir={user.home}/etc:/etc none /etc && exec "$@"'
    managed = ["unshare", "--mount", "sh", "-c", mount, "sh"]
    names = tool_names(agent.run(through=[*managed, *run_with("full")])[0])
    assert {"web_search", "view_image", "update_plan"} <= {*names} and "spawn_agent" not in names
    assert "Not enforced for view_image, web_search" in agent.printed.replace(" and ", ", ")
    line = [*managed, TOOLGATE, "status", "--json"]
    status = json.loads(subprocess.check_output(line, env=user.env))["byHost"]["codex"]
    assert sorted(status["unenforced"]) == ["view_image", "web_search"]


def test_managed_preferences_count_on_macos(user, monkeypatch):
    HookedCodex(user).connect()
    user.run("off", "web_search")
    preferences = {"config_toml_base64": base64.b64encode(b'web_search = "live"').decode()}
    user.write("managed/com.openai.codex.plist", plistlib.dumps(preferences))
    monkeypatch.setattr("toolgate.hosts.codex.config.MACOS_POLICIES", user.home / "managed")
    for platform, unenforced in (("linux", []), ("darwin", ["web_search"])):
        monkeypatch.setattr(sys, "platform", platform)
        workspace = HostsWorkspace()
        view = workspace.view(workspace.named("codex"), workspace.policy().rules)
        assert list(view.unenforced()) == unenforced


@pytest.mark.parametrize(
    ("platform", "store", "headers", "stays"),
    [
        ("darwin", "auto", {}, True),
        ("darwin", "file", {}, False),
        ("darwin", "auto", {"Authorization": "Bearer ${TOKEN}"}, False),
        ("linux", "auto", {}, False),
        ("linux", "keyring", {}, True),
    ],
)
def test_a_server_stays_if_its_login_may_be_in_a_keychain(
    user, monkeypatch, platform, store, headers, stays
):
    HookedCodex(user).configure({}, mcp_oauth_credentials_store=store)
    rules = permissions(registry.snapshot("codex"))
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.delenv("DBUS_SESSION_BUS_ADDRESS", raising=False)
    try:
        rules.check("far", Server(url="http://127.0.0.1:1/mcp", headers=headers))
    except CannotRun as reason:
        assert stays and "keychain" in str(reason)
    else:
        assert not stays


def interactive(agent, model, *line):
    agent.settings |= {"model_providers": {"mock": {"name": "x", "base_url": model.url}}}
    line = f"cd {agent.folder} && exec {shlex.join(map(str, line))}"
    return lambda: Terminal(agent.user, line, env=node.environment(agent.user))


@pytest.mark.external
def test_in_a_terminal_a_rule_that_changes_between_prompts_holds_for_the_next(user, servers):
    agent = HookedCodex(user)
    use = agent.use("local", "change")
    with Model(use, "First.", use, "Second.", use, "Third.") as model:
        start = interactive(agent, model, node.program("codex"), "--no-daemon", "hi")
        agent.furnish(servers)
        agent.connect()
        agent.trust_hook()
        with start() as terminal:
            terminal.wait_for("First.", 60)
            for command, answer in (("off", "Second."), ("on", "Third.")):
                user.run(command, "local__change")
                # Codex would take quick keys for pasted text, and Enter for a part of that.
                terminal.tmux("set-buffer", f"now {command}", ";", "paste-buffer", "-p")
                terminal.wait_for(f"now {command}")
                terminal.press("Enter")
                terminal.wait_for(answer)
    refused = ["off in toolgate" in agent.last_result(each) for each in model.requests[1::2]]
    assert refused == [False, True, False] and len(servers.heard("local", "tools/call")) == 2
    assert agent.status()["sessions"] == {"gated": 1, "ungated": 0}


@pytest.mark.external
def test_in_a_terminal_run_starts_with_a_projects_servers_switched(user, servers, url):
    agent = HookedCodex(user)
    with Model("Ready.") as model:
        arguments = ["--search", "-p", "live", "hi"]
        start = interactive(agent, model, *run_with("review"), node.program("codex"), *arguments)
        agent.furnish(servers)
        more = {"far": {"url": url}, "spare": agent.entry(*servers.command("spare"))}
        own = user.home / "project/.codex/config.toml"
        user.write(own, f"{own.read_text()}\n{agent.dump({agent.key: more})}")
        user.write(".codex/live.config.toml", 'web_search = "live"')
        off = '["@web", "local__change", "spare__*", "far__*"]'
        user.write(user.config, f"[profiles.review]\nuserDisabled = {off}\n")
        with start() as terminal:
            terminal.wait_for("Ready.", 60)
    [request] = model.requests
    served = {name for name in agent.served(request) if re.search("local|spare|far", name)}
    assert served == {"mcp__local__look", "mcp__local__delete_all"}
    assert "web_search" not in tool_names(request) and not servers.pids("spare")
