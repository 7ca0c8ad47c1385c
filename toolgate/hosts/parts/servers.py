"""How a host writes down its MCP servers. Each host has a subclass of `ServerFormat`."""

import glob
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import msgspec
from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import (
    CALL_SECONDS,
    MAX_SECONDS,
    VARIABLE,
    Server,
    check_servers,
    escape,
    with_texts,
)
from toolgate.core.text import some
from toolgate.core.tools.tool import Json
from toolgate.hosts.files.documents import table_at
from toolgate.hosts.files.entries import Entry
from toolgate.hosts.files.gateway_line import PROGRAM
from toolgate.hosts.launcher import SCRIPT
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Wanted

if TYPE_CHECKING:
    from toolgate.hosts.parts.permissions import Permissions

T = TypeVar("T")


class CannotRun(ToolgateError):
    """Why toolgate can't run a host's server as the host would. It reads as a clause."""


class ServerFormat(ABC):
    """The form of one host's entries for servers, and of its entry for the gateway."""

    mode: ClassVar[str]  # the `--mode` in which the host runs the gateway
    key: ClassVar[str] = "mcpServers"
    # The keys of an entry that toolgate honours, or that are safe to pass over.
    known_keys: ClassVar[str]
    # The key for a call's time limit, and the limit without it.
    timeout: ClassVar[tuple[str, float]] = "timeout", 0
    timeout_units: ClassVar[int] = 1000  # how many of that key's units make a second
    # The keys for a start's time limit, each with its units in a second.
    start_limits: ClassVar[dict[str, int]] = {}

    def __init__(self, permissions: "Callable[..., Permissions]") -> None:
        self.permissions = permissions

    @abstractmethod
    def file(self, host: Snapshot) -> Path:
        """Return the file with the user's servers."""

    @abstractmethod
    def read(self, entry: Json) -> Server:
        """Translate a host's entry. Raise CannotRun if that is not possible."""

    @abstractmethod
    def claim(self, content: Json, path: Path) -> int:
        """Say how sure it is that a file to import is this host's, from 0 for not at all to 3."""

    def entries(self, host: Snapshot) -> Json:
        """Return the user's servers, as they would be without toolgate."""
        return self.listed(table_at(host.shared(self.file(host)).own, self.key))

    def listed(self, table: Json) -> Json:
        """Return the servers' entries in the table under `key`."""
        return table

    def supplies(self, host: Snapshot) -> dict[str, str]:
        """Return the variables that the host gives its servers, and that this shell lacks."""
        return {}

    def checked(self, entry: Any) -> Server:
        """Translate an entry with its time limits. Raise CannotRun if anything would be lost."""
        if not isinstance(entry, dict):
            raise CannotRun("it is not a server's entry")
        self.check(entry)
        server = self.read(entry)
        try:
            check_servers({"it": server})
        except ToolgateError as error:
            raise CannotRun(f"its entry is faulty: {str(error).partition(': ')[2][:-1]}") from None
        return self.with_timeouts(server, entry)

    def check(self, entry: Json) -> None:
        if is_disabled(entry):
            raise CannotRun("it is disabled")
        known = {"description", "enabled", "disabled", *self.known_keys.split()}
        if unknown := [key for key, value in entry.items() if key not in known and value != []]:
            if any("auth" in key.lower() for key in unknown):
                raise CannotRun("it needs a login")
            raise CannotRun(f"toolgate can't carry over its {some(unknown)}")

    def with_timeouts(self, server: Server, entry: Json) -> Server:
        """Return `server` with time limits at least as long as those in the host's `entry`."""

        def seconds(keys: dict[str, int]) -> float:
            given = [entry[k] / n for k, n in keys.items() if isinstance(entry.get(k), int | float)]
            return float(min(max(given, default=0), MAX_SECONDS))

        call = seconds({self.timeout[0]: self.timeout_units})
        return replace(
            server,
            timeout=call if call > (server.timeout or CALL_SECONDS) else server.timeout,
            start_timeout=max(seconds(self.start_limits), server.start_timeout),
        )

    def gateway_file(self, host: Snapshot) -> Path:
        return self.file(host)

    def gateway_start(self, host: Snapshot) -> list[str]:
        """Return the words that start the gateway on any machine.

        They have no braces, since some hosts would fill those in themselves.
        """
        spec = host.spec
        script = Path(spec.below, spec.own_folder, SCRIPT)
        usual = Path("$HOME", spec.default)
        line = (
            f'f=${spec.variable}; [ -n "$f" ] || f={usual}; f=$f/{script};'
            ' [ ! -f "$f" ] || exec /bin/sh "$f" "$0" "$@";'
            ' echo "toolgate is not connected on this machine." >&2; exit 78'
        )
        return ["/bin/sh", "-c", line, PROGRAM]

    def launching(self, entry: Json, line: Sequence[str]) -> Json:
        """Return `entry` with this command line."""
        return entry | {"command": line[0], "args": list(line[1:])}

    def passing(self, entry: Json, servers: Sequence[Server]) -> Json:
        """Return the gateway's `entry`, naming the variables that it needs to run `servers`."""
        return entry

    # The rest is for the hosts whose servers the gateway borrows.

    def sends_every_tool(self, host: Snapshot) -> bool:
        """Say whether the host sends every tool of a server, so that borrowing saves tokens."""
        return False

    def switch(self, host: Snapshot, name: str, note: str) -> tuple[Path, Entry]:
        """Return the entry that switches a borrowed server off in the host, with its file."""
        raise NotImplementedError

    def borrowed_name(self, entry: Entry, names: Iterable[str]) -> str | None:
        """Do the reverse of `switch`."""
        raise NotImplementedError

    def withheld(self, gateway: Json) -> list[str]:
        """Return the variables that a server of the host gets only if its own entry names them."""
        return []

    def approval(self, entry: Json) -> Json:
        """Return the settings that decide whether the host asks before it runs an entry's tools."""
        return {}

    def never_asks(self, approval: Json) -> bool:
        return False

    def is_always_allowed(self, gateway: Json) -> bool:
        """Say whether the user has told the host never to ask before a call through the gateway."""
        return False

    def gateway_approval(self, host: Snapshot, gateway: Json) -> Json:
        return self.approval(gateway)

    def approved(self, host: Snapshot, gateway: Json, approval: Json) -> tuple[Json, Wanted]:
        """Return the gateway's entry with this approval, and what else the host then needs."""
        return gateway, Wanted()


def defined_in(layers: Mapping[Path, Json], *keys: str) -> dict[str, str]:
    """Return the servers for which a layer says what runs, each with the last layer that does."""
    return {
        name: str(path)
        for path, layer in layers.items()
        for name in table_at(layer, *keys)
        if table_at(layer, *keys, name).keys() & {"command", "args", "cwd", "url", "httpUrl"}
    }


def is_disabled(entry: Json) -> bool:
    return entry.get("enabled") is False or entry.get("disabled") is True


def setting(entry: Json, key: str, kind: Any, default: T) -> T:
    try:
        value: T = default if entry.get(key) is None else msgspec.convert(entry[key], kind)
    except msgspec.ValidationError:
        raise CannotRun(f"its {key} has the wrong type") from None
    return value


def text(entry: Json, key: str) -> str:
    return setting(entry, key, str, "")


def texts(entry: Json, key: str) -> tuple[str, ...]:
    return tuple(map(str, setting(entry, key, list[str | int], list[str]())))


def named_texts(entry: Json, key: str) -> dict[str, str]:
    table = setting(entry, key, dict[str, str | int], dict[str, str]())
    return {name: str(value) for name, value in table.items()}


def from_references(server: Server, reference: str) -> Server:
    """Return `server` with a host's references written as toolgate's, and all other text as it is.

    The pattern `reference` has the groups `name` or `bare`, and may have `default`.
    """

    def respell(value: str) -> str:
        spelled, end = "", 0
        for found in re.finditer(reference, value):
            spelled += escape(value[end : found.start()])
            if spelled.endswith("$"):
                raise CannotRun("it has a $ right before a variable")
            parts = found.groupdict()
            spelled += own_reference(parts["name"] or parts["bare"], parts.get("default"))
            end = found.end()
        return spelled + escape(value[end:])

    return with_texts(server, respell)


def own_reference(name: str, default: str | None = None) -> str:
    return f"${{{name}}}" if default is None else f"${{{name}:-{default}}}"


def exclusion(allowed: Iterable[str] | None, denied: Iterable[str]) -> tuple[str, ...]:
    """Return a server's `exclude` for a host's lists of exact names. Denial wins."""
    only = [] if allowed is None else ["*", *(f"!{glob.escape(name)}" for name in allowed)]
    return (*only, *map(glob.escape, denied))


def supplied(server: Server, variables: Mapping[str, str]) -> Server:
    """Return `server` with the variables that its host sets, which this shell does not have."""
    values = {name: escape(value) for name, value in variables.items()}
    filled = with_texts(
        server, lambda text: VARIABLE.sub(lambda at: values.get(at[2], at[0]), text)
    )
    return replace(filled, env=values | filled.env) if filled.command else filled
