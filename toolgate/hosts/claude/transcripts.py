"""Claude Code's transcripts: projects/FOLDER/SESSION.jsonl, and its subagents' below that."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

from msgspec import Raw, Struct, ValidationError, json

from toolgate.hosts.parts.transcripts import Call, JsonLines, Opening, rows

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
    input: Raw = Raw()


class _Message(Struct, gc=False):
    content: list[_Block] | str = ""
    model: str = ""


class _Row(Struct, rename="camel", gc=False):
    type: str
    session_id: str = ""
    timestamp: datetime | None = None
    message: _Message | None = None
    cwd: str = ""
    is_sidechain: bool = False
    is_meta: bool = False
    is_compact_summary: bool = False
    sent_at_ms: float | None = None
    # A fork has one of these on each line that it has copied.
    request_session_id: str | None = None
    forked_from: object = None


_decode = json.Decoder(_Row).decode


class ClaudeTranscripts(JsonLines):
    """Reads Claude Code's transcripts. A subagent's lines carry the id of its parent session."""

    marker = b'"tool_use"'
    main_folders = "*"

    def root(self) -> Path:
        return self.host.folder / "projects"

    def files(self) -> Iterable[Path]:
        projects = self.root()
        return [*projects.glob("*/*.jsonl"), *projects.glob("*/*/subagents/**/agent-*.jsonl")]

    def opening(self, line: bytes, path: Path) -> Opening | None:
        row = _decode(line)
        if row.type in ("user", "assistant") and row.message and row.timestamp:
            folder = "" if row.is_sidechain else row.cwd
            return Opening(row.session_id or path.stem, row.timestamp, folder=folder)
        if row.type in _BOOKKEEPING.split():
            return None
        raise ValidationError("This line is not part of a conversation.")

    def last_chance(self, lines: Iterator[bytes]) -> tuple[float, float]:
        # The mod sees each prompt that reaches a model. A command such as /usage reaches none.
        answered = 0.0
        for row in rows(lines, _decode, b'"user"', b'"assistant"'):
            if not (row.message and row.timestamp) or row.is_sidechain:
                continue
            if row.forked_from or row.request_session_id not in (None, row.session_id):
                break
            time = row.timestamp.timestamp()
            if row.type == "assistant" and row.message.model != "<synthetic>":
                answered = answered or time
            elif answered and _is_prompt(row, row.message):
                return (row.sent_at_ms / 1000 if row.sent_at_ms else time), answered
        return 0, answered

    def calls(self, line: bytes) -> list[Call]:
        row = _decode(line)
        if row.type != "assistant":
            return []
        if not (row.message and row.timestamp) or isinstance(row.message.content, str):
            raise ValidationError("The model's turn has no blocks or no time.")
        time = row.timestamp.timestamp()
        return [
            call
            for block in row.message.content
            if block.type == "tool_use"
            for call in self.with_uses(
                (_RENAMED.get(block.name, block.name), f"{block.id} {time}", time), block.input
            )
        ]


def _is_prompt(row: _Row, message: _Message) -> bool:
    blocks = [] if isinstance(message.content, str) else message.content
    is_result = any(block.type == "tool_result" for block in blocks)
    return row.type == "user" and not (is_result or row.is_meta or row.is_compact_summary)
