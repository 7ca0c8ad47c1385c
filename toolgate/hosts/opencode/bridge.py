"""The decisions for opencode's plugin."""

import re
import sys
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from toolgate.core.hosted import hosted_tool
from toolgate.core.rules.selectors import last_match
from toolgate.core.tools.naming import safe_spelling
from toolgate.core.tools.tool import Tool
from toolgate.hosts.files.gateway_line import runs_gateway
from toolgate.hosts.opencode.spec import SPEC
from toolgate.hosts.parts.child import serve
from toolgate.hosts.parts.filtering import Conversation, Filter
from toolgate.hosts.parts.messages import Report, Start
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import HostSpec
from toolgate.store.reports import is_in

LISTING_SECONDS = 45
_MODULE = "toolgate.hosts.opencode.bridge"

# The tools that go by another's permission.
_PERMISSIONS = dict.fromkeys(("write", "apply_patch"), "edit") | dict.fromkeys(
    ("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"), "read"
)


class OpencodeFilter(Filter):
    """Makes the decisions for opencode's plugin.

    `servers` holds the entries of the user's servers, a project's and those of plugins.
    """

    def __init__(self, start: Start, spec: HostSpec) -> None:
        super().__init__(start, spec)
        self._listed: set[str] = set()

    def tool(self, report: Report) -> Tool:
        """opencode shows a plugin every tool's definition, but only the name of a server's."""
        name, servers = report.name, self._servers_of(report.name)
        if report.description or name in self.table or not servers:
            return Tool(name, report.description, report.parameters or None)
        tools = [hosted_tool(s, {"name": name[len(s) + 1 :] or name}, name) for s in servers]
        # a_b_c may be a's b_c or a_b's c, and a rule for either has to hold.
        others = tuple(tool.name for tool in tools[1:])
        aliases = (*tools[0].server_aliases, *servers[1:])
        return replace(tools[0], aliases=tools[0].aliases + others, server_aliases=aliases)

    def passes(self, name: str) -> bool:
        servers = self._servers_of(name)
        return bool(servers) and name not in self.table and runs_gateway(self.servers[servers[0]])

    def is_denied(self, name: str, conversation: Conversation) -> bool:
        permission = _PERMISSIONS.get(name, name)
        rules = conversation.permissions
        rule = last_match(rules, lambda it: _matches(permission, it.get("permission", ""))) or {}
        return rule.get("pattern") == "*" and rule.get("action") == "deny"

    def expected(self) -> set[str]:
        return super().expected() | {
            name
            for name, tool in self.tools.items()
            if not tool.idle
            and is_in(tool, self.folder)
            and (tool.server in self.servers or not tool.server)
        }

    def missing_definitions(self, conversation: Conversation) -> list[Tool]:
        """List the servers that `connect` did not, since no hook shows their tools' descriptions.

        This happens in another process, so that this long-lived one stays small.
        """
        import subprocess

        offered = conversation.session.offer.offered
        unlisted = {tool.server for n, tool in self.tools.items() if tool.unlisted and n in offered}
        entries = {
            name: self.servers[name] for name in (unlisted & self.servers.keys()) - self._listed
        }
        if not entries:
            return []
        self._listed |= entries.keys()
        line = [sys.executable, "-E", "-P", "-c", f"import {_MODULE} as it; it.print_tools()"]
        with suppress(OSError, subprocess.SubprocessError, msgspec.DecodeError):
            asked = msgspec.json.encode(entries)
            done = subprocess.run(
                line, input=asked, capture_output=True, cwd=self.folder, timeout=LISTING_SECONDS
            )
            return msgspec.json.decode(done.stdout, type=list[Tool])
        return []

    def _servers_of(self, name: str) -> list[str]:
        """The servers that a tool's name may belong to, the likeliest first."""
        fitting = (each for each in self.servers if name.startswith(f"{safe_spelling(each)}_"))
        return sorted(fitting, key=len, reverse=True)


def print_tools() -> None:
    """List the servers whose entries are on stdin."""
    from toolgate.hosts.parts.listing import list_servers, own_servers

    host, entries = Snapshot(SPEC), msgspec.json.decode(sys.stdin.buffer.read())
    listings = list_servers(list(own_servers(host, entries, SPEC.trial(host).prefix)))
    sys.stdout.buffer.write(msgspec.json.encode([tool for each in listings for tool in each.tools]))


def _matches(name: str, pattern: str) -> bool:
    wildcards = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")
    return bool(re.fullmatch(wildcards, name))


if __name__ == "__main__":  # as the scripts of earlier releases start it
    serve(SPEC)
