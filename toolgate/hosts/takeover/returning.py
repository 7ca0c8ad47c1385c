"""The plans that give a host back the servers that were moved behind the gateway.

The host's file is written first, so wherever this stops the host works, and a second run finishes.
"""

from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from toolgate.core.servers import Endpoint, Server
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.files.documents import Document
from toolgate.hosts.files.patches import patch_between, reverted
from toolgate.hosts.files.values import table_at
from toolgate.hosts.parts.permissions import HostRules
from toolgate.hosts.parts.servers import LAUNCH_KEYS, ServerList
from toolgate.hosts.plans import Plan, Step
from toolgate.hosts.takeover import backups, launcher
from toolgate.hosts.takeover.backups import Original
from toolgate.hosts.takeover.entries import Stays, exclusion, own_reference, same_launch
from toolgate.hosts.takeover.host_file import HostFile, ServersFile
from toolgate.hosts.takeover.origins import adopted, released
from toolgate.hosts.takeover.wiring import wired
from toolgate.store import paths
from toolgate.store.server_catalogs import ToolList, read_catalog
from toolgate.store.servers import Servers


class Return:
    """Plans the return of moved servers to one host."""

    def __init__(self, file: HostFile, rules: HostRules[ServerList]) -> None:
        self.file, self.host, self.rules = file, file.host, rules
        self.backup, self.stored = backups.read_backup(file.host), ServersFile()
        self.servers = adopted(file.host, self.stored.servers)
        self.own = {n: each for n, each in self.servers.items() if file.host.origin in each.origins}
        self.gateways = file.host.gateways(file.entries)
        self.entries = dict(file.entries)
        self.returned: list[str] = []  # by their names in the host
        self.whole: set[str] = set()  # those that lose nothing, by their names in servers.toml
        self.notes: list[Step] = []

    def of_all(self) -> Plan:
        """For `disconnect`: every server goes back, and the gateway goes."""
        host, file = self.host, self.file
        originals = self.backup.originals
        if not (self.own or self.gateways or originals):
            return Plan([], backups.dropping(host))
        if not (self.own or backups.has_backup(host.origin)):
            file.check_data_folder()
        self._put_all_back(self.own)
        if not self.own:
            # servers.toml was lost or replaced, so the backup has the last copies.
            free = (n for n in originals if n not in file.entries or n in self.gateways)
            self.returned += [name for name in free if name not in self.backup.removed]
            self.entries |= {name: originals[name].entry for name in self.returned}
        entries = self._without_gateways()
        data = self._restored(entries).data

        steps = self._steps()
        reached = host.reached(self.gateways.values(), self.servers)
        if only_ours := [n for n in {**self.own, **dict.fromkeys(reached)} if n not in self.whole]:
            steps.append(Step("keep", names=tuple(only_ours)))
        writes = []
        if lost := {
            name: each.entry
            for name, each in originals.items()
            if name not in self.returned and entries.get(name) != each.entry
        }:
            writes.append(backups.shelving(host, lost))
            steps.append(Step("lost", paths.shown(writes[0].path), tuple(lost)))
        kept = data if data or (self.backup.had_file and file.data is not None) else None
        writes += [file.writing(kept, entries), self.stored.writing(self._released(self.own))]
        return Plan(steps, writes + backups.dropping(host))

    def of_some(self, keeps: Callable[[str, Server], str]) -> Plan:
        """For `connect`: return the servers that the host can now gate just as well in place.

        `keeps` gives the reason why a server has to stay behind the gateway, if it has to.
        """
        host, file, backup = self.host, self.file, self.backup
        trial = Return(file, self.rules)
        trial._put_all_back(self.own)
        lossy = f"{host.title} can't take all that servers.toml says about it"
        staying = {
            name: why
            for name, server in self.own.items()
            if server.origins[host.origin] in trial.returned
            and (why := keeps(name, server) or lossy * (name not in trial.whole))
        }
        going = {name: server for name, server in self.own.items() if name not in staying}
        self._put_all_back(going)
        steps = self._steps() + [Step("behind", n, reason=why) for n, why in staying.items()]
        if not going:
            return Plan(steps)

        servers, bare = self._released(going), self._without_gateways()
        restored = self._restored(bare)
        had = host.reached(self.gateways.values(), servers)
        entries = wired(host, self.entries, servers) if set(had) - going.keys() else bare
        data = (
            restored
            if entries == bare
            else restored.holding(restored.content | {host.key: entries})
        ).data or b""
        writes = [file.writing(data, entries), self.stored.writing(servers)]
        backup.originals = {n: each for n, each in backup.originals.items() if n not in bare}
        if entries == bare and not backup.originals:
            return Plan(steps, writes + backups.dropping(host))
        if not staying:
            backup.patches = [patch_between(restored.data or b"", data)] * (entries != bare)
        return Plan(steps, writes + backups.saving(host, backup, None))

    def _put_all_back(self, servers: Servers) -> None:
        # Where a name was used again, the later server has it.
        names = {each.origins[self.host.origin]: known_as for known_as, each in servers.items()}
        for name, known_as in names.items():
            self._put_back(name, known_as, servers[known_as])

    def _without_gateways(self) -> Json:
        return {n: each for n, each in self.entries.items() if each is not self.gateways.get(n)}

    def _restored(self, entries: Json) -> Document:
        """The file with these entries, in its original bytes where those say the same."""
        return self.file.with_entries(entries, reverted(self.file.data or b"", self.backup.patches))

    def _steps(self) -> list[Step]:
        return [Step("return", names=tuple(self.returned))] * bool(self.returned) + self.notes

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
            if name not in self.entries and name in self.backup.originals:
                return
            gateway = self.gateways.get(name, {})
        catalog = read_catalog(Endpoint(known_as, "", server), ToolList)
        tools = catalog.tools if catalog else []
        if host.mode == "list":  # only there does the host know the tools by their names
            server = _with_denials(host, server, tools, gateway)
        if name in self.entries and name not in self.gateways:
            trouble = Step("taken", name)
        else:
            trouble = Step("partial", name)
            self.entries[name] = _entry_now(host, server, tools, original, gateway)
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
            edited = not original or original.server.exclude != server.exclude
            excludes = (read.exclude, self.rules.exclusions(name, read, tools)) if edited else ()
            if edited and server.exclude not in excludes:
                return False
            limit = self.host.patient(read, self.entries[name]).timeout
            return same_launch(read, server) and (server.timeout or 0) <= (limit or 0)
        return False

    def _released(self, returned: Servers) -> Servers:
        """servers.toml without what was only there for this host."""
        kept = {n: released(self.host, s) if n in returned else s for n, s in self.servers.items()}
        return {n: each for n, each in kept.items() if each.hosts != () or n not in self.whole}


def _with_denials(host: ServerList, server: Server, tools: list[Tool], gateway: Json) -> Server:
    """`server` without the tools that the user has denied in the gateway's entry."""
    with suppress(Stays):
        denies = host.read(gateway).excludes
        denied = exclusion(None, [tool.remote_name for tool in tools if denies(tool.name)])
        return replace(server, exclude=server.exclude + denied)
    return server


def _entry_now(
    host: ServerList, server: Server, tools: list[Tool], original: Original | None, gateway: Json
) -> Json:
    """The original entry, with the edits made since in servers.toml and in the gateway's entry."""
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
        # Those that only pass a variable on to the gateway were written by `connect`.
        env = {k: v for k, v in table_at(gateway, "env").items() if v != own_reference(k, "")}
        if server.command and env:
            entry["env"] = env | table_at(entry, "env")
    return entry
