"""`toolgate scan`: what each agent's tools cost, which are never called, and how to fix it."""

import gc
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from toolgate.cli.options import AsJson
from toolgate.cli.output import (
    Piece,
    Styled,
    room_after,
    say,
    say_json,
    say_table,
    showing_progress,
    tell,
)
from toolgate.core.suggestions import ENOUGH_SESSIONS, Suggestion
from toolgate.core.text import count, some
from toolgate.core.tools.tool import Json
from toolgate.hosts import breakdown, scanning
from toolgate.hosts.collecting import TranscriptReading
from toolgate.hosts.scanning import HostScan
from toolgate.hosts.snapshot import Snapshot
from toolgate.store import paths

_COSTLIEST = 5
_UNUSED = {
    "tool": "Never called, but sent with every request (tokens)",
    "skill": "Skills never used (tokens per request)",
    "agent": "Subagents never used (tokens per request)",
}


def scan(
    host: Annotated[
        str | None, typer.Argument(metavar="HOST", help="Scan only this host.", show_default=False)
    ] = None,
    as_json: AsJson = False,
) -> None:
    """See what your agents' requests cost, and what is never used. Changes no settings."""
    gc.set_threshold(100_000)  # reading transcripts makes many small objects, and no cycles
    with showing_progress() as progress:
        scans = scanning.scan(host, progress)
    if as_json:
        described = [_described(each) for each in scans]
        say_json(described if host is None else described[0])
    else:
        show(scans)


def show(scans: list[HostScan]) -> None:
    if not scans:
        tell("No agent was found. `toolgate connect` lists those that toolgate knows.")
        return
    _show_costs(scans)
    _show_parts(scans)
    for kind, heading in _UNUSED.items():
        if unused := {f.host.title: named for f in scans if (named := f.unused_of(kind))}:
            say()
            say(Styled(heading, "bold"))
            room = room_after(2 + max(map(len, unused)))
            say_table([[f"  {title}", _costliest(each, room)] for title, each in unused.items()])
    if notes := [note for each in scans for note in _notes(each)]:
        say()
        tell("\n".join(notes), "warning")
    if few := [each.host.title for each in scans if each.usage.observed < ENOUGH_SESSIONS]:
        say()
        tell(
            f"It takes {ENOUGH_SESSIONS} sessions to tell which tools go unused."
            f" There are fewer in {some(few)}.",
            "dim",
        )
    say()
    if not any(each.suggestions for each in scans):
        tell("There is nothing to suggest. Run `toolgate` to choose tools yourself.")
        return
    say(Styled("Nothing was changed. To send less, run", "bold"))
    advice = [each for scanned in scans for each in scanned.suggestions]
    advice.sort(key=lambda each: (each.verb != "connect", each.verb == "on", -each.tokens))
    say_table([[f"  {each.command}", Styled(f"# {_brief(each)}", "dim")] for each in advice])


def suggestion_json(each: Suggestion) -> Json:
    return {
        "command": each.command,
        "tool": each.target,
        "tools": each.tools,
        "host": each.host,
        "tokens": each.tokens,
        "why": each.evidence,
    }


def skipped_notes(host: Snapshot, reading: TranscriptReading) -> list[str]:
    """Return a sentence for each reason why some of a host's transcripts could not be read."""
    by_reason = defaultdict(list)
    for path, reason in reading.skipped.items():
        by_reason[reason].append(path)
    return [
        f"{host.title}: {count(len(files), 'transcript')} could not be read ({reason}), so the"
        f" counts may miss some use. See {paths.shown(Path(files[-1]))}."
        for reason, files in by_reason.items()
    ]


def _show_costs(scans: list[HostScan]) -> None:
    titles = ("Tokens of tools per request", "Now", "Gated", "Sessions", "Calls", "")
    table: list[list[Piece]] = [[Styled(title, "bold") for title in titles]]
    for each in scans:
        about = "" if each.is_measured else "~"
        table.append(
            [
                f"  {each.host.title}",
                f"{about}{each.now:,}",
                Styled(f"{about}{each.gated:,}", "good" if each.gated < each.ungated else ""),
                f"{each.usage.sessions:,}",
                f"{each.usage.calls:,}",
                Styled(f"was {about}{each.ungated:,} ungated" if each.is_gated else "", "dim"),
            ]
        )
    say_table(table, right=[1, 2, 3, 4])
    if not all(each.is_measured for each in scans):
        say(Styled("  ~ is worked out from the known tools, not from a captured request.", "dim"))


def _show_parts(scans: list[HostScan]) -> None:
    titles = ("Whole request now", "Tools", "Skills", "Subagents", "Servers", "Other", "Total")
    table: list[list[Piece]] = [[Styled(title, "bold") for title in titles]]
    for each in scans:
        about = "" if each.is_measured else "~"
        tokens = [part.sent for part in each.parts_now.values()]
        table.append([f"  {each.host.title}", *(f"{about}{n:,}" for n in (*tokens, sum(tokens)))])
    say()
    say_table(table, right=range(1, len(titles)))
    say(Styled("  Servers is their instructions, and Other is mostly the system prompt.", "dim"))


def _costliest(unused: dict[str, int], room: int) -> str:
    """As many of the costliest tools as fit into `room` columns, and at least one."""
    named = [f"{name} {tokens:,}" for name, tokens in list(unused.items())[:_COSTLIEST]]
    while True:
        more = len(unused) - len(named)
        text = ", ".join(named) + (f" and {more:,} more" if more else "")
        if len(text) <= room or len(named) == 1:
            return text
        named.pop()


def _brief(each: Suggestion) -> str:
    if each.verb == "on":
        return each.evidence
    return f"saves {each.tokens:,} tokens" if each.tokens else each.evidence


def _notes(scanned: HostScan) -> Iterator[str]:
    title, learned = scanned.host.title, scanned.learned
    if learned.obstacle:
        yield f"{title} was not run, so some tools may be missing: {learned.obstacle.rstrip('.')}."
    for server, reason in _unlisted(scanned).items():
        yield f"{title}: the tools of the server {server} are not counted: {reason.rstrip('.')}."
    yield from skipped_notes(scanned.host, scanned.reading)


def _unlisted(scanned: HostScan) -> dict[str, str]:
    return {step.subject: step.reason for step in scanned.learned.steps if step.kind == "unlisted"}


def _named(tokens: dict[str, int]) -> list[Json]:
    return [{"name": name, "tokens": each} for name, each in tokens.items()]


def _described(scanned: HostScan) -> Json:
    reading = scanned.reading
    return {
        "name": scanned.host.name,
        "title": scanned.host.title,
        "connected": scanned.host.connected,
        "sent": scanned.now,
        "ungated": scanned.ungated,
        "gated": scanned.gated,
        "parts": breakdown.as_json(scanned.parts_now),
        "measured": scanned.is_measured,
        "obstacle": scanned.learned.obstacle or None,
        "unlisted": _unlisted(scanned),
        "sessions": scanned.usage.sessions,
        "calls": scanned.usage.calls,
        "transcripts": {
            "files": reading.files,
            "bytesRead": reading.bytes_read,
            "skipped": reading.skipped,
        },
        "neverCalled": _named(scanned.unused_of("tool")),
        "neverUsed": _named(scanned.unused_of("skill") | scanned.unused_of("agent")),
        "suggestions": [suggestion_json(each) for each in scanned.suggestions],
    }
