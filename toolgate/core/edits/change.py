"""What a change of the rules did."""

from msgspec import Struct

from toolgate.core.cost import cost
from toolgate.core.rules.policy import SENT, Policy, State
from toolgate.core.rules.selectors import is_exception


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
