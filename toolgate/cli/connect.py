"""`connect` and `disconnect`."""

from typing import Annotated

import typer

from toolgate.cli.options import AsJson, DryRun, Quiet
from toolgate.cli.output import Styled, say, say_json, say_table, tell, warn
from toolgate.core.text import some
from toolgate.hosts import registry
from toolgate.hosts.base import Host
from toolgate.store.servers import read_servers
from toolgate.store.workspace import Workspace

_HOST = "pi, claude, codex, gemini or opencode."


def connect(
    host: Annotated[str | None, typer.Argument(metavar="HOST", help=_HOST)] = None,
    print_entry: Annotated[
        bool, typer.Option("--print", help="Print an entry to paste into any other host.")
    ] = False,
    dry_run: DryRun = False,
    quiet: Quiet = False,
    as_json: AsJson = False,
) -> None:
    """Enforce the gate in an agent. With no HOST, show the hosts and their status."""
    if host is not None and (print_entry or as_json):
        raise typer.BadParameter("--print and --json take no HOST.")
    if print_entry:
        from toolgate.hosts.other import entry_to_paste

        say_json(entry_to_paste())
        if kept := [name for name, server in read_servers().items() if server.hosts is not None]:
            warn(f"To offer {some(kept)} there, remove their `hosts` in servers.toml.", "warning")
    elif host is not None:
        _report(registry.named(host).connect(dry_run), quiet)
        if not dry_run:
            Workspace().create()
    elif as_json:
        say_json([_described(each) for each in registry.hosts()])
    else:
        _show_hosts(registry.hosts())


def disconnect(
    host: Annotated[str, typer.Argument(metavar="HOST", help=_HOST)],
    dry_run: DryRun = False,
    quiet: Quiet = False,
) -> None:
    """Take the gate out of an agent, and give it back its servers."""
    _report(registry.named(host).disconnect(dry_run), quiet)


def _report(lines: list[str], quiet: bool) -> None:
    for line in () if quiet else lines:
        say(Styled(line, {"+": "good", "-": "off"}.get(line[:1], "")))


def _show_hosts(hosts: list[Host]) -> None:
    say_table([[host.name, host.title, _status(host)] for host in hosts])
    if waiting := [host.name for host in hosts if host.found() and not host.connected()]:
        tell(f"\nNext: `toolgate connect {waiting[0]}`. Add --dry-run to see the changes first.")
    else:
        tell("\nFor any other host, `toolgate connect --print` gives an entry to paste.")


def _status(host: Host) -> Styled:
    if host.connected():
        return Styled("connected", "good")
    return Styled("not connected", "warning") if host.found() else Styled("not found", "dim")


def _described(host: Host) -> dict[str, str | bool]:
    found, connected = host.found(), host.connected()
    return {"name": host.name, "title": host.title, "found": found, "connected": connected}
