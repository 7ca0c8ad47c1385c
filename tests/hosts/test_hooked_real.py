"""The real Codex and Gemini CLI, gated by their settings and the hook, or by `run`."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests import node
from tests.gateway.wire import eventually
from tests.hosts.agents import Claude
from tests.hosts.hooked import OWN_MODEL, HookedCodex, HookedGemini, run_with, tokens
from tests.hosts.in_place import Decoy
from tests.model import Call, Model, Script, tool_names
from tests.pi.agent import Setup
from tests.terminal import Terminal
from tests.user import TOOLGATE

pytestmark = pytest.mark.external

HOSTS = {
    "codex": HookedCodex,
    "codex-own": partial(HookedCodex, model=OWN_MODEL),
    "codex-search": partial(HookedCodex, model="gpt-5.5"),
    "gemini": HookedGemini,
    "gemini-pro": partial(HookedGemini, model="pro"),
}
AGENTS_AND_WEB = {"spawn_agent", "wait_agent", "invoke_agent", "web_search", "web_fetch"}
AGENTS_AND_WEB |= {"google_web_search"}
on = partial(pytest.mark.parametrize, "agent", indirect=True)


@pytest.fixture
def agent(request, user):
    return HOSTS[request.param](user)


def first(agent, **options):
    return agent.run(**options)[0]


def settings(user):
    files = ("config.toml", "settings.json", "hooks.json", "gemini-extension.json")
    return {f: f.read_bytes() for name in files for f in user.home.rglob(name)}


@on(HOSTS)
def test_the_shipped_table_gives_the_size_of_the_request(agent):
    assert agent.status()["ungated"] == pytest.approx(tokens(first(agent)), rel=0.1)


@on(["codex", "codex-own", "gemini"])
def test_offs_and_profiles_change_the_request_as_status_says(user, agent):
    lines = node.five_servers(user.home)
    agent.configure({name: agent.entry(*lines[name]) for name in ("everything", "github")})
    ungated = first(agent)
    user.write(user.config, '[profiles.quiet]\nuserDisabled = ["subagent", "@web", "ask_user"]\n')
    facts = json.loads(user.run("connect", agent.name, "--json", env=node.environment(user)).stdout)

    def sent():
        request, status = first(agent), agent.status()
        assert status["sent"] == pytest.approx(tokens(request), rel=0.1)
        assert status["ungated"] == pytest.approx(tokens(ungated), rel=0.1)
        return request

    connected = sent()
    assert facts["before"]["tokens"] == pytest.approx(tokens(ungated), rel=0.1)
    assert facts["after"]["tokens"] == pytest.approx(tokens(connected), rel=0.1)
    assert AGENTS_AND_WEB & {*tool_names(connected)}
    user.run("off", "subagent", "@web")
    assert not AGENTS_AND_WEB & {*tool_names(sent())}
    user.run("on", "subagent", "@web", "github")
    assert {*tool_names(sent())} >= {*tool_names(connected)}
    user.run("profile", "quiet", "--quiet")
    assert not AGENTS_AND_WEB & {*tool_names(sent())}


@on(["codex", "codex-own", "gemini"])
def test_the_hook_refuses_a_projects_and_a_plugins_tool_by_profile_and_folder(user, agent, servers):
    agent.furnish(servers)
    agent.connect()
    agent.trust_hook()
    user.run("off", "local__delete-all", "--force", "--project", cwd=agent.folder)
    user.run("off", "side-car__change", "--to-profile", "strict")
    assert "Not " not in user.run("status", cwd=agent.folder).stdout
    calls = [("local", "delete-all"), ("side-car", "change"), ("local", "look")]
    requests = agent.run(*(agent.use(*each) for each in calls), env={"TOOLGATE_PROFILE": "strict"})
    assert all("off in toolgate" in agent.last_result(each) for each in requests[1:3])
    assert agent.ran(servers) == {"local__look"}
    assert "Hook(s)" not in agent.printed, "A refusal is no failure of the hook."

    user.run("off", "local")
    agent.folder = user.write("other/file", "").parent
    agent.run(agent.use("side-car", "change"))
    assert agent.ran(servers) == {"local__look", "side-car__change"}


@on(["codex-own"])
def test_with_its_own_models_codex_keeps_its_servers_and_needs_no_hook(user, agent, servers):
    agent.furnish(servers)
    agent.connect()
    user.run("off", "notes__delete-all", "side-car__change")
    before, after = agent.run(Script("text(ALL_TOOLS.map(tool => tool.name).join(' '))"))
    assert "mcp__notes" in json.dumps(before) and "mcp__toolgate" not in json.dumps(before)
    listed = agent.last_result(after)
    assert "mcp__notes__change" in listed and "mcp__side_car__look" in listed
    assert "mcp__notes__delete_all" not in listed and "mcp__side_car__change" not in listed
    assert agent.status()["unenforced"] == []


@on(["codex", "gemini"])
def test_without_toolgate_the_hard_floor_works_and_the_model_is_told_why(user, agent):
    agent.connect()
    agent.trust_hook()
    user.move_python()
    shell, other = (
        Call("run_shell_command", {"command": "expr 6 + 36"}),
        Call("glob", {"pattern": "*"}),
    )
    if agent.name == "codex":
        shell, other = Call("exec_command", {"cmd": "expr 6 + 36"}), Call("get_goal", {}, "goals")
    unconfined = ["--sandbox", "danger-full-access"] * (agent.name == "codex")
    _, ran, refused = agent.run(shell, other, args=unconfined)
    assert "42" in agent.last_result(ran) and "toolgate can't run" in agent.last_result(refused)


@on(["codex", "gemini"])
def test_learning_reaches_no_provider_and_runs_nothing_of_the_users(user, agent, servers):
    hooks = [{"hooks": [{"type": "command", "command": f"touch {user.home}/hook-ran"}]}]
    with Decoy() as decoy:
        agent.settings |= {"hooks": {"SessionStart": hooks}, "projects": {}}
        if agent.name == "codex":
            agent.settings |= {"model_providers": {"mock": {"name": "x", "base_url": decoy.url}}}
        agent.furnish(servers)
        user.write(".gemini/.env", f"GOOGLE_GEMINI_BASE_URL={decoy.url}")
        user.env |= {"GOOGLE_GEMINI_BASE_URL": decoy.url, "OPENAI_BASE_URL": decoy.url}
        before = set(agent.file.parent.iterdir())
        assert "as measured" in agent.connect(learn=True, cwd=agent.folder).stdout
    assert not decoy.paths and not (user.home / "hook-ran").exists()
    assert servers.pids("side-car") and not servers.pids("local")
    made = {path.name for path in set(agent.file.parent.iterdir()) - before}
    ours = "hooks.json toolgate extensions policies mcp-server-enablement.json"
    assert made <= {*ours.split()}


@on(["codex", "gemini"])
@pytest.mark.parametrize("connected", [False, True])
def test_run_sends_exactly_its_profiles_and_folders_tools(user, agent, servers, connected):
    # A tool with a setting of its own keeps this server in its host.
    own = {"disabled_tools": ["look"], "tools": {"change": {"approval_mode": "prompt"}}}
    agent.furnish(servers, **(own if agent.name == "codex" else {}))
    rule = '[[rule]]\ntoolName = "mcp_notes_look"\ndecision = "deny"\npriority = 900\n'
    rule += 'modes = ["yolo"]'
    user.write(".gemini/policies/mine.toml", rule)
    user.write(
        user.config,
        'profile = "work"\n[profiles.work]\nuserDisabled = ["subagent", "@web", "*__change"]\n'
        '[profiles.review]\nuserDisabled = ["*delete*", "view_image", "todo"]\n'
        f'[projects."{agent.folder}"]\nuserDisabled = ["local__look"]\n',
    )
    if connected:
        agent.connect()
    before = settings(user)
    with ThreadPoolExecutor() as both:
        review, work = both.map(lambda p: first(agent, through=run_with(p)), ["review", "work"])
    assert settings(user) == before

    def with_everywhere(tool):
        named = [(server, tool) for server in ("notes", "local", "side-car")]
        return {agent.spell(*each) for each in (*named, ("side-car", "look"))}

    assert agent.served(review) == with_everywhere("change")
    assert agent.served(work) == with_everywhere("delete-all")
    assert len(AGENTS_AND_WEB & {*tool_names(review)}) == 3
    assert not AGENTS_AND_WEB & {*tool_names(work)}
    assert {"view_image", "write_todos"} & ({*tool_names(work)} - {*tool_names(review)})


@on(["codex"])
def test_run_outranks_a_project_and_keeps_the_users_own_arguments(user, agent, servers):
    agent.configure({"notes": agent.entry(*servers.command("notes"))})
    user.write("project/.codex/config.toml", 'web_search = "live"')
    user.write(user.config, 'userDisabled = ["@web", "view_image", "*destroy", "close_agent"]')
    own = ["--disable", "goals", "-c", 'mcp_servers.notes.disabled_tools=["look"]']
    request = first(agent, through=run_with("full"), args=own)
    assert not {"web_search", "view_image", "get_goal"} & {*tool_names(request)}
    assert agent.served(request) == {"mcp__notes__change"}
    assert "Not enforced for close_agent" in agent.printed


def test_run_gates_a_host_that_is_not_connected_by_its_extension(user, bare):
    bare.configure({})
    user.run("off", "subagent", "--to-profile", "review")
    assert bare.subagent not in tool_names(first(bare, through=run_with("review")))
    assert bare.subagent in tool_names(first(bare, through=run_with("full")))
    assert not any(each["connected"] for each in user.json("connect"))


def test_run_holds_where_a_project_keeps_claude_codes_mod_from_loading(user):
    claude = Claude(user)
    user.write("project/.claude/settings.json", '{"disableAllHooks": true}')
    user.run("off", "subagent", "--to-profile", "review")
    own = ["--disallowedTools", "Skill"]
    names = tool_names(first(claude, through=run_with("review"), args=own))
    assert "Read" in names and not {"Agent", "Skill"} & {*names}


def test_run_gates_pi(user):
    pi = Setup(user)
    pi.install("pi-web-access")
    pi.program = user.write("run-pi", f'#!/bin/sh\nexec {" ".join(run_with("$PROFILE"))} pi "$@"')
    pi.program.chmod(0o755)
    user.write(user.config, '[profiles.review]\nuserDisabled = ["*"]\n')
    for profile in ("review", "full"):
        pi.env["PROFILE"] = profile
        with Model() as model:
            pi.print(model, "-p", "hi")
        others = {*tool_names(model.requests[0])} - {"read", "write", "edit", "bash", "gate_tools"}
        assert bool(others) == (profile == "full")
    assert not (pi.folder / "extensions").exists()


@on(["codex"])
def test_two_interactive_sessions_each_get_their_own_profile(user, agent):
    with Model() as model:
        agent.settings |= {"model_providers": {"mock": {"name": "x", "base_url": model.url}}}
        agent.configure({})
        agent.connect()
        agent.trust_hook()
        user.run("off", "list_agent_models", "--to-profile", "strict")

        def session(profile, through=""):
            model.steps, model.requests = [Call("list_agent_models")], []
            env = node.environment(user) | {"TOOLGATE_PROFILE": profile}
            line = f"cd {agent.folder} && exec {through} {node.program('codex')} hi"
            return Terminal(user, line, env=env, name=profile + through[-3:])

        def result():
            return agent.last_result(eventually(lambda: model.requests[1:])[0])

        with session("full"):
            assert "off in toolgate" not in result()
            with session("strict"):
                assert "off in toolgate" in result()
            with session("strict", through=f"{TOOLGATE} run"):
                assert "unsupported call" in result()
