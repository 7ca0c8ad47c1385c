"""Claude Code's transcripts: projects/FOLDER/SESSION.jsonl, and its subagents' below that."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from msgspec import Struct, ValidationError, json

from toolgate.hosts.parts.transcripts import Call, JsonLines, Opening

# The kinds of line that Claude Code also writes for a session in which nothing was said.
_BOOKKEEPING = (
    "summary system attachment progress queue-operation file-history-snapshot last-prompt mode"
    " permission-mode custom-title ai-title agent-name tag cost-state api-request-route atis-latch"
)
_RENAMED = {"Task": "Agent"}


class _Block(Struct, gc=False):
    type: str
    id: str = ""
    name: str = ""


class _Message(Struct, gc=False):
    content: list[_Block] | str = ""


class _Row(Struct, rename="camel", gc=False):
    type: str
    session_id: str = ""
    timestamp: datetime | None = None
    message: _Message | None = None


_decode = json.Decoder(_Row).decode


class ClaudeTranscripts(JsonLines):
    """Reads Claude Code's transcripts. A subagent's lines carry the id of its parent session."""

    marker = b'"tool_use"'

    def files(self) -> Iterable[Path]:
        projects = self.host.folder / "projects"
        return [*projects.glob("*/*.jsonl"), *projects.glob("*/*/subagents/**/agent-*.jsonl")]

    def opening(self, line: bytes, path: Path) -> Opening | None:
        row = _decode(line)
        if row.type in ("user", "assistant") and row.message and row.timestamp:
            return Opening(row.session_id or path.stem, row.timestamp)
        if row.type in _BOOKKEEPING.split():
            return None
        raise ValidationError("This line is not part of a conversation.")

    def calls(self, line: bytes) -> list[Call]:
        row = _decode(line)
        if row.type != "assistant":
            return []
        if not (row.message and row.timestamp) or isinstance(row.message.content, str):
            raise ValidationError("The model's turn has no blocks or no time.")
        time = row.timestamp.timestamp()
        return [
            (_RENAMED.get(block.name, block.name), f"{block.id} {time}", time)
            for block in row.message.content
            if block.type == "tool_use"
        ]
