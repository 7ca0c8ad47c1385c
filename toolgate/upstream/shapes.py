"""Checking a server's listed items, because clients refuse a whole list over one faulty item."""

import re
import warnings
from typing import Any, Literal
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Json
from toolgate.protocol.messages import table

_Type = Literal["object", "array", "string", "number", "integer", "boolean", "null"]
_DATA_KEYS = ("const", "default", "enum", "examples")  # what a schema holds here is no schema
# Syntax that other languages take in a regular expression, and JavaScript's Unicode mode doesn't.
_FOREIGN = re.compile(r"\(\?[^:=!<]|[*+?}]\+|\\[^\^$\\.*+?()\[\]{}|/bBdDsSwWfnrtvux\d]|\[\[:")


class _Icon(Struct, rename="camel"):
    src: str
    mime_type: str = ""
    sizes: list[str] = []
    theme: Literal["light", "dark"] = "light"


class _Item(Struct, rename="camel"):
    name: str
    title: str = ""
    description: str = ""
    icons: list[_Icon] = []
    meta: Json = msgspec.field(default_factory=dict, name="_meta")


class _Arguments(Struct):
    type: Literal["object"] = "object"
    properties: dict[str, Json] = {}
    required: list[str] = []


class _Output(Struct, rename="camel"):
    """Clients compile a tool's output schema as they list it, so all of it has to be sound."""

    type: _Type | list[_Type] = "object"
    properties: "dict[str, _Output | bool]" = {}
    required: list[str] = []
    items: "_Output | bool | list[_Output | bool]" = True
    additional_properties: "_Output | bool" = True
    any_of: "list[_Output | bool]" = []
    one_of: "list[_Output | bool]" = []
    all_of: "list[_Output | bool]" = []
    enum: list[Any] = []
    definitions: "dict[str, _Output | bool]" = {}
    defs: "dict[str, _Output | bool]" = msgspec.field(default_factory=dict, name="$defs")


class _Hints(Struct, rename="camel"):
    title: str = ""
    read_only_hint: bool = False
    destructive_hint: bool = False
    idempotent_hint: bool = False
    open_world_hint: bool = False


class _Execution(Struct, rename="camel"):
    task_support: Literal["forbidden", "optional", "required"] = "forbidden"


class _Tool(_Item):
    input_schema: _Arguments | None = None
    output_schema: _Output | None = None
    annotations: _Hints | None = None
    execution: _Execution | None = None


class _Argument(Struct):
    name: str
    description: str = ""
    required: bool = False


class _Prompt(_Item):
    arguments: list[_Argument] = []


class _Resource(_Item):
    mime_type: str = ""
    size: float = 0
    annotations: Json = {}


_SHAPES = {"tools": _Tool, "prompts": _Prompt, "resources": _Resource, "templates": _Resource}


def check_item(field: str, item: Json) -> Json:
    """Return a listed item in a form that every client takes. Raise if it is faulty."""
    item = _without_nulls(item)
    if isinstance(item.get("annotations"), dict):
        item["annotations"] = _without_nulls(item["annotations"])
    if isinstance(item.get("arguments"), list):
        item["arguments"] = [_without_nulls(table(each)) for each in item["arguments"]]
    for key in ("inputSchema", "outputSchema"):
        if isinstance(item.get(key), dict):
            item[key] = _without_boolean_schemas(item[key])
    try:
        msgspec.convert(item, _SHAPES[field])
        if "outputSchema" in item:
            item["outputSchema"] = _compilable(item["outputSchema"], item["outputSchema"])
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$.")
        raise ToolgateError(f"{where.rstrip('`')} is faulty: {problem}.") from None
    except RecursionError:
        raise ToolgateError("It is nested too deeply.") from None
    return item


def _without_nulls(item: Json) -> Json:
    """Drop the null fields, which servers in some languages write for absent ones."""
    return {key: value for key, value in item.items() if value is not None}


def _without_boolean_schemas(schema: Json) -> Json:
    """Replace the properties `true` and `false`, which older clients refuse, with objects."""
    schema = _without_nulls(schema)
    if isinstance(properties := schema.get("properties"), dict):
        schema["properties"] = {
            name: {} if each is True else {"not": {}} if each is False else each
            for name, each in properties.items()
        }
    return schema


def _compilable(part: Any, schema: Any) -> Any:
    """Return a part of an output schema, without the patterns that a client may fail to compile.

    Without a pattern, a client only checks less. A reference that leads nowhere is a fault.
    """
    if isinstance(part, list):
        return [_compilable(each, schema) for each in part]
    if not isinstance(part, dict):
        return part
    schema = part if "$id" in part else schema
    if isinstance(reference := part.get("$ref"), str) and not _resolves(reference, schema):
        raise ToolgateError(f"outputSchema is faulty: it has no {reference}.")
    return {
        key: each if key in _DATA_KEYS else _compilable(each, schema)
        for key, each in part.items()
        if key != "pattern" or not isinstance(each, str) or _is_portable(each)
    }


def _resolves(reference: str, target: Any) -> bool:
    """Say whether a reference leads somewhere.

    Only a pointer into the schema itself is followed.
    """
    for step in unquote(reference).split("/")[1:] if reference.startswith("#/") else ():
        if isinstance(target, list):
            target = {str(at): each for at, each in enumerate(target)}
        target = table(target).get(step.replace("~1", "/").replace("~0", "~"))
    return target is not None


def _is_portable(pattern: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, OverflowError):
        return False
    # An escaped backslash or plus sign would be taken for the start of other syntax.
    return not _FOREIGN.search(re.sub(r"\\[\\+]", "x", pattern))
