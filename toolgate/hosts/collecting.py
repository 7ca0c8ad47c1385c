"""Adding what is new in a host's transcripts to the usage statistics."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Struct

from toolgate.core.hosted import (
    prefixes,
    usual_name,
)
from toolgate.core.rules import defaults
from toolgate.core.tools.naming import shortened
from toolgate.core.tools.tool import Tool
from toolgate.gateway.surface import name_limit
from toolgate.hosts.files.gateway_line import ENTRY
from toolgate.hosts.parts.spelling import may_lose_letters
from toolgate.hosts.parts.transcripts import Transcripts, UnknownFormat
from toolgate.hosts.snapshot import Snapshot
from toolgate.store import past_use
from toolgate.store.fingerprints import fingerprint, session_number
from toolgate.store.past_use import Bookmark, Ledger

# Is told how many bytes have been read, and how many there are to read.
ReadProgress = Callable[[int, int], None]

# Raise it when readers find more in a transcript. All are read again, and no call counts twice.
_READING = 2


class TranscriptReading(Struct):
    """The outcome of reading one host's transcripts."""

    files: int = 0
    bytes_read: int = 0
    skipped: dict[str, str] = {}  # the reason for each file that could not be read, by its path


def collect(host: Snapshot, progress: ReadProgress = lambda done, total: None) -> TranscriptReading:
    """Read what is new. `name_tools` then says which tools the calls were for."""
    reader = host.spec.transcripts(host)
    with past_use.ledger(host.name) as ledger:
        return _Collector(host.name, reader, ledger, progress).run()


def name_tools(host: Snapshot, tools: Iterable[Tool]) -> None:
    """Record which tool each name in a host's transcripts means, also for calls read earlier."""
    with past_use.ledger(host.name) as ledger:
        if ledger.has_calls():
            ledger.name_words(_tools_by_word(host, tools), replace=True)


def _tools_by_word(host: Snapshot, tools: Iterable[Tool]) -> dict[int, str]:
    tools = [tool for tool in tools if tool.name not in defaults.LOADERS]
    served = [tool for tool in tools if tool.server]
    spell, words = host.spec.spell, dict[str, str]()
    for tool, short in zip(served, shortened(served, name_limit(host.name)), strict=True):
        # A call may have gone through the gateway, and some transcripts keep a name as it came.
        for name in dict.fromkeys((*tool.aliases, tool.name, short.name)):
            server, _, own = name.partition("__")
            for label, rest in ((ENTRY, name), (server, own)):
                words[plain := prefixes(spell, label)[0] + rest] = tool.own_name
                if may_lose_letters(plain):
                    words[usual_name(spell, label, rest)] = tool.own_name
    # The host's own spellings come last, so that they win.
    exact = [
        (word, t.name) for t in tools for word in t.called or ([t.name] if not t.server else [])
    ]
    return {_word(word): name for word, name in (*words.items(), *exact)}


@cache  # the hosts share most of their tools
def _word(word: str) -> int:
    """Return a number for a tool's name that ignores punctuation, in which hosts differ."""
    return fingerprint(re.sub(r"[\W_]+", "_", word)) >> 16


class _Collector:
    """Reads the transcripts that have changed, each from where the last scan stopped."""

    def __init__(
        self, host: str, reader: Transcripts, ledger: Ledger, progress: ReadProgress
    ) -> None:
        self._host, self._reader, self._ledger, self._progress = host, reader, ledger, progress
        self._reading, self._total = TranscriptReading(), 0
        self._words: dict[str, int] = {}

    def run(self) -> TranscriptReading:
        old, bookmarks, changed = self._ledger.bookmarks(), {}, []
        for path in sorted(self._reader.files(), key=str):
            key = fingerprint(f"{_READING} {path}")
            bookmarks[key] = bookmark = old.get(key, Bookmark())
            size, stamp = self._status(path)
            if stamp != bookmark.stamp:
                changed.append((path, key, stamp))
                self._total += max(size - bookmark.position, 0)
        for path, key, stamp in changed:
            try:
                bookmarks[key] = self._read(path, bookmarks[key], stamp)
            except UnknownFormat:
                self._reading.skipped[str(path)] = "toolgate does not know the format"
            except FileNotFoundError:
                continue  # the host has just deleted it
            except OSError as error:
                self._reading.skipped[str(path)] = error.strerror or str(error)
        self._progress(self._total, self._total)
        if bookmarks != old:
            self._ledger.set_bookmarks(bookmarks)
        self._ledger.finish()
        guesses = {number: self._reader.guess_tool(word) for word, number in self._words.items()}
        self._ledger.name_words({n: tool for n, tool in guesses.items() if tool}, replace=False)
        self._reading.files = len(bookmarks)
        return self._reading

    def _status(self, path: Path) -> tuple[int, int]:
        """Return a transcript's size, and a number that changes whenever it does."""
        found = []
        for part in self._reader.files_of(path):
            with suppress(OSError):  # reading it tells what is wrong
                status = os.stat(part)
                found.append((status.st_size, status.st_mtime_ns))
        return sum(size for size, _ in found), fingerprint(str(found))

    def _read(self, path: Path, bookmark: Bookmark, stamp: int) -> Bookmark:
        reader, words, position = self._reader, self._words, bookmark.position
        if position and reader.checksum_before(path, position) != bookmark.mark:
            position = 0
        opening, session = None, 0
        for batch in reader.read(path, position):
            if batch.opening is not opening:
                opening, session = batch.opening, session_number(batch.opening.session)
                minute = int(opening.time.timestamp() // 60)
                self._ledger.add_session(session, minute, opening.is_subagent)
            for word in {call[0] for call in batch.calls}.difference(words):
                words[word] = _word(word)
            self._ledger.add_calls(
                [
                    (
                        fingerprint(f"{self._host} {word} {key}"),
                        session,
                        int(time // 60),
                        words[word],
                    )
                    for word, key, time in set(batch.calls)
                ]
            )
            position = batch.position
            self._reading.bytes_read += batch.bytes_read
            self._progress(self._reading.bytes_read, self._total)
        return Bookmark(stamp, position, reader.checksum_before(path, position))
