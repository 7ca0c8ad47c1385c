"""The definitions of the loader tools. Every byte here is sent with every request."""

from toolgate.core.tools.tool import Json, Tool

DEFAULT_LIMIT = 10
MAX_LIMIT = 50

INSTRUCTIONS = {
    "gate": (
        "Not every tool is loaded. Before you conclude that you lack a tool, call gate_tools with"
        " a query, or with the tools or categories to activate. Categories:"
    ),
    "catalog": (
        "Not every tool is loaded. Find tools with tool_catalog_search, load their category with"
        " tool_catalog_load, and unload what you no longer need with tool_catalog_unload."
        " Categories:"
    ),
}

_TEXT = {"type": "string"}


def gate_tools(index: str, grants: bool) -> Tool:
    does = "Find and load more tools" if grants else "Find more tools and get their schemas"
    return _loader(
        "gate_tools",
        f"{does}. Try it before concluding that a tool is missing. Available: {index}.",
        {
            "query": _TEXT | {"description": "What you need, in a few words; * lists all"},
            "activate": {"type": "array", "items": _TEXT, "description": "Tool or category names"},
            "limit": {"type": "integer", "minimum": 1, "maximum": MAX_LIMIT},
        },
    )


def catalog_tools() -> list[Tool]:
    return [
        _loader(
            "tool_catalog_search",
            "Search the tools that can be loaded. With a category alone, lists its tools; with"
            " neither argument, lists the categories.",
            {"query": _TEXT, "category": _TEXT},
        ),
        _loader(
            "tool_catalog_load",
            "Load a category's tools, so that you can call them.",
            {"category": _TEXT},
            required=["category"],
        ),
        _loader(
            "tool_catalog_unload",
            "Unload a category that you no longer need.",
            {"category": _TEXT},
            required=["category"],
        ),
    ]


def _loader(name: str, description: str, properties: Json, **schema: list[str]) -> Tool:
    return Tool(
        name,
        description,
        {"type": "object", "properties": properties, **schema},
        safe_by_default=True,
        kind="always",
        extra={"annotations": {"readOnlyHint": True}},
    )
