"""How a host writes down its MCP servers. Each host has a subclass."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import CALL_SECONDS, MAX_SECONDS, Server
from toolgate.core.text import some
from toolgate.core.tools.tool import Json
from toolgate.hosts.files.documents import Document
from toolgate.hosts.files.values import table_at
from toolgate.hosts.takeover import launcher
from toolgate.hosts.takeover.entries import Stays
from toolgate.store import files, paths

LAUNCH_KEYS = ("type", "command", "args", "env", "url", "headers")


class ServerList(ABC):
    """The user-level MCP servers in one host's file, and their translation to toolgate's form."""

    name: str
    title: str
    mode: ClassVar[str]  # the `--mode` in which the host runs the gateway
    # Whether moving its servers makes its requests smaller. If not, it gets only those of others.
    moves: bool = True
    key: ClassVar[str] = "mcpServers"
    folder_variable: ClassVar[str] = ""
    # The keys that an entry may have and still move: they are carried over, or are safe to drop.
    settings: ClassVar[str]
    # The key for a call's time limit, and the limit without it.
    timeout: ClassVar[tuple[str, float]] = "timeout", 0
    timeout_units: ClassVar[int] = 1000  # how many of that key's units make a second
    # The keys for a start's time limit, each with its units in a second.
    start_limits: ClassVar[dict[str, int]] = {}

    @abstractmethod
    def file(self) -> Path: ...

    @abstractmethod
    def read(self, entry: Json) -> Server:
        """Translate a host's entry to a Server. Raises Stays if that is not possible."""

    @abstractmethod
    def write(self, server: Server, tools: Sequence[str] = ()) -> Json:
        """The entry that comes closest to `server`. `tools` are its own names for its tools."""

    @abstractmethod
    def claim(self, content: Json, path: Path) -> int:
        """How sure it is that a file to import is this host's, from 0 for not at all to 3."""

    def patient(self, server: Server, entry: Json) -> Server:
        """`server`, with time limits at least as long as those in the host's `entry`."""

        def seconds(keys: dict[str, int]) -> float:
            given = [entry[k] / n for k, n in keys.items() if isinstance(entry.get(k), int | float)]
            return float(min(max(given, default=0), MAX_SECONDS))

        call = seconds({self.timeout[0]: self.timeout_units})
        return replace(
            server,
            timeout=call if call > (server.timeout or CALL_SECONDS) else server.timeout,
            start_timeout=max(seconds(self.start_limits), server.start_timeout),
        )

    def supplies(self) -> dict[str, str]:
        """The variables that the host gives its servers, and that this shell does not have."""
        return {}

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

    def running(self) -> list[Json]:
        """The entries that run the gateway and are enabled. Every command asks, so it is quick."""
        try:
            data = files.read_bytes(self.file()) or b""
            entries = self.glance(data) if launcher.PROGRAM.encode() in data else ()
        except ToolgateError:
            return []
        return [each for each in entries if launcher.runs_gateway(each) and not is_disabled(each)]

    def glance(self, data: bytes) -> Iterable[Json]:
        """The entries in a file, or at least the command lines of those that run the gateway."""
        return table_at(Document(self.file(), data).content, self.key).values()


def is_disabled(entry: Json) -> bool:
    return entry.get("enabled") is False or entry.get("disabled") is True
