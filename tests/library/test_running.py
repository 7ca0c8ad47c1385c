"""Handlers of every kind end in a Result: none hangs, and none ends the program."""

import asyncio
import subprocess
import sys
from functools import partial

import pytest

from toolgate import Gate, Tool, ToolgateError


def run_program(user, program):
    """In a process of its own, so that a hang fails the test."""
    header = "import asyncio, os, sys\nfrom toolgate import Gate\n"
    command = [sys.executable, "-W", "ignore", "-c", header + program]
    return subprocess.check_output(command, env=user.env, timeout=60, text=True).splitlines()


def both_ways(tool, arguments=None):
    session = Gate(tools=[tool]).session()
    name = session.tools("mcp")[0]["name"]
    return [session.call(name, arguments), asyncio.run(session.acall(name, arguments))]


def test_tools_can_call_each_other_through_the_session(user):
    program = """
async def down(n: int) -> str:
    return session.call("down", {"n": n - 1}).text if n else "bottom"
async def outer() -> str:
    return session.call("middle").text
async def middle() -> str:
    return (await session.acall("plain")).text
def plain() -> str:
    return session.call("down", {"n": 1}).text
session = Gate(tools=[down, outer, middle, plain]).session()
print(session.call("down", {"n": 3}), session.call("outer"), asyncio.run(session.acall("outer")))
print(session.call("down", {"n": -1}))
"""
    reached, endless = run_program(user, program)
    assert reached == "bottom bottom bottom"
    assert "deeper than the limit" in endless


def test_a_tool_that_exits_has_failed_and_the_next_call_works(user):
    program = """
def plain(): sys.exit(2)
async def later(): sys.exit(2)
async def in_a_task(): await asyncio.gather(later())
def stops(): next(iter([]))
async def fine(): return "fine"
session = Gate(tools=[plain, later, in_a_task, stops, fine]).session()
for name in ("plain", "later", "stops", "fine"):
    print(session.call(name), "|", asyncio.run(session.acall(name)))
print(session.call("in_a_task"), "|", session.call("fine"))
"""
    plain, later, stops, fine, in_a_task = run_program(user, program)
    assert plain == later == "SystemExit: 2 | SystemExit: 2"
    assert stops.count("raised StopIteration") == 2
    assert (fine, in_a_task) == ("fine | fine", "SystemExit: 2 | fine")


def test_a_forked_child_and_its_parent_both_reach_a_server(user, servers):
    servers.add("notes")
    servers.refresh()
    program = """
session = Gate.from_config(profile="full").session()
def look(): print(session.call("notes__look").is_error, flush=True)
look()
if os.fork() == 0:
    look()
    sys.exit()
print(os.wait()[1])
look()
"""
    assert run_program(user, program) == ["False", "False", "0", "False"]
    assert len(servers.pids("notes")) == 2


def test_a_generators_items_are_its_result():
    def plain(n: int):
        yield from (1 / each for each in (1, n))

    async def later(n: int):
        for each in (1, n):
            yield 1 / each

    for tool in (plain, later):
        assert [result.value for result in both_ways(tool, {"n": 2})] == [[1, 0.5]] * 2
        assert all(result.is_error for result in both_ways(tool, {"n": 0}))


def test_an_endless_generator_is_stopped():
    async def endless():
        while True:
            yield 1

    assert all("limit of 100,000" in result.text for result in both_ways(endless))


def test_what_a_partial_binds_is_hidden_from_the_model():
    async def find(db: "Unknown", query: str, tenant: str, **more: int) -> list:  # noqa: F821
        """Find rows."""
        return [db, query, tenant]

    tool = partial(partial(find, "db"), tenant="ours")
    sent = Gate(tools=[tool]).session().tools("anthropic")[0]
    assert (sent["name"], sent["description"]) == ("find", "Find rows.")
    assert list(sent["input_schema"]["properties"]) == ["query"]
    assert [each.value for each in both_ways(tool, {"query": "x"})] == [["db", "x", "ours"]] * 2
    assert all(each.is_error for each in both_ways(tool, {"query": "x", "tenant": 1}))


def test_a_callable_object_is_a_tool():
    class Double:
        """Double a number."""

        async def __call__(self, n: int) -> int:
            return n * 2

    for tool in (Double(), Tool("twice", handler=Double())):
        assert [result.value for result in both_ways(tool, {"n": "2"})] == [4, 4]


def test_admit_lets_a_call_through_without_running_it():
    ran = []
    tools = [Tool(name, "", {}, lambda **given: ran.append(given)) for name in ("a.b", "off")]
    session = Gate(tools=tools, user_disabled=["off"]).session()
    call = session.admit(session.tools("mcp")[0]["name"], '{"n": 1}')
    assert (call.name, call.arguments, ran) == ("a.b", {"n": 1}, [])
    with pytest.raises(ToolgateError, match="switched off"):
        session.admit("off")
    loader = session.admit("gate_tools", {"query": "*"})
    assert loader.tool.handler(**loader.arguments).text == "Available: nothing."
