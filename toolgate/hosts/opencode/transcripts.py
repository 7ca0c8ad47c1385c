"""opencode's transcripts: rows in opencode.db. Only its sessions and their parts are read.

The same file holds the user's credentials, in tables that no query here names.
"""

import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from zlib import crc32

from msgspec import Struct, json

from toolgate.hosts.opencode.servers import variable
from toolgate.hosts.parts.transcripts import (
    MAX_LINE,
    Activity,
    Batch,
    Call,
    Opening,
    Transcripts,
    UnknownFormat,
    parsed,
)

_ROWS_IN_BATCH = 1000
_CALL_START = re.compile(rb'\{"type":"tool","tool":"([\w.-]+)"')
_SESSION = "SELECT time_created, parent_id IS NOT NULL FROM session WHERE id = ?"
_PARTS = """
SELECT session_id, rowid, id, time_created, CAST(data AS BLOB) FROM part
WHERE rowid > ? ORDER BY rowid
"""
# A session in which the model has answered, but which has no parts, is kept in some other way.
_UNKNOWN_SESSIONS = """
SELECT 1 FROM session WHERE tokens_output > 0
AND NOT EXISTS (SELECT 1 FROM part WHERE session_id = session.id) LIMIT 1
"""
# The newest sessions, each with its latest request that had tools. A fork copies older messages.
_NEWEST = """
SELECT id, directory, time_created, (
    SELECT time_created FROM message
    WHERE session_id = newest.id AND time_created >= newest.time_created
    AND json_extract(data, '$.finish') IS NOT NULL AND json_extract(data, '$.summary') IS NOT 1
    ORDER BY time_created DESC LIMIT 1
) FROM (
    SELECT id, directory, time_created FROM session
    WHERE parent_id IS NULL AND time_updated >= ? ORDER BY time_updated DESC LIMIT ?
) AS newest
"""


class _Part(Struct, gc=False):
    type: str
    tool: str = ""


_decode = json.Decoder(_Part).decode


class OpencodeTranscripts(Transcripts):
    """Reads opencode's database. A position is the row id of the last part that was read."""

    def root(self) -> Path:
        folder = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share").absolute()
        return folder / self.host.name

    def newest(self, limit: int, since: float, is_thorough: bool) -> list[Activity]:
        found = []
        for path in (each for each in self.files() if each.suffix != ".json"):
            with suppress(OSError, UnknownFormat), _opened(path) as db:
                for session, folder, began, asked in db.execute(_NEWEST, [since * 1000, limit]):
                    time = (asked or 0) / 1000
                    found.append(Activity(session, folder, began / 1000, time, time))
        return sorted(found, key=lambda each: -max(each.began, each.answered))[:limit]

    def files(self) -> Iterable[Path]:
        folder, name = self.root(), self.host.name
        chosen = folder / (os.environ.get(variable(self.host, "DB")) or f"{name}.db")
        databases = {path for path in (chosen, *folder.glob(f"{name}*.db")) if path.is_file()}
        # Older versions wrote a JSON file for each session, which is reported as unknown.
        return databases or folder.glob("storage/session/*/*.json")

    def parts(self, path: Path) -> list[Path]:
        return [path, _log_of(path)]

    def read(self, path: Path, position: int) -> Iterator[Batch]:
        with _opened(path) as db:
            has_parts, has_known_parts = False, bool(position)
            for session, rows in groupby(db.execute(_PARTS, [position]), key=lambda row: row[0]):
                created, is_subagent = db.execute(_SESSION, [session]).fetchone() or (0, True)
                opening = Opening(session, datetime.fromtimestamp(created / 1000, UTC), is_subagent)
                calls: list[Call] = []
                size, has_parts = 0, True
                for _, position, key, time, data in rows:
                    size += len(data)
                    part = _part(data)
                    has_known_parts = has_known_parts or part is not None
                    if part and part.type == "tool":
                        calls.append((part.tool, key, time / 1000))
                    if len(calls) == _ROWS_IN_BATCH:
                        yield Batch(opening, calls, position, size)
                        calls, size = [], 0
                if has_known_parts:
                    yield Batch(opening, calls, position, size)
            if (has_parts and not has_known_parts) or _has_unknown_sessions(db):
                raise UnknownFormat

    def mark(self, path: Path, position: int) -> int:
        """A checksum of the row's own id, because SQLite reuses the row ids of deleted sessions."""
        with _opened(path) as db:
            row = db.execute("SELECT id FROM part WHERE rowid = ?", [position]).fetchone()
            return crc32(repr(row).encode())


def _part(data: bytes) -> _Part | None:
    # A call's part holds its whole result, which need not be parsed to learn the tool.
    if usual := _CALL_START.match(data):
        return _Part("tool", usual[1].decode())
    try:
        return parsed(_decode, data) if len(data) <= MAX_LINE else None
    except (ValueError, RecursionError):
        return None


def _has_unknown_sessions(db: sqlite3.Connection) -> bool:
    columns = {row[1] for row in db.execute("PRAGMA table_info(session)")}
    return "tokens_output" in columns and db.execute(_UNKNOWN_SESSIONS).fetchone() is not None


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    # Without a log nobody is writing, and `immutable` keeps SQLite from leaving files beside it.
    mode = "mode=ro" if _log_of(path).exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as db:
            yield db
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "") in ("SQLITE_ERROR", "SQLITE_NOTADB"):
            raise UnknownFormat from None
        raise OSError(str(error)) from None


def _log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")
