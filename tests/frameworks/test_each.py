"""What is particular to one framework or one provider's SDK."""

import asyncio
from copy import deepcopy

import agents
import pydantic_ai
import pytest
from google.genai import types as gemini
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ProviderToolSearchMiddleware,
    wrap_model_call,
)
from langchain.agents.structured_output import ToolStrategy
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.tools import tool as langchain_tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from openai import AsyncOpenAI
from openai.types.responses import ResponseFunctionShellToolCall
from pydantic import BaseModel
from pydantic_ai.capabilities import MCP, Hooks, NativeTool, WebSearch
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.native_tools import CodeExecutionTool, MCPServerTool, WebSearchTool
from pydantic_ai.providers.openai import OpenAIProvider

from tests.frameworks.programs.common import World
from tests.library.awkward import DEFINITIONS
from tests.model import Call, Model, tool_names
from toolgate import Catalog, Gate, Result, Tool, ToolgateError
from toolgate.adapters.base import require
from toolgate.adapters.langchain import ToolGateMiddleware
from toolgate.adapters.openai_agents import explain_refusals, gate_agent
from toolgate.adapters.pydantic_ai import ToolGate


def look() -> str:
    """Look around."""
    return "A room."


def leave() -> str:
    """Go away."""
    raise AssertionError("This tool must never run.")


def load(*names):
    return Call("gate_tools", {"activate": list(names)})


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


def test_pydantic_ai_loads_nothing_that_a_person_has_rejected():
    def ask_first(ctx, *, call, tool_def, args):
        raise pydantic_ai.ApprovalRequired

    def model(messages, info):
        requests.append(info.model_request_parameters)
        first = ToolCallPart("gate_tools", {"activate": ["look"]}, "call")
        return ModelResponse([first if len(requests) == 1 else TextPart("Done.")])

    requests = []
    agent = pydantic_ai.Agent(
        FunctionModel(model),
        tools=[look],
        output_type=[str, pydantic_ai.DeferredToolRequests],
        capabilities=[ToolGate(Gate()), Hooks(before_tool_execute=ask_first)],
    )
    history = asyncio.run(agent.run("Hi")).all_messages()
    rejected = pydantic_ai.DeferredToolResults(approvals={"call": False})
    asyncio.run(agent.run(message_history=history, deferred_tool_results=rejected))
    assert list(map(names, requests)) == [["gate_tools"]] * 2


def test_a_hosted_server_that_is_withheld_gets_its_warning_when_the_agent_is_built():
    gate = Gate(user_disabled=["github__delete_*"])
    server = MCPServerTool(id="github", url="https://github.invalid")
    with pytest.warns(UserWarning, match="behind github"):
        pydantic_ai.Agent(capabilities=[ToolGate(gate), NativeTool(server)])
    server = agents.HostedMCPTool({"type": "mcp", "server_label": "github"})
    with pytest.warns(UserWarning, match="behind github"):
        gate_agent(agents.Agent("A", tools=[server]), gate)


def test_pydantic_ai_offers_no_stand_in_for_a_providers_tool_that_is_off():
    gate = ToolGate(Gate(pinned=["*"], user_disabled=["web_search"]))
    [request] = run_pydantic(capabilities=[WebSearch(local=look), gate])
    assert (names(request), request.native_tools) == (["gate_tools"], [])


def test_pydantic_ai_gates_the_tools_of_an_untrusted_server_one_by_one():
    world = World("")
    server = MCP(local=MCPToolset(world.server(), id="notes"), id="notes").with_authority("none")
    requests = []

    def model(messages, info):
        requests.append(info)
        if len(requests) > 2:
            return ModelResponse([TextPart("Done.")])
        [proxy] = [tool.name for tool in info.function_tools if tool.name != "gate_tools"]
        arguments = {"tool_name": ["look", "erase"][len(requests) - 1], "args_json": "{}"}
        return ModelResponse([ToolCallPart(proxy, arguments)])

    gate = ToolGate(Gate(pinned=["*"], user_disabled=["@writes", "!notes__look"]))
    asyncio.run(pydantic_ai.Agent(FunctionModel(model), capabilities=[server, gate]).run("Hi"))
    assert world.ran == ["look"]


def stream(agent, model, config=lambda config: config, given="Hi", **options):
    """Run an agent of the OpenAI Agents SDK on the Responses API."""

    async def run():
        async with AsyncOpenAI(base_url=model.url, api_key="made-up") as client:
            made = config(agents.RunConfig(model=agents.OpenAIResponsesModel(name, client)))
            result = agents.Runner.run_streamed(agent, given, run_config=made, **options)
            async for _ in result.stream_events():
                pass
            return result

    name = options.pop("name", "m")
    return asyncio.run(run())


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


def test_the_agents_sdk_goes_on_after_a_made_up_name_if_it_is_told_to():
    agent = agents.Agent("A")
    gate_agent(agent, Gate())
    with Model(Call("made_up")) as model:
        assert stream(agent, model, explain_refusals).final_output == "Done."


@pytest.mark.parametrize("behavior", ["stop_on_first_tool", {"stop_at_tool_names": ["leave"]}])
def test_the_agents_sdk_takes_no_refusal_for_the_final_output(behavior):
    tools = [agents.function_tool(leave, needs_approval=True)]
    agent = agents.Agent("A", tools=tools, tool_use_behavior=behavior)
    gate_agent(agent, Gate(user_disabled=["leave"]))
    with Model(Call("leave")) as model:
        assert stream(agent, model).final_output == "Done."
    assert agent.tool_use_behavior == behavior


def test_the_agents_sdk_shares_no_loads_through_a_reused_context():
    tools = [agents.function_tool(look), agents.function_tool(leave, needs_approval=True)]
    agent, context = agents.Agent("A", tools=tools), agents.RunContextWrapper(None)
    gate_agent(agent, Gate())
    with Model(load("look"), Call("leave")) as model:
        paused = stream(agent, model, context=context)
        stream(agent, model, context=context)
    assert paused.interruptions
    assert tool_names(model.requests[2]) == ["gate_tools"]


def test_the_agents_sdk_keeps_the_loads_of_a_run_that_is_resumed_in_memory():
    tools = [agents.function_tool(look), agents.function_tool(leave, needs_approval=True)]
    gate_agent(agent := agents.Agent("A", tools=tools), Gate())
    with Model(load("look"), Call("leave")) as model:
        state = deepcopy(stream(agent, model).to_state())
        state.reject(*state.get_interruptions())
        stream(agent, model, given=state)
    assert tool_names(model.requests[2]) == ["gate_tools", "look", "leave"]


def test_the_agents_sdk_leaves_an_agent_alone_outside_the_gated_run():
    helper = agents.Agent("helper", tools=[agents.function_tool(leave)])
    gate_agent(main := agents.Agent("A", handoffs=[helper]), Gate(user_disabled=["*"]))
    with Model() as model:
        stream(main, model)
        stream(helper, model)
    assert tool_names(model.requests[1]) == ["leave"]


@pytest.mark.parametrize("off", ["look", "programmatic_tool_calling"])
def test_the_agents_sdk_sends_programs_and_their_tools_only_together(off):
    tools = [agents.function_tool(look, allowed_callers=["programmatic"])]
    agent = agents.Agent("A", tools=[*tools, agents.ProgrammaticToolCallingTool()])
    gate_agent(agent, Gate(user_disabled=[off]))
    with Model() as model:
        stream(agent, model)
    assert tool_names(model.requests[0]) == ["gate_tools"]


@pytest.mark.parametrize(
    ("rules", "allowed", "is_sent"),
    [
        ({"user_disabled": ["github__delete_*"]}, None, False),
        ({"user_disabled": ["github__delete_*"]}, ["get_issue"], True),
        ({"user_disabled": ["*delete*"]}, None, False),
        ({"user_disabled": ["@writes", "!github"]}, None, True),
        ({"user_disabled": ["@writes"], "protected": ["github"]}, None, True),
        (
            {
                "user_disabled": ["@connector:github"],
                "profiles": {"work": {"user_enabled": ["@connector:github"]}},
                "profile": "work",
            },
            None,
            True,
        ),
        ({"user_disabled": ["slack__*", "@web"]}, None, True),
    ],
)
def test_a_hosted_server_is_withheld_while_a_tool_behind_it_may_be_off(
    rules, allowed, is_sent, recwarn
):
    config = {"type": "mcp", "server_label": "github", "allowed_tools": allowed}
    gate_agent(agent := agents.Agent("A", tools=[agents.HostedMCPTool(config)]), Gate(**rules))
    with Model() as model:
        stream(agent, model)
    assert ("mcp" in tool_names(model.requests[0])) == is_sent
    told = " ".join(str(each.message) for each in recwarn)
    assert ("can't see the tools behind github" in told) != is_sent
    assert is_sent or "matches no tool" not in told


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
    agent = agents.Agent("A", model=Shell(), tools=[shell], hooks=(hooks := Hooks()))
    with Gate.from_config() as gate, pytest.raises(ToolgateError, match="switched off"):
        gate_agent(agent, gate)
        asyncio.run(agents.Runner.run(agent, "Hi"))
    assert (ran, started, agent.hooks) == ([1], ["shell"], hooks)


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


def test_langchain_loads_only_the_tools_that_earlier_middleware_leaves():
    @wrap_model_call
    def only_look(request, handler):
        return handler(request.override(tools=[t for t in request.tools if t.name == "look"]))

    model = scripted([load("look", "leave")])
    agent = create_agent(model, [look, leave], middleware=[only_look, ToolGateMiddleware(Gate())])
    agent.invoke({"messages": ["Hi"]})
    assert model.sent[1] == ["gate_tools", "look"]


def test_langchain_names_no_tool_that_is_off_after_a_made_up_name():
    gate = ToolGateMiddleware(Gate(user_disabled=["leave"]))
    agent = create_agent(scripted([Call("made_up")]), [leave], middleware=[gate])
    reply = agent.invoke({"messages": ["Hi"]})["messages"][-2]
    assert (reply.status, "leave" in reply.text) == ("error", False)


@pytest.mark.parametrize("calls", [[Call("leave")], [Call("look"), load("leave")]])
def test_langchain_takes_no_reply_of_the_gates_for_the_final_answer(calls):
    @wrap_model_call
    def note_names(request, handler):
        told.extend(message.name for message in request.messages if message.type == "tool")
        return handler(request)

    tools, told = [langchain_tool(each, return_direct=True) for each in (look, leave)], []
    middleware = [ToolGateMiddleware(Gate(user_disabled=["leave"])), note_names]
    agent = create_agent(scripted(calls), tools, middleware=middleware)
    assert agent.invoke({"messages": ["Hi"]})["messages"][-1].text == "Done."
    assert sorted(told) == sorted(call.name for call in calls)


def test_langchain_loads_nothing_that_a_person_has_rejected():
    model, thread = scripted([load("look")]), {"configurable": {"thread_id": "1"}}
    middleware = [HumanInTheLoopMiddleware({"gate_tools": True}), ToolGateMiddleware(Gate())]
    agent = create_agent(model, [look], middleware=middleware, checkpointer=InMemorySaver())
    agent.invoke({"messages": ["Hi"]}, thread)
    agent.invoke(Command(resume={"decisions": [{"type": "reject"}]}), thread)
    assert model.sent == [["gate_tools"]] * 2


@pytest.mark.parametrize("decision", ["approve", "reject"])
@pytest.mark.parametrize("off_before_the_call", [True, False])
def test_langchain_answers_a_refused_call_once_and_goes_on(user, decision, off_before_the_call):
    thread, tools = (
        {"configurable": {"thread_id": "1"}},
        [langchain_tool(leave, return_direct=True)],
    )
    if off_before_the_call:
        user.write(user.config, 'userDisabled = ["leave"]')
    with Model(Call("leave")) as model, Gate.from_config() as gate:
        middleware = [HumanInTheLoopMiddleware({"leave": True}), ToolGateMiddleware(gate)]
        agent = create_agent(gpt(model), tools, middleware=middleware, checkpointer=InMemorySaver())
        agent.invoke({"messages": ["Hi"]}, thread)
        user.run("off", "leave")
        agent.invoke(Command(resume={"decisions": [{"type": decision}]}), thread)
    roles = [message["role"] for message in model.requests[1]["messages"]]
    assert roles == ["user", "assistant", "tool"]


def test_langchain_keeps_conversations_apart_that_share_their_first_message(user):
    @wrap_model_call
    def by_role(request, handler):
        role = request.runtime.context
        response = handler(request.override(tools=[t for t in request.tools if t.name == role]))
        if len(model.sent) == 1:  # the other conversation comes between a request and its call
            agent.invoke({"messages": [system, "Hi"]}, context="leave")
        return response

    model, system = scripted([load("look", "leave")], []), SystemMessage("Be brief.")
    with Gate.from_config() as gate:
        agent = create_agent(model, [look, leave], middleware=[by_role, ToolGateMiddleware(gate)])
        reply = agent.invoke({"messages": [system, "Hi"]}, context="look")["messages"][-2]
    assert reply.text.startswith("Loaded: look.")
    assert user.json("stats")["sessions"] == 2


def test_langchain_sends_a_loaded_tool_in_full_beside_a_providers_search():
    search = ProviderToolSearchMiddleware(searchable_tools=["look"])
    with Model(load("look")) as model:
        claude = ChatAnthropic(model="m", base_url=model.url, api_key="made-up")
        agent = create_agent(claude, [look], middleware=[search, ToolGateMiddleware(Gate())])
        agent.invoke({"messages": ["Hi"]})
    assert list(map(tool_names, model.requests)) == [["gate_tools"], ["gate_tools", "look"]]
    assert "defer_loading" not in str(model.requests)


def gpt(model):
    return ChatOpenAI(model="m", base_url=model.url, api_key="made-up")


def test_langchain_stops_a_request_to_which_later_middleware_adds_a_tool_that_is_off():
    @wrap_model_call
    def add(request, handler):
        return handler(request.override(tools=[*request.tools, langchain_tool(leave)]))

    middleware = [ToolGateMiddleware(Gate(user_disabled=["@writes"])), add]
    with Model() as model, pytest.raises(ToolgateError, match="adds leave"):
        create_agent(gpt(model), middleware=middleware).invoke({"messages": ["Hi"]})
    assert not model.requests


class Room(BaseModel):
    doors: int


def test_langchain_warns_of_a_refused_subagent_and_lets_structured_output_through():
    def delegate() -> str:
        """Ask a helper."""
        asked = gpt(model).with_structured_output(Room, method="function_calling")
        rooms.append(asked.invoke("Hi"))
        return str(create_agent(gpt(model), [leave]).invoke({"messages": ["Hi"]}))

    rooms, room = [], Call("Room", {"doors": 2})
    gate = ToolGateMiddleware(Gate(user_disabled=["*", "!delegate"]))
    with Model(Call("delegate"), room, room) as model:
        agent = create_agent(
            gpt(model), [delegate], middleware=[gate], response_format=ToolStrategy(Room)
        )
        with pytest.warns(UserWarning, match="delegate was refused, because it leads to leave"):
            rooms.append(agent.invoke({"messages": ["Hi"]})["structured_response"])
    assert rooms == [Room(doors=2)] * 2


def crowded():
    """A gate whose automatic load is too large for OpenAI."""
    catalog = Catalog()
    catalog.register_tools("code", [{"name": f"tool_{n}"} for n in range(140)])
    return Gate(catalog, auto_load_categories=["code"])


@pytest.mark.parametrize(("name", "most"), [("gpt-5", 128), ("claude-sonnet-4-5", 142)])
def test_the_limit_is_the_providers_and_counts_handoffs_and_output_tools(name, most):
    with Model("Done.", Call("Room", {"doors": 2}), Call("final_result", {"doors": 2})) as model:
        gate_agent(agent := agents.Agent("A", handoffs=[agents.Agent("B")]), crowded())
        stream(agent, model, name=name)
        chat = ChatOpenAI(model=name, base_url=model.url, api_key="made-up")
        middleware = [ToolGateMiddleware(crowded())]
        agent = create_agent(chat, middleware=middleware, response_format=ToolStrategy(Room))
        agent.invoke({"messages": ["Hi"]})
        chat = OpenAIChatModel(name, provider=OpenAIProvider(model.url, "made-up"))
        agent = pydantic_ai.Agent(chat, output_type=Room, capabilities=[ToolGate(crowded())])
        asyncio.run(agent.run("Hi"))
    assert [len(request["tools"]) for request in model.requests] == [most] * 3


def test_a_servers_image_reaches_the_model_as_an_image():
    picture = {"type": "image", "mimeType": "image/png", "data": "aW1hZ2U="}
    snap = Tool("snap", "", {}, lambda: Result("[image]", value={"content": [picture]}))
    gate = Gate(tools=[snap])
    with Model(*[Call("snap"), "Done."] * 3) as model:
        gate_agent(agent := agents.Agent("A"), gate)
        stream(agent, model)
        create_agent(gpt(model), middleware=[ToolGateMiddleware(gate)]).invoke({"messages": ["Hi"]})
        chat = OpenAIChatModel("m", provider=OpenAIProvider(model.url, "made-up"))
        asyncio.run(pydantic_ai.Agent(chat, capabilities=[ToolGate(gate)]).run("Hi"))
    url = "data:image/png;base64,aW1hZ2U="
    assert [url in str(request) for request in model.requests] == [False, True] * 3


def test_a_framework_without_a_private_name_that_its_adapter_needs_is_a_clear_error():
    with pytest.raises(ToolgateError, match="this version of openai-agents, which has no _gone"):
        require("openai-agents", agents.FunctionTool, "_mcp_annotations", "_gone")
