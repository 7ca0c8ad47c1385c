"""opencode's transcripts: rows in opencode.db. Only its sessions and their messages are read.

The same file holds the user's credentials, in tables that no query here names.
"""

import os
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

from msgspec import Raw, Struct, field, json
from msgspec.structs import replace

from toolgate.hosts.files.documents import at, list_at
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

T = TypeVar("T")

_ROWS_IN_BATCH = 1000
_PER_MESSAGE = 1 << 32
_ABANDONED_AFTER = timedelta(days=1)
_CALL_START = re.compile(rb'\{"type":"tool","tool":"(?!skill"|task")([\w.-]+)"')
_SESSION = "SELECT time_created, parent_id IS NOT NULL FROM {} WHERE id = ?"
_PARTS = """
SELECT session_id, rowid, id, time_created, CAST(data AS BLOB) FROM part
WHERE rowid > ? ORDER BY rowid
"""
_MESSAGES = """
SELECT session_id, rowid, time_created, CAST(data AS BLOB) FROM session_message
WHERE rowid > ? AND +type = 'assistant' {} ORDER BY rowid
"""
# Version 2 copies the messages of version 1 under the same ids, and leaves the old ones there.
_NOT_COPIED = "AND id NOT IN (SELECT id FROM message)"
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
# Version 2 writes an answer only after the plugin has seen the request, so the prompt is the start.
_NEWEST_2 = """
SELECT id, directory, began, (
    SELECT max(time_created) FROM session_message
    WHERE session_id = newest.id AND type = 'user' AND time_created <= answered
), answered FROM (
    SELECT id, directory, time_created AS began, (
        SELECT max(time_created) FROM session_message
        WHERE session_id = latest.id AND type = 'assistant' AND time_created >= latest.time_created
    ) AS answered FROM (
        SELECT id, directory, time_created FROM session_v2
        WHERE parent_id IS NULL AND time_updated >= ? ORDER BY time_updated DESC LIMIT ?
    ) AS latest
) AS newest
"""


class _State(Struct, gc=False):
    input: Raw = Raw()
    metadata: Any = None


class _Part(Struct, gc=False):
    type: str
    tool: str = ""
    state: _State = field(default_factory=_State)


class _Item(Struct):
    type: str
    id: str = ""
    name: str = ""
    state: _State = field(default_factory=_State)


class _Message(Struct):
    content: list[_Item]
    time: dict[str, Any]


_decode = json.Decoder(_Part).decode
_decode_message = json.Decoder(_Message).decode


class OpencodeTranscripts(Transcripts):
    """Reads opencode's database, in which each version has its own tables.

    A position holds two row ids: of version 2's last message, and of version 1's last part.
    """

    def root(self) -> Path:
        folder = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share").absolute()
        return folder / self.host.name

    def newest(self, limit: int, since: float, is_thorough: bool) -> list[Activity]:
        found: list[Activity] = []
        for path in (each for each in self.files() if each.suffix != ".json"):
            with suppress(OSError, UnknownFormat), _opened(path) as db:
                found += _newest(db, limit, since)
        # Version 2 has a copy of each session of version 1, and either may have gone on with it.
        latest: dict[str, Activity] = {}
        for each in sorted(found, key=lambda each: -max(each.began, each.answered)):
            latest.setdefault(each.id, each)
        return list(latest.values())[:limit]

    def files(self) -> Iterable[Path]:
        folder, name = self.root(), self.host.name
        chosen = folder / (os.environ.get(variable(self.host, "DB")) or f"{name}.db")
        databases = {path for path in (chosen, *folder.glob(f"{name}*.db")) if path.is_file()}
        # Older versions wrote a JSON file for each session, which is reported as unknown.
        return databases or folder.glob("storage/session/*/*.json")

    def files_of(self, path: Path) -> list[Path]:
        return [path, _log_of(path)]

    def read(self, path: Path, position: int) -> Iterator[Batch]:
        message, part = divmod(position, _PER_MESSAGE)
        with _opened(path) as db:
            tables = _tables(db)
            if not tables & {"part", "session_v2"}:
                raise UnknownFormat
            for batch in _read_parts(self, db, part) if "part" in tables else ():
                part = batch.position
                yield replace(batch, position=message * _PER_MESSAGE + part)
            for batch in _read_messages(self, db, message) if "session_v2" in tables else ():
                yield replace(batch, position=batch.position * _PER_MESSAGE + part)

    def checksum_before(self, path: Path, position: int) -> int:
        """Return a checksum of the rows' own ids, since SQLite reuses deleted row ids."""
        rows = zip(("session_message", "part"), divmod(position, _PER_MESSAGE), strict=True)
        with _opened(path) as db:
            found = (
                db.execute(f"SELECT id FROM {table} WHERE rowid = ?", [row]).fetchone()
                for table, row in rows
                if row and table in _tables(db)
            )
            return crc32("".join(map(repr, found)).encode())


def _newest(db: sqlite3.Connection, limit: int, since: float) -> Iterator[Activity]:
    tables, given = _tables(db), [since * 1000, limit]
    for session, folder, began, asked in db.execute(_NEWEST, given) if "session" in tables else ():
        time = (asked or 0) / 1000
        yield Activity(session, folder, began / 1000, time, time)
    for session, folder, *times in db.execute(_NEWEST_2, given) if "session_v2" in tables else ():
        yield Activity(session, folder, *((time or 0) / 1000 for time in times))


def _read_parts(reader: Transcripts, db: sqlite3.Connection, position: int) -> Iterator[Batch]:
    """Read the calls of version 1, each of which is a part of a message."""
    has_parts, has_known_parts = False, bool(position)
    for session, rows in groupby(db.execute(_PARTS, [position]), key=lambda row: row[0]):
        opening = _opening(db, "session", session)
        calls: list[Call] = []
        size, has_parts = 0, True
        for _, position, key, time, data in rows:
            size += len(data)
            part = _part(data)
            has_known_parts = has_known_parts or part is not None
            if part and part.type == "tool":
                calls += reader.with_uses((part.tool, key, time / 1000), part.state.input)
            if len(calls) >= _ROWS_IN_BATCH:
                yield Batch(opening, calls, position, size)
                calls, size = [], 0
        if has_known_parts:
            yield Batch(opening, calls, position, size)
    if (has_parts and not has_known_parts) or _has_unknown_sessions(db):
        raise UnknownFormat


def _read_messages(reader: Transcripts, db: sqlite3.Connection, position: int) -> Iterator[Batch]:
    """Read the calls of version 2. The position stays before a message that is still growing."""
    query = _MESSAGES.format(_NOT_COPIED if "message" in _tables(db) else "")
    abandoned = (datetime.now(UTC) - _ABANDONED_AFTER).timestamp()
    is_settled, has_rows, has_known_rows = True, False, bool(position)
    for session, rows in groupby(db.execute(query, [position]), key=lambda row: row[0]):
        calls: list[Call] = []
        size, has_rows = 0, True
        for _, row, time, data in rows:
            size += len(data)
            if message := _decoded(_decode_message, data):
                has_known_rows = True
                calls += _calls_in(reader, message, time / 1000)
                is_settled &= "completed" in message.time or time / 1000 < abandoned
            if is_settled:
                position = row
        if has_known_rows:
            yield Batch(_opening(db, "session_v2", session), calls, position, size)
    if has_rows and not has_known_rows:
        raise UnknownFormat


def _calls_in(reader: Transcripts, message: _Message, time: float) -> Iterator[Call]:
    for item in message.content:
        if item.type == "tool":
            key = f"{item.id} {time}"  # a fork's copy of a call has the same
            yield from reader.with_uses((item.name, key, time), item.state.input)
            for number, inner in enumerate(list_at(item.state.metadata, "toolCalls")):
                yield str(at(inner, "tool")), f"{key} {number}", time


def _opening(db: sqlite3.Connection, table: str, session: str) -> Opening:
    created, is_subagent = db.execute(_SESSION.format(table), [session]).fetchone() or (0, True)
    return Opening(session, datetime.fromtimestamp(created / 1000, UTC), is_subagent)


def _tables(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master")}


def _part(data: bytes) -> _Part | None:
    # A call's part holds its whole result, which need not be parsed to learn the tool.
    # Only the calls that name a skill or a subagent are read in full.
    if usual := _CALL_START.match(data):
        return _Part("tool", usual[1].decode())
    return _decoded(_decode, data)


def _decoded(decode: Callable[[bytes], T], data: bytes) -> T | None:
    try:
        return parsed(decode, data) if len(data) <= MAX_LINE else None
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
