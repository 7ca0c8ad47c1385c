"""The entries that a host should have for the servers that it is offered."""

from collections.abc import Sequence
from contextlib import suppress

from toolgate.core.servers import Server
from toolgate.core.text import fold
from toolgate.core.tools.tool import Json
from toolgate.hosts.parts.servers import ServerList
from toolgate.hosts.takeover import launcher
from toolgate.hosts.takeover.entries import Stays, same_program
from toolgate.hosts.takeover.launcher import ENTRY
from toolgate.hosts.takeover.moves import Move
from toolgate.hosts.takeover.origins import homes
from toolgate.store.servers import Servers

TWIN = "the host has a server of that name or definition already, under rules of its own"


def wired(host: ServerList, entries: Json, servers: Servers, moves: Sequence[Move] = ()) -> Json:
    """`entries` with the gateway in the place of `moves`, and brought up to date."""
    if host.mode == "host":
        return _entry_each(host, entries, servers)
    return _one_entry(host, entries, servers, moves)


def shared_with(host: ServerList, entries: Json, servers: Servers) -> list[str]:
    """The servers in servers.toml that did not come from the host, and that it may be offered.

    A server that the host has itself is left out, because a copy would get round its rules for it.
    """
    own = own_servers(host, entries, servers)
    left = {fold(name) for name, each in entries.items() if not launcher.runs_gateway(each)}
    return [
        name
        for name, server in servers.items()
        if server.is_offered_to(host.name)
        and not homes(host, server)
        and fold(name) not in left
        and not any(is_twin(server, other) for other in own)
    ]


def own_servers(host: ServerList, entries: Json, servers: Servers) -> list[Server]:
    """Those that came from the host, and those that are still in it."""
    own = [server for server in servers.values() if host.origin in server.origins]
    for entry in entries.values():
        with suppress(Stays):
            own.append(host.read(entry if isinstance(entry, dict) else {}))
    return own


def twins(host: ServerList, entries: Json, servers: Servers) -> list[str]:
    """The servers from elsewhere that `shared_with` keeps from the host."""
    shared = shared_with(host, entries, servers)
    return [
        name
        for name, server in servers.items()
        if server.is_offered_to(host.name) and not homes(host, server) and name not in shared
    ]


def is_twin(server: Server, other: Server) -> bool:
    """Whether two servers are the same. With other variables or headers, it is another account."""
    same_account = (server.env, server.headers) == (other.env, other.headers)
    return same_program(server, other) and same_account


def _entry_each(host: ServerList, entries: Json, servers: Servers) -> Json:
    new = dict(entries)
    for name, gateway in host.gateways(entries).items():
        if not host.reached([gateway | {"disabled": False}], servers):
            del new[name]
    present = {launcher.option(each, "--server")[0] for each in host.gateways(new).values()}
    own = {
        n: each.origins[host.origin] for n, each in servers.items() if host.origin in each.origins
    }
    own = {server: name for server, name in own.items() if servers[server].is_offered_to(host.name)}
    for server, name in (own | {each: each for each in shared_with(host, new, servers)}).items():
        if server not in present and name not in new:
            args = ["--mode", host.mode, "--server", server, "--host", host.name]
            new[name] = {"type": "stdio", "command": launcher.program(), "args": args}
    for name, gateway in host.gateways(new).items():
        reached = [servers[each] for each in host.reached([gateway | {"disabled": False}], servers)]
        new[name] = host.gateway(_up_to_date(host, gateway), reached, [])
    return new


def _one_entry(host: ServerList, entries: Json, servers: Servers, moves: Sequence[Move]) -> Json:
    gone = {move.name for move in moves}
    left = {name: entry for name, entry in entries.items() if name not in gone}
    offered = [name for name, server in servers.items() if server.is_offered_to(host.name)]
    own = [name for name in offered if host.origin in servers[name].origins]
    shared = shared_with(host, left, servers)

    entry = host.gateways(entries).get(ENTRY)
    pinned = launcher.option(entry, "--server") if entry else []
    if entry is None:
        entry = host.launching({}, [launcher.program(), "--mode", host.mode])
        entry |= host.approval(moves[0].entry) if moves else {}
    # What the host runs without asking must not come to include a server that is added later.
    limited = host.never_asks(entry) and (bool(pinned) or ENTRY not in entries)
    allowed = own + [name for name in shared if name in pinned or not limited]
    if limited or len(allowed) < len(offered):
        # With no server named, the gateway would offer them all.
        pinned = [name for name in pinned if name in allowed]
        pinned += [name for name in allowed if name not in pinned]
        if not pinned:
            return {name: each for name, each in left.items() if name != ENTRY}
    else:
        pinned = []
    if not allowed:
        return {name: each for name, each in left.items() if name not in host.gateways(left)}

    line = launcher.command_line(_up_to_date(host, entry))
    line = launcher.with_option(line, "--host", [host.name])
    entry = host.launching(entry, launcher.with_option(line, "--server", pinned))
    reached = [servers[name] for name in allowed]
    return left | {ENTRY: host.gateway(entry, reached, [move.entry for move in moves])}


def _up_to_date(host: ServerList, entry: Json) -> Json:
    """`entry` with the present folders, and the gateway's path unless the user wraps it."""
    first, *rest = launcher.command_line(entry)
    program = launcher.program() if launcher.runs_gateway({"command": first}) else first
    return host.launching(entry, launcher.with_folders([program, *rest]))
