"""`import` for an MCP config: of a host that toolgate knows, or of any other with `mcpServers`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from toolgate.core.errors import ToolgateError
from toolgate.core.text import count
from toolgate.core.tools.tool import Json
from toolgate.hosts import registry
from toolgate.hosts.claude import Claude
from toolgate.hosts.codex import Codex
from toolgate.hosts.entries import table_at
from toolgate.hosts.gemini import Gemini
from toolgate.hosts.mcp_host import McpHost
from toolgate.hosts.opencode import Opencode
from toolgate.hosts.other import OtherHost
from toolgate.store import paths
from toolgate.store.servers import Servers, change_servers, read_servers

if TYPE_CHECKING:
    from toolgate.hosts.moves import Moves

_GEMINI_KEYS = {"httpUrl", "trust", "includeTools", "excludeTools"}


def import_mcp_config(path: Path, data: bytes, dry_run: bool) -> list[str] | None:
    """None if `data` is no MCP config. A dry run starts no server: the file may be anyone's."""
    recognised = _recognise(path, data)
    if recognised is None:
        return None
    from toolgate.hosts.moves import Moves, failure
    from toolgate.hosts.preview import servers_diff

    host, document = recognised
    rules, before = host.rules(document, path.absolute()), read_servers()
    moves = Moves(rules, host.entries(document, path))
    if not dry_run:
        moves.list_tools(before)
    moves.carry_rules(before)
    if not rules.installed:
        _leave_out_twins(moves, before)
    change_servers(moves.placed, dry_run)
    if not dry_run:
        moves.save_catalogs()

    lines, after = [], moves.placed(before)
    for move in moves.going.values():
        name = move.name if move.name == move.known_as else f"{move.name} as {move.known_as}"
        if before.get(move.known_as) == after[move.known_as]:
            lines.append(f"Already there: {name}.")
        elif not move.found:
            lines.append(f"Would import {name}.")
        elif move.found.needs_login:
            lines.append(f"Imported {name}. Run `toolgate server login {move.known_as}`.")
        elif move.found.error:
            lines.append(f"Imported {name}, but {failure(move.found)}.")
        else:
            lines.append(f"Imported {name}: {count(len(move.tools), 'tool')}.")
    lines += [f"Left out {name}: {reason}." for name, reason in moves.staying.items()]
    lines += [f"Left out {n}: it belongs to {paths.shown(at)}." for n, at in rules.elsewhere()]
    if after != before:
        who = f"{host.title} only, as `hosts` says" if rules.installed else "every host"
        lines.append(f"In {paths.shown(paths.servers_file())}, they are offered to {who}.")
    return [
        *(lines or [f"{path} has no server to import."]),
        *servers_diff(before, after) * dry_run,
    ]


def _leave_out_twins(moves: "Moves", servers: Servers) -> None:
    """Offered to every host, a second copy would get round the rules that hold for the first."""
    from toolgate.hosts.host_file import HostFile
    from toolgate.hosts.wiring import is_twin, own_servers

    places = {"servers.toml": list(servers.values())}
    for host in registry.with_gateway():
        places[host.title] = own_servers(host, HostFile(host).entries, servers)
    for move in [each for each in moves.going.values() if each.known_as not in servers]:
        for place, others in places.items():
            if any(is_twin(move.server, other) for other in others):
                moves.stay(move.name, f"{place} has it already, with rules of its own")


def _recognise(path: Path, data: bytes) -> tuple[McpHost, Json] | None:
    if re.search(rb"(?m)^\W*mcp_servers\b", data) and not re.match(rb"\W*?[{/]", data):
        return Codex(), Codex().parse(data, path)
    try:
        document = Claude().parse(data, path)
    except ToolgateError:
        if re.search(rb'"(mcpServers|mcp|servers)"', data):
            raise
        return None
    if "mcpServers" in document or path.name == ".claude.json":
        keys = {
            key
            for name in table_at(document, "mcpServers")
            for key in table_at(document, "mcpServers", name)
        }
        rules = table_at(document, "tools") or table_at(document, "mcp")
        if keys & _GEMINI_KEYS or rules or path.name == "settings.json":
            return Gemini(), document
        return Claude() if path.name == Claude().file().name else OtherHost(), document
    if "mcp" in document:
        return Opencode(), document
    if table_at(document, "servers"):
        return OtherHost(), {"mcpServers": document["servers"]}
    return None
