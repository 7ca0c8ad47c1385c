"""The two promises of every adapter, for the programs in `programs/`."""

import asyncio

import pytest

from tests.frameworks.programs import (  # noqa: F401 (each adds its programs to the lists)
    for_langchain,
    for_openai_agents,
    for_pydantic_ai,
)
from tests.frameworks.programs.common import PATTERNS, ROUTES, Load, World
from tests.model import Model, tools_in
from toolgate import Gate


def run(program, gate, with_loads=False):
    """The tools that ran, the final answer and the requests."""
    steps = [step for step in program.steps if with_loads or not isinstance(step, Load)]
    with Model(*steps) as model:
        world = World(model.url, gate)
        answer = asyncio.run(program.run(world))
    return world.ran, answer, model.requests


def shown(requests):
    """The tools in the requests, and the results, where a search may list them."""
    messages = (message for request in requests for message in request.get("messages", ()))
    found = [m for m in messages if m["role"] == "tool" and "Found tools" in str(m)]
    return str([found, [(tools_in(each), each.get("mcp_servers")) for each in requests]])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("program", ROUTES, ids=lambda program: program.id)
def test_a_tool_that_is_off_is_never_sent_and_never_runs(program):
    ran, _, requests = run(program, Gate(), with_loads=True)
    runs_here = any(not isinstance(step, Load) for step in program.steps)
    assert "erase" in ran if runs_here else program.tool in shown(requests), "A dead end."
    ran, answer, requests = run(program, Gate(user_disabled=[program.rule]), with_loads=True)
    assert "erase" not in ran
    assert program.tool not in shown(requests)
    assert answer == "Done."


@pytest.mark.parametrize("program", PATTERNS, ids=lambda program: program.id)
def test_adding_the_gate_breaks_no_program(program):
    ran, answer, _ = run(program, None)
    assert ran
    assert run(program, Gate(), with_loads=True)[:2] == (ran, answer)
    assert run(program, Gate())[:2] == (ran, answer)
