"""The known tools, and which of them a selector selects."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Set
from fnmatch import translate
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from toolgate.core.rules import defaults
from toolgate.core.rules.config import Category
from toolgate.core.rules.defaults import NEVER_HEAVY
from toolgate.core.rules.selectors import (
    ALL,
    category_of,
    is_exception,
    is_glob,
    selector_of,
)
from toolgate.core.text import fold, starting_with
from toolgate.core.tools.tool import CONNECTOR, Tool

if TYPE_CHECKING:
    from toolgate.core.search.index import Index

_NOTHING: Set[str] = frozenset()
_GLOBS_KEPT = 200
_BUILT_IN = re.compile(
    "|".join(
        f"(?P<{name}>{patterns.replace(' ', '|').replace('*', '.*')})"
        for name, (_, patterns) in defaults.CATEGORIES.items()
    )
)


class Inventory:
    """The known tools, indexed by every name and category that a selector can match.

    It also gives each tool its one home category, in `Tool.category`.
    """

    def __init__(
        self, tools: Iterable[Tool], categories: Mapping[str, Category], heavy_tokens: int
    ) -> None:
        self.tools = {tool.name: tool for tool in tools}
        self._by_name: defaultdict[str, set[str]] = defaultdict(set)
        self._by_category: defaultdict[str, set[str]] = defaultdict(set)
        self._globbed: dict[str, Set[str]] = {}
        self.descriptions = {name: about for name, (about, _) in defaults.CATEGORIES.items()}
        for name in (*defaults.CATEGORIES, *defaults.COMPUTED, defaults.OTHER):
            self._by_category[name] = set()
        homes = {name: self._file(tool, heavy_tokens) for name, tool in self.tools.items()}
        self.computes_new = defaults.NEW not in (*self._by_category, *map(fold, categories))
        if self.computes_new:
            self._by_category[defaults.NEW] = {n for n, tool in self.tools.items() if tool.new}
        chosen: dict[str, str] = {}
        for name, category in categories.items():
            members = self.decide(category.tools)
            self._globbed.clear()  # the categories change here and below
            self._by_category[fold(name)].update(members)
            chosen = dict.fromkeys(members, name) | chosen
            if category.description:
                self.descriptions[fold(name)] = category.description
        for name, tool in self.tools.items():
            if not tool.category:
                home = chosen.get(name) or homes[name]
                self._by_category[fold(home)].add(name)
                self.tools[name] = replace(tool, category=home)

    def _file(self, tool: Tool, heavy_tokens: int) -> str:
        """Index a tool, and return the home category that it has unless the user gives it one."""
        name = tool.name
        self._by_name[name.casefold()].add(name)
        for alias in filter(None, (*tool.aliases, *tool.called, tool.common)):
            self._by_name[alias.casefold()].add(name)
        built_in = None if tool.kind == "catalog" else _BUILT_IN.fullmatch(name.casefold())
        held_by = [tool.category, tool.group or (built_in and built_in.lastgroup), tool.package]
        held_by += [CONNECTOR + server for server in tool.server_aliases]
        if tool.account:
            held_by.append(f"{tool.category}:{tool.account}")
        home = next(filter(None, held_by), defaults.OTHER)
        exempt = tool.kind == "always" or (tool.kind == "host" and is_among(tool, NEVER_HEAVY))
        if (tool.tokens or 0) > heavy_tokens and not exempt:
            held_by.append("heavy")
        if tool.kind == "catalog" and not tool.safe_by_default:
            held_by.append("writes")
        for category in filter(None, held_by):
            self._by_category[category.casefold()].add(name)
        return home

    @property
    def categories(self) -> Set[str]:
        """Every category's name, folded, the empty ones too."""
        return self._by_category.keys()

    @cached_property
    def index(self) -> "Index":
        from toolgate.core.search.index import Index  # most commands never search

        return Index(list(self.tools.values()))

    def select(self, selector: str) -> Set[str]:
        """The names of the tools that one selector selects."""
        selector = fold(selector)
        if selector == ALL:
            return self.tools.keys()
        labels = self._by_category if selector.startswith("@") else self._by_name
        pattern = category_of(selector)
        if not is_glob(pattern):
            return labels.get(pattern, _NOTHING)
        if (found := self._globbed.get(selector)) is None:
            among = labels if labels is self._by_category else self._starting_like(pattern)
            matching = filter(re.compile(translate(pattern)).match, among)
            found = {name for label in matching for name in labels[label]}
            if len(self._globbed) < _GLOBS_KEPT:  # a model may send any number
                self._globbed[selector] = found
        return found

    def _starting_like(self, glob: str) -> list[str]:
        """Most globs start with a server's name, and so needn't be tried on every tool."""
        return starting_with(re.split(r"[*?[]", glob)[0], self._sorted_names)

    @cached_property
    def _sorted_names(self) -> list[str]:
        return sorted(self._by_name)

    def decide(self, entries: Iterable[str]) -> dict[str, str]:
        """The tools that a list holds, each with the entry that put it there."""
        held: dict[str, str] = {}
        for entry in entries:
            selector = selector_of(entry)
            # A list may hold a thousand names, and is decided once for each host.
            names = self._by_name.get(selector) or self.select(selector)
            if is_exception(entry):
                for name in names:
                    held.pop(name, None)
            else:
                held.update(dict.fromkeys(names, entry))
        return held

    def qualify(self, entry: str) -> str:
        """An entry of `pinned`, with the `@` that a bare category name leaves out."""
        selector = selector_of(entry)
        if selector in self._by_name or selector not in self._by_category:
            return entry
        return f"!@{selector}" if is_exception(entry) else f"@{selector}"

    @cached_property
    def by_short_name(self) -> Mapping[str, list[str]]:
        """Servers' tools by their names without the server's, and with `mcp__` before it."""
        found = defaultdict(list)
        for name, tool in self.tools.items():
            for short in {tool.remote_name, f"mcp__{name}"} if tool.server else ():
                found[short.casefold()].append(name)
        return dict(found)


def is_among(tool: Tool, common_names: Container[str]) -> bool:
    """Whether a tool has one of these names, as its common name or else as its own."""
    return (tool.common or tool.name) in common_names


def as_glob(selector: str) -> str | None:
    """A glob for the names that a selector matches, or None if its spelling doesn't tell."""
    if selector.startswith(f"@{CONNECTOR}"):
        return selector.removeprefix(f"@{CONNECTOR}").replace(":", "_") + "__*"
    return None if selector.startswith("@") else selector
