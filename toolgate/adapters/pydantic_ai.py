"""The gate for Pydantic AI: `Agent(..., capabilities=[ToolGate(gate)])`."""

import sys
from base64 import b64decode
from collections.abc import Hashable, Iterable
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, Self

from pydantic_ai import Agent, BinaryContent, RunContext
from pydantic_ai.capabilities import (
    AbstractCapability,
    CapabilityOrdering,
    RawToolArgs,
    ToolSearch,
    ValidatedToolArgs,
    WrapToolExecuteHandler,
)
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    ToolAvailabilityDeltaPart,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.native_tools import AbstractNativeTool, MCPServerTool
from pydantic_ai.tools import ToolAnnotations, ToolDefinition
from pydantic_ai.toolsets import (
    AbstractToolset,
    DynamicToolset,
    PrefixedToolset,
    RenamedToolset,
    ToolsetTool,
    WrapperToolset,
    combined,
)
from pydantic_core import SchemaValidator, core_schema

from toolgate.adapters.base import Adapter, Turn, require, room_for
from toolgate.adapters.history import LOADERS, History, ModelCall, as_call, join
from toolgate.adapters.tools import (
    agent_tool,
    also_called,
    hosted_server,
    images_in,
    provider_tool,
    schema_of,
)
from toolgate.core.errors import ToolgateError
from toolgate.core.session.session import refusal_of
from toolgate.core.tools.tool import Json, Tool
from toolgate.library.gate import Gate

# Nothing public tells which server a tool is from, once toolsets are nested.
require("pydantic-ai", getattr(combined, "_CombinedToolsetTool", None), "source_tool")
require("pydantic-ai", DynamicToolset(lambda ctx: None), "_toolset", "_explicit_id")

_ANY_OBJECT = SchemaValidator(core_schema.dict_schema())
_PLUMBING = ("capability-load", "tool-search")  # the kinds of the framework's own loaders

_calling: ContextVar["ToolGate | None"] = ContextVar("toolgate", default=None)


@dataclass(init=False)
class ToolGate(AbstractCapability[Any]):
    """A capability that puts all of an agent's tools and toolsets behind a gate."""

    def __init__(self, gate: Gate) -> None:
        self._adapter = Adapter(gate, _key, _describe)
        # For tools that no toolset inside the gate holds. They are on or off.
        self._others = Adapter(gate, _key_of_other, _describe_other)
        self._is_inherited = False
        self._run = _Run()

    @classmethod
    def get_serialization_name(cls) -> None:
        return None  # an agent's spec file can't hold a Gate

    def get_ordering(self) -> CapabilityOrdering:
        """Wrap the other capabilities, so that the tools which they add are gated too."""
        inside = [ToolGate] if self._is_inherited else []
        return CapabilityOrdering(position="outermost", wrapped_by=[ToolSearch], wraps=inside)

    def for_agent(self, agent: Any) -> Self:
        natives = agent.root_capability.get_native_tools()
        if servers := [tool for tool in natives if isinstance(tool, MCPServerTool)]:
            self._others.report(servers)
        return self

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        own = copy(self)
        own._run = _Run()
        return own

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _GatedToolset(toolset, self._adapter, self._run, self._is_inherited)

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Leave out the other tools that are off, and the loaded ones that have no room."""
        given, chosen = request_context.model_request_parameters, _chosen(request_context)
        functions = [*given.function_tools, *await self._reveal(chosen, ctx)]
        if (turn := self._run.turn) is None:
            return request_context
        outside = [tool for tool in functions if not _is_gated(tool, turn)]
        natives = [tool for tool in given.native_tools if tool.kind != "tool_search"]
        others: list[ToolDefinition | AbstractNativeTool] = [*natives]
        others += [tool for tool in outside if not _is_plumbing(tool)]
        verdicts = self._others.which_are_off(others) if others else []
        off = [tool for tool, is_off in zip(others, verdicts, strict=True) if is_off]

        model = request_context.model
        ungated = len(outside) + len(natives) + len(given.output_tools) - len(off)
        if not _has_own_search(ctx):
            turn.room = self._run.room = room_for(f"{model.system} {model.model_name}", ungated)
        sent = {t.name if isinstance(t, Tool) else t.tool_def.name for t in turn.request(chosen)}
        sent |= {tool.name for tool in outside if tool not in off}
        request_context.model_request_parameters = replace(
            given,
            function_tools=[tool for tool in functions if tool.name in sent],
            native_tools=[tool for tool in given.native_tools if tool not in off],
        )
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        """Make the hidden tools that the model has called known, so they run or are refused."""
        await self._reveal([call.tool_name for call in response.tool_calls], ctx)
        return response

    async def _reveal(self, names: list[str], ctx: RunContext[Any]) -> list[ToolDefinition]:
        """Add hidden tools to those of this step, and return them."""
        turn, manager = self._run.turn, ctx.tool_manager
        if not (turn and manager and manager.tools is not None):
            return []
        unknown = (name for name in names if name not in manager.tools)
        if not (hidden := [name for name in unknown if turn.find(name) or turn.find_own(name)]):
            return []
        # They have to pass through the wrappers outside the gate, like any other tool.
        self._run.revealed = hidden
        tools = await manager.toolset.get_tools(ctx)
        added = {name: tool for name, tool in tools.items() if name not in manager.tools}
        for name, tool in added.items():
            # The framework counts each call of a tool that it has withdrawn as a retry.
            endless = replace(tool, max_retries=sys.maxsize)
            manager.tools[name] = endless if turn.is_off(name) else tool
        _reinstate({name for name in hidden if not turn.is_off(name)}, ctx)
        return [tool.tool_def for tool in added.values()]

    async def before_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: RawToolArgs,
    ) -> RawToolArgs:
        """Refuse before a call is put to the user for approval, or handed out to be run."""
        if (turn := self._run.turn) is None:
            return args
        if turn.is_off(tool_def.name):
            _admit(turn, ModelCall(call.tool_call_id, tool_def.name))
        is_other = not (_is_gated(tool_def, turn) or _is_plumbing(tool_def))
        if is_other and any(self._others.which_are_off([tool_def])):
            raise ToolFailed(refusal_of(tool_def.name))
        return args

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: ValidatedToolArgs,
        handler: WrapToolExecuteHandler,
    ) -> Any:
        """Pass the gate on to any agent that the tool runs."""
        token = _calling.set(self)
        try:
            return await handler(args)
        finally:
            _calling.reset(token)


def _inherit_gates() -> None:
    """Give the gate to agents that run inside a gated tool call. No hook sees those runs start."""
    start_run = Agent.iter

    @wraps(start_run)
    def iter(self: Agent[Any, Any], *args: Any, **options: Any) -> Any:
        if calling := _calling.get():
            inherited = copy(calling)
            inherited._is_inherited = True
            options["capabilities"] = [*(options.get("capabilities") or ()), inherited]
        return start_run(self, *args, **options)

    Agent.iter = iter  # type: ignore[method-assign]


_inherit_gates()


@dataclass
class _Run:
    """Where one run stands. Its capability and its toolset share it."""

    turn: Turn[ToolsetTool[Any]] | None = None
    history: History = ()
    room: int | None = None  # known from the first request on
    revealed: list[str] = field(default_factory=list)  # hidden tools for the next listing to hold

    def follow(self, ctx: RunContext[Any]) -> History:
        """Add the calls in the run's messages to those that a history processor has dropped."""
        calls, failed = [], set()
        for message in ctx.messages:
            for part in message.parts:
                if isinstance(part, ToolCallPart):
                    calls.append(as_call(part.tool_call_id, part.tool_name, part.args))
                elif isinstance(part, ToolReturnPart) and part.outcome != "success":
                    failed.add(part.tool_call_id)
        self.history = join(self.history, calls, failed)
        return self.history


@dataclass
class _GatedToolset(WrapperToolset[Any]):
    """The active tools of the wrapped toolset, with the loader and the gate's own tools."""

    adapter: Adapter[ToolsetTool[Any]]
    run: _Run
    is_inherited: bool

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools, run = await self.wrapped.get_tools(ctx), self.run
        if self.is_inherited and not LOADERS.isdisjoint(tools):
            return tools  # the agent has a gate of its own
        listed: list[ToolsetTool[Any]] = []
        gated: list[ToolsetTool[Any]] = []
        needed = []
        for tool in tools.values():
            given = tool.tool_def
            (listed if given.tool_kind in _PLUMBING else gated).append(tool)
            if given.with_native or given.name == "memory":  # a provider's tool runs through it
                needed.append(given.name)
        if _has_own_search(ctx):
            needed = list(tools)
        turn = run.turn = self.adapter.start_turn(
            ctx.conversation_id, gated, run.follow(ctx), run.room, not self.is_inherited
        )
        keeps_deferring = self.is_inherited or _has_own_search(ctx)
        called, run.revealed = run.revealed or _open_calls(ctx), []
        found = (turn.find(name) or turn.find_own(name) for name in called)
        for each in (*turn.active(needed), *filter(None, found)):
            if isinstance(each, Tool):
                listed.append(self._own(each))
            else:
                listed.append(each if keeps_deferring else _undeferred(each, ctx))
        return {tool.tool_def.name: tool for tool in listed}

    async def call_tool(
        self, name: str, tool_args: Json, ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        turn, call = self.run.turn, as_call(ctx.tool_call_id, name, tool_args)
        if turn is None or tool.tool_def.tool_kind in _PLUMBING:
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        turn.history = self.run.follow(ctx)
        if all(each.id != call.id for each in turn.history):  # another tool makes this call
            turn.history = self.run.history = join((), [*turn.history, call])
        if not turn.find_own(name):
            _admit(turn, call)
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        result = await turn.arun(call, tool_args)
        if result.is_error:
            raise ToolFailed(result.text)
        images = [BinaryContent(b64decode(data), media_type=k) for k, data in images_in(result)]
        return [result.text, *images] if images else result.text

    def _own(self, tool: Tool) -> ToolsetTool[Any]:
        definition = ToolDefinition(
            name=tool.name,
            description=tool.description,
            parameters_json_schema=schema_of(tool),
            annotations=ToolAnnotations(
                read_only=tool.safe_by_default, model_facing=tool.name in LOADERS or None
            ),
        )
        return ToolsetTool(
            toolset=self, tool_def=definition, max_retries=3, args_validator=_ANY_OBJECT
        )


def _admit(turn: Turn[ToolsetTool[Any]], call: ModelCall) -> None:
    try:
        turn.admit(call)
    except ToolgateError as refusal:
        raise ToolFailed(str(refusal)) from None


def _is_plumbing(tool: ToolDefinition) -> bool:
    """Say whether the framework only loads tools with it, or calls those of an untrusted source."""
    arguments = tool.parameters_json_schema.get("properties", {})
    is_proxy = tool.toolset_id is None and arguments.keys() == {"tool_name", "args_json"}
    return tool.tool_kind in _PLUMBING or (is_proxy and tool.name.startswith("call_"))


def _has_own_search(ctx: RunContext[Any]) -> bool:
    """Say whether a ToolSearch picks tools to hide.

    It may hide the loader, so it gets all tools.
    """
    searches = (each for each in ctx.capabilities.values() if isinstance(each, ToolSearch))
    return any(search.tools is not None for search in searches)


def _is_gated(tool: ToolDefinition, turn: Turn[ToolsetTool[Any]]) -> bool:
    return bool(turn.find(tool.name) or turn.find_own(tool.name))


def _reinstate(names: set[str], ctx: RunContext[Any]) -> None:
    """Undo the history's note that these tools are gone, under which they would be refused."""
    requests = [message for message in ctx.messages if isinstance(message, ModelRequest)]
    parts = (part for request in requests for part in request.parts)
    notes = (part for part in parts if isinstance(part, ToolAvailabilityDeltaPart))
    if gone := sorted(names.intersection(name for note in notes for name in note.tools_removed)):
        requests[-1].parts = [*requests[-1].parts, ToolAvailabilityDeltaPart(tools_added=gone)]


def _open_calls(ctx: RunContext[Any]) -> list[str]:
    """Return the tools that a resumed run has yet to call."""
    last = ctx.messages[-1] if ctx.messages else None
    return [call.tool_name for call in last.tool_calls] if isinstance(last, ModelResponse) else []


def _chosen(request: ModelRequestContext) -> list[str]:
    """Return the tools that `tool_choice` names."""
    choice = (request.model_settings or {}).get("tool_choice")
    names: Iterable[str] = choice if isinstance(choice, list) else ()
    return list(getattr(choice, "function_tools", names))


def _undeferred(tool: ToolsetTool[Any], ctx: RunContext[Any]) -> ToolsetTool[Any]:
    """Remove `defer_loading`, so that the model needn't load a tool twice.

    A tool whose capability is itself deferred stays deferred.
    """
    given = tool.tool_def
    if given.defer_loading and given.capability_id in (None, *ctx.active_capability_ids):
        return replace(tool, tool_def=replace(given, defer_loading=False))
    return tool


def _is_read_only(tool: ToolDefinition) -> bool:
    return bool(tool.annotations and tool.annotations.read_only)


def _key(tool: ToolsetTool[Any]) -> Hashable:
    given = tool.tool_def
    read_only = given.annotations and given.annotations.read_only
    return given.name, given.description, given.toolset_id, read_only


def _origin(tool: ToolsetTool[Any]) -> tuple[AbstractToolset[Any], str]:
    """Return the innermost toolset that has the tool, and the name that it has there."""
    while source := getattr(tool, "source_tool", None):
        tool = source
    toolset, name = tool.toolset, tool.tool_def.name
    while True:
        if isinstance(toolset, PrefixedToolset):
            name = name.removeprefix(f"{toolset.prefix}_")
        elif isinstance(toolset, RenamedToolset):
            name = toolset.name_map.get(name, name)
        if isinstance(toolset, WrapperToolset):
            toolset = toolset.wrapped
        elif isinstance(toolset, DynamicToolset) and toolset._toolset:
            toolset = toolset._toolset
        else:
            return toolset, name


def _describe(tool: ToolsetTool[Any]) -> Tool:
    given, (toolset, remote) = tool.tool_def, _origin(tool)
    owner = "" if (toolset.id or "<").startswith("<") else str(toolset.id)  # "<agent>" is no name
    server = ""
    if hasattr(type(toolset), "server_info"):  # importing MCPToolset would need its extra
        # An id that the user didn't choose is a host's name, which several servers may share.
        info = getattr(toolset, "server_info", None)
        server = toolset._explicit_id or getattr(info, "name", "mcp")
    schema, read_only = given.parameters_json_schema, _is_read_only(given)
    made = agent_tool(given.name, given.description, schema, read_only, owner, server, remote)
    # It may stand in for a provider's tool, and would take over if only that one were off.
    return also_called(made, (given.unless_native or "").rpartition(":")[2])


def _key_of_other(tool: ToolDefinition | AbstractNativeTool) -> Hashable:
    if isinstance(tool, ToolDefinition):
        return tool.name, tool.description, _is_read_only(tool)
    return tool.unique_id, *(getattr(tool, "allowed_tools", None) or ())


def _describe_other(tool: ToolDefinition | AbstractNativeTool) -> Tool:
    if isinstance(tool, ToolDefinition):
        schema = tool.parameters_json_schema
        return agent_tool(tool.name, tool.description, schema, _is_read_only(tool))
    if isinstance(tool, MCPServerTool):
        return hosted_server(tool.id, tool.allowed_tools, tool.kind)
    return provider_tool(tool.kind)
