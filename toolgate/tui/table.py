"""How the list's rows and the lines above it are drawn."""

from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from toolgate.core.cost import budget
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.review import state_counts
from toolgate.core.text import one_line
from toolgate.core.tools.tool import CONNECTOR, Tool
from toolgate.tui.outline import Group, Outline, Row, Tally, short_name
from toolgate.tui.text import MARKS, Part, bar, button, fit, line, spread

_STATE, _TOKENS, _CALLS = 10, 7, 6


_Name = tuple[tuple[str, str], ...]


class Columns(NamedTuple):
    """The list's widths. Bars and descriptions come in as there is room."""

    name: int  # with the cursor and the mark
    about: int
    bar: int

    @classmethod
    def within(cls, width: int) -> "Columns":
        bar = 0 if width < 72 else 8 if width < 100 else 12
        room = width - _STATE - _TOKENS - _CALLS - 1 - (bar and bar + 1)
        return cls(max(room, 8), 0, bar) if room < 70 else cls(42, room - 42, bar)

    def switches(self, x: int, row: Row) -> bool:
        """Whether a click here is on the row's state or its mark."""
        on_mark = isinstance(row, Tool) and 2 <= x <= 4
        return on_mark or 0 < x - self.name - self.about < _STATE


def heading(outline: Outline, columns: Columns) -> Text:
    def title(words: str, order: str, width: int, align: str = ">") -> Text:
        chosen = outline.order == order
        shown = f"{'↓' * (chosen and order != 'name')}{words}"
        return button(f"sort {order}", (f"{shown:{align}{width}}", "accent" if chosen else "muted"))

    return line(
        title("     Name", "name", columns.name + columns.about, "<"),
        (f"{' State':<{_STATE}}", "muted"),
        title("Tokens", "cost", _TOKENS),
        " " * (columns.bar and columns.bar + 1),
        title("Calls", "use", _CALLS),
    )


def row_line(outline: Outline, index: int, columns: Columns) -> Text:
    assert outline.policy
    row = outline.rows[index]
    tally = outline.tally(row)
    if isinstance(row, Group):
        name = _group_name(row, row.name in outline.folded, columns.name - 1)
        about = outline.policy.inventory.descriptions.get(row.name.casefold(), "")
    else:
        state, absent = outline.policy.state(row.name), row.tokens is None or row.idle
        role = "struck" if state == "off" else "muted" if absent else ""
        name = (f"  {MARKS[state]} ", state), (fit(short_name(row), columns.name - 5), role)
        about = row.description
    here = index == outline.cursor
    return _row_line(name, about, tally, outline.dearest[type(row)], columns, here)


@lru_cache(maxsize=512)  # a key changes few of the rows in view
def _row_line(
    name: _Name, about: str, tally: Tally, dearest: int, columns: Columns, here: bool
) -> Text:
    state, gap = tally.state, columns.name - 1 - sum(cell_len(words) for words, _ in name)
    parts: list[Part] = [("▌" if here else " ", "accent"), *name, " " * gap]
    if columns.about:
        about = one_line(about, columns.about - 2)
        if cell_len(about) > columns.about - 2:
            about = set_cell_size(about, columns.about - 3) + "…"
        parts.append((set_cell_size(f" {about}", columns.about), "muted"))
    parts += [
        (f" {state or 'mixed':<{_STATE - 1}}", state or "muted"),
        (_number(tally.tokens, _TOKENS), "" if tally.sent else "muted"),
    ]
    if columns.bar:
        shares = (tally.sent, state or "on"), (tally.tokens - tally.sent, "faint")
        parts += [" ", bar(columns.bar, dearest, *shares)]
    text = line(*parts, (_number(tally.calls, _CALLS), "" if tally.calls else "muted"))
    text.style = "cursor" if here else ""
    return text


def top_lines(policy: Policy | None, hosts: list[str] | None, width: int) -> list[Text]:
    """Where the rules come from and hold, the count of each state, and the budget."""
    left: list[Part] = [(" toolgate ", "brand")]
    if policy is None or policy.rules.error:
        return [line(*left)]
    rules = policy.rules
    if rules.profile:
        modified = (" modified" * rules.modified, "warning")
        left += ["  ", button("p", ("profile ", "muted"), fit(rules.profile, 24), modified)]
    if hosts is not None:
        enforced = line(("enforced in ", "muted"), ", ".join(hosts))
        left += ["  ", enforced if hosts else ("no host connected", "warning")]
    if rules.projects:
        left += [("  project ", "muted"), fit(rules.projects[-1], 30)]

    def counts(worded: bool) -> Text:
        parts: list[Part] = []
        for state, number in state_counts(policy).items():
            word = f" {state}" * worded
            parts += ["  ", (MARKS[state], state), f" {number:,}", (word, "muted")]
        return line(*parts)

    right = counts(worded=True)
    if line(*left).cell_len + right.cell_len > width:
        right = counts(worded=False)
    return [spread(line(*left), right, width), _budget(policy, width)]


def _budget(policy: Policy, width: int) -> Text:
    tokens = budget(policy)
    if not tokens.everything:
        return line(("No schema is known yet, so there is no token estimate.", "muted"))
    share, whole = tokens.sent / tokens.everything, f"{tokens.everything:,}"
    role = "on" if share <= 1 / 3 else "demand" if share <= 2 / 3 else "off"
    # The widths are fixed, so that the bar's length doesn't change with the numbers.
    figures = line(
        (f" ~{tokens.sent:,}".rjust(len(whole) + 2), "bold"),
        (f" of {whole} tokens per request " if width >= 70 else f"/{whole} ", "muted"),
        (f"{int(max(1 - share, 0) * 100):>3}% saved", role),
    )
    room = max(width - figures.cell_len, 1)
    return line(bar(room, tokens.everything, (tokens.sent, role), track=True), figures)


def _group_name(group: Group, folded: bool, width: int) -> _Name:
    size = f" {len(group.tools):,} of" * (len(group.tools) < group.size) + f" {group.size:,}"
    name, room = group.name.removeprefix(CONNECTOR), width - 2 - len(size)
    # A server may share its name with a built-in category.
    kind = " MCP" * (name != group.name) + " tool" + "s" * (group.size != 1)
    kind *= cell_len(name + kind) <= room
    arrow = "▸ " if folded else "▾ "
    return (arrow, "accent"), (fit(name, room), "title"), (size + kind, "muted")


def _number(value: int, width: int) -> str:
    for unit, suffix in ((1, ""), (1000, "k"), (1000_000, "M")):
        if len(shown := f"{value // unit:,}{suffix}" if value else "·") < width:
            break
    return shown.rjust(width)
