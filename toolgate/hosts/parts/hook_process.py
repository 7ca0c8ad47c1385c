"""The process that a hook starts before a call: it prints a refusal, or nothing.

Importing the rules takes longer than a hook may. So this module needs only `json`, and answers
from a memo for as long as the files behind that memo have not changed.
"""

import json
import os
import signal
import sys
import time
from zlib import crc32

from toolgate.hosts.parts.environment import add_users_profile, restore_profile

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

REFUSED = 3  # Python itself exits with 1 and 2
# A memo can't watch all that it depends on, such as the links in a project's path.
_MEMO_SECONDS = 300
# After this long the process ends, and the launch script refuses the call.
_PATIENCE_SECONDS = 45


def answer(host: str, chosen: str | None, folders: dict[str, str], memos: str) -> None:
    """Judge the call on stdin. `folders` are XDG variables, and `memos` a folder in the cache."""
    signal.alarm(_PATIENCE_SECONDS)
    restore_profile()
    event = json.loads(sys.stdin.buffer.read())
    folder = os.path.realpath(event.get("cwd") or ".")
    name, context = event["tool_name"], event.get("mcp_context") or {}
    server, remote_name = context.get("server_name", ""), context.get("tool_name", "")
    key = call_key(remote_name or name, server)
    place = [host, chosen, folders, folder, os.environ.get("TOOLGATE_PROFILE", ""), stamp(__file__)]
    path = os.path.join(memos, f"{crc32(json.dumps(place[:-1]).encode()):08x}.json")

    earlier = _remembered(path, place)
    given = {} if server else event.get("tool_input")
    refusal = earlier.get("refusals", {}).get(_with_names(key, given, earlier))
    if refusal is None:
        from pathlib import Path

        from toolgate.hosts import marks, registry
        from toolgate.store import paths

        paths.pin(folders)
        snapshot = registry.snapshot(host, chosen, Path(folder))
        assert snapshot.spec.calls, "Only a host with a hook starts this."
        add_users_profile(snapshot)
        calls = snapshot.spec.calls(snapshot)
        memo = calls.decide(name, server, remote_name)
        if earlier.get("watched") == memo["watched"]:  # the calls before this one still hold
            memo |= {"made": earlier["made"], "refusals": earlier["refusals"] | memo["refusals"]}
        refusal, whole_key = memo["refusals"][key], _with_names(key, given, memo)
        if whole_key != key:
            refusal = memo["refusals"][whole_key] = refusal or calls.refuse_use(name, given)
        calls.remember(path, memo | {"place": place})
        for each in snapshot.connection.mark_folders() if snapshot.connection else ():
            marks.prune(each, host)
    if refusal:
        print(refusal, file=sys.stderr)
        sys.exit(REFUSED)


def call_key(name: str, server: str = "") -> str:
    return f"{server}/{name}"


def _with_names(key: str, given: "Any", memo: "dict[str, Any]") -> str:
    """Add to a call's key the arguments by which it may name a skill or a subagent."""
    naming = memo.get("naming", ()) if isinstance(given, dict) else ()
    return key + "".join(f" {each}={given[each]}" for each in naming if each in given)


def stamp(path: str) -> list[int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _remembered(path: str, place: "list[Any]") -> "dict[str, Any]":
    try:
        with open(path, "rb") as file:
            memo = json.load(file)
        fresh = memo["place"] == place and 0 <= time.time() - memo["made"] < _MEMO_SECONDS
        unchanged = all(stamp(each) == was for each, was in memo["watched"].items())
        return dict(memo, refusals=dict(memo["refusals"])) if fresh and unchanged else {}
    except (OSError, ValueError, LookupError, TypeError):
        return {}
