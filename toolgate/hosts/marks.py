"""The notes that the gate leaves of the sessions in which it runs.

A mark is a small file, HOST-SESSION, whose time says when the gate last ran in that session. A
hook's marks are written by parts/launch.sh. Beside them are files named HOST.SOMETHING: when a
folder was connected, when `toolgate run` ran, and up to which time marks have been deleted.
"""

import os
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from zlib import crc32

import msgspec

from toolgate.core.errors import ToolgateError
from toolgate.store import files
from toolgate.store.programs import is_running

KEPT = 500  # marks of each host. They are thinned out when there are twice as many.

_WAIT_FOR_END = '(while kill -0 "$1" && sleep 0.25; do :; done; [ -f "$0" ] && echo >> "$0") &'
_SESSION = re.compile(r"[\w.-]{1,200}", re.ASCII)


class Run(msgspec.Struct):
    """One host that `toolgate run` has started with arguments that gate it."""

    folders: list[str]
    start: float
    end: float = 0


def local_folder() -> Path:
    """Return the folder of this machine's marks, which hosts find without any XDG variable."""
    return Path.home() / ".local/state/toolgate/sessions"


def note_session(folders: Sequence[Path], host: str, session: str) -> None:
    """Note that the gate runs in a session now. Only the first folder is made if it is missing."""
    for folder in folders if _SESSION.fullmatch(session) else ():
        with suppress(OSError):
            if folder is folders[0]:
                folder.mkdir(parents=True, exist_ok=True)
            # Some programs that sync folders pass on a file only if its content has changed.
            (folder / f"{host}-{session}").write_text(f"{time.time()}\n")


def last_noted(folders: Iterable[Path], host: str, session: str) -> float:
    """Return when the gate last ran in a session, or 0."""
    return max(_time(folder / f"{host}-{session}") for folder in folders)


def note_connection(host: str, host_folder: Path) -> None:
    with suppress(ToolgateError):
        files.write(_connection_file(host, host_folder), b"", durable=False)


def connected_at(host: str, host_folder: Path) -> float:
    return _time(_connection_file(host, host_folder))


def note_run(host: str, folders: list[str]) -> None:
    """Note that this process is about to become a host, and have its end noted too.

    A shell waits for that end, and then adds a line to the note. It can't wait on a pipe, since
    hosts close those that they inherit.
    """
    import subprocess

    path = local_folder() / f"{host}.run-{time.time_ns()}-{os.getpid()}"
    with suppress(ToolgateError, OSError):
        files.write(path, msgspec.json.encode(Run(folders, time.time())), durable=False)
        line = ["/bin/sh", "-c", _WAIT_FOR_END, str(path), str(os.getpid())]
        quiet = subprocess.DEVNULL
        subprocess.run(
            line, stdin=quiet, stdout=quiet, stderr=quiet, cwd="/", start_new_session=True
        )


def runs(host: str) -> list[Run]:
    found = []
    for path in local_folder().glob(f"{host}.run-*"):
        with suppress(OSError, ValueError):
            data = path.read_bytes()
            run = msgspec.json.decode(data, type=Run)
            has_ended = data.endswith(b"\n")
            if not (has_ended or is_running(int(path.name.rpartition("-")[2]))):
                path.write_bytes(data + b"\n")  # its shell has yet to notice, or was killed
            run.end = _time(path) if has_ended else time.time()
            found.append(run)
    return found


def prune(folder: Path, host: str) -> None:
    """Delete a host's oldest marks if there are many, and note up to which time they are gone."""
    with suppress(OSError):
        names = [n for n in os.listdir(folder) if n.startswith((f"{host}-", f"{host}.run-"))]
        if len(names) > 2 * KEPT:
            old = sorted((_time(folder / name), name) for name in names)[:-KEPT]
            limit, until = folder / f"{host}.pruned", old[-1][0]
            limit.touch()
            os.utime(limit, (until, until))
            for _, name in old:
                (folder / name).unlink(missing_ok=True)


def pruned_until(folders: Iterable[Path], host: str) -> float:
    return max(_time(folder / f"{host}.pruned") for folder in folders)


def forget(host: str) -> None:
    """Delete all notes of a host on this machine."""
    for path in local_folder().glob(f"{host}[-.]*"):
        files.write(path, None)


def _connection_file(host: str, host_folder: Path) -> Path:
    return local_folder() / f"{host}.connected-{crc32(bytes(host_folder.resolve())):08x}"


def _time(path: Path) -> float:
    try:
        return os.stat(path).st_mtime
    except (OSError, ValueError):
        return 0
