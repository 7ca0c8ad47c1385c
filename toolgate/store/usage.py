"""The usage statistics: what running gates have counted, by minute, session and tool."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from toolgate.core.usage import ANY_HOST, DAY, Count, Usage, add_up
from toolgate.store import database, files, past_use
from toolgate.store.paths import usage_file

# The column `face` says who counted: a host, "library", or "gateway" for a gateway that names no
# host. In version 1, "gateway" meant the gateway under any host, and no session had a host's id.
VERSION = 2
MAX_BYTES = 4 * files.MB  # past this, the oldest quarter goes

_TABLE = """
CREATE TABLE counts (
    minute INTEGER, face TEXT, session INTEGER, kind TEXT, tool TEXT,
    events INTEGER, sent INTEGER, avoided INTEGER,
    PRIMARY KEY (minute, face, session, kind, tool)
) WITHOUT ROWID
"""
_FACE_IN_VERSION_1 = f"CASE face WHEN 'gateway' THEN '{ANY_HOST}' ELSE face END"
_ADD = """
INSERT INTO counts VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    events = events + excluded.events,
    sent = sent + excluded.sent,
    avoided = avoided + excluded.avoided
"""
_DROP_OLDEST = """
DELETE FROM counts WHERE (minute, face, session, kind, tool) <= (
    SELECT minute, face, session, kind, tool FROM counts ORDER BY 1, 2, 3, 4, 5
    LIMIT 1 OFFSET (SELECT count(*) / 4 FROM counts)
)
"""
_COUNTS = """
SELECT min(minute), {face}, session, kind, tool, sum(events), sum(sent), sum(avoided) FROM counts
WHERE minute >= ? AND face = coalesce(?, face) GROUP BY minute / {day}, face, session, kind, tool
"""


def add(path: Path, rows: Sequence[Sequence[object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with database.transaction(path, "IMMEDIATE") as db:
        if (version := database.version_of(db, VERSION)) < VERSION:
            db.execute(f"UPDATE counts SET face = {_FACE_IN_VERSION_1}" if version else _TABLE)
            db.execute(f"PRAGMA user_version = {VERSION}")
        db.executemany(_ADD, rows)
        while _bytes_used(db) > MAX_BYTES and db.execute(_DROP_OLDEST).rowcount:
            pass


def read_usage(since: float = 0, host: str | None = None) -> Usage:
    """Return all use from the minute that holds the Unix time `since`, in one host or in all.

    It includes the hosts' transcripts, as far as they have been read.
    """
    minute = int(since // 60)
    return add_up(_counts(minute, host), past_use.read_past(minute, host))


def clear_usage() -> None:
    database.remove(usage_file())
    database.remove(past_use.file())


def _counts(minute: int, host: str | None) -> list[Count]:
    if not usage_file().exists():
        return []
    with database.transaction(usage_file()) as db:
        version = database.version_of(db, VERSION)
        query = _COUNTS.format(face=_FACE_IN_VERSION_1 if version == 1 else "face", day=DAY)
        return list(map(Count._make, db.execute(query, [minute, host]))) if version else []


def _bytes_used(db: sqlite3.Connection) -> int:
    total, free, size = (
        db.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return int((total - free) * size)
