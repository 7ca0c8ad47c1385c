"""What a host's transcript reader provides, and the reader for files of JSON lines."""

import codecs
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TypeVar
from zlib import crc32

import msgspec
from msgspec import Struct

from toolgate.hosts.snapshot import Snapshot
from toolgate.store.files import MB

MAX_LINE = 16 * MB  # a longer line is skipped

_BLOCK = MB // 4
_OPENING_LINES = 200  # within which a transcript has to name its session
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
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


class Batch(Struct, frozen=True):
    """Some calls of one session, and the place in the transcript at which to go on after them."""

    opening: Opening
    calls: list[Call]
    position: int
    bytes_read: int


class Transcripts(ABC):
    """Finds one host's transcripts, and takes the tool calls out of them."""

    def __init__(self, host: Snapshot) -> None:
        self.host = host

    @abstractmethod
    def files(self) -> Iterable[Path]:
        """The transcripts, and any files that seem to be transcripts in another format."""

    @abstractmethod
    def read(self, path: Path, position: int) -> Iterator[Batch]:
        """What a transcript holds from a position on. Raises UnknownFormat or OSError."""

    @abstractmethod
    def mark(self, path: Path, position: int) -> int:
        """A number that changes if what stands just before a position is rewritten."""

    def parts(self, path: Path) -> list[Path]:
        """The files that change when a transcript does."""
        return [path]

    def guess_tool(self, word: str) -> str:
        """toolgate's name for a server's tool that it has never listed, if the word tells it."""
        found = _MCP_NAME.fullmatch(word)
        return f"{found[1]}__{found[2]}" if found and found[1] != "toolgate" else ""


class JsonLines(Transcripts):
    """Transcripts with one JSON object a line. Only lines that hold a marker are parsed."""

    marker: bytes  # every line with a call holds it

    def candidates(self, block: bytes) -> Iterator[bytes]:
        """The lines that may hold a call. Searching a block is faster than looking at each line."""
        end = 0
        while (at := block.find(self.marker, end)) >= 0:
            end = block.find(b"\n", at) + 1 or len(block)
            yield block[block.rfind(b"\n", 0, at) + 1 : end]

    @abstractmethod
    def opening(self, line: bytes, path: Path) -> Opening | None:
        """None for a known kind of line that names no session. Raises ValueError for any other."""

    @abstractmethod
    def calls(self, line: bytes) -> list[Call]:
        """The calls in a line. Raises ValueError if the line has an unknown shape."""

    def read(self, path: Path, position: int) -> Iterator[Batch]:
        with path.open("rb") as file:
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

    def mark(self, path: Path, position: int) -> int:
        with path.open("rb") as file:
            start = file.seek(max(position - 256, 0))
            return crc32(file.read(position - start))

    def _find_opening(self, file: BinaryIO, path: Path) -> Opening | None:
        """None if the session has not begun."""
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


def parsed(parse: Callable[[bytes], T], data: bytes) -> T:
    """Hosts cut texts in the middle of an emoji, which makes JSON that a strict parser refuses."""
    try:
        return parse(data)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        return parse(_SURROGATE.sub(rb"\\u00", data.removeprefix(codecs.BOM_UTF8)))


def _blocks(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Runs of whole lines, each with the position after its last line break."""
    start = file.tell()
    while block := file.read(_BLOCK):
        whole = block.rfind(b"\n") + 1
        if not whole:
            block += file.readline(MAX_LINE)
            whole = len(block) * block.endswith(b"\n")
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
