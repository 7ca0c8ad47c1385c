"""`import` for an MCP config: of a host that toolgate knows, or of any other with `mcpServers`."""

import re
from pathlib import Path

from msgspec import Struct

from toolgate.core.errors import ToolgateError
from toolgate.hosts import registry
from toolgate.hosts.files.documents import Document
from toolgate.hosts.other.servers import other_hosts
from toolgate.hosts.parts.gateway import Gateway
from toolgate.hosts.plans import Plan, Step
from toolgate.hosts.takeover.host_file import HostFile, ServersFile
from toolgate.hosts.takeover.moves import Move, Moves, failure
from toolgate.hosts.takeover.wiring import is_twin, own_servers
from toolgate.store import history, paths
from toolgate.store.servers import Servers, read_servers


class Imported(Struct, frozen=True):
    """What an import did, or would do."""

    plan: Plan
    only_for: str  # the title of the one host that the servers are offered to, if there is one


def import_mcp_config(path: Path, data: bytes, dry_run: bool) -> Imported | None:
    """Import the servers of an MCP config, or return None if `data` is not one.

    A dry run starts no server, because the file may not be trustworthy.
    """
    document = _parsed(path, data)
    if document is None:
        return None
    gateways = [g for host in registry.hosts() for g in host.integrations if isinstance(g, Gateway)]
    gateway = max([other_hosts(), *gateways], key=lambda g: g.servers.claim(document.content, path))
    host, before = gateway.servers, read_servers()
    if not host.claim(document.content, path):
        return None
    rules = gateway.rules_class()(host, document.content, path.absolute())
    moves = Moves(rules, host.entries(document.content, path))
    if not dry_run:
        moves.list_tools(before)
    moves.carry_rules(before)
    if not rules.installed:
        _leave_out_twins(moves, before, gateways)

    def make_plan() -> Plan:
        stored = ServersFile()
        after = moves.placed(stored.servers)
        steps = [_step(move, stored.servers, after) for move in moves.going.values()]
        steps += [Step("skip", name, reason=reason) for name, reason in moves.staying.items()]
        steps += [
            Step("skip", name, reason=f"it belongs to {paths.shown(where)}")
            for name, where in rules.elsewhere()
        ]
        return Plan(steps, [stored.writing(after)])

    with history.locked(dry_run):
        plan = make_plan()
        for write in () if dry_run else plan.changes:
            label = f"import {path.name}"
            history.commit(history.Step(label, write.before, write.after, "servers"))
    moves.save_catalogs()
    return Imported(plan, host.title if rules.installed else "")


def _step(move: Move, before: Servers, after: Servers) -> Step:
    found, known_as = move.found, move.known_as
    if before.get(known_as) == after[known_as]:
        return Step("present", move.name, known_as=known_as)
    if found and found.needs_login:
        reason = f"it needs a login. Run `toolgate server login {known_as}`"
        return Step("import", move.name, known_as=known_as, reason=reason)
    if found and found.error:
        return Step("import", move.name, known_as=known_as, reason=failure(found))
    return Step("import", move.name, known_as=known_as, tools=len(move.tools) if found else None)


def _leave_out_twins(moves: Moves, servers: Servers, gateways: list[Gateway]) -> None:
    """Skip the servers that exist already, since a copy would get round the first one's rules."""
    places = {"servers.toml": list(servers.values())}
    for host in (each.servers for each in gateways if each.installed()):
        places[host.title] = own_servers(host, HostFile(host).entries, servers)
    for move in [each for each in moves.going.values() if each.known_as not in servers]:
        for place, others in places.items():
            if any(is_twin(move.server, other) for other in others):
                moves.stay(move.name, f"{place} has it already, with rules of its own")


def _parsed(path: Path, data: bytes) -> Document | None:
    """A file that does not parse is an error only if it looks like a list of servers."""
    is_json = bool(re.match(rb"\W*?[{/]", data))
    try:
        return Document(path, data, toml=not is_json)
    except ToolgateError:
        if re.search(rb'"(mcpServers|mcp|servers)"|mcp_servers', data):
            raise
        return None
