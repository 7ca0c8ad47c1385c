"""pi's own MCP servers, and its subagents."""

import json
from hashlib import sha256

import pytest

from tests.model import Call, Model, tool_names
from tests.pi.agent import FLOOR, last_result

pytestmark = pytest.mark.external

SUM = "mcp__my_lab__get_sum"
NUMBERS = {"a": 2, "b": 3}


def script(name):
    return Call("codemode", {"code": f"return await tools.{name}({json.dumps(NUMBERS)})"})


def test_a_server_s_tools_are_a_connector_and_load_on_demand(pi, user):
    pi.serve("my-lab", exposure="direct")
    pi.connect()
    row = next(row for row in user.json("list") if row["name"] == "my-lab__get-sum")
    assert (row["category"], row["state"]) == ("connector:my-lab", "demand")

    with Model(Call("gate_tools", {"query": "sum of two numbers"}), Call(SUM, NUMBERS)) as model:
        pi.print(model, "--model", "mock/appending", "-p", "hi")
    first, loaded, called = model.requests
    assert not any(name.startswith("mcp__") for name in tool_names(first))
    assert "my-lab" in json.dumps(first["tools"])
    assert last_result(loaded).startswith(f"Loaded: {SUM}")
    assert "5" in last_result(called)
    assert first["tools"] == loaded["tools"] == called["tools"]
    assert "my-lab__get-sum" in json.dumps(user.json("stats"))


def test_off_stops_a_script(pi, user):
    pi.serve("my-lab")
    pi.connect()

    def switch_off(request):
        user.run("off", "my-lab__get-sum")
        return script(SUM)

    with Model(script(SUM), switch_off) as model:
        pi.print(model, "-p", "hi")
    assert "codemode" in tool_names(model.requests[0])
    assert "is 5" in last_result(model.requests[1])
    assert "switched off" in last_result(model.requests[2])


def test_pi_s_own_search_loads_all_but_what_is_off(pi, user):
    pi.serve("my-lab", exposure="deferred")
    pi.connect()
    user.run("off", "echo")
    with Model(Call("tool_search", {"query": "sum echo"}), Call(SUM, NUMBERS)) as model:
        pi.print(model, "-p", "hi")
    assert "mcp__my_lab__echo" in last_result(model.requests[1]), "pi did find it"
    assert "mcp__my_lab__echo" not in tool_names(model.requests[1])
    assert "is 5" in last_result(model.requests[2])


@pytest.mark.parametrize("tools", [[], ["--tools", "read,codemode"]])
def test_a_rule_reaches_a_name_that_pi_has_hashed_and_toolgate_has_never_seen(pi, user, tools):
    server = "a-laboratory-whose-name-is-far-too-long-for-apis"
    pi.connect()
    pi.serve(server)
    user.run("off", f"{server}__get-tiny-image", "--force")
    digest = sha256(f"{server}\0get-tiny-image".encode()).hexdigest()[:8]
    hashed = f"mcp__{server.replace('-', '_')}__get_tiny_image"[:55] + f"_{digest}"
    with Model(script(hashed)) as model:
        pi.print(model, *tools, "-p", "hi")
    assert "switched off" in last_result(model.requests[1])


@pytest.mark.parametrize("background", [False, True])
def test_a_subagent_loses_what_is_off(pi, user, background):
    pi.install("pi-subagents")
    pi.write(
        "agents/looker.md",
        "---\nname: looker\ndescription: Looks\ntools: read, grep, ls\n---\nLook.",
    )
    pi.connect()
    user.run("unprotect", "grep")
    user.run("off", "grep")
    user.run("on", "subagent", "bg_wait")
    launch = Call("subagent", {"agent": "looker", "task": "Look around.", "async": background})

    def wait(request):
        return Call("bg_wait") if background and "subagent" in tool_names(request) else "Done."

    with Model(launch, wait, wait) as model:
        pi.print(model, "-p", "hi")
    children = [names for names in map(tool_names, model.requests) if FLOOR[1] not in names]
    assert children, last_result(model.requests[-1])
    assert all("ls" in names and "grep" not in names for names in children)
