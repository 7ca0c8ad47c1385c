"""What this machine remembers about a file with its entries. All else is in the file itself."""

import os
from contextlib import suppress
from pathlib import Path
from zlib import crc32

import msgspec

from toolgate.store import paths

VERSION = 1


class FileMemo(msgspec.Struct, frozen=True):
    """The rules that this machine has had for a file's entries, and the file's earlier layout."""

    version: int = VERSION
    rules: list[str] = []
    written: int | None = None  # a checksum of what toolgate last wrote
    # The ranges of lines in that, each with the bytes that stood there before `connect`.
    edits: list[tuple[int, int, bytes]] = []

    @classmethod
    def of(cls, data: bytes | None) -> "FileMemo":
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(data or b"{}", type=cls)
        return cls()

    def original(self, data: bytes | None) -> bytes | None:
        """Return the file as it was without toolgate, if nobody else has changed it since."""
        if data is None or crc32(data) != self.written:
            return None
        lines = data.splitlines(keepends=True)
        for start, end, was in reversed(self.edits):
            lines[start:end] = [was]
        return b"".join(lines)

    def leading_back(self, data: bytes | None, original: bytes | None) -> "FileMemo":
        """Return a memo whose `original` turns `data` into `original`."""
        if data is None or original is None:
            return FileMemo(rules=self.rules)
        from difflib import SequenceMatcher

        now, then = (each.splitlines(keepends=True) for each in (data, original))
        changes = SequenceMatcher(None, now, then).get_opcodes()
        edits = [(a, b, b"".join(then[c:d])) for tag, a, b, c, d in changes if tag != "equal"]
        return FileMemo(rules=self.rules, written=crc32(data), edits=edits)

    def encode(self) -> bytes | None:
        return None if self == FileMemo() else msgspec.json.encode(self)


def memo_file(path: Path) -> Path:
    """Return where a file's memo is. Two accounts may link one file, and have other rules."""
    key = os.fsencode(f"{os.path.realpath(path)} {paths.config_file()}")
    return paths.data_dir() / "entries" / f"{crc32(key):08x}.json"
