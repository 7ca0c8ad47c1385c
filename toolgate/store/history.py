"""The last changes to tool-gate.toml and servers.toml, for `undo`.

A record holds a whole file, and servers.toml may hold secrets, so the records are private.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal
from zlib import crc32

import msgspec
from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.store import files, paths
from toolgate.store.config import first_config, kept_rules

KEPT = 50

File = Literal["rules", "servers"]


class FileEdit(msgspec.Struct, frozen=True):
    """One change of one file. None stands for no file."""

    label: str
    before: bytes | None
    after: bytes | None
    file: File = "rules"
    other: int | None = None  # a checksum of the other file, which shows if that changed later


@contextmanager
def locked(dry_run: bool = False) -> Iterator[None]:
    """Hold this while reading a file to change it, and for every call below that writes."""
    with ExitStack() as stack:
        for path in () if dry_run else (paths.config_file(), paths.servers_file()):
            stack.enter_context(files.locked(path))
        yield


def commit(edit: FileEdit) -> None:
    """Write the file's new content. The edit is recorded first, so no change lacks its record."""
    files.remove_drafts(_folder())
    records = _records()
    record = _folder() / f"{int(records[-1].stem) + 1 if records else 0:09}.json"
    edit = replace(edit, other=_checksum(_other(edit.file)))
    files.write(record, msgspec.json.encode(edit), files.PRIVATE, durable=False)
    try:
        _write(edit.file, edit.after)
    except ToolgateError:
        files.write(record, None)
        raise
    for old in records[: 1 - KEPT]:
        files.write(old, None)


def undoable_edits() -> list[FileEdit]:
    """Return the changes that `undo` could still take back."""
    return [files.read_json(record, FileEdit) for record in _records()]


def undo(dry_run: bool = False) -> tuple[str, FileEdit]:
    """Take back the last change. Return a name for that change, and the change itself."""
    edits = {record: files.read_json(record, FileEdit) for record in reversed(_records())}
    if loss := _find_loss(list(edits.values())):
        if not dry_run:
            _write(loss.file, loss.before)
        return loss.label, loss
    undone = []
    for record, edit in edits.items():
        undone.append(record)
        current = files.read_bytes(_path(edit.file))
        if current == edit.before:
            continue  # it was recorded but never written, or has been taken back by hand
        if current != edit.after:
            raise _changed_since(edit, edit.file)
        if edit.other not in (None, _checksum(_other(edit.file))):
            raise _changed_since(edit, _other(edit.file))
        if not dry_run:
            _write(edit.file, edit.before)
            for each in undone:
                files.write(each, None)
        return f"`{edit.label}`", edit
    raise ToolgateError("There is nothing to undo.")


def _find_loss(newest_first: list[FileEdit]) -> FileEdit | None:
    """Find an edit that emptied or removed a file, if that is the last thing that happened."""
    # The gates' copy is newer than the history after an edit by hand.
    if not (files.read_bytes(_path("rules")) or b"").strip() and (kept := kept_rules()):
        return FileEdit("the loss of the rules file", kept, None)
    latest = {edit.file: edit for edit in reversed(newest_first)}
    for file, edit in latest.items():
        if not (edit.after or b"").strip():
            continue  # the edit itself emptied the file, by removing the last server
        last = newest_first[0]
        was_there = last is edit or last.other == crc32(edit.after or b"") != _checksum(file)
        if was_there and not (files.read_bytes(_path(file)) or b"").strip():
            return FileEdit(f"the loss of the {file} file", edit.after, None, file)
    return None


def _changed_since(edit: FileEdit, file: File) -> ToolgateError:
    where = paths.shown(_path(file))
    if file == "rules":
        return ToolgateError(
            f"{where} was edited by hand since `{edit.label}`, and `undo` can't take that back."
            " Change it back with `toolgate edit`."
        )
    return ToolgateError(
        f"{where} was changed since `{edit.label}`, and `undo` can't take that back."
    )


def _checksum(file: File) -> int | None:
    """Return a file's checksum.

    A missing rules file counts as the default one, which the first command creates.
    """
    with suppress(ToolgateError):
        data = files.read_bytes(_path(file))
        return crc32(data or (first_config() if file == "rules" else b""))
    return None


def _write(file: File, data: bytes | None) -> None:
    files.write(_path(file), data, files.PRIVATE if file == "servers" else None)


def _other(file: File) -> File:
    return "servers" if file == "rules" else "rules"


def _path(file: File) -> Path:
    return paths.config_file() if file == "rules" else paths.servers_file()


def _folder() -> Path:
    return paths.state_dir() / "history"


def _records() -> list[Path]:
    return sorted(_folder().glob("[0-9]*.json"))
