"""servers.toml: reading it, and changing it so that comments survive."""

from collections.abc import Callable
from functools import lru_cache

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import VERSION, Server, check_servers, parse_servers, servers_table
from toolgate.store import files, history, paths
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
    return dict(_decoded(data))


@lru_cache(maxsize=1)  # a command reads the file once for each host
def _decoded(data: bytes | None) -> Servers:
    path = paths.servers_file()
    table = parse_toml(data, path) if data else {}
    try:
        return parse_servers(table)
    except ToolgateError as error:
        raise ToolgateError(f"{paths.shown(path)}: {error}") from None


def change_servers(edit: Callable[[Servers], Servers], label: str, dry_run: bool = False) -> bool:
    """Change servers.toml, and return whether it changed. `undo` names the change `label`."""
    with history.locked(dry_run):
        before = files.read_bytes(paths.servers_file(), MAX_BYTES)
        old = decode_servers(before)
        after = encode_servers(before, old, edit(dict(old)))
        if after != before and not dry_run:
            history.commit(history.FileEdit(label, before, after, "servers"))
        return after != before


def encode_servers(data: bytes | None, old: Servers, new: Servers) -> bytes | None:
    """Return the file's text, changed from the servers `old` to the servers `new`."""
    if new == old:
        return data
    check_servers(new)
    path, tables = paths.servers_file(), (servers_table(old), servers_table(new))
    return rewrite_toml(data or _FIRST, path, *tables, lambda it: decode_servers(it) == new)
