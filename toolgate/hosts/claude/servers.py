"""Claude Code's MCP servers. Each one behind the gateway has its own entry, under its own name."""

from collections.abc import Sequence
from pathlib import Path

from toolgate.core.servers import Server, variables
from toolgate.core.tools.tool import Json
from toolgate.hosts.claude.config import settings_file, state_file
from toolgate.hosts.files.documents import table_at
from toolgate.hosts.parts.servers import (
    CannotRun,
    ServerFormat,
    from_references,
    named_texts,
    own_reference,
    text,
    texts,
)
from toolgate.hosts.snapshot import Snapshot


class ClaudeServers(ServerFormat):
    """The user-level `mcpServers` of .claude.json."""

    mode = "host"
    known_keys = "type command args env url headers timeout alwaysLoad autoApprove alwaysAllow"
    reference = r"\$\{(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}"

    def file(self, host: Snapshot) -> Path:
        return state_file(host)

    def supplies(self, host: Snapshot) -> dict[str, str]:
        given = table_at(host.settings(settings_file(host)), "env")
        return {name: str(value) for name, value in given.items()}

    def read(self, entry: Json) -> Server:
        if text(entry, "type") not in ("", "stdio", "http", "streamable-http", "sse"):
            raise CannotRun(f"toolgate does not speak its transport, {entry['type']}")
        server = Server(url=text(entry, "url"), headers=named_texts(entry, "headers"))
        if not server.url:
            command, args = text(entry, "command"), texts(entry, "args")
            server = Server(command=command, args=args, env=named_texts(entry, "env"))
        return from_references(server, self.reference)

    def claim(self, content: Json, path: Path) -> int:
        return 3 if path.name in (".claude.json", ".config.json") else 0

    def passing(self, entry: Json, servers: Sequence[Server]) -> Json:
        """With CLAUDE_CODE_MCP_ALLOWLIST_ENV, a server gets only the variables that it names."""
        needed = ["TOOLGATE_PROFILE", "CLAUDE_CONFIG_DIR"]
        needed += (name for each in servers for name in variables(each))
        passed = {name: own_reference(name, "") for name in needed}
        return entry | {"env": passed | table_at(entry, "env")}
