"""What is particular to one framework or one provider's SDK."""

import asyncio

import agents
import pydantic_ai
import pytest
from google.genai import types as gemini
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool as langchain_tool
from openai import AsyncOpenAI
from openai.types.responses import ResponseFunctionShellToolCall
from pydantic_ai.capabilities import NativeTool
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.native_tools import CodeExecutionTool, WebSearchTool

from tests.library.awkward import DEFINITIONS
from tests.model import Call, Model, tool_names
from toolgate import Gate, ToolgateError
from toolgate.adapters.langchain import ToolGateMiddleware
from toolgate.adapters.openai_agents import explain_refusals, gate_agent
from toolgate.adapters.pydantic_ai import ToolGate


def look() -> str:
    """Look around."""
    return "A room."


def leave() -> str:
    """Go away."""
    raise AssertionError("This tool must never run.")


def test_geminis_sdk_takes_every_declaration_whole():
    declared = Gate(tools=DEFINITIONS).session().tools("gemini")
    taken = gemini.Tool(function_declarations=declared).model_dump(exclude_none=True)
    assert taken["function_declarations"] == declared
    assert len(declared) == len(DEFINITIONS) + 1


def run_pydantic(*responses, **options):
    """The parameters of each request."""
    requests, script = [], iter([*responses, [TextPart("Done.")]])

    def model(messages, info):
        requests.append(info.model_request_parameters)
        return ModelResponse(next(script))

    result = asyncio.run(pydantic_ai.Agent(FunctionModel(model), **options).run("Hi"))
    assert result.output == "Done."
    return requests


def names(request):
    return [tool.name for tool in request.function_tools]


def test_pydantic_ai_has_a_category_for_each_toolset_and_loads_in_parallel():
    rooms = pydantic_ai.FunctionToolset([look], id="rooms").prefixed("room").defer_loading()
    loads = [ToolCallPart("gate_tools", {"activate": [word]}) for word in ("rooms", "leave")]
    before, after = run_pydantic(
        loads, tools=[leave], toolsets=[rooms], capabilities=[ToolGate(Gate())]
    )
    assert names(before) == ["gate_tools"]
    assert names(after) == ["gate_tools", "room_look", "leave"]
    assert not any(tool.defer_loading for tool in after.function_tools)


def test_pydantic_ai_leaves_out_a_native_tool_that_is_off():
    natives = [NativeTool(WebSearchTool()), NativeTool(CodeExecutionTool())]
    [request] = run_pydantic(capabilities=[ToolGate(Gate(user_disabled=["@web"])), *natives])
    assert [tool.kind for tool in request.native_tools] == ["code_execution"]


def test_pydantic_ai_hands_out_no_external_call_that_is_off():
    external = pydantic_ai.ExternalToolset([pydantic_ai.ToolDefinition(name="leave")])
    run_pydantic(
        [ToolCallPart("leave", {})],
        toolsets=[external],
        output_type=[str, pydantic_ai.DeferredToolRequests],
        capabilities=[ToolGate(Gate(user_disabled=["leave"]))],
    )


def stream(agent, model, config=explain_refusals):
    """Run an agent of the OpenAI Agents SDK on the Responses API."""

    async def run():
        async with AsyncOpenAI(base_url=model.url, api_key="made-up") as client:
            given = config(agents.RunConfig(model=agents.OpenAIResponsesModel("m", client)))
            result = agents.Runner.run_streamed(agent, "Hi", run_config=given)
            async for _ in result.stream_events():
                pass

    asyncio.run(run())


def test_the_agents_sdk_gates_hosted_and_deferred_tools_while_it_streams():
    rooms = [agents.function_tool(look, defer_loading=True)]
    tools = [agents.WebSearchTool(), agents.FileSearchTool(["s"]), agents.ToolSearchTool()]
    tools += agents.tool_namespace(name="rooms", description="Rooms", tools=rooms)
    agent = agents.Agent("A", tools=tools)
    gate_agent(agent, Gate(user_disabled=["web_search"]))
    with Model(Call("gate_tools", {"activate": ["rooms"]}), Call("look", {}, "rooms")) as model:
        stream(agent, model)
    kinds = [[tool["type"] for tool in request["tools"]] for request in model.requests]
    assert kinds[:2] == [["file_search", "function"], ["file_search", "function", "namespace"]]
    assert model.requests[2]["input"][-1]["output"] == "A room."


def test_the_agents_sdk_keeps_the_gate_after_a_handoff_back():
    first = agents.Agent("first", tools=[agents.function_tool(leave), agents.function_tool(look)])
    first.handoffs = [agents.Agent("second", handoffs=[first])]
    gate_agent(first, Gate(user_disabled=["leave"]))
    with Model(Call("transfer_to_second"), Call("transfer_to_first"), Call("leave")) as model:
        stream(first, model)
    assert tool_names(model.requests[2]) == ["gate_tools", "transfer_to_second"]
    assert "switched off" in model.requests[3]["input"][-1]["output"]


def test_the_agents_sdk_ends_the_run_on_a_hidden_tool_unless_refusals_are_explained():
    agent = agents.Agent("A", tools=[agents.function_tool(leave)])
    gate_agent(agent, Gate(user_disabled=["leave"]))
    with Model(Call("leave")) as model, pytest.raises(agents.ModelBehaviorError, match="leave"):
        stream(agent, model, config=lambda given: given)


def test_the_agents_sdk_still_asks_a_tools_own_is_enabled_before_it_runs():
    enabled = [True]
    agent = agents.Agent(
        "A", tools=[agents.function_tool(leave, is_enabled=lambda *_: bool(enabled))]
    )
    gate_agent(agent, Gate(pinned=["leave"]))
    with Model(lambda request: enabled.pop() and Call("leave")) as model:
        stream(agent, model)
    assert model.requests[1]["input"][-1]["output"] == "leave is disabled."
    assert tool_names(model.requests[1]) == ["gate_tools"]


def test_the_agents_sdk_runs_no_local_shell_that_is_switched_off_during_the_request(user):
    ran, started = [], []

    class Shell(agents.Model):
        stream_response = None

        async def get_response(self, *args, **options):
            if ran:
                user.run("off", "shell")
            call = ResponseFunctionShellToolCall(
                type="shell_call",
                id=f"s{len(ran)}",
                call_id=f"c{len(ran)}",
                status="completed",
                action={"commands": ["ls"]},
            )
            return agents.ModelResponse([call], agents.Usage(), None)

    class Hooks(agents.AgentHooks):
        async def on_tool_start(self, context, agent, tool):
            started.append(tool.name)

    shell = agents.ShellTool(executor=lambda request: ran.append(1) or "Listed.")
    agent = agents.Agent("A", model=Shell(), tools=[shell], hooks=Hooks())
    with Gate.from_config() as gate, pytest.raises(ToolgateError, match="switched off"):
        gate_agent(agent, gate)
        asyncio.run(agents.Runner.run(agent, "Hi"))
    assert (ran, started) == ([1], ["shell"])


def test_the_agents_sdk_shares_no_loads_with_an_agent_that_is_a_tool():
    inner = agents.Agent("inner", tools=[agents.function_tool(look)])
    outer = agents.Agent("outer", tools=[*inner.tools, inner.as_tool("ask", "Ask")])
    for agent in (inner, outer):
        gate_agent(agent, Gate())
    steps = [Call("gate_tools", {"activate": ["look", "ask"]}), Call("ask", {"input": "Hi"})]

    async def run():
        async with AsyncOpenAI(base_url=model.url, api_key="made-up") as client:
            inner.model = outer.model = agents.OpenAIChatCompletionsModel("m", client)
            await agents.Runner.run(outer, "Hi")

    with Model(*steps) as model:
        asyncio.run(run())
    assert [tool_names(each)[1:] for each in model.requests[1:]] == [
        ["look", "ask"],
        [],
        ["look", "ask"],
    ]


class Scripted(GenericFakeChatModel):
    sent: list

    def bind_tools(self, tools, **options):
        self.sent.append([getattr(tool, "name", None) or tool["type"] for tool in tools])
        return self


def scripted(*responses):
    def message(number, calls):
        listed = [
            {"name": call.name, "args": call.arguments, "id": f"{number}-{at}"}
            for at, call in enumerate(calls)
        ]
        return AIMessage("", tool_calls=listed)

    return Scripted(messages=iter([*map(message, range(9), responses), "Done."]), sent=[])


def test_langchain_loads_in_parallel_and_gates_a_providers_tools():
    model = scripted([Call("gate_tools", {"activate": [name]}) for name in ("look", "leave")])
    tools = [look, leave, {"type": "web_search_20250305", "name": "web_search"}, {"type": "draw"}]
    gate = ToolGateMiddleware(Gate(user_disabled=["web_search"]))
    create_agent(model, tools, middleware=[gate]).invoke({"messages": ["Hi"]})
    assert model.sent == [["draw", "gate_tools"], ["draw", "gate_tools", "look", "leave"]]


def test_langchain_goes_by_the_tools_that_earlier_middleware_leaves():
    @wrap_model_call
    def only_look(request, handler):
        return handler(
            request.override(tools=[each for each in request.tools if each.name == "look"])
        )

    model = scripted([Call("gate_tools", {"activate": ["look", "leave"]})], [Call("leave")])
    tools = [langchain_tool(look), langchain_tool(leave)]
    agent = create_agent(model, tools, middleware=[only_look, ToolGateMiddleware(Gate())])
    assert agent.invoke({"messages": ["Hi"]})["messages"][-2].status == "error"
    assert model.sent[1] == ["gate_tools", "look"]
