"""Helpers for reading and writing the entries of servers, which all hosts share."""

import glob
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import VARIABLE, Server, escape, with_texts
from toolgate.core.tools.tool import Json

T = TypeVar("T")


class Stays(ToolgateError):
    """Why a server can't move. The message follows "NAME stays:"."""


def setting(entry: Json, key: str, kind: Any, default: T) -> T:
    try:
        value: T = default if entry.get(key) is None else msgspec.convert(entry[key], kind)
    except msgspec.ValidationError:
        raise Stays(f"its {key} has the wrong type") from None
    return value


def text(entry: Json, key: str) -> str:
    return setting(entry, key, str, "")


def texts(entry: Json, key: str) -> tuple[str, ...]:
    return tuple(map(str, setting(entry, key, list[str | int], list[str]())))


def named_texts(entry: Json, key: str) -> dict[str, str]:
    table = setting(entry, key, dict[str, str | int], dict[str, str]())
    return {name: str(value) for name, value in table.items()}


def filled(**settings: Any) -> Json:
    """The settings that have a value, as a parser would give them."""
    return {k: list(v) if isinstance(v, tuple) else v for k, v in settings.items() if v}


def from_references(server: Server, reference: str) -> Server:
    """`server` with a host's references written as toolgate's, and all other text as it is.

    The pattern `reference` has the groups `name` or `bare`, and may have `default`.
    """

    def respell(value: str) -> str:
        spelled, end = "", 0
        for found in re.finditer(reference, value):
            spelled += escape(value[end : found.start()])
            if spelled.endswith("$"):
                raise Stays("it has a $ right before a variable")
            parts = found.groupdict()
            spelled += own_reference(parts["name"] or parts["bare"], parts.get("default"))
            end = found.end()
        return spelled + escape(value[end:])

    return with_texts(server, respell)


def to_references(server: Server, spell: Callable[[str, str | None], str]) -> Server:
    """The inverse of `from_references`. `spell` takes a variable's name and its default."""
    return with_texts(
        server, lambda value: VARIABLE.sub(lambda at: at[1] or spell(at[2], at[3]), value)
    )


def own_reference(name: str, default: str | None = None) -> str:
    return f"${{{name}}}" if default is None else f"${{{name}:-{default}}}"


def exclusion(allowed: Iterable[str] | None, denied: Iterable[str]) -> tuple[str, ...]:
    """A server's `exclude` for a host's lists of exact names. Denial wins."""
    only = [] if allowed is None else ["*", *(f"!{glob.escape(name)}" for name in allowed)]
    return (*only, *map(glob.escape, denied))


def tool_lists(server: Server, tools: Iterable[str], allowed_key: str, denied_key: str) -> Json:
    """The inverse of `exclusion`. A glob becomes the names of the known `tools` that it holds."""
    names = [entry.strip().removeprefix("!") for entry in server.exclude]
    names = [*dict.fromkeys([*(name for name in names if not glob.has_magic(name)), *tools])]
    if "*" in server.exclude:
        return {allowed_key: [name for name in names if not server.excludes(name)]}
    return filled(**{denied_key: [name for name in names if server.excludes(name)]})


def same_program(one: Server, other: Server) -> bool:
    return (one.command, one.args, one.url) == (other.command, other.args, other.url)


def same_launch(one: Server, other: Server) -> bool:
    # Version 0.1.0 stored `${NAME}` for some variables that are now read as `${NAME:-}`.
    one, other = (with_texts(s, lambda text: text.replace(":-}", "}")) for s in (one, other))
    return same_program(one, other) and all(
        getattr(one, key) == getattr(other, key) for key in ("env", "cwd", "headers", "accounts")
    )


def supplied(server: Server, variables: Mapping[str, str]) -> Server:
    """`server` with the variables that its host sets, which this shell does not have."""
    values = {name: escape(value) for name, value in variables.items()}
    filled = with_texts(
        server, lambda text: VARIABLE.sub(lambda at: values.get(at[2], at[0]), text)
    )
    return replace(filled, env=values | filled.env) if filled.command else filled
