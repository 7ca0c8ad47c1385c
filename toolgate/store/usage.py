"""The usage statistics in SQLite: counts by minute, session and tool, and nothing else."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from toolgate.core.errors import ToolgateError
from toolgate.core.usage import Usage, Use
from toolgate.store import files, paths
from toolgate.store.paths import usage_file

VERSION = 1
MAX_BYTES = 4 * files.MB  # past this, the oldest quarter goes
WAIT_SECONDS = 3.0

_TABLE = """
CREATE TABLE counts (
    minute INTEGER, face TEXT, session INTEGER, kind TEXT, tool TEXT,
    events INTEGER, sent INTEGER, avoided INTEGER,
    PRIMARY KEY (minute, face, session, kind, tool)
) WITHOUT ROWID
"""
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
_SESSIONS = """
SELECT face, count(DISTINCT session), min(minute) FROM counts
WHERE minute >= ? AND face = coalesce(?, face) AND kind != 'sent' GROUP BY face
"""
_TOTALS = """
SELECT tool, kind, face, sum(events), count(DISTINCT session), sum(sent), sum(avoided) FROM counts
WHERE minute >= ? AND face = coalesce(?, face) GROUP BY tool, kind, face
"""


def add(path: Path, rows: Sequence[Sequence[object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with _transaction(path, "IMMEDIATE") as db:
        if not _version(db):
            db.execute(_TABLE)
            db.execute(f"PRAGMA user_version = {VERSION}")
        db.executemany(_ADD, rows)
        while _bytes_used(db) > MAX_BYTES and db.execute(_DROP_OLDEST).rowcount:
            pass


def read_usage(since: float = 0, host: str | None = None) -> Usage:
    """Everything recorded from the minute that holds the Unix time `since`, in one host or all."""
    usage, path = Usage(), usage_file()
    if not path.exists():
        return usage
    with _transaction(path, "DEFERRED") as db:
        if not _version(db):
            return usage
        faces = db.execute(_SESSIONS, [since // 60, host]).fetchall()
        totals = db.execute(_TOTALS, [since // 60, host]).fetchall()
    sessions = {face: number for face, number, _ in faces}
    usage.sessions = sum(sessions.values())
    usage.first = min((minute * 60 for *_, minute in faces), default=None)
    for tool, kind, face, events, in_sessions, sent, avoided in totals:
        use = usage.tools.setdefault(tool, Use()) if tool else Use()
        usage.sent += sent
        usage.avoided += avoided
        match kind:
            case "request":
                usage.requests += events
            case "miss":
                usage.misses += events
            case "sent":
                use.sent_in += events
            case "call":
                usage.calls += events
                use.calls += events
            case "refusal":
                usage.refusals += events
                use.refusals += events
            case "load":
                usage.loads += events
                use.loads += events
                use.loaded_in += in_sessions
                use.loadable_in += sessions[face]
    return usage


def clear_usage() -> None:
    """Writers open the file anew each time, so running agents go on with a fresh one."""
    path = usage_file()
    for each in (path, path.with_name(f"{path.name}-journal")):
        files.write(each, None)


@contextmanager
def _transaction(path: Path, mode: str) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=WAIT_SECONDS, isolation_level=None)) as db, db:
            db.execute(f"BEGIN {mode}")
            yield db
    except sqlite3.Error as error:
        busy = getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY"
        mend = "Try again." if busy else "Start afresh with `toolgate stats --clear`."
        raise ToolgateError(f"Can't use {paths.shown(path)}: {error}. {mend}") from None


def _version(db: sqlite3.Connection) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise ToolgateError("The usage statistics are from a newer toolgate. Upgrade toolgate.")
    return version


def _bytes_used(db: sqlite3.Connection) -> int:
    total, free, size = (
        db.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return int((total - free) * size)
