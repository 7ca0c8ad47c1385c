"""The lines above the list: the hosts' tabs, their budgets, and where changes are written."""

from collections.abc import Iterator

from rich.text import Text

from toolgate.core.cost import Budget
from toolgate.core.edits.switches import STATE_WORDS
from toolgate.core.rules.review import state_counts
from toolgate.core.text import count
from toolgate.hosts.view import View
from toolgate.tui.model import Model
from toolgate.tui.scope import HostScope
from toolgate.tui.text import MARKS, Piece, bar, button, fit, line, spread


def header_lines(model: Model, width: int, tall: bool) -> Iterator[Text]:
    """Return the header's lines. A `tall` screen shows a budget for each host."""
    scope = model.outline.scope
    if scope is None or scope.policy.rules.error:
        yield line((" toolgate ", "brand"))
        return
    yield _tabs_and_counts(model, scope, width)
    yield from _budgets(scope, width, tall)
    yield _context(model, scope, width)


def _tabs_and_counts(model: Model, scope: HostScope, width: int) -> Text:
    counted = state_counts(scope.policy)

    def tabs(titled: bool) -> Text:
        parts: list[Piece] = [(" toolgate ", "brand"), " "]
        for number, host in enumerate(scope.tabs if scope.found else [], 1):
            name = "All" if host is None else host.title if titled else host.name
            is_gated = host is None or model.enforcers is None or host.name in model.enforcers
            role = "tab" if host is scope.host else "" if is_gated else "muted"
            parts.append(button(str(number), (f" {name} ", role)))
        return line(*parts)

    def counts(worded: bool) -> Text:
        parts: list[Piece] = []
        for state, number in counted.items():
            figure = f" {number:,}", "title" if model.outline.only == state else ""
            word = f" {STATE_WORDS[state]}" if worded else "", "muted"
            parts += ["  ", button(f"only {state}", (MARKS[state], state), figure, word)]
        return line(*parts)

    for titled, worded in ((True, True), (True, False), (False, False)):
        left, right = tabs(titled), counts(worded)
        if left.cell_len + right.cell_len <= width:
            return spread(left, right, width)
    return spread(left, line(), width)


def _budgets(scope: HostScope, width: int, tall: bool) -> list[Text]:
    apart = tall or len(scope.hosts) == 1
    if scope.found and not scope.views:
        return [bar(width, 0, track=True)] * (len(scope.hosts) if apart else 1)
    if scope.views and apart:
        most = max(max(v.budget.everything, v.budget.sent) for v in scope.views)
        room = max(len(view.host.title) for view in scope.views)
        return [
            _budget(view.budget, most, f"{view.host.title:<{room}} ", _fault(view), width)
            for view in scope.views
        ]
    if scope.views:
        return [_side_by_side(scope.views, width)]
    tokens = scope.budget
    if not tokens.everything:
        return [line(("No schema is known yet, so there is no token estimate.", "muted"))]
    return [_budget(tokens, tokens.everything, "", "once gated", width)]


def _side_by_side(views: list[View], width: int) -> Text:
    """Return each host's tokens on one line. Their sum would be nobody's request."""
    parts: list[Piece] = [("Tokens", "muted")]
    for view in views:
        role = "bold" if view.working else "warning"
        parts += [(f"  {view.host.name} ", "muted"), (f"{view.budget.sent:,}", role)]
    return spread(line(*parts), line(), width)


def _fault(view: View) -> str:
    return "" if view.working else "not gated" if view.host.connected else "not connected"


def _budget(tokens: Budget, most: int, label: str, instead: str, width: int) -> Text:
    """Draw one budget line. `instead` replaces the saving where the host is not gated."""
    share, digits = tokens.sent / max(tokens.everything, 1), len(f"{most:,}")
    role = "on" if share <= 1 / 3 else "demand" if share <= 2 / 3 else "off"
    percent = abs(tokens.saved) * 100 // max(tokens.everything, 1)
    saving = instead or f"{percent}% {'saved' if tokens.saved >= 0 else 'more'}"
    unit = " tokens of tools" if width >= 70 else ""
    # The widths are fixed, so that the bar's length doesn't change with the numbers.
    figures = line(
        (f"~{tokens.sent:,}".rjust(digits + 2), "bold"),
        (f" of {tokens.everything:>{digits},}{unit}", "muted"),
        (f"{saving:>14}", "warning" if instead else role),
    )
    room = max(width - len(label) - figures.cell_len, 1)
    shares = (tokens.sent, "muted" if instead else role), (tokens.saved, "line")
    return line((label, "muted"), bar(room, max(most, tokens.sent), *shares), figures)


def _context(model: Model, scope: HostScope, width: int) -> Text:
    rules, place = scope.policy.rules, model.place
    where = (place, "") if model.reach == "everywhere" else (fit(place, 40), "reach")
    parts: list[Piece] = [button("w", ("w", "title"), (" switching ", "muted"), where)]
    if rules.profile:
        name, modified = fit(rules.profile, 24), (" modified" if rules.modified else "", "warning")
        parts += ["   ", button("p", ("p", "title"), (" profile ", "muted"), name, modified)]
    if rules.projects and model.reach != "project":
        parts += [("   project ", "muted"), fit(rules.projects[-1], 30)]
    left = line(*parts)
    if model.waiting:
        right = button("c", (" c", "title"), (f" {count(model.waiting, 'change')} waiting", "new"))
    elif model.enforcers:
        right = line((" enforced in ", "muted"), ", ".join(model.enforcers))
        right = right if left.cell_len + right.cell_len <= width else line()
    else:  # where hosts are found, their budgets say it
        says = model.enforcers is not None and not scope.found
        right = line((" no host connected" if says else "", "warning"))
    return spread(left, right, width)
