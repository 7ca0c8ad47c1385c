"""`connect` and `disconnect`."""

from typing import Annotated

import typer

from toolgate.cli.options import AsJson, DryRun, Quiet
from toolgate.cli.output import Styled, say, say_json, say_table, tell
from toolgate.hosts import registry

_HOST = "pi, claude, codex, gemini or opencode."


def connect(
    host: Annotated[str | None, typer.Argument(metavar="[HOST]", help=_HOST)] = None,
    dry_run: DryRun = False,
    quiet: Quiet = False,
    as_json: AsJson = False,
) -> None:
    """Enforce the gate in an agent. With no HOST, show the hosts and their status."""
    if host is None:
        _show_hosts(as_json)
    else:
        _report(registry.named(host).connect(dry_run), quiet)


def disconnect(
    host: Annotated[str, typer.Argument(metavar="HOST", help=_HOST)],
    dry_run: DryRun = False,
    quiet: Quiet = False,
) -> None:
    """Take the gate out of an agent, and give it back its servers."""
    _report(registry.named(host).disconnect(dry_run), quiet)


def _report(lines: list[str], quiet: bool) -> None:
    for line in () if quiet else lines:
        say(line)


def _show_hosts(as_json: bool) -> None:
    rows = [
        {"name": h.name, "title": h.title, "found": h.found(), "connected": h.connected()}
        for h in registry.hosts()
    ]
    if as_json:
        return say_json(rows)
    say_table([[str(row["name"]), str(row["title"]), _status(**row)] for row in rows])
    if waiting := [row["name"] for row in rows if row["found"] and not row["connected"]]:
        tell(f"\nNext: `toolgate connect {waiting[0]}`. Add --dry-run to see the changes first.")
    return None


def _status(found: object, connected: object, **_: object) -> Styled:
    if connected:
        return Styled("connected", "good")
    return Styled("not connected", "warning") if found else Styled("not found", "dim")
