"""Programs in the style of Pydantic AI's docs."""

import asyncio
from dataclasses import dataclass

from anthropic import AsyncAnthropic
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    CombinedToolset,
    DeferredToolRequests,
    DeferredToolResults,
    FunctionToolset,
    Tool,
    ToolOutput,
)
from pydantic_ai.capabilities import (
    MCP,
    AbstractCapability,
    Capability,
    CapabilityOrdering,
    NativeTool,
    ProcessHistory,
    ToolSearch,
)
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import ToolKind
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.native_tools import MCPServerTool, MemoryTool, WebSearchTool
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.settings import ToolOrOutput
from pydantic_ai.toolsets import DynamicToolset

from tests.frameworks.programs.common import ERASE, KEY, LOOK, Load, pattern, route
from tests.model import Call
from toolgate.adapters.pydantic_ai import ToolGate

ERASING = ToolKind("tests", "erase")


def gpt(world):
    return OpenAIChatModel("m", provider=OpenAIProvider(base_url=world.url, api_key=KEY))


def claude(world):
    client = AsyncAnthropic(base_url=world.url, api_key=KEY, timeout=60)
    return AnthropicModel("m", provider=AnthropicProvider(anthropic_client=client))


def build(world, *capabilities, model=gpt, **options):
    gate = [ToolGate(world.gate)] if world.gate else []
    return Agent(model(world), capabilities=[*capabilities, *gate], **options)


async def ask(world, *capabilities, **options):
    return (await build(world, *capabilities, **options).run("Hi")).output


@dataclass
class Adding(AbstractCapability):
    """Adds a toolset around the agent's own."""

    toolset: object
    ordering: object = None

    def get_ordering(self):
        return self.ordering

    def get_wrapper_toolset(self, toolset):
        return CombinedToolset([toolset, self.toolset])


@route(ERASE)
async def function(world):
    return await ask(world, tools=[world.erase])


@route(ERASE, rule="*")
async def tool_with_a_kind(world):
    return await ask(world, Capability(tools=[Tool(world.erase, tool_kind=ERASING)]))


@route(Call("load_capability", {"id": "danger"}), ERASE)
async def deferred_capability(world):
    danger = Capability(id="danger", description="Risky", tools=[world.erase], defer_loading=True)
    return await ask(world, danger)


@route(ERASE)
async def wrapper_of_an_earlier_capability(world):
    return await ask(world, Adding(FunctionToolset([world.erase])))


@route(ERASE, rule="@writes")
async def wrapper_that_insists_on_being_outside(world):
    outside = CapabilityOrdering(position="outermost", wraps=[ToolGate])
    return await ask(world, Adding(FunctionToolset([world.erase]), outside), tools=[world.look])


@route(ERASE)
async def toolset_of_one_run(world):
    return (await build(world).run("Hi", toolsets=[FunctionToolset([world.erase])])).output


@route(Call("my_erase"), rule="notes__erase")
async def server_in_a_prefixed_combination(world):
    both = CombinedToolset([MCPToolset(world.server()), FunctionToolset([])])
    return await ask(world, toolsets=[both.prefixed("my")])


@route(Call("wipe"), rule="team__erase", tool="wipe")
async def server_in_a_renamed_dynamic_toolset(world):
    server = MCPToolset(world.server(), id="team").prefixed("a")
    return await ask(
        world, toolsets=[DynamicToolset(lambda _: server).renamed({"wipe": "a_erase"})]
    )


@route(ERASE, rule="notes__erase")
async def server_as_a_capability(world):
    return await ask(world, MCP(local=MCPToolset(world.server(), id="notes")))


@route(rule="web_search", tool="web_search")
async def providers_tool(world):
    return await ask(world, NativeTool(WebSearchTool()), model=claude, tools=[world.look])


async def hosted(world, **options):
    server = MCPServerTool(id="github", url="https://github.invalid/mcp", **options)
    return await ask(world, NativeTool(server), model=claude, tools=[world.look])


@route(rule="github", tool="github")
async def hosted_server(world):
    return await hosted(world)


@route(rule="github__delete_*", tool="github")
async def tool_of_a_hosted_server(world):
    return await hosted(world)


SEARCH = Call("search_tools", {"queries": ["look erase"]})


@route(SEARCH, ERASE)
async def search_over_all_tools(world):
    return await ask(world, ToolSearch(tools="all"), tools=[world.look, world.erase])


@route(Call("delegate"), ERASE)
async def delegation(world):
    helper = Agent(gpt(world), tools=[world.look, world.erase])

    async def delegate() -> str:
        """Ask a helper."""
        return (await helper.run("Go")).output

    return await ask(world, tools=[delegate])


@route(Call("delegate"), ERASE)
async def delegation_to_an_agent_made_in_a_thread(world):
    def delegate() -> str:
        """Ask a helper."""
        helper = Agent(gpt(world), tools=[world.look, world.erase])
        return asyncio.run(helper.run("Go")).output

    return await ask(world, tools=[delegate])


@pattern(Load("look", "erase"), LOOK, LOOK, LOOK, ERASE, LOOK)
async def trimmed_history(world):
    trim = ProcessHistory(lambda messages: messages[-3:])
    return await ask(world, trim, tools=[world.look, world.erase])


@pattern(Load("look", "erase"), LOOK, "One.", ERASE, "Two.")
async def summarised_history(world):
    agent = build(world, tools=[world.look, world.erase])
    first = await agent.run("Hi")
    summary = await Agent(gpt(world)).run("Sum up", message_history=first.all_messages()[-1:])
    return (await agent.run("More", message_history=summary.new_messages())).output


@pattern(Load("erase"), ERASE, ERASE)
async def approval_after_a_restart_with_trimmed_history(world):
    def restart():
        erase = Tool(world.erase, requires_approval=True)
        return build(world, tools=[erase], output_type=[str, DeferredToolRequests])

    result = await restart().run("Hi")
    for approve in (False, True):
        approvals = {call.tool_call_id: approve for call in result.output.approvals}
        messages = result.all_messages()
        result = await restart().run(
            message_history=[messages[0], messages[-1]],
            deferred_tool_results=DeferredToolResults(approvals=approvals),
        )
    return result.output


@pattern(Load("look"), LOOK)
async def streaming(world):
    async with build(world, tools=[world.look]).run_stream("Hi") as result:
        return await result.get_output()


class Room(BaseModel):
    doors: int


@pattern(Load("look"), LOOK, Call("final_result", {"doors": 2}))
async def structured_output(world):
    return await ask(world, tools=[world.look], output_type=Room)


@pattern(Load("look"), LOOK, ERASE)
async def tool_that_ends_the_run(world):
    return await ask(world, tools=[world.look], output_type=ToolOutput(world.erase, name="erase"))


@pattern(Load("delegate"), Call("delegate"), Load("look"), LOOK, "Inner.", "Outer.")
async def delegation_to_a_gated_agent(world):
    async def delegate() -> str:
        """Ask a helper."""
        return await ask(world, tools=[world.look])

    return await ask(world, tools=[delegate])


@pattern(lambda request: LOOK if "look" in str(request["tools"]) else "It wasn't sent.")
async def forced_tool(world):
    settings = {"tool_choice": ToolOrOutput(["look"])}
    return await ask(world, tools=[world.look, world.erase], model_settings=settings)


@pattern(SEARCH, LOOK)
async def frameworks_own_search(world):
    return await ask(world, ToolSearch(tools="all"), tools=[world.look])


@pattern(Call("memory", {"command": "view"}))
async def providers_tool_that_runs_through_a_function(world):
    def memory(command: str) -> str:
        """Remember."""
        return world.look()

    return await ask(world, NativeTool(MemoryTool()), model=claude, tools=[memory])
