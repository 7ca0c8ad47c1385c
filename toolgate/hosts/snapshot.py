"""One folder of a host at one moment: its files, each read once, and what follows from them."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, lru_cache, wraps
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.core.tools.built_in import BuiltInTable
from toolgate.core.tools.tool import Json
from toolgate.hosts import launcher
from toolgate.hosts.files.documents import Document
from toolgate.hosts.files.entries import Entry, Role
from toolgate.hosts.files.shared import SharedFile
from toolgate.hosts.launcher import Connection
from toolgate.hosts.plans import Write
from toolgate.hosts.programs import behind_shim, on_path
from toolgate.hosts.spec import HostSpec, Part, Wanted
from toolgate.store import files, paths
from toolgate.store.servers import Servers, decode_servers

T = TypeVar("T")
_parse = lru_cache(maxsize=32)(Document)  # a later snapshot mostly reads the same bytes


class Snapshot:
    """A host's files as they were when first asked for. It never changes, and never writes.

    `chosen` is the value of the variable that moves the host's folder. `after` gives the snapshot
    that some writes would lead to, so that a plan can build on its own earlier steps.
    """

    def __init__(self, spec: HostSpec, chosen: str | None = None, cwd: Path | None = None) -> None:
        self.spec, self.name, self.title = spec, spec.name, spec.title
        self.chosen = spec.chosen() if chosen is None else chosen
        self.folder: Path = spec.folder(self.chosen)
        self.cwd = cwd or Path.cwd()
        self.own_folder = self.folder / spec.own_folder
        self.pending: list[Write] = []  # what it shows as written, and is not on disk yet
        self.earlier: Connection | None = None  # one that an earlier release has made
        self._data: dict[Path, bytes | None] = {}
        self._shared: dict[Path, SharedFile] = {}
        self._derived: dict[object, Any] = {}

    def after(self, writes: Iterable[Write], are_done: bool = False) -> "Snapshot":
        later = Snapshot(self.spec, self.chosen, self.cwd)
        later.earlier, changes = self.earlier, [w for w in writes if w.before != w.after]
        later._data = self._data | {write.path: write.after for write in changes}
        later.pending = [] if are_done else [*self.pending, *changes]
        return later

    def seen_from(self, cwd: Path) -> "Snapshot":
        """Return the same files as a session in another folder gets them."""
        other = Snapshot(self.spec, self.chosen, cwd)
        other.earlier, other._data, other._shared = self.earlier, self._data, self._shared
        return other

    def is_current(self) -> bool:
        """Say whether the files that it has read are still the same."""
        with suppress(ToolgateError):
            return all(files.read_bytes(path) == data for path, data in self._data.items())
        return False

    def read(self, path: Path) -> bytes | None:
        """Return a file's bytes, or None if there is no such file. Raise if it can't be read."""
        if path not in self._data:
            if os.path.exists(path) and not os.path.isfile(path):  # a pipe would never end
                raise ToolgateError(f"Can't read {paths.shown(path)}: it is not a file.")
            self._data[path] = files.read_bytes(path)
        return self._data[path]

    def has(self, path: Path) -> bool:
        return self._data[path] is not None if path in self._data else os.path.exists(path)

    def writing(self, path: Path, data: bytes | None, mode: int | None = None) -> Write:
        return Write(path, self.read(path), data, mode)

    def document(self, path: Path) -> Document:
        """Parse a file. Raise if it is broken."""
        return _parse(path, self.read(path))

    def settings(self, path: Path) -> Json:
        """Return a file's content. A broken one counts as empty: its host can't read it either."""
        try:
            return self.document(path).content
        except ToolgateError:
            return {}

    def shared(self, path: Path) -> SharedFile:
        """Return one of the user's files, with toolgate's entries told apart from theirs."""
        if path not in self._shared:
            kind, servers = self.shared_kinds.get(path, SharedFile), self.spec.servers
            try:
                document, error = self.document(path), ""
            except ToolgateError as failure:
                document, error = Document(path, None), str(failure)
            self._shared[path] = kind(document, servers.key if servers else "", error)
        return self._shared[path]

    def held(self, role: Role) -> list[Entry]:
        """Return toolgate's entries of one role, from all files."""
        found = (entry for path in self.shared_kinds for entry in self.shared(path).held)
        return [entry for entry in found if entry.role == role]

    @cached_property
    def shared_kinds(self) -> dict[Path, type[SharedFile]]:
        return dict(self.spec.shared(self))

    @property
    def broken_file(self) -> str:
        """What is wrong with a file of the user's that `connect` has to read, if anything is."""
        servers = [self.spec.servers.file(self)] if self.spec.servers else []
        try:
            for path in (*self.shared_kinds, *servers):
                self.document(path)
        except ToolgateError as error:
            return str(error)
        return ""

    @cached_property
    def record(self) -> str:
        """The name under which its tools are kept in the cache."""
        return self.spec.record(self.chosen)

    @cached_property
    def table(self) -> BuiltInTable:
        return self.spec.table(self)

    @cached_property
    def stored_servers(self) -> Servers:
        """The servers in servers.toml. Raises if that is broken."""
        return decode_servers(self.read(paths.servers_file()))

    @cached_property
    def program(self) -> str | None:
        """The host's program. Where PATH has a version manager's shim, it is what that starts."""
        found = on_path(self.name)
        return found and (behind_shim(found) or found)

    @cached_property
    def search_path(self) -> str:
        """The PATH with which `program` also runs in another home folder."""
        found = filter(None, map(on_path, ("node", "bun", self.name)))
        folders = [os.path.dirname(real) for each in found if (real := behind_shim(each))]
        return os.pathsep.join([*folders, *os.get_exec_path()])

    @cached_property
    def connections(self) -> list[Connection]:
        """All folders of all hosts that are connected on this machine."""
        try:
            return launcher.connections(self.read(launcher.launcher_file()))
        except ToolgateError:
            return []

    @cached_property
    def connection(self) -> Connection | None:
        """What the launcher says about this folder."""
        return next(filter(self.is_described_by, self.connections), self.earlier)

    def is_described_by(self, connection: Connection) -> bool:
        if connection.host != self.name:
            return False
        folder = self.spec.folder(connection.chosen)
        return folder == self.folder or os.path.realpath(folder) == os.path.realpath(self.folder)

    @cached_property
    def siblings(self) -> list["Snapshot"]:
        """The other folders of this host that are connected, such as a second account's."""
        others = (c for c in self.connections if c.host == self.name and c is not self.connection)
        return [Snapshot(self.spec, each.chosen, self.cwd) for each in others]

    @property
    def full_title(self) -> str:
        """Its title, with its folder if the host is connected in others too."""
        return f"{self.title} in {paths.shown(self.folder)}" if self.siblings else self.title

    @property
    def connect_command(self) -> str:
        """The command that connects it from this shell, which may be another account's."""
        is_this_shells = self.record == self.spec.record(self.spec.chosen())
        return f"toolgate connect {self.name if is_this_shells else '--all'}"

    @cached_property
    def found(self) -> bool:
        return any(map(os.path.exists, self.spec.signs_of_use(self))) or bool(on_path(self.name))

    @cached_property
    def installed(self) -> list[Part]:
        return [part for part in self.spec.parts if self.found and part.installed(self)]

    @cached_property
    def working(self) -> list[Part]:
        """The parts that are installed, can start toolgate, and are not switched off."""
        return [part for part in self.installed if not (self.other_rules or self.fault(part))]

    @property
    def trial_failure(self) -> str:
        """How its extension failed in the trial run of `connect`, if it did."""
        return self.connection.trial_failure if self.connection else ""

    def fault(self, part: Part) -> str:
        """Say why a part does nothing, as its settings or a trial run show."""
        return part.fault(self) or (self.trial_failure if part is self.spec.parts[0] else "")

    @cached_property
    def failures(self) -> list[str]:
        """Why parts of the gate do not hold. A hook that waits for trust is no failure."""
        idle = (part for part in self.installed if part not in self.working)
        faults = [fault for part in idle if (fault := self.fault(part)) != part.consent_fault]
        return list(dict.fromkeys(filter(None, [*faults, self.trial_failure])))

    @property
    def parts(self) -> tuple[Part, ...]:
        """The parts to install. Of an extension that leaks, others need only the script.

        One that is installed already stays, since it may still refuse calls.
        """
        (first, *rest), script = self.spec.parts, self.own_folder / launcher.SCRIPT
        if not self.trial_failure or first.installed(self):
            return self.spec.parts

        def wants(host: "Snapshot", policy: Policy) -> Wanted:
            return Wanted({script: first.wants(host, policy).files[script]})

        return replace(first, wants=wants), *rest

    @cached_property
    def other_rules(self) -> Path | None:
        """The rules with which the host was connected, if those are not this shell's."""
        here = paths.config_file()
        folder = self.connection.folders.get("XDG_CONFIG_HOME") if self.connection else None
        theirs = Path(folder, *here.parts[-2:]) if folder else here
        return None if os.path.realpath(theirs) == os.path.realpath(here) else theirs

    @property
    def connected(self) -> bool:
        return bool(self.installed)


def derived(compute: Callable[[Snapshot], T]) -> Callable[[Snapshot], T]:
    """Make a pure function of a snapshot work out its result only once for each."""

    @wraps(compute)
    def remembered(host: Snapshot) -> T:
        if compute not in host._derived:
            host._derived[compute] = compute(host)
        result: T = host._derived[compute]
        return result

    return remembered
