"""The hosts that toolgate does not connect: Cursor, VS Code, Claude Desktop, Cline and the like."""

import re

from msgspec.structs import replace

from toolgate.core.servers import Server
from toolgate.core.tools.tool import Json
from toolgate.hosts import launcher
from toolgate.hosts.claude import Claude
from toolgate.hosts.entries import Stays, exclusion, from_references, text, texts


class OtherHost(Claude):
    """They write Claude Code's entries, each with a few keys of its own."""

    name, title = "imported", "the host"
    settings = (
        f"{Claude.settings} serverUrl transport transportType cwd disabledTools gallery version"
    )
    reference = r"\$\{(?:env:)?(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}"

    def read(self, entry: Json) -> Server:
        server = super().read({"url": entry.get("serverUrl")} | entry | {"type": None})
        cwd = from_references(Server(cwd=text(entry, "cwd")), self.reference).cwd
        server = replace(server, cwd=cwd, exclude=exclusion(None, texts(entry, "disabledTools")))
        own = r"\$\{(input:|config:|command:|file:|workspace[A-Z]|userHome|pathSeparator)[^}]*\}"
        if found := re.search(own, repr(server)):
            raise Stays(f"only its host can fill in {found[0]}")
        return server


def entry_to_paste() -> Json:
    return {"mcpServers": {launcher.ENTRY: {"command": launcher.program(), "args": []}}}
