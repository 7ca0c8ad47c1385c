"""The gate for Pydantic AI: `Agent(..., capabilities=[ToolGate(gate)])`."""

import json
from collections import Counter
from collections.abc import Hashable
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability, RawToolArgs
from pydantic_ai.exceptions import ModelRetry, ToolFailed
from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.tools import ToolAnnotations, ToolDefinition
from pydantic_ai.toolsets import (
    AbstractToolset,
    PrefixedToolset,
    RenamedToolset,
    ToolsetTool,
    WrapperToolset,
)
from pydantic_core import SchemaValidator, core_schema

from toolgate.adapters import base
from toolgate.adapters.base import LOADERS, Adapter, History, LoaderCall, Turn
from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Json, Tool
from toolgate.library.gate import Gate

_ANY_OBJECT = SchemaValidator(core_schema.dict_schema())


@dataclass(init=False)
class ToolGate(AbstractCapability[Any]):
    """A capability that puts all of an agent's tools and toolsets behind a gate."""

    def __init__(self, gate: Gate) -> None:
        self._adapter = Adapter(gate, _key, _describe)
        self._natives = Adapter(gate, str, base.provider_tool)
        self._step = _Step()

    @classmethod
    def get_serialization_name(cls) -> None:
        return None  # an agent's spec file can't hold a Gate

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        own = copy(self)
        own._step = _Step()
        return own

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _GatedToolset(toolset, self._adapter, self._step)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Leave out the provider's own tools that are off. No toolset holds those."""
        given = request_context.model_request_parameters
        if kinds := [tool.kind for tool in given.native_tools if tool.kind != "tool_search"]:
            off = set(filter(self._natives.turn(None, kinds, ()).is_off, kinds))
            kept = [tool for tool in given.native_tools if tool.kind not in off]
            request_context.model_request_parameters = replace(given, native_tools=kept)
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        """Route calls of hidden tools to the refusal. As unknown tools, two would end the run."""
        if (turn := self._step.turn) and ctx.tool_manager and (known := ctx.tool_manager.tools):
            for name in {call.tool_name for call in response.tool_calls} - known.keys():
                if tool := turn.find(name):
                    self._step.refusals[name] += 1
                    known[name] = self._step.with_retries(tool)
        return response

    async def before_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: RawToolArgs,
    ) -> RawToolArgs:
        """Refuse before a call is put to the user for approval, or handed out to be run."""
        if (turn := self._step.turn) and turn.find(call.tool_name):
            try:
                turn.check(call.tool_name)
            except ToolgateError as refusal:
                # After a ToolFailed, the framework tells the model that a hidden tool is gone.
                kind = ToolFailed if turn.is_off(call.tool_name) else ModelRetry
                raise kind(str(refusal)) from None
        return args


@dataclass
class _Step:
    """Where one run stands. Its capability and its toolset share it."""

    turn: Turn[ToolsetTool[Any]] | None = None
    refusals: Counter[str] = field(default_factory=Counter)

    def with_retries(self, tool: ToolsetTool[Any]) -> ToolsetTool[Any]:
        """The gate's refusals don't use up the retries that the user gave a tool."""
        spent = self.refusals[tool.tool_def.name]
        return replace(tool, max_retries=tool.max_retries + spent) if spent else tool


@dataclass
class _GatedToolset(WrapperToolset[Any]):
    """The active tools of the wrapped toolset, with the loader and the gate's own tools."""

    adapter: Adapter[ToolsetTool[Any]]
    step: _Step

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = (await self.wrapped.get_tools(ctx)).values()
        # Tools that have a kind are the framework's plumbing, such as load_capability.
        sent = [tool for tool in tools if tool.tool_def.tool_kind]
        gated = [tool for tool in tools if not tool.tool_def.tool_kind] if sent else list(tools)
        turn = self.step.turn = self.adapter.turn(ctx.conversation_id, gated, _history(ctx))
        for tool in turn.request():
            ready = self._own(tool) if isinstance(tool, Tool) else _undeferred(tool, ctx)
            sent.append(self.step.with_retries(ready))
        return {tool.tool_def.name: tool for tool in sent}

    async def call_tool(
        self, name: str, tool_args: Json, ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        turn = self.step.turn
        assert turn, "The framework lists a toolset's tools before it calls one."
        if turn.find(name):
            try:
                turn.admit(name)
            except ToolgateError as refusal:
                raise ToolFailed(str(refusal)) from None
        if turn.find(name) or tool.tool_def.tool_kind:
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        if name in LOADERS:
            call = LoaderCall(ctx.tool_call_id or "", name, json.dumps(tool_args))
            result = turn.load(call, _history(ctx))
        else:
            result = await turn.session.acall(name, tool_args)
        if result.is_error:
            raise ToolFailed(result.text)
        return result.text

    def _own(self, tool: Tool) -> ToolsetTool[Any]:
        definition = ToolDefinition(
            name=tool.name,
            description=tool.description,
            parameters_json_schema=base.schema_of(tool),
            annotations=ToolAnnotations(
                read_only=tool.safe_by_default, model_facing=tool.name in LOADERS or None
            ),
        )
        return ToolsetTool(
            toolset=self, tool_def=definition, max_retries=3, args_validator=_ANY_OBJECT
        )


def _history(ctx: RunContext[Any]) -> History:
    return tuple(
        LoaderCall(part.tool_call_id, part.tool_name, part.args_as_json_str())
        for message in ctx.messages
        for part in message.parts
        if isinstance(part, ToolCallPart) and part.tool_name in LOADERS
    )


def _undeferred(tool: ToolsetTool[Any], ctx: RunContext[Any]) -> ToolsetTool[Any]:
    """The model shouldn't have to load a tool twice, except where its capability is deferred."""
    given = tool.tool_def
    if given.defer_loading and given.capability_id in (None, *ctx.active_capability_ids):
        return replace(tool, tool_def=replace(given, defer_loading=False))
    return tool


def _key(tool: ToolsetTool[Any]) -> Hashable:
    given = tool.tool_def
    read_only = given.annotations and given.annotations.read_only
    return given.name, given.description, given.toolset_id, read_only


def _describe(tool: ToolsetTool[Any]) -> Tool:
    given, toolset, remote = tool.tool_def, tool.toolset, tool.tool_def.name
    while isinstance(toolset, WrapperToolset):
        if isinstance(toolset, PrefixedToolset):
            remote = remote.removeprefix(f"{toolset.prefix}_")
        elif isinstance(toolset, RenamedToolset):
            remote = toolset.name_map.get(remote, remote)
        toolset = toolset.wrapped
    owner = "" if (toolset.id or "<").startswith("<") else str(toolset.id)  # "<agent>" is no name
    server = ""
    if hasattr(type(toolset), "server_info"):  # importing MCPToolset would need its extra
        # An id that the user didn't choose is a host's name, which several servers may share.
        info = getattr(toolset, "server_info", None)
        server = toolset._explicit_id or getattr(info, "name", "mcp")
    read_only = bool(given.annotations and given.annotations.read_only)
    return base.agent_tool(
        given.name,
        given.description,
        given.parameters_json_schema,
        read_only,
        owner,
        server,
        remote,
    )
