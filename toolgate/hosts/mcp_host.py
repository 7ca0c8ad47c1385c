"""A host whose MCP servers the gateway takes over. Subclasses say how it writes them down."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import CALL_SECONDS, MAX_SECONDS, Server
from toolgate.core.text import some
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts import launcher
from toolgate.hosts.base import Problem
from toolgate.hosts.entries import Stays, table_at
from toolgate.store import files, paths
from toolgate.store.servers import read_servers

if TYPE_CHECKING:
    from toolgate.hosts.rules import HostRules


class McpHost(ABC):
    """`status` asks every host, so all that only `connect` needs is imported on first need."""

    name: str
    title: str
    mode: ClassVar[str]
    key: ClassVar[str] = "mcpServers"
    folder_variable: ClassVar[str] = ""
    # An entry's keys that move with it, or whose loss gives the model nothing.
    settings: ClassVar[str]
    # The key for a call's time limit, and the limit without it.
    timeout: ClassVar[tuple[str, float]] = "timeout", 0
    timeout_units: ClassVar[int] = 1000  # in a second
    # The keys for a start's time limit, each with its units in a second.
    start_limits: ClassVar[dict[str, int]] = {}

    @abstractmethod
    def file(self) -> Path: ...

    @abstractmethod
    def read(self, entry: Json) -> Server:
        """Raises Stays."""

    @abstractmethod
    def write(self, server: Server, tools: Sequence[str] = ()) -> Json:
        """The nearest entry to `server`, whose known tools are given by its own names."""

    @abstractmethod
    def rules(self, document: Json, path: Path) -> "HostRules[McpHost]": ...

    def patient(self, server: Server, entry: Json) -> Server:
        """`server`, waited for at least as long as the host waits for `entry`."""

        def seconds(keys: dict[str, int]) -> float:
            given = [entry[k] / n for k, n in keys.items() if isinstance(entry.get(k), int | float)]
            return float(min(max(given, default=0), MAX_SECONDS))

        call = seconds({self.timeout[0]: self.timeout_units})
        return replace(
            server,
            timeout=call if call > (server.timeout or CALL_SECONDS) else server.timeout,
            start_timeout=max(seconds(self.start_limits), server.start_timeout),
        )

    def approval(self, entry: Json) -> Json:
        """The settings that decide whether the host asks before it runs the entry's tools."""
        return {}

    def never_asks(self, entry: Json) -> bool:
        return False

    def gateway(self, entry: Json, servers: Sequence[Server], moved: Sequence[Json]) -> Json:
        """The gateway's `entry`, with what it needs to run `servers` as the host would."""
        key, default = self.timeout
        limits = [each[key] for each in moved if isinstance(each.get(key), int | float)]
        longest = max(limits, default=0)
        return entry | {key: longest} if longest > entry.get(key, default) else entry

    def launching(self, entry: Json, line: Sequence[str]) -> Json:
        """`entry` with this command line."""
        return entry | {"command": line[0], "args": list(line[1:])}

    def check(self, entry: Json) -> None:
        if is_disabled(entry):
            raise Stays("it is disabled")
        known = {"description", "enabled", "disabled", *self.settings.split()}
        if unknown := [key for key, value in entry.items() if key not in known and value != []]:
            if any("auth" in key.lower() for key in unknown):
                raise Stays("it needs a login")
            raise Stays(f"toolgate can't carry over its {some(unknown)}")

    def parse(self, data: bytes | None, path: Path) -> Json:
        from toolgate.hosts.jsonc import parse_jsonc

        document = parse_jsonc(data or b"", path)
        if not isinstance(document, dict):
            raise ToolgateError(f"{paths.shown(path)} does not hold a JSON object.")
        return document

    def edit(self, data: bytes, document: Json, entries: Json) -> bytes:
        """`data`, which was read as `document`, with these entries."""
        from toolgate.hosts.jsonc import edit_jsonc

        return edit_jsonc(data, self.key, entries or None)

    def entries(self, document: Json, path: Path) -> Json:
        entries = document.get(self.key) or {}
        if not isinstance(entries, dict):
            raise ToolgateError(f"{paths.shown(path)}: {self.key} is not a table of servers.")
        return entries

    def gateways(self, entries: Json) -> Json:
        """The entries that `connect` looks after."""
        entry = entries.get(launcher.ENTRY)
        return {launcher.ENTRY: entry} if entry and launcher.runs_gateway(entry) else {}

    def reached(self, gateways: Iterable[Json], servers: dict[str, Server]) -> list[str]:
        """The servers that the host gets through these entries."""
        chosen = [launcher.option(each, "--server") for each in gateways if not is_disabled(each)]
        return [
            name
            for name, server in servers.items()
            if server.is_offered_to(self.name) and any(name in some or not some for some in chosen)
        ]

    @property
    def origin(self) -> str:
        """What marks a server as having come from here. One host may have several homes."""
        folder = os.environ.get(self.folder_variable)
        usual = (Path.home(), Path.home() / f".{self.name}")
        if not folder or Path(folder) in usual:
            return self.name
        return f"{self.name} {paths.shown(Path(os.path.abspath(folder)))}"

    def folder(self, default: Path) -> Path:
        return Path(os.path.abspath(os.environ.get(self.folder_variable) or default))

    def found(self) -> bool:
        from shutil import which

        return os.path.exists(self.file()) or bool(which(self.name))

    def connected(self) -> bool:
        return bool(self._running)

    def enforces(self, tool: Tool) -> bool:
        return bool(tool.server) and tool.server in self._reached

    def connect(self, dry_run: bool) -> list[str]:
        from toolgate.hosts.connecting import connect

        return connect(self, dry_run)

    def disconnect(self, dry_run: bool) -> list[str]:
        from toolgate.hosts.disconnecting import disconnect

        return disconnect(self, dry_run)

    def problems(self) -> list[Problem]:
        from toolgate.hosts.checkup import wiring_problems

        return wiring_problems(self)

    def glance(self, data: bytes) -> Iterable[Json]:
        """The entries in a file, or at least the command lines of those that run the gateway."""
        return table_at(self.parse(data, self.file()), self.key).values()

    @cached_property
    def _running(self) -> list[Json]:
        try:
            data = files.read_bytes(self.file()) or b""
            entries = self.glance(data) if launcher.PROGRAM.encode() in data else ()
        except ToolgateError:
            return []
        return [each for each in entries if launcher.runs_gateway(each) and not is_disabled(each)]

    @cached_property
    def _reached(self) -> set[str]:
        return set(self.reached(self._running, read_servers()))


def is_disabled(entry: Json) -> bool:
    return entry.get("enabled") is False or entry.get("disabled") is True
