"""`toolgate stats`: what tools cost, how much they are used, and what to change."""

import re
import shlex
import shutil
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

import typer
from msgspec import Struct

from toolgate.cli.options import AsJson, DryRun, InHost, Quiet
from toolgate.cli.output import Part, Styled, say, say_json, say_table, tell
from toolgate.core.bars import bar
from toolgate.core.cost import budget, cost
from toolgate.core.rules.policy import SENT, Policy
from toolgate.core.text import count, one_line
from toolgate.core.usage import ENOUGH_SESSIONS, Usage, suggest
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.store.usage import clear_usage, read_usage

_SECONDS = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_TOP = 12


class _Row(Struct, omit_defaults=True):
    """A tool, or the sum of a category's."""

    name: str
    tokens: int
    sent: int  # of those, in every request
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
        bool, typer.Option("--all", help="Show every tool, not only the most used and dearest.")
    ] = False,
    clear: Annotated[bool, typer.Option("--clear", help="Delete all recorded use.")] = False,
    host: InHost = None,
    as_json: AsJson = False,
    quiet: Quiet = False,
    dry_run: DryRun = False,
) -> None:
    """Show cost and use per tool and category."""
    if clear:
        # Whoever adds --since expects part of the record to survive.
        if since is not None or suggestions or everything or host or as_json:
            raise typer.BadParameter("it deletes all recorded use.", param_hint="--clear alone")
        if not dry_run:
            clear_usage()
        if not quiet:
            tell(f"{'Would clear' if dry_run else 'Cleared'} the usage statistics.")
        return
    policy = HostsWorkspace().policy_in(host)
    usage = read_usage(0 if since is None else _moment(since), policy.rules.place.host)
    if suggestions:
        _suggest(policy, usage, as_json)
        return
    tools, categories = _rows(policy, usage)
    if as_json:
        say_json(_totals(policy, usage) | {"categories": categories, "tools": tools})
        return
    _summary(policy, usage, since)
    _chart("Category", categories, everything)
    _chart("Tool", tools, everything)


def _moment(text: str) -> float:
    text = text.strip()
    if span := re.fullmatch(r"(\d{1,6}) *([mhdw])", text.lower()):
        return time.time() - int(span[1]) * _SECONDS[span[2]]
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise typer.BadParameter(
            f"'{one_line(text, 40)}' is no time. Use 30m, 12h, 7d, 2w or a date as 2026-03-01.",
            param_hint="--since",
        ) from None


def _rows(policy: Policy, usage: Usage) -> tuple[list[_Row], list[_Row]]:
    """Tools and categories: the most used first, then those that cost most."""
    tools: list[_Row] = []
    categories: dict[str, _Row] = {}
    # A library's tools are known only to the program that registers them.
    for name in policy.tools.keys() | usage.tools.keys():
        tool, use = policy.tools.get(name), usage.of(name)
        tokens, home = (cost(tool), tool.category) if tool else (0, "unknown")
        state = policy.state(name) if tool else "unknown"
        if not (tokens or use.calls or use.loads or use.refusals):
            continue
        sent = tokens * (state in SENT)
        tools.append(_Row(name, tokens, sent, use.calls, use.loads, use.refusals, state, home))
        total = categories.setdefault(home, _Row(home, 0, 0, 0, 0, 0))
        total.tokens += tokens
        total.sent += sent
        total.calls += use.calls
        total.loads += use.loads
        total.refusals += use.refusals

    def order(row: _Row) -> tuple[int, int, int, str]:
        return -row.calls, -row.sent, -row.tokens, row.name

    return sorted(tools, key=order), sorted(categories.values(), key=order)


def _totals(policy: Policy, usage: Usage) -> dict[str, object]:
    now = budget(policy)
    first = usage.first and datetime.fromtimestamp(usage.first).astimezone().isoformat()
    counts = ("sessions", "requests", "calls", "loads", "refusals", "misses")
    return {
        "first": first,
        **{name: getattr(usage, name) for name in counts},
        "tokens": {"sent": usage.sent, "avoided": usage.avoided},
        "perRequest": {"sent": now.sent, "everything": now.everything},
    }


def _summary(policy: Policy, usage: Usage, since: str | None) -> None:
    now = budget(policy)
    if now.everything:
        sent, everything = f"{now.sent:,} tokens", f"{now.everything:,} with everything on"
        tell(f"A request starts with about {sent}, against {everything}.", "bold")
    else:
        tell("No tool's schema is known yet, so there is no cost to show. See `toolgate connect`.")
    if usage.first is None:
        when = "yet" if since is None else "in that time"
        tell(f"No use is recorded {when}. It is counted wherever the gate is enforced.", "dim")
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


def _chart(title: str, rows: Sequence[_Row], everything: bool) -> None:
    if not rows:
        return
    costly = sorted(rows, key=lambda row: (-row.sent, -row.tokens))[:_TOP]
    notable = {row.name for row in (*rows[:_TOP], *costly)}
    shown = [row for row in rows if everything or row.name in notable]
    # Columns at the right that hold only zeros leave their room to the bars.
    extents = ((8, "refusals"), (7, "loads"), (6, "calls"), (4, "name"))
    columns = next(n for n, field in extents if any(getattr(row, field) for row in shown))
    taken = min(max(len(row.name) for row in shown), 44) + {4: 22, 6: 31, 7: 38, 8: 47}[columns]
    width = min(max((shutil.get_terminal_size().columns - taken) // (1 + (columns > 4)), 3), 30)
    dearest, busiest = max(row.tokens for row in shown), max(row.calls for row in shown)
    titles = (title, "State" if rows[0].state else "Sent", "Tokens", "", "Calls", "", "Loads")
    table: list[list[Part]] = [[Styled(each, "bold") for each in (*titles, "Refused")]]
    for row in shown:
        style = "dim" if row.state == "unknown" else row.state
        table.append(
            [
                row.name,
                Styled(row.state, style) if row.state else f"{row.sent:,}",
                f"{row.tokens:,}" if row.tokens else "-",
                Styled(bar(row.tokens, dearest, width), style or "dim"),
                f"{row.calls:,}",
                Styled(bar(row.calls, busiest, width), "good"),
                f"{row.loads:,}",
                f"{row.refusals:,}",
            ]
        )
    say()
    say_table([row[:columns] for row in table], [2, 4, 6, 7] + [1] * (not rows[0].state))
    if len(rows) > len(shown):
        say(Styled(f"{len(rows) - len(shown):,} more with --all", "dim"))


def _suggest(policy: Policy, usage: Usage, as_json: bool) -> None:
    """Every line is a command or a comment, so the output can be pasted into a shell."""
    found, enough = suggest(policy, usage), usage.sessions >= ENOUGH_SESSIONS
    commands = [
        shlex.join(["toolgate", each.command, *["--"] * each.tool.startswith("-"), each.tool])
        for each in found
    ]
    if as_json:
        listed = [
            {"command": command, "tool": each.tool, "tokens": each.tokens, "why": each.evidence}
            for command, each in zip(commands, found, strict=True)
        ]
        say_json({"sessions": usage.sessions, "enough": enough, "suggestions": listed})
    elif found:
        effects = {"defer": "saves", "on": "adds"}
        notes = [f"# {s.evidence}; {effects[s.command]} {s.tokens:,} tokens" for s in found]
        say_table([[line, Styled(note, "dim")] for line, note in zip(commands, notes, strict=True)])
    elif enough:
        say(f"# Nothing to suggest from {usage.sessions:,} sessions.")
    else:
        recorded = count(usage.sessions, "session")
        say(f"# Too little to go on: {recorded} recorded, and suggestions need {ENOUGH_SESSIONS}.")
