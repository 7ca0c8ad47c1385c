"""The boxes that open over the list: the help, the changes of tools and the profiles."""

from collections.abc import Iterator

from rich.text import Text

from toolgate.core.edits.profiles import select
from toolgate.core.edits.switches import STATE_WORDS
from toolgate.core.rules.layers import Place, Rules, profiles
from toolgate.core.tools.comparing import in_paragraphs, revealed
from toolgate.store.baselines import WaitingChange
from toolgate.tui.details import MEANINGS
from toolgate.tui.scope import HostScope
from toolgate.tui.text import GAP, MARKS, NEW, READ_ONLY, button, fit, line, spread, wrap

_HELP = (
    ("space", "switch off, and back to the state before"),
    ("o  d", "set on, set on demand"),
    ("w", "switch everywhere, in this project or in this host"),
    ("tab  1-9", "look at another host, or at all"),
    ("u", "undo the last change"),
    ("p", "pick or save a profile"),
    ("↑ ↓  j k", "move; g G to the ends, [ ] by category"),
    ("← →  h l", "fold and unfold; enter does either, z does all"),
    ("/", "filter by words, a glob or an @category"),
    ("f", "show only one state, or the new tools"),
    ("s", "sort by name, cost or use"),
    ("J K", "scroll the details"),
    ("c", "see and accept the changes of tools"),
    ("S  C", "scan the hosts; connect them if none is yet"),
    ("t", "dark or light"),
    ("q", "quit; every change is already saved"),
    ("mouse", "click a state to switch it, a heading to sort"),
)
_BADGES = (
    (f"{GAP} ", "reach", "A host doesn't enforce the state."),
    (f"{NEW} new", "new", "Added or redefined since you last accepted."),
    (READ_ONLY, "muted", "Marked read-only by its server."),
)
_DIFF_ROLES = {"added": "on", "+": "on", "gone": "off", "-": "off", "redefined": "warning"}


def help_lines(width: int) -> Iterator[Text]:
    for keys, does in _HELP:
        yield line((f"{keys:<13}", "title"), does)
    yield line(("─" * width, "line"))
    for state, meaning in MEANINGS.items():
        yield line((f"{MARKS[state]} {STATE_WORDS[state]:<11}", state), meaning)
    for badge, role, meaning in _BADGES:
        yield line((f"{badge:<13}", role), meaning)


def change_lines(entries: list[WaitingChange], width: int) -> Iterator[Text]:
    for entry in entries:
        change, (kind, name) = entry.change, entry.origin
        where = f"  in {name}" if kind == "host" else ""
        head = (f"{change.kind:<10}", _DIFF_ROLES[change.kind]), (revealed(change.name), "bold")
        yield from wrap(width, *head, (where, "muted"))
        for each in in_paragraphs(entry.diff()):
            role = _DIFF_ROLES.get(each[0], "muted")
            yield from wrap(width, (f"{each[0]} {each[1:]}", role), indent=2)


class Profiles:
    """The profile dialog. Its rows are "No profile", each profile, and one to save a new one."""

    def __init__(self, scope: HostScope) -> None:
        self._scope, self._policy, rules = scope, scope.everything, scope.everything.rules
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
        self._tokens[name] = self._scope.sent_under(rules)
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
            (fit(name or "No profile", width - 34), "bold" if chosen else ""),
            (" modified", "warning") if chosen and rules.modified else (note, "muted"),
        )
        tokens = self._tokens.get(name)
        up_to = " up to" if len(self._scope.hosts) > 1 else ""
        return spread(left, line((f"{up_to} ~{tokens:,} tokens" if tokens else "", "muted")), width)
