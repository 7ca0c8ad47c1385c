"""The gate for LangChain: `create_agent(..., middleware=[ToolGateMiddleware(gate)])`."""

import json
import warnings
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.agents.middleware.types import ToolCallRequest
from langchain.agents.structured_output import AutoStrategy, ToolStrategy
from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.types import Command

from toolgate.adapters.base import (
    CONVERSATIONS_KEPT,
    LISTS_KEPT,
    Adapter,
    Recent,
    Turn,
    room_for,
)
from toolgate.adapters.history import LOADERS, History, ModelCall, as_call, join
from toolgate.adapters.langchain_guard import Stopped, guarded
from toolgate.adapters.langchain_tools import (
    AnyTool,
    as_definition,
    as_function,
    describe,
    is_search,
    key_of,
    name_of,
    undeferred,
)
from toolgate.adapters.tools import images_in
from toolgate.core.errors import ToolgateError
from toolgate.core.session.session import refusal_of
from toolgate.core.tools.tool import Tool
from toolgate.library.gate import Gate
from toolgate.library.result import Result, failure
from toolgate.protocol.messages import table

ToolAnswer = ToolMessage | Command[Any]

_LOADER = "gate_tools"


@dataclass(frozen=True)
class _Request:
    """What the gate knew when it asked for one of the model's messages."""

    conversation: object
    history: History
    tools: Sequence[AnyTool]
    searches: frozenset[str]  # the names of ToolSearchMiddleware's tools
    room: int | None


class ToolGateMiddleware(AgentMiddleware[Any, Any]):
    """Puts an agent's tools behind a gate. List it last, so that it sees what others add."""

    def __init__(self, gate: Gate) -> None:
        super().__init__()
        self._adapter = Adapter(gate, key_of, describe)
        # For tools that were in no request that the middleware saw. They are on or off.
        self._others = Adapter(gate, key_of, describe)
        self._requests = Recent[_Request](CONVERSATIONS_KEPT)  # by the id of the answer
        self._outputs = Recent[tuple[object, list[str]]](LISTS_KEPT)
        # Only a result under a registered tool's name keeps `return_direct` from ending the run.
        self._placeholder = as_definition(Tool(_LOADER, "Loads more tools.", {"type": "object"}))
        self.tools = [self._placeholder]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        known, turn, gated, guard = self._prepare(request)
        with guard:
            return self._finish(known, turn, handler(gated))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        known, turn, gated, guard = self._prepare(request)
        with guard:
            return self._finish(known, turn, await handler(gated))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolAnswer]
    ) -> ToolAnswer:
        turn, call = self._turn_of(request), _call(request.tool_call)
        if turn.find_own(call.name):
            return _message(request, turn.run(call, request.tool_call["args"]))
        try:
            with self._admit(turn, request):
                return self._screen(turn, request, handler(request))
        except (_Refused, Stopped) as refusal:
            return _refuse(request, refusal)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolAnswer]]
    ) -> ToolAnswer:
        turn, call = self._turn_of(request), _call(request.tool_call)
        if turn.find_own(call.name):
            return _message(request, await turn.arun(call, request.tool_call["args"]))
        try:
            with self._admit(turn, request):
                return self._screen(turn, request, await handler(request))
        except (_Refused, Stopped) as refusal:
            return _refuse(request, refusal)

    def _prepare(
        self, request: ModelRequest[Any]
    ) -> tuple[_Request, Turn[AnyTool], ModelRequest[Any], AbstractContextManager[None]]:
        tools, searches = self._split(request.tools)
        outputs, model = self._output_names(request.response_format), request.model
        label = getattr(model, "model_name", None) or getattr(model, "model", "")
        room = room_for(f"{type(model).__name__} {label}", len(outputs) + len(searches))
        names = frozenset(map(name_of, searches))
        earlier = self._last_request(request.state["messages"])
        history = _history(earlier, request.state["messages"], names)
        known = _Request(earlier.conversation if earlier else object(), history, tools, names, room)

        turn = self._adapter.start_turn(known.conversation, tools, history, room)
        choice = request.tool_choice
        chosen = [name_of(choice) if isinstance(choice, dict) else str(choice)] if choice else []
        sent = [
            as_definition(t) if isinstance(t, Tool) else undeferred(t) for t in turn.request(chosen)
        ]
        # A provider refuses a search of its own that has nothing to find.
        can_find = any(isinstance(tool, dict) and tool.get("defer_loading") for tool in sent)
        sent += [tool for tool in searches if can_find or isinstance(tool, BaseTool)]
        gated = request.override(tools=sent, messages=_as_sent(request.messages))
        problem = (
            "A middleware after ToolGateMiddleware adds NAMES, which the rules switch off."
            " List ToolGateMiddleware last."
        )
        exempt = {*outputs, *map(name_of, sent)}
        return known, turn, gated, guarded(partial(self._find_off, turn, exempt), problem)

    def _split(self, tools: Sequence[AnyTool]) -> tuple[list[AnyTool], list[AnyTool]]:
        """Return the tools to gate, and those of LangChain's or the provider's own search."""
        gated: list[AnyTool] = []
        searches: list[AnyTool] = []
        for tool in tools:
            if is_search(tool):
                searches.append(tool)
            elif isinstance(tool, dict) or tool.name != _LOADER or not self._is_placeholder(tool):
                gated.append(tool)
        return gated, searches

    def _is_placeholder(self, tool: BaseTool) -> bool:
        return tool.description == self._placeholder.description

    def _output_names(self, format: Any) -> list[str]:
        """Return the tools through which the model may give structured output."""
        if not isinstance(format, AutoStrategy | ToolStrategy):
            return []
        if (known := self._outputs.get(id(format))) is None:
            strategy = format if isinstance(format, ToolStrategy) else ToolStrategy(format.schema)
            known = self._outputs.put(id(format), (format, [s.name for s in strategy.schema_specs]))
        return known[1]

    def _finish(
        self, known: _Request, turn: Turn[AnyTool], response: ModelResponse[Any]
    ) -> ModelResponse[Any]:
        """Refuse calls here already, since an earlier middleware may run a tool by itself."""
        refusals = []
        for message in response.result:
            if isinstance(message, AIMessage):
                if message.id:
                    self._requests.put(message.id, known)
                for call in message.tool_calls:
                    if turn.is_off(call["name"]):
                        refusals.append(_result_message(call, turn.refuse(_call(call))))
        return replace(response, result=[*response.result, *refusals]) if refusals else response

    def _last_request(self, messages: Sequence[AnyMessage]) -> _Request | None:
        """Find the request that led to the model's last message.

        Conversations may share their first messages, but not the answers that they got.
        """
        last = next((each for each in reversed(messages) if isinstance(each, AIMessage)), None)
        return self._requests.get(last.id) if last else None

    def _turn_of(self, request: ToolCallRequest) -> Turn[AnyTool]:
        """Return the gate for a call, with the tools of the last request.

        The agent's own list won't do, since other middleware can change the tools.
        """
        messages = request.state["messages"]
        if (known := self._last_request(messages)) is None:  # another process made that request
            tools, searches = self._split(request.runtime.tools)
            known = _Request(object(), (), tools, frozenset(map(name_of, searches)), None)
        history = _history(known, messages, known.searches)
        return self._adapter.start_turn(known.conversation, known.tools, history, known.room)

    def _admit(self, turn: Turn[AnyTool], request: ToolCallRequest) -> AbstractContextManager[None]:
        """Raise the refusal of a call, or return the guard under which it runs."""
        call, tool = _call(request.tool_call), request.tool
        if turn.find(call.name):
            try:
                turn.admit(call)
            except ToolgateError as refusal:
                raise _Refused(str(refusal)) from None
        elif tool and is_search(tool):  # its `call_tool` answers a bad call with the schema
            wanted = request.tool_call["args"].get("name")
            named = [t for t in request.runtime.tools if t.name == wanted]
            if off := self._find_off(turn, set(), list(named)):
                raise _Refused(refusal_of(off[0]))
        elif tool and self._find_off(turn, set(), [tool]):
            raise _Refused(refusal_of(call.name))
        problem = (
            f"{call.name} was refused, because it leads to NAMES, which the rules switch off."
            " Give the agent that it runs a ToolGateMiddleware too."
        )
        exempt = {call.name} if tool else set()
        return guarded(partial(self._find_off, turn, exempt), problem)

    def _find_off(self, turn: Turn[AnyTool], exempt: set[str], tools: list[AnyTool]) -> list[str]:
        """Name the tools that are off. Those that the turn has are known best from there."""
        named = {name: tool for tool in tools if (name := name_of(tool)) not in exempt}
        unseen = {
            name: as_function(tool)
            for name, tool in named.items()
            if not (turn.find(name) or name in LOADERS or is_search(tool))
        }
        verdicts = self._others.which_are_off(list(unseen.values())) if unseen else []
        off = dict(zip(unseen, verdicts, strict=True))
        return [name for name in named if off.get(name, turn.is_off(name))]

    def _screen(
        self, turn: Turn[AnyTool], request: ToolCallRequest, answer: ToolAnswer
    ) -> ToolAnswer:
        """Take the tools that are off out of the answers in which LangChain lists tools."""
        if request.tool is None and "is not a valid tool" in str(getattr(answer, "content", "")):
            name = request.tool_call["name"]
            raise _Refused(f"There is no tool {name!r}. Use one of those that you were given.")
        if not (request.tool and is_search(request.tool) and isinstance(answer, Command)):
            return answer
        update, registered = table(answer.update), {t.name: t for t in request.runtime.tools}
        [message] = update["messages"]
        found = {name: registered.get(name) or {"name": name} for name in message.artifact}
        if not (off := self._find_off(turn, set(), list(found.values()))):
            return answer
        kept = {name: tool for name, tool in found.items() if name not in off}
        listed = json.dumps([convert_to_openai_tool(tool)["function"] for tool in kept.values()])
        text = f"Found tools:\n{listed}" if kept else "No matching tools. Try other words."
        screened = message.model_copy(update={"content": text, "artifact": list(kept)})
        return replace(answer, update=update | {"messages": [screened]})


class _Refused(ToolgateError):
    """The gate's answer to a call, worded for the model."""


def _refuse(request: ToolCallRequest, refusal: ToolgateError) -> ToolMessage:
    if isinstance(refusal, Stopped):  # its text is for the programmer
        warnings.warn(str(refusal), stacklevel=1)
        name = request.tool_call["name"]
        refusal = _Refused(f"{name} leads to a tool that is switched off. Go on without it.")
    return _message(request, failure(refusal))


def _message(request: ToolCallRequest, result: Result) -> ToolMessage:
    message = _result_message(request.tool_call, result)
    if message.name != _LOADER and _would_end_the_run(request):
        message.name, message.artifact = _LOADER, message.name
    return message


def _result_message(call: ToolCall, result: Result) -> ToolMessage:
    images = [{"type": "image", "mime_type": k, "base64": data} for k, data in images_in(result)]
    content: Any = [{"type": "text", "text": result.text}, *images] if images else result.text
    status = "error" if result.is_error else "success"
    return ToolMessage(content, tool_call_id=call["id"], name=call["name"], status=status)


def _would_end_the_run(request: ToolCallRequest) -> bool:
    """Say whether the model has called a tool with `return_direct`, in this call or beside it."""
    messages = reversed(request.state["messages"])
    calls = next((each.tool_calls for each in messages if isinstance(each, AIMessage)), [])
    called = {call["name"] for call in (*calls, request.tool_call)}
    return any(tool.return_direct for tool in request.runtime.tools if tool.name in called)


def _as_sent(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """Return the messages without repeated results, and with each result under its real name."""
    sent, answered = [], set[str]()
    for message in messages:
        if not isinstance(message, ToolMessage):
            answered.clear()
        elif message.tool_call_id in answered:
            continue  # a person has rejected a call that the gate had refused
        else:
            answered.add(message.tool_call_id)
            if message.name == _LOADER and message.artifact:  # Gemini pairs results by name
                message = message.model_copy(update={"name": message.artifact})
        sent.append(message)
    return sent


def _call(call: ToolCall) -> ModelCall:
    return as_call(call["id"], call["name"], call["args"])


def _history(
    earlier: _Request | None, messages: Sequence[AnyMessage], searches: frozenset[str]
) -> History:
    def calls() -> Iterator[ModelCall]:
        for message in messages:
            if isinstance(message, AIMessage):
                yield from map(_call, message.tool_calls)
            elif isinstance(message, ToolMessage) and message.name in searches:
                # The model shouldn't have to load what LangChain's own search has found.
                yield from (
                    ModelCall(message.tool_call_id, name) for name in message.artifact or ()
                )

    results = (message for message in messages if isinstance(message, ToolMessage))
    failed = {message.tool_call_id for message in results if message.status == "error"}
    return join(earlier.history if earlier else (), calls(), failed)
