"""`server`: the MCP servers behind the gateway."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from toolgate.cli.options import AsJson, DryRun, Quiet
from toolgate.cli.output import Styled, room_after, say, say_json, say_table, tell, warn
from toolgate.core.errors import ToolgateError, unknown
from toolgate.core.servers import Server, check_servers, endpoints, expand
from toolgate.core.tables import spelling
from toolgate.core.text import count, one_line
from toolgate.core.tools.tool import Json
from toolgate.store import baselines, server_catalogs
from toolgate.store.server_catalogs import CachedTools, read_catalog, read_failure
from toolgate.store.servers import Servers, change_servers, read_servers

if TYPE_CHECKING:
    from toolgate.upstream.discovery import Found

app = typer.Typer(
    help="Add, remove, list, refresh and log in to MCP servers.", no_args_is_help=True
)

Name = Annotated[str, typer.Argument(metavar="SERVER")]


@app.command()
def add(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    command: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND ARGS", show_default=False)
    ] = None,
    url: Annotated[str, typer.Option("--url", metavar="URL", help="Instead of a command.")] = "",
    env: Annotated[
        list[str] | None,
        typer.Option("--env", "-e", metavar="KEY=VALUE", help="Quote '${VAR}' to save no secret."),
    ] = None,
    header: Annotated[
        list[str] | None, typer.Option("--header", "-H", metavar="'KEY: VALUE'", help="For a URL.")
    ] = None,
    client_id: Annotated[
        str,
        typer.Option(
            "--client-id",
            metavar="ID",
            help="An OAuth client's ID, or its metadata document's URL.",
        ),
    ] = "",
    client_secret: Annotated[
        str, typer.Option("--client-secret", metavar="SECRET", help="Its secret, or '${VAR}'.")
    ] = "",
    redirect_uri: Annotated[
        str, typer.Option("--redirect-uri", metavar="URL", help="Its redirect URI, on loopback.")
    ] = "",
    dry_run: DryRun = False,
    quiet: Quiet = False,
) -> None:
    """Add a server, and list its tools."""
    if bool(command) == bool(url):
        raise typer.BadParameter("Give either -- COMMAND ARGS... or --url URL.")
    program, *args = _with_absolute_paths(command or [""])
    name, server = (
        name.strip(),
        Server(
            command=program,
            args=tuple(args),
            env=_pairs(env, "=", "--env"),
            url=url.strip(),
            headers=_pairs(header, ":", "--header"),
            client_id=client_id.strip(),
            client_secret=client_secret.strip(),
            redirect_uri=redirect_uri.strip(),
        ),
    )
    check_servers({name: server})

    def edit(servers: Servers) -> Servers:
        taken = spelling(name, servers)
        if taken and servers[taken] != server:
            raise ToolgateError(
                f"There is a server {taken}. Remove it first, or choose another name."
            )
        return servers if taken else servers | {name: server}

    if not change_servers(edit, f"server add {name}", dry_run=True):
        return None if quiet else tell(f"Nothing to change: {name} is there already.")
    from toolgate.upstream.discovery import discover

    [found] = discover({name: server}, save=not dry_run)
    # The user can log in later, and a variable may be set only where the host runs.
    if found.error and not found.needs_login and not _lacks_variable(server):
        raise ToolgateError(f"{found.error}\nIt was not added.")
    change_servers(edit, f"server add {name}", dry_run)
    if not quiet:
        _report_added(found, "Would add" if dry_run else "Added")
        name_hosts_behind(name)
    return None


@app.command()
def remove(name: Name, dry_run: DryRun = False, quiet: Quiet = False) -> None:
    """Remove a server, with its cached tools and its login."""
    removed = _named([name], read_servers())
    label = f"server remove {', '.join(removed)}"
    change_servers(lambda now: {k: v for k, v in now.items() if k not in removed}, label, dry_run)
    for endpoint in () if dry_run else endpoints(removed):
        baselines.set_aside(endpoint)
        server_catalogs.save_catalog(endpoint, None)
        server_catalogs.save_failure(endpoint, None)
        if endpoint.server.url:
            from toolgate.upstream.discovery import log_out

            log_out(endpoint)
    if not quiet:
        tell(f"{'Would remove' if dry_run else 'Removed'} {', '.join(removed)}.")
        name_hosts_behind()


@app.command("list")
def list_servers(as_json: AsJson = False) -> None:
    """List the servers, without starting any."""
    from toolgate.upstream.masking import target

    rows: list[Json] = []
    for endpoint in endpoints(read_servers()):
        catalog, server = read_catalog(endpoint, CachedTools), endpoint.server
        rows.append(
            {
                "name": endpoint.name,
                "account": endpoint.account or None,
                "transport": "http" if server.url else "stdio",
                "target": target(server),
                "hosts": server.hosts,
                "tools": len(catalog.tools) if catalog else None,
                "tokens": sum(tool.tokens or 0 for tool in catalog.tools) if catalog else None,
                "error": read_failure(endpoint) or None,
                "lost": catalog.lost if catalog else {},
            }
        )
    if as_json:
        return say_json(rows)
    if not rows:
        return tell(
            "toolgate has no server of its own. Add one with `toolgate server add NAME -- COMMAND`."
            " Your agents' servers are in `toolgate list`."
        )
    say_table(
        [
            [
                Styled(":".join(filter(None, [row["name"], row["account"]])), "bold"),
                "not listed yet" if row["tools"] is None else count(row["tools"], "tool"),
                "" if row["tokens"] is None else f"~{row['tokens']:,} tokens",
                one_line(row["target"], 44),
                Styled(
                    "" if row["hosts"] is None else f"for {', '.join(row['hosts']) or 'no host'}",
                    "dim",
                ),
            ]
            for row in rows
        ],
        right=[1, 2],
    )
    for row in rows:
        if row["error"]:
            tell(row["error"], "warning")
        _report_lost(row["name"], row["lost"])
    return None


@app.command()
def refresh(
    names: Annotated[list[str] | None, typer.Argument(metavar="SERVER", show_default=False)] = None,
    dry_run: DryRun = False,
    quiet: Quiet = False,
) -> None:
    """Start the servers, or those named, and list their tools again."""
    from toolgate.upstream.discovery import discover

    named = [name.partition(":")[0] for name in names or ()]  # an account stands for its server
    servers = _named(named, read_servers()) if named else read_servers()
    total, finished = len(endpoints(servers)), 0

    def done(found: "Found") -> None:
        nonlocal finished
        finished += 1
        if found.catalog and not dry_run:  # what sessions in other folders cached is older
            server_catalogs.save_catalog(found.endpoint, found.catalog)
        if found.error:
            warn(found.error)
        elif not quiet:
            progress = Styled(f"[{finished:>{len(str(total))}}/{total}] ", "dim")
            say(progress, f"{found.endpoint.label}: {count(len(found.tools), 'tool')}")
            _report_lost(found.endpoint.label, found.catalog.lost if found.catalog else {})

    if not quiet:
        tell(f"Listing {count(total, 'server')}." if total else "There are no servers.", "dim")
    if any(found.error for found in discover(servers, save=not dry_run, done=done)):
        sys.exit(1)


@app.command()
def login(
    name: Annotated[str, typer.Argument(metavar="SERVER[:ACCOUNT]")], quiet: Quiet = False
) -> None:
    """Log in to a server in the browser, with OAuth."""
    from toolgate.upstream.discovery import log_in

    name, _, account = name.partition(":")
    choices = {each.account: each for each in endpoints(_named([name], read_servers()))}
    chosen = spelling(account, choices) if account or len(choices) > 1 else next(iter(choices))
    if chosen is None:
        raise ToolgateError(f"Name one of: {', '.join(each.label for each in choices.values())}.")
    found = log_in(choices[chosen])
    if found.error:
        raise ToolgateError(found.error)
    server_catalogs.save_catalog(found.endpoint, found.catalog)  # the user may have changed
    if not quiet:
        tell(f"Logged in to {found.endpoint.label}, which has {count(len(found.tools), 'tool')}.")


def _report_added(found: "Found", verb: str) -> None:
    name, tokens = found.endpoint.name, sum(tool.tokens or 0 for tool in found.tools)
    if found.error:
        tell(f"{verb} {name}. Its tools are not known yet.")
        tell(found.error, "warning")
        return
    tell(f"{verb} {name}: {count(len(found.tools), 'tool')}, an estimated {tokens:,} tokens.")
    _report_lost(name, found.catalog.lost if found.catalog else {})
    if found.tools:
        room = room_after(0, max(len(tool.name) for tool in found.tools))
        say_table([["", t.name, Styled(one_line(t.description, room), "dim")] for t in found.tools])
        tell(f"They load on demand. `toolgate on {name}` sends them with every request.", "dim")


def _report_lost(server: str, lost: dict[str, str]) -> None:
    if lost:
        from toolgate.wording import left_out

        tell("\n".join(left_out(server, lost)), "warning")


def name_hosts_behind(added: str = "") -> None:
    """Warn of connected hosts that need `connect` again, or that won't get the `added` server."""
    from toolgate.hosts import registry
    from toolgate.hosts.parts import gateway

    server = read_servers().get(added)
    for host in (each for each in registry.hosts() if each.connected):
        if gateway.is_behind(host):
            connect = f"`toolgate connect {host.name}`"
            what = f"{host.title} does not get it until you run {connect}."
            tell(what if server else f"Run {connect} to bring {host.title} up to date.", "warning")
        elif server and server.is_offered_to(host.name) and added not in gateway.served(host):
            tell(f"{host.title} does not get it. See `toolgate doctor`.", "warning")


def _named(words: list[str], servers: Servers) -> Servers:
    named = {}
    for word in words:
        name = spelling(word, servers)
        if name is None:
            raise unknown("server", word, servers)
        named[name] = servers[name]
    return named


def _pairs(given: list[str] | None, separator: str, option: str) -> dict[str, str]:
    pairs = [each.partition(separator) for each in given or ()]
    if not all(key.strip() and between for key, between, _ in pairs):
        raise typer.BadParameter(f"{option} takes KEY{separator}VALUE.")
    return {key.strip(): value.strip() for key, _, value in pairs}


def _with_absolute_paths(command: list[str]) -> list[str]:
    """Make the paths of a program and its script absolute. Hosts start servers in any folder."""

    def is_program(at: int, word: str) -> bool:
        named_as_path = "/" in word if at == 0 else "." in word
        return named_as_path and os.path.isfile(word)

    return [
        os.path.abspath(word) if is_program(at, word) else word for at, word in enumerate(command)
    ]


def _lacks_variable(server: Server) -> bool:
    try:
        expand(server, os.environ)
    except ToolgateError:
        return True
    return False
