"""The one place that works out what a host sends, with the gate and without it."""

from collections.abc import Callable, Container
from enum import IntFlag

from msgspec import Struct

from toolgate.core.rules import defaults
from toolgate.core.rules.policy import Policy
from toolgate.core.session.offer import Offer
from toolgate.core.tools.tokens import estimate
from toolgate.core.tools.tool import Tool


class Effect(IntFlag):
    """What the gate can do about one tool in one host."""

    NONE = 0
    REFUSES = 1  # a call of it, while it is off
    HIDES = 2  # its schema, while it is off
    DEFERS = 4  # its schema, until the model loads it
    ALL = 7
    DROPS = 8  # its schema, whatever its state, because a setting of the host leaves it out


class Budget(Struct, frozen=True):
    """Estimated tokens per request, before the model has loaded anything."""

    sent: int  # the loader included
    everything: int  # without the gate, and so without a loader

    @property
    def saved(self) -> int:
        return self.everything - self.sent


def cost(tool: Tool) -> int:
    """What sending a tool adds to a request."""
    return 0 if tool.idle or tool.name in defaults.LOADERS else tool.tokens or 0


def budget(
    policy: Policy,
    effect: Callable[[Tool], Effect] = lambda _: Effect.ALL,
    searches: bool = False,
    among: Container[str] | None = None,
    loaded: Container[str] = (),
    weigh: Callable[[Tool], int] = lambda tool: tool.tokens or 0,
) -> Budget:
    """A host that `searches` keeps deferred tools behind a search of its own, and names them.

    In a running session, `among` are the tools that the host has, and `loaded` what was loaded.
    `weigh` gives the tokens of a definition in the form in which the host sends it.
    """
    sent = everything = 0
    with_loader = set()
    for name, tool in policy.tools.items():
        whole = weigh(tool) if (cost(tool) if among is None else name in among) else 0
        if not whole:
            continue
        state, can = policy.state(name), effect(tool)
        named = estimate((tool.called or (name,))[0]) + 1 if searches else 0
        ungated = named if searches and (tool.deferred or tool.server) else whole
        everything += ungated
        if Effect.DROPS in can:
            continue
        if state == "off":
            sent += 0 if Effect.HIDES in can else ungated
        elif Effect.DEFERS in can:
            sent += named if state == "demand" and name not in loaded else whole
        else:
            sent += ungated
        if Effect.DEFERS in can and not searches:
            with_loader.add(name)
    if with_loader:
        sent += sum(map(weigh, Offer(policy, with_loader).loaders))
    return Budget(sent, everything)
