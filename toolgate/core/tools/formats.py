"""Tool definitions in the form that each model provider's API takes."""

import re
from typing import Literal, NamedTuple

from toolgate.core.errors import unknown
from toolgate.core.tools.definitions import SCHEMA_KEYS
from toolgate.core.tools.schemas import portable_schema, with_keys
from toolgate.core.tools.tool import Json, Tool

Format = Literal["openai", "openai-responses", "anthropic", "gemini", "mcp"]

LOWEST_LIMIT = 128


class _Api(NamedTuple):
    schema_key: str
    max_tools: int | None = None  # in one request
    fields: str = ""  # the optional fields that it knows
    callers: str = ""  # a pattern for the values of `allowed_callers` that it knows


_APIS = {
    "openai": _Api("parameters", LOWEST_LIMIT, "strict"),
    "openai-responses": _Api(
        "parameters",
        LOWEST_LIMIT,
        "strict allowed_callers async defer_loading output_schema",
        "direct|programmatic",
    ),
    "anthropic": _Api(
        "input_schema",
        None,
        "strict allowed_callers cache_control defer_loading eager_input_streaming input_examples",
        r"direct|code_execution_\d+",
    ),
    # `parameters` takes only a subset of OpenAPI, and fails on keywords such as `const`.
    "gemini": _Api("parameters_json_schema", 512, "behavior response response_json_schema"),
    "mcp": _Api("inputSchema"),
}

_ANTHROPIC_TYPE = re.compile(r"_\d{8}$|(?<=^mcp)_toolset$")
# Gemini's built-in tools have no type. Each is one key, in snake case or in camel case.
_GEMINI_KEY = re.compile(
    "google_?(search(_?retrieval)?|maps)|url_?context|code_?execution|computer_?use"
    "|(file|enterprise_?web)_?search|retrieval",
    re.IGNORECASE,
)


def max_tools(format: Format) -> int | None:
    """Say how many tools one request in that format may hold."""
    if format not in _APIS:
        raise unknown("format", str(format), _APIS)
    return _APIS[format].max_tools


def definition(tool: Tool, format: Format) -> Json | None:
    """Return the tool as that API takes it, or None for a built-in tool of another provider."""
    if is_built_in(tool):
        return tool.extra if format == _format_of(tool.extra) else None
    if format == "mcp":
        listed = tool.definition()
        return listed | {"inputSchema": listed["inputSchema"] | {"type": "object"}}
    api = _APIS[format]
    schema, renamed = portable_schema(tool.parameters or {})
    fields = {"name": tool.name, "description": tool.description, api.schema_key: schema}
    fields |= _known_fields(tool.extra, api, renamed)
    if format == "openai":
        return {"type": "function", "function": fields}
    if format == "openai-responses":
        # Unless told otherwise, this API makes a schema strict, and so every argument required.
        return {"type": "function", "strict": False} | fields
    return fields


def built_in_tool(given: Json) -> Tool | None:
    """Return a provider's own tool, such as `{"type": "bash_20250124", "name": "bash"}`."""
    if _is_geminis(given):
        return Tool(next(iter(given)), "", {}, extra=given)
    kind = given.get("type")
    if not isinstance(kind, str) or kind == "function" or given.keys() & SCHEMA_KEYS:
        return None
    inner = given["custom"] if isinstance(given.get("custom"), dict) else given
    named = (inner.get(key) for key in ("name", "server_label", "mcp_server_name"))
    name = next(filter(None, named), _ANTHROPIC_TYPE.sub("", kind))
    return Tool(str(name), str(inner.get("description") or ""), {}, extra=given)


def is_built_in(tool: Tool) -> bool:
    # parse_tool drops `type`, so no server's tool has it.
    return "type" in tool.extra or (tool.name in tool.extra and _is_geminis(tool.extra))


def _is_geminis(given: Json) -> bool:
    return len(given) == 1 and bool(_GEMINI_KEY.fullmatch(str(next(iter(given)))))


def _format_of(built_in: Json) -> Format:
    if _is_geminis(built_in):
        return "gemini"
    if _ANTHROPIC_TYPE.search(built_in["type"]) or built_in["type"].startswith("tool_search_tool_"):
        return "anthropic"
    return "openai" if "custom" in built_in else "openai-responses"


def _known_fields(extra: Json, api: _Api, renamed: dict[str, str]) -> Json:
    fields = {key: extra[key] for key in api.fields.split() if extra.get(key) is not None}
    callers = fields.get("allowed_callers")
    if isinstance(callers, list) and not all(re.fullmatch(api.callers, str(c)) for c in callers):
        del fields["allowed_callers"]
    if isinstance(examples := fields.get("input_examples"), list):
        fields["input_examples"] = [with_keys(e, renamed) for e in examples if isinstance(e, dict)]
    return fields
