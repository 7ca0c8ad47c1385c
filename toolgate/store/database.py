"""Opening the SQLite files that hold the usage statistics."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from toolgate.core.errors import ToolgateError
from toolgate.store import files, paths

WAIT_SECONDS = 3.0


@contextmanager
def transaction(
    path: Path, mode: str = "DEFERRED", wait: float = WAIT_SECONDS
) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=wait, isolation_level=None)) as db, db:
            db.execute(f"BEGIN {mode}")
            yield db
    except sqlite3.Error as error:
        busy = getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY"
        fix = "Try again." if busy else "Start afresh with `toolgate stats --clear`."
        raise ToolgateError(f"Can't use {paths.shown(path)}: {error}. {fix}") from None


def version_of(db: sqlite3.Connection, newest: int) -> int:
    """Return the version of the file's format, or 0 while it is empty."""
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > newest:
        raise ToolgateError("The usage statistics are from a newer toolgate. Upgrade toolgate.")
    return version


def remove(path: Path) -> None:
    """Delete a database. Writers open it anew each time, so running agents get a fresh one."""
    for each in (path, path.with_name(f"{path.name}-journal")):
        files.write(each, None)
