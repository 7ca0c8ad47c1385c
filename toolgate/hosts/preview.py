"""What `connect`, `disconnect` and `import` tell of a change: its diffs and its tokens."""

import json

import tomli_w

from toolgate.core.cost import cost
from toolgate.core.rules.layers import Rules
from toolgate.core.rules.policy import Policy
from toolgate.core.servers import endpoints, servers_table
from toolgate.core.session.session import Session
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.mcp_host import McpHost
from toolgate.store import paths
from toolgate.store.catalogs import described
from toolgate.store.server_catalogs import ToolList, read_catalog, tools_of
from toolgate.store.servers import Servers
from toolgate.upstream.masking import masked_diff


def host_diff(host: McpHost, old: Json, new: Json) -> list[str]:
    def render(entries: Json) -> str:
        if host.file().suffix == ".toml":
            return _toml(host.key, entries)
        return json.dumps({host.key: entries}, indent=2, ensure_ascii=False)

    return masked_diff(host.file(), old, new, render)


def servers_diff(old: Servers, new: Servers) -> list[str]:
    before, after = (servers_table(each).get("servers", {}) for each in (old, new))
    return masked_diff(paths.servers_file(), before, after, lambda table: _toml("servers", table))


def tokens_line(
    host: McpHost, rules: Rules, reached: Servers, listed: dict[str, list[Tool]]
) -> list[str]:
    """`listed` holds the tools of the servers that have no catalog yet."""
    tools = tools_of(
        (
            each,
            ToolList(0, listed[each.name]) if each.name in listed else read_catalog(each, ToolList),
        )
        for each in endpoints(reached)
    )
    before = sum(cost(tool) for tool in tools if not tool.excluded)
    if not before:
        return []
    session = Session(Policy(rules, tools, described(reached)), loading="grant")
    sent = session.offer.always if host.mode == "host" else session.active()
    after = sum(tool.tokens or 0 for tool in sent)
    lines = [f"Estimated tokens per request for these servers: {before:,} before, {after:,} after."]
    if host.mode != "list":
        lines.append(f"Where {host.title} searches tools by itself, it already saved most of that.")
    if host.mode == "host":
        lines.append("With that search off, it sends the tools on demand too.")
    return lines


def _toml(key: str, table: Json) -> str:
    return tomli_w.dumps({key: table}) if table else ""
