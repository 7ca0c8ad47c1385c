"""The gate for the OpenAI Agents SDK: `gate_agent(agent, gate)`.

A tool's `is_enabled` callback reaches neither the tools of MCP servers nor hosted ones, so the
gate sits in `get_all_tools`, where the runner collects them all before each request.
"""

import inspect
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

from agents import (
    Agent,
    AgentHooks,
    ApplyPatchTool,
    ComputerTool,
    CustomTool,
    FunctionTool,
    HostedMCPTool,
    LocalShellTool,
    RunConfig,
    RunContextWrapper,
    ShellTool,
    ToolErrorFormatterArgs,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolSearchTool,
)
from agents import Tool as AnyTool
from agents.tool_context import ToolContext

from toolgate.adapters import base
from toolgate.adapters.base import LOADERS, Adapter, History, LoaderCall, Turn
from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Tool
from toolgate.library.gate import Gate

_LOCAL = (ApplyPatchTool, ComputerTool, CustomTool, LocalShellTool, ShellTool)


class _Run(NamedTuple):
    """What a run has done so far. It is kept on the run's context, which `to_state` copies."""

    conversation: object
    inherited: set[str]  # the calls that were open when the gate first saw the run
    calls: History = ()
    turn: Turn[AnyTool] | None = None


class _Hooks(AgentHooks[Any]):
    """The agent's own hooks, after a last check of the tools that take no guardrail."""

    def __init__(self, hooks: AgentHooks[Any], adapter: Adapter[AnyTool]) -> None:
        self._hooks, self._adapter = hooks, adapter
        for name in dir(hooks):
            if name.startswith("on_") and name != "on_tool_start":
                setattr(self, name, getattr(hooks, name))

    async def on_tool_start(
        self, context: RunContextWrapper[Any], agent: Agent[Any], tool: AnyTool
    ) -> None:
        if isinstance(tool, _LOCAL) and self._adapter.turn(None, [tool], ()).is_off(tool.name):
            raise ToolgateError(f"{tool.name} was switched off before it could run.")
        await self._hooks.on_tool_start(context, agent, tool)


def gate_agent(agent: Agent[Any], gate: Gate) -> None:
    """Put the agent's tools and MCP servers behind a gate. Its clones have the gate too."""
    adapter = Adapter(gate, _key, _describe)
    ungated: type[Agent[Any]] = getattr(agent, "_ungated_class", type(agent))

    async def get_all_tools(self: Agent[Any], run_context: RunContextWrapper[Any]) -> list[AnyTool]:
        tools = _gated(adapter, await ungated.get_all_tools(self, run_context), run_context)
        if any(isinstance(tool, _LOCAL) for tool in tools) and not isinstance(self.hooks, _Hooks):
            self.hooks = _Hooks(self.hooks or AgentHooks(), adapter)
        return tools

    # In place, because other agents may already hand off to this one.
    members = {"get_all_tools": get_all_tools, "_ungated_class": ungated}
    agent.__class__ = type(ungated.__name__, (ungated,), members)


def explain_refusals(config: RunConfig | None = None) -> RunConfig:
    """A run config under which a call of a hidden tool is refused, and doesn't end the run."""
    config = config or RunConfig()
    others = config.tool_error_formatter

    def explain(error: ToolErrorFormatterArgs[Any]) -> Any:
        turn = _run_of(error.run_context).turn
        try:
            if error.kind == "tool_not_found" and turn and turn.find(error.tool_name):
                turn.check(error.tool_name)
        except ToolgateError as refusal:
            return str(refusal)
        return others(error) if others else None

    return replace(
        config, tool_not_found_behavior="return_error_to_model", tool_error_formatter=explain
    )


def _gated(
    adapter: Adapter[AnyTool], tools: list[AnyTool], context: RunContextWrapper[Any]
) -> list[AnyTool]:
    run = _run_of(context)
    gated = [tool for tool in tools if not isinstance(tool, ToolSearchTool)]
    turn = adapter.turn(run.conversation, gated, _history(context))
    vars(context)["_toolgate"] = run._replace(turn=turn)
    # A run that was saved as JSON has lost its loads. While it has open calls, the runner wants
    # the tools to finish those, and not for a request.
    resuming = run.inherited and run.inherited & _open_calls(context)
    sent: list[AnyTool] = []
    for tool in turn.everything() if resuming else turn.request():
        if isinstance(tool, Tool):
            sent.append(_own(tool, turn, context))
        else:
            sent.append(_guarded(tool, turn, context) if isinstance(tool, FunctionTool) else tool)
    if any(map(_is_deferred, sent)):  # the SDK refuses a tool search with nothing to find
        sent += [tool for tool in tools if isinstance(tool, ToolSearchTool)]
    return sent


def _open_calls(context: RunContextWrapper[Any]) -> set[str]:
    """The ids of the calls that an interrupted run has yet to finish."""
    nested = isinstance(context, ToolContext)  # it may share the calls that its parent is running
    calls = context._tool_invocations.items()
    return {key for key, call in calls if not (call.executed if nested else call.completed)}


def _guarded(tool: FunctionTool, turn: Turn[AnyTool], run: RunContextWrapper[Any]) -> FunctionTool:
    """A copy that asks the gate again just before it runs, which is after any approval."""

    async def admit(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        # The runner makes this second check only for the very objects in `agent.tools`.
        enabled = tool.is_enabled(run, data.agent) if callable(tool.is_enabled) else tool.is_enabled
        if not (await enabled if inspect.isawaitable(enabled) else enabled):
            return ToolGuardrailFunctionOutput.reject_content(f"{tool.name} is disabled.")
        try:
            turn.admit(tool.qualified_name)
        except ToolgateError as refusal:
            return ToolGuardrailFunctionOutput.reject_content(str(refusal))
        return ToolGuardrailFunctionOutput.allow()

    guardrails = [ToolInputGuardrail[Any](admit, "toolgate"), *(tool.tool_input_guardrails or ())]
    guarded = object.__new__(type(tool))  # copy.copy would rebuild the schema for every request
    vars(guarded).update(vars(tool), tool_input_guardrails=guardrails, defer_loading=False)
    return guarded


def _own(tool: Tool, turn: Turn[AnyTool], run: RunContextWrapper[Any]) -> FunctionTool:
    async def invoke(context: ToolContext[Any], arguments: str) -> str:
        if tool.name not in LOADERS:
            return (await turn.session.acall(tool.name, arguments)).text
        call, before = LoaderCall(context.tool_call_id, tool.name, arguments), _run_of(run)
        vars(run)["_toolgate"] = before._replace(calls=(*before.calls, call))
        return turn.load(call, _history(run)).text

    schema = base.schema_of(tool)
    return FunctionTool(tool.name, tool.description, schema, invoke, strict_json_schema=False)


def _run_of(context: RunContextWrapper[Any]) -> _Run:
    if "_toolgate" not in vars(context):
        vars(context)["_toolgate"] = _Run(object(), _open_calls(context))
    run: _Run = vars(context)["_toolgate"]
    return run


def _history(context: RunContextWrapper[Any]) -> History:
    """The loader calls in the run's input, and then those that the run has made."""
    items: list[Any] = context.turn_input
    given = (
        LoaderCall(item["call_id"], item["name"], item["arguments"])
        for item in items
        if isinstance(item, dict) and item.get("type") == "function_call"
        if item["name"] in LOADERS
    )
    return (*given, *_run_of(context).calls)


def _is_deferred(tool: AnyTool) -> bool:
    if isinstance(tool, HostedMCPTool):
        return bool(tool.tool_config.get("defer_loading"))
    return bool(getattr(tool, "defer_loading", False))


def _name(tool: AnyTool) -> str:
    if isinstance(tool, HostedMCPTool):
        return tool.tool_config["server_label"]
    return tool.qualified_name if isinstance(tool, FunctionTool) else tool.name


def _is_read_only(tool: FunctionTool) -> bool:
    return bool(tool._mcp_annotations and tool._mcp_annotations.read_only_hint)


def _key(tool: AnyTool) -> Hashable:
    if not isinstance(tool, FunctionTool):
        return _name(tool)
    return (
        tool.name,
        tool.description,
        tool._tool_namespace,
        tool._mcp_tool_binding,
        _is_read_only(tool),
    )


def _describe(tool: AnyTool) -> Tool:
    if not isinstance(tool, FunctionTool):
        return base.provider_tool(_name(tool))
    server, remote = (tool._mcp_tool_binding or ("", ""))[:2]
    return base.agent_tool(
        _name(tool),
        tool.description,
        tool.params_json_schema,
        _is_read_only(tool),
        category=tool._tool_namespace or "",
        # A server without a name goes by its command or URL, which may hold a secret.
        server="mcp" if ":" in server else server,
        remote_name=remote,
    )
