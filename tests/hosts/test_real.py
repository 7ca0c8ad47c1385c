"""The real hosts whose servers are borrowed, with a real server behind the gateway."""

import json

import pytest

from tests import node
from tests.hosts.agents import AGENTS

pytestmark = pytest.mark.external

REFERENCES = {"gemini": "$NOTE"}


@pytest.fixture(params=["codex", "gemini"])
def agent(request, user):
    return AGENTS[request.param](user)


@pytest.fixture(autouse=True)
def everything(user, agent):
    user.env = node.environment(user) | {"NOTE": "from the shell"}
    reference = REFERENCES.get(agent.name)
    passed = {"env": {"NOTE": reference}} if reference else {"env_vars": ["NOTE"]}
    agent.configure({"everything": agent.entry(node.program("mcp-server-everything"), **passed)})


def find(agent, tool):
    return agent.call("toolgate", "gate_tools", query=tool)


def use(agent, tool, **arguments):
    if agent.name == "codex":
        target = {"name": f"everything__{tool}", "arguments": arguments}
        return agent.call("toolgate", "gate_call", **target)
    return agent.call("toolgate", f"everything__{tool}", **arguments)


def test_the_model_finds_and_calls_a_tool_and_disconnect_restores_the_host(user, agent):
    user.run("connect", agent.name)
    assert not user.servers.exists()
    first, found, summed, _, printed = agent.run(
        find(agent, "get-sum"),
        use(agent, "get-sum", a=20, b=22),
        find(agent, "get-env"),
        use(agent, "get-env"),
    )
    assert "First number" not in json.dumps(first) and "First number" in json.dumps(found)
    assert "is 42" in agent.last_result(summed)
    assert "from the shell" in agent.last_result(printed)

    user.run("disconnect", agent.name)
    assert "toolgate" not in agent.file.read_text()
    *_, last = agent.run(agent.call("everything", "get-sum", a=1, b=2))
    assert "is 3" in agent.last_result(last)


def test_a_tool_that_is_on_is_in_the_first_request(user, agent):
    user.run("connect", agent.name)
    user.run("on", "get-sum")
    [first] = agent.run()
    assert "First number" in json.dumps(first) and "Message to echo" not in json.dumps(first)


@pytest.mark.parametrize("how", ["command", "profile"])
def test_the_model_can_neither_see_nor_call_a_tool_that_is_off(user, agent, how):
    user.write(user.config, '[profiles.strict]\nuserDisabled = ["everything__get-sum"]\n')
    user.run("connect", agent.name)
    if how == "command":
        user.run("off", "get-sum")
    env = {"TOOLGATE_PROFILE": "strict"} if how == "profile" else {}
    steps = [find(agent, "get-sum"), use(agent, "get-sum", a=20, b=22)]
    steps += [find(agent, "echo"), use(agent, "echo", message="still here")]
    requests = agent.run(*steps, env=env)
    assert "First number" not in json.dumps(requests) and "is 42" not in json.dumps(requests)
    assert "Echo: still here" in agent.last_result(requests[-1])
