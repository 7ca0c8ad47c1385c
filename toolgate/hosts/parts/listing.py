"""Listing the servers that a host runs itself. A model request carries no annotations."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from toolgate.core.hosted import Spell, hosted_tool, usual_name
from toolgate.core.servers import Server, safe_name
from toolgate.core.text import one_line
from toolgate.core.tools.naming import distinct
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.files.gateway_line import runs_gateway
from toolgate.hosts.parts.endpoint import Replay
from toolgate.hosts.parts.servers import CannotRun, is_disabled, supplied
from toolgate.hosts.plans import Step
from toolgate.hosts.snapshot import Snapshot
from toolgate.upstream.discovery import Found, discover


class OwnServer(Struct, frozen=True):
    """A server in a host's own config."""

    name: str  # as the user gave it
    server: Server
    label: str  # what the host calls it, with its plugin's prefix
    spell: Spell
    plugin: str = ""
    in_project: bool = False
    place: str = ""  # where the project defines a server of this name, if it does


class Listing(Struct, frozen=True):
    """What a host's own server answered."""

    own: OwnServer
    found: Found

    @property
    def replay(self) -> Replay:
        catalog = self.found.catalog
        tools = (t for t in self.found.tools if not self.own.server.excludes(t.remote_name))
        definitions = [tool.definition() | {"name": tool.remote_name} for tool in tools]
        if catalog is None:
            return Replay(definitions)
        return Replay(definitions, "resources" in catalog.capabilities, catalog.instructions or "")

    @property
    def tools(self) -> list[Tool]:
        own = self.own
        tools = [
            hosted_tool(own.name, each, usual_name(own.spell, own.label, each["name"]), own.plugin)
            for each in self.replay.definitions
        ]
        if own.in_project and own.place:
            tools = [replace(tool, marks={own.place: tool.safe_by_default}) for tool in tools]
        return distinct(tools)


def own_servers(
    host: Snapshot,
    entries: Json,
    plugin: str = "",
    project: Path | None = None,
    variables: Mapping[str, str] | None = None,
) -> Iterator[OwnServer]:
    """Find the servers that toolgate can list among a file's entries."""
    form = host.spec.servers
    assert form
    given = form.supplies(host) | dict(variables or {})
    spell, places = host.spec.spell, host.spec.project_servers(host, project or host.cwd)
    for name, entry in entries.items():
        if isinstance(entry, dict) and not (is_disabled(entry) or runs_gateway(entry)):
            with suppress(CannotRun):  # its tools become known when a session meets them
                server = supplied(form.with_timeouts(form.read(entry), entry), given)
                if server.command and project:
                    server = replace(server, cwd=str(project / Path(server.cwd).expanduser()))
                if server.command or server.url:
                    place = places.get(name, "")
                    yield OwnServer(name, server, name, spell, plugin, bool(project), place)


def list_servers(servers: Sequence[OwnServer]) -> list[Listing]:
    """Start and list all servers at once, and stop them again. Nothing is written."""
    named: dict[str, Server] = {}
    for at, own in enumerate(servers):
        name = safe_name(own.name)[:55]
        named[f"{name}-{at}" if name in named else name] = own.server
    found = discover(named, save=False) if named else []
    return [Listing(*pair) for pair in zip(servers, found, strict=True)]


def failure_steps(listings: Sequence[Listing]) -> list[Step]:
    """Return a step for each server that could not be listed, which tells the user why."""
    failed = (each for each in listings if each.found.error)
    return [Step("unlisted", each.own.name, reason=failure(each.found)) for each in failed]


def failure(found: Found) -> str:
    if found.needs_login:
        return "it needs a login"
    error = found.error.removeprefix(f"Server {found.endpoint.label} ")
    return f"its tools can't be listed ({one_line(error, 300).rstrip('.')})"
