"""Gemini CLI's transcripts: tmp/FOLDER/chats/session-*.jsonl, and its subagents' below that."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from msgspec import Struct, json

from toolgate.hosts.parts.transcripts import Call, JsonLines, Opening


class _Header(Struct, rename="camel"):
    session_id: str
    start_time: datetime
    kind: str = "main"


class _ToolCall(Struct, gc=False):
    name: str
    id: str = ""


class _Row(Struct, rename="camel", gc=False):
    id: str = ""
    timestamp: datetime | None = None
    tool_calls: list[_ToolCall] = []


_decode = json.Decoder(_Row).decode


class GeminiTranscripts(JsonLines):
    """Reads Gemini CLI's transcripts, which repeat a message with the same ids when it changes."""

    marker = b'"toolCalls"'

    def files(self) -> Iterable[Path]:
        folder = self.host.folder / "tmp"
        # Older versions wrote one JSON document for a session, which is reported as unknown.
        return [*folder.glob("*/chats/session-*.json*"), *folder.glob("*/chats/*/*.jsonl")]

    def opening(self, line: bytes, path: Path) -> Opening | None:
        header = json.decode(line, type=_Header)
        session = path.parent.name if header.kind == "subagent" else header.session_id
        return Opening(session, header.start_time)

    def calls(self, line: bytes) -> list[Call]:
        row = _decode(line)
        if row.timestamp is None:
            return []  # a `$set` line, which only repeats messages
        time = row.timestamp.timestamp()
        return [(call.name, f"{row.id} {call.id}", time) for call in row.tool_calls]
