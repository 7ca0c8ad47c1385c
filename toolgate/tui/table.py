"""How the list's rows are drawn."""

from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from toolgate.core.edits.switches import STATE_WORDS
from toolgate.core.rules.policy import State
from toolgate.core.text import one_line
from toolgate.core.tools.tool import CONNECTOR, Tool
from toolgate.tui.outline import Group, Outline, Row, Tally, short_name
from toolgate.tui.text import GAP, MARKS, NEW, READ_ONLY, Piece, bar, button, fit, line

_STATE, _TOKENS, _CALLS = 13, 7, 6


_Name = tuple[tuple[str, str], ...]


class Columns(NamedTuple):
    """The widths of the list's columns. Bars and descriptions appear where there is room."""

    name: int  # with the cursor and the mark
    about: int
    bar: int

    @classmethod
    def within(cls, width: int) -> "Columns":
        bar = 0 if width < 72 else 8 if width < 100 else 12
        room = width - _STATE - 2 * _TOKENS - _CALLS - 1 - (bar and bar + 1)
        return cls(max(room, 8), 0, bar) if room < 70 else cls(42, room - 42, bar)

    def switches(self, x: int, row: Row) -> bool:
        """Say whether a click here is on the row's state or its mark."""
        on_mark = isinstance(row, Tool) and 2 <= x <= 4
        return on_mark or 0 < x - self.name - self.about < _STATE


def heading(outline: Outline, columns: Columns) -> Text:
    def title(words: str, order: str, width: int, align: str = ">") -> Text:
        chosen = outline.order == order
        shown = f"↓{words}" if chosen and order != "name" else words
        return button(f"sort {order}", (f"{shown:{align}{width}}", "accent" if chosen else "muted"))

    text = line(
        title("     Name", "name", columns.name + columns.about, "<"),
        (f"{' State':<{_STATE}}", "muted"),
        (f"{'Sent':>{_TOKENS}}", "muted"),
        title("Size", "cost", _TOKENS),
        " " * (columns.bar and columns.bar + 1),
        title("Calls", "use", _CALLS),
    )
    text.style = "heading"
    return text


def row_line(outline: Outline, index: int, columns: Columns) -> Text:
    assert outline.policy
    row = outline.rows[index]
    tally = outline.tally(row)
    if isinstance(row, Group):
        name = _group_name(row, row.name in outline.folded, tally.new, columns.name - 1)
        about = outline.policy.inventory.descriptions.get(row.name.casefold(), "")
    else:
        hosts = outline.scope.hosts_of(row) if outline.scope else ""
        name = _tool_name(row, outline.policy.state(row.name), hosts, columns.name - 1)
        about = row.description
    here = index == outline.cursor
    costliest = outline.costliest[Group if isinstance(row, Group) else Tool]
    return _row_line(name, about, tally, costliest, columns, here)


@lru_cache(maxsize=512)  # a key changes few of the rows in view
def _row_line(
    name: _Name, about: str, tally: Tally, costliest: int, columns: Columns, here: bool
) -> Text:
    state, gap = tally.state, columns.name - 1 - sum(cell_len(words) for words, _ in name)
    parts: list[Piece] = [("▌" if here else " ", "accent"), *name, " " * gap]
    if columns.about:
        about = one_line(about, columns.about - 2)
        if cell_len(about) > columns.about - 2:
            about = set_cell_size(about, columns.about - 3) + "…"
        parts.append((set_cell_size(f" {about}", columns.about), "muted"))
    words = line((f" {STATE_WORDS[state]}", state)) if state else _counts(tally)
    if tally.is_idle and state != "off":
        words = line((" not sent", "muted"))
    parts += [
        words,
        ((f" {GAP}" if tally.has_gap else "").ljust(_STATE - words.cell_len), "reach"),
        (_number(tally.sent, _TOKENS), "" if tally.sent else "muted"),
        (_number(tally.tokens, _TOKENS), "muted"),
    ]
    if columns.bar:
        shares = (tally.sent, state or "on"), (max(tally.tokens - tally.sent, 0), "faint")
        parts += [" ", bar(columns.bar, costliest, *shares)]
    text = line(*parts, (_number(tally.calls, _CALLS), "" if tally.calls else "muted"))
    text.style = "cursor" if here else ""
    return text


def _counts(tally: Tally) -> Text:
    """Say how many of a row's tools have each state.

    The marks stand alone where numbers don't fit.
    """
    movable = [(state, number) for state, number in tally.states if state != "protected"]
    counts = line(*((f" {MARKS[state]}{number}", state) for state, number in movable))
    if counts.cell_len <= _STATE - 2:
        return counts
    return line(*((f" {MARKS[state]}", state) for state, _ in movable))


def _group_name(group: Group, folded: bool, new: int, width: int) -> _Name:
    size = (
        f" {len(group.tools):,} of" if len(group.tools) < group.size else ""
    ) + f" {group.size:,}"
    name = group.name.removeprefix(CONNECTOR)
    # A server may share its name with a built-in category, so this word never gives way.
    kind, role = (" server", "server_title") if name != group.name else ("", "title")
    if group.noun != "tool":
        name = f"{group.noun.capitalize()}s"
    badge = f" {NEW} {new:,} new" if new else ""
    room = width - 2 - len(kind + size + badge)
    unit = f" {group.noun}" + ("s" if group.size != 1 else "")
    if cell_len(name + unit) > room:
        unit = ""
    return (
        ("▸ " if folded else "▾ ", "accent"),
        (fit(name, room), role),
        (kind, "server"),
        (size + unit, "muted"),
        (badge, "new"),
    )


def _tool_name(tool: Tool, state: State, hosts: str, width: int) -> _Name:
    role = "struck" if state == "off" else "muted" if tool.tokens is None or tool.idle else ""
    read_only, new = (
        f" {READ_ONLY}" if tool.safe_by_default else "",
        f" {NEW} new" if tool.new else "",
    )
    room = width - 4 - len(read_only + new)
    hosts = hosts and fit(f"  {hosts}", max(room - cell_len(short_name(tool)), room // 3))
    name = fit(short_name(tool), room - len(hosts))
    badges = (read_only, "muted"), (new, "new"), (hosts, "muted")
    return (f"  {MARKS[state]} ", state), (name, role), *badges


def _number(value: int, width: int) -> str:
    for unit, suffix in ((1, ""), (1000, "k"), (1000_000, "M")):
        if len(shown := f"{value // unit:,}{suffix}" if value else "·") < width:
            break
    return shown.rjust(width)
