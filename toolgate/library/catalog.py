"""A program's tools, in categories."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from msgspec.structs import replace

from toolgate.core.errors import ToolgateError, unknown
from toolgate.core.rules import defaults
from toolgate.core.rules.config import check_category
from toolgate.core.tables import spelling
from toolgate.core.tools.definitions import check_count, check_name
from toolgate.core.tools.naming import connector_tool
from toolgate.core.tools.tool import CONNECTOR, Tool
from toolgate.library.given import Dispatch, Given, as_tool, by_name

if TYPE_CHECKING:
    from toolgate.core.search.index import Index


class Catalog:
    """The tools that a model can load, by category. Gates also see what is registered later."""

    def __init__(self) -> None:
        self._tools: dict[str, Tool] = {}
        self._described: dict[str, str] = {}
        self._index: Index | None = None

    @property
    def tools(self) -> Mapping[str, Tool]:
        """The registered tools by name."""
        return self._tools

    @property
    def categories(self) -> Mapping[str, str]:
        """The registered categories, each with what the model is told about it."""
        return self._described

    def register_category(self, name: str, display_name: str = "", description: str = "") -> None:
        """Add a category, or describe a built-in one or a `connector:NAME`."""
        if name.startswith(CONNECTOR):
            check_name(name.removeprefix(CONNECTOR), "connector")
        else:
            check_category(name)
        if spelling(name, self._described):
            raise ToolgateError(f"The category '{name}' is already registered.")
        self._described[name] = " – ".join(filter(None, [display_name, description]))

    def register_tools(
        self, category: str, tools: Iterable[Given], handler: Dispatch | None = None
    ) -> None:
        """Add typed functions, Tools or definitions: all of them, or on an error none.

        `handler(name, arguments)`, sync or async, runs those that have no handler of their own.
        """
        known = defaults.CATEGORIES | self._described
        registered = category if category.startswith(CONNECTOR) else spelling(category, known)
        if registered is None:
            error = unknown("category", category, known)
            raise ToolgateError(f"{error} Add a new one with register_category.")
        added = by_name(
            (_in_category(as_tool(tool, handler), registered) for tool in tools), self._tools
        )
        check_count(len(self._tools) + len(added))
        self._tools.update(added)
        self._index = None

    def search(self, query: str, limit: int = 5, semantic: bool = False) -> list[Tool]:
        """Return the best matches, whatever a gate's rules say. `semantic` waits for the model."""
        from toolgate.core.search.index import Index

        index = self._index = self._index or Index(list(self._tools.values()))
        meaning = None
        if semantic:
            from toolgate.store.semantic import wait_until_ready

            meaning = wait_until_ready(list(self._tools.values()))
        return [match.tool for match in index.search(query, limit, meaning=meaning)]

    def resolve_tools(self, names: Iterable[str], include_connectors: bool = False) -> list[Tool]:
        """Return the named tools, in that order. Connectors are the user's MCP servers."""
        names = [names] if isinstance(names, str) else list(names)
        found = self._tools
        if include_connectors and (missing := [name for name in names if name not in found]):
            from toolgate.library.user_files import resolve_connectors

            found = resolve_connectors(missing) | found
        for name in names:
            if name not in found:
                raise unknown("tool", name, found)
        return [found[name] for name in names]


def _in_category(tool: Tool, category: str) -> Tool:
    if tool.server:  # already a connector's, whose main category is its server
        return tool
    if not category.startswith(CONNECTOR):
        return replace(tool, kind="catalog", category=category)
    named = connector_tool(category, tool.definition())
    return replace(named, handler=tool.handler, safe_by_default=tool.safe_by_default)
