"""The one place that works out what a host sends, with the gate and without it."""

from collections.abc import Callable, Iterable
from enum import IntFlag
from functools import cache, lru_cache
from typing import Literal
from weakref import WeakKeyDictionary

from msgspec import Struct

from toolgate.core.offer import NAMES_IN_INDEX, Offer
from toolgate.core.rules import defaults
from toolgate.core.rules.inventory import Inventory
from toolgate.core.rules.policy import STATES, Policy, State
from toolgate.core.tools.skills import ListKind, without_kind
from toolgate.core.tools.tokens import estimate
from toolgate.core.tools.tool import Tool

Form = Literal["gone", "ungated", "deferred", "whole"]

_SAMPLE = 100


class Effect(IntFlag):
    """What the gate can do about one tool in one host."""

    NONE = 0
    REFUSES = 1  # refuses calls while the tool is off
    HIDES = 2  # hides the schema while the tool is off
    DEFERS = 4  # holds the schema back until the model loads it
    ALL = 7
    DROPS = 8  # a setting of the host leaves the schema out, whatever the tool's state

    __or__ = cache(IntFlag.__or__)  # it is slow, and runs for every tool


class Budget(Struct, frozen=True):
    """Estimated tokens per request, before the model has loaded anything."""

    sent: int  # the loader included
    everything: int  # without the gate, and so without a loader

    @property
    def saved(self) -> int:
        return self.everything - self.sent


# What each offer costs before anything is loaded. Sessions share it, so a request adds little work.
_starts: WeakKeyDictionary[Offer, dict[tuple[bool, bool], Budget]] = WeakKeyDictionary()


def cost(tool: Tool) -> int:
    """Return what sending a tool adds to a request."""
    return 0 if tool.idle or tool.name in defaults.LOADERS else tool.tokens or 0


def own_tokens(tool: Tool) -> int:
    return tool.tokens or 0


@lru_cache(maxsize=20_000)  # a change weighs each name before and after
def name_tokens(name: str) -> int:
    """Return what a deferred tool costs: its name, on a line of its own."""
    return estimate(name) + 1


def budget(
    policy: Policy,
    effect: Callable[[Tool], Effect] = lambda _: Effect.ALL,
    searches: bool = False,
    weigh: Callable[[Tool], int] = own_tokens,
) -> Budget:
    """Return the tokens of tools in a host's first request, with the gate and without it.

    `searches` says that the host has a tool search of its own, and sends only the names of deferred
    tools. `weigh` gives the tokens of a definition in the form in which the host sends it.
    """
    sent = everything = 0
    verdicts, with_loader = policy.verdicts, set()
    for tool, whole, ungated, deferred in _prices(policy.inventory, searches, weigh):
        forms = _FORMS[effect(tool)]
        form = forms[verdicts[tool.name].state]
        everything += ungated
        if form == "deferred":
            sent += deferred
        elif form != "gone":
            sent += whole if form == "whole" else ungated
        if not searches and forms["demand"] == "deferred":
            with_loader.add(tool.name)
    return Budget(sent + _loader_tokens(policy, with_loader, weigh), everything)


def budget_change(
    policies: tuple[Policy, Policy],
    effects: tuple[Callable[[Tool], Effect], Callable[[Tool], Effect]],
    searches: bool = False,
    weigh: Callable[[Tool], int] = own_tokens,
) -> int:
    """Return what a change adds to `budget(...).sent`. The pairs are from before and after it.

    It weighs only the host's own tools and those that moved. So the effect on a server's tool
    must be the same before and after, unless the tool's state has changed.
    """
    before, after = policies
    known, was, now = after.inventory, before.verdicts, after.verdicts
    names = {name for name in known.only_tools if was[name].state != now[name].state}
    weighed = [known.tools[name] for name in names.union(t.name for t in known.uncatalogued)]
    deferrable = set[str]()
    if not searches:
        others = [t for t in known.only_tools.values() if t.kind == "catalog"]
        others = [tool for tool in others if tool.name not in names]
        # With many tools the loader only counts those of each category, so a sample stands in for
        # the categories in which nothing has moved.
        sample = (t for t in others[:_SAMPLE] if now[t.name].state == "demand")
        deferrable = _deferrable(sample, effects[1], weigh)
        if len(others) > _SAMPLE and len(deferrable) > NAMES_IN_INDEX:
            touched = {known.tools[name].category for name in names}
            others = [tool for tool in others if tool.category in touched]
        deferrable |= _deferrable(others, effects[1], weigh)

    def sent(policy: Policy, effect: Callable[[Tool], Effect]) -> int:
        tokens = sum(share(t, policy.state(t.name), effect(t), searches, weigh) for t in weighed)
        if not searches:
            tokens += _loader_tokens(
                policy, deferrable | _deferrable(weighed, effect, weigh), weigh
            )
        return tokens

    added = sent(after, effects[1]) - sent(before, effects[0])
    # Once few tools are left, the loader names them. That is no cost of the one that went off.
    return min(added, 0) if all(now[name].state == "off" for name in names) else added


def list_budget(
    policy: Policy,
    kind: ListKind,
    effect: Callable[[Tool], Effect] = lambda _: Effect.ALL,
    weigh: Callable[[Tool], int] = own_tokens,
) -> Budget:
    """Return the tokens of a host's list of skills or of subagents, gated and ungated."""
    entries = map(policy.tools.__getitem__, policy.inventory.skills_and_agents)
    listed = [tool for tool in entries if tool.kind == kind and cost(tool)]
    sent = sum(_sent(t, weigh(t), policy.state(t.name), effect(t), False) for t in listed)
    return Budget(sent, sum(map(weigh, listed)))


def costs(
    policy: Policy,
    effect: Callable[[Tool], Effect] = lambda _: Effect.ALL,
    searches: bool = False,
    weigh: Callable[[Tool], int] = own_tokens,
) -> dict[str, int]:
    """Return the share of each tool, skill and subagent in `budget` and `list_budget`."""
    return {
        name: _sent(tool, whole, policy.state(name), effect(tool), searches)
        for name, tool in policy.tools.items()
        if (whole := cost(tool) and weigh(tool))
    }


def share(
    tool: Tool, state: State, can: Effect, searches: bool, weigh: Callable[[Tool], int]
) -> int:
    """Return what one tool adds to a request."""
    whole = cost(tool) and weigh(tool)
    return whole and _sent(tool, whole, state, can, searches)


def request_budget(
    offer: Offer, loaded: Iterable[str], loaders: Iterable[Tool] | None, searches: bool
) -> Budget:
    """Return the tokens of tools in one request of a running session.

    If there are no `loaders` and the host has no search of its own, nothing is deferred.
    """
    defers = searches or loaders is not None
    starts = _starts.get(offer) or _starts.setdefault(offer, {})
    if (defers, searches) not in starts:
        can, policy = Effect.ALL if defers else Effect.REFUSES | Effect.HIDES, offer.policy
        tools = [tool for name in offer.offered if (tool := policy.tools[name]).tokens]
        starts[defers, searches] = Budget(
            sum(_sent(t, own_tokens(t), policy.state(t.name), can, searches) for t in tools),
            sum(_ungated(t, own_tokens(t), searches) for t in tools),
        )
    start = starts[defers, searches]
    sent = start.sent + sum([tool.tokens or 0 for tool in loaders or ()])
    for name in loaded if defers else ():
        if (granted := offer.loadable.get(name)) and granted.tokens:
            sent += granted.tokens - (_named(granted) if searches else 0)
    return Budget(sent, start.everything)


@lru_cache(maxsize=8)  # a change weighs each host's tools before and after
def _prices(
    known: Inventory, searches: bool, weigh: Callable[[Tool], int]
) -> list[tuple[Tool, int, int, int]]:
    """Return each tool that costs anything, with its whole, ungated and deferred tokens."""
    prices = []
    for tool in known.only_tools.values():
        if whole := cost(tool) and weigh(tool):
            deferred = _named(tool) if searches else 0
            ungated = deferred if searches and _is_searched(tool) else whole
            prices.append((tool, whole, ungated, deferred))
    return prices


def _loader_tokens(policy: Policy, deferrable: set[str], weigh: Callable[[Tool], int]) -> int:
    offer = Offer(policy, deferrable) if deferrable else None
    return sum(map(weigh, offer.loaders)) if offer and offer.needs_loader else 0


def _deferrable(
    tools: Iterable[Tool], effect: Callable[[Tool], Effect], weigh: Callable[[Tool], int]
) -> set[str]:
    """Return the tools that the loader would hold back if they were on demand."""
    costly = (tool for tool in tools if cost(tool) and weigh(tool))
    return {tool.name for tool in costly if _FORMS[effect(tool)]["demand"] == "deferred"}


def _sent(tool: Tool, whole: int, state: State, can: Effect, searches: bool) -> int:
    form = _FORMS[can][state]
    if form == "ungated" and state == "off" and not tool.is_tool:
        form = _FORMS[can]["demand"]  # a host that can't unlist it may still shorten it
    if form == "ungated":
        return _ungated(tool, whole, searches)
    if form == "deferred" and not tool.is_tool:
        return tool.brief_tokens or name_tokens(without_kind(tool.name))
    if form == "deferred":
        return _named(tool) if searches else 0
    return whole if form == "whole" else 0


def form_of(state: State, can: Effect) -> Form:
    """Say how a tool goes into a request."""
    return _FORMS[can][state]


def _form(state: State, can: Effect) -> Form:
    if Effect.DROPS in can or (state == "off" and Effect.HIDES in can):
        return "gone"
    if state == "off" or Effect.DEFERS not in can:
        return "ungated"
    return "deferred" if state == "demand" else "whole"


# Testing a flag is slow, and the form is needed for every tool.
_FORMS = [{state: _form(state, Effect(can)) for state in STATES} for can in range(2 * Effect.DROPS)]


def _ungated(tool: Tool, whole: int, searches: bool) -> int:
    return _named(tool) if searches and _is_searched(tool) else whole


def _is_searched(tool: Tool) -> bool:
    """Say whether a host that has a tool search keeps this tool behind it by itself."""
    return tool.deferred or bool(tool.server)


def _named(tool: Tool) -> int:
    """Return the tokens that it costs to send only a tool's name."""
    return name_tokens((tool.called or (tool.name,))[0])
