"""Finding the program that a version manager's shim would start.

A shim finds its program through the home folder, which a trial run replaces. The manager's own
settings can't be handed on instead, since they may set variables such as a provider's key.
"""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

# Each manager's command that prints the path of a program.
_MANAGERS = {"mise": "which", "asdf": "which", "nodenv": "which", "volta": "which", "proto": "bin"}


def behind_shim(shim: Path) -> str | None:
    """Ask the version managers what a shim starts in this folder and shell."""
    target = shim.resolve()
    for manager, command in _MANAGERS.items():
        # A manager need not be on PATH: its shims link to it, or it is installed beside them.
        places = (str(target.parent), str(shim.parent.parent / "bin"), *os.get_exec_path())
        if program := shutil.which(manager, path=os.pathsep.join(places)):
            with suppress(OSError, subprocess.SubprocessError):
                line = [program, command, shim.name]
                said = subprocess.run(line, input=b"", capture_output=True, timeout=30, check=True)
                found = Path(os.fsdecode(said.stdout.strip()))
                if found.is_absolute() and found.is_file() and found.parent != shim.parent:
                    return str(found)
    return None
