"""The one ranker behind every loader, `Catalog.search` and `toolgate search`."""

from collections.abc import Container, Sequence

from msgspec import Struct

from toolgate.core.tools import Tool


class Match(Struct, frozen=True):
    tool: Tool
    score: float
    strong: bool  # worth loading, rather than only naming


class Index:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools

    def search(self, query: str, limit: int, among: Container[str] | None = None) -> list[Match]:
        """The best matches among the named tools, best first."""
        words = query.casefold().split()
        scored = [
            (sum(word in f"{tool.name} {tool.description}".casefold() for word in words), tool)
            for tool in self._tools
            if among is None or tool.name in among
        ]
        ranked = sorted((pair for pair in scored if pair[0]), key=lambda pair: -pair[0])[:limit]
        return [Match(tool, score, score == ranked[0][0]) for score, tool in ranked]
