"""Cached tools whose schemas are parsed only when something reads them.

Every command reads all catalogs, and few look at a schema. Parsing and freeing the schemas would
take most of the time that the reading does.
"""

from typing import Any

import msgspec

from toolgate.core.tools.tool import Tool


class LazyTool(Tool, frozen=True):
    """Reads like a Tool, but does not compare equal to one."""

    parameters: msgspec.Raw = msgspec.Raw(b"null")  # type: ignore[assignment]
    extra: msgspec.Raw = msgspec.Raw(b"{}")  # type: ignore[assignment]


def _parse_on_access(field: str) -> None:
    """Put a property before a field. msgspec still copies and encodes the field as it is stored."""
    slot = getattr(Tool, field)

    def parse(tool: LazyTool) -> Any:
        stored = slot.__get__(tool)
        return msgspec.json.decode(stored) if isinstance(stored, msgspec.Raw) else stored

    setattr(LazyTool, field, property(parse))


_parse_on_access("parameters")
_parse_on_access("extra")
