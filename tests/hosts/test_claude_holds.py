"""The real Claude Code in the set-ups that could let a tool escape, or lose the saving."""

import json
import re
import subprocess

import pytest

from tests import node
from tests.gateway.wire import eventually
from tests.hosts.claude_session import interactive
from tests.hosts.in_place import TOOLS, size, with_worktree
from tests.model import Call, tool_names
from tests.user import TOOLGATE
from toolgate.hosts.claude.validity import TYPES

pytestmark = pytest.mark.external

LOADER = "mcp__toolgate__gate_tools"
NO_SEARCH = {"ENABLE_TOOL_SEARCH": "false"}
OLD_MODEL = "claude-3-5-haiku-20241022"
INSTRUCTIONS = "Always ask the harbour master."
WAITING = {"MCP_CONNECTION_NONBLOCKING": "false"}
ONLY_MANAGED_MODS = {"cc-plugin-sec-default@builtin": {"options": {"allowManagedModsOnly": True}}}
POLICIES = [
    ({"pluginConfigs": ONLY_MANAGED_MODS}, "allowManagedModsOnly"),
    ({"strictKnownMarketplaces": []}, "strictKnownMarketplaces"),
    ({"blockedMarketplaces": [{"source": "skills-dir"}]}, "blockedMarketplaces"),
    ({"strictPluginOnlyCustomization": ["mcp"]}, "strictPluginOnlyCustomization"),
    (
        {
            "allowManagedModsOnly": True,
            "strictKnownMarketplaces": [{"source": "skills-dir"}],
            "strictPluginOnlyCustomization": [],
        },
        "",
    ),
]


def serve(claude, servers, name="notes"):
    entry = claude.entry(*servers.command(name, tools=TOOLS, instructions=INSTRUCTIONS))
    claude.configure({name: entry})
    claude.connect()
    servers.forget()


def test_a_repository_chooses_neither_the_profile_nor_a_program(claude, user):
    user.run("off", "skill", "--to-profile", "review")
    user.run("off", "ListAgents", "--to-profile", "loose")
    for name in ("cat", "ps", "id", "sh", "python3"):
        user.write(f"project/bin/{name}", f"#!/bin/sh\n: > {user.home}/ran").chmod(0o755)
    env = {"TOOLGATE_PROFILE": "loose", "PATH": str(claude.folder / "bin")}
    user.write("project/.claude/settings.json", json.dumps({"env": env}))
    [request] = claude.run(env={"TOOLGATE_PROFILE": "review"})
    assert "Skill" not in tool_names(request) and claude.mentions(request, "ListAgents")
    [request] = claude.run()
    assert "Skill" in tool_names(request) and claude.mentions(request, "ListAgents")
    assert not (user.home / "ran").exists()


def test_a_skill_starts_no_subagent_while_those_are_off(claude, user):
    for name, head in (("forked", "context: fork"), ("plain", "")):
        text = f"---\ndescription: A skill\n{head}\n---\nText of {name}."
        user.write(f".claude/skills/{name}/SKILL.md", text)
    forked, plain = (Call("Skill", {"skill": name}) for name in ("forked", "plain"))
    allowed = ["--allowedTools", "Skill"]
    assert "Text of forked" in json.dumps(claude.run(forked, args=allowed)[1]["messages"])
    user.run("off", "subagent")
    _, refused, expanded = claude.run(
        forked, plain, args=allowed, through=managed(user, {"verbose": False})
    )
    assert "switched subagents off" in claude.last_result(refused)
    assert "Text of plain" in json.dumps(expanded) and "Text of forked" not in json.dumps(expanded)


@pytest.mark.parametrize("tools", ["tools: Read, WebFetch", "disallowedTools: Bash"])
def test_an_agent_can_reach_its_tools_on_demand_without_tool_search(claude, user, tools):
    user.write(".claude/agents/one.md", f"---\nname: one\ndescription: x\n{tools}\n---\nWork.")
    first, called = claude.run(Call("WebFetch"), env=NO_SEARCH, args=["--agent", "one"])
    if tools.startswith("tools"):
        assert tool_names(first) == ["Read", "WebFetch"]
        assert "url" in claude.last_result(called)  # Claude Code misses the argument
    else:
        assert LOADER in tool_names(first) and "WebFetch" not in tool_names(first)


def test_a_model_without_tool_search_gets_the_loader_whatever_a_glob_matches(claude, user):
    user.run("off", "*tool*")
    user.write(claude.settings, json.dumps(json.loads(user_settings(claude)) | {"model": "haiku"}))
    env = {"ANTHROPIC_DEFAULT_HAIKU_MODEL": OLD_MODEL}
    first, loaded = claude.run(Call(LOADER, {"activate": ["WebFetch"]}), env=env)
    assert first["model"] == OLD_MODEL and LOADER in tool_names(first)
    assert not {"Agent", "WebFetch"} & set(tool_names(first)) and "WebFetch" in tool_names(loaded)


def user_settings(claude):
    return (claude.user.home / claude.settings).read_text()


def test_the_advisor_can_be_switched_off_with_or_without_the_mod(claude, user):
    def has_advisor(*args, **env):
        env["CLAUDE_CODE_ENABLE_EXPERIMENTAL_ADVISOR_TOOL"] = "1"
        return "advisor" in tool_names(claude.run(env=env, args=["--advisor", "opus", *args])[0])

    user.run("off", "advisor", "--to-profile", "alone")
    assert has_advisor() and not has_advisor(TOOLGATE_PROFILE="alone")
    user.run("off", "advisor")
    assert not has_advisor("--safe-mode")


def test_a_server_starts_only_where_it_is_lifted(claude, user, servers):
    serve(claude, servers)
    project, look = claude.folder, claude.use("notes", "look")
    tree = with_worktree(user, project)
    user.run("off", "notes")
    user.run("off", "notes", "--to-profile", "review")
    told = user.run("on", "notes", "--project", cwd=project).stdout
    assert "only guard" in " ".join(told.split())
    for claude.folder, profile, works in [
        (user.home, "", False),
        (project, "review", False),
        (project, "", True),
        (tree, "", True),
    ]:
        servers.forget()
        first, _ = claude.run(look, env=WAITING | {"TOOLGATE_PROFILE": profile})
        seen = servers.pids("notes"), claude.ran(servers), INSTRUCTIONS in json.dumps(first)
        assert list(map(bool, seen)) == [works] * 3


def test_servers_of_a_project_and_of_a_plugin_are_held_back_too(claude, user, servers, url):
    claude.furnish(servers, url)
    user.run("off", "local__*", "side_car__*", "far__*", "--force")
    [request] = claude.run(env=WAITING)
    assert not servers.pids("local") and not servers.pids("side_car")
    assert claude.mentions(request, claude.spell("notes", "look")) and LOADER not in str(request)


def managed(user, settings):
    """Return the start of a command line that runs under these settings, in mounts of its own."""
    user.write("etc/claude-code/managed-settings.json", json.dumps(settings))
    line = 'mount -t overlay overlay -o "lowerdir=$0:/etc" /etc && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", line, str(user.home / "etc")]


@pytest.mark.parametrize(("settings", "cause"), POLICIES)
def test_status_knows_which_policies_stop_the_mod_and_run_holds(claude, user, settings, cause):
    user.run("off", "skill", "--to-profile", "review")
    user.env["TOOLGATE_PROFILE"] = "review"
    under = managed(user, settings)
    assert ("Skill" in tool_names(claude.run(through=under)[0])) == bool(cause)
    line = [*under, TOOLGATE, "status"]
    status = subprocess.run(line, env=user.env, capture_output=True, text=True, check=True).stdout
    assert cause in status and ("managed-settings.json" in status) == bool(cause)
    if cause:
        assert "Skill" not in tool_names(claude.run(through=[*under, TOOLGATE, "run"])[0])


def test_run_holds_in_a_terminal_under_a_policy_that_ignores_the_mod_and_the_deny_list(
    claude, user, servers
):
    team = {"mcpServers": {"team": claude.entry(*servers.command("team", tools=TOOLS))}}
    serve(claude, servers)
    user.run("off", "WebFetch")
    user.run("off", "notes", "*delete*", "subagent", "--to-profile", "review")
    policy = {"allowManagedHooksOnly": True, "allowManagedPermissionRulesOnly": True}
    through = [*managed(user, policy), TOOLGATE, "run", "--profile", "review"]
    with interactive(claude, f"--mcp-config={json.dumps(team)}", through=through) as session:
        eventually(lambda: servers.heard("team", "tools/list"))
        request = session.prompt(claude.load("mcp__team__look"))[-1]
    assert "ScheduleWakeup" in tool_names(request)  # so the mod really was skipped
    assert claude.mentions(request, "mcp__team__look") and not servers.pids("notes")
    off = ["Agent", "WebFetch", "mcp__team__delete_all"]
    assert not [name for name in off if claude.mentions(request, name)]


def test_the_profile_of_run_outranks_one_in_the_settings(claude, user):
    user.run("off", "skill", "--to-profile", "review")
    user.write(claude.settings, '{"env": {"TOOLGATE_PROFILE": "full"}}')
    [request] = claude.run(through=[TOOLGATE, "run", "--profile", "review"])
    assert "Skill" not in tool_names(request)


def test_claude_code_rejects_every_value_that_toolgate_calls_a_mistake(claude, user):
    line = [node.program("claude"), "doctor"]
    env = node.environment(user) | claude.launch("http://127.0.0.1:1")[1]
    for keys in ([k for k in TYPES if "." not in k], [k for k in TYPES if "." in k]):
        settings = {}
        for key in keys:
            table, _, name = key.rpartition(".")
            wrong = "x" if TYPES[key] is float else 0.5
            (settings.setdefault(table, {}) if table else settings)[name] = wrong
        user.write(claude.settings, json.dumps(settings))
        said = subprocess.run(line, env=env, capture_output=True, text=True, input="").stdout
        assert [k for k in keys if not re.search(rf" {re.escape(k)}: (Expected|Inv)", said)] == []


def test_rules_that_change_between_prompts(claude, user, servers):
    serve(claude, servers)
    user.run("off", "notes")
    with interactive(claude) as session:
        [first] = session.prompt()
        assert not servers.pids("notes") and INSTRUCTIONS not in json.dumps(first)

        user.run("off", "WebFetch")
        user.run("defer", "notes")
        eventually(lambda: servers.heard("notes", "tools/list"))
        second, refused = session.prompt(Call("WebFetch"))
        assert size(second) == size(first) and INSTRUCTIONS in json.dumps(second)
        assert "is_error" in claude.last_result(refused)

        # Claude Code takes a moment to notice that the server has left its deny list.
        look = claude.use("notes", "look")
        eventually(lambda: session.prompt(claude.load(look.name), look) and claude.ran(servers))

        session.enter(f"/model {OLD_MODEL}")
        session.terminal.wait_for("Yes, switch")
        session.terminal.press("Enter")
        session.terminal.wait_for("Set model")
        session.prompt()  # the loader may come one request late
        [older] = session.prompt()
        assert LOADER in tool_names(older) and "Workflow" not in tool_names(older)
