"""The boxes that open over the list: the help and the profiles."""

from collections.abc import Iterator

from rich.text import Text

from toolgate.core.cost import budget
from toolgate.core.edits.profiles import select
from toolgate.core.rules.layers import Place, Rules, profiles
from toolgate.core.rules.policy import Policy
from toolgate.tui.details import MEANINGS
from toolgate.tui.text import MARKS, button, fit, line, spread

_HELP = (
    ("space", "switch off, and back to the state before"),
    ("o  d", "set on, set on demand"),
    ("u", "undo the last change"),
    ("p", "pick or save a profile"),
    ("↑ ↓  j k", "move; g G to the ends, [ ] by category"),
    ("← →  h l", "fold and unfold; enter does either, z does all"),
    ("/", "filter by words, a glob or an @category"),
    ("s", "sort by name, cost or use"),
    ("J K", "scroll the details"),
    ("t", "dark or light"),
    ("q", "quit; every change is already saved"),
    ("mouse", "click a state to switch it, a heading to sort"),
)


def help_lines(width: int) -> Iterator[Text]:
    for keys, does in _HELP:
        yield line((f"{keys:<13}", "title"), does)
    yield line(("─" * width, "line"))
    for state, meaning in MEANINGS.items():
        yield line((f"{MARKS[state]} {state:<11}", state), meaning)


class Profiles:
    """No profile, then each profile, then the row that saves a new one."""

    def __init__(self, policy: Policy) -> None:
        self._policy, rules = policy, policy.rules
        self.names: list[str | None] = [None, *profiles(rules.config)]
        self.cursor = self.names.index(rules.profile)
        self.new_name = ""
        self._tokens: dict[str | None, int] = {}

    def price_next(self) -> bool:
        """Find one more profile's cost, if any is left. All at once would hold up the keys."""
        if len(self._tokens) == len(self.names):
            return False
        policy, name = self._policy, self.names[len(self._tokens)]
        # Selecting a profile ends what was modified, so it shows its cost without that.
        rules = Rules(select(policy, name), Place(name, policy.rules.place.projects))
        self._tokens[name] = budget(policy.with_rules(rules)).sent
        return True

    @property
    def saving(self) -> bool:
        return self.cursor == len(self.names)

    def lines(self, width: int, naming: bool) -> Iterator[Text]:
        rows = [self._row(name, width - 2) for name in self.names]
        if not naming:
            rows.append(line(("+ ", "accent"), "Save the current states as…"))
        else:
            rows.append(line(("+ ", "accent"), fit(self.new_name, width - 6), ("▏", "accent")))
        for at, row in enumerate(rows):
            here = at == self.cursor
            marked = line(("▌" if here else " ", "accent"), row)
            text = button(f"pick {at}", spread(marked, line(), width))
            text.style = "cursor" if here else ""
            yield text

    def _row(self, name: str | None, width: int) -> Text:
        rules = self._policy.rules
        chosen = name == rules.profile and not rules.error
        note = " built in" if name and name not in rules.config.profiles else ""
        left = line(
            ("● " if chosen else "  ", "on"),
            (fit(name or "No profile", width - 28), "bold" if chosen else ""),
            (" modified", "warning") if chosen and rules.modified else (note, "muted"),
        )
        tokens = self._tokens.get(name)
        return spread(left, line((f" ~{tokens:,} tokens" if tokens else "", "muted")), width)
