"""What `connect` changed in a host's file, so that `disconnect` can restore the very bytes."""

from bisect import bisect_left
from contextlib import suppress
from pathlib import Path
from zlib import crc32

import msgspec

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import Server
from toolgate.core.tools.tool import Json
from toolgate.hosts.mcp_host import McpHost
from toolgate.store import files, paths

VERSION = 1


class Original(msgspec.Struct, frozen=True):
    entry: Json
    server: Server  # what it became


class Backup(msgspec.Struct):
    version: int = VERSION
    had_file: bool = True
    originals: dict[str, Original] = {}  # by their names in the host
    patches: list[
        tuple[bytes, bytes]
    ] = []  # for each `connect`, a part of the file and its successor

    def record(self, before: bytes | None, after: bytes) -> None:
        if before is None:
            self.had_file, self.patches = False, []
        patch = _patch(before or b"", after)
        if patch not in self.patches[-1:]:  # an interrupted run may have recorded it
            self.patches.append(patch)

    def reverted(self, data: bytes) -> bytes:
        """`data` without the changes that can still be found in it."""
        for before, after in reversed(self.patches):
            if data.count(after) == 1:
                data = data.replace(after, before)
        return data


def read_backup(host: McpHost) -> Backup:
    """`disconnect` can do without it, so one that is damaged counts as missing."""
    with suppress(ToolgateError):
        backup: Backup | None = files.read_json(_folder(host) / "changes.json", Backup)
        if backup and backup.version == VERSION:
            return backup
    return Backup()


def save_backup(host: McpHost, backup: Backup, before: bytes | None) -> None:
    """The copy is for people, and shows the file from before the first `connect`."""
    _folder(host).mkdir(0o700, parents=True, exist_ok=True)
    if before is not None and len(backup.patches) <= 1:
        files.write(copy_file(host), before, files.PRIVATE)
    files.write(_folder(host) / "changes.json", msgspec.json.encode(backup), files.PRIVATE)


def drop_backup(host: McpHost, keep_copy: bool) -> None:
    files.write(_folder(host) / "changes.json", None)
    if not keep_copy:
        files.write(copy_file(host), None)
        with suppress(OSError):
            _folder(host).rmdir()


def copy_file(host: McpHost) -> Path:
    return _folder(host) / host.file().name.lstrip(".")


def _folder(host: McpHost) -> Path:
    suffix = "" if host.origin == host.name else f"-{crc32(host.origin.encode()):08x}"
    return paths.data_dir() / "backups" / f"{host.name}{suffix}"


def _patch(before: bytes, after: bytes) -> tuple[bytes, bytes]:
    """What differs, with as much of its surroundings as it takes to find it again."""
    head = _shared_length(before, after)
    tail = _shared_length(before[head:][::-1], after[head:][::-1])
    while (head or tail) and after.count(after[head : len(after) - tail]) != 1:
        margin = len(after) - head - tail + 1
        head, tail = max(head - margin, 0), max(tail - margin, 0)
    return before[head : len(before) - tail], after[head : len(after) - tail]


def _shared_length(one: bytes, other: bytes) -> int:
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: one[:length] != other[:length])
