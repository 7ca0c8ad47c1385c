"""What a policy offers a model. Tools that are off are left out, so no later step sees them."""

from collections.abc import Set
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from toolgate.core import loader_tools
from toolgate.core.rules import defaults
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.selectors import category_of
from toolgate.core.text import count, one_line
from toolgate.core.tools.tool import CONNECTOR, Tool

if TYPE_CHECKING:
    from toolgate.core.search.index import Match, Meaning

NAMES_IN_INDEX = 20

_shared: WeakValueDictionary[int, "Offer"] = WeakValueDictionary()


class Offer:
    """The tools that a model may see under one policy, and the texts that describe them.

    It doesn't depend on what a session has loaded, so sessions can share it, and its texts stay the
    same from one request to the next.
    """

    def __init__(self, policy: Policy, offered: Set[str] | None = None) -> None:
        self.policy = policy
        known, verdicts = policy.inventory.only_tools, policy.verdicts
        names = self.offered = set(known) if offered is None else known.keys() & offered
        names.difference_update(defaults.LOADERS)
        self.tools: dict[str, Tool] = {}
        self.loadable: dict[str, Tool] = {}
        self.always: list[Tool] = []
        for name, tool in known.items():
            if name in names and (state := verdicts[name].state) != "off":
                self.tools[name] = tool
                if state == "demand":
                    self.loadable[name] = tool
                else:
                    self.always.append(tool)

    @classmethod
    def of(cls, policy: Policy, offered: Set[str] | None = None) -> "Offer":
        if offered is not None:
            return cls(policy, offered)
        # An Offer keeps its policy alive, so the id can't pass to another while it is listed.
        return _shared.get(id(policy)) or _shared.setdefault(id(policy), cls(policy))

    @property
    def error(self) -> str:
        return f"toolgate can't read its rules. Tell the user: {self.policy.rules.error}"

    @property
    def needs_loader(self) -> bool:
        """Whether a loader has anything to do. It has not where every tool is protected."""
        states = map(self.policy.state, self.offered)
        return bool(self.policy.rules.error) or any(state != "protected" for state in states)

    @cached_property
    def catalog(self) -> dict[str, list[Tool]]:
        """The tools by their main category in lower case, in alphabetical order of category."""
        by_category: dict[str, list[Tool]] = {}
        members = [
            t for name, t in self.tools.items() if name in self.loadable or t.kind != "always"
        ]
        for category, row in groupby(members, attrgetter("category")):
            by_category.setdefault(category.casefold(), []).extend(row)
        return dict(sorted(by_category.items()))

    def category(self, word: str) -> str | None:
        """Return the category that a model's word names, if it has any tool to offer."""
        bare = category_of(word)
        found = [name for name in (bare, CONNECTOR + bare) if self.members(name)]
        # "filesystem" may be a built-in category and a server: take the one with tools to load.
        return min(found, key=self.is_pinned, default=None)

    def members(self, category: str) -> list[Tool]:
        if category in self.catalog:
            return self.catalog[category]
        server, _, account = category.rpartition(":")
        return [tool for tool in self.catalog.get(server, ()) if tool.account.casefold() == account]

    def is_pinned(self, category: str) -> bool:
        """Say whether a category has nothing left to load."""
        return not any(tool.name in self.loadable for tool in self.members(category))

    def search(
        self, query: str, limit: int, category: str | None = None, meaning: "Meaning | None" = None
    ) -> "list[Match]":
        among = {tool.name for tool in self.members(category)} if category else self.tools
        return self.policy.inventory.index.search(query, limit, among, meaning)

    def index(self, names_up_to: int = NAMES_IN_INDEX) -> str:
        """List what can be loaded: each category with its tools or their count."""
        parts = []
        for category, members in self.catalog.items():
            if names := [tool.name for tool in members if tool.name in self.loadable]:
                content = ", ".join(names) if len(self.loadable) <= names_up_to else len(names)
                server = category.removeprefix(CONNECTOR)
                parts.append(
                    f"{server if self.category(server) == category else category} ({content})"
                )
        return ", ".join(parts) or "nothing"

    def category_lines(self) -> dict[str, str]:
        """Return a line for each category, with its size, its description and any pin."""
        lines = {}
        for category, members in self.catalog.items():
            about = one_line(self.policy.inventory.descriptions.get(category, ""), 200)
            lines[category] = (
                f"- {members[0].category} ({count(len(members), 'tool')})"
                + (f": {about}" if about else "")
                + (" [PINNED]" if self.is_pinned(category) else "")
            )
        return lines

    @cached_property
    def instructions(self) -> str:
        """The text for the system prompt of a session that loads tools into its tool list."""
        if self.policy.rules.error:
            return self.error
        how = loader_tools.INSTRUCTIONS[self.policy.rules.loader]
        return "\n".join([how, *self.category_lines().values()])

    @cached_property
    def loaders(self) -> list[Tool]:
        if self.policy.rules.loader == "catalog":
            return loader_tools.catalog_tools()
        return [loader_tools.gate_tools(self._summary, grants=True)]

    @cached_property
    def describer(self) -> Tool:
        """The loader that returns schemas as text, for a session whose tool list is fixed."""
        return loader_tools.gate_tools(self._summary, grants=False)

    @property
    def _summary(self) -> str:
        return "nothing; call it to learn why" if self.policy.rules.error else self.index()
