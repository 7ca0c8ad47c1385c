"""Looking into settings that somebody else wrote, which may have any shape."""

from typing import Any

from toolgate.core.tools.tool import Json


def at(value: Any, *keys: str) -> Any:
    """What a path of keys leads to in somebody else's file, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def table_at(value: Any, *keys: str) -> Json:
    found = at(value, *keys)
    return found if isinstance(found, dict) else {}


def list_at(value: Any, *keys: str) -> list[Any]:
    """A single value counts as a list of one."""
    found = at(value, *keys)
    return found if isinstance(found, list) else [] if found is None else [found]
