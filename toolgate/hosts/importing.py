"""`import` for an MCP config: of a host that toolgate knows, or of any other with `mcpServers`."""

import re
from itertools import chain, count
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import Endpoint, Server, endpoints, is_twin, safe_name, servers_table
from toolgate.core.text import fold
from toolgate.core.tools.naming import distinct
from toolgate.core.tools.tool import Json
from toolgate.hosts import registry
from toolgate.hosts.claude.servers import ClaudeServers
from toolgate.hosts.files.documents import Document, table_at
from toolgate.hosts.files.gateway_line import runs_gateway
from toolgate.hosts.parts import gateway
from toolgate.hosts.parts.borrowing import tools_as
from toolgate.hosts.parts.listing import OwnServer, failure, list_servers
from toolgate.hosts.parts.permissions import Permissions
from toolgate.hosts.parts.servers import (
    CannotRun,
    exclusion,
    from_references,
    supplied,
    text,
    texts,
)
from toolgate.hosts.plans import Plan, Step, Write
from toolgate.hosts.snapshot import Snapshot
from toolgate.store import paths
from toolgate.store.server_catalogs import save_catalog
from toolgate.store.servers import Servers, change_servers, read_servers
from toolgate.upstream.discovery import Found


class Imported(Struct, frozen=True):
    """What an import did, or would do."""

    plan: Plan
    only_for: str  # the title of the one host that the servers are offered to, if there is one


class OtherServers(ClaudeServers):
    """The servers in any other host's config: entries like Claude Code's, with a few more keys."""

    known_keys = ClaudeServers.known_keys + (
        " serverUrl transport transportType cwd disabledTools gallery version"
    )
    reference = r"\$\{(?:env:)?(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}"

    def claim(self, content: Json, path: Path) -> int:
        in_vs_code = bool(table_at(content, "mcp", "servers"))
        return 2 if in_vs_code else int(self.key in content or bool(table_at(content, "servers")))

    def read(self, entry: Json) -> Server:
        server = super().read({"url": entry.get("serverUrl")} | entry | {"type": None})
        cwd = from_references(Server(cwd=text(entry, "cwd")), self.reference).cwd
        server = replace(server, cwd=cwd, exclude=exclusion(None, texts(entry, "disabledTools")))
        own = r"\$\{(input:|config:|command:|file:|workspace[A-Z]|userHome|pathSeparator)[^}]*\}"
        if found := re.search(own, repr(server)):
            raise CannotRun(f"only its host can fill in {found[0]}")
        return server


def import_mcp_config(path: Path, data: bytes, dry_run: bool) -> Imported | None:
    """Import the servers of an MCP config, or return None if `data` is not one.

    A dry run starts no server, because the file may not be trustworthy.
    """
    document = _parsed(path, data)
    hosts = [host for host in registry.hosts() if host.spec.servers]
    source = document and _source(document, hosts)
    if not source:
        return None
    rules, entries = source
    host, skipped, found = rules.host, dict[str, str](), dict[str, Found]()
    servers: Servers = {}
    for name, entry in entries.items():
        try:
            if not runs_gateway(entry):
                servers[name] = rules.format.checked(entry)
                rules.check(name, servers[name])
        except CannotRun as reason:
            skipped[name] = str(reason)
    if not dry_run:
        given = rules.format.supplies(host) if rules.installed else {}
        own = [
            OwnServer(n, supplied(s, given), n, host.spec.spell)
            for n, s in servers.items()
            if n not in skipped
        ]
        found = {each.own.name: each.found for each in list_servers(own)}

    before = read_servers()
    after, steps = dict(before), []
    for name, server in ((n, each) for n, each in servers.items() if n not in skipped):
        listed = found[name].tools if name in found else []
        try:
            tools = distinct(tools_as(safe_name(name), listed))
            server = replace(server, exclude=rules.exclusions(name, server, tools))
            known_as = _add(after, name, server, rules, hosts)
        except CannotRun as reason:
            skipped[name] = str(reason)
            continue
        steps.append(
            _step(name, known_as, found.get(name), before.get(known_as) == after[known_as])
        )
        if name in found and (catalog := found[name].catalog):
            catalog = replace(catalog, tools=tools_as(known_as, listed))
            save_catalog(Endpoint(known_as, "", server), catalog)
    skipped |= {
        n: f"it belongs to {paths.shown(p)}" for n, p in rules.elsewhere() if n not in entries
    }
    steps += [Step("skip", name, reason=reason) for name, reason in skipped.items()]
    new = {name: server for name, server in after.items() if before.get(name) != server}
    changed = change_servers(lambda now: now | new, f"import {path.name}", dry_run)
    tables = servers_table(before), servers_table(after)
    writes = [Write(paths.servers_file(), None, b"", tables=tables)] if changed else []
    return Imported(Plan(steps, writes), host.title if rules.installed else "")


def _source(document: Document, hosts: list[Snapshot]) -> tuple[Permissions, Json] | None:
    """Tell whose file it is, and return the rules for its servers, and their entries."""
    like_claude = registry.spec("claude")
    assert like_claude.servers
    other = replace(
        like_claude, name="imported", servers=OtherServers(like_claude.servers.permissions)
    )
    content, path = document.content, document.path.absolute()
    host = max([Snapshot(other), *hosts], key=lambda h: gateway.format_of(h).claim(content, path))
    form = gateway.format_of(host)
    if not form.claim(content, path):
        return None
    if path.resolve() == form.file(host).resolve():
        content = host.shared(form.file(host)).own
    entries = content.get(form.key)
    if host.spec is other and entries is None:
        # VS Code has them under `servers` in mcp.json, and under `mcp.servers` in its settings.
        entries = content.get("servers") or table_at(content, "mcp", "servers")
    if not isinstance(entries or {}, dict):
        raise ToolgateError(f"{paths.shown(path)}: {form.key} is not a table of servers.")
    return form.permissions(host, content, path), form.listed(entries or {})


def _add(
    servers: Servers, name: str, server: Server, rules: Permissions, hosts: list[Snapshot]
) -> str:
    """Add a server, or offer the same one more widely, and return its name in `servers`."""
    own, host = safe_name(name), rules.host
    same = [
        known_as
        for known_as, each in servers.items()
        if is_twin(each, server) and (each.cwd, each.exclude) == (server.cwd, server.exclude)
    ]
    if same:
        known_as = own if own in same else same[0]
        server = servers[known_as]
    else:
        if not rules.installed:
            _check_is_new(server, servers, hosts)
        used = {fold(each.label.replace(":", "_")) for each in endpoints(servers)}
        used.update(map(fold, servers))
        stem = f"{own[:50]}-{host.name}"
        names = chain([own, stem], (f"{stem}-{number}" for number in count(2)))
        known_as = next(each for each in names if fold(each) not in used)
        server = replace(server, hosts=())
    if not rules.installed:  # the file's own host can only be offered what all are
        server = replace(server, hosts=None)
    elif not server.is_offered_to(host.name):
        server = replace(server, hosts=(*(server.hosts or ()), host.name))
    servers[known_as] = server
    return known_as


def _check_is_new(server: Server, servers: Servers, hosts: list[Snapshot]) -> None:
    """Raise if a server exists already under rules that a copy would get round."""
    places = {"servers.toml": list(servers.values())}
    for host in (each for each in hosts if gateway.running(each)):
        form = gateway.format_of(host)
        # The gateway never offers a second copy of a server that it borrows.
        staying = {n: e for n, e in form.entries(host).items() if n not in gateway.borrowed(host)}
        restricted = [each for each in gateway.own_definitions(host) if each.exclude]
        places[host.title] = [*gateway.own_definitions(host, staying), *restricted]
    for place, others in places.items():
        if any(is_twin(server, other) for other in others):
            raise CannotRun(f"{place} has it already, with rules of its own")


def _step(name: str, known_as: str, found: Found | None, is_present: bool) -> Step:
    if is_present:
        return Step("present", name, known_as=known_as)
    if found and found.needs_login:
        reason = f"it needs a login. Run `toolgate server login {known_as}`"
        return Step("import", name, known_as=known_as, reason=reason)
    if found and found.error:
        return Step("import", name, known_as=known_as, reason=failure(found))
    return Step("import", name, known_as=known_as, tools=len(found.tools) if found else None)


def _parsed(path: Path, data: bytes) -> Document | None:
    # A file that does not parse is an error only if it looks like a list of servers.
    is_json = bool(re.match(rb"\W*?[{/]", data))
    try:
        return Document(path, data, toml=not is_json)
    except ToolgateError:
        if re.search(rb'"(mcpServers|mcp|servers)"|mcp_servers', data):
            raise
        return None
