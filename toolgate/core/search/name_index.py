"""Finds the tools that a query names. They rank before those that it only describes."""

import re
from collections.abc import Callable, Sequence

from toolgate.core.search.terms import chunks
from toolgate.core.tools.tool import Tool

_IDENTIFIER = re.compile(r"[A-Za-z0-9_-]+")


class NameIndex:
    """Finds tools by name. It numbers them by their position."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools
        self._by_letters: dict[bytes, list[int]] = {}
        for at, tool in enumerate(tools):
            for name in _spellings(tool):
                self._by_letters.setdefault(_letters(name), []).append(at)

    def exact(self, query: str, allowed: Callable[[int], bool]) -> list[int]:
        """Return the tool of that name, or else those that have it after a server's prefix."""
        tools, name = self._tools, query.strip("`'\" ").casefold()
        alike = self._alike(query, allowed)
        return (
            [at for at in alike if tools[at].name == query]
            or [at for at in alike if tools[at].name.casefold() == name]
            or [at for at in alike if name in _spellings(tools[at])]
        )

    def implied(self, query: str, allowed: Callable[[int], bool]) -> list[int]:
        """Return the tools that a query spells out ("get user") or mentions ("use get_user")."""
        words = [word for word in _IDENTIFIER.findall(query) if "_" in word]
        mentioned = [at for word in dict.fromkeys(words) for at in self.exact(word, allowed)]
        return list(dict.fromkeys(mentioned or self._alike(query, allowed)))

    def _alike(self, name: str, allowed: Callable[[int], bool]) -> list[int]:
        return list(filter(allowed, dict.fromkeys(self._by_letters.get(_letters(name), ()))))


def _spellings(tool: Tool) -> set[str]:
    names = (tool.name, *tool.aliases, tool.remote_name or tool.name.rpartition("__")[2])
    return {name.casefold() for name in names if name}


def _letters(name: str) -> bytes:
    return b"".join(chunks(name.casefold())) or name.encode(errors="replace")
