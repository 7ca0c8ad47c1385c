"""The tools that a file of definitions adds to the known ones."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.config import check_category
from toolgate.core.text import fold
from toolgate.core.tools.definitions import check_count, check_name, parse_tool
from toolgate.core.tools.naming import connector_tool
from toolgate.core.tools.tool import CONNECTOR, Tool


def imported_tools(
    definitions: list[Any], category: str | None, known: Mapping[str, Tool]
) -> list[Tool]:
    """Return the definitions as host tools or, if a category is given, as catalog tools.

    With the category `connector:NAME`, they are named as that server's tools.
    """
    check_count(len(definitions))
    if category is not None:
        category = category.strip().removeprefix("@")
        check_name(category.removeprefix(CONNECTOR), "category")
    tools: dict[str, Tool] = {}
    for number, definition in enumerate(definitions, 1):
        try:
            tool = _tool(definition, category, known)
        except ToolgateError as error:
            raise ToolgateError(f"definition {number}: {error}") from None
        if tools.setdefault(tool.name, tool) != tool:
            raise ToolgateError(f"'{tool.name}' is defined twice, in different ways. Keep one.")
    return list(tools.values())


def _tool(definition: Any, category: str | None, known: Mapping[str, Tool]) -> Tool:
    if category is None:
        return parse_tool(definition)
    if category.startswith(CONNECTOR):
        return connector_tool(category, definition)
    check_category(category)
    tool = parse_tool(definition, kind="catalog", category=category)
    other = known.get(tool.name)
    taken = other and other.tokens is not None and fold(other.category) != fold(category)
    if taken or tool.name in defaults.PROTECTED:
        return replace(tool, name=f"{category}__{tool.name}", aliases=(tool.name,))
    return tool
