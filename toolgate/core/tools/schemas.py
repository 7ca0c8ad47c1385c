"""A tool's JSON Schema, rewritten where OpenAI, Anthropic or Gemini would reject it.

One rejected schema fails the whole request. A schema that they all accept is left as it is.
"""

import re
from typing import Any
from urllib.parse import unquote

from toolgate.core.tools.naming import with_checksum
from toolgate.core.tools.tool import Json

MAX_REFERENCES = 100  # that are followed to find the top level's arguments

_COMBINERS = ("allOf", "anyOf", "oneOf")
_NOT_AT_THE_TOP = (*_COMBINERS, "$ref", "not", "enum", "const")

# The keywords whose value is one schema, a list of schemas, or schemas by name.
_ONE = {"items", "additionalProperties", "contains", "propertyNames", "not", "if", "then", "else"}
_LISTS = {*_COMBINERS, "prefixItems"}
_MAPS = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}

_ARGUMENT = re.compile(r"[A-Za-z0-9_.-]{1,64}")  # Anthropic's rule for the top-level properties
# References to the places that this module moves: top-level branches, tuples, renamed arguments.
_MOVED = re.compile(
    rf"#/(allOf|anyOf|oneOf)/|.*/items/\d|#/properties/(?!{_ARGUMENT.pattern}(/|$))"
)


def portable_schema(schema: Json) -> tuple[Json, dict[str, str]]:
    """Return the schema to send, and the name that is sent for each argument that needs another."""
    root = _merged(_Repair(schema).whole())
    renamed = {n: with_checksum(n) for n in root["properties"] if not _ARGUMENT.fullmatch(n)}
    if renamed:
        root["properties"] = with_keys(root["properties"], renamed)
        if "required" in root:
            root["required"] = [renamed.get(name, name) for name in root["required"]]
    return root, renamed


def with_keys(table: Json, renamed: dict[str, str]) -> Json:
    return {renamed.get(key, key): value for key, value in table.items()}


class _Repair:
    """Copies a schema in the form of draft 2020-12, against which Anthropic checks it."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self._moved: list[str] = []  # the references whose targets get a place in $defs

    def whole(self) -> Json:
        root: Json = self._node(self._root)
        for reference in self._moved:  # grows while it is read
            target = self._node(_target(self._root, reference))
            root.setdefault("$defs", {})[with_checksum(reference)] = target
        return root

    def _node(self, given: Any) -> Any:
        if not isinstance(given, dict):
            return given if isinstance(given, bool) else {}
        node = _modernised(given)
        for key, value in list(node.items()):
            if key in _ONE:
                node[key] = self._node(value)
            elif key in _MAPS:
                named = value.items() if isinstance(value, dict) else ()
                node[key] = {name: self._node(each) for name, each in named}
            elif key in _LISTS and value and isinstance(value, list):
                node[key] = [self._node(each) for each in value]
            elif key in _LISTS:
                del node[key]
        reference = node.get("$ref")
        if isinstance(reference, str) and re.match("#(/|$)", reference):
            if _target(self._root, reference) is None:
                del node["$ref"]
            elif _MOVED.match(reference):
                if reference not in self._moved:
                    self._moved.append(reference)
                node["$ref"] = f"#/$defs/{with_checksum(reference)}"
        return node


def _modernised(given: Json) -> Json:
    """Rewrite one level of a schema without the forms of older drafts and of OpenAPI."""
    node = {k: v for k, v in given.items() if v is not None or k in ("default", "const")}
    if isinstance(node.get("type"), str):
        node["type"] = node["type"].lower()
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node.pop("items")
    kinds = node["type"] if isinstance(node.get("type"), list) else [node.get("type")]
    if "array" in kinds:
        node.setdefault("items", {})  # OpenAI demands it
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(flag), bool) and node.pop(flag) and bound in node:
            node[flag] = node.pop(bound)
    listed = node["required"] if isinstance(node.get("required"), list) else None
    properties = node["properties"] if isinstance(node.get("properties"), dict) else {}
    flagged = [
        n for n, p in properties.items() if isinstance(p, dict) and p.get("required") is True
    ]
    if listed is None and not flagged:
        node.pop("required", None)
    else:
        names = (name for name in (*(listed or ()), *flagged) if isinstance(name, str))
        node["required"] = list(dict.fromkeys(names))
    return node


def _target(root: Json, reference: str) -> Any:
    """Return what a reference within the schema points to, or None."""
    node: Any = root
    for step in unquote(reference).split("/")[1:]:
        if isinstance(node, list):
            node = {str(at): each for at, each in enumerate(node)}
        key = step.replace("~1", "/").replace("~0", "~")
        node = node.get(key) if isinstance(node, dict) else None
    return node


def _merged(root: Json) -> Json:
    """Merge the top level into one plain object, with the arguments of all its branches."""
    flat: dict[str, Json] = {}

    def referenced(reference: str) -> Json:
        if reference not in flat:
            flat[reference] = {"properties": {}}  # what it adds where it refers to itself
            if len(flat) <= MAX_REFERENCES:
                flat[reference] = flattened(_target(root, reference))
        return flat[reference]

    def flattened(node: Any) -> Json:
        if not isinstance(node, dict):
            return {"properties": {}}
        own = {key: value for key, value in node.items() if key not in _NOT_AT_THE_TOP}
        own["properties"] = dict(own.get("properties", {}))
        parts = [flattened(each) for each in node.get("allOf", ())]
        if str(node.get("$ref")).startswith("#/"):
            parts.append(referenced(node["$ref"]))
        for key in ("anyOf", "oneOf"):
            if key in node:
                parts.append(_either([flattened(each) for each in node[key]]))
        for part in parts:
            _add(own, part)
        return own

    return {"type": "object"} | flattened(root) | {"type": "object"}


def _add(whole: Json, part: Json) -> None:
    """Add a schema that has to hold as well."""
    for name, schema in part["properties"].items():
        known = whole["properties"].setdefault(name, schema)
        if known != schema:
            whole["properties"][name] = {"allOf": [known, schema]}
    if required := [*whole.get("required", ()), *part.get("required", ())]:
        whole["required"] = list(dict.fromkeys(required))
    if about := [str(each["description"]) for each in (whole, part) if each.get("description")]:
        whole["description"] = " ".join(about)


def _either(branches: list[Json]) -> Json:
    """Merge alternative schemas into one object. Its description lists the alternatives."""
    choices: dict[str, list[Any]] = {}
    for branch in branches:
        for name, schema in branch["properties"].items():
            if schema not in choices.setdefault(name, []):
                choices[name].append(schema)
    needs = [branch.get("required", []) for branch in branches]
    merged: Json = {
        "properties": {n: c[0] if len(c) == 1 else {"anyOf": c} for n, c in choices.items()},
        "required": [name for name in needs[0] if all(name in each for each in needs)],
    }
    sets = dict.fromkeys(f"({', '.join(each)})" for each in needs)
    if all(needs) and len(sets) > 1:
        merged["description"] = f"Give one of these sets of arguments: {' or '.join(sets)}."
    return merged
