"""The process that a hook starts before a call: it prints a refusal, or nothing.

Importing the rules takes longer than a hook may. So this module needs only `json`, and answers
from a memo for as long as the files behind that memo have not changed.
"""

import json
import os
import sys
import time
from zlib import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

REFUSED = 3  # Python itself exits with 1 and 2
# A memo can't watch all that it depends on, such as the links in a project's path.
_MEMO_SECONDS = 300


def main() -> None:
    """The arguments are the host's module of calls, and the folder for memos."""
    module, memos = sys.argv[1:]
    event = json.loads(sys.stdin.buffer.read())
    folder = os.path.realpath(event.get("cwd") or ".")
    name, context = event["tool_name"], event.get("mcp_context") or {}
    server, key = context.get("server_name", ""), call_key(name, context.get("server_name", ""))
    place = [module, folder, os.environ.get("TOOLGATE_PROFILE", ""), stamp(__file__)]
    path = os.path.join(memos, f"{crc32(json.dumps(place[:3]).encode()):08x}.json")

    refusal = _remembered(path, place).get(key)
    if refusal is None:
        from importlib import import_module

        calls = import_module(module).CALLS
        memo = calls.decide(name, server, context.get("tool_name", ""), folder)
        calls.remember(path, memo | {"place": place})
        refusal = memo["refusals"][key]
    if refusal:
        print(refusal, file=sys.stderr)
        sys.exit(REFUSED)


def call_key(name: str, server: str = "") -> str:
    return f"{server}/{name}"


def stamp(path: str) -> list[int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _remembered(path: str, place: "list[Any]") -> dict[str, str]:
    try:
        with open(path, "rb") as file:
            memo = json.load(file)
        fresh = memo["place"] == place and 0 <= time.time() - memo["made"] < _MEMO_SECONDS
        unchanged = all(stamp(each) == was for each, was in memo["watched"].items())
        return dict(memo["refusals"]) if fresh and unchanged else {}
    except (OSError, ValueError, LookupError, TypeError):
        return {}
