"""pi's tools in one session: as its extension reports them, and as the rules know them."""

import re
from collections.abc import Iterable, Set
from pathlib import Path

from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.hosted import guessed_tool, named_in, owners, with_lost_parts
from toolgate.core.rules.defaults import LOADERS
from toolgate.core.rules.layers import Rules
from toolgate.core.rules.policy import Policy
from toolgate.core.tools.built_in import with_table
from toolgate.core.tools.naming import as_called, distinct, server_tool
from toolgate.core.tools.tool import Tool
from toolgate.hosts.parts.messages import ToolReport
from toolgate.hosts.parts.spelling import spell_for_pi
from toolgate.hosts.pi.table import TABLE, package_name
from toolgate.store import catalogs, reports
from toolgate.store.live import LivePolicy


def read_tools(
    reports: Iterable[ToolReport], rules: Rules | None = None, earlier: Iterable[Tool] = ()
) -> dict[str, Tool]:
    """Tools under toolgate's names, by pi's names.

    pi's name for a server's tool has lost its punctuation, and perhaps its end. Where a report has
    no label, the tools of `earlier` sessions and the `rules` may bring them back.
    """
    reports = [report for report in reports if report.exposure != "hidden"]
    served = [report for report in reports if report.server]
    seen = {
        (t.server, n): t for t in earlier if t.server for n in spell_for_pi(t.server, t.remote_name)
    }
    fitted = distinct([_server_tool(r, seen.get((r.server, r.name)), rules) for r in served])
    by_name = {report.name: tool for report, tool in zip(served, fitted, strict=True)}
    return {
        report.name: by_name.get(report.name) or with_table(_host_tool(report), TABLE)
        for report in reports
    }


def _host_tool(report: ToolReport) -> Tool:
    return Tool(
        report.name,
        report.description,
        report.parameters,
        # Deferring the way to pi's MCP servers for its size would hide them all.
        kind="always" if report.finder else "host",
        safe_by_default=report.read_only,
        package=package_name(report.source),
        extra={"path": report.path} if report.name in LOADERS else {},  # to name a rival gate
    )


def _server_tool(report: ToolReport, seen: Tool | None, rules: Rules | None) -> Tool:
    server, name = report.server, report.name
    short = owners(spell_for_pi, name, [server]).get(server) or name
    remote = report.label.removeprefix(f"{server}/") or (seen.remote_name if seen else "")
    guesses = []
    if not remote and rules:
        guess = with_lost_parts(
            guessed_tool(spell_for_pi, server, short, name), spell_for_pi, rules
        )
        guesses = [*named_in(rules, spell_for_pi, name, {server: short}), guess]
        remote = guesses[0].remote_name
    definition = {"name": (remote or short)[:200], "description": report.description}
    try:
        tool = server_tool(server, definition | {"inputSchema": report.parameters})
    except ToolgateError:  # pi accepts a schema of any depth, and its tool still needs a state
        tool = server_tool(server, definition | {"name": short})
    # Rules may also spell the tool as pi does.
    others = [name, name.removeprefix("mcp__"), f"{server}__{short}", *(t.name for t in guesses)]
    return replace(
        tool,
        aliases=tuple(
            each for each in dict.fromkeys((*tool.aliases, *others)) if each != tool.name
        ),
        blurred=guesses[-1].blurred if guesses else (),
        called=(name,),
        safe_by_default=report.read_only,
        package=package_name(report.source),
    )


class SessionTools:
    """The tools that pi has in one session.

    The policy uses pi's names, which the model sees. `tools` maps those to Tools with toolgate's
    names.
    """

    def __init__(self, reports: list[ToolReport], live: LivePolicy, record: str) -> None:
        self._live, self._record = live, record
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
        """Say whether a server is off, given its name as pi spells it, with underscores.

        One that is still connecting has no tools to tell its real name, so hyphens are tried.
        """
        reported = (report.server for report in self.reports.values())
        real = {name for name in reported if re.sub(r"[^A-Za-z0-9_]", "_", name) == spelled}
        return self.policy.is_server_off(*real or {spelled, spelled.replace("_", "-")})

    def save(self, folder: Path, offered: Set[str], complete: bool) -> None:
        """Only a session that has all of the user's tools may say that one is gone."""
        certain = {name: tool for name, tool in self.tools.items() if name not in self._guessed}
        seen = (replace(tool, idle=name not in offered) for name, tool in certain.items())
        reports.record(self._record, seen, folder=folder, complete=complete, basis="definitions")

    def _read(self) -> None:
        earlier = catalogs.host_tools(self._record) if self._guessed else []
        self.tools = read_tools(self.reports.values(), self._live.rules, earlier)
        self._live.set_tools([as_called(tool, name) for name, tool in self.tools.items()])
