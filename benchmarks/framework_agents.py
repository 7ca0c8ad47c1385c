"""An agent in each framework for `benchmarks.frameworks`, with a model that follows a script."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple
from uuid import uuid4

import agents
import pydantic_ai
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain.agents.middleware.tool_search import ToolSearchMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from openai.types import responses
from pydantic_ai import messages
from pydantic_ai.capabilities import ToolSearch
from pydantic_ai.models.function import FunctionModel

from toolgate import Gate
from toolgate.adapters.langchain import ToolGateMiddleware
from toolgate.adapters.openai_agents import gate_agent
from toolgate.adapters.pydantic_ai import ToolGate
from toolgate.core.tools.tool import Json

Step = tuple[str, Json]
STAND_IN = {"name": "gate_tools", "description": "Loads nothing", "inputSchema": {"type": "object"}}


class Request(NamedTuple):
    """What the model got. It is read after the run, so that reading it isn't timed."""

    tools: Callable[[], list[tuple[str, str, Json]]]
    reply: Callable[[], str]  # the result of its last call

    def names(self) -> list[str]:
        return [name for name, _, _ in self.tools()]

    def size(self) -> int:
        listed = [{"name": n, "description": d, "parameters": p} for n, d, p in self.tools()]
        return len(json.dumps(listed, separators=(",", ":"), ensure_ascii=False).encode())

    def rank(self, name: str, reply: str) -> int:
        """Every search here lists its matches best first."""
        found = re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", reply)
        assert found, f"{name} is not in the reply."
        return found.start()


@dataclass
class Script:
    """The calls to make in one run, and what happened."""

    steps: list[Step]
    requests: list[Request] = field(default_factory=list)
    ran: list[str] = field(default_factory=list)

    def next(self, request: Request) -> Step | None:
        self.requests.append(request)
        return next(iter(self.steps[len(self.requests) - 1 :]), None)


class Framework:
    """An agent with a `gate`, or one that sends only the `fixed` tool, or else its own search."""

    title: ClassVar[str]
    own_search: ClassVar[bool] = True
    script: Script

    def __init__(self, tools: list[Json], gate: Gate | None = None, fixed: str = "") -> None:
        listed = [*tools, STAND_IN] if fixed else tools
        self.build(listed, gate, {fixed, "gate_tools"} if fixed else set())

    def build(self, tools: list[Json], gate: Gate | None, sent: set[str]) -> None:
        raise NotImplementedError

    async def run(self, script: Script) -> None:
        raise NotImplementedError

    def handler(self, name: str) -> Callable[..., Any]:
        async def handle(*context: Any, **arguments: Any) -> str:
            self.script.ran += [name] * (name != "gate_tools")
            return "Done."

        return handle


class PydanticAI(Framework):
    title = "Pydantic AI"

    @staticmethod
    def search(query: str) -> Step:
        return "search_tools", {"queries": [query]}

    def build(self, tools: list[Json], gate: Gate | None, sent: set[str]) -> None:
        toolset: Any = pydantic_ai.FunctionToolset(
            [
                pydantic_ai.Tool.from_schema(
                    self.handler(t["name"]), t["name"], t.get("description"), t["inputSchema"]
                )
                for t in tools
            ]
        )
        capabilities: list[Any] = [ToolGate(gate)] if gate else []
        if sent:
            capabilities = [_Fixed(sent)]
        elif not gate:
            toolset, capabilities = toolset.defer_loading(), [ToolSearch(max_results=5)]
        model = FunctionModel(self.answer, profile={"supported_native_tools": frozenset()})
        self.agent = pydantic_ai.Agent(model, toolsets=[toolset], capabilities=capabilities)

    async def answer(self, history: list[Any], info: Any) -> messages.ModelResponse:
        def reply() -> str:
            parts = (part for message in history for part in message.parts)
            [part] = [part for part in parts if part.part_kind in ("tool-return", "retry-prompt")]
            return part.model_response_str()

        def tools() -> list[tuple[str, str, Json]]:
            return [(t.name, t.description, t.parameters_json_schema) for t in info.function_tools]

        step = self.script.next(Request(tools, reply))
        part = messages.ToolCallPart(*step) if step else messages.TextPart("Done.")
        return messages.ModelResponse([part])

    async def run(self, script: Script) -> None:
        self.script = script
        await self.agent.run("Go")


@dataclass
class _Fixed(pydantic_ai.capabilities.AbstractCapability[Any]):
    sent: set[str]

    def get_wrapper_toolset(self, toolset: Any) -> Any:
        return toolset.filtered(lambda ctx, tool: tool.name in self.sent)


class OpenAIAgents(Framework, agents.Model):
    title = "OpenAI Agents"
    own_search = False  # its ToolSearchTool runs on OpenAI's servers

    def build(self, tools: list[Json], gate: Gate | None, sent: set[str]) -> None:
        self.agent = agents.Agent("Agent", model=self)
        self.agent.tools = [
            agents.FunctionTool(
                t["name"],
                t.get("description", ""),
                t["inputSchema"],
                self.handler(t["name"]),
                strict_json_schema=False,
                is_enabled=not sent or t["name"] in sent,
            )
            for t in tools
        ]
        if gate:
            gate_agent(self.agent, gate)

    async def get_response(self, *args: Any, **options: Any) -> agents.ModelResponse:
        text = {"type": "output_text", "text": "Done.", "annotations": []}
        item: Any = responses.ResponseOutputMessage(
            id="m", type="message", role="assistant", status="completed", content=[text]
        )
        if step := self.script.next(Request(list, str)):
            item = responses.ResponseFunctionToolCall(
                type="function_call",
                call_id=uuid4().hex,
                name=step[0],
                arguments=json.dumps(step[1]),
            )
        return agents.ModelResponse([item], agents.Usage(), None)

    def stream_response(self, *args: Any, **options: Any) -> Any:
        raise NotImplementedError

    async def run(self, script: Script) -> None:
        self.script = script
        await agents.Runner.run(self.agent, "Go")


class _ChatModel(BaseChatModel):
    owner: Any
    _llm_type = "scripted"

    def bind_tools(self, tools: Any, **options: Any) -> Any:
        self.owner.bound = tools
        return self

    def _generate(self, history: list[Any], *args: Any, **options: Any) -> ChatResult:
        bound = self.owner.bound

        def tools() -> list[tuple[str, str, Json]]:
            schemas = (t.tool_call_schema for t in bound)
            plain = (s if isinstance(s, dict) else s.model_json_schema() for s in schemas)
            bare = (
                {k: v for k, v in s.items() if k not in ("title", "description")} for s in plain
            )
            return [(t.name, t.description, s) for t, s in zip(bound, bare, strict=True)]

        step = self.owner.script.next(Request(tools, lambda: history[-1].text))
        calls = [{"name": step[0], "args": step[1], "id": uuid4().hex}] if step else []
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])


class LangChain(Framework):
    title = "LangChain"

    @staticmethod
    def search(query: str) -> Step:
        return "tool_search", {"query": query}

    def build(self, tools: list[Json], gate: Gate | None, sent: set[str]) -> None:
        made = [
            StructuredTool(
                name=t["name"],
                description=t.get("description", ""),
                args_schema={"properties": {}} | t["inputSchema"],
                coroutine=self.handler(t["name"]),
            )
            for t in tools
        ]

        @wrap_model_call
        async def fixed(request: Any, handler: Any) -> Any:
            return await handler(request.override(tools=[t for t in made if t.name in sent]))

        middleware: Any = ToolGateMiddleware(gate) if gate else fixed
        if not (gate or sent):
            middleware = ToolSearchMiddleware(searchable_tools=made)
        self.agent = create_agent(_ChatModel(owner=self), made, middleware=[middleware])

    async def run(self, script: Script) -> None:
        self.script = script
        await self.agent.ainvoke({"messages": ["Go"]})


FRAMEWORKS: list[type[Framework]] = [PydanticAI, OpenAIAgents, LangChain]
