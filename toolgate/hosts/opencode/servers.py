"""opencode's MCP servers. It merges several files, and toolgate edits the one with the servers."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import Server
from toolgate.core.tools.tool import Json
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


def file_names(host: Snapshot) -> tuple[str, ...]:
    return f"{host.name}.json", f"{host.name}.jsonc"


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


def project_servers(host: Snapshot, folder: Path) -> dict[str, str]:
    """Return the servers of the config files in a folder and above it."""
    above = (*reversed(folder.parents), folder)
    places = [place for each in above for place in (each, each / f".{host.name}")]
    found = (place / name for place in places for name in file_names(host))
    layers = {p: host.settings(p) for p in found if p.exists() and p not in user_files(host)}
    return defined_in(layers, "mcp") | defined_in(layers, "mcp", "servers")


class OpencodeServers(ServerFormat):
    """The `mcp` table of opencode's config."""

    mode, key = "list", "mcp"
    timeout = "timeout", 60_000
    start_limits: ClassVar = {"timeout": 1000}
    known_keys = "type command environment cwd url headers timeout oauth"

    def file(self, host: Snapshot) -> Path:
        return max(reversed(user_files(host)), key=lambda path: _claim(host, path))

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
        if entry.keys() and all(isinstance(value, dict) for value in entry.values()):
            raise CannotRun("it is a group of servers, in a layout that toolgate does not edit")
        super().check(entry)
        if isinstance(entry.get("oauth"), dict):
            raise CannotRun("it needs a login")
        if re.search(r"\{(file|env):", repr(self.read(entry))):
            raise CannotRun("toolgate can't fill in its {file:...} or {env:...} reference")

    def launching(self, entry: Json, line: Sequence[str]) -> Json:
        return {"type": "local"} | entry | {"command": list(line)}

    def claim(self, content: Json, path: Path) -> int:
        return 3 if path.name in ("opencode.json", "opencode.jsonc") else int(self.key in content)


def _claim(host: Snapshot, path: Path) -> tuple[bool, bool]:
    """How well a file suits as the one to edit: best with the gateway, and next with servers."""
    try:
        data = host.read(path) or b""
    except ToolgateError:
        return False, False
    return PROGRAM.encode() in data, b'"mcp"' in data
