"""Reading a server's lists into its catalog."""

from typing import Any

from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import MAX_SECONDS, Endpoint
from toolgate.core.text import one_line
from toolgate.core.tools.definitions import MAX_TOOLS
from toolgate.core.tools.naming import server_tool
from toolgate.core.tools.tool import Json, Tool
from toolgate.protocol import messages
from toolgate.protocol.messages import RpcError, encode, plain, table
from toolgate.protocol.peer import Failure
from toolgate.store.server_catalogs import ServerCatalog
from toolgate.upstream.connection import ServerConnection
from toolgate.upstream.shapes import check_item

MAX_PAGES = 2_000
MAX_BYTES = messages.MAX_MESSAGE // 4  # of one list, over all its pages


# For each kind of list: the catalog's fields, with the method, key and identity of their items.
_LISTS = {
    "tools": {"tools": ("tools/list", "tools", "name")},
    "prompts": {"prompts": ("prompts/list", "prompts", "name")},
    "resources": {
        "resources": ("resources/list", "resources", "uri"),
        "templates": ("resources/templates/list", "resourceTemplates", "uriTemplate"),
    },
}


async def fetch(
    connection: ServerConnection, endpoint: Endpoint, kind: str, old: ServerCatalog
) -> Json:
    """Fetch one kind of list, and return the fields of the catalog that it fills."""
    fields: Json = {}
    lifetimes: list[float] = []
    lost: dict[str, str] = {}
    is_offered = kind == "tools" or kind in connection.capabilities
    before = {tool.remote_name: tool for tool in old.tools}
    for field, how in _LISTS[kind].items():
        fields[field] = []
        for item in await _fetch_pages(connection, *how, lifetimes) if is_offered else ():
            try:
                sound = check_item(field, item)
                fields[field].append(_tool(endpoint, sound, before) if kind == "tools" else sound)
            except ToolgateError as error:
                name, why = one_line(item[how[2]], 100), one_line(str(error), 200)
                connection.log.write(f"toolgate: left {name} out of its {kind}. {why}")
                lost[name] = why
    if kind == "tools":  # sorted, so that prompt caches hold
        fields["tools"].sort(key=lambda tool: tool.remote_name)
        fields["lost"] = lost
    others = {key: seconds for key, seconds in old.lifetimes.items() if key != kind}
    return fields | {"lifetimes": others | ({kind: min(lifetimes)} if lifetimes else {})}


def with_greeting(
    catalog: ServerCatalog, connection: ServerConnection, endpoint: Endpoint
) -> ServerCatalog:
    """Return `catalog` with the greeting's protocol version, capabilities and instructions."""
    is_newest = connection.was_probed or connection.stateless
    # The first version of the protocol has completions, but no capability that declares them.
    if connection.protocol == messages.HANDSHAKES[-1]:
        connection.capabilities.setdefault("completions", {})
    hide_in = connection.log.secrets.hide_in_listing
    return replace(
        catalog,
        fingerprint=endpoint.fingerprint,
        protocol=connection.protocol if is_newest else catalog.protocol,
        capabilities=hide_in(connection.capabilities),
        instructions=hide_in(connection.instructions),
    )


async def _fetch_pages(
    connection: ServerConnection, method: str, key: str, identity: str, lifetimes: list[float]
) -> list[Json]:
    """Fetch all pages of a list. Add to `lifetimes` the seconds for which each page holds."""
    items: dict[str, Json] = {}
    cursors: set[str] = set()
    params: Json = {}
    size = 0
    while True:
        try:
            data = encode(await connection.request(method, params, None))
        except RpcError as error:
            kind = method.partition("/")[0]
            if error.code == messages.METHOD_NOT_FOUND or kind not in connection.capabilities:
                return list(items.values())
            raise Failure(f"refused to list its {kind}: {error}") from None
        size += len(data)
        if size > MAX_BYTES:
            raise Failure(f"lists {key} over the limit of {MAX_BYTES // 2**20} MB")
        try:
            page = connection.log.secrets.hide_in_listing(messages.decode(data))
        except (ValueError, RecursionError):
            raise Failure(f"lists {key} that can't be read") from None
        for item in page[key] if isinstance(page.get(key), list) else ():
            if isinstance(name := table(item).get(identity), str):
                items.setdefault(name, item)
        if isinstance(lifetime := page.get("ttlMs"), int | float):
            lifetimes.append(min(max(lifetime, 0), MAX_SECONDS * 1000) / 1000)
        cursor = page.get("nextCursor")
        if len(items) > MAX_TOOLS or len(cursors) >= MAX_PAGES:
            raise Failure(f"lists {key} over the limit of {MAX_TOOLS:,}, or {MAX_PAGES:,} pages")
        if not isinstance(cursor, str) or cursor in cursors:
            return list(items.values())
        cursors.add(cursor)
        params = {"cursor": cursor}


def _tool(endpoint: Endpoint, definition: Json, before: dict[str, Tool]) -> Tool:
    """Make a Tool. One that means the same as before stays as it was, so prompt caches hold."""
    known = before.get(definition["name"])
    if known and known.definition() == definition | {"name": known.name}:
        return known
    tool = server_tool(endpoint.name, definition, endpoint.account)
    return known if known and _comparable(known) == _comparable(tool) else tool


def _comparable(tool: Tool) -> Any:
    return _unordered(plain(tool.definition()))


def _unordered(value: Any, key: str = "") -> Any:
    """Sort the lists in a schema that servers make from sets, since their order varies."""
    if isinstance(value, dict):
        return {name: _unordered(each, name) for name, each in value.items()}
    if key == "default" and isinstance(value, str):
        return sorted(value.split(","))
    if isinstance(value, list):
        items = list(map(_unordered, value))
        return sorted(items, key=repr) if key in ("default", "enum", "required") else items
    return value
