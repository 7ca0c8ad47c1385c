"""Tables that people write, read into typed structs with errors that name the key."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import msgspec

from toolgate.core.errors import ToolgateError, nearest
from toolgate.core.text import fold

S = TypeVar("S", bound=msgspec.Struct)
T = TypeVar("T")
KeyReader = Callable[[Any, str], Any]

_PLAIN_WORDS = {
    " | null": "",
    "`array | object`": "a list or a table",
    "`array`": "a list",
    "`object`": "a table",
    "`str`": "text in quotes",
    "`int`": "a whole number",
    "`float`": "a number",
    "`bool`": "true or false",
}


def read_struct(
    kind: type[S], table: Any, where: str = "", readers: Mapping[str, KeyReader] | None = None
) -> S:
    """Read a table as a `kind`, whatever the case of its keys.

    `readers` prepare the values of the keys that they name.
    """
    keys = {fold(key): key for key in kind.__struct_encode_fields__}
    fields = {}
    for written, value in _items(table, where):
        key = keys.get(fold(written))
        if key is None:
            close = nearest(written, keys.values(), 1)
            fix = f"Did you mean {close[0]}?" if close else f"Use {', '.join(keys.values())}."
            raise ToolgateError(f"unknown key {_path(where, written)}. {fix}")
        reader = (readers or {}).get(key)
        fields[key] = reader(value, _path(where, key)) if reader else value
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        problem, _, at = str(error).partition(" - at `$.")
        for jargon, words in _PLAIN_WORDS.items():
            problem = problem.replace(jargon, words)
        at = _path(where, at.rstrip("`")).rstrip(".")
        raise ToolgateError(f"{at}: {problem[0].lower()}{problem[1:]}.") from None


def read_named(read: Callable[[Any, str], T]) -> Callable[[Any, str], dict[str, T]]:
    """Return a reader for a table whose keys are names that the user chose."""
    return lambda table, where: {
        name.strip(): read(value, _path(where, name)) for name, value in _items(table, where)
    }


def check_version(table: Mapping[str, Any], current: int) -> None:
    """Refuse a newer format before its keys are taken for mistakes."""
    version = next((value for key, value in table.items() if fold(key) == "version"), current)
    if isinstance(version, int) and version > current:
        raise ToolgateError(
            f"version = {version} is newer than this toolgate reads ({current}). Upgrade toolgate."
        )


def spelling(name: str, names: Mapping[str, Any]) -> str | None:
    """Return the key in `names` that equals `name` apart from case and spaces, or None."""
    if name in names:
        return name
    return next((key for key in names if fold(key) == fold(name)), None)


def _items(table: Any, where: str) -> list[tuple[str, Any]]:
    if not isinstance(table, dict):
        raise ToolgateError(f"{where}: expected a table.")
    seen: dict[str, str] = {}
    for key in table:
        # Folders are the one kind of key whose case can matter.
        first = seen.setdefault(key.strip() if "/" in key else fold(key), key)
        if first != key:
            raise ToolgateError(f"{_path(where, first)} is given again as {key}. Keep one.")
    return list(table.items())


def _path(where: str, key: str) -> str:
    return f"{where}.{key}" if where else key
