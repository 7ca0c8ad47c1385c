"""One conversation's view of a policy: what is active, what was granted, what may be called."""

import fnmatch
from collections.abc import Callable, Iterable, Set
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from toolgate.core.cost import request_budget
from toolgate.core.errors import ToolgateError, unknown
from toolgate.core.offer import Offer
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.selectors import category_of, is_exception, is_glob
from toolgate.core.text import count, some
from toolgate.core.tools.tool import CONNECTOR, Tool

if TYPE_CHECKING:
    from toolgate.core.search.index import Meaning

# "grant": the loader adds tools to the active list. "describe": it returns their schemas, and
# any tool that isn't off may be called. "none": there is no loader, so `demand` counts as `on`.
Loading = Literal["grant", "describe", "none"]


class UsageEvent(Struct, frozen=True):
    """What a session reports for the statistics. It holds no arguments, results or query text."""

    kind: Literal["request", "call", "load", "refusal", "miss"]
    tool: str = ""  # always a known tool's name: an unknown one is the model's own text
    sent: int = 0  # tokens, for a request
    avoided: int = 0


Record = Callable[[UsageEvent], None]


class Grants(Struct):
    """The tools and categories that a session has loaded. The dicts serve as ordered sets."""

    tools: dict[str, str] = {}  # in the order granted, each with its category
    categories: dict[str, None] = {}  # those loaded whole
    recent: dict[str, None] = {}  # categories, least recently used first


class SessionGate:
    """The gate for one conversation: the tools that the model has, has loaded and may call.

    `offered` names the tools that the host has activated at any time. None means all tools.
    """

    def __init__(
        self,
        policy: Policy,
        offered: Set[str] | None = None,
        loading: Loading = "grant",
        record: Record = lambda event: None,
        grants: Grants | None = None,
        meaning: "Meaning | None" = None,
    ) -> None:
        self.loading, self.record, self._meaning = loading, record, meaning
        self.max_tools: int | None = None  # how many the model's provider takes in one request
        self.offer = Offer.of(policy, offered)
        self.grants = grants or Grants()
        if grants is None and loading == "grant":
            for category in self._auto_loaded():
                self.grants.categories[category] = None
            self._grant_arrivals(self.offer.tools)
        self._revoke_off()
        self._prepare_meaning()

    @property
    def policy(self) -> Policy:
        return self.offer.policy

    @property
    def meaning(self) -> "Meaning | None":
        """The model that helps a search, where the rules ask for one."""
        return self._meaning if self.policy.rules.config.semantic else None

    def follow(self, policy: Policy, offered: Set[str] | None = None) -> None:
        """Go on under new rules or with new tools."""
        before, self.offer = self.offer, Offer.of(policy, offered)
        self._revoke_off()
        self._grant_arrivals(name for name in self.offer.tools if name not in before.offered)
        self._prepare_meaning()

    def active(self) -> list[Tool]:
        """Return the tools to send now. Loaded ones come last, so that prompt caches hold."""
        offer = self.offer
        if self.loading == "none":
            return list(offer.tools.values())
        granted = [offer.loadable[name] for name in self.grants.tools if name in offer.loadable]
        return [*offer.always, *self.loaders(), *granted]

    def loaders(self) -> list[Tool]:
        if self.loading == "none":
            return []
        return self.offer.loaders if self.loading == "grant" else [self.offer.describer]

    def admit(self, name: str) -> Tool:
        """Return the tool to run for a call, or raise a refusal that is worded for the model."""
        offer, verdict = self.offer, self.policy.verdicts.get(name)
        tool = offer.tools.get(name)
        waiting = name in offer.loadable and name not in self.grants.tools
        if tool and not (waiting and self.loading == "grant"):
            self.note_call(tool)
            return tool
        self.record(UsageEvent("refusal", self.policy.tools[name].own_name if verdict else ""))
        if self.policy.rules.error:
            raise ToolgateError(offer.error)
        if tool:
            how = f'gate_tools with activate ["{name}"]'
            if self.policy.rules.loader == "catalog":
                how = f'tool_catalog_load with category "{tool.category}"'
            raise ToolgateError(f"{name} is not loaded. Call {how} first.")
        if verdict and verdict.state == "off":
            raise ToolgateError(refusal_of(name))
        raise unknown("tool", name, offer.tools)

    def note_call(self, tool: Tool) -> None:
        self.record(UsageEvent("call", tool.own_name))
        if tool.name in self.grants.tools:
            self._touch(self.grants.tools[tool.name])

    def note_request(self, searches: bool = False, extra: int = 0) -> None:
        """Record what one model request cost, and what the gate saved in it.

        A host that `searches` loads tools by itself. `extra` is tokens of the caller's own tools.
        """
        loaders = None if self.loading == "none" else self.loaders()
        tokens = request_budget(self.offer, self.grants.tools, loaders, searches)
        self.record(
            UsageEvent("request", sent=tokens.sent + extra, avoided=max(tokens.saved - extra, 0))
        )

    def room(self) -> int | None:
        """Say how many more tools fit into a request, or None where no limit is known."""
        # If the tools that are always sent exceed the limit, this provider can't have that limit.
        if self.max_tools is None or len(self.offer.always) >= self.max_tools:
            return None
        return self.max_tools - len(self.active())

    def grant(self, tools: Iterable[Tool]) -> list[Tool]:
        """Make tools available, and return those that were not before."""
        self._check_room(tools := list(tools))
        new = []
        for tool in tools:
            if tool.name not in self.offer.loadable:
                continue
            if tool.name not in self.grants.tools:
                new.append(tool)
                self.record(UsageEvent("load", tool.own_name))
            if self.loading == "grant":
                self.grants.tools[tool.name] = category = tool.category.casefold()
                self._touch(category)
        return new

    def load(self, category: str) -> list[Tool]:
        """Load a whole category, by a name that `Offer.category` gave."""
        members = self.offer.members(category)
        if self.loading == "grant" and not self.offer.is_pinned(category):
            others = [name for name in self.loaded() if name != category]
            if category not in self.loaded() and len(others) >= self.policy.rules.max_loaded:
                fix = "Activate single tools by name instead"
                if self.policy.rules.loader == "catalog":
                    fix = "Unload one with tool_catalog_unload first"
                raise ToolgateError(
                    f"Can't load {category}: the limit is {self.policy.rules.max_loaded} loaded"
                    f" categories ({some(others, 20)}). {fix}."
                )
            self._check_room(members)
            self.grants.categories[category] = None
        return self.grant(members)

    def unload(self, category: str) -> list[Tool]:
        if self.offer.is_pinned(category):
            raise ToolgateError(f"{category} is pinned and stays loaded. Unload another category.")
        return self._release(category)

    def loaded(self) -> list[str]:
        """Return the categories that count toward the limit."""
        offer = self.offer
        return [c for c in self.grants.categories if offer.members(c) and not offer.is_pinned(c)]

    def compact(self, tokens: int) -> list[str]:
        """Unload the least recently used categories until `tokens` are freed, and name them."""
        unloaded = []
        for category in list(self.grants.recent):
            if tokens <= 0:
                break
            if released := self._release(category):
                unloaded.append(category)
                tokens -= sum(tool.tokens or 0 for tool in released)
        return unloaded

    def _check_room(self, tools: Iterable[Tool]) -> None:
        if (room := self.room()) is None:
            return
        new = ({tool.name for tool in tools} & self.offer.loadable.keys()) - set(self.grants.tools)
        if len(new) > max(room, 0):
            advice = "Activate single tools by name" if room > 0 else "Use the tools that you have"
            if self.policy.rules.loader == "catalog":
                advice = "Unload a category with tool_catalog_unload, or load a smaller one"
            raise ToolgateError(
                f"Can't load {count(len(new), 'tool')}: a request holds at most {self.max_tools},"
                f" and there is room for {max(room, 0)} more. {advice}."
            )

    def _release(self, category: str) -> list[Tool]:
        grants = self.grants
        released = [t for t in self.offer.members(category) if grants.tools.pop(t.name, None)]
        # A server takes its accounts with it, and an account leaves its server incomplete.
        for name in list(grants.categories):
            if f"{name}:".startswith(f"{category}:") or category.startswith(f"{name}:"):
                del grants.categories[name]
        return [tool for tool in released if tool.name in self.offer.loadable]

    def _touch(self, category: str) -> None:
        self.grants.recent.pop(category, None)
        self.grants.recent[category] = None

    def _auto_loaded(self) -> list[str]:
        """Return the categories that `autoLoadCategories` names.

        A name counts before its tools exist, since a server may connect after the start.
        """
        chosen: dict[str, None] = {}
        for entry in self.policy.rules.auto_load:
            pattern = category_of(entry)
            names = fnmatch.filter(self.offer.catalog, pattern) if is_glob(pattern) else [pattern]
            for name in names:
                found = self.offer.category(name)
                for category in [found] if found else [name, CONNECTOR + name]:
                    if is_exception(entry):
                        chosen.pop(category, None)
                    else:
                        chosen[category] = None
        return list(chosen)

    def _grant_arrivals(self, names: Iterable[str]) -> None:
        """Load those of the new tools whose category is loaded."""
        arrived = set(names) & self.offer.loadable.keys()
        for category in self.grants.categories if arrived else ():
            for tool in self.offer.members(category):
                if tool.name in arrived:
                    self.grants.tools[tool.name] = main = tool.category.casefold()
                    self.grants.recent.setdefault(main)

    def _prepare_meaning(self) -> None:
        if self.meaning and self.loading != "none":
            self.meaning.prepare(list(self.policy.inventory.only_tools.values()))

    def _revoke_off(self) -> None:
        for name in list(self.grants.tools):
            if name in self.policy.tools and self.policy.state(name) == "off":
                del self.grants.tools[name]


def refusal_of(name: str) -> str:
    """Return what the model is told about a tool that is off."""
    return f"{name} is switched off by the user. Go on without it."
