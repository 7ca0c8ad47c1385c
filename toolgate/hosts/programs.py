"""Finding a host's program, and telling its version without starting it."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolgate.hosts.snapshot import Snapshot

# Each version manager's command that prints the path of a program.
_MANAGERS = {"mise": "which", "asdf": "which", "nodenv": "which", "volta": "which", "proto": "bin"}


def on_path(name: str, before: Sequence[Path] = ()) -> str | None:
    """Find a program in these folders or on PATH. Importing shutil would slow each gate's start."""
    places = (os.path.join(each, name) for each in (*map(str, before), *os.get_exec_path()))
    runnable = (path for path in places if os.path.isfile(path) and os.access(path, os.X_OK))
    return next(map(os.path.abspath, runnable), None)


def behind_shim(program: str) -> str | None:
    """Ask the version managers what a shim starts in this folder and shell, if it is a shim.

    A shim finds its program through the home folder, which a trial run replaces. The manager's own
    settings can't be handed on instead, since they may set variables such as a provider's key.
    """
    shim = Path(program)
    target = shim.resolve()
    if shim.parent.name != "shims" and not target.name.endswith("-shim"):
        return None
    import subprocess

    # A manager need not be on PATH: its shims link to it, or it is installed beside them.
    beside = target.parent, shim.parent.parent / "bin"
    for name, command in _MANAGERS.items():
        if manager := on_path(name, beside):
            with suppress(OSError, subprocess.SubprocessError):
                line = [manager, command, shim.name]
                said = subprocess.run(line, input=b"", capture_output=True, timeout=30, check=True)
                found = Path(os.fsdecode(said.stdout.strip()))
                if found.is_absolute() and found.is_file() and found.parent != shim.parent:
                    return str(found)
    return None


def installed_version(host: "Snapshot", package: str) -> str:
    """Return the version that the program's npm package or its path shows, if either does."""
    if not host.program:
        return ""
    program = Path(os.path.realpath(host.program))
    for folder in program.parents[:3]:
        manifest = host.settings(folder / "package.json")
        if manifest.get("name") == package:
            return str(manifest.get("version"))
    # Homebrew and Claude Code's own installer put the version into the path.
    names = f"{host.name}|{package.rpartition('/')[2]}"
    in_path = rf"/(?:{names})(?:@\w+)?/(?:versions/)?(\d+\.\d+\.\d+)[^/]*(?:/[^/]+){{0,3}}$"
    found = re.search(in_path, str(program))
    return found[1] if found else ""


def too_old(version: str, oldest: str) -> str:
    """Say that a version is older than `oldest`, if it is. An unknown version is not."""
    if () < _numbers(version) < _numbers(oldest):
        return f"its version {version} is older than {oldest}, which toolgate needs. Upgrade it"
    return ""


def _numbers(version: str) -> tuple[int, ...]:
    found = re.match(r"\d+(?:\.\d+)+", version)
    return tuple(map(int, found[0].split("."))) if found else ()
