"""The one reader and the one writer of the JSON files that hold known tools.

Those are the imported tools, the reports of hosts and programs, and the catalogs and failures of
servers. Each kind is a struct with a `version`.
"""

from pathlib import Path
from typing import Any, Protocol, TypeVar

import msgspec

from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Tool
from toolgate.store import files, paths

VERSION = 1


class Versioned(Protocol):
    """The content of one such file."""

    @property
    def version(self) -> int: ...


F = TypeVar("F", bound=Versioned)


def read(path: Path, kind: type[F]) -> F | None:
    """Read a file, or return None if there is none. Raise if it is damaged or too new."""
    content: F | None = files.read_json(path, kind)
    if content and content.version > VERSION:
        raise ToolgateError(f"{paths.shown(path)} is from a newer toolgate. Upgrade toolgate.")
    return content


def read_cached(path: Path, kind: type[F]) -> F | None:
    """Read a file of the cache. It can be made again, so a faulty one counts as missing."""
    try:
        return read(path, kind)
    except ToolgateError:
        return None


def write(path: Path, content: Versioned | None, of_server: bool = False) -> bool:
    """Write a file, or remove it if `content` is None. Return whether the file was touched.

    A server's file is private, and is always written, because its time says when the server was
    listed. Any other is written only if it differs, because hooks and commands watch for changes.
    """
    data = msgspec.json.encode(content) if content else None
    if of_server:
        files.write(path, data, files.PRIVATE, durable=False)
    elif data != files.read_bytes(path):
        files.write(path, data)
    else:
        return False
    return True


class LazyTool(Tool, frozen=True):
    """A Tool whose schema is parsed only when it is read. It does not compare equal to a Tool.

    Every command reads all catalogs, and few look at a schema. Parsing and freeing the schemas
    would take most of the time that the reading does.
    """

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
