"""The plan that puts the gateway into a host's list of servers.

The backup is written first, then servers.toml, and the host's file last and whole. So wherever
this stops, the host has either its own servers or a gateway that has them.
"""

from collections import Counter

from toolgate.core.errors import ToolgateError
from toolgate.core.text import one_line, some
from toolgate.core.tools.tool import Json
from toolgate.hosts.parts.permissions import HostRules
from toolgate.hosts.parts.servers import ServerList
from toolgate.hosts.plans import Plan, Step
from toolgate.hosts.takeover import backups
from toolgate.hosts.takeover.entries import same_launch
from toolgate.hosts.takeover.host_file import HostFile, ServersFile
from toolgate.hosts.takeover.launcher import ENTRY
from toolgate.hosts.takeover.moves import Move, Moves, failure
from toolgate.hosts.takeover.origins import adopted, homes
from toolgate.hosts.takeover.wiring import TWIN, shared_with, twins, wired
from toolgate.store import paths
from toolgate.store.servers import Servers


def connection(file: HostFile, rules: HostRules[ServerList], moves: Moves | None) -> Plan:
    """The plan that replaces the moving servers with the gateway, and updates its entry."""
    host, stored = file.host, ServersFile()
    going = list(moves.going.values()) if moves else []
    if any(file.entries.get(move.name) != move.entry for move in going):
        raise ToolgateError(f"{paths.shown(file.path)} changed meanwhile. Run this again.")
    servers = adopted(host, stored.servers)
    servers = moves.placed(servers, host.origin) if moves else servers
    old, new = file.entries, wired(host, file.entries, servers, going)
    if not moves and host.gateways(new) and (why := obstacle(file, rules, servers)):
        return Plan([Step("withhold", n, reason=why) for n in shared_with(host, old, servers)])

    steps = [_moved(move, stored.servers) for move in going]
    if moves:
        steps += [Step("stay", name, reason=reason) for name, reason in moves.staying.items()]
        steps += [
            Step("stay", name, reason=f"it belongs to {paths.shown(path)}")
            for name, path in rules.elsewhere()
        ]
    had, has = (host.reached(host.gateways(each).values(), servers) for each in (old, new))
    if added := [name for name in has if name not in {*had, *(m.known_as for m in going)}]:
        steps.append(Step("offer", names=tuple(added)))
    steps += [Step("withhold", name, reason=TWIN) for name in twins(host, new, servers)]
    if dropped := [name for name in host.gateways(old) if name not in new]:
        steps.append(Step("drop", names=tuple(dropped)))
    if new == old:
        return Plan(steps, [stored.writing(servers)])

    data, backup = file.with_entries(new).data or b"", backups.read_backup(host)
    backup.record(file.data, data)
    backup.originals |= {move.name: backups.Original(move.entry, move.server) for move in going}
    backup.removed -= {move.name for move in going}
    if going:
        steps.append(Step("copy", paths.shown(backups.copy_file(host))))
    saved = backups.saving(host, backup, file.data)
    return Plan(steps, [*saved, stored.writing(servers), file.writing(data, new)])


def planned(file: HostFile, rules: HostRules[ServerList], servers: Servers) -> Moves:
    """Which of the host's own servers can move. It starts them, and writes nothing."""
    moves = Moves(rules, file.entries)
    moves.list_tools(servers)
    for move in list(moves.going.values()):
        if move.found and move.found.error:
            moves.stay(move.name, failure(move.found))
        elif move.found and move.found.unknown_capabilities:
            names = one_line(some(move.found.unknown_capabilities), 200)
            moves.stay(move.name, f"it declares {names}, which a shared gateway can't relay")
    moves.carry_rules(servers)
    _match_approval(file, moves)
    return moves


def obstacle(file: HostFile, rules: HostRules[ServerList], servers: Servers) -> str:
    """Why the host can't have the gateway, if it can't."""
    host, forbidden = file.host, rules.obstacle()
    if forbidden or host.mode == "host":
        return forbidden
    if ENTRY in file.entries and not host.gateways(file.entries):
        return f'{paths.shown(file.path)} has another server named "{ENTRY}"; rename it'
    # One home's gateway could not tell the other's servers from its own.
    for server in servers.values():
        if other := next((each for each in homes(host, server) if each != host.origin), None):
            where = other.partition(" ")[2] or "its usual folder"
            return f"it is connected with its settings in {where}; disconnect that first"
    return ""


def _match_approval(file: HostFile, moves: Moves) -> None:
    """Keep in the host each server that differs from the gateway in when the host asks first.

    The gateway's entry has a single such setting for all of its servers.
    """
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


def _approval(host: ServerList, entry: Json) -> str:
    return ", ".join(f"{k} = {str(v).lower()}" for k, v in host.approval(entry).items())


def _moved(move: Move, before: Servers) -> Step:
    tools = move.tools
    return Step(
        "move",
        move.name,
        tools=len(tools),
        excluded=sum(move.server.excludes(tool.remote_name) for tool in tools),
        known_as=move.known_as,
        shared=move.known_as in before and same_launch(before[move.known_as], move.server),
    )
