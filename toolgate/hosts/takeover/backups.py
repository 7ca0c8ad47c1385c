"""What `connect` changed in a host's file, so that `disconnect` can restore the very bytes."""

from contextlib import suppress
from pathlib import Path
from zlib import crc32

import msgspec

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import Server
from toolgate.core.tools.tool import Json
from toolgate.hosts.files.patches import Patch, patch_between
from toolgate.hosts.plans import Write, writing
from toolgate.hosts.takeover.server_list import ServerList
from toolgate.store import files, paths

VERSION = 1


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

    def record(self, before: bytes | None, after: bytes) -> None:
        if before is None:
            self.had_file, self.patches = False, []
        patch = patch_between(before or b"", after)
        if patch not in self.patches[-1:]:  # an interrupted run may have recorded it
            self.patches.append(patch)


def read_backup(host: ServerList) -> Backup:
    """`disconnect` can do without it, so one that is damaged counts as missing."""
    with suppress(ToolgateError):
        backup: Backup | None = files.read_json(_folder(host) / "changes.json", Backup)
        if backup and backup.version == VERSION:
            return backup
    return Backup()


def saving(host: ServerList, backup: Backup, before: bytes | None) -> list[Write]:
    """The copy is for people, and shows the file from before the first `connect`."""
    first = before is not None and len(backup.patches) <= 1
    copy = [writing(copy_file(host), before, files.PRIVATE)] if first else []
    data = msgspec.json.encode(backup)
    return [*copy, writing(_folder(host) / "changes.json", data, files.PRIVATE)]


def dropping(host: ServerList, keep_copy: bool) -> list[Write]:
    dropped = [_folder(host) / "changes.json", *([] if keep_copy else [copy_file(host)])]
    return [writing(path, None, files.PRIVATE) for path in dropped]


def copy_file(host: ServerList) -> Path:
    return _folder(host) / host.file().name.lstrip(".")


def _folder(host: ServerList) -> Path:
    suffix = "" if host.origin == host.name else f"-{crc32(host.origin.encode()):08x}"
    return paths.data_dir() / "backups" / f"{host.name}{suffix}"
