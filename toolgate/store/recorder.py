"""Counting what sessions do. A call only adds to a dict; a thread writes the counts out."""

import os
import threading
import time
import weakref
from collections import Counter
from contextlib import suppress
from pathlib import Path

from toolgate.core.offer import Offer
from toolgate.core.session.session import SessionGate, UsageEvent
from toolgate.core.usage import DAY
from toolgate.store import paths

FLUSH_SECONDS = 1.0
IDLE_FLUSHES = 300  # after which the thread ends, until the next event
MAX_WAITING = 100_000  # counts kept in memory while the file can't be written

# The minute, the host or program, the session, the kind of event and the tool.
Key = tuple[int, str, int, str, str]


class _Batch:
    """The counts for one file since they were last written."""

    def __init__(self) -> None:
        self.counts: dict[Key, list[int]] = {}  # events, tokens sent, tokens avoided
        self.starts: Counter[tuple[int, str, Offer]] = Counter()  # sessions, by day and host

    def rows(self) -> list[tuple[object, ...]]:
        # What sessions were sent is summed by day, or long tool lists would fill the file.
        sent: Counter[Key] = Counter()
        for (day, counted_as, offer), sessions in self.starts.items():
            for tool in offer.always:
                sent[day, counted_as, 0, "sent", tool.own_name] += sessions
        return [
            *((*key, *numbers) for key, numbers in self.counts.items()),
            *((*key, sessions, 0, 0) for key, sessions in sent.items()),
        ]


class _Writer:
    """Holds the counts and writes them out. A process has one, however many gates it has."""

    def __init__(self) -> None:
        # Reentrant, because a signal handler may flush.
        self._counting, self._writing = threading.RLock(), threading.RLock()
        self._batches: dict[Path, _Batch] = {}
        self._unwritten: dict[Path, list[tuple[object, ...]]] = {}
        self._running = False

    def count(self, path: Path, key: Key, event: UsageEvent, start: Offer | None) -> None:
        with self._counting:
            batch = self._batches.get(path) or self._batches.setdefault(path, _Batch())
            numbers = batch.counts.setdefault(key, [0, 0, 0])
            numbers[0] += 1
            numbers[1] += event.sent
            numbers[2] += event.avoided
            if start:
                batch.starts[key[0] - key[0] % DAY, key[1], start] += 1
            if not self._running:
                with suppress(RuntimeError):  # no thread to be had: `flush` still works
                    threading.Thread(target=self._run, name="toolgate usage", daemon=False).start()
                    self._running = True

    def flush(self) -> None:
        with self._writing:
            with self._counting:
                batches, self._batches = self._batches, {}
            for path, batch in batches.items():
                waiting = self._unwritten.get(path, [])[-MAX_WAITING:]
                self._unwritten[path] = waiting + batch.rows()
            for path in list(self._unwritten):
                # Taken out first, so that an exit in the middle can't have them written twice.
                rows = self._unwritten.pop(path, [])
                try:
                    from toolgate.store import usage  # sqlite3 would slow every start

                    usage.add(path, rows)
                except Exception:  # statistics are never worth a failure
                    self._unwritten[path] = rows

    def _run(self) -> None:
        main, idle = threading.main_thread(), 0
        while True:
            # Waiting on the main thread ends at once at the exit, which then waits for this one.
            main.join(FLUSH_SECONDS)
            idle = 0 if self._batches else idle + 1
            self.flush()
            with self._counting:
                if not self._batches and (idle >= IDLE_FLUSHES or not main.is_alive()):
                    self._running = False
                    return


_writer = _Writer()
# A child has no thread, and what was counted before the fork is the parent's to write.
os.register_at_fork(after_in_child=lambda: _Writer.__init__(_writer))


class Recorder:
    """Counts the events of sessions under one name: a host's, "library" or "gateway"."""

    def __init__(self, counted_as: str) -> None:
        self._counted_as, self._path = counted_as, paths.usage_file()

    def attach(self, session: SessionGate, number: int = 0) -> SessionGate:
        """Count a session from its first event, so that an unused one leaves no trace.

        Sessions with the same `number` count as one. Without one, it gets a random number.
        """
        path, counted_as = self._path, self._counted_as
        number = number or int.from_bytes(os.urandom(6)) + 1
        unseen: weakref.ref[SessionGate] | None = weakref.ref(session)

        def record(event: UsageEvent) -> None:
            nonlocal unseen
            first, unseen = unseen() if unseen else None, None
            key = int(time.time()) // 60, counted_as, number, event.kind, event.tool
            # A host's session may be met by many processes, so its tools are not counted here.
            _writer.count(path, key, event, first.offer if first and number > 0 else None)

        session.record = record
        return session

    def flush(self) -> None:
        _writer.flush()
