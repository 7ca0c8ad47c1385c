"""A host's built-in tools: toolgate's table of them, joined with what the host reports."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from toolgate.core.tools.tool import Tool


class BuiltIn(NamedTuple):
    """What toolgate knows in advance about one built-in tool of a host."""

    group: str  # its built-in category
    common: str = ""
    tokens: int | None = None  # as measured in a tested version, until the host reports its own
    idle: bool = False  # only some models, accounts or settings have it
    deferred: bool = False
    plumbing: bool = False
    optional: bool = False  # few users have it, so it counts only once the host reports it
    formerly: str = ""  # its name in an earlier version of its host, by which rules still reach it


BuiltInTable = Mapping[str, BuiltIn]


def with_table(tool: Tool, table: BuiltInTable) -> Tool:
    """Return `tool` with what the table knows about it."""
    row = None if tool.server else table.get(tool.name)
    if row is None:
        return tool
    return replace(
        tool,
        group=row.group,
        common=row.common,
        tokens=row.tokens if tool.tokens is None else tool.tokens,
        deferred=row.deferred,
        plumbing=row.plumbing,
        aliases=(row.formerly,) if row.formerly else tool.aliases,
    )


def tools_in_host(table: BuiltInTable, reported: Iterable[Tool]) -> list[Tool]:
    """Return all tools of a host that is installed."""
    tools = {name: Tool(name, idle=row.idle) for name, row in table.items() if not row.optional}
    tools |= {tool.name: tool for tool in reported}
    return [with_table(tool, table) for tool in tools.values()]


def tools_named_by_table(table: BuiltInTable) -> list[Tool]:
    """Return the table's tools as names alone. Rules can name them before any host has them."""
    rows = {name: row._replace(tokens=None) for name, row in table.items()}
    return [with_table(Tool(name, idle=True), rows) for name in rows]
