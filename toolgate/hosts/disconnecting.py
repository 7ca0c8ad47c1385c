"""`disconnect` for a host with MCP servers.

The host's file is written first, so wherever this stops the host works, and a second run finishes.
"""

from contextlib import suppress

from msgspec.structs import replace

from toolgate.core.servers import Endpoint, Server, endpoints
from toolgate.core.text import fold, some
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts import backups, launcher
from toolgate.hosts.backups import Original
from toolgate.hosts.claude import LAUNCH_KEYS
from toolgate.hosts.entries import Stays, exclusion, same_launch, table_at
from toolgate.hosts.host_file import HostFile, change_file
from toolgate.hosts.mcp_host import McpHost
from toolgate.hosts.preview import host_diff, servers_diff
from toolgate.hosts.wiring import homes
from toolgate.store import paths
from toolgate.store.server_catalogs import ToolList, read_catalog, save_catalog
from toolgate.store.servers import Servers, change_servers, read_servers


def disconnect(host: McpHost, dry_run: bool) -> list[str]:
    return change_file(host, lambda file: _Return(file).run(dry_run), dry_run)


class _Return:
    """The servers on their way back to one host."""

    def __init__(self, file: HostFile) -> None:
        self.file, self.host = file, file.host
        self.backup, self.servers = backups.read_backup(file.host), read_servers()
        self.gateways = file.host.gateways(file.entries)
        self.entries = dict(file.entries)
        self.returned: list[str] = []  # by their names in the host
        self.whole: set[str] = set()  # those of which nothing is lost, by their names in our file
        self.notes: list[str] = []

    def run(self, dry_run: bool) -> list[str]:
        host, file = self.host, self.file
        own = {name: each for name, each in self.servers.items() if host.origin in each.origins}
        if not own and not self.gateways:
            return [f"{host.title} is not connected."]
        if not self.backup.originals:
            file.check_servers_file()
        # Where a name was used again, the later server has it.
        for name, known_as in {each.origins[host.origin]: n for n, each in own.items()}.items():
            self._put_back(name, known_as, own[known_as])
        if not paths.servers_file().exists():
            self.returned += [
                n for n in self.backup.originals if n not in file.entries or n in self.gateways
            ]
            self.entries |= {name: self.backup.originals[name].entry for name in self.returned}
        entries = {n: each for n, each in self.entries.items() if each is not self.gateways.get(n)}
        data = file.holding(entries, self.backup.reverted(file.data or b""))

        verb = "Would put" if dry_run else "Put"
        lines = [f"{verb} back: {some(self.returned, 20)}."] if self.returned else []
        lines += self.notes
        released = self._released(self.servers)
        reached = host.reached(self.gateways.values(), self.servers)
        if only_ours := [n for n in {**own, **dict.fromkeys(reached)} if n not in self.whole]:
            lines.append(f"Still in servers.toml: {some(only_ours, 20)}.")
        if dry_run:
            diffs = [*host_diff(host, file.entries, entries), *servers_diff(self.servers, released)]
            return lines + diffs

        file.save(data if data or (self.backup.had_file and file.data is not None) else None)
        change_servers(self._released)
        for endpoint in endpoints({n: s for n, s in self.servers.items() if n not in released}):
            save_catalog(endpoint, None)
        dropped = [name for name in self.backup.originals if name not in entries]
        backups.drop_backup(host, keep_copy=bool(dropped))
        if dropped:
            copy = paths.shown(backups.copy_file(host))
            lines.append(f"Removed since `connect`, and only in {copy}: {some(dropped, 20)}.")
        return [*lines, f"Disconnected {host.title}; restart it if it is running."]

    def _put_back(self, name: str, known_as: str, server: Server) -> None:
        host, original = self.host, self.backup.originals.get(name)
        if not server.is_offered_to(host.name):
            return
        gateway = self.gateways.get(launcher.ENTRY, {})
        if host.mode == "host":
            # The user may have renamed its entry since, or removed it.
            names = [
                n for n, e in self.gateways.items() if known_as in launcher.option(e, "--server")
            ]
            name = name if name in names else next(iter(names), name)
            if name not in self.entries:
                return
            gateway = self.gateways.get(name, {})
        catalog = read_catalog(Endpoint(known_as, "", server), ToolList)
        tools = catalog.tools if catalog else []
        if host.mode == "list":  # only there does the host know the tools by their names
            server = _with_denials(host, server, tools, gateway)
        if name in self.entries and name not in self.gateways:
            trouble = f"{host.title} has another {name} by now."
        else:
            trouble = f"{host.title} can't take all of {name}'s settings. Check its entry."
            self.entries[name] = _restored(host, server, tools, original, gateway)
            self.returned.append(name)
        if self._says_all(name, server, tools, original):
            self.whole.add(known_as)
        else:
            self.notes.append(trouble)

    def _says_all(
        self, name: str, server: Server, tools: list[Tool], original: Original | None
    ) -> bool:
        """Whether the host's entry and rules now hold all that servers.toml does."""
        with suppress(Stays):
            read = self.host.read(table_at(self.entries, name))
            if not original or original.server.exclude != server.exclude:
                rules = self.host.rules(self.file.document, self.file.path)
                if server.exclude not in (read.exclude, rules.exclusions(name, read, tools)):
                    return False
            limit = self.host.patient(read, self.entries[name]).timeout
            return same_launch(read, server) and (server.timeout or 0) <= (limit or 0)
        return False

    def _released(self, servers: Servers) -> Servers:
        """`servers` without what was only there for this host."""
        kept = {}
        for name, server in servers.items():
            if self.host.origin in server.origins:
                origins = {k: v for k, v in server.origins.items() if k != self.host.origin}
                server = replace(server, origins=origins)
                if server.hosts is not None and not homes(self.host, server):
                    hosts = tuple(each for each in server.hosts if fold(each) != self.host.name)
                    server = replace(server, hosts=hosts)
                if server.hosts == () and name in self.whole:
                    continue
            kept[name] = server
        return kept


def _with_denials(host: McpHost, server: Server, tools: list[Tool], gateway: Json) -> Server:
    """`server` without the tools that the user has denied in the gateway's entry."""
    with suppress(Stays):
        denies = host.read(gateway).excludes
        denied = exclusion(None, [tool.remote_name for tool in tools if denies(tool.name)])
        return replace(server, exclude=server.exclude + denied)
    return server


def _restored(
    host: McpHost, server: Server, tools: list[Tool], original: Original | None, gateway: Json
) -> Json:
    """The entry as it was, with the edits made since to the server and to its stand-in."""
    names = [tool.remote_name for tool in tools]
    entry = now = host.write(server, names)
    if original:
        then, entry = host.write(original.server, names), dict(original.entry)
        entry |= {key: value for key, value in now.items() if then.get(key) != value}
        for key in then.keys() - now.keys():
            entry.pop(key, None)
        if then.get("url") != now.get("url"):
            entry.pop("httpUrl", None)  # Gemini CLI's other spelling, which would win
        if gateway and host.approval(gateway) != (approved := host.approval(entry)):
            entry = {k: v for k, v in entry.items() if k not in approved} | host.approval(gateway)
    elif host.mode != "host":
        kept = {key: gateway[key] for key in (host.timeout[0], "required") if key in gateway}
        entry = now | host.approval(gateway) | kept
    if host.mode == "host":
        own = {key: value for key, value in gateway.items() if key not in LAUNCH_KEYS}
        entry = {key: value for key, value in entry.items() if key in (*LAUNCH_KEYS, *own)} | own
        if server.command and (env := table_at(gateway, "env")):
            entry["env"] = env | table_at(entry, "env")
    return entry
