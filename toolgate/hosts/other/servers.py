"""The hosts that toolgate does not connect: Cursor, VS Code, Claude Desktop, Cline and the like."""

import re
from pathlib import Path

from msgspec.structs import replace

from toolgate.core.servers import Server
from toolgate.core.tools.tool import Json
from toolgate.hosts.claude.server_rules import ClaudeRules
from toolgate.hosts.claude.servers import ClaudeServers
from toolgate.hosts.files.values import table_at
from toolgate.hosts.parts.gateway import Gateway
from toolgate.hosts.takeover import launcher
from toolgate.hosts.takeover.entries import Stays, exclusion, from_references, text, texts


class OtherServers(ClaudeServers):
    """The servers in any other host's config: entries like Claude Code's, with a few more keys."""

    name, title = "imported", "the host"
    settings = ClaudeServers.settings + (
        " serverUrl transport transportType cwd disabledTools gallery version"
    )
    reference = r"\$\{(?:env:)?(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}"

    def supplies(self) -> dict[str, str]:
        return {}

    def claim(self, content: Json, path: Path) -> int:
        in_vs_code = bool(table_at(content, "mcp", "servers"))
        return 2 * in_vs_code or int(self.key in content or bool(table_at(content, "servers")))

    def entries(self, document: Json, path: Path) -> Json:
        """VS Code has them under `servers` in mcp.json, and under `mcp.servers` in its settings."""
        listed = document.get("servers") or table_at(document, "mcp", "servers")
        return super().entries({self.key: listed} | document, path)

    def read(self, entry: Json) -> Server:
        server = super().read({"url": entry.get("serverUrl")} | entry | {"type": None})
        cwd = from_references(Server(cwd=text(entry, "cwd")), self.reference).cwd
        server = replace(server, cwd=cwd, exclude=exclusion(None, texts(entry, "disabledTools")))
        own = r"\$\{(input:|config:|command:|file:|workspace[A-Z]|userHome|pathSeparator)[^}]*\}"
        if found := re.search(own, repr(server)):
            raise Stays(f"only its host can fill in {found[0]}")
        return server


def entry_to_paste() -> Json:
    return {
        "mcpServers": {
            launcher.ENTRY: {"command": launcher.program(), "args": launcher.with_folders([])}
        }
    }


def other_hosts() -> Gateway:
    """What `import` needs to read their files."""
    return Gateway(OtherServers(), lambda: ClaudeRules)
