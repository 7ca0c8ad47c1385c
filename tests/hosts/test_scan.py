"""`scan` and `stats` on the transcripts that the real hosts write. Only the model is scripted."""

import pytest

from tests import model, node
from tests.hosts.agents import AGENTS
from tests.model import Call, Model
from tests.pi.agent import Setup
from toolgate.core.tools.definitions import parse_tool

pytestmark = pytest.mark.external

SUM = "everything__get-sum"


def calls(user, host):
    stats = user.json("stats", "--host", host)
    return stats["sessions"], {row["name"]: row["calls"] for row in stats["tools"] if row["calls"]}


def hosts_files(user):
    files = (path for path in user.home.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if "toolgate" not in path.parts}


def set_up(user, name, **settings):
    user.env, agent = node.environment(user), AGENTS[name](user)
    server = agent.entry(node.program("mcp-server-everything"))
    agent.configure({"everything": server}, **settings)
    return agent


def built_in_calls(user, name):
    """Steps that call a built-in tool and start a subagent, and the calls that they make."""
    file, task = str(user.write("project/a.txt", "zebra")), {"description": "d", "prompt": "zebra"}
    if name == "claude":
        read = Call("Read", {"file_path": file})
        find = Call("ToolSearch", {"query": f"select:mcp__{SUM}"})
        steps = [read, Call("Agent", task | {"run_in_background": False}), read, "Done.", find]
        return steps, {"Read": 2, "Agent": 1, "ToolSearch": 1}
    if name == "opencode":
        read = Call("read", {"filePath": file})
        steps = [read, Call("task", task | {"subagent_type": "general"}), read, "Done."]
        return steps, {"read": 2, "task": 1}
    if name == "gemini":
        read = Call("read_file", {"file_path": file})
        start = Call("invoke_agent", {"agent_name": "codebase_investigator", "prompt": "zebra"})
        report = {"SummaryOfFindings": "x", "ExplorationTrace": [], "RelevantLocations": []}
        steps = [read, start, read, Call("complete_task", {"report": report})]
        return steps, {"read_file": 2, "invoke_agent": 1}
    return [Call("exec_command", {"cmd": "echo zebra"})], {"exec_command": 1}


@pytest.mark.parametrize("name", AGENTS)
def test_scan_counts_the_calls_of_a_session_and_changes_nothing(user, name):
    agent = set_up(user, name)
    steps, expected = built_in_calls(user, name)
    agent.run(*steps, agent.call("everything", "get-sum", a=1, b=2), Call("zebra_tool"))
    before = hosts_files(user)
    found = user.json("scan", name)
    assert found["transcripts"]["skipped"] == {} and not found["connected"]
    assert hosts_files(user) == before
    sessions, counted = calls(user, name)
    expected |= {SUM: 1}
    assert sessions == 1 and counted.items() >= expected.items() and "zebra_tool" not in counted
    assert b"zebra" not in (user.state / "past-use.sqlite3").read_bytes()


@pytest.mark.parametrize("name", ["claude", "opencode"])
def test_an_extension_the_gateway_and_a_transcript_count_a_call_once(user, name):
    user.env, agent = node.environment(user), AGENTS[name](user)
    agent.configure({})
    for server in ("everything", "memory"):
        user.run("server", "add", server, "--", node.program(f"mcp-server-{server}"))
    user.run("on", SUM, "subagent")
    user.run("connect", name)
    steps, expected = built_in_calls(user, name)
    server, tool = ("everything", "get-sum") if name == "claude" else ("toolgate", SUM)
    for _ in range(2):
        agent.run(*steps, agent.call(server, tool, a=1, b=2))
    expected = {tool: 2 * number for tool, number in (expected | {SUM: 1}).items()}
    sessions, live = calls(user, name)
    # Only opencode's transcript tells that a subagent's session is a part of another.
    assert (sessions, live) == (2 if name == "claude" else 4, expected)
    user.run("scan", name)
    assert calls(user, name) == (2, expected)
    assert user.json("stats")["calls"] == sum(expected.values())


def test_a_call_through_the_gateways_runner_counts_once_for_its_tool(user):
    user.env, agent = node.environment(user), AGENTS["codex"](user)
    agent.configure({})
    user.run("server", "add", "everything", "--", node.program("mcp-server-everything"))
    user.run("connect", "codex")
    target = {"name": SUM, "arguments": {"a": 1, "b": 2}}
    *_, last = agent.run(agent.call("toolgate", "gate_read", **target))
    assert "is 3" in agent.last_result(last)
    assert calls(user, "codex") == (1, {SUM: 1})
    user.run("scan", "codex")
    assert calls(user, "codex") == (1, {SUM: 1})
    (user.state / "usage.sqlite3").unlink()
    assert calls(user, "codex") == (1, {SUM: 1})


def test_the_calls_of_a_codex_script_count(user, monkeypatch):
    agent = set_up(user, "codex", model="gpt-6.3-astra")
    script = (
        'await tools.exec_command({cmd: "true"});'
        " for (const a of [1, 2]) await tools.mcp__everything__get_sum({a, b: 2});"
    )
    items = [{"type": "custom_tool_call", "call_id": "call", "name": "exec", "input": script}]
    answer = model.PROTOCOLS["/responses"]

    def scripted(request, step, number):
        if not items:
            return answer(request, "Done.", number)
        done = {"type": "response.output_item.done", "output_index": 0, "item": items.pop()}
        return model._events([done, {"type": "response.completed", "response": {"id": "r"}}])

    monkeypatch.setitem(model.PROTOCOLS, "/responses", scripted)
    agent.run()
    user.run("scan", "codex")
    assert calls(user, "codex") == (1, {"exec": 1, "exec_command": 1, SUM: 2})


def test_pi_counts_once_with_its_extension_its_scripts_and_a_fork(user):
    pi = Setup(user)
    user.env = pi.env
    pi.serve("everything")
    read = Call("read", {"path": str(user.write("a.txt", "zebra"))})
    script = Call("codemode", {"code": "return tools.mcp__everything__get_sum({a: 1, b: 2})"})
    with Model(read, script) as scripted:
        pi.print(scripted, "-p", "hi")
    [first] = (pi.folder / "sessions").glob("*/*.jsonl")
    pi.connect()
    with Model(read) as scripted:
        pi.print(scripted, "--fork", str(first), "-p", "hi")
    assert calls(user, "pi") == (1, {"read": 1})
    user.run("scan", "pi")
    assert calls(user, "pi") == (2, {"read": 2, "codemode": 1, SUM: 1})


def test_a_forked_claude_session_does_not_count_its_calls_again(user, monkeypatch):
    agent = set_up(user, "claude")
    read = Call("Read", {"file_path": str(user.write("project/a.txt", "zebra"))})
    agent.run(read)
    launch = agent.launch
    forking = ["--continue", "--fork-session"]
    monkeypatch.setattr(agent, "launch", lambda url: (forking + launch(url)[0], launch(url)[1]))
    agent.run(read)
    user.run("scan", "claude")
    assert calls(user, "claude") == (2, {"Read": 2})


def test_what_scan_promises_is_what_claude_code_then_sends(user):
    agent = set_up(user, "claude")

    def sent():
        [request] = agent.run()
        return sum(parse_tool(tool).tokens for tool in request["tools"])

    before = sent()
    found = user.json("scan", "claude")
    assert found["measured"] and found["sent"] == pytest.approx(before, rel=0.1)
    assert found["suggestions"][0]["command"] == "toolgate connect claude"
    user.run("connect", "claude")
    assert found["gated"] == pytest.approx(sent(), rel=0.1) and found["gated"] < before / 2


@pytest.mark.parametrize("name", ["codex", "gemini"])
def test_the_gated_figure_before_connect_is_near_the_measured_one(user, name):
    set_up(user, name)
    before = user.json("scan", name)
    measured = user.json("connect", name)["after"]["tokens"]
    assert before["gated"] == pytest.approx(measured, rel=0.1) and measured < before["sent"]
