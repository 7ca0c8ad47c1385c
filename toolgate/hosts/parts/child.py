"""The Python child of every extension. It answers each line on stdin with one on stdout."""

import gc
import os
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import msgspec

from toolgate.core.errors import ToolgateError
from toolgate.hosts import marks
from toolgate.hosts.parts.extension import EXTENSION, extension_files
from toolgate.hosts.parts.list_gate import ListGate
from toolgate.hosts.parts.messages import VERSION, Answer, Question, Start
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import HostSpec
from toolgate.store import paths
from toolgate.store.live import LivePolicy

_RENEWAL_SECONDS = 5


class Decider(Protocol):
    """What makes the decisions for one host's extension."""

    live: LivePolicy

    def answer(self, question: Question) -> Answer: ...

    def save(self) -> None:
        """Record the host's tools, so that the commands know them."""

    def close(self) -> None: ...


class _SessionMarker:
    """Leaves the mark of each session in which the gate has seen a prompt or a call."""

    def __init__(self, host: str, folders: Sequence[str]) -> None:
        self._host = host
        self._folders = [Path(each) for each in folders if each] or [marks.local_folder()]
        self._session = ""
        self._noted = 0.0

    def see(self, event: str, session: str) -> None:
        """Note an event. Minor ones renew a mark, since a host may start a turn with no prompt."""
        is_turn = event in ("request", "call", "run")
        if is_turn and not self._session:
            for folder in self._folders:
                marks.prune(folder, self._host)
        if is_turn or (session == self._session and time.time() > self._noted + _RENEWAL_SECONDS):
            self._session = session
            self.note()

    def note(self) -> None:
        marks.note_session(self._folders, self._host, self._session)
        self._noted = time.time()


def serve(spec: HostSpec, chosen: str | None = None, mark_folders: Sequence[str] = ()) -> None:
    """Answer until stdin ends. The scripts of an earlier release name no `chosen` folder."""
    assert spec.extension, "Only a host with an extension starts this."
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the host; we end with stdin
    # opencode 2 ends its whole process group, and the statistics have yet to be written then.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    os.set_blocking(0, True)
    lines = sys.stdin.buffer
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a library that prints must not be taken for an answer

    first = lines.readline()
    if msgspec.json.decode(first or b"{}").get("version") != VERSION:
        sys.exit("The extension is from another version of toolgate.")
    start = msgspec.json.decode(first, type=Start)
    if start.folders:
        paths.pin(start.folders)
    decider, decoder = spec.extension.decider(start, spec), msgspec.json.Decoder(Question)
    marker = _SessionMarker(spec.name, mark_folders)
    lists = ListGate(spec, start, decider.live)
    gc.freeze()
    gc.enable()
    try:
        for line in lines:
            question = decoder.decode(line)
            answer = decider.answer(question)
            lists.add_to(answer, question)
            answers.write(msgspec.json.encode(answer) + b"\n")
            answers.flush()
            marker.see(question.event, question.session or start.session)
            if question.event in ("request", "save", "lists"):  # the host now waits for the model
                decider.save()
                lists.save()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a host may send it just after closing stdin
        marker.note()
        lists.save()
        decider.close()
        if chosen is not None:
            _renew_scripts(spec, chosen)


def _renew_scripts(spec: HostSpec, chosen: str) -> None:
    """Bring the installed scripts up to date after an upgrade.

    This waits for the session's end, since Claude Code would reload them in the middle of a call.
    """
    host = Snapshot(spec, chosen)
    with suppress(ToolgateError):  # the installed copy goes on working
        writes = (host.writing(path, data) for path, data in extension_files(host).items())
        stale = [write for write in writes if write.before != write.after]
        if stale and host.connection and EXTENSION.installed(host):
            from toolgate.hosts.reconcile import Overtaken, write_all

            with suppress(Overtaken):
                write_all(stale, host.folder)
