"""`connect` for a host with MCP servers.

The backup is written first, then servers.toml, and the host's file last and whole. So wherever
this stops, the host has either its own servers or a gateway that has them.
"""

from collections import Counter

from toolgate.core.errors import ToolgateError
from toolgate.core.text import count, some
from toolgate.core.tools.tool import Json
from toolgate.hosts import backups
from toolgate.hosts.host_file import HostFile, change_file
from toolgate.hosts.launcher import ENTRY
from toolgate.hosts.mcp_host import McpHost
from toolgate.hosts.moves import Move, Moves, failure
from toolgate.hosts.preview import host_diff, servers_diff, tokens_line
from toolgate.hosts.rules import HostRules
from toolgate.hosts.wiring import TWIN, homes, twins, wired
from toolgate.store import paths
from toolgate.store.servers import Servers, change_servers, read_servers
from toolgate.store.workspace import Workspace


def connect(host: McpHost, dry_run: bool) -> list[str]:
    if not host.found():
        where = paths.shown(host.file())
        raise ToolgateError(f"{host.title} is not on PATH, and there is no {where}.")
    gate = Workspace().policy().rules
    first, before = HostFile(host), read_servers()
    first.check_servers_file()
    rules = host.rules(first.document, first.path)
    if obstacle := rules.obstacle() or _obstacle(first, before):
        raise ToolgateError(f"Can't connect {host.title}: {obstacle}. Nothing was changed.")

    moves = planned(first, rules, before)

    def change(file: HostFile) -> tuple[Json, Json, Servers]:
        if any(file.entries.get(name) != move.entry for name, move in moves.going.items()):
            raise ToolgateError(f"{paths.shown(file.path)} changed meanwhile. Run this again.")
        going = list(moves.going.values())
        servers = moves.placed(read_servers(), host.origin)
        entries = wired(host, file.entries, servers, going)
        data = file.data if entries == file.entries else file.holding(entries)
        if data is not None and data != file.data and not dry_run:
            _commit(file, data, moves)
        return file.entries, entries, servers

    old, new, servers = change_file(host, change, dry_run)
    going, would = list(moves.going.values()), "Would " if dry_run else ""
    lines = [_moved_line(move, before, dry_run) for move in going]
    lines += [f"{name} stays: {reason}." for name, reason in moves.staying.items()]
    lines += [f"{n} stays: it belongs to {paths.shown(path)}." for n, path in rules.elsewhere()]
    had, has = (host.reached(host.gateways(each).values(), servers) for each in (old, new))
    if added := [name for name in has if name not in {*had, *(m.known_as for m in going)}]:
        verb = f"{would}offer" if dry_run else "Offered"
        lines.append(f"{verb} these from servers.toml too: {some(added, 20)}.")
    lines += [f"{name} is not offered: {TWIN}." for name in twins(host, new, servers)]
    if dropped := [name for name in host.gateways(old) if name not in new]:
        verb = f"{would}remove" if dry_run else "Removed"
        lines.append(f"{verb} the entries whose servers are gone: {some(dropped, 20)}.")
    if new == old:
        state = "already connected" if host.gateways(new) else "not connected: no server to gate"
        return [*lines, f"{host.title} is {state}. Nothing was changed."]
    listed = {move.known_as: move.tools for move in going}
    own = {name: servers[name] for name in has if host.origin in servers[name].origins}
    lines += tokens_line(host, gate, own, listed)
    if dry_run:
        return [*lines, *host_diff(host, old, new), *servers_diff(before, servers)]
    copy = backups.copy_file(host)
    kept = f" The old file is kept as {paths.shown(copy)}." if copy.exists() else ""
    return [*lines, f"Connected {host.title}; restart it if it is running.{kept}"]


def planned(file: HostFile, rules: HostRules[McpHost], servers: Servers) -> Moves:
    """Which of the host's own servers can move. It starts them, and writes nothing."""
    moves = Moves(rules, file.entries)
    moves.list_tools(servers)
    for move in list(moves.going.values()):
        if move.found and move.found.error:
            moves.stay(move.name, failure(move.found))
    moves.carry_rules(servers)
    if file.host.mode != "host":
        _match_approval(file, moves)
    return moves


def _commit(file: HostFile, data: bytes, moves: Moves) -> None:
    host, backup = file.host, backups.read_backup(file.host)
    backup.record(file.data, data)
    backup.originals |= {n: backups.Original(m.entry, m.server) for n, m in moves.going.items()}
    backups.save_backup(host, backup, file.data)
    before = read_servers()
    change_servers(lambda servers: moves.placed(servers, host.origin))
    try:
        moves.save_catalogs()
        file.save(data)
    except ToolgateError:
        names = {move.known_as for move in moves.going.values()}
        change_servers(
            lambda now: {
                n: before.get(n, s) for n, s in now.items() if n in before or n not in names
            }
        )
        raise


def _obstacle(file: HostFile, servers: Servers) -> str:
    host = file.host
    if host.mode == "host":
        return ""
    if ENTRY in file.entries and not host.gateways(file.entries):
        return f'{paths.shown(file.path)} has another server named "{ENTRY}"; rename it'
    # One home's gateway could not tell the other's servers from its own.
    for server in servers.values():
        if other := next((each for each in homes(host, server) if each != host.origin), None):
            where = other.partition(" ")[2] or "its usual folder"
            return f"it is connected with its settings in {where}; disconnect that first"
    return ""


def _match_approval(file: HostFile, moves: Moves) -> None:
    """One entry has one setting for when to ask, so only servers that agree on it can share it."""
    host, going = file.host, list(moves.going.values())
    weights: Counter[str] = Counter()
    for move in going:
        weights[_approval(host, move.entry)] += sum(tool.tokens or 0 for tool in move.tools)
    if gateway := host.gateways(file.entries).get(ENTRY):
        common = _approval(host, gateway)
    else:
        common = max(sorted(weights), key=weights.__getitem__, default="")
    for move in going:
        if (own := _approval(host, move.entry)) != common:
            theirs = f"the gateway's entry has {common or 'the default'}"
            moves.stay(move.name, f"it has {own or 'the default approval'}, and {theirs}")


def _approval(host: McpHost, entry: Json) -> str:
    return ", ".join(f"{k} = {str(v).lower()}" for k, v in host.approval(entry).items())


def _moved_line(move: Move, before: Servers, dry_run: bool) -> str:
    tools = move.tools
    excluded = sum(move.server.excludes(tool.remote_name) for tool in tools)
    line = f"{'Would move' if dry_run else 'Moved'} {move.name}: {count(len(tools), 'tool')}"
    line += f", {excluded:,} of them excluded as before" if excluded else ""
    if move.known_as in before:
        return f"{line}. It is the same as {move.known_as} in servers.toml."
    if move.known_as == move.name:
        return f"{line}."
    apart = f", so rules for {move.name} don't apply to it" if move.name in before else ""
    return f"{line}. Its name is {move.known_as}{apart}."
