"""The launcher: the one file that holds what differs between machines.

People share their hosts' folders, so nothing there may hold a path of this machine. The script
that toolgate puts into such a folder (parts/launch.sh) reads the launcher to learn which Python to
start, and where toolgate's files are.
"""

import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from toolgate.hosts import marks
from toolgate.store import paths

SCRIPT = "launch.sh"
_RECORD = b"# Connected: "
_HEADER = b"# Written by `toolgate connect`. It tells your agents how to start toolgate.\n"


class Connection(msgspec.Struct, frozen=True):
    """One folder of a host that is connected on this machine."""

    host: str
    chosen: str  # the value of the variable that moves the host's folder
    own_folder: str
    python: str
    folders: dict[str, str]  # the XDG variables with which `connect` ran
    shared_marks: str = ""  # where marks go as well, if that folder exists
    trial_failure: str = msgspec.field(default="", name="leak")  # of the extension, in `connect`

    @classmethod
    def here(cls, host: str, chosen: str, own_folder: Path) -> "Connection":
        """Describe a connection to this installation of toolgate, and to this shell's files."""
        return cls(host, chosen, str(own_folder), sys.executable, paths.variables())

    @property
    def assignments(self) -> str:
        """The shell variables that parts/launch.sh needs."""
        place = msgspec.json.encode([self.chosen, self.folders]).decode()
        values = {"python": self.python, "place": place, "shared_marks": self.shared_marks}
        return " ".join(f"toolgate_{name}={shlex.quote(value)}" for name, value in values.items())

    def mark_folders(self) -> list[Path]:
        return [marks.local_folder(), *map(Path, filter(None, [self.shared_marks]))]


def launcher_file() -> Path:
    """Return the launcher's path, which hosts have to find without any XDG variable."""
    return Path.home() / ".local/share/toolgate/launcher"


def connections(data: bytes | None) -> list[Connection]:
    """Read a launcher. A damaged one knows no folder, and `connect` writes it anew."""
    for line in (data or b"").splitlines():
        if line.startswith(_RECORD):
            with suppress(msgspec.DecodeError):
                return msgspec.json.decode(line.removeprefix(_RECORD), type=list[Connection])
    return []


def launcher_for(connected: list[Connection]) -> bytes | None:
    """Return the launcher's content. Where two folders share a script, the first one counts."""
    lines = (
        f'if [ "$toolgate_folder" -ef {shlex.quote(each.own_folder)} ]; then'
        f" {each.assignments}; fi\n"
        for each in reversed(connected)
    )
    record = _RECORD + msgspec.json.encode(connected) + b"\n"
    return _HEADER + record + os.fsencode("".join(lines)) if connected else None
