"""All known tools: those that were imported, and those of hosts, programs and servers."""

from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec

from toolgate.core.rules import defaults
from toolgate.core.rules.merging import merged
from toolgate.core.servers import endpoints
from toolgate.core.tools.tool import CONNECTOR, Tool
from toolgate.store import baselines, files, paths, tool_files
from toolgate.store.programs import exists, register
from toolgate.store.server_catalogs import (
    CachedTools,
    LazyCachedTools,
    catalog_stamps,
    read_catalog,
    tools_of,
)
from toolgate.store.servers import Servers, read_servers

LIBRARY = "library"


class _ToolFile(msgspec.Struct):
    """The imported tools, or the report of one host or program."""

    version: int
    tools: list[Tool]


class KnownTools(msgspec.Struct, frozen=True):
    """The known tools and the descriptions of their categories, from which a Policy is made."""

    tools: list[Tool]
    described: dict[str, str] = {}
    served: list[Tool] = []  # those of the servers behind the gateway


def known_tools(in_hosts: Iterable[Tool] = ()) -> KnownTools:
    """Gather the default names and the tools of hosts, imports, programs and servers."""
    servers = read_servers()
    tools = [*map(Tool, defaults.NAMES), *_imported_tools(), *in_hosts]
    tools += [tool for program in programs() for tool in host_tools(program)]
    served = baselines.marked(served_tools(servers, LazyCachedTools), baselines.read_waiting())
    return KnownTools(merged([*tools, *served]), described(servers), served)


def served_tools(servers: Servers, form: type[CachedTools] = CachedTools) -> list[Tool]:
    """Return the tools of the servers behind the gateway, as they were last listed."""
    return tools_of((each, read_catalog(each, form)) for each in endpoints(servers))


def described(servers: Servers) -> dict[str, str]:
    """Return the description of each server's category, even if its tools are not known yet."""
    return {CONNECTOR + name: server.description for name, server in servers.items()}


def known_stamp() -> object:
    """Return a value that changes whenever `known_tools` may have changed."""
    sources = (_imported_file(), paths.servers_file(), *map(host_file, _hosts()))
    sources += (baselines.waiting_file(),)
    return [files.stamp(path) for path in sources], catalog_stamps()


def host_tools(host: str) -> list[Tool]:
    """Return the tools that a host or a program has reported."""
    report = tool_files.read_cached(host_file(host), _ToolFile)
    return report.tools if report else []


def programs() -> list[str]:
    """Name the reports of the programs on the library that still exist."""
    return [host for host in _hosts() if exists(host.removeprefix(f"{LIBRARY}-"))]


def save_program_tools(script: Path | None, tools: list[Tool]) -> None:
    """Replace the report of a program on the library. None is a REPL or `python -c`."""
    change_host_tools(f"{LIBRARY}-{register(script)}", lambda _: tools)


def change_host_tools(host: str, change: Callable[[list[Tool]], list[Tool]]) -> None:
    """Change a report under its lock, since a host may run in several folders at once."""
    with files.locked(host_file(host)):
        _write(host_file(host), change(host_tools(host)))


def import_tools(tools: Iterable[Tool]) -> bool:
    """Add tools to the imported ones, replacing those of the same name."""
    with files.locked(_imported_file()):
        by_name = {tool.name: tool for tool in (*_imported_tools(), *tools)}
        return _write(_imported_file(), list(by_name.values()))


def _imported_tools() -> list[Tool]:
    imported = tool_files.read(_imported_file(), _ToolFile)
    return imported.tools if imported else []


def _write(path: Path, tools: list[Tool]) -> bool:
    return tool_files.write(path, _ToolFile(tool_files.VERSION, tools))


def _imported_file() -> Path:
    return paths.data_dir() / "imported.json"


def host_file(host: str) -> Path:
    return paths.cache_dir() / "hosts" / f"{host}.json"


def _hosts() -> list[str]:
    return sorted(path.stem for path in (paths.cache_dir() / "hosts").glob("[!.]*.json"))
