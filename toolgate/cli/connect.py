"""The `connect` and `disconnect` commands."""

import os
import shutil
import sys
import sysconfig
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from toolgate.cli import plans
from toolgate.cli.options import AsJson, DryRun, Quiet
from toolgate.cli.output import Styled, say, say_json, say_table, showing_progress, tell, warn
from toolgate.core.errors import ToolgateError
from toolgate.core.text import count, some
from toolgate.core.tools.tool import Json
from toolgate.hosts import registry
from toolgate.hosts.files.gateway_line import ENTRY, PROGRAM
from toolgate.hosts.plans import RequestSize
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.store import paths
from toolgate.store.servers import read_servers
from toolgate.wording import not_enforced

if TYPE_CHECKING:
    from toolgate.hosts.connecting import Outcome

_Host = Annotated[
    str | None,
    typer.Argument(metavar="HOST", help=f"{', '.join(registry.NAMES)}."),
]


def connect(
    host: _Host = None,
    every: Annotated[bool, typer.Option("--all", help="Connect every host that is found.")] = False,
    print_entry: Annotated[
        bool, typer.Option("--print", help="Print an entry to paste into any other host.")
    ] = False,
    dry_run: DryRun = False,
    quiet: Quiet = False,
    as_json: AsJson = False,
) -> None:
    """Enforce the gate in an agent. With no HOST, show the hosts and their status."""
    if (host is not None) + every + print_entry > 1:
        raise typer.BadParameter("Give only one of HOST, --all and --print.")
    if print_entry:
        say_json(_entry_to_paste())
        if kept := [name for name, server in read_servers().items() if server.hosts is not None]:
            warn(f"To offer {some(kept)} there, remove their `hosts` in servers.toml.", "warning")
    elif host is not None or every:
        from toolgate.hosts import connecting

        confirm, showing = _would_ask if dry_run else _ask, partial(showing_progress, quiet)
        act = partial(connecting.connect, dry_run=dry_run, confirm=confirm, showing=showing)
        _each(host, act, _tell_connected, dry_run, quiet, as_json)
    elif as_json:
        say_json([_described(each) for each in registry.hosts()])
    else:
        _show_hosts(registry.hosts())


def disconnect(
    host: _Host = None,
    every: Annotated[bool, typer.Option("--all", help="Disconnect every host.")] = False,
    dry_run: DryRun = False,
    quiet: Quiet = False,
    as_json: AsJson = False,
) -> None:
    """Take the gate out of an agent, and leave the agent as it was."""
    if (host is not None) == every:
        raise typer.BadParameter("Give either a HOST or --all.")
    from toolgate.hosts import connecting

    act = partial(connecting.disconnect, dry_run=dry_run)
    _each(host, act, _tell_disconnected, dry_run, quiet, as_json)


def _each(
    word: str | None,
    act: Callable[[list[Snapshot]], Iterable["Outcome | ToolgateError"]],
    report: Callable[["Outcome", bool], None],
    dry_run: bool,
    quiet: bool,
    as_json: bool,
) -> None:
    """Act on the named host, or on every folder of all hosts. One's failure stops no other."""
    known = registry.hosts()
    if word is None:
        hosts = [each for each in known if each.found or each.connection]
        hosts += [other for each in known for other in each.siblings]
    else:
        hosts = [registry.named(word, known)]
    results: list[Json] = []
    speaks = not (quiet or as_json)
    if not hosts and speaks:
        tell(
            "No host was found. For any other, `toolgate connect --print` gives an entry to paste."
        )
    for host, outcome in zip(hosts, act(hosts), strict=True):
        if results and speaks:
            say()
        if isinstance(outcome, ToolgateError):
            warn(str(outcome) if word else f"{host.full_title}: {outcome}")
            results.append(_described(host) | {"error": str(outcome)})
            continue
        results.append(_described(outcome.host) | _facts(outcome))
        if speaks:
            plans.show(outcome.plan, dry_run, host.title)
            report(outcome, dry_run)
        if outcome.failure:
            warn(outcome.failure)
            results[-1]["error"] = outcome.failure
    if as_json:
        say_json(results if word is None else results[0])
    if any("error" in result for result in results):
        raise typer.Exit(1)


def _facts(outcome: "Outcome") -> Json:
    sizes = {"before": outcome.learned and outcome.learned.ungated, "after": outcome.gated}
    keys = "tools", "bytes", "tokens"
    shown = {when: size and {k: getattr(size, k) for k in keys} for when, size in sizes.items()}
    return plans.as_data(outcome.plan) | shown


def _tell_connected(outcome: "Outcome", dry_run: bool) -> None:
    title, learned, workspace = outcome.host.full_title, outcome.learned, HostsWorkspace()
    view = workspace.view(outcome.host, workspace.policy().rules)
    if learned and learned.obstacle:
        tell(
            f"{title} was not run to learn its tools, because {learned.obstacle}. toolgate uses"
            " its own list of them, and learns the rest as you use it."
        )
    if learned and learned.ungated and outcome.gated:
        tell("Tools in a request, as measured:")
        tell(f"  {_size(learned.ungated)} before,")
        tell(f"  {_size(outcome.gated)} after.")
    elif learned and view.budget.everything:
        before, after = view.budget.everything, view.budget.sent
        tell(f"Estimated tokens of tools in a request: {before:,} before, {after:,} after.")
    if outcome.failure:
        if unenforced := list(view.unenforced()) if not dry_run else []:
            tell(f"{not_enforced(unenforced)}.", "warning")
        return
    if not outcome.plan.changes:
        tell(f"{title} is already connected. Nothing was changed.")
    elif not dry_run:
        tell(f"Connected {title}; restart it if it is running.")
    for reason, names in view.gaps().items() if view.host.connected and not dry_run else ():
        tell(f"{not_enforced(names)}: {reason}.", "warning")
    for remark in () if dry_run else view.remarks():
        tell(remark)


def _tell_disconnected(outcome: "Outcome", dry_run: bool) -> None:
    host = outcome.host
    if outcome.failure:
        return
    if not outcome.plan.changes:
        tell(f"{host.full_title} is not connected.")
    elif not dry_run:
        tell(f"Disconnected {host.full_title}; restart it if it is running.")
    if others := [paths.shown(each.folder) for each in host.siblings]:
        tell(f"{host.title} is still connected in {some(others)}.", "dim")


def _ask(question: str) -> bool:
    try:
        return typer.confirm(question, err=True)
    except typer.Abort:
        if sys.stdin.isatty():
            raise
        print(file=sys.stderr)
        return False


def _would_ask(question: str) -> bool:
    warn(f"Would ask: {question}", "warning")
    return True


def _entry_to_paste() -> Json:
    # The path is absolute, because a host that starts from a desktop has another PATH.
    beside = os.path.dirname(sys.argv[0]), sysconfig.get_path("scripts"), *os.get_exec_path()
    program = shutil.which(PROGRAM, path=os.pathsep.join(filter(None, beside)))
    if not program:
        raise ToolgateError(f"Can't find {PROGRAM} beside toolgate. Install toolgate again.")
    folders = ["--folders", paths.as_option(paths.variables())]
    return {"mcpServers": {ENTRY: {"command": os.path.abspath(program), "args": folders}}}


def _size(size: RequestSize) -> str:
    return f"{size.bytes:,} bytes ({count(size.tools, 'tool')}, about {size.tokens:,} tokens)"


def _show_hosts(hosts: list[Snapshot]) -> None:
    listed = [host for host in hosts if host.found] or hosts
    say_table([[host.name, host.title, _status(host)] for host in listed])
    if waiting := [host.name for host in hosts if host.found and not host.connected]:
        tell(f"\nNext: `toolgate connect {waiting[0]}`. Add --dry-run to see the changes first.")
    else:
        tell("\nFor any other host, `toolgate connect --print` gives an entry to paste.")


def _status(host: Snapshot) -> Styled:
    if host.connected:
        return Styled("connected", "good")
    return Styled("not connected", "warning") if host.found else Styled("not found", "dim")


def _described(host: Snapshot) -> Json:
    found, connected = host.found, host.connected
    return {"name": host.name, "title": host.title, "found": found, "connected": connected}
