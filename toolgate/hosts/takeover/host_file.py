"""A host's file of servers at one moment, and the writes that change it and servers.toml."""

from contextlib import suppress

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import servers_table
from toolgate.core.tools.tool import Json
from toolgate.hosts.files.documents import Document
from toolgate.hosts.parts.servers import ServerList
from toolgate.hosts.plans import Write
from toolgate.hosts.takeover import launcher
from toolgate.store import files, paths
from toolgate.store.servers import Servers, decode_servers, encode_servers
from toolgate.store.toml import MAX_BYTES


class HostFile(Document):
    """The file in which a host lists the user's servers."""

    def __init__(self, host: ServerList) -> None:
        path = host.file()
        super().__init__(path, files.read_bytes(path))
        self.host, self.entries = host, host.entries(self.content, path)

    def check_servers_file(self) -> None:
        """Raise if servers.toml is missing although the host names servers in it.

        That happens in a shell with another XDG_DATA_HOME, where all servers would seem to be
        removed.
        """
        gateways, servers = self.host.gateways(self.entries).values(), paths.servers_file()
        if not servers.exists() and any(launcher.option(each, "--server") for each in gateways):
            raise ToolgateError(
                f"{paths.shown(self.path)} names servers behind the gateway, but there is no"
                f" {paths.shown(servers)}. Check XDG_DATA_HOME, or remove those entries by hand."
            )

    def check_data_folder(self) -> None:
        """Raise if the gateway's entry does not say which data folder holds the host's servers."""
        gateways = self.host.gateways(self.entries).values()
        if not all(map(launcher.pinned_folders, gateways)):
            raise ToolgateError(
                f"{paths.shown(self.path)} runs the gateway, but {paths.shown(paths.data_dir())}"
                " has no record of that. Set XDG_DATA_HOME as it was for `connect`, or remove the"
                " gateway's entry by hand."
            )

    def with_entries(self, entries: Json, preferred: bytes | None = None) -> Document:
        """The file with these servers, and all else as it is. See `holding` for `preferred`."""
        key, rest = self.host.key, {k: v for k, v in self.content.items() if k != self.host.key}
        if preferred is not None and not entries:
            # Whether an empty table is there or left out makes no difference to the host.
            with suppress(ToolgateError):
                original = Document(self.path, preferred)
                if original.content == rest | {key: {}}:
                    return original
        if entries == self.entries:
            return self
        return self.holding(self.content | {key: entries} if entries else rest, preferred)

    def writing(self, data: bytes | None, entries: Json) -> Write:
        key, mode = self.host.key, files.PRIVATE if self.data is None else None
        return Write(self.path, self.data, data, mode, ({key: self.entries}, {key: entries}))


class ServersFile:
    """servers.toml at one moment."""

    def __init__(self) -> None:
        self._data = files.read_bytes(paths.servers_file(), MAX_BYTES)
        self.servers = decode_servers(self._data)

    def writing(self, servers: Servers) -> Write:
        data = encode_servers(self._data, self.servers, servers)
        tables = servers_table(self.servers), servers_table(servers)
        return Write(paths.servers_file(), self._data, data, files.PRIVATE, tables)
