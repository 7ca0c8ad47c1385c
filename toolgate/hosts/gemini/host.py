"""Gemini CLI as a host."""

from pathlib import Path
from typing import TYPE_CHECKING

from toolgate.core.rules.policy import State
from toolgate.core.tools.tool import Tool
from toolgate.hosts.base import Host, Integration
from toolgate.hosts.gemini.servers import GeminiServers
from toolgate.hosts.gemini.table import TABLE
from toolgate.hosts.takeover.integration import Gateway

if TYPE_CHECKING:
    from toolgate.hosts.gemini.server_rules import GeminiRules


class Gemini(Host):
    """Its user-level servers move behind the gateway."""

    name, title, table = GeminiServers.name, GeminiServers.title, TABLE

    def places(self) -> list[Path]:
        return [GeminiServers().file()]

    def make_integrations(self) -> list[Integration]:
        return [Gateway(GeminiServers(), _server_rules)]

    def excuse(self, tool: Tool, state: State) -> str:
        return "toolgate gates only its MCP servers"


def _server_rules() -> "type[GeminiRules]":
    from toolgate.hosts.gemini.server_rules import GeminiRules

    return GeminiRules
