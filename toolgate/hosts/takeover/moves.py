"""Which of a host's servers can go behind the gateway, and under what names."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count

from msgspec import Struct
from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.selectors import is_exception
from toolgate.core.servers import Endpoint, Server, check_servers, endpoints, safe_name
from toolgate.core.text import fold, one_line
from toolgate.core.tools.naming import distinct, server_tool, shortened
from toolgate.core.tools.tool import Json, Tool
from toolgate.gateway.surface import name_limit
from toolgate.hosts.parts.permissions import HostRules
from toolgate.hosts.parts.servers import ServerList
from toolgate.hosts.takeover import launcher
from toolgate.hosts.takeover.backups import read_backup
from toolgate.hosts.takeover.entries import Stays, same_launch, supplied
from toolgate.hosts.takeover.origins import released
from toolgate.store.server_catalogs import save_catalog
from toolgate.store.servers import Servers
from toolgate.upstream.discovery import Found, discover


class Move(Struct):
    """One of a host's servers that is about to move behind the gateway."""

    name: str  # in the host
    entry: Json
    server: Server
    known_as: str = ""  # in servers.toml
    found: Found | None = None

    @property
    def tools(self) -> list[Tool]:
        listed = self.found.tools if self.found else []
        definitions = (tool.definition() | {"name": tool.remote_name} for tool in listed)
        return [server_tool(self.known_as, definition) for definition in definitions]


class Moves:
    """A host's servers, sorted into those that can move and those that have to stay.

    Each check takes servers out of `going`, and gives the reason in `staying`.
    """

    def __init__(self, rules: HostRules[ServerList], entries: Json) -> None:
        self._host, self._rules = rules.host, rules
        self.going: dict[str, Move] = {}
        self.staying: dict[str, str] = {}
        for name, entry in entries.items():
            if not launcher.runs_gateway(entry):
                with self.trying(name):
                    self.going[name] = Move(name, entry, self._read(name, entry))

    @contextmanager
    def trying(self, name: str) -> Iterator[None]:
        try:
            yield
        except Stays as reason:
            self.stay(name, str(reason))

    def stay(self, name: str, reason: str) -> None:
        self.going.pop(name, None)
        self.staying[name] = reason

    def list_tools(self, servers: Servers) -> None:
        self.placed(servers)
        given = self._host.supplies()
        wanted = {move.known_as: supplied(move.server, given) for move in self.going.values()}
        answers = {found.endpoint.name: found for found in discover(wanted, save=False)}
        for move in self.going.values():
            move.found = answers[move.known_as]

    def carry_rules(self, servers: Servers) -> None:
        # This runs twice, because a server's exclusions decide its name, which rules may match.
        for _ in range(2):
            self.placed(servers)
            for move in list(self.going.values()):
                with self.trying(move.name):
                    tools = shortened(distinct(move.tools), name_limit(self._host.name))
                    exclude = self._rules.exclusions(move.name, self._host.read(move.entry), tools)
                    move.server = replace(move.server, exclude=exclude)

    def placed(self, servers: Servers, origin: str = "") -> Servers:
        """`servers` with those that are going, offered to the host that they came from."""
        host, servers = self._host, dict(servers)
        taken: set[str] = set()
        for move in self.going.values():
            self._supersede(move, servers)
            move.known_as = name = self._place(move, servers, taken)
            taken.add(name)
            hosts = () if self._rules.installed else None
            server = host.patient(
                servers.get(name) or replace(move.server, hosts=hosts), move.entry
            )
            if self._rules.installed and not server.is_offered_to(host.name):
                server = replace(server, hosts=(*(server.hosts or ()), host.name))
            if not self._rules.installed:  # the file's own host can only be offered what all are
                server = replace(server, hosts=None)
            if origin:
                server = replace(server, origins=server.origins | {origin: move.name})
            servers[name] = server
        return servers

    def save_catalogs(self) -> None:
        for move in self.going.values():
            if move.found and move.found.catalog:
                catalog = replace(move.found.catalog, tools=move.tools)
                save_catalog(Endpoint(move.known_as, "", move.server), catalog)

    def _read(self, name: str, entry: Json) -> Server:
        if not isinstance(entry, dict):
            raise Stays("it is not a server's entry")
        self._host.check(entry)
        server = self._host.read(entry)
        try:
            check_servers({"it": server})
        except ToolgateError as error:
            raise Stays(f"its entry is faulty: {str(error).partition(': ')[2][:-1]}") from None
        self._rules.check(name, server)
        return self._host.patient(server, entry)

    def _supersede(self, move: Move, servers: Servers) -> None:
        """A host's new definition of a name takes the place of the one that came from it before."""
        host = self._host
        for name, old in list(servers.items()) if self._rules.installed else ():
            if old.origins.get(host.origin) != move.name or _is_same(old, move.server):
                continue
            rest = released(host, old)
            if rest.origins:  # another host still has the old one
                servers[name] = rest
            else:
                # What the user has excluded in servers.toml since stays excluded.
                original = read_backup(host).originals.get(move.name)
                added = set(old.exclude) - set(original.server.exclude if original else ())
                kept = (e for e in old.exclude if e in added and e not in move.server.exclude)
                exclude = (*move.server.exclude, *(e for e in kept if not is_exception(e)))
                move.server = replace(move.server, exclude=exclude)
                servers[name] = replace(
                    move.server, description=old.description, hosts=old.hosts, origins=old.origins
                )

    def _place(self, move: Move, servers: Servers, taken: set[str]) -> str:
        """The name of the same server if there is one, and otherwise a free name."""
        own, origin = safe_name(move.name), self._host.origin
        same = [
            name
            for name, server in servers.items()
            if _is_same(server, move.server)
            and server.origins.get(origin, move.name) == move.name
            and name not in taken
        ]
        if same:
            return max(same, key=lambda name: (origin in servers[name].origins, name == own))
        used = {fold(each.label.replace(":", "_")) for each in endpoints(servers)}
        used |= {*map(fold, servers)}
        stem = f"{own[:50]}-{self._host.name}"
        names: Iterable[str] = chain([own, stem], (f"{stem}-{number}" for number in count(2)))
        return next(name for name in names if fold(name) not in used)


def _is_same(one: Server, other: Server) -> bool:
    return same_launch(one, other) and one.exclude == other.exclude


def failure(found: Found) -> str:
    if found.needs_login:
        return "it needs a login"
    error = found.error.removeprefix(f"Server {found.endpoint.label} ")
    return f"its tools can't be listed ({one_line(error, 300).rstrip('.')})"
