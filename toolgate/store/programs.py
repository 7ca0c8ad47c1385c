"""The programs on the library that have reported tools, each known by its script's full path."""

import os
from pathlib import Path
from zlib import crc32

from toolgate.core.servers import safe_name
from toolgate.store import files, paths


def register(script: Path | None) -> str:
    """Record a program, and return the name for its report. None is a REPL or `python -c`."""
    name = "interactive"
    if script:
        name = f"{safe_name(script.stem)}-{crc32(os.fsencode(script)):08x}"
    # A program without a script lasts as long as its process.
    files.update(_path_file(name), lambda _: os.fsencode(script or str(os.getpid())))
    return name


def exists(name: str) -> bool:
    """Say whether the program is still there. One that toolgate 0.1.0 reported counts as gone."""
    try:
        recorded = _path_file(name).read_bytes()
    except OSError:
        return False
    return is_running(int(recorded)) if recorded.isdigit() else os.path.exists(recorded)


def is_running(process: int) -> bool:
    """Say whether this user has a process with that id."""
    try:
        os.kill(process, 0)
    except (OSError, OverflowError):
        return False
    return True


def _path_file(name: str) -> Path:
    return paths.cache_dir() / "programs" / name
