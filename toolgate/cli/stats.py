"""`toolgate stats`: what tools cost, how much they are used, and what to change."""

import re
import shutil
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

import typer
from msgspec import Struct

from toolgate.cli.options import AsJson, DryRun, InHost, Quiet
from toolgate.cli.output import Piece, Styled, say, say_json, say_table, tell, warn
from toolgate.cli.scan import skipped_notes, suggestion_json
from toolgate.core.cost import Budget, cost
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.review import shown
from toolgate.core.suggestions import ENOUGH_SESSIONS, Adviser, Suggestion
from toolgate.core.text import bar, count, one_line
from toolgate.core.tools.skills import NOUNS, kind_selected
from toolgate.core.usage import Usage
from toolgate.hosts.scanning import advice, read_new_transcripts
from toolgate.hosts.view import View, most_costs, total_budget
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.store.usage import clear_usage, read_usage
from toolgate.wording import category_label

_SECONDS = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_MOST_SHOWN = 12


class _Row(Struct, omit_defaults=True):
    """One row of the statistics: a tool, or the totals of a category."""

    name: str
    tokens: int
    sent: int  # tokens per request, in the host where the tool costs most
    calls: int
    loads: int
    refusals: int
    state: str = ""
    category: str = ""


def stats(
    since: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="Count only from then: 30m, 12h, 7d, 2w or 2026-03-01."),
    ] = None,
    suggestions: Annotated[
        bool, typer.Option("--suggest", help="Print the commands worth running, with evidence.")
    ] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Show every tool, not only the most used and costliest.")
    ] = False,
    clear: Annotated[bool, typer.Option("--clear", help="Delete all recorded use.")] = False,
    host: InHost = None,
    as_json: AsJson = False,
    quiet: Quiet = False,
    dry_run: DryRun = False,
) -> None:
    """Show cost and use per tool and category."""
    if clear:
        # With --since or --host, the user would expect the rest of the record to survive.
        if since is not None or suggestions or everything or host or as_json:
            raise typer.BadParameter("it deletes all recorded use.", param_hint="--clear alone")
        if not dry_run:
            clear_usage()
        if not quiet:
            tell(f"{'Would clear' if dry_run else 'Cleared'} the usage statistics.")
        return
    start, workspace = 0 if since is None else _moment(since), HostsWorkspace()
    policy = workspace.policy_in(host)
    views = workspace.views(policy.rules, host)
    for each, reading in read_new_transcripts(views).items():
        for note in skipped_notes(each, reading):
            warn(note, "warning")
    usage = read_usage(start, policy.rules.place.host)
    if suggestions:
        _show_suggestions(_suggestions(policy, views, usage, start), usage, as_json)
        return
    rows, categories = _rows(policy, views, usage)
    tools, skills, agents = ([r for r in rows if kind_selected(r.name) == kind] for kind in NOUNS)
    if as_json:
        totals = _totals(total_budget(policy, views), views, usage)
        lists = {"categories": categories, "tools": tools, "skills": skills, "agents": agents}
        say_json(totals | lists)
        return
    _show_requests(policy, views)
    _show_counts(usage, since)
    if len(views) > 1:
        tell("Below, each tool is counted in the host where it costs most.", "dim")
    hosts_of = _hosts_by_tool(views) if len(views) > 1 else {}
    _chart("Category", categories, everything, {})
    for title, listed in {"Tool": tools, "Skill": skills, "Subagent": agents}.items():
        _chart(title, listed, everything, hosts_of)


def _hosts_by_tool(views: list[View]) -> dict[str, list[str]]:
    hosts: dict[str, list[str]] = {}
    for view in views:
        for name in shown(view.policy):
            hosts.setdefault(name, []).append(view.host.name)
    return hosts


def _moment(text: str) -> float:
    text = text.strip()
    if span := re.fullmatch(r"(\d{1,6}) *([mhdw])", text.lower()):
        return time.time() - int(span[1]) * _SECONDS[span[2]]
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise typer.BadParameter(
            f"'{one_line(text, 40)}' is not a time. Use 30m, 12h, 7d, 2w or 2026-03-01.",
            param_hint="--since",
        ) from None


def _rows(policy: Policy, views: list[View], usage: Usage) -> tuple[list[_Row], list[_Row]]:
    """Tools, skills and subagents, and the tools' categories. The most used come first."""
    tools: list[_Row] = []
    categories: dict[str, _Row] = {}
    shares = most_costs(policy, views)
    # A library's tools are known only to the program that registers them.
    for name in policy.tools.keys() | usage.tools.keys():
        tool, use = policy.tools.get(name), usage.of(name)
        tokens, home = (cost(tool), tool.category) if tool else (0, "unknown")
        state = policy.state(name) if tool else "unknown"
        if not (tokens or use.calls or use.loads or use.refusals):
            continue
        sent = shares.get(name, 0)
        tools.append(_Row(name, tokens, sent, use.calls, use.loads, use.refusals, state, home))
        if kind_selected(name) != "tool":
            continue
        total = categories.setdefault(home, _Row(home, 0, 0, 0, 0, 0))
        total.tokens += tokens
        total.sent += sent
        total.calls += use.calls
        total.loads += use.loads
        total.refusals += use.refusals

    def order(row: _Row) -> tuple[int, int, int, str]:
        return -row.calls, -row.sent, -row.tokens, row.name

    return sorted(tools, key=order), sorted(categories.values(), key=order)


def _totals(now: Budget, views: list[View], usage: Usage) -> dict[str, object]:
    first = usage.first and datetime.fromtimestamp(usage.first).astimezone().isoformat()
    counts = ("sessions", "requests", "calls", "loads", "refusals", "misses")
    return {
        "first": first,
        **{name: getattr(usage, name) for name in counts},
        "tokens": {"sent": usage.sent, "avoided": usage.avoided},
        "perRequest": {"sent": now.sent, "everything": now.everything},
        "byHost": {
            view.host.name: {"sent": view.budget.sent, "ungated": view.budget.everything}
            for view in views
        },
    }


def _show_requests(policy: Policy, views: list[View]) -> None:
    for view in views:
        now, title = view.budget, view.host.title
        gate = f"against {now.everything:,} without the gate" if view.working else "with no gate"
        tell(f"{title} starts with about {now.sent:,} tokens of tools, {gate}.", "bold")
    if views:
        return
    now = total_budget(policy, views)
    if now.everything:
        sent, everything = f"{now.sent:,} tokens", f"{now.everything:,} with everything on"
        tell(f"A request starts with about {sent}, against {everything}.", "bold")
    else:
        tell("No tool's schema is known yet, so there is no cost to show. See `toolgate scan`.")


def _show_counts(usage: Usage, since: str | None) -> None:
    if usage.first is None:
        when = "yet" if since is None else "in that time"
        tell(f"No use is recorded {when}. `toolgate scan` reads your agents' past sessions.", "dim")
        return
    counts = [
        count(usage.sessions, "session"),
        count(usage.calls, "call"),
        count(usage.loads, "load"),
        count(usage.refusals, "refusal"),
        count(usage.misses, "search", "searches") + " that found nothing",
    ]
    tell(f"Since {datetime.fromtimestamp(usage.first):%Y-%m-%d %H:%M}: {', '.join(counts)}.")
    if usage.requests:
        requests = count(usage.requests, "request")
        tell(f"{requests} sent about {usage.sent:,} tokens and avoided {usage.avoided:,}.")


def _chart(
    title: str, rows: Sequence[_Row], everything: bool, hosts_of: dict[str, list[str]]
) -> None:
    """Print a table with bars. It ends with each row's hosts if `hosts_of` has any."""
    if not rows:
        return
    costly = sorted(rows, key=lambda row: (-row.sent, -row.tokens))[:_MOST_SHOWN]
    notable = {row.name for row in (*rows[:_MOST_SHOWN], *costly)}
    listed = [row for row in rows if everything or row.name in notable]
    # Columns at the right that hold only zeros leave their room to the bars.
    extents = ((8, "refusals"), (7, "loads"), (6, "calls"), (4, "name"))
    columns = next(n for n, field in extents if any(getattr(row, field) for row in listed))
    taken = min(max(len(row.name) for row in listed), 44) + {4: 24, 6: 33, 7: 40, 8: 49}[columns]
    hosts = [", ".join(hosts_of.get(row.name, "-")) for row in listed]
    taken += max(map(len, hosts)) + 2 if hosts_of else 0
    width = min(max((shutil.get_terminal_size().columns - taken) // (1 + (columns > 4)), 3), 30)
    costliest, busiest = max(row.tokens for row in listed), max(row.calls for row in listed)
    titles = (title, "State" if rows[0].state else "Sent", "Tokens", "", "Calls", "", "Loads")
    table: list[list[Piece]] = [[Styled(each, "bold") for each in (*titles, "Refused")]]
    for row in listed:
        style = "dim" if row.state == "unknown" else row.state
        table.append(
            [
                row.name if row.state else category_label(row.name),
                Styled(row.state.replace("demand", "on demand"), style)
                if row.state
                else f"{row.sent:,}",
                f"{row.tokens:,}" if row.tokens else "-",
                Styled(bar(row.tokens, costliest, width), style or "dim"),
                f"{row.calls:,}",
                Styled(bar(row.calls, busiest, width), "good"),
                f"{row.loads:,}",
                f"{row.refusals:,}",
            ]
        )
    say()
    table = [row[:columns] for row in table]
    if hosts_of:
        cells = [Styled("Hosts", "bold"), *(Styled(each, "dim") for each in hosts)]
        table = [[*row, cell] for row, cell in zip(table, cells, strict=True)]
    numbers = [2, 4, 6, 7] if rows[0].state else [1, 2, 4, 6, 7]
    say_table(table, [column for column in numbers if column < columns])
    if len(rows) > len(listed):
        say(Styled(f"{len(rows) - len(listed):,} more with --all", "dim"))


def _suggestions(policy: Policy, views: list[View], usage: Usage, start: float) -> list[Suggestion]:
    """Judge each host by its own sessions, and other tools by the sessions that sent them."""
    found: list[Suggestion] = []
    judged: set[str] = set()
    for view in views:
        own = usage if policy.rules.place.host else read_usage(start, view.host.name)
        if own.observed >= ENOUGH_SESSIONS:
            found += advice(view, own)
            judged |= {name for name, tool in view.policy.tools.items() if tool.is_real}
    if policy.rules.place.host is None:
        found += Adviser(policy, usage, without=judged).suggestions()
    return found


def _show_suggestions(found: list[Suggestion], usage: Usage, as_json: bool) -> None:
    """Every line is a command or a comment, so the output can be pasted into a shell."""
    enough = usage.sessions >= ENOUGH_SESSIONS
    if as_json:
        listed = [suggestion_json(each) for each in found]
        say_json({"sessions": usage.sessions, "enough": enough, "suggestions": listed})
    elif found:
        say_table([[each.command, Styled(f"# {_reason(each)}", "dim")] for each in found])
    elif enough:
        say(f"# Nothing to suggest from {usage.sessions:,} sessions.")
    else:
        recorded = count(usage.sessions, "session")
        say(f"# Too little to go on: {recorded} recorded, and suggestions need {ENOUGH_SESSIONS}.")
        say("# `toolgate scan` reads your agents' past sessions.")


def _reason(each: Suggestion) -> str:
    effect = "adds" if each.verb == "on" else "saves"
    where = f" in {each.host}" if each.host else ""
    return f"{each.evidence}; {effect} {each.tokens:,} tokens{where}"
