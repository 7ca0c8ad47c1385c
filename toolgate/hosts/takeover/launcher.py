"""The command line with which a host starts the gateway."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Json
from toolgate.hosts.files.values import list_at
from toolgate.store import paths

PROGRAM = "toolgate-mcp"
ENTRY = "toolgate"
FOLDERS = "--folders"


def program() -> str:
    """The gateway's absolute path, because a host that starts from a desktop has another PATH."""
    import shutil
    import sysconfig

    beside = os.path.dirname(sys.argv[0]), sysconfig.get_path("scripts"), *os.get_exec_path()
    found = shutil.which(PROGRAM, path=os.pathsep.join(filter(None, beside)))
    if not found:
        raise ToolgateError(f"Can't find {PROGRAM} beside toolgate. Install toolgate again.")
    return os.path.abspath(found)


def command_line(entry: Json) -> list[str]:
    return [str(word) for word in (*list_at(entry, "command"), *list_at(entry, "args"))]


def runs_gateway(entry: Json) -> bool:
    return any(os.path.basename(word) == PROGRAM for word in command_line(entry))


def option(entry: Json, flag: str) -> list[str]:
    words = _split(command_line(entry))
    return [words[at + 1] for at, word in enumerate(words[:-1]) if word == flag]


def with_option(line: Sequence[str], flag: str, values: Sequence[str]) -> list[str]:
    """`line` with `flag` once for each of `values`. The user's own options stay."""
    if option({"command": list(line)}, flag) == list(values):
        return list(line)
    words = _split(line)
    kept = [word for at, word in enumerate(words) if flag not in words[max(at - 1, 0) : at + 1]]
    return kept + [word for value in values for word in (flag, value)]


def withholding(entry: Json, variables: Sequence[str]) -> Json:
    """`entry` for a gateway that gets these variables, and lets no server inherit them."""
    already = [name for listed in option(entry, "--withhold") for name in listed.split(",")]
    names = ",".join(dict.fromkeys([*already, *variables]))
    line = with_option(command_line(entry), "--withhold", [names] if names else [])
    return entry | {"args": line[1:]}


def pinned_folders(entry: Json) -> dict[str, str]:
    """The XDG variables with which `connect` wrote a gateway's entry, if the entry says."""
    with suppress(ValueError, IndexError):
        return paths.from_option(option(entry, FOLDERS)[-1])
    return {}


def with_folders(line: Sequence[str]) -> list[str]:
    """`line` with the shell's XDG folders, which a host that starts from a desktop lacks."""
    return with_option(line, FOLDERS, [paths.as_option(paths.variables())])


def _split(line: Sequence[str]) -> list[str]:
    return [part for word in line for part in (word.split("=", 1) if word[:2] == "--" else [word])]
