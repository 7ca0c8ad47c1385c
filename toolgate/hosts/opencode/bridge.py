"""The decisions for opencode's plugin."""

import re
import sys
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from toolgate.core.cost import own_tokens
from toolgate.core.hosted import hosted_tool
from toolgate.core.rules.selectors import last_match
from toolgate.core.session.events import Event
from toolgate.core.tools.naming import safe_spelling
from toolgate.core.tools.tool import Tool
from toolgate.hosts.files.gateway_line import runs_gateway
from toolgate.hosts.opencode import catalog
from toolgate.hosts.opencode.servers import tool_prefix
from toolgate.hosts.opencode.spec import SPEC
from toolgate.hosts.opencode.version import note_version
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
        self._snapshot = Snapshot(spec)
        note_version(start.host_version)

    def tool(self, report: Report) -> Tool:
        """opencode 1 shows a plugin every tool's definition, but only the name of a server's."""
        name, servers = report.name, self._servers_of(report.name)
        if (report.description and not report.server) or name in self.table or not servers:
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
        """List the servers that `connect` did not, where no hook shows their tools' descriptions.

        This happens in another process, so that this long-lived one stays small.
        """
        import subprocess

        offered = conversation.session.offer.offered
        bare = (t for n, t in self.tools.items() if n in offered and not t.description)
        unlisted = {tool.server for tool in bare if tool.unlisted}
        entries = {
            name: self.servers[name] for name in (unlisted & self.servers.keys()) - self._listed
        }
        if not entries:
            return []
        self._listed |= entries.keys()
        line = [sys.executable, "-E", "-P", "-c", f"import {_MODULE} as it; it.print_tools()"]
        with suppress(OSError, subprocess.SubprocessError, msgspec.DecodeError):
            asked = msgspec.json.encode([self.host, entries])
            done = subprocess.run(
                line, input=asked, capture_output=True, cwd=self.folder, timeout=LISTING_SECONDS
            )
            return msgspec.json.decode(done.stdout, type=list[Tool])
        return []

    def note_request(self, conversation: Conversation) -> None:
        """Count the catalog of Code Mode, beside which a full definition would be no saving."""
        host, session = self._snapshot, conversation.session
        if not self.start.host_version:
            return super().note_request(conversation)
        weigh, active = catalog.weigher(host), session.active()
        loaded = [tool for tool in active if tool.name in session.grants.tools]
        others = [tool for tool in active if tool.name not in session.grants.tools]
        sent = sum(map(own_tokens, loaded)) + sum(map(weigh, others))
        sent += catalog.overhead(host, others)
        every = [session.policy.tools[name] for name in session.offer.offered]
        ungated = sum(map(weigh, every)) + catalog.overhead(host, every)
        return session.record(Event("request", sent=sent, avoided=max(ungated - sent, 0)))

    def _described(self, name: str, tool: Tool) -> Tool:
        """Prefer what opencode 2 reports. The record may be of version 1, or lack a description."""
        report = self._reports.get(name)
        if (
            self.start.host_version
            and report
            and report.parameters
            and (tool.unlisted or not tool.server)
        ):
            tool = replace(tool, parameters=None)
        return super()._described(name, tool)

    def _servers_of(self, name: str) -> list[str]:
        """The servers that a tool's name may belong to, the likeliest first."""
        fitting = (each for each in self.servers if name.startswith(f"{safe_spelling(each)}_"))
        return sorted(fitting, key=len, reverse=True)


def print_tools() -> None:
    """List the servers whose host and entries are on stdin."""
    from toolgate.hosts import registry
    from toolgate.hosts.parts.listing import list_servers, own_servers

    name, entries = msgspec.json.decode(sys.stdin.buffer.read())
    host = Snapshot(registry.spec(name))
    listings = list_servers(list(own_servers(host, entries, tool_prefix)))
    sys.stdout.buffer.write(msgspec.json.encode([tool for each in listings for tool in each.tools]))


def _matches(name: str, pattern: str) -> bool:
    wildcards = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")
    return bool(re.fullmatch(wildcards, name))


if __name__ == "__main__":  # as the scripts of earlier releases start it
    serve(SPEC)
