"""The one place that reads and writes files: bounded, locked and atomic."""

import fcntl
import os
import stat
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zlib import crc32

import msgspec

from toolgate.core.errors import ToolgateError
from toolgate.store import paths

MB = 1024 * 1024
PRIVATE = 0o600
_DRAFT = ".toolgate.tmp"

Stamp = tuple[int, int, int, int] | None


def read_bytes(path: Path, limit: int = 64 * MB) -> bytes | None:
    """Read a file, or return None if there is no such file."""
    try:
        with path.open("rb") as file:
            # Asking for `limit` bytes would reserve that many; a pipe reports no size.
            size = os.fstat(file.fileno()).st_size
            data = b"" if size > limit else file.read(None if size else limit + 1)
    except FileNotFoundError:
        if path.is_symlink():
            raise ToolgateError(
                f"{paths.shown(path)} links to {path.readlink()}, which is missing."
            ) from None
        return None
    except OSError as error:
        raise ToolgateError(f"Can't read {paths.shown(path)}: {error.strerror}.") from None
    if max(size, len(data)) > limit:
        raise ToolgateError(f"{paths.shown(path)} is over the limit of {limit // MB} MB.")
    return data


def decode(data: bytes, path: Path) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ToolgateError(f"{paths.shown(path)} is not UTF-8 text. Save it as UTF-8.") from None


def read_json(path: Path, kind: Any = Any) -> Any:
    """Read a JSON file as a `kind`, or return None if there is no such file."""
    data = read_bytes(path)
    return None if data is None else parse_json(data, path, kind)


def parse_json(data: bytes, path: Path, kind: Any = Any) -> Any:
    try:
        return msgspec.json.decode(data.removeprefix(BOM_UTF8), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        decode(data, path)  # this raises the clearer error if the encoding is the cause
        raise ToolgateError(f"{paths.shown(path)}: {error}.") from None
    except RecursionError:
        raise ToolgateError(f"{paths.shown(path)} is nested too deeply.") from None


def stamp(path: Path) -> Stamp:
    """Return a value that changes whenever the file does. It costs one system call."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other toolgate processes from changing `path`. Not reentrant; a kill releases it."""
    target = Path(os.path.realpath(path))
    lock = paths.state_dir() / "locks" / f"{crc32(bytes(target)):08x}.lock"
    with _writing(lock):
        lock.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(lock, os.O_CREAT | os.O_RDWR, PRIVATE)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        remove_drafts(target.parent, target.name)
        yield
    finally:
        os.close(descriptor)


def remove_drafts(folder: Path, name: str = "") -> None:
    """Delete the temporary files that killed writers left. Hold their lock while calling this."""
    with suppress(OSError):
        for entry in os.listdir(folder):
            if entry.endswith(_DRAFT) and entry.startswith(f".{name}." if name else "."):
                os.unlink(folder / entry)


def update(
    path: Path, change: Callable[[bytes | None], bytes | None], mode: int | None = None
) -> bool:
    """Read, change and write a file under its lock, and return whether it changed.

    None stands for no file, both as the old content and as the new.
    """
    with locked(path):
        old = read_bytes(path)
        new = change(old)
        if new != old:
            write(path, new, mode)
        return new != old


def write(path: Path, data: bytes | None, mode: int | None = None, durable: bool = True) -> None:
    """Replace the file, or a symlink's target, whole or not at all. None removes it.

    The file keeps its mode unless one is given. Only what can be made again may skip `durable`.
    """
    target = Path(os.path.realpath(path))
    with _writing(path):
        if data is None:
            path.unlink(missing_ok=True)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        old = target.stat() if target.exists() else None
        # A rename would replace a read-only file without complaint.
        if old and not (old.st_mode & 0o222 and os.access(target, os.W_OK)):
            raise PermissionError(0, "it is read-only")
        if mode is None and old:
            mode = stat.S_IMODE(old.st_mode)
        draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}{_DRAFT}")
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        try:
            with open(os.open(draft, flags, 0o666 if mode is None else PRIVATE), "wb") as file:
                file.write(data)
                file.flush()
                if mode is not None:
                    os.fchmod(file.fileno(), mode)
                if durable:
                    os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolgateError(
            f"Can't write {paths.shown(path)}: {error.strerror}. It is unchanged."
        ) from None
