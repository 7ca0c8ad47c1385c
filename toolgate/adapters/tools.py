"""A framework's tools as the rules know them, and the gate's own tools as a framework gets them."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from toolgate.adapters.history import LOADERS
from toolgate.core.rules.layers import TOP
from toolgate.core.rules.overlap import contains, may_overlap
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.selectors import ALL, is_exception, selector_of
from toolgate.core.servers import safe_name
from toolgate.core.tools.naming import as_called, server_tool
from toolgate.core.tools.schemas import portable_schema
from toolgate.core.tools.tool import CONNECTOR, Json, Tool
from toolgate.library.result import Result
from toolgate.protocol.messages import table

_REACHES = "reaches"  # in `Tool.extra`: selectors for the tools behind it, which the gate can't see


def agent_tool(
    name: str,
    description: str | None,
    schema: Json,
    read_only: bool = False,
    category: str = "",
    server: str = "",
    bare_name: str = "",
) -> Tool:
    """Return a framework's tool. Rules know an MCP server's as `SERVER__tool`, as in every host.

    `bare_name` is its name before any prefix or namespace, and rules match that too.
    """
    about, category = description or "", category and safe_name(category)
    tool = Tool(name, about, schema, category=category, safe_by_default=read_only, kind="catalog")
    if server:
        listed = {"name": bare_name or name, "description": about, "inputSchema": schema}
        hints = {"annotations": {"readOnlyHint": read_only}}
        tool = as_called(server_tool(safe_name(server), listed | hints), name)
    return also_called(tool, bare_name)


def also_called(tool: Tool, name: str) -> Tool:
    """Return the tool with one more name for rules to match."""
    return tool if name in ("", tool.name) else replace(tool, aliases=(*tool.aliases, name))


def provider_tool(name: str) -> Tool:
    """Return a tool that the model's provider defines.

    It has no schema to save, so it is on or off.
    """
    return Tool(name)


def hosted_server(name: str, allowed: Any, *aliases: str) -> Tool:
    """Return an MCP server that the provider calls.

    `allowed` is its filter, as the provider takes it.
    """
    server = safe_name(name)
    names = allowed.get("tool_names") if isinstance(allowed, dict) else allowed
    reaches = [f"{server}__*"]
    if names:
        reaches = [spelling for each in names for spelling in (f"{server}__{each}", each)]
    return Tool(name, category=CONNECTOR + server, aliases=aliases, extra={_REACHES: reaches})


def remote_agent(name: str, description: str, schema: Json) -> Tool:
    """Return a tool that gives work to an agent in another process, which may have any tool."""
    return Tool(name, description, schema, kind="catalog", extra={_REACHES: [ALL]})


def is_route(tool: Tool) -> bool:
    """Say whether other tools are behind this one, where the gate can't see them."""
    return _REACHES in tool.extra


def may_reach(route: Tool, entry: str, policy: Policy) -> bool:
    """Say whether an entry may select one of the tools behind a route."""
    selector, known = selector_of(entry), policy.inventory
    return any(may_overlap(selector, each, known) for each in _reached(route))


def rule_behind(route: Tool, policy: Policy) -> str | None:
    """Return the entry that switches off a tool which may be behind the route, if there is one."""
    known, layers = policy.inventory, policy.rules.layers
    for source, layer in layers.items():
        entries = layer.user_disabled or ()
        if source == TOP:  # what another layer switches on again is no longer off
            lifts = [entry for each in layers.values() for entry in each.user_enabled or ()]
            if not any(map(is_exception, lifts)):
                lifted = set(map(selector_of, lifts))
                entries = tuple(entry for entry in entries if selector_of(entry) not in lifted)
        for entry in reversed(entries):
            selector = selector_of(entry)
            if not is_exception(entry):
                if may_reach(route, entry, policy):
                    return entry
            elif route.name in known.select(selector) or all(
                contains(selector, each, known) for each in _reached(route)
            ):
                break
    return None


def _reached(route: Tool) -> Iterable[str]:
    return map(selector_of, route.extra[_REACHES])


def schema_of(tool: Tool) -> Json:
    """Return the schema to send for one of the gate's own tools."""
    schema = tool.parameters or {}
    return schema if tool.name in LOADERS else portable_schema(schema)[0]


def images_in(result: Result) -> list[tuple[str, str]]:
    """Return the media type and base64 data of each image in a server's result."""
    content = table(result.value).get("content")
    return [
        (part["mimeType"], part["data"])
        for part in map(table, content if isinstance(content, list) else ())
        if part.get("type") == "image" and part.keys() >= {"mimeType", "data"}
    ]
