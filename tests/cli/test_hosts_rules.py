"""Rules across hosts: common names, short targets, and the layers for one host or profile."""

import tomllib

import pytest

from tests.user import definition

PLACES = {
    "pi": ".pi/agent/settings.json",
    "claude": ".claude.json",
    "codex": ".codex/config.toml",
    "gemini": ".gemini/settings.json",
    "opencode": ".config/opencode/opencode.json",
}
SUBAGENTS = {"Agent", "Workflow", "spawn_agent", "invoke_agent", "task"}


@pytest.fixture
def hosts(user):
    """Every host is found, and none is connected."""
    for path in PLACES.values():
        user.write(path, "" if path.endswith(".toml") else "{}")


def rules(user):
    return tomllib.loads(user.config.read_text())


def off(user, *args, **options):
    return {row["name"] for row in user.json("list", "--state", "off", *args, **options)}


def test_a_common_name_serves_every_host_and_spares_what_only_talks_to_agents(user, hosts):
    said = user.run("off", "subagent").stdout
    assert rules(user)["userDisabled"] == ["subagent"]
    assert off(user) >= SUBAGENTS
    assert "No effect in Claude Code on Agent, Workflow: it is not connected" in said
    assert "SendMessage" not in off(user)
    assert "SendMessage" in {row["name"] for row in user.json("list", "@agents")}
    user.run("on", "Agent")
    assert SUBAGENTS - off(user) == {"Agent"}


def test_the_tables_work_before_any_host_is_installed(user):
    user.run("off", "WebFetch", "web_search")
    user.write(PLACES["claude"], "{}")
    assert off(user, "--host", "claude") == {"WebFetch", "WebSearch"}


def test_letter_case_makes_no_second_target(user, hosts):
    user.run("off", "WEBFETCH")
    assert off(user) == {"WebFetch", "webfetch"}
    assert "never takes away" in user.run("off", "Bash", code=1).stderr
    assert user.json("why", "BASH")["state"] == "protected"


def test_the_floor_and_the_plumbing_of_every_host_stay(user, hosts):
    user.run("all", "off")
    states = user.states()
    for name in ("Bash", "exec_command", "apply_patch", "replace", "ToolSearch"):
        assert states[name] == "protected"
    for name in ("ToolSearch", "ExitPlanMode", "invalid"):
        assert "can't work without it" in user.run("off", name, code=1).stderr


def test_a_tool_that_its_host_defers_waits_for_a_pin(user, hosts):
    assert user.json("why", "CronList")["key"] == "deferred"
    user.run("on", "CronList")
    assert user.states()["CronList"] == "on"


@pytest.mark.parametrize("short", ["write_file", "read_file", "invoke_agent", "web_fetch"])
def test_a_short_target_still_means_a_servers_tool(user, short):
    user.know(short, category="connector:files")
    if short.endswith("file"):
        user.write(PLACES["gemini"], "{}")  # where the built-in tool is protected
    user.run("off", short)
    assert rules(user)["userDisabled"] == [f"files__{short}"]


def test_a_servers_name_comes_before_a_built_in_tool_or_category(user, hosts):
    for server in ("memory", "filesystem", "todo"):
        user.know("wipe", category=f"connector:{server}")
    user.run("off", "memory", "filesystem", "todo")
    assert off(user) == {"memory__wipe", "filesystem__wipe", "todo__wipe"}


def test_a_hosts_layer_comes_after_the_profile_and_before_projects(user, hosts):
    text = """
    profile = "p"
    profiles.p.pinned = ["web_fetch", "web_search"]
    hosts.Claude.disabled = ["web_fetch", "web_search"]
    projects."~".pinned = ["web_search"]
    """
    user.write(user.config, text)
    assert user.json("why", "WebFetch", "--host", "claude")["layer"] == "host Claude"
    assert user.json("why", "WebSearch", "--host", "claude")["layer"] == "project ~"
    assert user.json("why", "web_fetch", "--host", "gemini")["layer"] == "profile p"
    user.run("off", "Agent", "--host", "claude")
    assert list(rules(user)["hosts"]) == ["Claude"]


def test_host_chooses_the_layer_that_a_change_writes(user, hosts):
    user.run("off", "subagent", "--host", "claude")
    user.run("on", "web_fetch", "--host", "claude")
    user.run("defer", "skill", "--host", "CLAUDE")
    user.run("all", "off", "--host", "codex")
    assert rules(user)["hosts"] == {
        "claude": {"userDisabled": ["subagent"], "pinned": ["web_fetch"], "disabled": ["skill"]},
        "codex": {"userDisabled": ["*"]},
    }
    assert off(user, "--host", "claude") == {"Agent", "Workflow"}
    assert not off(user, "--host", "gemini")
    assert "there it stays off" in user.run("on", "subagent").stdout
    user.run("reset")
    user.run("reset", "--host", "claude")
    assert list(rules(user)["hosts"]) == ["codex"]
    assert "claude" in user.run("off", "skill", "--host", "claud", code=1).stderr


def test_host_chooses_the_view_of_a_reading_command(user, hosts):
    user.run("off", "web_fetch", "--host", "claude")
    status = user.json("status", "--host", "claude")
    assert (list(status["byHost"]), status["counts"]["off"]) == (["claude"], 1)
    assert user.json("status", "--host", "gemini")["counts"]["off"] == 0
    assert user.json("why", "web_fetch", "--host", "claude")["name"] == "WebFetch"
    assert "Claude Code\n  WebFetch: off" in user.run("why", "WebFetch").stdout
    assert "WebSearch" in user.run("search", "WebSearch", "--host", "claude").stdout
    assert "WebSearch" not in str(user.json("search", "web search", "--host", "gemini"))
    stats = str(user.json("stats", "--host", "gemini"))
    assert "google_web_search" in stats
    assert "WebSearch" not in stats


def test_to_profile_builds_a_profile_and_leaves_the_rest(user, hosts):
    user.run("off", "skill")
    user.run("on", "Agent")
    before = user.states()
    user.run("off", "@web", "--to-profile", "offline")
    user.run("defer", "todo", "--to-profile", "Offline")
    user.run("on", "Monitor", "--to-profile", "offline")
    assert user.states() == before
    assert (list(rules(user)["profiles"]), rules(user).get("profile")) == (["offline"], None)
    there = user.states(env={"TOOLGATE_PROFILE": "offline"})
    wanted = {"WebFetch": "off", "todowrite": "demand", "Monitor": "on", "Agent": "on"}
    assert there == there | wanted | {"Skill": "off"}


def test_to_profile_reaches_a_selected_profile_that_was_modified(user, hosts):
    user.run("profile", "lean")
    user.run("on", "Agent")
    user.run("defer", "Agent", "--to-profile", "lean")
    assert user.states()["Agent"] == "demand"


@pytest.mark.parametrize(
    "options",
    [
        ["--project", "--host", "pi"],
        ["--project", "--to-profile", "p"],
        ["--host", "pi", "--to-profile", "p"],
    ],
)
def test_a_command_takes_one_layer(user, options):
    assert "at most one" in user.run("off", "subagent", *options, code=2).stderr
    assert not user.config.exists()


def test_a_profiles_tokens_are_those_that_status_gives(user, hosts):
    user.run("connect", "opencode")
    for row in user.json("profile"):
        assert row["tokens"] == user.json("--profile", row["name"], "status")["tokens"]["sent"]


def test_list_names_each_tools_hosts(user, hosts):
    user.know(definition("mine"))
    rows = {row["name"]: sorted(row["hosts"]) for row in user.json("list")}
    assert (rows["Agent"], rows["mine"], rows["tg_attach"]) == (["claude"], [], [])
    assert {"opencode", "pi"} <= set(rows["bash"])
    assert "tg_attach" not in user.run("list").stdout
    user.run("off", "tg_attach")
    assert user.json("status")["counts"]["off"] == 0
