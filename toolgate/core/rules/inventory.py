"""The known tools, and which of them a selector selects."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Set
from fnmatch import translate
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING

from msgspec.structs import replace

from toolgate.core.rules import defaults
from toolgate.core.rules.config import Category
from toolgate.core.rules.defaults import NEVER_HEAVY
from toolgate.core.rules.selectors import (
    ALL,
    blurred_matcher,
    category_of,
    is_exception,
    is_glob,
    selector_of,
)
from toolgate.core.text import fold, starting_with
from toolgate.core.tools.skills import kind_selected
from toolgate.core.tools.tool import CONNECTOR, LIST_KINDS, Tool

if TYPE_CHECKING:
    from toolgate.core.search.index import Index

_NOTHING: Set[str] = frozenset()
_GLOBS_KEPT = 200
_ORIGIN = attrgetter("category", "account", "kind", "group", "package", "server_aliases")
_BUILT_IN = re.compile(
    "|".join(
        f"(?P<{name}>{patterns.replace(' ', '|').replace('*', '.*')})"
        for name, (_, patterns) in defaults.CATEGORIES.items()
    )
)


class Inventory:
    """The known tools, indexed by every name and category that a selector can match.

    It also gives each tool its one main category, in `Tool.category`. `tools` holds the skills and
    subagents too, and `only_tools` does not.
    """

    def __init__(
        self, tools: Iterable[Tool], categories: Mapping[str, Category], heavy_tokens: int
    ) -> None:
        self.tools = {tool.name: tool for tool in tools}
        uncatalogued = [tool for tool in self.tools.values() if tool.kind != "catalog"]
        self.uncatalogued = [tool for tool in uncatalogued if tool.kind not in LIST_KINDS]
        self.skills_and_agents = [tool.name for tool in uncatalogued if tool.kind in LIST_KINDS]
        self.only_tools = self.tools.copy()
        for name in self.skills_and_agents:
            del self.only_tools[name]
        self.excluded = [name for name, tool in self.only_tools.items() if tool.excluded]
        self._by_alias, self._blurred = _index_aliases(self.tools.values())
        self._by_category: defaultdict[str, set[str]] = defaultdict(set)
        self._globbed: dict[str, Set[str]] = {}
        self.descriptions = {name: about for name, (about, _) in defaults.CATEGORIES.items()}
        for name in (*defaults.CATEGORIES, *defaults.COMPUTED, defaults.OTHER):
            self._by_category[name] = set()
        usual_categories = self._index_categories()
        self._compute_categories(heavy_tokens)
        self.computes_new = defaults.NEW not in (*self._by_category, *map(fold, categories))
        if self.computes_new:
            self._by_category[defaults.NEW] = {n for n, t in self.only_tools.items() if t.new}
        chosen: dict[str, str] = {}
        for name, category in categories.items():
            members = [each for each in self.decide(category.tools) if each in self.only_tools]
            self._globbed.clear()  # the categories change here and below
            self._by_category[fold(name)].update(members)
            chosen = dict.fromkeys(members, name) | chosen
            if category.description:
                self.descriptions[fold(name)] = category.description
        for name, usual in usual_categories.items():
            main = chosen.get(name) or usual
            self._by_category[fold(main)].add(name)
            self.tools[name] = self.only_tools[name] = replace(self.tools[name], category=main)

    def _index_categories(self) -> dict[str, str]:
        """Index the tools by category. Return the usual one of each that came without one."""
        usual_categories: dict[str, str] = {}
        # A server's tools come in a row and have the same categories, so they are indexed as one.
        for origin, row in groupby(self.only_tools.values(), _ORIGIN):
            category, account, kind, group, package, server_aliases = origin
            names = [tool.name for tool in row]
            held_by = [category, group, package, *(CONNECTOR + each for each in server_aliases)]
            if account:
                held_by.append(f"{category}:{account}")
            for each in filter(None, held_by):
                self._by_category[each.casefold()].update(names)
            if not category:
                usual_categories |= dict.fromkeys(
                    names, next(filter(None, held_by), defaults.OTHER)
                )
            for name in names if kind != "catalog" and not group else ():
                if (match := _BUILT_IN.fullmatch(name.casefold())) and match.lastgroup:
                    self._by_category[match.lastgroup].add(name)
                    if not category:
                        usual_categories[name] = match.lastgroup
        return usual_categories

    def _compute_categories(self, heavy_tokens: int) -> None:
        tools = self.only_tools.items()
        exempt = {
            tool.name
            for tool in self.uncatalogued
            if tool.kind == "always" or is_among(tool, NEVER_HEAVY)
        }
        heavy = {name for name, tool in tools if (tool.tokens or 0) > heavy_tokens}
        writes = {name for name, t in tools if t.kind == "catalog" and not t.safe_by_default}
        self._by_category["heavy"] |= heavy - exempt
        self._by_category["writes"] |= writes

    @property
    def categories(self) -> Set[str]:
        """Every category's name, folded, the empty ones too."""
        return self._by_category.keys()

    @cached_property
    def real(self) -> list[str]:
        """The tools that exist here, and are not just names from the defaults or a table."""
        return [name for name, tool in self.only_tools.items() if tool.is_real]

    @cached_property
    def index(self) -> "Index":
        from toolgate.core.search.index import Index  # most commands never search

        return Index(list(self.only_tools.values()))

    def select(self, selector: str) -> Set[str]:
        """Return the names of the tools that one selector selects."""
        selector = fold(selector)
        names = self._select_as_spelled(selector)
        if self._blurred and selector != ALL and (glob := as_glob(selector)):
            matches = blurred_matcher(glob)
            if more := {name for blurred, name in self._blurred if matches(blurred)}:
                return {*names, *more} if kind_selected(selector) == "tool" else names
        return names

    def _select_as_spelled(self, selector: str) -> Set[str]:
        if selector == ALL:
            return self.only_tools.keys()
        is_category, pattern = selector.startswith("@"), category_of(selector)
        if not is_glob(pattern):
            return self._by_category.get(pattern, _NOTHING) if is_category else self._named(pattern)
        if (found := self._globbed.get(selector)) is None:
            matches = re.compile(translate(pattern)).match
            labels = self._by_category if is_category else self._by_alias
            among = labels if is_category else self._starting_like(pattern)
            matching = list(filter(matches, among))
            found = {name for label in matching for name in labels.get(label, ())}
            if not is_category:
                known = self.only_tools if kind_selected(selector) == "tool" else self.tools
                found = known.keys() & found.union(matching)
            if len(self._globbed) < _GLOBS_KEPT:  # a model may send any number
                self._globbed[selector] = found
        return found

    def _named(self, name: str) -> Set[str]:
        """Return the tools that answer to a case-folded name."""
        others = self._by_alias.get(name, _NOTHING)
        return {name, *others} if name in self.tools else others

    def _starting_like(self, glob: str) -> list[str]:
        """Return the names that start as a glob does, so that it is not tried on every tool."""
        return starting_with(re.split(r"[*?[]", glob)[0], self._sorted_names)

    @cached_property
    def _sorted_names(self) -> list[str]:
        return sorted([*(name for name in self.tools if name == name.casefold()), *self._by_alias])

    def decide(self, entries: Iterable[str]) -> dict[str, str]:
        """Return the tools that a list holds, each with the entry that put it there."""
        held: dict[str, str] = {}
        for entry in entries:
            selector = selector_of(entry)
            # A list may hold a thousand names, and is decided once for each host.
            names = (not self._blurred and self._named(selector)) or self.select(selector)
            if is_exception(entry):
                for name in names:
                    held.pop(name, None)
            else:
                held.update(dict.fromkeys(names, entry))
        return held

    def qualify(self, entry: str) -> str:
        """Return an entry of `pinned` with the `@` that a bare category name leaves out."""
        selector = selector_of(entry)
        if selector not in self._by_category or self._named(selector):
            return entry
        return f"!@{selector}" if is_exception(entry) else f"@{selector}"

    @cached_property
    def by_short_name(self) -> Mapping[str, list[str]]:
        """Servers' tools by their names without the server's, and with `mcp__` before it."""
        found = defaultdict(list)
        for name, tool in self.only_tools.items():
            for short in {tool.remote_name, f"mcp__{name}"} if tool.server else ():
                found[short.casefold()].append(name)
        return dict(found)


def _index_aliases(tools: Iterable[Tool]) -> tuple[Mapping[str, Set[str]], list[tuple[str, str]]]:
    """Index tools by their other names, case-folded, and list the blurred names with their tools.

    Most tools have only their own name, in lower case.
    """
    found, blurred = defaultdict(set), []
    for tool in tools:
        if tool.aliases or tool.called or tool.common or tool.name != tool.name.casefold():
            for alias in filter(None, (tool.name, *tool.aliases, *tool.called, tool.common)):
                found[alias.casefold()].add(tool.name)
            blurred += [(each, tool.name) for each in tool.blurred]
    return found, blurred


def is_among(tool: Tool, common_names: Container[str]) -> bool:
    """Say whether a tool has one of these names, as its common name or else as its own."""
    return (tool.common or tool.name) in common_names


def as_glob(selector: str) -> str | None:
    """Return a glob for the names that a selector matches, or None if its spelling doesn't tell."""
    if selector.startswith(f"@{CONNECTOR}"):
        return selector.removeprefix(f"@{CONNECTOR}").replace(":", "_") + "__*"
    return None if selector.startswith("@") else selector
