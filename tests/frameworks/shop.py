"""The same small agent in each framework, talking to the scripted model.

It has `order_status`, which takes the framework's context, `refund_order`, which needs approval,
and `delete_order`. `ask` goes on from the messages of an earlier answer if it is given one.
"""

import asyncio
import json
from contextlib import AsyncExitStack

import agents
import pydantic_ai
from agents.mcp import MCPServerStdio
from fastmcp.client.transports import StdioTransport
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.mcp import MCPAdapter
from langchain.tools import ToolRuntime
from langchain_core.messages import messages_from_dict, messages_to_dict
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from openai import AsyncOpenAI
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from toolgate.adapters.langchain import ToolGateMiddleware
from toolgate.adapters.openai_agents import gate_agent
from toolgate.adapters.pydantic_ai import ToolGate


class Shop:
    """`ran` lists the tools that ran. `restart` makes the agent anew, as another process would."""

    def __init__(self, model, gate, more=(), server=None):
        self.url, self.gate, self.server, self.ran = model.url, gate, server, []

        def refund_order(order: int) -> str:
            """Pay an order back."""
            self.ran.append("refund_order")
            return "Refunded."

        def delete_order(order: int) -> str:
            """Erase an order for good."""
            self.ran.append("delete_order")
            return "Deleted."

        self.refund, self.plain = refund_order, [delete_order, *more]
        self.restart()

    def status(self, customer, order):
        self.ran.append("order_status")
        return f"Order {order} of {customer} has shipped."

    def client(self):
        return AsyncOpenAI(base_url=self.url, api_key="made-up")

    def ask(self, earlier=None):
        return asyncio.run(self.aask(earlier))

    def answer(self, paused, approve=True):
        return asyncio.run(self.aanswer(paused, approve))


class PydanticShop(Shop):
    def restart(self):
        def order_status(ctx: pydantic_ai.RunContext[str], order: int) -> str:
            """Tell where an order is."""
            return self.status(ctx.deps, order)

        refund = pydantic_ai.Tool(self.refund, requires_approval=True)
        self.agent = pydantic_ai.Agent(
            deps_type=str,
            output_type=[str, pydantic_ai.DeferredToolRequests],
            tools=[order_status, refund, *self.plain],
            capabilities=[ToolGate(self.gate)],
        )

    async def run(self, prompt, earlier, **options):
        if self.server:
            transport = StdioTransport(self.server[0], self.server[1:], keep_alive=False)
            options["toolsets"] = [MCPToolset(transport, id="notes")]
        history = earlier and ModelMessagesTypeAdapter.validate_json(earlier.all_messages_json())
        async with self.client() as client:
            model = OpenAIChatModel("m", provider=OpenAIProvider(openai_client=client))
            return await self.agent.run(
                prompt, model=model, deps="Acme", message_history=history, **options
            )

    async def aask(self, earlier=None):
        return await self.run("Hello", earlier)

    def is_paused(self, result):
        return isinstance(result.output, pydantic_ai.DeferredToolRequests)

    async def aanswer(self, paused, approve):
        approvals = {call.tool_call_id: approve for call in paused.output.approvals}
        results = pydantic_ai.DeferredToolResults(approvals=approvals)
        return await self.run(None, paused, deferred_tool_results=results)


class OpenAIShop(Shop):
    def restart(self):
        def order_status(ctx: agents.RunContextWrapper[dict], order: int) -> str:
            """Tell where an order is."""
            return self.status(ctx.context["customer"], order)

        tools = [agents.function_tool(each) for each in (order_status, *self.plain)]
        tools.insert(1, agents.function_tool(self.refund, needs_approval=True))
        self.agent = agents.Agent("Shop", tools=tools)
        gate_agent(self.agent, self.gate)

    async def run(self, given, **options):
        async with AsyncExitStack() as stack:
            agent, client = self.agent, await stack.enter_async_context(self.client())
            if self.server:
                command = {"command": self.server[0], "args": self.server[1:]}
                server = await stack.enter_async_context(MCPServerStdio(command, name="notes"))
                agent = agent.clone(mcp_servers=[server])
            config = agents.RunConfig(model=agents.OpenAIChatCompletionsModel("m", client))
            return await agents.Runner.run(agent, given, run_config=config, **options)

    async def aask(self, earlier=None):
        history = json.loads(json.dumps(earlier.to_input_list())) if earlier else []
        asked = [*history, {"role": "user", "content": "Hello"}]
        return await self.run(asked, context={"customer": "Acme"})

    def is_paused(self, result):
        return bool(result.interruptions)

    async def aanswer(self, paused, approve):
        state = await agents.RunState.from_string(self.agent, paused.to_state().to_string())
        for call in state.get_interruptions():
            state.approve(call) if approve else state.reject(call)
        return await self.run(state)


class LangChainShop(Shop):
    def __init__(self, *args, **options):
        self.saver, self.threads = InMemorySaver(), 0
        super().__init__(*args, **options)

    def restart(self):
        self.middleware = ToolGateMiddleware(self.gate)

    async def run(self, given, thread):
        def order_status(order: int, runtime: ToolRuntime[str]) -> str:
            """Tell where an order is."""
            return self.status(runtime.context, order)

        async with AsyncExitStack() as stack:
            tools = [order_status, self.refund, *self.plain]
            if self.server:
                transport = StdioTransport(self.server[0], self.server[1:], keep_alive=False)
                tools += await (await stack.enter_async_context(MCPAdapter(transport))).list_tools()
            http = (await stack.enter_async_context(self.client()))._client
            agent = create_agent(
                ChatOpenAI(model="m", base_url=self.url, api_key="made-up", http_async_client=http),
                tools,
                middleware=[HumanInTheLoopMiddleware({"refund_order": True}), self.middleware],
                checkpointer=self.saver,
            )
            config = {"configurable": {"thread_id": str(thread)}}
            return await agent.ainvoke(given, config, context="Acme") | {"thread": thread}

    async def aask(self, earlier=None):
        self.threads += 1
        history = messages_from_dict(messages_to_dict(earlier["messages"])) if earlier else []
        return await self.run({"messages": [*history, "Hello"]}, self.threads)

    def is_paused(self, result):
        return "__interrupt__" in result

    async def aanswer(self, paused, approve):
        decisions = [{"type": "approve" if approve else "reject"}]
        return await self.run(Command(resume={"decisions": decisions}), paused["thread"])


SHOPS = {"pydantic_ai": PydanticShop, "openai_agents": OpenAIShop, "langchain": LangChainShop}
