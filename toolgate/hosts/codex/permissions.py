"""What Codex's other layers of settings, its hooks and its agents say about a server."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from toolgate.core.servers import Server
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.codex.config import SYSTEM, general_config
from toolgate.hosts.codex.servers import APPROVAL
from toolgate.hosts.files.documents import at, table_at
from toolgate.hosts.files.gateway_line import ENTRY
from toolgate.hosts.parts.permissions import Permissions, Renamed
from toolgate.hosts.parts.servers import CannotRun, exclusion, texts
from toolgate.store import paths


class CodexPermissions(Permissions):
    """Codex's rules about servers, from the user's, the system's, profiles' and projects' files."""

    name_start = "mcp__"
    honoured = frozenset({"enabled_tools", "disabled_tools", "tools", APPROVAL})

    def other_files(self) -> Iterable[Path]:
        home = self.path.parent
        yield from sorted([*SYSTEM.glob("*.toml"), *home.glob("*config.toml")])
        projects = self.projects(table_at(self.document, "projects"))
        # ~/.codex is no project, even where CODEX_HOME names another folder.
        for folder in (home, *(each / ".codex" for each in projects if each != Path.home())):
            yield from (folder / "config.toml", folder / "hooks.json")
            yield from sorted(folder.glob("agents/*.toml"))

    def parse(self, path: Path) -> Json:
        content = self.host.shared(path).own
        return {"hooks": content.get("hooks")} if path.suffix == ".json" and content else content

    def login_file(self) -> Path:
        return self.path.parent / ".credentials.json"

    def check_login(self, name: str, server: Server) -> None:
        super().check_login(name, server)
        if not (server.url and self.installed) or "authorization" in map(str.lower, server.headers):
            return
        store = general_config(self.host).get("mcp_oauth_credentials_store", "auto")
        has_keychain = sys.platform == "darwin" or "DBUS_SESSION_BUS_ADDRESS" in os.environ
        if store == "keyring" or (store == "auto" and has_keychain):
            raise CannotRun("Codex may have a login for it in the system's keychain")

    def obstacle(self) -> str:
        for path, layer in self.layers.items():
            if path.name == "requirements.toml" and self.format.key in layer:
                return f"{paths.shown(path)} decides which servers run"
        return ""

    def renamed(self, name: str, tool: Tool) -> Renamed:
        own, old, direct = super().renamed(name, tool)[:3]
        call, read = (self.prefix(ENTRY) + each for each in ("gate_call", "gate_read"))
        return Renamed(own, old, call, (read, direct))

    def singles_out(self, word: str, name: str, tools: Sequence[Renamed]) -> bool:
        spelled = word.startswith("mcp__") and self.prefix(word) == self.prefix(name)
        spelled = spelled or word.startswith(f"mcp__{name}__")
        return spelled or super().singles_out(word, name, tools)

    def unread(self, layer: Json) -> Json:
        return {key: value for key, value in layer.items() if key != self.format.key}

    def check(self, name: str, server: Server) -> None:
        for profile, settings in table_at(self.document, "profiles").items():
            if name in table_at(settings, self.format.key):
                raise CannotRun(f"the profile {profile} sets it too")
        super().check(name, server)

    def exclusions(self, name: str, server: Server, tools: Sequence[Tool]) -> tuple[str, ...]:
        entries = {p: table_at(each, self.format.key, name) for p, each in self.all_layers.items()}
        mode, denied = entries[self.path].get(APPROVAL, "auto"), list[str]()
        for entry in (each for path, each in entries.items() if path != self.path):
            denied += texts(entry, "disabled_tools")
            if "enabled_tools" in entry:
                allowed = texts(entry, "enabled_tools")
                denied += (tool.remote_name for tool in tools if tool.remote_name not in allowed)
        server = replace(server, exclude=(*server.exclude, *exclusion(None, denied)))
        for tool in (tool for tool in tools if not server.excludes(tool.remote_name)):
            for path, entry in entries.items():
                own = {"approval_mode": entry.get(APPROVAL, mode)}
                own |= table_at(entry, "tools", tool.remote_name)
                # A session can do without a rule that only spares a question.
                spared = [{"approval_mode": "approve"}] if self.running else []
                if own not in ({"approval_mode": mode}, *spared):
                    where = paths.shown(path)
                    raise CannotRun(f"{where} gives {tool.remote_name} a setting of its own")
            destructive = at(tool.extra, "annotations", "destructiveHint") is True
            if mode == "auto" and destructive and tool.safe_by_default:
                raise CannotRun(f"Codex asks before {tool.remote_name}, and gate_read would not")
        return super().exclusions(name, server, tools)
