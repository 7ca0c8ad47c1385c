"""Programs in the style of the OpenAI Agents SDK's docs."""

from agents import (
    Agent,
    Handoff,
    HostedMCPTool,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    ProgrammaticToolCallingTool,
    RunConfig,
    Runner,
    RunState,
    SQLiteSession,
    ToolsToFinalOutputResult,
    WebSearchTool,
    function_tool,
    handoff,
    tool_namespace,
)
from agents.extensions.handoff_filters import remove_all_tools
from agents.mcp import MCPServer
from mcp import Client
from openai import AsyncOpenAI
from pydantic import BaseModel

from tests.frameworks.programs.common import ERASE, KEY, LOOK, Load, pattern, route
from tests.model import Call
from toolgate.adapters.openai_agents import gate_agent

TRANSFER = Call("transfer_to_helper")


def plain(world, *tools, name="helper", api=OpenAIChatCompletionsModel, **options):
    model = api("m", AsyncOpenAI(base_url=world.url, api_key=KEY))
    made = [function_tool(tool) if callable(tool) else tool for tool in tools]
    return Agent(name, model=model, tools=made, **options)


def build(world, *tools, name="main", **options):
    agent = plain(world, *tools, name=name, **options)
    if world.gate:
        gate_agent(agent, world.gate)
    return agent


async def ask(world, *tools, **options):
    return (await Runner.run(build(world, *tools, **options), "Hi")).final_output


async def stream(agent, given="Hi", **options):
    result = Runner.run_streamed(agent, given, **options)
    async for _ in result.stream_events():
        pass
    return result


async def ask_responses(world, *tools, **options):
    return (await stream(build(world, *tools, api=OpenAIResponsesModel, **options))).final_output


async def approve(restart, result):
    """Go on as another process would."""
    agent = restart()
    state = await RunState.from_string(agent, result.to_state().to_string())
    for call in state.get_interruptions():
        state.approve(call)
    return await Runner.run(agent, state)


class Notes(MCPServer):
    name = "notes"
    connect = cleanup = list_prompts = get_prompt = None

    def __init__(self, client):
        super().__init__()
        self.client = client

    async def list_tools(self, *context):
        return (await self.client.list_tools()).tools

    async def call_tool(self, tool_name, arguments, meta=None):
        return await self.client.call_tool(tool_name, arguments)


@route(ERASE)
async def function(world):
    return await ask(world, world.erase)


@route(Call("erase", {}, "danger"), rule="@danger")
async def namespace(world):
    tools = tool_namespace(name="danger", description="Risky", tools=[function_tool(world.erase)])
    return await ask_responses(world, *tools)


@route(Call("erase", {}, "danger"))
async def function_in_a_namespace(world):
    tools = tool_namespace(name="danger", description="Risky", tools=[function_tool(world.erase)])
    return await ask_responses(world, *tools)


@route(ERASE)
async def tool_of_a_clone(world):
    clone = build(world).clone(tools=[function_tool(world.erase)])
    return (await Runner.run(clone, "Hi")).final_output


@route(ERASE, rule="notes__erase")
async def server(world):
    async with Client(world.server()) as client:
        return await ask(world, mcp_servers=[Notes(client)])


@route(rule="web_search", tool="web_search")
async def providers_tool(world):
    return await ask_responses(world, WebSearchTool())


def hosted(**options):
    url = "https://github.invalid/mcp"
    return HostedMCPTool({"type": "mcp", "server_label": "github", "server_url": url, **options})


@route(rule="@connector:github", tool="github")
async def hosted_server(world):
    return await ask_responses(world, hosted())


@route(rule="erase", tool="github")
async def tool_of_a_hosted_server(world):
    return await ask_responses(world, hosted(allowed_tools=["look", "erase"]))


@route(TRANSFER, ERASE)
async def agent_behind_a_handoff(world):
    return await ask(world, handoffs=[plain(world, world.look, world.erase)])


@route(TRANSFER, ERASE)
async def agent_that_a_handoff_makes(world):
    async def make(context, arguments):
        return plain(world, world.look, world.erase)

    return await ask(world, handoffs=[Handoff(TRANSFER.name, "Hand over", {}, make, "helper")])


@route(TRANSFER, LOOK, ERASE)
async def agent_behind_a_handoff_after_a_restart(world):
    def restart():
        helper = plain(world, function_tool(world.look, needs_approval=True), world.erase)
        return build(world, handoffs=[helper])

    return (await approve(restart, await Runner.run(restart(), "Hi"))).final_output


@route(Call("delegate", {"input": "Go"}), ERASE)
async def agent_as_a_tool(world):
    return await ask(world, plain(world, world.look, world.erase).as_tool("delegate", "Ask"))


@route(Call("delegate", {"input": "Go"}), LOOK, ERASE)
async def agent_as_a_tool_after_a_restart(world):
    def restart():
        helper = plain(world, function_tool(world.look, needs_approval=True), world.erase)
        return build(world, helper.as_tool("delegate", "Ask"))

    return (await approve(restart, await Runner.run(restart(), "Hi"))).final_output


@route(Call("delegate"), "First.", ERASE)
async def agents_that_a_function_runs(world):
    async def delegate() -> str:
        """Ask two helpers."""
        await Runner.run(plain(world, world.look), "Go")
        return (await Runner.run(plain(world, world.look, world.erase), "Go")).final_output

    return (await stream(build(world, delegate))).final_output


@pattern(Load("look", "erase"), LOOK, LOOK, "One.", ERASE, LOOK, "Two.")
async def trimmed_history(world):
    agent, session = build(world, world.look, world.erase), SQLiteSession("chat")
    config = RunConfig(session_input_callback=lambda history, new: history[-1:] + new)
    await Runner.run(agent, "Hi", session=session, run_config=config)
    return (await Runner.run(agent, "More", session=session, run_config=config)).final_output


@pattern(Load("look"), LOOK, "One.", LOOK, "Two.")
async def summarised_history(world):
    agent = build(world, world.look)
    first = await Runner.run(agent, "Hi")
    summary = await Runner.run(plain(world), first.to_input_list())
    return (await Runner.run(agent, summary.final_output)).final_output


@pattern(Load("look", "erase"), ERASE, LOOK, ERASE)
async def approval_after_a_restart(world):
    def restart():
        return build(world, world.look, function_tool(world.erase, needs_approval=True))

    result = await Runner.run(restart(), "Hi")
    return (await approve(restart, await approve(restart, result))).final_output


@pattern(Load("look"), LOOK, "One.", LOOK, "Two.")
async def history_on_the_server(world):
    agent = build(world, world.look, api=OpenAIResponsesModel)
    first = await stream(agent, auto_previous_response_id=True)
    return (await stream(agent, "More", previous_response_id=first.last_response_id)).final_output


@pattern(Load("look"), LOOK)
async def streaming(world):
    return (await stream(build(world, world.look))).final_output


@pattern(Load("look"), LOOK, TRANSFER, Load("erase"), ERASE)
async def filtered_handoff(world):
    helper = build(world, world.erase, name="helper")
    return await ask(world, world.look, handoffs=[handoff(helper, input_filter=remove_all_tools)])


class Room(BaseModel):
    doors: int


@pattern(Load("look"), LOOK, '{"doors": 2}')
async def structured_output(world):
    return await ask(world, world.look, output_type=Room)


@pattern(Load("look"), LOOK)
async def stop_on_the_first_tool(world):
    return await ask(world, world.look, tool_use_behavior="stop_on_first_tool")


@pattern(Load("look"), LOOK)
async def own_rule_for_stopping(world):
    def stop(context, results):
        return ToolsToFinalOutputResult(True, f"Seen: {results[0].output}")

    return await ask(world, world.look, tool_use_behavior=stop)


@pattern(lambda request: LOOK if "'name': 'look'" in str(request["tools"]) else "It wasn't sent.")
async def forced_tool(world):
    return await ask(world, world.look, model_settings=ModelSettings(tool_choice="look"))


@pattern(Load("erase"), ERASE)
async def programmatic_tool_calling(world):
    look = function_tool(world.look, allowed_callers=["programmatic"])
    settings = ModelSettings(tool_choice="programmatic_tool_calling")
    tools = look, world.erase, ProgrammaticToolCallingTool()
    return await ask_responses(world, *tools, model_settings=settings)
