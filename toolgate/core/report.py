"""What a policy costs, and what a change did to it."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from toolgate.core import defaults
from toolgate.core.offer import Offer
from toolgate.core.policy import SENT, STATES, Policy, State
from toolgate.core.selectors import is_exception, selector_of
from toolgate.core.targets import entries
from toolgate.core.text import some
from toolgate.core.tools import CONNECTOR, Tool


class Budget(Struct, frozen=True):
    """Estimated tokens per request, before the model has loaded anything."""

    sent: int  # the loader included
    everything: int  # with every tool on, and so no loader

    @property
    def saved(self) -> int:
        return self.everything - self.sent


def cost(tool: Tool) -> int:
    """What sending a tool adds to a request."""
    return 0 if tool.idle or tool.name in defaults.LOADERS else tool.tokens or 0


def budget(policy: Policy) -> Budget:
    costs = {name: cost(tool) for name, tool in policy.tools.items()}
    offer = Offer(policy, {name for name, tokens in costs.items() if tokens})
    loaders = sum(tool.tokens or 0 for tool in offer.loaders) if offer.offered else 0
    return Budget(sum(map(cost, offer.always)) + loaders, sum(costs.values()))


def state_counts(policy: Policy) -> dict[State, int]:
    counted = Counter(verdict.state for verdict in policy.verdicts.values())
    return {state: counted[state] for state in STATES}


def unmatched(policy: Policy) -> list[str]:
    """The user's own selectors in force that select no known tool: typos, or tools yet to come."""
    return [each for each in _own_entries(policy) if not policy.inventory.select(selector_of(each))]


def doubts(policy: Policy) -> list[str]:
    """A sentence on each way in which the rules may not say what was meant."""
    idle = unmatched(policy)
    found = [f"These selectors match no known tool: {some(idle, 20)}."] if idle else []
    return found + server_hints(policy, _own_entries(policy))


def server_hints(policy: Policy, selectors: Iterable[str]) -> list[str]:
    """For selectors that name a server without its prefix, and so select no real tool."""
    known = policy.inventory
    return [
        f"{selector} is not the server of that name. For that, write @{server}."
        for selector in dict.fromkeys(map(selector_of, selectors))
        if (server := CONNECTOR + selector.removeprefix("@")) in known.categories
        and all(known.tools[name].tokens is None for name in known.select(selector))
    ]


def _own_entries(policy: Policy) -> dict[str, None]:
    """The entries in force that are no defaults, each as it is matched."""
    given = {"disabled": defaults.DISABLED, "protected": defaults.PROTECTED}
    return dict.fromkeys(
        policy.inventory.qualify(entry) if key == "pinned" else entry
        for _, key, entry in entries(policy.rules)
        if entry not in given.get(key, ())
    )


class Change(Struct, frozen=True):
    before: Policy
    after: Policy

    @property
    def written(self) -> bool:
        return self.before.rules.config != self.after.rules.config

    def moved(self) -> dict[State, list[str]]:
        """The tools whose state changed, by their new state."""
        moved: dict[State, list[str]] = {}
        for name, verdict in self.after.verdicts.items():
            if verdict.state != self.before.state(name):
                moved.setdefault(verdict.state, []).append(name)
        return moved

    def tokens_added(self) -> int:
        """Per request; negative where the change saves tokens."""
        return sum(
            cost(tool) * ((self.after.state(name) in SENT) - (self.before.state(name) in SENT))
            for name, tool in self.after.tools.items()
        )

    def lifted(self) -> list[str]:
        """The entries of `userDisabled` that the change took out of the file."""

        def offs(policy: Policy) -> dict[tuple[str, str], None]:
            config = policy.rules.config
            return {
                (where, entry): None
                for where, layer in {"": config, **config.projects}.items()
                for entry in layer.user_disabled or ()
                if not is_exception(entry)
            }

        remaining = offs(self.after)
        return [entry for where, entry in offs(self.before) if (where, entry) not in remaining]
