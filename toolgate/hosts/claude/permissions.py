"""What Claude Code's settings say about a server, apart from its entry."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from toolgate.core.servers import Server
from toolgate.core.tools.tool import Tool
from toolgate.hosts.claude.managed import system_files
from toolgate.hosts.files.documents import at, list_at
from toolgate.hosts.parts.permissions import Permissions
from toolgate.hosts.parts.servers import CannotRun
from toolgate.store import paths

_ALLOWED, _DENIED = "allowedMcpServers", "deniedMcpServers"


class ClaudePermissions(Permissions):
    """The lists of servers that Claude Code allows and denies."""

    def other_files(self) -> Iterable[Path]:
        yield from system_files()
        yield from (self.host.folder / name for name in ("settings.json", "remote-settings.json"))

    def login_file(self) -> Path:
        return self.host.folder / ".credentials.json"

    def obstacle(self) -> str:
        for path, layer in self.layers.items():
            if path.name == "managed-mcp.json":
                return f"{paths.shown(path)} decides which servers run"
            rules = [*list_at(layer, _ALLOWED), *list_at(layer, _DENIED)]
            if any(not at(rule, "serverName") for rule in rules):
                return f"{paths.shown(path)} allows or denies servers by their command or URL"
        return ""

    def check(self, name: str, server: Server) -> None:
        self.check_allowed(name)
        self.check_login(name, server)

    def check_allowed(self, name: str) -> None:
        rule = {"serverName": name}
        for path, layer in self.layers.items():
            allowed = layer.get(_ALLOWED) is None or rule in list_at(layer, _ALLOWED)
            if not allowed or rule in list_at(layer, _DENIED):
                raise CannotRun(f"{paths.shown(path)} does not allow it")

    def exclusions(self, name: str, server: Server, tools: Sequence[Tool]) -> tuple[str, ...]:
        return server.exclude
