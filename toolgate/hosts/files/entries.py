"""Adding settings to a document, and taking out just those again. No I/O."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any

from msgspec import Struct

from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Json
from toolgate.hosts.files.values import at, table_at


class Setting(Struct, frozen=True, omit_defaults=True):
    """A value that a key should have, or with `listed` an item that its list should hold."""

    keys: tuple[str, ...]
    value: Any
    listed: bool = False


class Added(Struct, frozen=True, omit_defaults=True):
    """A setting that toolgate added, with what is needed to remove it again."""

    setting: Setting
    existing: int  # how many of its keys were there already
    replaced: Any = None  # the user's own value


def is_set(content: Json, setting: Setting) -> bool:
    found = at(content, *setting.keys)
    if setting.listed:
        return isinstance(found, list) and setting.value in found
    return bool(found == setting.value)


def with_settings(content: Json, wanted: Iterable[Setting]) -> tuple[Json, list[Added]]:
    """`content` with the settings that it lacks. Those that the user has written stay theirs."""
    content, added = deepcopy(content), []
    for setting in wanted:
        if is_set(content, setting):
            continue
        *outer, last = keys = setting.keys
        existing = sum(at(content, *keys[:end]) is not None for end in range(1, len(keys) + 1))
        table = content
        for key in outer:
            table = _inner(table, key, dict)
        added.append(Added(setting, existing, None if setting.listed else table.get(last)))
        if setting.listed:
            _inner(table, last, list).append(setting.value)
        else:
            table[last] = setting.value
    return content, added


def without_settings(content: Json, added: Sequence[Added]) -> Json:
    """The inverse of `with_settings`. A value that the user has changed since is theirs."""
    content = deepcopy(content)
    for each in reversed(added):
        setting, keys = each.setting, each.setting.keys
        table = table_at(content, *keys[:-1])
        if is_set(content, setting):
            if setting.listed:
                table[keys[-1]].remove(setting.value)
            elif each.replaced is None:
                del table[keys[-1]]
            else:
                table[keys[-1]] = each.replaced
        for end in range(len(keys), each.existing, -1):
            if at(content, *keys[:end]) in ({}, []):
                del table_at(content, *keys[: end - 1])[keys[end - 1]]
    return content


def _inner(table: Json, key: str, kind: type) -> Any:
    if table.get(key) is None:
        table[key] = kind()
    if not isinstance(table[key], kind):
        raise ToolgateError(f"{key} is not a {'list' if kind is list else 'table'}")
    return table[key]
