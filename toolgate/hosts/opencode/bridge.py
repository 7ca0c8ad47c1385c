"""The decisions for opencode's plugin."""

import re
import sys
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from toolgate.core.cost import own_tokens
from toolgate.core.hosted import guessed_tool, owners
from toolgate.core.rules.layers import names_new
from toolgate.core.rules.selectors import last_match
from toolgate.core.session.session import UsageEvent
from toolgate.core.tools.tool import Tool
from toolgate.hosts.files.gateway_line import runs_gateway
from toolgate.hosts.opencode import catalog
from toolgate.hosts.opencode.own_rules import PERMISSIONS
from toolgate.hosts.opencode.spec import SPEC
from toolgate.hosts.opencode.version import note_version
from toolgate.hosts.parts.child import serve
from toolgate.hosts.parts.filtering import Conversation, Filter
from toolgate.hosts.parts.messages import Start, ToolReport
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import HostSpec
from toolgate.store.reports import is_in

LISTING_SECONDS = 45
_MODULE = "toolgate.hosts.opencode.bridge"


class OpencodeFilter(Filter):
    """Makes the decisions for opencode's plugin.

    `servers` holds the entries of the user's servers, a project's and those of plugins.
    """

    def __init__(self, start: Start, spec: HostSpec) -> None:
        super().__init__(start, spec)
        self._listed: set[str] = set()

    def meanings(self, report: ToolReport) -> list[Tool]:
        """opencode 1 shows a plugin every tool's definition, but only the name of a server's."""
        name, rests = report.name, owners(self.spell, report.name, self.servers)
        if (report.description and not report.server) or name in self.table or not rests:
            return [Tool(name, report.description, report.parameters or None)]
        return [guessed_tool(self.spell, *each, name) for each in rests.items()]

    def passes(self, name: str) -> bool:
        servers = owners(self.spell, name, self.servers)
        is_gateway = (
            runs_gateway(self.servers[s]) and s not in self.project_servers for s in servers
        )
        return bool(servers) and name not in self.table and all(is_gateway)

    def is_denied(self, name: str, conversation: Conversation) -> bool:
        permission = PERMISSIONS.get(name, name)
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

    def note_request(self, conversation: Conversation) -> None:
        """While a rule names `@new`, list each server again whose descriptions are not shown."""
        if names_new(self.live.rules.config):
            listed = (t for t in self.tools.values() if t.called and not (t.unlisted or t.shown))
            servers = {tool.server for tool in listed} - self._listed
            if found := self._list({name for name in servers if not self._is_server_off(name)}):
                self._learn(found)
                self._follow(conversation)
                self._unsaved = conversation
        super().note_request(conversation)

    def seen(self, conversation: Conversation) -> tuple[list[Tool], bool]:
        """opencode never sends its tool for faulty calls, and `run` denies those that ask."""
        tools, complete = super().seen(conversation)
        occasional = (name for name, row in self.table.items() if row.idle or row.optional)
        unsent = {"invalid", *(name for name in occasional if self.is_denied(name, conversation))}
        return [tool for tool in tools if tool.name not in unsent], complete

    def missing_definitions(self, conversation: Conversation) -> list[Tool]:
        """List the servers that `connect` did not, as no hook shows their tools' descriptions."""
        offered = conversation.session.offer.offered
        return self._list({t.server for n, t in self.tools.items() if t.unlisted and n in offered})

    def _list(self, servers: set[str]) -> list[Tool]:
        """List each server once, in another process so that this long-lived one stays small."""
        import subprocess

        entries = {
            name: self.servers[name] for name in (servers & self.servers.keys()) - self._listed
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


class Opencode2Filter(OpencodeFilter):
    """opencode 2 reports the definitions of servers' tools too, and has a catalog of them."""

    def __init__(self, start: Start, spec: HostSpec) -> None:
        super().__init__(start, spec)
        note_version(start.host_version)
        self._snapshot = Snapshot(spec)

    def note_request(self, conversation: Conversation) -> None:
        """Count what the catalog would take for a tool, and not its whole definition."""
        host, session = self._snapshot, conversation.session
        weigh, active = catalog.weigher(host), session.active()
        loaded = [tool for tool in active if tool.name in session.grants.tools]
        others = [tool for tool in active if tool.name not in session.grants.tools]
        sent = sum(map(own_tokens, loaded)) + sum(map(weigh, others))
        sent += catalog.overhead(host, others)
        every = [session.policy.tools[name] for name in session.offer.offered]
        ungated = sum(map(weigh, every)) + catalog.overhead(host, every)
        session.record(UsageEvent("request", sent=sent, avoided=max(ungated - sent, 0)))

    def missing_definitions(self, conversation: Conversation) -> list[Tool]:
        return []

    def _described(self, name: str, tool: Tool) -> Tool:
        """Prefer the report. The record may be of version 1, or lack the description."""
        report = self._reports.get(name)
        if report and report.parameters and (tool.unlisted or not tool.server):
            tool = replace(tool, parameters=None)
        return super()._described(name, tool)


def make_filter(start: Start, spec: HostSpec) -> OpencodeFilter:
    """Only opencode 2 tells a plugin its version."""
    return (Opencode2Filter if start.host_version else OpencodeFilter)(start, spec)


def print_tools() -> None:
    """List the servers whose host and entries are on stdin."""
    from toolgate.hosts import registry
    from toolgate.hosts.parts.listing import list_servers, own_servers

    name, entries = msgspec.json.decode(sys.stdin.buffer.read())
    host = Snapshot(registry.spec(name))
    servers = [replace(own, in_project=bool(own.place)) for own in own_servers(host, entries)]
    listings = list_servers(servers)
    sys.stdout.buffer.write(msgspec.json.encode([tool for each in listings for tool in each.tools]))


def _matches(name: str, pattern: str) -> bool:
    wildcards = re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".")
    return bool(re.fullmatch(wildcards, name))


if __name__ == "__main__":  # as the scripts of earlier releases start it
    serve(SPEC)
