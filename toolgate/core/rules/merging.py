"""One list for the tools of all hosts, where the same name may occur in several."""

from collections.abc import Iterable

from msgspec.structs import replace

from toolgate.core.rules.policy import fixed_by
from toolgate.core.tools.tool import Tool


def merged(tools: Iterable[Tool]) -> list[Tool]:
    """One tool for each name, with every host that has a tool of that name."""
    by_name: dict[str, Tool] = {}
    for tool in tools:
        other = by_name.setdefault(tool.name, tool)
        if other is not tool:
            hosts = tuple(dict.fromkeys(other.hosts + tool.hosts))
            called = tuple(dict.fromkeys(other.called + tool.called))
            best, new = max(tool, other, key=_weight), tool.new or other.new
            by_name[tool.name] = replace(best, hosts=hosts, called=called, new=new)
    return list(by_name.values())


def _weight(tool: Tool) -> tuple[bool, bool, bool, bool, int]:
    """Ranks tools of one name: prefer one that can be switched, is known best and costs most."""
    return tool.is_real, not fixed_by(tool), not tool.unlisted, not tool.idle, tool.tokens or 0
