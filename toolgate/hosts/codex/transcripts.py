"""Codex's transcripts: sessions/YEAR/MONTH/DAY/rollout-*.jsonl, and the archived ones."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec import Raw, Struct, json

from toolgate.hosts.parts.transcripts import Call, JsonLines, Opening, rows

_HEAD = 400  # bytes
_BY_TYPE = {
    "web_search_call": "web_search",
    "tool_search_call": "tool_search",
    "CommandExecution": "exec_command",
    "FileChange": "apply_patch",
}
# Codex records these for calls that have run, and so have passed its hooks.
_HOOKED = ("CommandExecution", "FileChange", "McpToolCall", "CollabAgentToolCall", "ImageView")
_RUNNERS = ("mcp__toolgate__gate_read", "mcp__toolgate__gate_call")
# In code mode the model writes a script for `exec`. These of its calls leave a record of their own.
_RECORDED = re.compile(r"exec_command|apply_patch|mcp__.*|\w+_mcp_resource\w*")
_IN_SCRIPT = re.compile(r"tools\.(\w+)\(")


class _Meta(Struct):
    id: str
    session_id: str = ""  # in a subagent's file, that of the session that started it
    cwd: str = ""
    source: object = ""  # a table, for a subagent or for work of Codex's own
    timestamp: datetime | None = None  # the line's own is that of the first prompt


class _Header(Struct):
    type: Literal["session_meta"]
    timestamp: datetime
    payload: _Meta


class _Item(Struct, gc=False):
    type: str
    id: str = ""
    server: str = ""
    tool: str = ""
    source: object = ""
    arguments: Raw = Raw()


class _Payload(Struct, gc=False):
    type: str = ""
    id: str | None = None
    call_id: str | None = None
    name: str = ""
    namespace: str | None = None
    arguments: Raw = Raw()
    input: Raw = Raw()
    item: _Item | None = None
    turn_id: str | None = None
    completed_at_ms: float | None = None


class _Row(Struct, gc=False):
    timestamp: datetime
    payload: _Payload


class _Target(Struct):
    name: str


_decode = json.Decoder(_Row).decode


class CodexTranscripts(JsonLines):
    """Reads Codex's transcripts.

    The model's own calls are recorded as response items, and those of its scripts as completed
    items.
    """

    readers = ("exec_command", "shell", "shell_command", "exec")
    main_folders = "*/*/*"

    def root(self) -> Path:
        return self.host.folder / "sessions"

    def candidates(self, block: bytes) -> Iterator[bytes]:
        """No one marker fits all calls, but each line tells its kind near its start."""
        start = 0
        while start < len(block):
            end = block.find(b"\n", start) + 1 or len(block)
            head = block[start : min(start + _HEAD, end)]
            if head.find(b'_call"') >= 0 or head.find(b'"exec-') >= 0:
                yield block[start:end]
            start = end

    def files(self) -> Iterable[Path]:
        home = self.host.folder
        folders = (home / "sessions", home / "archived_sessions")
        return [path for folder in folders for path in folder.rglob("rollout-*")]

    def opening(self, line: bytes, path: Path) -> Opening | None:
        header = json.decode(line, type=_Header)
        meta = header.payload
        is_main = meta.session_id in ("", meta.id) and isinstance(meta.source, str)
        time = meta.timestamp or header.timestamp
        return Opening(meta.session_id or meta.id, time, folder=meta.cwd if is_main else "")

    def last_chance(self, lines: Iterator[bytes]) -> tuple[float, float]:
        # The hook runs before a call, but not before a command that the user types after `!`.
        answered, turn = 0.0, None
        for row in rows(lines, _decode, b'"item_completed"', b'"task_started"'):
            event, item = row.payload, row.payload.item
            if answered and event.type == "task_started" and event.turn_id == turn:
                return min(row.timestamp.timestamp(), answered), answered
            if not answered and item and item.type in _HOOKED and item.source != "user_shell":
                # A fork gives the lines that it copies a new timestamp, and keeps this one.
                answered, turn = (event.completed_at_ms or 0) / 1000, event.turn_id
        return 0, answered

    def calls(self, line: bytes) -> list[Call]:
        row = _decode(line)
        payload, item, time = row.payload, row.payload.item, row.timestamp.timestamp()
        if item and payload.type == "item_completed" and item.id.startswith("exec-"):
            # Codex runs its tools for resources as if they were a server's.
            namespace = "" if item.server == "codex" else item.server and f"mcp__{item.server}"
            name = _BY_TYPE.get(item.type) or _full_name(namespace, item.tool, item.arguments)
            return [(name, item.id, time)] if item.type in (*_BY_TYPE, "McpToolCall") else []
        if not payload.type.endswith("_call"):
            return []
        name = _BY_TYPE.get(payload.type) or _full_name(
            payload.namespace or "", payload.name, payload.arguments
        )
        # A fork copies a call with its id, but gives it a new time.
        key = payload.id or f"{payload.call_id} {time}"
        script = bytes(payload.input).decode(errors="replace") if name == "exec" else ""
        nested = (each for each in _IN_SCRIPT.findall(script) if not _RECORDED.fullmatch(each))
        inner = [
            (each.rpartition("__")[2], f"{key} {at}", time) for at, each in enumerate(nested, 1)
        ]
        given = payload.input if name == "exec" else payload.arguments
        return [*self.with_uses((name, f"{key} 0", time), given), *inner]


def _full_name(namespace: str, name: str, arguments: Raw) -> str:
    # A call through one of the gateway's runners counts for the tool that it runs.
    if namespace.startswith("mcp__"):
        name = f"{namespace.rstrip('_')}__{name}"
    if name in _RUNNERS:
        with suppress(ValueError):
            given = json.decode(arguments, type=str | _Target)
            target = json.decode(given, type=_Target) if isinstance(given, str) else given
            return f"mcp__toolgate__{target.name}"
    return name
