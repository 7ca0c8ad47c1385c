"""Claude Code. Each server keeps its entry and its tools' names, so rules and hooks still match."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from toolgate.core.servers import Server
from toolgate.core.tools.tool import Json
from toolgate.hosts import launcher
from toolgate.hosts.entries import (
    Stays,
    filled,
    from_references,
    named_texts,
    own_reference,
    text,
    texts,
    to_references,
)
from toolgate.hosts.mcp_host import McpHost

if TYPE_CHECKING:
    from toolgate.hosts.rules import HostRules

LAUNCH_KEYS = ("type", "command", "args", "env", "url", "headers")


class Claude(McpHost):
    name, title, mode = "claude", "Claude Code", "host"
    folder_variable = "CLAUDE_CONFIG_DIR"
    settings = " ".join([*LAUNCH_KEYS, "timeout alwaysLoad autoApprove alwaysAllow"])
    reference = r"\$\{(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}"

    def home(self) -> Path:
        return self.folder(Path.home() / ".claude")

    def file(self) -> Path:
        older = self.home() / ".config.json"
        return older if older.exists() else self.folder(Path.home()) / ".claude.json"

    def read(self, entry: Json) -> Server:
        if text(entry, "type") not in ("", "stdio", "http", "streamable-http", "sse"):
            raise Stays(f"toolgate does not speak its transport, {entry['type']}")
        server = Server(url=text(entry, "url"), headers=named_texts(entry, "headers"))
        if not server.url:
            command, args = text(entry, "command"), texts(entry, "args")
            server = Server(command=command, args=args, env=named_texts(entry, "env"))
        return from_references(server, self.reference)

    def write(self, server: Server, tools: Sequence[str] = ()) -> Json:
        s = to_references(server, own_reference)
        launch = filled(command=s.command, args=s.args, env=s.env, url=s.url, headers=s.headers)
        return {"type": "http" if s.url else "stdio"} | launch

    def rules(self, document: Json, path: Path) -> "HostRules[McpHost]":
        from toolgate.hosts.claude_rules import ClaudeRules

        return ClaudeRules(self, document, path)

    def gateways(self, entries: Json) -> Json:
        return {
            name: entry
            for name, entry in entries.items()
            if launcher.runs_gateway(entry) and len(launcher.option(entry, "--server")) == 1
        }

    def glance(self, data: bytes) -> Iterable[Json]:
        # The file also holds Claude Code's history, and can take long to parse. A quotation mark
        # inside that is escaped, so it can't be taken for an entry.
        pattern = launcher.PROGRAM.encode() + rb'"(?:\s*,\s*"args"\s*:\s*\[([^\]]*))?\s*[,}\]]'
        return [
            {"command": launcher.PROGRAM, "args": re.findall('"(.*?)"', args.decode("latin-1"))}
            for args in re.findall(pattern, data)
        ]
