"""Reading a server's lists into its catalog."""

from typing import Any

from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import Endpoint
from toolgate.core.tools.definitions import MAX_TOOLS
from toolgate.core.tools.naming import server_tool
from toolgate.core.tools.tool import Json, Tool
from toolgate.protocol import messages
from toolgate.protocol.messages import RpcError, encode, plain, table
from toolgate.protocol.peer import Failure
from toolgate.store.server_catalogs import ServerCatalog
from toolgate.upstream.connection import Connection

KINDS = ("tools", "prompts", "resources")
MAX_PAGES = 2_000
MAX_BYTES = messages.MAX_MESSAGE // 4  # of one list, over all its pages


async def fetch(connection: Connection, endpoint: Endpoint, kind: str, old: ServerCatalog) -> Json:
    """The fields of the catalog that one of KINDS fills."""
    if kind == "tools":
        listed = await _pages(connection, "tools/list", "tools", "name")
        return {"tools": _tools(connection, endpoint, listed, old.tools)}
    lists = {"prompts": ("prompts/list", "prompts", "name")}
    if kind == "resources":
        lists = {
            "resources": ("resources/list", "resources", "uri"),
            "templates": ("resources/templates/list", "resourceTemplates", "uriTemplate"),
        }
    offered = kind in connection.capabilities
    return {
        field: await _pages(connection, *how) if offered else [] for field, how in lists.items()
    }


def introduced(catalog: ServerCatalog, connection: Connection, endpoint: Endpoint) -> ServerCatalog:
    """`catalog` with what the server said of itself on opening."""
    hide_in = connection.log.secrets.hide_in_listing
    return replace(
        catalog,
        fingerprint=endpoint.fingerprint,
        protocol=connection.protocol,
        capabilities=hide_in(connection.capabilities),
        instructions=hide_in(connection.instructions),
    )


async def _pages(connection: Connection, method: str, key: str, identity: str) -> list[Json]:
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
        cursor = page.get("nextCursor")
        if len(items) > MAX_TOOLS or len(cursors) >= MAX_PAGES:
            raise Failure(f"lists {key} over the limit of {MAX_TOOLS:,}, or {MAX_PAGES:,} pages")
        if not isinstance(cursor, str) or cursor in cursors:
            return list(items.values())
        cursors.add(cursor)
        params = {"cursor": cursor}


def _tools(
    connection: Connection, endpoint: Endpoint, listed: list[Json], old: list[Tool]
) -> list[Tool]:
    """Sorted, and with the old bytes of a tool that means the same, so that prompt caches hold."""
    before = {tool.remote_name: tool for tool in old}
    tools = []
    for definition in sorted(listed, key=lambda each: str(each["name"])):
        known = before.get(definition["name"])
        if known and known.definition() == definition | {"name": known.name}:
            tools.append(known)
            continue
        try:
            tool = server_tool(endpoint.name, definition, endpoint.account)
        except ToolgateError as error:
            connection.log.write(f"toolgate: left out a tool. {error}")
            continue
        tools.append(known if known and _meaning(known) == _meaning(tool) else tool)
    return tools


def _meaning(tool: Tool) -> Any:
    return _unordered(plain(tool.definition()))


def _unordered(value: Any, key: str = "") -> Any:
    """Servers make some of a schema's lists from sets, whose order differs on each start."""
    if isinstance(value, dict):
        return {name: _unordered(each, name) for name, each in value.items()}
    if key == "default" and isinstance(value, str):
        return sorted(value.split(","))
    if isinstance(value, list):
        items = list(map(_unordered, value))
        return sorted(items, key=repr) if key in ("default", "enum", "required") else items
    return value
