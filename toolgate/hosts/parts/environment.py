"""Finding the profile of the shell that started a host, where the host's own may be another.

Gemini CLI adds a repository's .env file to its variables, and in GitHub Actions it keeps most of
them from a hook. Neither changes what the system has recorded about the start of its process.
"""

import os
import re
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toolgate.hosts.snapshot import Snapshot

PROFILE = "TOOLGATE_PROFILE"
HOST_PID = "TOOLGATE_HOST_PID"  # the launch script sets it only for such a host


def restore_profile() -> None:
    """Give this process the profile with which its host was started, if the system tells."""
    pid = os.environ.pop(HOST_PID, "")
    variables = _at_start(pid) if pid else []
    if any(each.startswith("PATH=") for each in variables):
        named = (each.partition("=") for each in variables)
        os.environ.pop(PROFILE, None)
        os.environ.update({name: value for name, _, value in named if name == PROFILE})


def add_users_profile(host: "Snapshot") -> None:
    """Take the profile from the host's file of the user's own variables, if the shell had none."""
    supplied = host.spec.servers.supplies(host) if host.spec.servers else {}
    if PROFILE in supplied:
        os.environ[PROFILE] = supplied[PROFILE]


def _at_start(pid: str) -> list[str]:
    try:
        if sys.platform == "darwin":
            printed = _printed(pid, "eww").removeprefix(_printed(pid, "ww"))
            return re.split(r" (?=\w+=)", printed)
        with open(f"/proc/{pid}/environ", "rb") as file:
            return os.fsdecode(file.read()).split("\0")
    except OSError:
        return []


def _printed(pid: str, options: str) -> str:
    """Return a process's command line. With the option `e`, its variables follow that."""
    import subprocess

    line = ["/bin/ps", options, "-o", "command=", "-p", pid]
    return os.fsdecode(subprocess.run(line, capture_output=True, check=False).stdout).strip()
