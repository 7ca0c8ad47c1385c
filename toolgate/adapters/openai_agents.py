"""The gate for the OpenAI Agents SDK: `gate_agent(agent, gate)`.

A tool's `is_enabled` callback reaches neither the tools of MCP servers nor hosted ones, so the
gate sits where the runner collects them all before each request.
"""

import inspect
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    HostedMCPTool,
    ProgrammaticToolCallingTool,
    RunConfig,
    RunContextWrapper,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolOutputImage,
    ToolOutputText,
    ToolSearchTool,
)
from agents import Tool as AnyTool
from agents.tool_context import ToolContext

from toolgate.adapters import openai_runner as runner
from toolgate.adapters.base import Adapter, Turn, room_for
from toolgate.adapters.history import LOADERS, History, ModelCall, as_call, join
from toolgate.adapters.tools import (
    agent_tool,
    hosted_server,
    images_in,
    provider_tool,
    schema_of,
)
from toolgate.core.errors import ToolgateError
from toolgate.core.session.session import refusal_of
from toolgate.core.tools.tool import Tool
from toolgate.library.gate import Gate

Context = RunContextWrapper[Any]


def gate_agent(agent: Agent[Any], gate: Gate) -> None:
    """Put the agent's tools and MCP servers behind a gate. Its clones have the gate too."""
    adapter = Adapter(gate, _key, _describe)
    adapter.report([tool for tool in agent.tools if not isinstance(tool, ToolSearchTool)])
    ungated: type[Agent[Any]] = getattr(agent, "_ungated_class", type(agent))

    async def get_all_tools(self: Agent[Any], run_context: Context) -> list[AnyTool]:
        """List all that aren't off, as restoring a saved run needs. The runner gets fewer."""
        turn, _ = await _start_turn(self, run_context, _Run(adapter))
        return [_runnable(tool, turn, run_context) for tool in turn.everything()]

    # In place, because other agents may already hand off to this one. A saved run knows its
    # agents by the name of their class, so that stays the same.
    members = {
        "get_all_tools": get_all_tools,
        "_ungated_class": ungated,
        "_toolgate_adapter": adapter,
        "__module__": ungated.__module__,
        "__qualname__": ungated.__qualname__,
    }
    agent.__class__ = type(ungated.__name__, (ungated,), members)


def explain_refusals(config: RunConfig | None = None) -> RunConfig:
    """Return a run config under which a call of a name that no tool has doesn't end the run."""
    return replace(config or RunConfig(), tool_not_found_behavior="return_error_to_model")


class _Refusal(str):
    """What the model is told in place of a tool's result."""


@dataclass
class _Run:
    """What one run has done so far. A context can't hold this, since a program may reuse one."""

    adapter: Adapter[AnyTool] | None  # that of the last gated agent, here or in the run around it
    model: object = None  # that of the run's config
    conversation: object = field(default_factory=object)
    calls: History = ()
    turn: Turn[AnyTool] | None = None
    context: Context | None = None

    def __deepcopy__(self, memo: object) -> "_Run":
        return self  # a copy of a paused run only reads it, and a gate can't be copied


# Tasks inherit it, so a run that starts inside a tool finds the run around it.
_current: ContextVar[_Run | None] = ContextVar("toolgate", default=None)


@contextmanager
def _new_run(agent: Agent[Any], config: Any) -> Iterator[None]:
    outer = _current.get()
    adapter = _own_adapter(agent) or (outer.adapter if outer else None)
    token = _current.set(_Run(adapter, getattr(config, "model", None)))
    try:
        yield
    finally:
        _current.reset(token)


@runner.when_running
async def _run(original: Any, self: Any, starting_agent: Any, *args: Any, **options: Any) -> Any:
    with _new_run(starting_agent, options.get("run_config")):
        return await original(self, starting_agent, *args, **options)


@runner.when_streaming
def _stream(original: Any, self: Any, starting_agent: Any, *args: Any, **options: Any) -> Any:
    with _new_run(starting_agent, options.get("run_config")):
        return original(self, starting_agent, *args, **options)


def _own_adapter(agent: Agent[Any]) -> Adapter[AnyTool] | None:
    return getattr(agent, "_toolgate_adapter", None)


async def _start_turn(
    agent: Agent[Any], context: Context, run: _Run
) -> tuple[Turn[AnyTool], list[AnyTool]]:
    """Return the gate for the run's next step, and the tools that the agent has without it."""
    ungated: type[Agent[Any]] = getattr(agent, "_ungated_class", type(agent))
    tools = await ungated.get_all_tools(agent, context)
    gated = [tool for tool in tools if not isinstance(tool, ToolSearchTool)]
    history = join((), [*_calls_in(context.turn_input), *run.calls])
    model = run.model or agent.model
    room = room_for(str(getattr(model, "model", model)), len(agent.handoffs))
    assert run.adapter, "Only a run with a gate gets here."
    has_loader = _own_adapter(agent) is not None
    run.turn = run.adapter.start_turn(run.conversation, gated, history, room, has_loader)
    run.context = context
    return run.turn, tools


@runner.when_collecting_for_a_request
async def _offer_active_tools(original: Any, agent: Agent[Any], context: Context) -> Any:
    if not (run := _gated_run(agent, context)):
        return await original(agent, context)
    turn, tools = await _start_turn(agent, context, run)
    special = [tool for tool in tools if not isinstance(tool, FunctionTool)]
    choice = agent.model_settings.tool_choice
    needed = [choice] if isinstance(choice, str) else []
    has_programs = any(isinstance(tool, ProgrammaticToolCallingTool) for tool in special)
    if has_programs:  # a program can't call the loader
        needed += [_name(tool) for tool in tools if "programmatic" in _callers(tool)]
    sent = [_runnable(tool, turn, context) for tool in turn.request(needed)]
    if any(map(_is_deferred, sent)):  # the SDK refuses a tool search with nothing to find
        sent += [tool for tool in special if isinstance(tool, ToolSearchTool)]
    return _without_orphans(sent) if has_programs else sent


@runner.when_collecting_to_resume
async def _offer_all_tools(original: Any, agent: Agent[Any], context: Context) -> Any:
    if (run := _current.get()) and (paused := getattr(context, "_toolgate_run", None)):
        run.adapter = paused.adapter
        run.conversation, run.calls = paused.conversation, paused.calls
    if not (run := _gated_run(agent, context)):
        return await original(agent, context)
    turn, tools = await _start_turn(agent, context, run)
    # Nothing is sent here. An open call of a function that is off needs it to get its refusal.
    off = [t for t in tools if isinstance(t, FunctionTool) and turn.is_off(t.qualified_name)]
    return [_runnable(tool, turn, context) for tool in (*turn.everything(), *off)]


def _gated_run(agent: Agent[Any], context: Context) -> _Run | None:
    """Return the current run if a gate applies: this agent's, or that of the agent before it."""
    run = _current.get() or _Run(None)
    run.adapter = _own_adapter(agent) or run.adapter
    if run.adapter is None:
        vars(context).pop("_toolgate_run", None)
        return None
    vars(context)["_toolgate_run"] = run  # `to_state` copies it, for the run that resumes this one
    return run


@runner.when_reading_an_answer
def _add_called_tools(original: Any, *, all_tools: list[AnyTool], **given: Any) -> Any:
    """Add the hidden tools that the model has called, so that they run or are refused."""
    run = _current.get()
    if not (run and (turn := run.turn) and run.context):
        return original(all_tools=all_tools, **given)
    calls = _calls_in([vars(item) for item in given["response"].output])
    run.calls, turn.history = join(run.calls, calls), join(turn.history, calls)
    hidden = {call.name for call in calls} - set(map(_name, all_tools))
    found = (turn.find(name) or turn.find_own(name) for name in hidden)
    added = [_runnable(t, turn, run.context) for t in found if isinstance(t, FunctionTool | Tool)]
    answer = original(all_tools=[*all_tools, *added], **given)
    # These take no guardrail, and the SDK has no way to refuse them and go on.
    for tool in (
        *(each.shell_tool for each in answer.shell_calls),
        *(each.local_shell_tool for each in answer.local_shell_calls),
        *(each.apply_patch_tool for each in answer.apply_patch_calls),
        *(each.computer_tool for each in answer.computer_actions),
        *(each.custom_tool for each in answer.custom_tool_calls),
    ):
        if turn.is_off(tool.name):
            raise ToolgateError(f"{tool.name} was switched off before it could run.")
    return answer


@runner.when_looking_for_a_final_output
def _skip_the_gates_replies(original: Any, agent: Any, results: list[Any], context: Any) -> Any:
    if (run := _current.get()) and run.turn:
        results = [
            each
            for each in results
            if each.tool.name not in LOADERS and not isinstance(each.output, _Refusal)
        ]
    return original(agent, results, context)


def _runnable(tool: AnyTool | Tool, turn: Turn[AnyTool], context: Context) -> AnyTool:
    if isinstance(tool, Tool):
        return _own(tool, turn)
    return _guarded(tool, turn, context) if isinstance(tool, FunctionTool) else tool


def _guarded(tool: FunctionTool, turn: Turn[AnyTool], context: Context) -> FunctionTool:
    """Return a copy that asks the gate again just before it runs, which is after any approval."""

    async def admit(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        # The runner makes this second check only for the very objects in `agent.tools`.
        check = tool.is_enabled
        enabled = check(context, data.agent) if callable(check) else check
        try:
            if not (await enabled if inspect.isawaitable(enabled) else enabled):
                raise ToolgateError(f"{tool.name} is disabled.")
            turn.admit(ModelCall(data.context.tool_call_id, tool.qualified_name))
        except ToolgateError as refusal:
            return ToolGuardrailFunctionOutput.reject_content(_Refusal(refusal))
        return ToolGuardrailFunctionOutput.allow()

    guardrails = [ToolInputGuardrail[Any](admit, "toolgate"), *(tool.tool_input_guardrails or ())]
    guarded = object.__new__(type(tool))  # copy.copy would rebuild the schema for every request
    vars(guarded).update(vars(tool), tool_input_guardrails=guardrails)
    if turn.has_loader:
        guarded.defer_loading = False
    if tool.needs_approval and turn.is_off(tool.qualified_name):
        # Nobody is asked about a call that is refused, and it stays refused without their answer.
        guarded.needs_approval = False
        guardrails.insert(0, _refusing(tool.qualified_name))
    return guarded


def _refusing(name: str) -> ToolInputGuardrail[Any]:
    refusal = ToolGuardrailFunctionOutput.reject_content(_Refusal(refusal_of(name)))
    return ToolInputGuardrail(lambda data: refusal, "toolgate")


def _own(tool: Tool, turn: Turn[AnyTool]) -> FunctionTool:
    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        result = await turn.arun(as_call(context.tool_call_id, tool.name, arguments), arguments)
        if turn.is_off(tool.name):
            return _Refusal(result.text)
        urls = [f"data:{kind};base64,{data}" for kind, data in images_in(result)]
        images = [ToolOutputImage(image_url=url) for url in urls]
        return [ToolOutputText(text=result.text), *images] if images else result.text

    schema = schema_of(tool)
    return FunctionTool(tool.name, tool.description, schema, invoke, strict_json_schema=False)


def _calls_in(items: list[Any]) -> list[ModelCall]:
    return [
        as_call(
            item["call_id"],
            ".".join(dict.fromkeys(filter(None, [item.get("namespace"), item["name"]]))),
            item["arguments"],
        )
        for item in items
        if isinstance(item, dict) and item.get("type") == "function_call"
    ]


def _option(tool: AnyTool, name: str) -> Any:
    """Return an option of a tool. A hosted tool keeps its options in a table."""
    return getattr(tool, name, None) or getattr(tool, "tool_config", {}).get(name)


def _is_deferred(tool: AnyTool) -> bool:
    return bool(_option(tool, "defer_loading"))


def _callers(tool: AnyTool) -> list[str]:
    return _option(tool, "allowed_callers") or ["direct"]


def _without_orphans(tools: list[AnyTool]) -> list[AnyTool]:
    """Drop what the SDK would refuse to send by itself.

    That is the tool for programs when a program has nothing to call, and the tools that only a
    program may call when there are no programs.
    """
    if not any(isinstance(tool, ProgrammaticToolCallingTool) for tool in tools):
        return [tool for tool in tools if "direct" in _callers(tool)]
    if any("programmatic" in _callers(tool) for tool in tools):
        return tools
    return [tool for tool in tools if not isinstance(tool, ProgrammaticToolCallingTool)]


def _name(tool: AnyTool) -> str:
    if isinstance(tool, HostedMCPTool):
        return tool.tool_config["server_label"]
    return tool.qualified_name if isinstance(tool, FunctionTool) else tool.name


def _key(tool: AnyTool) -> Hashable:
    if not isinstance(tool, FunctionTool):
        return _name(tool), repr(_option(tool, "allowed_tools"))
    return tool.qualified_name, tool.description, runner.server_of(tool), runner.is_read_only(tool)


def _describe(tool: AnyTool) -> Tool:
    name = _name(tool)
    if isinstance(tool, HostedMCPTool):
        return hosted_server(name, _option(tool, "allowed_tools"))
    if not isinstance(tool, FunctionTool):
        return provider_tool(name)
    namespace = name.removesuffix(tool.name).removesuffix(".")
    about, schema, read_only = tool.description, tool.params_json_schema, runner.is_read_only(tool)
    server, remote = runner.server_of(tool)
    return agent_tool(name, about, schema, read_only, namespace, server, remote or tool.name)
