"""The tools that hosts, imports and servers have reported."""

from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec

from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.merging import merged
from toolgate.core.servers import endpoints
from toolgate.core.tools.tool import CONNECTOR, Tool
from toolgate.store import baselines, files, paths
from toolgate.store.programs import exists
from toolgate.store.server_catalogs import (
    LazyToolList,
    ToolList,
    catalog_stamps,
    read_catalog,
    tools_of,
)
from toolgate.store.servers import Servers, read_servers

VERSION = 1
LIBRARY = "library"


class _Catalog(msgspec.Struct):
    version: int
    tools: list[Tool]


class Known(msgspec.Struct, frozen=True):
    """The known tools and the descriptions of their categories, from which a Policy is made."""

    tools: list[Tool]
    described: dict[str, str] = {}
    served: list[Tool] = []  # those of the servers behind the gateway


def known_tools(in_hosts: Iterable[Tool] = ()) -> Known:
    """The default names, the hosts' tools, and those of imports, programs and servers."""
    servers = read_servers()
    tools = [*map(Tool, defaults.NAMES), *_read(_imported_file()), *in_hosts]
    tools += [tool for program in programs() for tool in host_tools(program)]
    served = baselines.marked(served_tools(servers, LazyToolList), baselines.read_waiting())
    return Known(merged([*tools, *served]), described(servers), served)


def served_tools(servers: Servers, form: type[ToolList] = ToolList) -> list[Tool]:
    """The tools of the servers behind the gateway, as they were last listed."""
    return tools_of((each, read_catalog(each, form)) for each in endpoints(servers))


def described(servers: Servers) -> dict[str, str]:
    """Every server's category, whether or not its tools are known yet."""
    return {CONNECTOR + name: server.description for name, server in servers.items()}


def known_stamp() -> object:
    """Changes whenever `known_tools` may have."""
    sources = (_imported_file(), paths.servers_file(), *map(host_file, _hosts()))
    sources += (baselines.waiting_file(),)
    return [files.stamp(path) for path in sources], catalog_stamps()


def host_tools(host: str) -> list[Tool]:
    try:
        return _read(host_file(host))
    except ToolgateError:
        return []  # only a cache: the host reports again at its next start


def programs() -> list[str]:
    """The programs on the library that have reported tools and still exist, as hosts' names."""
    return [host for host in _hosts() if exists(host.removeprefix(f"{LIBRARY}-"))]


def save_host_tools(host: str, tools: list[Tool] | None) -> None:
    """Record what a host has, or with None forget it."""
    files.update(host_file(host), lambda _: None if tools is None else _encode(tools))


def change_host_tools(host: str, change: Callable[[list[Tool]], list[Tool]]) -> None:
    """One locked read-change-write, since a host may run in several folders at once."""
    files.update(host_file(host), lambda _: _encode(change(host_tools(host))))


def import_tools(tools: Iterable[Tool]) -> bool:
    """Add tools to the imported ones, replacing those of the same name."""

    def merge(_: bytes | None) -> bytes:
        by_name = {tool.name: tool for tool in (*_read(_imported_file()), *tools)}
        return _encode(list(by_name.values()))

    return files.update(_imported_file(), merge)


def _read(path: Path) -> list[Tool]:
    catalog: _Catalog | None = files.read_json(path, _Catalog)
    if catalog and catalog.version > VERSION:
        raise ToolgateError(f"{paths.shown(path)} is from a newer toolgate. Upgrade toolgate.")
    return catalog.tools if catalog else []


def _encode(tools: list[Tool]) -> bytes:
    return msgspec.json.encode(_Catalog(VERSION, tools))


def _imported_file() -> Path:
    return paths.data_dir() / "imported.json"


def host_file(host: str) -> Path:
    return paths.cache_dir() / "hosts" / f"{host}.json"


def _hosts() -> list[str]:
    return sorted(path.stem for path in (paths.cache_dir() / "hosts").glob("[!.]*.json"))
