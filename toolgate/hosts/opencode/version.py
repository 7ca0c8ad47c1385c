"""Telling opencode 2 from opencode 1. They share a name and a folder, and little else."""

import mmap
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from toolgate.core.errors import ToolgateError
from toolgate.hosts.files.documents import read_text
from toolgate.hosts.snapshot import Snapshot, derived
from toolgate.store import files, paths

_MAJOR = re.compile(r"(\d+)\.\d+\.\d+")
_USER_AGENT = b"user-agent=opencode/"
_TAIL = 4 * files.MB  # of the program. On macOS, a signature follows the text.


@derived
def is_version_2(host: Snapshot) -> bool:
    """Say without starting it whether the host is opencode 2 or later. A fork is not."""
    return host.name == "opencode" and _is_2(_written_version(host) or read_text(_note_file()))


def ask_is_version_2(host: Snapshot, environment: Mapping[str, str]) -> bool:
    """Like `is_version_2`, but ask a wrapper or a shim, and note its answer."""
    if host.name != "opencode" or not host.program or _written_version(host):
        return is_version_2(host)
    import subprocess

    with suppress(OSError, subprocess.SubprocessError):
        line = [host.program, "--version"]
        done = subprocess.run(line, env=environment, input=b"", capture_output=True, timeout=30)
        note_version(done.stdout.decode(errors="replace"))
    return _is_2(read_text(_note_file()))


def note_version(said: str) -> None:
    """Remember the version that has run, for when the program on PATH does not show it."""
    found = _MAJOR.search(said)
    if found and found[0] != read_text(_note_file()):
        with suppress(ToolgateError):  # only a cache
            files.write(_note_file(), found[0].encode(), durable=False)


@derived
def _written_version(host: Snapshot) -> str:
    with (
        suppress(OSError, ValueError),
        open(host.program or os.devnull, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as program,
    ):
        if (at := program.rfind(_USER_AGENT, max(len(program) - _TAIL, 0))) >= 0:
            found = _MAJOR.search(program[at : at + 60].decode(errors="replace"))
            return found[0] if found else ""
    return ""


def _is_2(version: str) -> bool:
    found = _MAJOR.search(version)
    return found is not None and int(found[1]) >= 2


def _note_file() -> Path:
    return paths.cache_dir() / "opencode-version"
