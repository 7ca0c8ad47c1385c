"""A last check of what LangChain sends and runs where the middleware isn't asked.

A middleware sees nothing of an agent that one of its tools runs, or of what a later middleware
adds. A callback sees both. It can't change a request, but it can stop one.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.tracers.context import register_configure_hook

from toolgate.adapters.langchain_tools import AnyTool
from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Json

FindOff = Callable[[list[AnyTool]], list[str]]


class Stopped(ToolgateError):
    """A tool that is off was about to be sent or run."""


class _Guard(BaseCallbackHandler):
    raise_error = run_inline = True
    ignore_llm = ignore_chain = ignore_retriever = ignore_retry = ignore_custom_event = True

    def __init__(self, find_off: FindOff, problem: str) -> None:
        self._find_off, self._problem = find_off, problem

    def on_chat_model_start(self, *args: Any, **given: Any) -> None:
        # `with_structured_output` sends its schema as a tool, which nothing runs.
        if not (given.get("options") or {}).get("ls_structured_output_format"):
            sent = (given.get("invocation_params") or {}).get("tools") or ()
            self._check([tool for entry in sent for tool in _tools_in(entry)])

    def on_tool_start(self, serialized: Json, *args: Any, **given: Any) -> None:
        name, about = serialized["name"], serialized.get("description") or ""
        tool = StructuredTool(
            name=name, description=about, args_schema={}, metadata=given.get("metadata")
        )
        self._check([tool])

    def _check(self, tools: list[AnyTool]) -> None:
        if off := self._find_off(tools):
            raise Stopped(self._problem.replace("NAMES", ", ".join(off)))


_guard: ContextVar[_Guard | None] = ContextVar("toolgate", default=None)
# Not inheritable, so that an inner agent's own gate takes the place of the outer one.
register_configure_hook(_guard, inheritable=False)


@contextmanager
def guarded(find_off: FindOff, problem: str) -> Iterator[None]:
    """Raise Stopped before a tool that is off is sent or run. `problem` has NAMES for those."""
    token = _guard.set(_Guard(find_off, problem))
    try:
        yield
    finally:
        _guard.reset(token)


def _tools_in(entry: Any) -> list[AnyTool]:
    """Return the tools in one entry of a request.

    Gemini has them in groups, and Bedrock in a wrapper.
    """
    if isinstance(entry, BaseTool):
        return [entry]
    if not isinstance(entry, dict):
        entry = entry.model_dump(exclude_none=True) if hasattr(entry, "model_dump") else {}
    if declared := entry.get("function_declarations"):
        return list(declared)
    return [entry.get("toolSpec", entry)] if entry else []
