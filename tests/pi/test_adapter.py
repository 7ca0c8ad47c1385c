"""Servers that pi reaches through pi-mcp-adapter, whose proxy tools can call any of their tools."""

import json

import pytest

from tests.model import Call, Model
from tests.pi.agent import PACKAGE, last_result

pytestmark = pytest.mark.external

NUMBERS = {"a": 2, "b": 3}
PROXIED = Call("mcp", {"tool": "lab_get-sum", "args": json.dumps(NUMBERS)})
ECHO = Call("mcp", {"tool": "lab_echo", "args": '{"message": "hello"}'})
CODE = f"emit(await tools.call('lab_get-sum', {json.dumps(NUMBERS)}))"
SCRIPTED = Call("mcpScript", {"code": CODE})
BROKER = """pi.events.on("pi-mcp-adapter:tool-approval-request", (request) =>
  request.claim(() => (request.originalToolName === "echo" ? "deny" : "allow_once")));"""


@pytest.fixture
def lab(pi, user):
    pi.install("pi-mcp-adapter")
    pi.serve("lab", directTools=True)
    pi.connect()
    user.run("on", "mcp", "mcpScript")
    return pi


@pytest.mark.parametrize("target", ["lab_get-sum", "lab__get-*"])
def test_a_call_through_a_proxy_is_checked_by_its_target(lab, user, target):
    def switch_off(request):
        user.run("off", target, "--force")
        return PROXIED

    with Model(PROXIED, SCRIPTED, switch_off, SCRIPTED, ECHO) as model:
        lab.print(model, "-p", "hi")
    results = list(map(last_result, model.requests[1:]))
    assert ["is 5" in result for result in results[:4]] == [True, True, False, False], results
    assert "hello" in results[4]


def test_another_extension_that_approves_calls_still_decides_the_rest(lab, user):
    lab.package("broker", BROKER)
    user.run("off", "lab_get-sum", "--force")
    with Model(ECHO, PROXIED) as model:
        lab.print(model, "-p", "hi")
    assert ["declined" in last_result(request) for request in model.requests[1:]] == [True, True]


def test_an_extension_that_approves_first_does_not_make_an_off_tool_run(lab, user):
    broker = user.write("broker.js", PACKAGE % BROKER)
    with Model(ECHO, "Done.", PROXIED) as model, lab.start(model, "-e", str(broker)) as pi:
        pi.prompt()
        user.run("off", "lab_get-sum")
        pi.prompt()
        pi.prompt()
    assert "is 5" not in json.dumps(model.requests[-1])
    assert any("Stopped the run" in notice for notice in pi.notices)
