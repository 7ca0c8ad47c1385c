"""LangChain's tools, which are objects or a provider's own tables, as the gate reads them."""

from collections.abc import Hashable

from langchain.agents.middleware import tool_search
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from toolgate.adapters.base import require
from toolgate.adapters.tools import (
    agent_tool,
    hosted_server,
    provider_tool,
    remote_agent,
    schema_of,
)
from toolgate.core.tools.formats import built_in_tool
from toolgate.core.tools.tool import Json, Tool
from toolgate.protocol.messages import table

require("langchain", tool_search, "_OWN_TOOL")  # the key that marks ToolSearchMiddleware's tools

AnyTool = BaseTool | Json

_REMOTE_AGENTS = ("start_async_task", "update_async_task")  # from deepagents


def as_definition(tool: Tool) -> BaseTool:
    """Make a LangChain tool that is only a definition. The middleware answers its calls."""
    return StructuredTool(name=tool.name, description=tool.description, args_schema=schema_of(tool))


def undeferred(tool: AnyTool) -> AnyTool:
    """Remove `defer_loading`, so that the model needn't search for a tool that it has loaded."""
    if isinstance(tool, BaseTool) and tool.extras and "defer_loading" in tool.extras:
        extras = {key: value for key, value in tool.extras.items() if key != "defer_loading"}
        return tool.model_copy(update={"extras": extras})
    return tool


def is_search(tool: AnyTool) -> bool:
    if isinstance(tool, dict):
        return str(tool.get("type")).startswith("tool_search")
    return bool(tool.metadata and tool.metadata.get(tool_search._OWN_TOOL))


def as_function(tool: AnyTool) -> AnyTool:
    """Make a function in a provider's format into a tool that `@writes` selects."""
    if isinstance(tool, BaseTool) or built_in_tool(tool):
        return tool
    return as_definition(Tool(name_of(tool), tool.get("function", tool).get("description") or ""))


def _origin(tool: BaseTool) -> tuple[str, bool]:
    """Return the name of the tool's MCP server, if it has one, and whether the tool only reads."""
    if not tool.metadata:
        return "", False
    mcp = table(tool.metadata.get("mcp"))
    hints = table(table(mcp.get("tool")).get("annotations")) or tool.metadata
    read_only = True in (hints.get("read_only_hint"), hints.get("readOnlyHint"))
    return table(mcp.get("server")).get("name", ""), read_only


def key_of(tool: AnyTool) -> Hashable:
    if isinstance(tool, dict):
        return name_of(tool), repr(tool.get("allowed_tools"))
    return tool.name, tool.description, _origin(tool)


def name_of(tool: AnyTool) -> str:
    if isinstance(tool, BaseTool):
        return tool.name
    if name := tool.get("function", tool).get("name"):
        return str(name)
    built_in = built_in_tool(tool)
    return built_in.name if built_in else next(iter(tool), "")


def describe(tool: AnyTool) -> Tool:
    if isinstance(tool, dict):
        if tool.get("type") in ("mcp", "mcp_toolset"):
            return hosted_server(name_of(tool), tool.get("allowed_tools"))
        return provider_tool(name_of(tool))
    schema: Json = convert_to_openai_tool(tool).get("function", {}).get("parameters", {})
    if tool.name in _REMOTE_AGENTS:
        return remote_agent(tool.name, tool.description, schema)
    server, read_only = _origin(tool)
    return agent_tool(tool.name, tool.description, schema, read_only, server=server)
