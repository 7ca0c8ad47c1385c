"""Showing a change to servers' entries without the secrets that they hold."""

import re
from collections.abc import Callable
from difflib import unified_diff
from pathlib import Path
from typing import Any

from toolgate.core.tools.tool import Json
from toolgate.store import paths
from toolgate.upstream.secrets import HIDDEN, PASSWORD, SECRET_NAME

_SECRET_TABLES = ("env", "environment", "headers", "http_headers")
# Wider than what logs hide, since a diff loses nothing by hiding too much.
_SECRET_NAME = SECRET_NAME.pattern + r"|pass|key|auth|cred|private|cert|bearer|^-[Hpktu]$"
_REFERENCE = r"\$\{\w+(?::-)?\}|\$[A-Z_][A-Z0-9_]*|\{env:\w+\}"
_SECRET_PARTS = (
    r"(?<=://)[^/\s]+(?=@)",  # a user and password in a URL
    r"(?<=[?#])\S+",  # its query
    r"(?<=:-)[^}]+(?=\})",  # a variable's default
    r"(?<![\w+=-])(?=[\w+=-]*\d)[\w+=-]{20,}",  # anything like a key
)


def masked_diff(path: Path, old: Json, new: Json, render: Callable[[Json], str]) -> list[str]:
    """Of the entries that differ, as parsed: the text around them may hold secrets too."""
    changed = {name for name in old | new if old.get(name) != new.get(name)}
    before, after = (
        render({name: _masked(table[name]) for name in table if name in changed}).splitlines()
        for table in (old, new)
    )
    return list(unified_diff(before, after, paths.shown(path), paths.shown(path), lineterm=""))


def masked_word(word: str) -> str:
    """One word of a command line, or a URL."""
    for found in re.finditer(r"(?<![\w-])([\w-]+)\\?[\"']?(?:=|:(?!//|-)|\s)\s*", word):
        if re.search(_SECRET_NAME, found[1]):
            word = word[: found.end()] + _masked_value(word[found.end() :])
            break
    word = PASSWORD.sub(lambda at: at[0].removesuffix(at[1]) + _masked_value(at[1]), word)
    for pattern in _SECRET_PARTS:
        word = re.sub(pattern, lambda found: _masked_value(found[0]), word)
    return word


def _masked(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        if key in _SECRET_TABLES:
            return {name: _masked_value(str(each)) for name, each in value.items()}
        return {name: _masked(each, name) for name, each in value.items()}
    if isinstance(value, list | tuple) and key in ("args", "command"):
        words = [str(word) for word in value]
        return [
            _masked_value(word) if _announces_secret(before) else masked_word(word)
            for before, word in zip(["", *words], words, strict=False)
        ]
    return masked_word(value) if isinstance(value, str) else value


def _announces_secret(word: str) -> bool:
    is_flag = word.startswith("-") and "=" not in word
    return is_flag and bool(re.search(_SECRET_NAME + "|header", word))


def _masked_value(value: str) -> str:
    return value if re.fullmatch(f"(Bearer |Basic )?({_REFERENCE})*", value) else HIDDEN
