"""What `connect` changed in a host's file, so that `disconnect` can restore it byte for byte."""

from contextlib import suppress
from pathlib import Path
from zlib import crc32

import msgspec

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import Server
from toolgate.core.tools.tool import Json
from toolgate.hosts.files.patches import Patch, patch_between
from toolgate.hosts.parts.servers import ServerList
from toolgate.hosts.plans import Write, writing
from toolgate.store import files, paths

VERSION = 1

_CHANGES = "changes.json"


class Original(msgspec.Struct, frozen=True):
    """A server as its host had it."""

    entry: Json
    server: Server  # what it became


class Backup(msgspec.Struct):
    """All that `connect` has done to one host's file."""

    version: int = VERSION
    had_file: bool = True
    originals: dict[str, Original] = {}  # by their names in the host
    patches: list[Patch] = []  # one for each `connect`
    removed: set[str] = set()  # the originals that the user has removed with `server remove`

    def record(self, before: bytes | None, after: bytes) -> None:
        if before is None:
            self.had_file, self.patches = False, []
        patch = patch_between(before or b"", after)
        if patch not in self.patches[-1:]:  # an interrupted run may have recorded it
            self.patches.append(patch)


def read_backup(host: ServerList) -> Backup:
    """A host's backup. A damaged one counts as missing, since `disconnect` works without it."""
    with suppress(ToolgateError):
        backup: Backup | None = files.read_json(_changes_file(host), Backup)
        if backup and backup.version == VERSION:
            return backup
    return Backup()


def saving(host: ServerList, backup: Backup, before: bytes | None) -> list[Write]:
    """The writes that save a backup, and for the user a copy of the file before any `connect`."""
    first = before is not None and len(backup.patches) <= 1
    copy = [writing(copy_file(host), before, files.PRIVATE)] if first else []
    data = msgspec.json.encode(backup)
    return [*copy, writing(_changes_file(host), data, files.PRIVATE)]


def dropping(host: ServerList) -> list[Write]:
    return [writing(path, None, files.PRIVATE) for path in (_changes_file(host), copy_file(host))]


def shelving(host: ServerList, entries: Json) -> Write:
    """Keep the entries of servers that go back to no host. No command removes that file."""
    path = _folder(host) / "removed.json"
    kept: list[Json] = files.read_json(path, list[Json]) or []
    kept += [each for name, entry in entries.items() if (each := {name: entry}) not in kept]
    return writing(path, msgspec.json.format(msgspec.json.encode(kept), indent=2), files.PRIVATE)


def note_removed(host: ServerList, names: list[str], undone: bool = False) -> None:
    def change(data: bytes | None) -> bytes | None:
        backup = read_backup(host)
        backup.removed = backup.removed - set(names) if undone else backup.removed | set(names)
        return msgspec.json.encode(backup) if backup.originals else data

    files.update(_changes_file(host), change, files.PRIVATE)


def has_backup(origin: str) -> bool:
    """Whether a host was connected on this machine, with its settings where `origin` says."""
    return (_folder_of(origin) / _CHANGES).exists()


def copy_file(host: ServerList) -> Path:
    return _folder(host) / host.file().name.lstrip(".")


def _changes_file(host: ServerList) -> Path:
    return _folder(host) / _CHANGES


def _folder(host: ServerList) -> Path:
    return _folder_of(host.origin)


def _folder_of(origin: str) -> Path:
    name, _, folder = origin.partition(" ")
    return (
        paths.data_dir() / "backups" / (f"{name}-{crc32(origin.encode()):08x}" if folder else name)
    )
