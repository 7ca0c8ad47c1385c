"""One list for the tools of all hosts, where the same name may occur in several."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from toolgate.core.rules.policy import fixed_by
from toolgate.core.tools.tool import Tool


def merged(tools: Iterable[Tool]) -> list[Tool]:
    """Return one tool for each name, which lists every host that has a tool of that name."""
    by_name: defaultdict[str, list[Tool]] = defaultdict(list)
    for tool in tools:
        by_name[tool.name].append(tool)
    return [same[0] if len(same) == 1 else _merge(same) for same in by_name.values()]


def _merge(same: list[Tool]) -> Tool:
    """Join tools of one name. Of those that rank the same, the last gives the definition."""
    hosts = tuple({host: None for tool in same for host in tool.hosts})
    if not same[0].is_tool:  # there can be thousands, and they differ only in what they cost
        return replace(max(same, key=lambda each: (not each.idle, each.tokens or 0)), hosts=hosts)
    called = tuple({name: None for tool in same for name in tool.called})
    best = max(reversed(same), key=_rank)
    if best.server:  # a rule for any of them has to hold, and one that writes makes it a writer
        best = replace(
            best,
            aliases=tuple({name: None for tool in same for name in tool.aliases}),
            server_aliases=tuple({name: None for tool in same for name in tool.server_aliases}),
            blurred=tuple({name: None for tool in same for name in tool.blurred}),
            safe_by_default=best.safe_by_default
            and all(tool.safe_by_default or tool.unlisted for tool in same),
        )
    return replace(best, hosts=hosts, called=called, new=any(tool.new for tool in same))


def _rank(tool: Tool) -> tuple[bool, bool, bool, bool, int]:
    """Rank tools of one name: prefer one that can be switched, is known best and costs most."""
    return tool.is_real, not fixed_by(tool), not tool.unlisted, not tool.idle, tool.tokens or 0
