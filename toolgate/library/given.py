"""Whatever a program passes as a tool, made into a Tool."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from inspect import iscoroutinefunction
from typing import Any

from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.tools.definitions import check_name, parse_tool
from toolgate.core.tools.formats import built_in_tool
from toolgate.core.tools.tool import Json, Tool

Given = Tool | Json | Callable[..., Any]
Dispatch = Callable[[str, Json], Any]


def as_tool(given: Given, dispatch: Dispatch | None = None) -> Tool:
    """Make a Tool. If it has no handler of its own, `dispatch` runs it by name."""
    if isinstance(given, Mapping):
        tool = built_in_tool(dict(given)) or parse_tool(dict(given))
    elif isinstance(given, Tool) and (given.parameters is not None or not given.handler):
        tool = replace(given, parameters=given.parameters or {})
    else:
        from toolgate.library.functions import function_tool  # pydantic is slow to import

        if isinstance(given, Tool):
            made = function_tool(given.handler or given)  # type: ignore[arg-type]
            about = given.description or made.description
            tool = replace(
                given, description=about, parameters=made.parameters, handler=made.handler
            )
        else:
            tool = function_tool(given)
    check_name(tool.name)
    if tool.handler or not dispatch:
        return tool
    run = _adispatch if iscoroutinefunction(dispatch) else _dispatch
    return replace(tool, handler=partial(run, dispatch, tool.name))


def by_name(tools: Iterable[Tool], taken: Mapping[str, Tool]) -> dict[str, Tool]:
    """Index tools by name. Raise for a name that is there twice, or that is taken."""
    named: dict[str, Tool] = {}
    for tool in tools:
        if tool.name in defaults.LOADERS:
            raise ToolgateError(f"'{tool.name}' is the name of a loader tool. Choose another.")
        if other := named.get(tool.name) or taken.get(tool.name):
            where = f" in {other.category}" if other.category else ""
            raise ToolgateError(f"The tool '{tool.name}' is already registered{where}.")
        named[tool.name] = tool
    return named


def _dispatch(dispatch: Dispatch, name: str, /, **arguments: Any) -> Any:
    return dispatch(name, arguments)


async def _adispatch(dispatch: Dispatch, name: str, /, **arguments: Any) -> Any:
    return await dispatch(name, arguments)
