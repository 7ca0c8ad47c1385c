"""The calls that Gemini CLI shows its hook."""

from pathlib import Path

from toolgate.core.hosted import hosted_tool
from toolgate.core.tools.built_in import with_table
from toolgate.core.tools.tool import Tool
from toolgate.hosts.files.documents import table_at
from toolgate.hosts.files.gateway_line import ENTRY, runs_other_server
from toolgate.hosts.gemini.config import SERVERS, settings_file, settings_here
from toolgate.hosts.gemini.table import TABLE
from toolgate.hosts.parts.calls import Calls
from toolgate.hosts.parts.hook_process import call_key


class GeminiCalls(Calls):
    """Works out which tool a call in Gemini CLI's hook means.

    Gemini CLI names the server of a call, and the server's own name for the tool.
    """

    def watched_files(self) -> list[Path]:
        return [settings_file(self.host), self.host.cwd / ".gemini/settings.json"]

    def key(self, tool: Tool) -> str:
        return call_key(tool.remote_name or tool.name, tool.server)

    def meanings(self, name: str, server: str, remote_name: str, listed: list[Tool]) -> list[Tool]:
        if not server:
            return [with_table(Tool(name), TABLE)]
        if server == ENTRY and not self._is_name_taken():
            return []
        known = [
            tool for tool in listed if (tool.server, tool.remote_name) == (server, remote_name)
        ]
        return known or [hosted_tool(server, {"name": remote_name}, name)]

    def _is_name_taken(self) -> bool:
        """Say whether another server here has the gateway's name."""
        settings = settings_here(self.host)
        others = (each for root, each in settings.extensions() if root != self.host.own_folder)
        return (
            ENTRY in self.project_servers
            or runs_other_server(table_at(settings.user, SERVERS, ENTRY))
            or any(ENTRY in table_at(manifest, SERVERS) for manifest in others)
        )
