"""What the hosts' transcripts show of past use, and how far each of them has been read.

The only text in the file is the names of hosts and tools. Sessions, calls, paths and the words by
which a model called a tool are kept as fingerprints. Each call has a row of its own, so reading it
again changes nothing: a host may write it twice, or copy it into a forked session.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from toolgate.core.usage import DAY, Past
from toolgate.store import database, paths

VERSION = 1
MAX_CALLS = 500_000  # for one host; past this, the oldest go

_WAIT_SECONDS = 60.0  # another scan may be reading a gigabyte
_CALLS_AT_ONCE = 50_000
_TABLES = (
    "calls (id INTEGER PRIMARY KEY, host INTEGER, session INTEGER, minute INTEGER, word INTEGER)",
    "hosts (id INTEGER PRIMARY KEY, name TEXT UNIQUE)",
    "words (host INTEGER, word INTEGER, tool TEXT, PRIMARY KEY (host, word)) WITHOUT ROWID",
    "sessions (host INTEGER, id INTEGER, minute INTEGER, is_subagent INTEGER,"
    " PRIMARY KEY (host, id)) WITHOUT ROWID",
    "bookmarks (host INTEGER, file INTEGER, stamp INTEGER, position INTEGER, mark INTEGER,"
    " PRIMARY KEY (host, file)) WITHOUT ROWID",
)
_ADD_SESSION = """
INSERT INTO sessions VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE
SET minute = min(minute, excluded.minute)
"""
_CALLS = f"""
SELECT session, minute / {DAY}, word, count(*), min(minute) FROM calls
WHERE host = ? AND minute >= ? GROUP BY 1, 2, 3
"""


class Bookmark(NamedTuple):
    """How far a transcript has been read."""

    stamp: int = 0  # a fingerprint of the file's size and time
    position: int = 0
    mark: int = 0  # a fingerprint of what stands before the position, to notice a rewritten file


class Ledger:
    """Adds one host's sessions and calls to the database, within one transaction."""

    def __init__(self, db: sqlite3.Connection, host: str) -> None:
        self._db = db
        self._waiting: list[tuple[int, int, int, int]] = []
        db.execute("INSERT OR IGNORE INTO hosts (name) VALUES (?)", [host])
        self._host: int = db.execute("SELECT id FROM hosts WHERE name = ?", [host]).fetchone()[0]

    def bookmarks(self) -> dict[int, Bookmark]:
        query = "SELECT file, stamp, position, mark FROM bookmarks WHERE host = ?"
        return {file: Bookmark(*rest) for file, *rest in self._db.execute(query, [self._host])}

    def set_bookmarks(self, bookmarks: Mapping[int, Bookmark]) -> None:
        """Replace them all, so that those of deleted transcripts go."""
        self._db.execute("DELETE FROM bookmarks WHERE host = ?", [self._host])
        rows = ((self._host, file, *bookmark) for file, bookmark in bookmarks.items())
        self._db.executemany("INSERT INTO bookmarks VALUES (?, ?, ?, ?, ?)", rows)

    def add_session(self, number: int, minute: int, is_subagent: bool) -> None:
        self._db.execute(_ADD_SESSION, [self._host, number, minute, is_subagent])

    def add_calls(self, calls: Iterable[tuple[int, int, int, int]]) -> None:
        # Each is the call's fingerprint, its session, its minute and its word's fingerprint.
        self._waiting += calls
        if len(self._waiting) >= _CALLS_AT_ONCE:
            self._write_calls()

    def has_calls(self) -> bool:
        query = "SELECT 1 FROM calls WHERE host = ? LIMIT 1"
        return self._db.execute(query, [self._host]).fetchone() is not None

    def name_words(self, tools: Mapping[int, str], replace: bool) -> None:
        """Record which tool each called name means. Calls by other names are not counted."""
        rows = ((self._host, word, tool) for word, tool in tools.items())
        conflict = "REPLACE" if replace else "IGNORE"
        self._db.executemany(f"INSERT OR {conflict} INTO words VALUES (?, ?, ?)", rows)

    def finish(self) -> None:
        """Write the last calls, and drop the oldest if there are too many."""
        self._write_calls()
        if self._db.execute("SELECT count(*) FROM calls").fetchone()[0] <= MAX_CALLS:
            return
        query = "SELECT minute FROM calls WHERE host = ? ORDER BY minute DESC LIMIT 1 OFFSET ?"
        if last := self._db.execute(query, [self._host, MAX_CALLS]).fetchone():
            # Sessions go too, or they would count as sessions that called nothing.
            for table in ("calls", "sessions"):
                old = f"DELETE FROM {table} WHERE host = ? AND minute < ?"
                self._db.execute(old, [self._host, *last])

    def _write_calls(self) -> None:
        self._waiting.sort(key=itemgetter(0))  # SQLite is much faster with ids in order
        insert = f"INSERT OR IGNORE INTO calls VALUES (?, {self._host}, ?, ?, ?)"
        self._db.executemany(insert, self._waiting)
        self._waiting.clear()


def file() -> Path:
    return paths.state_dir() / "past-use.sqlite3"


@contextmanager
def ledger(host: str) -> Iterator[Ledger]:
    """Open a host's ledger. All that is added to it is saved together or not at all."""
    file().parent.mkdir(parents=True, exist_ok=True)
    with database.transaction(file(), "IMMEDIATE", _WAIT_SECONDS) as db:
        db.execute("PRAGMA cache_size = -24000")  # in KB
        if not database.version_of(db, VERSION):
            for table in _TABLES:
                db.execute(f"CREATE TABLE {table}")
            db.execute(f"PRAGMA user_version = {VERSION}")
        yield Ledger(db, host)


def scanned_hosts() -> list[str]:
    """Return the hosts whose transcripts the user has had read."""
    if not file().exists():
        return []
    with database.transaction(file()) as db:
        return list(_hosts(db))


def read_past(minute: int, host: str | None) -> dict[str, Past]:
    """Return the use from this minute on, by host."""
    if not file().exists():
        return {}
    with database.transaction(file()) as db:
        hosts = _hosts(db).items()
        return {name: _past(db, at, minute) for name, at in hosts if host in (None, name)}


def _hosts(db: sqlite3.Connection) -> dict[str, int]:
    return (
        dict(db.execute("SELECT name, id FROM hosts")) if database.version_of(db, VERSION) else {}
    )


def _past(db: sqlite3.Connection, host: int, since: int) -> Past:
    past, minutes = Past(), set()
    tools = dict(db.execute("SELECT word, tool FROM words WHERE host = ?", [host]))
    callers: dict[str, set[int]] = {}
    active = set()
    for session, _, word, calls, minute in db.execute(_CALLS, [host, since]):
        active.add(session)
        minutes.add(minute)
        if tool := tools.get(word):
            past.calls[tool] = past.calls.get(tool, 0) + calls
            callers.setdefault(tool, set()).add(session)
    query = "SELECT id, minute, is_subagent FROM sessions WHERE host = ?"
    for session, minute, is_subagent in db.execute(query, [host]):
        if minute >= since:
            minutes.add(minute)
        if minute >= since or session in active:
            (past.subagents if is_subagent else past.sessions).add(session)
    past.called_in = {tool: len(each - past.subagents) for tool, each in callers.items()}
    past.days, past.first = {minute // DAY for minute in minutes}, min(minutes, default=None)
    return past
