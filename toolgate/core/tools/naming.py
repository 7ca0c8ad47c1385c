"""Names that every model provider accepts. A server's tool is `SERVER__tool`."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any
from zlib import crc32

from msgspec.structs import replace

from toolgate.core.tools.definitions import MAX_NAME, definition_name, parse_tool
from toolgate.core.tools.tool import CONNECTOR, Json, Tool

PROVIDER_LIMIT = 64

_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")
# OpenAI limits the characters and the length. Gemini also limits the first character.
_PORTABLE = re.compile(rf"[A-Za-z_][A-Za-z0-9_-]{{0,{PROVIDER_LIMIT - 1}}}")


def server_tool(server: str, definition: Any, account: str = "") -> Tool:
    """Return a tool from a server's tools/list, under its full name."""
    remote = definition_name(definition)
    prefixes = [f"{server}_{account}", server] if account else [server]
    spelled = [f"{prefix}__{remote}" for prefix in prefixes]
    name, *aliases = dict.fromkeys([*map(safe_spelling, spelled), *spelled])
    return parse_tool(
        definition,
        name=name,
        aliases=tuple(aliases),
        kind="catalog",
        category=CONNECTOR + server,
        server=server,
        account=account,
        remote_name=remote,
    )


def with_server_aliases(tool: Tool, servers: Iterable[str]) -> Tool:
    """Give a server's tool aliases, so that rules for the server's other names match it too."""
    others = tuple(name for name in dict.fromkeys(servers) if name != tool.server)
    if not others:
        return tool
    definition = {"name": tool.remote_name}
    twins = [server_tool(server, definition, tool.account) for server in others]
    aliases = (*tool.aliases, *(name for twin in twins for name in (twin.name, *twin.aliases)))
    return replace(tool, aliases=aliases, server_aliases=others)


def as_called(tool: Tool, name: str) -> Tool:
    """Rename a tool to its host's name for it. Rules and statistics keep toolgate's name."""
    if tool.name == name:
        return tool
    return replace(tool, name=name, listed_as=tool.own_name, aliases=(tool.name, *tool.aliases))


def label_of(tool: Tool) -> str:
    """Return the label of the server, or of the account, that a tool belongs to."""
    return f"{tool.server}:{tool.account}" if tool.account else tool.server


def safe_spelling(name: str) -> str:
    """Return a name as hosts pass it to a model."""
    return _UNSAFE.sub("_", name)


def connector_tool(category: str, definition: Json) -> Tool:
    """Return a tool that is given as part of `connector:NAME` or `connector:NAME:ACCOUNT`."""
    server, _, account = category.removeprefix(CONNECTOR).partition(":")
    flat = parse_tool(definition).definition()
    prefix = f"{server}_{account}__" if account else f"{server}__"
    return server_tool(server, flat | {"name": flat["name"].removeprefix(prefix)}, account)


def distinct(tools: Sequence[Tool]) -> list[Tool]:
    """Add a checksum to the names that several servers' tools share."""
    uses = Counter([tool.name for tool in tools])
    if len(uses) == len(tools):
        return list(tools)
    return [_hashed(tool, MAX_NAME) if uses[tool.name] > 1 else tool for tool in tools]


def shortened(tools: Sequence[Tool], limit: int) -> list[Tool]:
    """Shorten the names that are longer than a host's limit."""
    return [
        replace(_hashed(tool, limit), listed_as=tool.name) if len(tool.name) > limit else tool
        for tool in tools
    ]


def portable(tool: Tool) -> Tool:
    """Return the tool under a name that every provider accepts.

    Rules still match the name it had.
    """
    return as_called(tool, portable_name(tool.name))


def portable_name(name: str) -> str:
    return name if _PORTABLE.fullmatch(name) else with_checksum(name)


def with_checksum(name: str) -> str:
    """Return a safe spelling that depends on this name alone, so that no later tool takes it."""
    stem = "_".join(filter(None, _UNSAFE.split(name)))
    stem = stem if _PORTABLE.match(stem) else f"_{stem}"
    return f"{stem[: PROVIDER_LIMIT - 9]}_{crc32(name.encode(errors='replace')):08x}"


def _hashed(tool: Tool, limit: int) -> Tool:
    """Rename a tool with a checksum. Its full name stays as an alias, so rules still match it."""
    origin = "\0".join((tool.server, tool.account, tool.remote_name))
    name = f"{tool.name[: limit - 9]}_{crc32(origin.encode()):08x}"
    return replace(tool, name=name, aliases=(tool.name, *tool.aliases))
