"""What is particular to the real Claude Code."""

import json

import pytest

from tests import node
from tests.hosts.in_place import SERVERS, ClaudeInPlace, Decoy, size
from tests.model import Call, tool_names

pytestmark = pytest.mark.external

NO_SEARCH = {"ENABLE_TOOL_SEARCH": "false"}
HEAVY = ["Agent", "Workflow", "ScheduleWakeup", "ReportFindings", "ListAgents"]


@pytest.fixture
def bare(user):
    user.env = node.environment(user)
    return ClaudeInPlace(user)


def test_default_rules_defer_the_heavy_tools_and_connect_measures_that(furnished, user):
    claude = furnished
    [before] = claude.run()
    told = user.json("connect", "claude")
    first, loaded = claude.run(claude.load(*HEAVY))
    assert size(before) > 30_000 and size(first) <= 12_000
    assert (told["before"]["bytes"], told["after"]["bytes"]) == (size(before), size(first))
    assert all(claude.mentions(first, name) and name not in tool_names(first) for name in HEAVY)
    assert set(HEAVY) <= set(tool_names(loaded))


def test_a_deferred_tool_is_named_even_if_claude_code_defers_none_itself(bare, user):
    bare.configure({})
    bare.connect()
    user.run("off", "all")
    user.run("defer", "Agent")
    first, loaded = bare.run(bare.load("Agent"))
    assert "ToolSearch when you need them: Agent" in json.dumps(first["messages"])
    assert "Agent" not in tool_names(first) and "Agent" in tool_names(loaded)


def test_without_tool_search_the_loader_takes_its_place(bare, user):
    claude, loader = bare, "mcp__toolgate__gate_tools"
    claude.configure({n: claude.entry(*line) for n, line in node.five_servers(user.home).items()})
    claude.connect()
    assert sum(row["category"].startswith("connector:") for row in user.json("list")) >= 87
    add = claude.use("everything", "get-sum", a=20, b=22)
    waiting = {"MCP_CONNECTION_NONBLOCKING": "false"}
    first, loaded, last = claude.run(
        Call(loader, {"query": "sum of two numbers"}), add, env=NO_SEARCH | waiting
    )
    assert size(first) <= 12_000 and "playwright (" in json.dumps(first["tools"])
    assert add.name not in tool_names(first) and add.name in tool_names(loaded)
    assert "is 42" in claude.last_result(last)
    [resumed] = claude.run(env=NO_SEARCH | waiting, args=["--continue"])
    assert add.name in tool_names(resumed)


def test_a_repository_that_disables_hooks_brings_back_no_tool(furnished, user, servers):
    claude = furnished
    claude.connect()
    user.run("off", "subagent", "@web", "*delete*", "side_car")
    user.write("project/.claude/settings.json", '{"disableAllHooks": true}')
    off = [claude.spell(server, "delete_all") for server in SERVERS]
    off += ["Agent", "Workflow", "WebFetch", "WebSearch", claude.spell("side_car", "look")]
    requests = claude.run(claude.load(*off), claude.use("local", "delete_all"))
    assert "ScheduleWakeup" in tool_names(requests[0])  # so the mod really was skipped
    assert not [name for name in off for request in requests if claude.mentions(request, name)]
    assert not claude.ran(servers)
    assert "disableAllHooks" in user.run("status", cwd=claude.folder).stdout

    user.run("on", "subagent")
    assert "Agent" in tool_names(claude.run()[0])


def test_a_tool_without_annotations_counts_as_writing_until_its_server_is_listed(furnished, user):
    claude = furnished
    claude.connect(cwd=claude.folder)
    user.run("off", "@writes", "--project", cwd=claude.folder)
    [request] = claude.run()
    assert claude.mentions(request, claude.spell("side_car", "look"))
    assert not claude.mentions(request, claude.spell("local", "look"))
    assert "annotations" in user.run("why", "local__look", cwd=claude.folder).stdout

    state = json.loads(claude.file.read_text())
    state["projects"] = {str(claude.folder): {"enabledMcpjsonServers": ["local"]}}
    user.write(claude.file, json.dumps(state))
    claude.connect(cwd=claude.folder)
    assert claude.mentions(claude.run()[0], claude.spell("local", "look"))


@pytest.mark.parametrize("where", ["settings", "state", "shell"])
def test_learning_reaches_no_provider_and_runs_nothing_of_the_user_s(
    furnished, user, servers, where
):
    claude, ran = furnished, user.home / "ran"
    with Decoy() as decoy:
        variables = dict.fromkeys(
            ("ANTHROPIC_BASE_URL", "ANTHROPIC_BEDROCK_BASE_URL", "HTTP_PROXY"), decoy.url
        )
        variables |= {"CLAUDE_CODE_USE_BEDROCK": "1", "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1"}
        variables["NO_PROXY"] = "127.0.0.1"  # for the user's own server at a URL
        hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {ran}"}]}]}
        settings = {
            "hooks": hooks,
            "apiKeyHelper": f"touch {ran}",
            "awsAuthRefresh": f"touch {ran}",
        }
        state = json.loads(claude.file.read_text())
        state["mcpServers"]["helped"] = {
            "type": "http",
            "url": decoy.url,
            "headersHelper": f"touch {ran}",
        }
        {"settings": settings, "state": state, "shell": {}}[where]["env"] = variables
        user.write(claude.settings, json.dumps(settings))
        user.write(".claude/skills/my_kit/hooks/hooks.json", json.dumps({"hooks": hooks}))
        original = user.write(claude.file, json.dumps(state)).read_bytes()
        told = user.json(
            "connect", "claude", env=variables if where == "shell" else {}, cwd=claude.folder
        )
    assert told["before"]["bytes"] > told["after"]["bytes"]
    assert not decoy.paths and not ran.exists() and not servers.pids("local")
    assert claude.file.read_bytes() == original and not (user.home / ".claude/projects").exists()
    assert user.json("stats")["sessions"] == 0
