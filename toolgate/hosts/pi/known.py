"""pi's tools in one session, and what the CLI is told about them."""

import re
from collections.abc import Set
from pathlib import Path

from msgspec.structs import replace

from toolgate.core.rules.policy import Policy
from toolgate.core.tools.naming import as_called
from toolgate.hosts.parts.messages import Report
from toolgate.hosts.pi.packages import PI
from toolgate.hosts.pi.reports import read_tools
from toolgate.store import catalogs, reports
from toolgate.store.live import LivePolicy


class SessionTools:
    """The tools that pi has in one session.

    The policy uses pi's names, which the model sees. `tools` maps those to Tools with toolgate's
    names.
    """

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
        """Take in new rules, which may give the real spelling of a name that had to be guessed."""
        if self._guessed:
            self._read()

    def is_server_off(self, spelled: str) -> bool:
        """Whether a server is off, given its name as pi spells it, with underscores for the rest.

        One that is still connecting has no tools to tell its real name, so hyphens are tried.
        """
        reported = (report.server for report in self.reports.values())
        real = {name for name in reported if re.sub(r"[^A-Za-z0-9_]", "_", name) == spelled}
        return self.policy.is_server_off(*real or {spelled, spelled.replace("_", "-")})

    def save(self, folder: Path, offered: Set[str], complete: bool) -> None:
        """Only a session that has all of the user's tools may say that one is gone."""
        certain = {name: tool for name, tool in self.tools.items() if name not in self._guessed}
        seen = (replace(tool, idle=name not in offered) for name, tool in certain.items())
        reports.record(PI, seen, folder=folder, complete=complete, basis="definitions")

    def _read(self) -> None:
        earlier = catalogs.host_tools(PI) if self._guessed else []
        self.tools = read_tools(self.reports.values(), self._live.rules, earlier)
        self._live.set_tools([as_called(tool, name) for name, tool in self.tools.items()])
