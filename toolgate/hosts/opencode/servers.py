"""opencode's MCP servers. It merges several files, and toolgate edits the one with the servers."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import Server
from toolgate.core.tools.tool import Json
from toolgate.hosts.files.documents import at, table_at
from toolgate.hosts.files.gateway_line import PROGRAM
from toolgate.hosts.parts.servers import (
    CannotRun,
    ServerFormat,
    defined_in,
    from_references,
    named_texts,
    text,
    texts,
)
from toolgate.hosts.snapshot import Snapshot, derived
from toolgate.hosts.spec import lazy


def file_names(host: Snapshot) -> tuple[str, ...]:
    """Return the names of a config file. A fork reads opencode's as well as its own."""
    names = dict.fromkeys((host.name, "opencode"))
    return tuple(f"{name}.{ending}" for name in names for ending in ("json", "jsonc"))


def variable(host: Snapshot, name: str) -> str:
    """Return the name of one of the host's variables. A fork starts them with its own name."""
    return f"{host.name.upper()}_{name}"


@derived
def user_files(host: Snapshot) -> list[Path]:
    """Return the user's config files in the order in which they are merged."""
    found = [host.folder / name for name in ("config.json", *file_names(host))]
    if file := os.environ.get(variable(host, "CONFIG")):
        found.append(Path(file).absolute())
    if folder := os.environ.get(variable(host, "CONFIG_DIR")):
        found += [Path(folder).absolute() / name for name in file_names(host)]
    return [path for path in found if os.path.lexists(path)] or [found[1]]


def user_settings(host: Snapshot) -> list[Json]:
    return [host.shared(path).own for path in user_files(host)]


def user_servers(host: Snapshot) -> dict[str, Json]:
    """Return the servers of all the user's files. A later file may change an earlier one's."""
    entries: dict[str, Json] = {}
    for content in user_settings(host):
        for name in (listed := _ungrouped(table_at(content, "mcp"))):
            entries[name] = table_at(entries, name) | table_at(listed, name)
    return entries


def _ungrouped(table: Json) -> Json:
    """Version 2 keeps servers under `servers`, and also reads those of version 1 beside that."""
    own = [key for key in ("servers", "timeout") if not isinstance(at(table, key, "type"), str)]
    grouped = table_at(table, "servers") if "servers" in own else {}
    return {name: entry for name, entry in table.items() if name not in own} | grouped


def project_settings(host: Snapshot, folder: Path) -> dict[Path, Json]:
    """Return the config files in a folder and above it, the nearest last."""
    above = (*reversed(folder.parents), folder)
    places = [place for each in above for place in (each, each / f".{host.name}")]
    found = (place / name for place in places for name in file_names(host))
    return {p: host.settings(p) for p in found if p.exists() and p not in user_files(host)}


def project_servers(host: Snapshot, folder: Path) -> dict[str, str]:
    layers = project_settings(host, folder)
    return defined_in(layers, "mcp") | defined_in(layers, "mcp", "servers")


class OpencodeServers(ServerFormat):
    """The `mcp` table of opencode's config."""

    mode, key = "list", "mcp"
    timeout = "timeout", 60_000
    start_limits: ClassVar = {"timeout": 1000}
    known_keys = "type command environment cwd url headers timeout oauth codemode"

    def __init__(self, name: str) -> None:
        super().__init__(lazy("opencode.permissions:OpencodePermissions"))
        self.name = name

    def file(self, host: Snapshot) -> Path:
        return max(reversed(user_files(host)), key=lambda path: _claim(host, path))

    def listed(self, table: Json) -> Json:
        return _ungrouped(table)

    def read(self, entry: Json) -> Server:
        if entry.get("type") == "remote":
            server = Server(url=text(entry, "url"), headers=named_texts(entry, "headers"))
        elif entry.get("type") == "local":
            command, *args = texts(entry, "command") or [""]
            env, cwd = named_texts(entry, "environment"), text(entry, "cwd")
            server = Server(command=command, args=tuple(args), env=env, cwd=cwd)
        else:
            raise CannotRun("its type is neither local nor remote")
        return from_references(server, r"\{env:(?P<name>[A-Za-z_]\w*)\}")

    def check(self, entry: Json) -> None:
        super().check(entry)
        if isinstance(entry.get("oauth"), dict):
            raise CannotRun("it needs a login")
        if re.search(r"\{(file|env):", repr(self.read(entry))):
            raise CannotRun("toolgate can't fill in its {file:...} or {env:...} reference")

    def launching(self, entry: Json, line: Sequence[str]) -> Json:
        return {"type": "local"} | entry | {"command": list(line)}

    def claim(self, content: Json, path: Path) -> int:
        return (
            3
            if path.name in (f"{self.name}.json", f"{self.name}.jsonc")
            else int(self.key in content)
        )


def _claim(host: Snapshot, path: Path) -> tuple[bool, bool]:
    """Rank a file as the one to edit: best with the gateway, and next with servers."""
    try:
        data = host.read(path) or b""
    except ToolgateError:
        return False, False
    return PROGRAM.encode() in data, b'"mcp"' in data
