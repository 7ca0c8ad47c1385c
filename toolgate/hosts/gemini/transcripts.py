"""Gemini CLI's transcripts: tmp/FOLDER/chats/session-*.jsonl, and its subagents' below that."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from msgspec import Raw, Struct, json

from toolgate.hosts.parts.transcripts import Call, JsonLines, Opening, open_file, rows


class _Header(Struct, rename="camel"):
    session_id: str
    start_time: datetime
    kind: str = "main"


class _ToolCall(Struct, gc=False):
    name: str
    id: str = ""
    status: str = ""
    timestamp: datetime | None = None
    args: Raw = Raw()


class _Row(Struct, rename="camel", gc=False):
    id: str = ""
    timestamp: datetime | None = None
    tool_calls: list[_ToolCall] = []


_decode = json.Decoder(_Row).decode


class GeminiTranscripts(JsonLines):
    """Reads Gemini CLI's transcripts, which repeat a message with the same ids when it changes."""

    marker = b'"toolCalls"'
    main_folders = "*/chats"

    def root(self) -> Path:
        return self.host.folder / "tmp"

    def files(self) -> Iterable[Path]:
        folder = self.root()
        # Older versions wrote one JSON document for a session, which is reported as unknown.
        return [*folder.glob("*/chats/session-*.json*"), *folder.glob("*/chats/*/*.jsonl")]

    def opening(self, line: bytes, path: Path) -> Opening | None:
        header = json.decode(line, type=_Header)
        if header.kind == "subagent":
            return Opening(path.parent.name, header.start_time)
        folder = ""
        with suppress(OSError), open_file(path.parent.with_name(".project_root")) as file:
            folder = os.fsdecode(file.readline(8192).strip())
        return Opening(header.session_id, header.start_time, folder=folder)

    def mark_name(self, opening: Opening, path: Path) -> str:
        return path.stem

    def last_chance(self, lines: Iterator[bytes]) -> tuple[float, float]:
        # The hook runs before a call, unless Gemini CLI has already turned that call down.
        for row in rows(lines, _decode, self.marker):
            ends = [c.timestamp for c in row.tool_calls if c.status == "success" and c.timestamp]
            if ends and row.timestamp:
                return min(row.timestamp, *ends).timestamp(), max(ends).timestamp()
        return 0, 0

    def calls(self, line: bytes) -> list[Call]:
        row = _decode(line)
        if row.timestamp is None:
            return []  # a `$set` line, which only repeats messages
        time = row.timestamp.timestamp()
        made = row.tool_calls
        calls = (self.with_uses((c.name, f"{row.id} {c.id}", time), c.args) for c in made)
        return [call for each in calls for call in each]
