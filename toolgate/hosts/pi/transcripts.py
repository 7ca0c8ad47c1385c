"""pi's transcripts: sessions/--FOLDER--/TIME_SESSION.jsonl, or in a folder of the user's choice."""

import os
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec import Raw, Struct, json

from toolgate.hosts.parts.transcripts import Call, JsonLines, Opening, rows
from toolgate.hosts.snapshot import Snapshot


class _Header(Struct):
    type: Literal["session"]
    id: str
    timestamp: datetime
    version: Literal[1, 2, 3] = 1
    cwd: str = ""


class _Block(Struct, gc=False):
    type: str = "toolCall"  # the record of a nested call has no type
    id: str = ""
    name: str = ""
    arguments: Raw = Raw()


class _Nested(Struct, gc=False):
    calls: list[_Block] = []


class _Message(Struct, rename="camel", gc=False):
    content: list[_Block] | str = ""
    nested_calls: _Nested | None = None  # those that a tool such as codemode has made
    role: str = ""
    stop_reason: str | None = None
    timestamp: float | None = None  # in milliseconds


class _Row(Struct, gc=False):
    timestamp: datetime
    id: str = ""
    message: _Message | None = None


_decode = json.Decoder(_Row).decode


class PiTranscripts(JsonLines):
    """Reads pi's transcripts, and those of subagents in the folders below their parent's file."""

    # Every call has `arguments`, and a nested one `argumentsBytes` if those were too long to keep.
    marker = b'"arguments'
    main_folders = "*"
    readers = ("read",)

    def __init__(self, host: Snapshot) -> None:
        super().__init__(host)
        self._usual = host.folder / "sessions"
        chosen = os.environ.get("PI_CODING_AGENT_SESSION_DIR") or host.settings(
            host.folder / "settings.json"
        ).get("sessionDir")
        # A relative folder is another one in each project, so it can't be found from here.
        folder = Path(os.path.expanduser(chosen)) if isinstance(chosen, str) else Path()
        self._chosen = [folder] if folder.is_absolute() else []

    def root(self) -> Path:
        return self._chosen[0] if self._chosen else self._usual

    def folders(self) -> list[str]:
        return [str(self.root())] if self._chosen else super().folders()

    def files(self) -> Iterable[Path]:
        own = (path for folder in self._chosen for path in folder.glob("*.jsonl"))
        nested = self._usual.glob("*/*/**/session.jsonl")
        return {*self._usual.glob("*/*.jsonl"), *nested, *own}

    def opening(self, line: bytes, path: Path) -> Opening | None:
        header = json.decode(line, type=_Header)
        return Opening(header.id, header.timestamp, self._usual in path.parents[2:], header.cwd)

    def last_chance(self, lines: Iterator[bytes]) -> tuple[float, float]:
        # The extension sees each request to a model.
        answered = 0.0
        for row in rows(lines, _decode, b'"user"', b'"assistant"'):
            if not (message := row.message):
                continue
            if message.role == "assistant" and message.stop_reason not in ("error", "aborted"):
                answered = answered or row.timestamp.timestamp()
            elif answered and message.role == "user":
                return (message.timestamp or 0) / 1000, answered
        return 0, answered

    def calls(self, line: bytes) -> list[Call]:
        row = _decode(line)
        if row.message is None:
            return []
        blocks = [] if isinstance(row.message.content, str) else row.message.content
        nested = row.message.nested_calls.calls if row.message.nested_calls else []
        time = row.timestamp.timestamp()
        key = row.id or time  # version 1 gave its lines no id
        made = (block for block in blocks + nested if block.type == "toolCall")
        calls = (self.with_uses((b.name, f"{b.id} {key}", time), b.arguments) for b in made)
        return [call for each in calls for call in each]
