"""opencode's MCP servers. It merges several files, and toolgate edits the one with the servers."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import Server
from toolgate.core.tools.tool import Json
from toolgate.hosts.opencode.install import config_folder
from toolgate.hosts.parts.servers import ServerList
from toolgate.hosts.takeover import launcher
from toolgate.hosts.takeover.entries import (
    Stays,
    filled,
    from_references,
    named_texts,
    text,
    texts,
    to_references,
)
from toolgate.store import files

FILE_NAMES = ("opencode.json", "opencode.jsonc")


class OpencodeServers(ServerList):
    """The `mcp` table of opencode's config."""

    name, title, mode = "opencode", "opencode", "list"
    moves = False
    key = "mcp"
    timeout = "timeout", 60_000
    start_limits: ClassVar = {"timeout": 1000}
    settings = "type command environment cwd url headers timeout oauth"

    def user_files(self) -> list[Path]:
        """In the order in which they are merged."""
        found = [config_folder() / name for name in ("config.json", *FILE_NAMES)]
        if file := os.environ.get("OPENCODE_CONFIG"):
            found.append(Path(file).absolute())
        if folder := os.environ.get("OPENCODE_CONFIG_DIR"):
            found += [Path(folder).absolute() / name for name in FILE_NAMES]
        return [path for path in found if os.path.lexists(path)]

    def file(self) -> Path:
        return max(reversed(self.user_files()), key=_claim, default=config_folder() / FILE_NAMES[0])

    def read(self, entry: Json) -> Server:
        if entry.get("type") == "remote":
            server = Server(url=text(entry, "url"), headers=named_texts(entry, "headers"))
        elif entry.get("type") == "local":
            command, *args = texts(entry, "command") or [""]
            env, cwd = named_texts(entry, "environment"), text(entry, "cwd")
            server = Server(command=command, args=tuple(args), env=env, cwd=cwd)
        else:
            raise Stays("its type is neither local nor remote")
        return from_references(server, r"\{env:(?P<name>[A-Za-z_]\w*)\}")

    def write(self, server: Server, tools: Sequence[str] = ()) -> Json:
        s = to_references(server, lambda name, _: f"{{env:{name}}}")
        if s.url:
            return filled(type="remote", url=s.url, headers=s.headers)
        return filled(type="local", command=(s.command, *s.args), environment=s.env, cwd=s.cwd)

    def check(self, entry: Json) -> None:
        if entry.keys() and all(isinstance(value, dict) for value in entry.values()):
            raise Stays("it is a group of servers, in a layout that toolgate does not edit")
        super().check(entry)
        if isinstance(entry.get("oauth"), dict):
            raise Stays("it needs a login")
        if re.search(r"\{(file|env):", repr(self.read(entry))):
            raise Stays("toolgate can't fill in its {file:...} or {env:...} reference")

    def launching(self, entry: Json, line: Sequence[str]) -> Json:
        return {"type": "local"} | entry | {"command": list(line)}

    def claim(self, content: Json, path: Path) -> int:
        return 3 if path.name in FILE_NAMES else int(self.key in content)


def _claim(path: Path) -> tuple[bool, bool]:
    """How well a file suits as the one to edit: best with the gateway, and next with servers."""
    try:
        data = files.read_bytes(path) or b""
    except ToolgateError:
        return False, False
    return launcher.PROGRAM.encode() in data, b'"mcp"' in data
