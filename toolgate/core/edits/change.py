"""What a change of the rules did."""

from msgspec import Struct

from toolgate.core.cost import costs
from toolgate.core.rules.layers import Source, every_layer
from toolgate.core.rules.policy import Policy, State
from toolgate.core.rules.review import shown
from toolgate.core.rules.selectors import is_exception


class Change(Struct, frozen=True):
    """The policy before a change of the rules, and after it."""

    before: Policy
    after: Policy

    @property
    def written(self) -> bool:
        return self.before.rules.config != self.after.rules.config

    def moved(self) -> dict[State, list[str]]:
        """Return the tools whose state changed, by their new state."""
        moved: dict[State, list[str]] = {}
        before, after = self.before.verdicts, self.after.verdicts
        names = [name for name, verdict in after.items() if verdict.state != before[name].state]
        # The tools of hosts that are not installed matter only where nothing else has moved.
        listed = set(shown(self.after))
        for name in [name for name in names if name in listed] or names:
            moved.setdefault(after[name].state, []).append(name)
        return moved

    def tokens_added(self) -> int:
        """Return the tokens that the change adds to each request. It is negative for a saving."""
        before, after = (sum(costs(policy).values()) for policy in (self.before, self.after))
        return after - before

    def lifted(self) -> list[str]:
        """Return the entries of `userDisabled` that the change took out of the file."""

        def off_entries(policy: Policy) -> dict[tuple[Source, str], None]:
            return {
                (where, entry): None
                for where, layer in every_layer(policy.rules.config).items()
                # A profile that is replaced or deleted takes its entries with it.
                if where.table != "profiles" or where.name == self.after.rules.place.profile
                for entry in layer.user_disabled or ()
                if not is_exception(entry)
            }

        remaining = off_entries(self.after)
        return [
            entry for where, entry in off_entries(self.before) if (where, entry) not in remaining
        ]
