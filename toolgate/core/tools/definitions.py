"""Tool definitions in MCP, OpenAI or Anthropic form, turned into Tools."""

import re
from typing import Any

from toolgate.core.errors import ToolgateError
from toolgate.core.text import one_line
from toolgate.core.tools.tool import Json, Tool

MAX_DEPTH = 100
MAX_TOOLS = 50_000
MAX_NAME = 256

_GEMINI_KEYS = ("parameters_json_schema", "parametersJsonSchema")
SCHEMA_KEYS = ("inputSchema", "input_schema", "parameters", *_GEMINI_KEYS)
_OWN_KEYS = {"name", "description", "type", *SCHEMA_KEYS}
# A name that read as a glob, a category or an exception could not be switched off by itself.
_SELECTOR_SYNTAX = re.compile(r"^[!@\s]|[*?\[]|\s$")


def check_count(tools: int) -> None:
    if tools > MAX_TOOLS:
        raise ToolgateError(f"{tools:,} tools are over the limit of {MAX_TOOLS:,}.")


def parse_tool(definition: Any, /, **origin: Any) -> Tool:
    """Make a Tool from a definition. `origin` gives its other fields, and may rename it."""
    if isinstance(definition, dict) and isinstance(definition.get("function"), dict):
        definition = definition["function"]
    given = definition_name(definition)
    description = definition.get("description") or ""
    schema: Any = next((definition[key] for key in SCHEMA_KEYS if definition.get(key)), {})
    if not isinstance(description, str) or not isinstance(schema, dict):
        raise ToolgateError(f"Tool '{given}' needs text as description and an object as schema.")
    if _too_deep(definition):
        raise ToolgateError(f"Tool '{given}' nests deeper than the limit of {MAX_DEPTH} levels.")
    extra = {key: value for key, value in definition.items() if key not in _OWN_KEYS}
    hints = extra["annotations"] if isinstance(extra.get("annotations"), dict) else {}
    title = extra.get("title") or hints.get("title")
    fields: Json = {
        "name": given.strip(),
        "display_name": title if isinstance(title, str) else "",
        "safe_by_default": hints.get("readOnlyHint") is True,
    } | origin
    check_name(fields["name"])
    return Tool(description=description, parameters=schema, extra=extra, **fields)


def definition_name(definition: Any) -> str:
    name = definition.get("name") if isinstance(definition, dict) else None
    if not isinstance(name, str) or not name.strip():
        raise ToolgateError('A tool definition must be an object with a "name".')
    return name


def check_name(name: str, kind: str = "tool") -> None:
    if not 0 < len(name) <= MAX_NAME or not name.isprintable() or _SELECTOR_SYNTAX.search(name):
        raise ToolgateError(
            f"'{one_line(name, 60)}' can't name a {kind}: use 1 to {MAX_NAME} printable"
            " characters, without * ? [ and without ! or @ at the start."
        )


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True
