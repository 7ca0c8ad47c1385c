"""Trial runs of a host whose servers may be behind the gateway."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from toolgate.core.servers import endpoints, escape
from toolgate.core.tools.built_in import Table
from toolgate.core.tools.tool import Json
from toolgate.hosts.parts.endpoint import Replay
from toolgate.hosts.parts.listing import OwnServer, list_servers
from toolgate.hosts.parts.servers import ServerList, is_disabled
from toolgate.hosts.parts.trial import Learner, Purpose
from toolgate.hosts.takeover import launcher
from toolgate.hosts.takeover.entries import Stays, supplied
from toolgate.store import paths
from toolgate.store.catalogs import served_tools
from toolgate.store.server_catalogs import ServerCatalog, read_catalog
from toolgate.store.servers import read_servers


class SettingsLearner(Learner):
    """The learner for a host whose servers may be behind the gateway.

    A trial without the gate gets those servers directly. A trial with it gets the gateway's tools.
    """

    server_list: ServerList

    def __init__(self, program: str | None, table: Table, setup: str) -> None:
        super().__init__(program)
        self.table, self.setup = table, setup

    def replays(self, purpose: Purpose) -> dict[str, Replay]:
        through_gateway = self._gateway() if purpose == "gated" else self._behind_gateway()
        return super().replays(purpose) | through_gateway

    def own_servers(
        self,
        entries: Json,
        plugin: str = "",
        folder: Path | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> Iterator[OwnServer]:
        """The servers among a file's entries. Those of a project come with its `folder`."""
        for name, entry in entries.items():
            if isinstance(entry, dict) and not (is_disabled(entry) or launcher.runs_gateway(entry)):
                with suppress(Stays):  # its tools become known when the hook meets them
                    server = supplied(self.server_list.read(entry), variables or {})
                    if server.command and folder:
                        server = replace(server, cwd=str(folder / Path(server.cwd).expanduser()))
                    if server.command or server.url:
                        yield OwnServer(name, server, name, self.prefix(name), plugin, bool(folder))

    def _behind_gateway(self) -> dict[str, Replay]:
        servers, host = read_servers(), self.server_list
        reached = {name: servers[name] for name in host.reached(host.running(), servers)}
        listed = {each.name: read_catalog(each, ServerCatalog) for each in endpoints(reached)}
        replays = {
            name: Replay([], bool(catalog and "resources" in catalog.capabilities))
            for name, catalog in listed.items()
        }
        for tool in served_tools(reached):
            if not tool.excluded:
                name = tool.name.removeprefix(f"{tool.server}__")
                replays[tool.server].definitions.append(tool.definition() | {"name": name})
        return replays

    def _gateway(self) -> dict[str, Replay]:
        """List the gateway's tools. A temporary state folder keeps that out of the statistics."""
        with TemporaryDirectory(prefix="toolgate-", ignore_cleanup_errors=True) as state:
            own = []
            for entry in self.server_list.running()[:1]:
                server = self.server_list.read(entry)
                # The entry's --folders would win over the variables.
                args = launcher.with_option(list(server.args), "--folders", [])
                folders = paths.variables() | {"XDG_STATE_HOME": state}
                env = server.env | {name: escape(folder) for name, folder in folders.items()}
                server = replace(server, args=tuple(args), env=env)
                own.append(OwnServer(launcher.ENTRY, server, launcher.ENTRY, ""))
            return {each.own.label: each.replay for each in list_servers(own)}
