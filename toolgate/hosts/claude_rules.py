"""Claude Code's rules go by names, which stay. Only a policy on commands and URLs would break."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from toolgate.core.servers import Server
from toolgate.core.tools.tool import Tool
from toolgate.hosts.claude import Claude
from toolgate.hosts.entries import Stays, at, list_at, table_at
from toolgate.hosts.rules import HostRules, project_folders, system_folder
from toolgate.store import paths

_ALLOWED, _DENIED = "allowedMcpServers", "deniedMcpServers"


class ClaudeRules(HostRules[Claude]):
    def other_files(self) -> Iterable[Path]:
        system = system_folder("claude-code", "ClaudeCode")
        yield from (system / "managed-mcp.json", system / "managed-settings.json")
        yield from sorted(system.glob("managed-settings.d/*.json"))
        yield from (self.host.home() / name for name in ("settings.json", "remote-settings.json"))
        for folder in project_folders(table_at(self.document, "projects")):
            names = ".mcp.json", ".claude/settings.json", ".claude/settings.local.json"
            yield from (folder / name for name in names)

    def login_file(self) -> Path:
        return self.host.home() / ".credentials.json"

    def obstacle(self) -> str:
        for path, layer in self.layers.items():
            if path.name == "managed-mcp.json":
                return f"{paths.shown(path)} decides which servers run"
            rules = [*list_at(layer, _ALLOWED), *list_at(layer, _DENIED)]
            if any(not at(rule, "serverName") for rule in rules):
                return f"{paths.shown(path)} allows or denies servers by their command or URL"
        return ""

    def check(self, name: str, server: Server) -> None:
        rule = {"serverName": name}
        for path, layer in self.layers.items():
            allowed = layer.get(_ALLOWED) is None or rule in list_at(layer, _ALLOWED)
            if not allowed or rule in list_at(layer, _DENIED):
                raise Stays(f"{paths.shown(path)} does not allow it")
        self.check_login(name, server)

    def exclusions(self, name: str, server: Server, tools: Sequence[Tool]) -> tuple[str, ...]:
        return server.exclude

    def elsewhere(self) -> Iterator[tuple[str, Path]]:
        for folder, project in table_at(self.document, "projects").items():
            yield from ((name, Path(folder)) for name in table_at(project, self.host.key))
        yield from super().elsewhere()
