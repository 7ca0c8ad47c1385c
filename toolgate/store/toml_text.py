"""Finding the statements and comments in the text of a TOML file."""

import re
import tomllib
from collections.abc import Iterator
from typing import NamedTuple

STRING_OR_COMMENT = (
    r'"""(?:\\.|[^\\])*?"{3,5}|' r"'''.*?'{3,5}|" r'"(?:\\.|[^"\\])*"|' r"'[^']*'|(#[^\r\n]*)"
)


class Statement(NamedTuple):
    """One `key = value` in a TOML text."""

    keys: tuple[str, ...]  # with those of its table
    end: int  # the offset of the end of its last line
    comment: str  # all that follows the value on that line, if that holds a comment


def statements(text: str) -> Iterator[Statement]:
    """Find the statements in a valid TOML text, since tomllib does not say where they stand."""
    table: tuple[str, ...] = ()
    start, depth = 1 if text.startswith("\ufeff") else 0, 0
    equals = comment = None
    for found in re.finditer(STRING_OR_COMMENT + r"|[][{}=]|\r?\n|\Z", text, re.DOTALL):
        token = found[0]
        if token in ("[", "{"):
            depth += 1
        elif token in ("]", "}"):
            depth -= 1
        if depth:
            continue
        if token == "=":
            equals = found.start()
        elif found[1]:
            comment = found.start()
        elif not token.strip():
            line = text[start : found.start() if comment is None else comment].rstrip()
            if equals is not None:
                rest = "" if comment is None else text[start + len(line) : found.start()]
                yield Statement(table + _keys(text[start:equals]), found.start(), rest)
            elif line:
                table = _keys(line.strip(" \t[]"))
            start, equals, comment = found.end(), None, None


def _keys(dotted: str) -> tuple[str, ...]:
    if '"' not in dotted and "'" not in dotted:
        return tuple(key.strip() for key in dotted.split("."))
    keys, table = [], tomllib.loads(f"{dotted} = 0")
    while table:
        [(key, table)] = table.items()
        keys.append(key)
    return tuple(keys)
