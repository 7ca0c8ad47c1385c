"""What a host's transcript reader provides, and the reader for files of JSON lines."""

import codecs
import errno
import glob
import os
import re
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TypeVar
from zlib import crc32

import msgspec
from msgspec import Struct

from toolgate.core.errors import ToolgateError
from toolgate.hosts.parts.newest import LastSearch, find_newest
from toolgate.hosts.snapshot import Snapshot
from toolgate.store import files, paths
from toolgate.store.files import MB

MAX_LINE = 16 * MB  # a longer line is skipped

_BLOCK = MB // 4
_TAIL = 4 * MB  # within which the latest activity is looked for
_OPENING_LINES = 200  # within which a transcript has to name its session
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_SKILL_FILE = re.compile(rb"/([\w.-]+)/SKILL\.md")
_MCP_NAME = re.compile(r"mcp__([\w-]{1,64}?)__([\w.-]{1,128})", re.ASCII)

# The tool as the model called it, an id that no other call has, and the Unix time.
Call = tuple[str, str, float]

T = TypeVar("T")


class UnknownFormat(Exception):
    """A transcript is not in a form that its reader knows."""


class Opening(Struct, frozen=True):
    """The session that a transcript belongs to."""

    session: str  # the host's id for it
    time: datetime
    is_subagent: bool = False  # it has an id of its own, but is a part of another session
    folder: str = ""  # where it ran. Only a session's main transcript gives it.


class Activity(Struct, frozen=True):
    """One session, and the latest chance that it gave the gate to run. Times are Unix times."""

    id: str
    folder: str
    began: float
    asked: float = 0  # if the gate ran then, it did so after this time
    answered: float = 0  # when that chance was over, or 0 if there was none


class _Memo(Struct):
    """The newest transcripts of one folder of a host, and what each held at its time."""

    index: LastSearch = msgspec.field(default_factory=LastSearch)
    seen: dict[str, tuple[float, Activity | None]] = {}


class Batch(Struct, frozen=True):
    """Some calls of one session, and the place in the transcript at which to go on after them."""

    opening: Opening
    calls: list[Call]
    position: int
    bytes_read: int


class Transcripts(ABC):
    """Finds one host's transcripts, and takes the tool calls out of them."""

    readers: tuple[str, ...] = ()  # the tools with which the model reads a skill as a file

    def __init__(self, host: Snapshot) -> None:
        self.host = host
        self._forms = {form.tool: form for form in host.spec.prompt.lists}

    @abstractmethod
    def files(self) -> Iterable[Path]:
        """Return the transcripts, and any files that seem to be transcripts in another format."""

    @abstractmethod
    def read(self, path: Path, position: int) -> Iterator[Batch]:
        """Return what a transcript holds from a position on. Raises UnknownFormat or OSError."""

    @abstractmethod
    def checksum_before(self, path: Path, position: int) -> int:
        """Return a number that changes if what stands just before a position is rewritten."""

    @abstractmethod
    def root(self) -> Path:
        """Return the folder that holds the transcripts."""

    @abstractmethod
    def newest(self, limit: int, since: float, is_thorough: bool) -> list[Activity]:
        """Return the sessions that were active last, without subagents. It never raises."""

    def files_of(self, path: Path) -> list[Path]:
        """Return the files that change when a transcript does."""
        return [path]

    def with_uses(self, call: Call, arguments: msgspec.Raw) -> list[Call]:
        """Return a call, and one more for each skill or subagent that its JSON arguments use."""
        tool, key, time = call
        names = []
        if form := self._forms.get(tool):
            with suppress(ValueError, TypeError, RecursionError):
                given = parsed(msgspec.json.decode, bytes(arguments))
                given = msgspec.json.decode(given) if isinstance(given, str) else given
                names += [f"{form.kind}:{name}" for name in form.names_in(given)]
        if tool in self.readers:
            names += [f"skill:{name.decode()}" for name in _SKILL_FILE.findall(bytes(arguments))]
        return [call, *((name, key, time) for name in names)]

    def guess_tool(self, word: str) -> str:
        """toolgate's name for a server's tool that it has never listed, if the word tells it."""
        found = _MCP_NAME.fullmatch(word)
        return f"{found[1]}__{found[2]}" if found and found[1] != "toolgate" else ""


class JsonLines(Transcripts):
    """Transcripts with one JSON object a line. Only lines that hold a marker are parsed."""

    marker: bytes  # every line with a call holds it
    main_folders: str  # a glob, below `root`, for the folders that hold sessions' main transcripts

    def candidates(self, block: bytes) -> Iterator[bytes]:
        """Return the lines that may hold a call.

        Searching a block is faster than looking at each line.
        """
        end = 0
        while (at := block.find(self.marker, end)) >= 0:
            end = block.find(b"\n", at) + 1 or len(block)
            yield block[block.rfind(b"\n", 0, at) + 1 : end]

    @abstractmethod
    def opening(self, line: bytes, path: Path) -> Opening | None:
        """Return the session that a line names, if any. Raise ValueError for an unknown line."""

    @abstractmethod
    def calls(self, line: bytes) -> list[Call]:
        """Return the calls in a line. Raises ValueError if the line has an unknown shape."""

    @abstractmethod
    def last_chance(self, lines: Iterator[bytes]) -> tuple[float, float]:
        """Return `asked` and `answered` of an Activity, given the lines from the last one back."""

    def folders(self) -> list[str]:
        return glob.glob(f"{glob.escape(str(self.root()))}/{self.main_folders}")

    def newest(self, limit: int, since: float, is_thorough: bool) -> list[Activity]:
        key = f"{self.host.name}-{crc32(bytes(self.host.folder)):08x}"
        file, old = paths.cache_dir() / "sessions" / f"{key}.json", _Memo()
        with suppress(ToolgateError):
            old = files.read_json(file, _Memo) or old
        found, index = find_newest(self.folders(), LastSearch() if is_thorough else old.index)
        new, sessions = _Memo(index), dict[str, Activity]()
        for time, path in found:
            if time < since or len(sessions) == limit:
                break
            read_at, activity = old.seen.get(path, (0, None))
            activity = activity if read_at == time else self._activity(Path(path))
            new.seen[path] = time, activity
            if activity:
                sessions.setdefault(activity.id, activity)
        if new != old and found:
            with suppress(ToolgateError, UnicodeError):  # only a cache
                files.write(file, msgspec.json.encode(new), files.PRIVATE, durable=False)
        return list(sessions.values())

    def mark_name(self, opening: Opening, path: Path) -> str:
        """Return the name under which the gate notes a transcript's session."""
        return opening.session

    def _activity(self, path: Path) -> Activity | None:
        with suppress(OSError, UnknownFormat), open_file(path) as file:
            opening = self._find_opening(file, path)
            if opening and opening.folder:
                began = opening.time.timestamp()
                asked, answered = self.last_chance(_backwards(file))
                if answered < began:  # a fork starts with a copy of older turns
                    asked = answered = 0
                return Activity(
                    self.mark_name(opening, path), opening.folder, began, asked, answered
                )
        return None

    def read(self, path: Path, position: int) -> Iterator[Batch]:
        with open_file(path) as file:
            opening = self._find_opening(file, path)
            if opening is None:
                return
            file.seek(position)
            has_calls, has_unknown_lines = bool(position), False
            for block, end in _blocks(file):
                calls: list[Call] = []
                for line in self.candidates(block):
                    try:
                        calls += parsed(self.calls, line)
                    except msgspec.ValidationError:
                        has_unknown_lines = True
                    except (ValueError, RecursionError):
                        continue  # a torn line
                has_calls = has_calls or bool(calls)
                # Until a call is understood, the session must not count as one that called nothing.
                if has_calls:
                    yield Batch(opening, calls, end, end - position)
                    position = end
            if not has_calls:
                if has_unknown_lines:
                    raise UnknownFormat
                yield Batch(opening, [], end, end - position)

    def checksum_before(self, path: Path, position: int) -> int:
        with open_file(path) as file:
            start = file.seek(max(position - 256, 0))
            return crc32(file.read(position - start))

    def _find_opening(self, file: BinaryIO, path: Path) -> Opening | None:
        """Return the transcript's session, or None if that has not begun."""
        has_unknown_lines = False
        for line in islice(iter(lambda: file.readline(MAX_LINE), b""), _OPENING_LINES):
            try:
                if opening := parsed(partial(self.opening, path=path), line):
                    return opening
            except msgspec.ValidationError:
                has_unknown_lines = True
            except (ValueError, RecursionError):
                is_being_written = line.startswith(b"{") and not line.endswith(b"\n")
                has_unknown_lines |= bool(line.strip()) and not is_being_written
        if has_unknown_lines:
            raise UnknownFormat
        return None


def open_file(path: Path) -> BinaryIO:
    """Open a transcript. A pipe or a device would never end, so it counts as unreadable."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise OSError(errno.EINVAL, "it is not a regular file")
    return path.open("rb")


def rows(lines: Iterator[bytes], decode: Callable[[bytes], T], *markers: bytes) -> Iterator[T]:
    """Decode the lines that hold one of the markers, and skip those that are torn or unknown."""
    for line in lines:
        if any(marker in line for marker in markers):
            try:
                yield parsed(decode, line)
            except (ValueError, RecursionError):
                continue


def parsed(parse: Callable[[bytes], T], data: bytes) -> T:
    """Hosts cut texts in the middle of an emoji, which makes JSON that a strict parser refuses."""
    try:
        return parse(data)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        return parse(_SURROGATE.sub(rb"\\u00", data.removeprefix(codecs.BOM_UTF8)))


def _backwards(file: BinaryIO) -> Iterator[bytes]:
    """Yield the lines near the end of a file, the last one first."""
    size = end = file.seek(0, os.SEEK_END)
    rest = b""
    while end > max(size - _TAIL, 0):
        start = file.seek(max(end - _BLOCK, 0))
        rest, *lines = (file.read(end - start) + rest).split(b"\n")
        yield from reversed(lines)
        end = start
    yield rest


def _blocks(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Runs of whole lines, each with the position after its last line break."""
    start = file.tell()
    while block := file.read(_BLOCK):
        whole = block.rfind(b"\n") + 1
        if not whole:
            block += file.readline(MAX_LINE)
            whole = len(block) if block.endswith(b"\n") else 0
        if whole:
            start = file.seek(start + whole)
            yield block[:whole], start
        elif len(block) > MAX_LINE:
            while (rest := file.readline(_BLOCK)) and not rest.endswith(b"\n"):
                pass
            start = file.tell()
            yield b"", start
        else:
            # The last line may still be growing, so the next scan reads it again.
            yield block, start
