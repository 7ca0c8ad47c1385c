"""Claude Code's MCP servers. Each one behind the gateway has its own entry, under its own name."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from toolgate.core.servers import Server, variables
from toolgate.core.tools.tool import Json
from toolgate.hosts.claude.install import claude_folder, settings_file
from toolgate.hosts.files.documents import settings_in
from toolgate.hosts.files.values import table_at
from toolgate.hosts.parts.servers import LAUNCH_KEYS, ServerList
from toolgate.hosts.spec import chosen_folder
from toolgate.hosts.takeover import launcher
from toolgate.hosts.takeover.entries import (
    Stays,
    filled,
    from_references,
    named_texts,
    own_reference,
    text,
    texts,
    to_references,
)


class ClaudeServers(ServerList):
    """The user-level `mcpServers` of .claude.json."""

    name, title, mode = "claude", "Claude Code", "host"
    moves = False
    folder_variable = "CLAUDE_CONFIG_DIR"
    settings = " ".join([*LAUNCH_KEYS, "timeout alwaysLoad autoApprove alwaysAllow"])
    reference = r"\$\{(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}"

    def file(self) -> Path:
        older = claude_folder() / ".config.json"
        return (
            older
            if older.exists()
            else chosen_folder(self.folder_variable, Path.home()) / ".claude.json"
        )

    def supplies(self) -> dict[str, str]:
        return {
            name: str(value)
            for name, value in table_at(settings_in(settings_file()), "env").items()
        }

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

    def claim(self, content: Json, path: Path) -> int:
        return 3 * (path.name == self.file().name or path.name == ".claude.json")

    def gateway(self, entry: Json, servers: Sequence[Server], moved: Sequence[Json]) -> Json:
        """With CLAUDE_CODE_MCP_ALLOWLIST_ENV, a server gets only the variables that it names."""
        needed = ["TOOLGATE_PROFILE", *(name for each in servers for name in variables(each))]
        passed = {name: own_reference(name, "") for name in needed}
        return entry | {"env": passed | table_at(entry, "env")}

    def gateways(self, entries: Json) -> Json:
        return {
            name: entry
            for name, entry in entries.items()
            if launcher.runs_gateway(entry) and len(launcher.option(entry, "--server")) == 1
        }

    def glance(self, data: bytes) -> Iterable[Json]:
        # The file also holds Claude Code's history, and can take long to parse. A quotation mark
        # inside that is escaped, so it can't be taken for an entry.
        pattern = rb'"command"\s*:\s*"([^"]*' + launcher.PROGRAM.encode()
        pattern += rb')"(?:\s*,\s*"args"\s*:\s*\[([^\]]*))?\s*[,}\]]'
        return [
            {"command": os.fsdecode(path), "args": re.findall('"(.*?)"', args.decode("latin-1"))}
            for path, args in re.findall(pattern, data)
        ]
