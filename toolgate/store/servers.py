"""servers.toml: reading it, and changing it so that comments survive."""

from collections.abc import Callable

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import VERSION, Server, check_servers, parse_servers, servers_table
from toolgate.store import files, paths
from toolgate.store.toml import MAX_BYTES, parse_toml, rewrite_toml

Servers = dict[str, Server]

_FIRST = f"""\
# The MCP servers behind toolgate's gateway. This file may hold secrets: keep it private.
# ${{VAR}} and ${{VAR:-default}} are filled in when a server starts.
version = {VERSION}
""".encode()


def read_servers() -> Servers:
    return decode_servers(files.read_bytes(paths.servers_file(), MAX_BYTES))


def decode_servers(data: bytes | None) -> Servers:
    path = paths.servers_file()
    table = parse_toml(data, path) if data else {}
    try:
        return parse_servers(table)
    except ToolgateError as error:
        raise ToolgateError(f"{paths.shown(path)}: {error}") from None


def change_servers(edit: Callable[[Servers], Servers], dry_run: bool = False) -> bool:
    """One locked read-change-write. `edit` gets a copy. False if nothing changed."""
    path = paths.servers_file()

    def change(data: bytes | None) -> bytes | None:
        old = decode_servers(data)
        return encode_servers(data, old, edit(dict(old)))

    if dry_run:
        data = files.read_bytes(path, MAX_BYTES)
        return change(data) != data
    return files.update(path, change, files.PRIVATE)


def encode_servers(data: bytes | None, old: Servers, new: Servers) -> bytes | None:
    """`data`, which holds `old`, changed to hold `new`."""
    if new == old:
        return data
    check_servers(new)
    path, tables = paths.servers_file(), (servers_table(old), servers_table(new))
    return rewrite_toml(data or _FIRST, path, *tables, lambda it: decode_servers(it) == new)
