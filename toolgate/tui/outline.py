"""The menu's rows: tools under their categories, filtered, sorted and folded. No terminal here."""

from collections.abc import Mapping, Sequence, Set
from typing import Literal

from msgspec import Struct

from toolgate.core.cost import cost
from toolgate.core.rules.policy import STATES, Policy, State
from toolgate.core.rules.review import shown
from toolgate.core.rules.selectors import is_name
from toolgate.core.text import fold
from toolgate.core.tools.skills import NOUNS, kind_selected, without_kind
from toolgate.core.tools.tool import CONNECTOR, Tool
from toolgate.core.usage import Usage
from toolgate.tui.scope import HostScope

Order = Literal["name", "cost", "use"]
ORDERS: tuple[Order, ...] = ("name", "cost", "use")
Only = State | Literal["new", ""]
FILTERS: tuple[Only, ...] = ("", "on", "demand", "off", "protected", "new")


class Group(Struct, frozen=True):
    """A category's row."""

    name: str
    tools: list[Tool]  # those that pass the filter
    size: int  # with those that don't

    @property
    def noun(self) -> str:
        """What its rows are: "tool", "skill" or "subagent"."""
        return "tool" if self.tools[0].is_tool else NOUNS[kind_selected(self.name)]

    @property
    def selector(self) -> str:
        return f"@{self.name}" if self.noun == "tool" else self.name


Row = Group | Tool


class Tally(Struct, frozen=True):
    """The totals of a row's tools: states, tokens, calls and marks."""

    states: tuple[tuple[State, int], ...]
    tokens: int  # of the definitions of those that are not off
    sent: int  # what they add to a request now
    calls: int
    new: int
    has_gap: bool
    is_idle: bool  # whether they are all built-in tools that their host does not send here

    @property
    def state(self) -> State | None:
        """The state that the row's tools share, or None. Protected tools don't make it mixed."""
        movable = [state for state, _ in self.states if state != "protected"]
        return None if len(movable) > 1 else movable[0] if movable else "protected"


def tools_of(row: Row) -> Sequence[Tool]:
    return row.tools if isinstance(row, Group) else [row]


def short_name(tool: Tool) -> str:
    """Without its server or kind, which its group names."""
    if not tool.is_tool:
        return without_kind(tool.name)
    return tool.name.removeprefix(f"{tool.server}__") if tool.server else tool.name


class Outline:
    """The rows of the list and the cursor, which stays on its tool when the rows change."""

    def __init__(self) -> None:
        self.scope: HostScope | None = None
        self.usage = Usage()  # in the host that is in view
        self._usages: Mapping[str, Usage] = {}
        self.query = ""
        self.only: Only = ""
        self.order: Order = "name"
        self.groups: list[Group] = []
        self.rows: list[Row] = []
        self.cursor = 0
        self.costliest = {Group: 0, Tool: 0}  # the tokens that fill a bar
        self._folded: set[str] = set()
        self._folded_matches: set[str] = set()  # a filter shows its matches, folded or not
        self._by_category: dict[str, list[Tool]] = {}
        self._passed: set[str] = set()  # the tools that have been in the state that `only` asks for
        self._tallies: dict[str, Tally] = {}  # of the categories, until anything changes
        self._is_opened = self._is_folded_by_hand = False

    @property
    def policy(self) -> Policy | None:
        return self.scope.policy if self.scope else None

    @property
    def is_filtered(self) -> bool:
        return bool(self.query.strip() or self.only)

    @property
    def row(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    @property
    def folded(self) -> set[str]:
        return self._folded_matches if self.is_filtered else self._folded

    def follow(self, scope: HostScope) -> None:
        same_tools = self.policy and self.policy.inventory is scope.policy.inventory
        if self.scope and _host_name(self.scope) != _host_name(scope):
            self._is_opened = self._is_folded_by_hand
        self.scope, self._tallies = scope, {}
        self.usage = self._usages.get(_host_name(scope), self.usage)
        if not same_tools:
            self._passed = set()
            self._sort()
        elif self.only:
            self._filter()

    def open_within(self, page: int) -> None:
        """Fold as little as it takes to fit a host's rows on a page, until the user folds any."""
        is_ready = any(tool.is_real for group in self.groups for tool in group.tools)
        if self._is_opened or self.is_filtered or not is_ready:
            return
        self._is_opened, self._folded = True, set()
        room, too_long = page - len(self.groups), []
        for group in sorted(self.groups, key=lambda group: -self.tally(group).sent):
            if len(group.tools) <= room:
                room -= len(group.tools)
            else:
                too_long.append(group.name)
        # Rather than leave much of the page empty, one category runs over its end.
        self._folded = set(too_long[1:] if room > page // 4 else too_long)
        self._lay_out()

    def count(self, usages: Mapping[str, Usage]) -> None:
        """Take in the use by host. That of all hosts has the empty name."""
        self._usages, self._tallies = usages, {}
        self.usage = usages.get(_host_name(self.scope) if self.scope else "", self.usage)
        if self.order == "use":
            self._sort()

    def sort(self, order: Order) -> None:
        """Sort the rows, and move the cursor to the top."""
        self.order = order
        self._sort()
        self.cursor = 0

    def filter(self, query: str, only: Only) -> None:
        """Show the tools that match the words, and that are new or in one state."""
        self.query, self.only, self._folded_matches, self._passed = query, only, set(), set()
        if not self.is_filtered and isinstance(self.row, Tool):
            self._folded.discard(self.row.category)
        self._filter()
        if self.is_filtered:
            self.move_to(1)

    def move_to(self, index: int) -> None:
        self.cursor = max(min(index, len(self.rows) - 1), 0)

    def jump(self, step: int) -> None:
        """To the next category, or the one before."""
        ahead = range(self.cursor + step, len(self.rows) if step > 0 else -1, step)
        self.cursor = next((at for at in ahead if isinstance(self.rows[at], Group)), self.cursor)

    def fold(self, folded: bool | None = None) -> None:
        """Fold or unfold the category at the cursor; None does whichever changes it."""
        if row := self.row:
            name = row.name if isinstance(row, Group) else row.category
            folded = name not in self.folded if folded is None else folded
            self._is_folded_by_hand = True
            (self.folded.add if folded else self.folded.discard)(name)
            self._lay_out()

    def fold_all(self) -> None:
        names, self._is_folded_by_hand = {group.name for group in self.groups}, True
        (self.folded.difference_update if names <= self.folded else self.folded.update)(names)
        self._lay_out()

    def tally(self, row: Row) -> Tally:
        if isinstance(row, Tool):
            return self._add_up([row])
        if row.name not in self._tallies:
            self._tallies[row.name] = self._add_up(row.tools)
        return self._tallies[row.name]

    def _add_up(self, tools: Sequence[Tool]) -> Tally:
        assert self.scope
        states, uses = dict[State, int](), self.usage.tools
        tokens = sent = calls = new = 0
        for tool in tools:
            state, price = self.scope.policy.state(tool.name), cost(tool)
            new += tool.new
            states[state] = states.get(state, 0) + 1
            tokens += 0 if state == "off" else price
            sent += self.scope.sent.get(tool.name, 0)
            calls += uses[tool.name].calls if tool.name in uses else 0
        counts = tuple((state, states[state]) for state in STATES if state in states)
        is_idle = all(tool.idle and tool.is_real and not tool.server for tool in tools)
        return Tally(counts, tokens, sent, calls, new, self.scope.has_gap(tools), is_idle)

    def _sort(self) -> None:
        tools = (
            {name: self.policy.tools[name] for name in shown(self.policy)} if self.policy else {}
        )
        calls = {name: use.calls for name, use in self.usage.tools.items()}

        def weight(tool: Tool) -> int:
            if self.order == "cost":
                return cost(tool)
            return calls.get(tool.name, 0) if self.order == "use" else 0

        def rank(home: tuple[str, list[Tool]]) -> tuple[int, bool, bool, bool, str]:
            name, members = home
            # Names that no host has reported may not exist here, so they come last.
            unreported = all(tool.tokens is None for tool in members)
            is_list, is_server = not members[0].is_tool, name.startswith(CONNECTOR)
            return -sum(map(weight, members)), unreported, is_list, is_server, fold(name)

        by_category: dict[str, list[Tool]] = {}
        for tool in sorted(tools.values(), key=lambda t: (-weight(t), t.tokens is None, t.name)):
            by_category.setdefault(tool.category, []).append(tool)
        self._by_category = dict(sorted(by_category.items(), key=rank))
        self.costliest = {
            Group: max((sum(map(cost, members)) for members in by_category.values()), default=0),
            Tool: max(map(cost, tools.values()), default=0),
        }
        self._filter()

    def _filter(self) -> None:
        matches = _matches(self.policy, self.query) if self.policy else set()
        if self.policy and self.only:
            # A tool that is switched stays in view, so that the next key doesn't hit another.
            self._passed |= _in_state(self.policy, self.only)
            matches = self._passed.intersection(matches)
        self._tallies = {}
        groups = (
            Group(name, [tool for tool in members if tool.name in matches], len(members))
            for name, members in self._by_category.items()
        )
        self.groups = [group for group in groups if group.tools]
        if word := fold(self.query):
            # What is named in full comes first, so that Enter lands on it.
            for group in self.groups:
                group.tools.sort(key=lambda tool: _distance(tool, word))
            self.groups.sort(key=lambda group: _distance(group.tools[0], word))
        self._lay_out()

    def _lay_out(self) -> None:
        was, self.rows = self.row, []
        home = was and (was.name if isinstance(was, Group) else was.category)
        for group in self.groups:
            shown = [] if group.name in self.folded else group.tools
            if was and group.name == home:
                places = (at for at, tool in enumerate(shown, 1) if tool.name == was.name)
                self.cursor = len(self.rows) + (next(places, 0) if isinstance(was, Tool) else 0)
            self.rows += [group, *shown]
        self.move_to(self.cursor)


def _host_name(scope: HostScope) -> str:
    return scope.host.name if scope.host else ""


def _in_state(policy: Policy, only: Only) -> set[str]:
    if only == "new":
        return {name for name, tool in policy.tools.items() if tool.new}
    return {name for name, verdict in policy.verdicts.items() if verdict.state == only}


def _distance(tool: Tool, word: str) -> int:
    names = (tool.name, short_name(tool), tool.category.removeprefix(CONNECTOR))
    return next((at for at, name in enumerate(names) if name.casefold() == word), len(names))


def _matches(policy: Policy, query: str) -> Set[str]:
    """Every word must be in the name or the category; only if none fits do descriptions count."""
    tools, words = policy.tools, query.casefold().split()
    chosen: Set[str] = tools.keys()
    for word in words:
        if not is_name(word):
            # The star lets a selector that is half typed match already.
            chosen = chosen & (policy.inventory.select(word) or policy.inventory.select(word + "*"))
    named = described = chosen
    words = list(filter(is_name, words))
    for word in words:
        named = {
            name
            for name in named
            if word in f"{name} {tools[name].category.removeprefix(CONNECTOR)}".casefold()
        }
    if named:
        return named
    for word in words:
        described = {n for n in described if word in f"{n} {tools[n].description}".casefold()}
    return described
