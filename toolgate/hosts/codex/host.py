"""Codex as a host."""

from pathlib import Path
from typing import TYPE_CHECKING

from toolgate.core.rules.policy import State
from toolgate.core.tools.tool import Tool
from toolgate.hosts.base import Host, Integration
from toolgate.hosts.codex.servers import CodexServers
from toolgate.hosts.codex.table import TABLE
from toolgate.hosts.takeover.integration import Gateway

if TYPE_CHECKING:
    from toolgate.hosts.codex.server_rules import CodexRules


class Codex(Host):
    """Its user-level servers move behind the gateway."""

    name, title, table = CodexServers.name, CodexServers.title, TABLE

    def places(self) -> list[Path]:
        return [CodexServers().file()]

    def make_integrations(self) -> list[Integration]:
        return [Gateway(CodexServers(), _server_rules)]

    def excuse(self, tool: Tool, state: State) -> str:
        return "toolgate gates only its MCP servers"


def _server_rules() -> "type[CodexRules]":
    from toolgate.hosts.codex.server_rules import CodexRules

    return CodexRules
