"""What a tool's definition says about MCP Apps, in which a host shows a server's own view."""

from msgspec.structs import replace

from toolgate.core.tools.tool import Tool
from toolgate.protocol.messages import table

# Before `_meta.ui.resourceUri`, these keys of `_meta` named the view.
_OLDER_KEYS = ("ui/resourceUri", "openai/outputTemplate")


def is_for(caller: str, tool: Tool) -> bool:
    """Say whether the "model", or a view (the "app"), may call a tool."""
    if "_meta" not in tool.extra:
        return True
    visibility = table(table(tool.extra["_meta"]).get("ui")).get("visibility")
    return not isinstance(visibility, list) or caller in visibility


def view_of(tool: Tool) -> str:
    """Return the URI of the view that shows a tool's result, if it has one."""
    if "_meta" not in tool.extra:
        return ""
    meta = table(tool.extra["_meta"])
    named = (table(meta.get("ui")).get("resourceUri"), *map(meta.get, _OLDER_KEYS))
    return next((uri for uri in named if isinstance(uri, str)), "")


def with_view(tool: Tool, uri: str) -> Tool:
    """Return `tool` with its view under another URI."""
    meta = table(tool.extra.get("_meta"))
    meta = meta | {key: uri for key in _OLDER_KEYS if key in meta}
    if "resourceUri" in table(meta.get("ui")):
        meta["ui"] = meta["ui"] | {"resourceUri": uri}
    return replace(tool, extra=tool.extra | {"_meta": meta})
