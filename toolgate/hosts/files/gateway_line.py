"""The command line in the entry with which a host starts the gateway."""

import os
from collections.abc import Sequence

from toolgate.core.tools.tool import Json
from toolgate.hosts.files.documents import list_at
from toolgate.hosts.launcher import SCRIPT

PROGRAM = "toolgate-mcp"
ENTRY = "toolgate"


def command_line(entry: Json) -> list[str]:
    return [str(word) for word in (*list_at(entry, "command"), *list_at(entry, "args"))]


def runs_gateway(entry: Json) -> bool:
    return any(os.path.basename(word) == PROGRAM for word in command_line(entry))


def runs_other_server(entry: Json) -> bool:
    """Say whether an entry says what to run or reach, and that is not the gateway."""
    return any(map(entry.get, ("command", "url", "httpUrl"))) and not runs_gateway(entry)


def is_from_connect(entry: Json) -> bool:
    """Say whether `connect` wrote an entry.

    One that the user has pasted names the program itself.
    """
    line = command_line(entry)
    return PROGRAM in line and any(f"/{SCRIPT}" in word for word in line)


def options(entry: Json) -> list[str]:
    """Return the words after the gateway's name."""
    line = command_line(entry)
    at = next((n for n, word in enumerate(line) if os.path.basename(word) == PROGRAM), len(line))
    parts = (word.split("=", 1) if word[:2] == "--" else [word] for word in line[at + 1 :])
    return [part for each in parts for part in each]


def option(entry: Json, flag: str) -> list[str]:
    words = options(entry)
    return [words[at + 1] for at, word in enumerate(words[:-1]) if word == flag]


def with_option(words: Sequence[str], flag: str, values: Sequence[str]) -> list[str]:
    """Return `words` with `flag` at their end, once for each of `values`."""
    kept = [word for at, word in enumerate(words) if flag not in words[max(at - 1, 0) : at + 1]]
    return kept + [word for value in values for word in (flag, value)]
