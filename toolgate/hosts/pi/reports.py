"""pi's tools as the extension reports them, turned into Tools."""

import re
from collections.abc import Collection, Iterable, Mapping
from hashlib import sha256

from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.defaults import LOADERS
from toolgate.core.tools.built_in import with_table
from toolgate.core.tools.naming import PROVIDER_LIMIT, distinct, server_tool
from toolgate.core.tools.tool import Tool
from toolgate.hosts.parts.messages import Report
from toolgate.hosts.pi.packages import package_name
from toolgate.hosts.pi.table import TABLE


def read_tools(reports: Iterable[Report], spellings: Iterable[str] = ()) -> dict[str, Tool]:
    """Tools under toolgate's names, by pi's names.

    pi's name for a server's tool has lost its punctuation, and perhaps its end. `spellings`, in
    the form SERVER__tool, bring them back where a report has no label.
    """
    reports = [report for report in reports if report.exposure != "hidden"]
    served = [report for report in reports if report.server]
    remotes = _remote_names({report.server for report in served if not report.label}, spellings)
    fitted = distinct([_server_tool(report, remotes) for report in served])
    by_name = {report.name: tool for report, tool in zip(served, fitted, strict=True)}
    return {
        report.name: by_name.get(report.name) or with_table(_host_tool(report), TABLE)
        for report in reports
    }


def _host_tool(report: Report) -> Tool:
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


def _server_tool(report: Report, remotes: Mapping[str, str]) -> Tool:
    short = report.name[len(f"mcp__{report.server}__") :] or report.name
    remote = report.label.removeprefix(f"{report.server}/") or remotes.get(report.name, short)
    definition = {"name": remote[:200], "description": report.description}
    try:
        tool = server_tool(report.server, definition | {"inputSchema": report.parameters})
    except ToolgateError:  # pi accepts a schema of any depth, and its tool still needs a state
        tool = server_tool(report.server, definition | {"name": short})
    # Rules may spell the tool as pi does, or with the hyphens that pi may have replaced.
    others = [report.name, report.name.removeprefix("mcp__"), f"{report.server}__{short}"]
    others.append(f"{report.server}__{short.replace('_', '-')}")
    return replace(
        tool,
        aliases=tuple(
            name for name in dict.fromkeys((*tool.aliases, *others)) if name != tool.name
        ),
        called=(report.name,),
        safe_by_default=report.read_only,
        package=package_name(report.source),
    )


def _remote_names(servers: Collection[str], spellings: Iterable[str]) -> dict[str, str]:
    """Servers' own names for tools, by each name that pi may give them."""
    remotes = {}
    for spelling in spellings if servers else ():
        for server in servers:
            if spelling.casefold().startswith(f"{server.casefold()}__"):
                remote = spelling[len(server) + 2 :]
                plain = re.sub(r"[^A-Za-z0-9_]", "_", f"mcp__{server}__{remote}")
                digest = sha256(f"{server}\0{remote}".encode()).hexdigest()[:8]
                remotes[plain] = remotes[f"{plain[: PROVIDER_LIMIT - 9]}_{digest}"] = remote
    return remotes
