"""pi's tools in one session, and what the CLI is told about them."""

from collections.abc import Set

from msgspec.structs import replace

from toolgate.core.rules.layers import Rules
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.selectors import is_name
from toolgate.core.rules.targets import entries
from toolgate.core.tools.tool import Tool
from toolgate.hosts.pi.packages import PI
from toolgate.hosts.pi.reports import Report, read_tools
from toolgate.store import catalogs
from toolgate.store.live import LivePolicy


class Known:
    """The policy goes by pi's names, as the model must. `tools` has them under toolgate's."""

    def __init__(self, reports: list[Report], live: LivePolicy) -> None:
        self._live = live
        self.reports = {report.name: report for report in reports}
        self.indirect = {report.name for report in reports if report.indirect}
        self._guessed = {report.name for report in reports if report.server and not report.label}
        self._read()

    @property
    def policy(self) -> Policy:
        return self._live.policy

    def follow(self) -> None:
        """New rules may spell a tool whose name had to be guessed."""
        if self._guessed:
            self._read()

    def save(self, offered: Set[str], complete: bool) -> None:
        """Only a session that has all of the user's tools may say that one is gone."""
        saved = {tool.name: tool for tool in catalogs.host_tools(PI)}
        seen = {
            tool.name: replace(tool, idle=name not in offered)
            for name, tool in self.tools.items()
            if name not in self._guessed
        }
        if complete:
            # A server that has reported nothing may still be connecting.
            servers = {"", *(tool.server for tool in seen.values())}
            tools = seen | {name: t for name, t in saved.items() if t.server not in servers}
        else:
            tools = saved | {n: replace(t, idle=saved.get(n, t).idle) for n, t in seen.items()}
        if tools != saved:
            catalogs.save_host_tools(PI, list(tools.values()))

    def _read(self) -> None:
        spellings = _spellings(self._live.rules) if self._guessed else ()
        self.tools = read_tools(self.reports.values(), spellings)
        self._live.set_tools([_renamed(tool, name) for name, tool in self.tools.items()])


def _renamed(tool: Tool, name: str) -> Tool:
    if tool.name == name:
        return tool
    return replace(tool, name=name, listed_as=tool.name, aliases=(tool.name, *tool.aliases))


def _spellings(rules: Rules) -> list[str]:
    """How the rules and earlier sessions spell servers' tools; the latter know best."""
    written = (entry.strip(" !") for *_, entry in entries(rules))
    seen = (f"{tool.server}__{tool.remote_name}" for tool in catalogs.host_tools(PI) if tool.server)
    return [*filter(is_name, written), *seen]
