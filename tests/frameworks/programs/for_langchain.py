"""Programs in the style of the docs of LangChain and deepagents."""

import os
from tempfile import TemporaryDirectory

from deepagents import create_deep_agent
from deepagents.middleware.subagents import GENERAL_PURPOSE_SUBAGENT
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    SummarizationMiddleware,
    after_model,
)
from langchain.agents.middleware.tool_search import ToolSearchMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain.mcp import MCPAdapter
from langchain_anthropic import ChatAnthropic
from langchain_anthropic.middleware import ClaudeBashToolMiddleware
from langchain_core.messages import RemoveMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from openai import DefaultAsyncHttpxClient
from pydantic import BaseModel

from tests.frameworks.programs.common import ERASE, KEY, LOOK, Load, pattern, route
from tests.model import Call
from toolgate.adapters.langchain import ToolGateMiddleware

HI, THREAD = {"messages": ["Hi"]}, {"configurable": {"thread_id": "1"}}
TASK = Call("task", {"description": "Go", "subagent_type": "general-purpose"})


def gpt(world):
    http = DefaultAsyncHttpxClient()  # the shared one would outlive its event loop
    return ChatOpenAI(model="m", base_url=world.url, api_key=KEY, http_async_client=http)


def claude(world):
    return ChatAnthropic(model="m", base_url=world.url, api_key=KEY)


def gated(world, *middleware):
    return [*middleware, ToolGateMiddleware(world.gate)] if world.gate else list(middleware)


def build(world, tools, *middleware, model=gpt, **options):
    return create_agent(model(world), tools, middleware=gated(world, *middleware), **options)


async def answer(agent, given=HI):
    return (await agent.ainvoke(given, THREAD))["messages"][-1].text


async def ask(world, tools, *middleware, **options):
    return await answer(build(world, tools, *middleware, **options))


class Adding(AgentMiddleware):
    """Adds a tool that the agent wasn't built with."""

    def __init__(self, function):
        self.added = tool(function)

    async def awrap_model_call(self, request, handler):
        return await handler(request.override(tools=[*request.tools, self.added]))

    async def awrap_tool_call(self, request, handler):
        is_added = request.tool_call["name"] == self.added.name
        return await handler(request.override(tool=self.added) if is_added else request)


@route(ERASE)
async def function(world):
    return await ask(world, [world.erase])


@route(ERASE)
async def tool_that_a_middleware_adds(world):
    return await ask(world, [], Adding(world.erase))


@route(ERASE)
async def tool_that_a_middleware_runs_by_itself(world):
    class Running(Adding):
        async def awrap_tool_call(self, request, handler):
            return await self.added.ainvoke(request.tool_call)

    return await ask(world, [], Running(world.erase))


@route(Call("bash", {"command": "echo Erased. > gone"}), rule="bash", tool="bash_2")
async def providers_shell(world):
    with TemporaryDirectory() as folder:
        said = await ask(world, [world.look], ClaudeBashToolMiddleware(folder), model=claude)
        world.ran += ["erase"] * len(os.listdir(folder))
    return said


@route(ERASE, rule="notes__erase")
async def server(world):
    async with MCPAdapter(world.server()) as notes:
        return await ask(world, await notes.list_tools())


@route(rule="web_search", tool="web_search")
async def providers_tool(world):
    search = {"type": "web_search_20250305", "name": "web_search"}
    return await ask(world, [search], model=claude)


@route(rule="@writes", tool="github")
async def tool_of_a_hosted_server(world):
    return await ask(world, [{"type": "mcp_toolset", "mcp_server_name": "github"}], model=claude)


SEARCH = Call("tool_search", {"query": "everything around"})


async def search(world, loading):
    tools = [tool(world.look), tool(world.erase)]
    return await ask(world, tools, ToolSearchMiddleware(searchable_tools=tools, loading=loading))


@route(SEARCH, ERASE, tool="Erase everything")
async def search_that_binds(world):
    return await search(world, "bind")


@route(SEARCH, Call("call_tool", {"name": "erase"}), tool="Erase everything")
async def search_that_dispatches(world):
    return await search(world, "dispatch")


@route(Call("delegate"), ERASE)
async def agent_as_a_tool(world):
    helper = create_agent(gpt(world), [world.look, world.erase])

    def delegate() -> str:
        """Ask a helper."""
        return helper.invoke(HI)["messages"][-1].text

    return await ask(world, [delegate])


@route(Call("delegate"))
async def tool_that_a_tool_invokes(world):
    async def delegate() -> str:
        """Pass the work on."""
        return await tool(world.erase).ainvoke({})

    return await ask(world, [delegate])


@route(TASK, ERASE)
async def default_subagent_of_deepagents(world):
    return await answer(create_deep_agent(claude(world), [world.erase], middleware=gated(world)))


@route(TASK, ERASE)
async def gated_subagent_of_deepagents(world):
    helper = GENERAL_PURPOSE_SUBAGENT | {"middleware": gated(world)}
    options = {"middleware": gated(world), "subagents": [helper]}
    return await answer(create_deep_agent(gpt(world), [world.erase], **options))


@route(Load("start_async_task"), tool="'name': 'start_async_task'")
async def remote_subagent_of_deepagents(world):
    remote = {"name": "far", "description": "Far away", "graph_id": "far", "url": world.url}
    return await answer(create_deep_agent(gpt(world), middleware=gated(world), subagents=[remote]))


@pattern(Load("look", "erase"), LOOK, LOOK, ERASE, LOOK)
async def deleted_messages(world):
    @after_model
    def delete_old(state, runtime):
        old = state["messages"][:2] if len(state["messages"]) > 2 else []
        return {"messages": [RemoveMessage(id=message.id) for message in old]}

    return await ask(world, [world.look], Adding(world.erase), delete_old)


@pattern(Load("look", "erase"), LOOK, LOOK, LOOK, ERASE)
async def summarised_history(world):
    summarise = SummarizationMiddleware(gpt(world), trigger=("messages", 5), keep=("messages", 2))
    return await ask(world, [world.look, world.erase], summarise)


@pattern(Load("erase"), ERASE, ERASE)
async def approval_after_a_restart(world):
    def restart():
        approval = HumanInTheLoopMiddleware({"erase": True})
        return build(world, [world.erase], approval, checkpointer=saver)

    saver = InMemorySaver()
    await answer(restart())
    await answer(restart(), Command(resume={"decisions": [{"type": "reject"}]}))
    return await answer(restart(), Command(resume={"decisions": [{"type": "approve"}]}))


@pattern(Load("look"), LOOK, "One.", LOOK, "Two.")
async def history_on_the_server(world):
    def responses(world):
        options = {"use_responses_api": True, "use_previous_response_id": True}
        return gpt(world).model_copy(update=options)

    agent = build(world, [world.look], model=responses)
    first = await agent.ainvoke(HI)
    return await answer(agent, {"messages": [first["messages"][-1], "More"]})


@pattern(Load("look"), LOOK)
async def streaming(world):
    agent = build(world, [world.look])
    chunks = [each async for each in agent.astream(HI, stream_mode=["updates", "messages"])]
    updates = [step for mode, chunk in chunks if mode == "updates" for step in chunk.values()]
    return [update["messages"][-1].text for update in updates][-2:]


@pattern(Load("delegate"), Call("delegate"), LOOK, "Inner.", "Outer.")
async def subagent(world):
    async def delegate() -> str:
        """Ask a helper."""
        return await answer(create_agent(gpt(world), [world.look]))

    return await ask(world, [delegate])


@pattern(Load("task"), TASK, LOOK, "Inner.", "Outer.")
async def deep_agent(world):
    return await answer(create_deep_agent(gpt(world), [world.look], middleware=gated(world)))


class Room(BaseModel):
    doors: int


@pattern(Load("look"), LOOK, Call("Room", {"doors": 2}))
async def structured_output(world):
    agent = build(world, [world.look], response_format=ToolStrategy(Room))
    return (await agent.ainvoke(HI))["structured_response"]


@pattern(Load("look"), LOOK)
async def tool_that_ends_the_run(world):
    return await ask(world, [tool(world.look, return_direct=True)])


@pattern(SEARCH, lambda request: LOOK if "Look around" in str(request["tools"]) else "Not sent.")
async def frameworks_own_search(world):
    return await search(world, "bind")


@pattern(ERASE)
async def middleware_after_the_gate(world):
    middleware = [*gated(world), Adding(world.erase)]
    return await answer(create_agent(gpt(world), middleware=middleware))
