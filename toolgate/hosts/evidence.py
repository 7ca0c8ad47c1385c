"""Whether the gate really ran in a host's newest sessions.

The host writes a transcript of each session, and the gate leaves a mark. A transcript with no mark
shows that the host has dropped the gate, whatever the cause. Where either is in doubt, the session
counts as neither gated nor ungated.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from toolgate.core.errors import ToolgateError
from toolgate.hosts import marks
from toolgate.hosts.reconcile import IGNORE
from toolgate.hosts.snapshot import Snapshot, derived
from toolgate.hosts.spec import Part
from toolgate.store import files, paths

if TYPE_CHECKING:
    from toolgate.hosts.parts.transcripts import Activity

SESSIONS = 20

_SHARED = ".toolgate-sessions"
_SHARED_IGNORE = b"# toolgate notes here in which of these sessions it ran.\n*\n"


class JudgedSession(Struct, frozen=True, order=True):
    """One session, as its latest activity shows it."""

    time: float
    folder: str
    is_gated: bool


class Evidence(Struct, frozen=True):
    """What a host's newest sessions since `connect` show."""

    gated: int = 0
    ungated: int = 0
    lapses: list[JudgedSession] = []  # ungated and last in their folder, newest first


@derived
def evidence(host: Snapshot) -> Evidence:
    return read_evidence(host)


def read_evidence(host: Snapshot, is_thorough: bool = False) -> Evidence:
    """Compare a host's newest sessions with the marks. `is_thorough` looks at every transcript."""
    # The scripts of earlier releases leave no marks.
    if not host.connection or host.connection is host.earlier or not host.connected:
        return Evidence()
    since = marks.connected_at(host.name, host.folder)
    if not since:  # the marks have been deleted, so the record starts again
        marks.note_connection(host.name, host.folder)
    if not (since and os.access(marks.local_folder(), os.W_OK)):
        return Evidence()
    folders = host.connection.mark_folders()
    for folder in folders:
        marks.prune(folder, host.name)
    since = max(since, marks.pruned_until(folders, host.name))
    sessions = host.spec.transcripts(host).newest(SESSIONS, since, is_thorough)
    judged = (_judge(host, each, folders, since) for each in sessions)
    verdicts = sorted(filter(None, judged))
    latest = {each.folder: each for each in verdicts}.values()
    gated = sum(each.is_gated for each in verdicts)
    lapses = sorted((each for each in latest if not each.is_gated), reverse=True)
    return Evidence(gated, len(verdicts) - gated, lapses)


def parts_in_force(host: Snapshot) -> list[Part]:
    """Return the parts that neither a setting nor a session shows to be out of work."""
    if host.spec.parts[0] not in host.working or not evidence(host).lapses:
        return host.working
    return [] if host.spec.drops_parts_together else host.working[1:]


def is_enforced(host: Snapshot) -> bool:
    """Say whether the whole gate holds in a host, as far as its settings and sessions show."""
    # Another machine's `disconnect` may have taken the hook out of a shared file.
    is_whole = host.spec.parts[0] in host.installed or host.connection is host.earlier
    return bool(host.working) and is_whole and not (host.failures or evidence(host).lapses)


def shared_folder(host: Snapshot) -> Path:
    """Return where the machines that share a host's transcripts keep their marks together."""
    return host.spec.transcripts(host).root() / _SHARED


def start_record(host: Snapshot) -> None:
    """Count a host's sessions from now on. Transcripts behind a link may be another machine's."""
    marks.note_connection(host.name, host.folder)
    shared, home = shared_folder(host), Path.home()
    if any(each.is_symlink() for each in shared.parents if not home.is_relative_to(each)):
        with suppress(ToolgateError):
            files.write(shared / IGNORE, _SHARED_IGNORE, durable=False)


def end_record(host: Snapshot) -> None:
    """Delete the marks of a host that was disconnected, unless another account still needs them."""
    shared = shared_folder(host).resolve()
    if all(shared_folder(other).resolve() != shared for other in host.siblings):
        with suppress(OSError):
            shutil.rmtree(shared)
            shared_folder(host).parent.rmdir()  # if it was made only for that, and is no link
    if not host.siblings:
        marks.forget(host.name)


def _judge(
    host: Snapshot, session: "Activity", folders: list[Path], since: float
) -> JudgedSession | None:
    if not os.path.isdir(session.folder):
        return None
    folder, noted = (
        os.path.realpath(session.folder),
        marks.last_noted(folders, host.name, session.id),
    )
    # A file's time comes from a coarser clock than a transcript's, and some keep whole seconds.
    slack = 0.05 if noted % 1 else 2
    if noted and noted + slack >= session.asked:
        time = session.answered or noted
        return JudgedSession(time, folder, True) if time > since else None
    # A host that was running before `connect` has no gate until it is restarted.
    if session.answered <= since or max(session.began, noted) <= since:
        return None
    if _is_in_another_home(host, Path(folder)) or _was_in_a_run(host, session, Path(folder)):
        return None
    return JudgedSession(session.answered, folder, False)


def _is_in_another_home(host: Snapshot, folder: Path) -> bool:
    """Say whether a folder is in the home of another account that links to the same transcripts."""
    root, home = host.spec.transcripts(host).root(), Path.home()
    if not root.is_relative_to(home) or paths.is_within(folder, home.resolve()):
        return False
    twins = (each / root.relative_to(home) for each in (folder, *folder.parents))
    return any(os.path.realpath(twin) == os.path.realpath(root) for twin in twins)


def _was_in_a_run(host: Snapshot, session: "Activity", folder: Path) -> bool:
    """Say whether `toolgate run` may have gated a session by arguments, which leave no mark."""
    return any(
        run.start <= session.answered <= run.end and paths.is_within(folder, Path(each))
        for run in _runs(host)
        for each in run.folders
    )


@derived
def _runs(host: Snapshot) -> list[marks.Run]:
    return marks.runs(host.name)
