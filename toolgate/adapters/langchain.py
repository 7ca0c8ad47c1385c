"""The gate for LangChain: `create_agent(..., middleware=[ToolGateMiddleware(gate)])`."""

import json
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.agents.middleware.types import ToolCallRequest
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.types import Command

from toolgate.adapters import base
from toolgate.adapters.base import LOADERS, Adapter, History, LoaderCall, Recent, Turn
from toolgate.core.errors import ToolgateError
from toolgate.core.tools.formats import built_in_tool
from toolgate.core.tools.tool import Json, Tool
from toolgate.library.gate import Gate
from toolgate.library.result import Result, failure
from toolgate.protocol.messages import table

AnyTool = BaseTool | Json
Answer = ToolMessage | Command[Any]


class ToolGateMiddleware(AgentMiddleware[Any, Any]):
    """Puts an agent's tools behind a gate. List it last, so that it sees what others add."""

    def __init__(self, gate: Gate) -> None:
        super().__init__()
        self._adapter = Adapter(gate, _key, _describe)
        self._offered = Recent[Sequence[AnyTool]](base.CONVERSATIONS_KEPT)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._gated(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await handler(self._gated(request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Answer]
    ) -> Answer:
        turn, call = self._turn_of(request), request.tool_call
        if result := _decided(turn, request):
            return _message(request, result)
        if turn.find(call["name"]):
            return handler(request)
        return _message(request, turn.session.call(call["name"], call["args"]))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Answer]]
    ) -> Answer:
        turn, call = self._turn_of(request), request.tool_call
        if result := _decided(turn, request):
            return _message(request, result)
        if turn.find(call["name"]):
            return await handler(request)
        return _message(request, await turn.session.acall(call["name"], call["args"]))

    def _gated(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        messages = request.state["messages"]
        self._offered.put(_conversation(messages), request.tools)
        turn = self._adapter.turn(_conversation(messages), request.tools, _history(messages))
        tools = [_own(tool) if isinstance(tool, Tool) else tool for tool in turn.request()]
        return request.override(tools=tools)

    def _turn_of(self, request: ToolCallRequest) -> Turn[AnyTool]:
        """Other middleware can change the tools, so a call goes by those of the last request."""
        messages = request.state["messages"]
        tools = self._offered.get(_conversation(messages))
        if tools is None:  # another process made that request, and was interrupted
            known = [*request.runtime.tools, *filter(None, [request.tool])]
            tools = list({tool.name: tool for tool in known}.values())
        return self._adapter.turn(_conversation(messages), tools, _history(messages))


def _decided(turn: Turn[AnyTool], request: ToolCallRequest) -> Result | None:
    """A loader's reply, or the refusal of one of the agent's tools."""
    call = request.tool_call
    if call["name"] in LOADERS:
        asked = LoaderCall(call["id"] or "", call["name"], json.dumps(call["args"]))
        return turn.load(asked, _history(request.state["messages"]))
    try:
        if turn.find(call["name"]):
            turn.admit(call["name"])
    except ToolgateError as refusal:
        return failure(refusal)
    return None


def _message(request: ToolCallRequest, result: Result) -> ToolMessage:
    call, status = request.tool_call, "error" if result.is_error else "success"
    return ToolMessage(result.text, tool_call_id=call["id"], name=call["name"], status=status)


def _conversation(messages: Sequence[BaseMessage]) -> Hashable:
    return messages[0].id if messages else None


def _history(messages: Sequence[BaseMessage]) -> History:
    return tuple(
        LoaderCall(call["id"] or "", call["name"], json.dumps(call["args"]))
        for message in messages
        if isinstance(message, AIMessage)
        for call in message.tool_calls
        if call["name"] in LOADERS
    )


def _own(tool: Tool) -> BaseTool:
    """Only a definition: the middleware answers the calls."""
    schema = base.schema_of(tool)
    return StructuredTool(name=tool.name, description=tool.description, args_schema=schema)


def _origin(tool: BaseTool) -> tuple[str, bool]:
    """The name of the tool's MCP server, if it has one, and whether the tool only reads."""
    if not tool.metadata:
        return "", False
    mcp = table(tool.metadata.get("mcp"))
    hints = table(table(mcp.get("tool")).get("annotations")) or tool.metadata
    read_only = True in (hints.get("read_only_hint"), hints.get("readOnlyHint"))
    return table(mcp.get("server")).get("name", ""), read_only


def _key(tool: AnyTool) -> Hashable:
    return _name(tool) if isinstance(tool, dict) else (tool.name, tool.description, _origin(tool))


def _name(tool: Json) -> str:
    """A function's name, or for Gemini's `{"google_search": {}}` the only key."""
    if built_in := built_in_tool(tool):
        return built_in.name
    return str(tool.get("function", tool).get("name") or next(iter(tool), ""))


def _describe(tool: AnyTool) -> Tool:
    if isinstance(tool, dict):
        return base.provider_tool(_name(tool))
    schema = convert_to_openai_tool(tool).get("function", {}).get("parameters", {})
    server, read_only = _origin(tool)
    return base.agent_tool(tool.name, tool.description, schema, read_only, server=server)
