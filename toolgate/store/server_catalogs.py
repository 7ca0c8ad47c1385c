"""What each server offered when it last ran, so that listing never has to start it.

What a server offers may depend on the folder and the client, so each pair has a catalog of its own.
A server's main catalog holds the tools of them all. Commands read it, and a session starts from it
until it has its own.
"""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from toolgate.core.servers import Endpoint, digest
from toolgate.core.tools.naming import distinct, with_server_aliases
from toolgate.core.tools.tool import Json, Tool
from toolgate.store import baselines, files, paths, tool_files
from toolgate.store.tool_files import VERSION, LazyTool, read_cached

MAX_CATALOGS = 64  # of one server that are kept; the oldest go first


class Circumstances(msgspec.Struct, frozen=True):
    """The circumstances in which a server was listed, as digests of what its lists depend on."""

    launch: int = 0  # its definition with the variables filled in, and its working folder
    folder: int = 0  # the session's
    client: int = 0  # the client's capabilities, and whether it is stateless
    program: int = 0  # the files of its executable and its script
    inherited: int = 0  # the variables that it inherits

    @property
    def place(self) -> str:
        """Sessions that have this in common may see each other's prompts and resources."""
        return f"{digest(self.launch, self.folder):08x}"

    @property
    def slot(self) -> str:
        """Sessions that have this in common share a catalog."""
        return f"{self.place}-{self.client:08x}"


class CachedTools(msgspec.Struct, frozen=True):
    """A server's cached tools: the part of its catalog that every command reads."""

    fingerprint: int  # of the definition that it was made with
    tools: list[Tool]
    version: int = VERSION
    lost: dict[str, str] = {}  # why tools were left out, by the server's names for them


class LazyCachedTools(CachedTools, frozen=True):
    """The same, for a command that has little use for the schemas."""

    tools: list[LazyTool]  # type: ignore[assignment]


class ServerCatalog(CachedTools, frozen=True):
    """All that a server offered in one set of circumstances."""

    circumstances: Circumstances = msgspec.field(default=Circumstances(), name="setting")
    is_settled: bool = False  # False if the server may have been about to announce more tools
    lifetimes: dict[str, float] = {}  # the seconds that each kind of list holds, if the server said
    protocol: str = ""  # the version that it chose when it was last offered the newest
    capabilities: Json = {}
    instructions: str | None = ""  # None if it has some, but not those for these circumstances
    prompts: list[Json] = []
    resources: list[Json] = []
    templates: list[Json] = []


class _Losses(msgspec.Struct):
    """One field of a catalog, which is much quicker to read than its tools."""

    lost: dict[str, str] = {}
    version: int = VERSION


class _Failure(msgspec.Struct):
    fingerprint: int
    text: str
    version: int = VERSION


C = TypeVar("C", bound=CachedTools)


def read_catalog(endpoint: Endpoint, kind: type[C]) -> C | None:
    """Read a server's main catalog."""
    return read_cached(catalog_file(endpoint), kind)


def lost_tools(endpoint: Endpoint) -> dict[str, str]:
    """Return the tools that are left out for a faulty definition, each with the reason."""
    catalog = read_cached(catalog_file(endpoint), _Losses)
    return catalog.lost if catalog else {}


def catalog_for(endpoint: Endpoint, circumstances: Circumstances) -> ServerCatalog | None:
    """Read the catalog that a session starts from: its own, or else the closest one.

    What may be private to another folder or launch is removed from a borrowed catalog.
    """
    if own := read_cached(_own_file(endpoint, circumstances), ServerCatalog):
        return own
    for path in [
        *_newest_first(_own_folder(endpoint), circumstances.place),
        catalog_file(endpoint),
    ]:
        if nearest := read_cached(path, ServerCatalog):
            if nearest.circumstances.place != circumstances.place:
                nearest = replace(nearest, prompts=[], resources=[], templates=[])
            if nearest.circumstances.launch != circumstances.launch and nearest.instructions:
                nearest = replace(nearest, instructions=None)
            return nearest
    return None


def listed_at(endpoint: Endpoint, circumstances: Circumstances) -> float:
    """When the catalog for these circumstances was last written. Zero if there is none."""
    try:
        return os.path.getmtime(_own_file(endpoint, circumstances))
    except OSError:
        return 0


def save_catalog(endpoint: Endpoint, catalog: ServerCatalog | None) -> None:
    """Replace all that is cached of a server. None forgets it."""
    with files.locked(catalog_file(endpoint)):
        _write_catalogs(endpoint, catalog, catalog, keep=0)


def update_catalog(endpoint: Endpoint, catalog: ServerCatalog) -> None:
    """Save what one session found, and keep what other sessions found."""
    with files.locked(catalog_file(endpoint)):
        main = read_catalog(endpoint, ServerCatalog)
        if main is None or main.fingerprint != catalog.fingerprint:
            _write_catalogs(endpoint, catalog, catalog, keep=0)
            return
        tools = {tool.remote_name: tool for tool in (*main.tools, *catalog.tools)}
        gone = _withdrawn(endpoint, catalog) | catalog.lost.keys()
        merged = [tools[name] for name in sorted(tools) if name not in gone]
        _write_catalogs(endpoint, catalog, replace(catalog, tools=merged), keep=MAX_CATALOGS - 1)


def read_failure(endpoint: Endpoint) -> str:
    """Read why the server, as it is now defined, last failed. Empty if it has started since."""
    failure = read_cached(_failure_file(endpoint), _Failure)
    return failure.text if failure and failure.fingerprint == endpoint.fingerprint else ""


def save_failure(endpoint: Endpoint, text: str | None) -> None:
    failure = _Failure(endpoint.fingerprint, text) if text else None
    tool_files.write(_failure_file(endpoint), failure, of_server=True)


def tools_of(catalogs: Iterable[tuple[Endpoint, CachedTools | None]]) -> list[Tool]:
    """Join the catalogs' tools under distinct names, and mark those that `exclude` holds."""
    tools: list[Tool] = []
    for endpoint, catalog in catalogs:
        server, listed = endpoint.server, catalog.tools if catalog else []
        if server.exclude:
            listed = [replace(tool, excluded=server.excludes(tool.remote_name)) for tool in listed]
        if server.origins:
            listed = [with_server_aliases(tool, server.origins.values()) for tool in listed]
        tools += listed
    return distinct(tools)


def catalog_stamps() -> dict[str, files.Stamp]:
    """Return the stamp of each server's main catalog, by file name."""
    folder = _folder()
    try:
        return {name: files.stamp(folder / name) for name in os.listdir(folder) if name[0] != "."}
    except OSError:
        return {}


def catalog_file(endpoint: Endpoint) -> Path:
    return _folder() / f"{endpoint.file_name}.json"


def _withdrawn(endpoint: Endpoint, catalog: ServerCatalog) -> set[str]:
    """Return the tools that a server no longer has in this folder, nor in another that is known."""
    now, folder = catalog.circumstances, _own_folder(endpoint)

    def names(place: str, counts: Callable[[Circumstances], bool]) -> set[str]:
        cached = filter(
            None, (read_cached(path, ServerCatalog) for path in _newest_first(folder, place))
        )
        return {t.remote_name for each in cached if counts(each.circumstances) for t in each.tools}

    gone = names(now.place, lambda old: old.slot == now.slot or old.program != now.program)
    gone -= {tool.remote_name for tool in catalog.tools}
    return gone and gone - names("", lambda it: it.place != now.place and it.program == now.program)


def _write_catalogs(
    endpoint: Endpoint, own: ServerCatalog | None, main: ServerCatalog | None, keep: int
) -> None:
    """Write a session's own catalog and the main one, and keep only `keep` of the others.

    The main catalog is written last, because running gateways watch it.
    """
    _note_changes(endpoint, main)
    folder = _own_folder(endpoint)
    changes: dict[Path, ServerCatalog | None] = dict.fromkeys(_newest_first(folder)[keep:])
    files.remove_drafts(folder)
    if own:
        changes[_own_file(endpoint, own.circumstances)] = own
    for path, catalog in (changes | {catalog_file(endpoint): main}).items():
        tool_files.write(path, catalog, of_server=True)


def _note_changes(endpoint: Endpoint, main: CachedTools | None) -> None:
    if endpoint.lender:
        return  # its tools belong to the baseline of its host
    if main is None:
        baselines.forget(baselines.Origin("server", endpoint.label))
    else:
        cached = read_catalog(endpoint, CachedTools)
        baselines.note_server(endpoint.label, main.tools, cached.tools if cached else ())


def _newest_first(folder: Path, place: str = "") -> list[Path]:
    with suppress(OSError):
        names = [name for name in os.listdir(folder) if name.startswith(place) and name[0] != "."]
        return sorted((folder / name for name in names), key=os.path.getmtime, reverse=True)
    return []


def _own_file(endpoint: Endpoint, circumstances: Circumstances) -> Path:
    return _own_folder(endpoint) / f"{circumstances.slot}.json"


def _own_folder(endpoint: Endpoint) -> Path:
    return paths.cache_dir() / "settings" / endpoint.file_name


def _failure_file(endpoint: Endpoint) -> Path:
    return paths.cache_dir() / "failures" / f"{endpoint.file_name}.json"


def _folder() -> Path:
    return paths.cache_dir() / "servers"
