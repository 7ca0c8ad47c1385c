"""What Codex's other layers of settings, its hooks and its agents say about a server."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from toolgate.core.servers import Server
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.codex.config import SYSTEM
from toolgate.hosts.codex.names import prefix, sanitized
from toolgate.hosts.codex.servers import CodexServers
from toolgate.hosts.files.values import at, table_at
from toolgate.hosts.parts.permissions import HostRules, Renamed, project_folders
from toolgate.hosts.takeover.entries import Stays
from toolgate.hosts.takeover.launcher import ENTRY
from toolgate.store import paths


class CodexRules(HostRules[CodexServers]):
    """Codex's rules about servers, from the user's, the system's, profiles' and projects' files."""

    def other_files(self) -> Iterable[Path]:
        home = self.path.parent
        yield from sorted([*SYSTEM.glob("*.toml"), *home.glob("*config.toml")])
        projects = project_folders(table_at(self.document, "projects"))
        # ~/.codex is no project, even where CODEX_HOME names another folder.
        for folder in (home, *(each / ".codex" for each in projects if each != Path.home())):
            yield from (folder / "config.toml", folder / "hooks.json")
            yield from sorted(folder.glob("agents/*.toml"))

    def parse(self, path: Path) -> Json:
        content = super().parse(path)
        return {"hooks": content.get("hooks")} if path.suffix == ".json" and content else content

    def login_file(self) -> Path:
        return self.path.parent / ".credentials.json"

    def obstacle(self) -> str:
        for path, layer in self.layers.items():
            if path.name == "requirements.toml" and self.host.key in layer:
                return f"{paths.shown(path)} decides which servers run"
        return ""

    def prefix(self, name: str) -> str:
        return prefix(name)

    def renamed(self, name: str, tool: Tool) -> Renamed:
        old = self.prefix(name) + sanitized(tool.remote_name)
        new, *others = (
            self.prefix(ENTRY) + each for each in ("gate_call", "gate_read", sanitized(tool.name))
        )
        return Renamed(tool.remote_name, old, new, tuple(others))

    def singles_out(self, word: str, name: str, tools: Sequence[Renamed]) -> bool:
        spelled = sanitized(word) == self.prefix(name)[:-2] or word.startswith(f"mcp__{name}__")
        return spelled or super().singles_out(word, name, tools)

    def unread(self, layer: Json) -> Json:
        return {key: value for key, value in layer.items() if key != self.host.key}

    def check(self, name: str, server: Server) -> None:
        for profile, settings in table_at(self.document, "profiles").items():
            if name in table_at(settings, self.host.key):
                raise Stays(f"the profile {profile} sets it too")
        super().check(name, server)

    def exclusions(self, name: str, server: Server, tools: Sequence[Tool]) -> tuple[str, ...]:
        for tool in tools:
            destructive = at(tool.extra, "annotations", "destructiveHint") is True
            asked = (
                not self.host.approval(table_at(self.document, self.host.key, name)) and destructive
            )
            if asked and tool.safe_by_default and not server.excludes(tool.remote_name):
                raise Stays(f"Codex asks before {tool.remote_name}, and gate_read would not")
        return super().exclusions(name, server, tools)
