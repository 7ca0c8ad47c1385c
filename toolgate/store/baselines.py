"""The baselines of hosts and servers, and the changes that wait for the user to accept them.

Both are in the data folder, so that clearing the cache accepts nothing. All waiting changes are in
one small file. Commands read only that file, running gates watch it, and its lock also guards the
baselines.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from toolgate.core.baseline import VERSION, Baseline, Changes, ToolChange, new_keys
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.defaults import LOADERS
from toolgate.core.servers import Endpoint
from toolgate.core.tools.comparing import diff
from toolgate.core.tools.naming import label_of, server_tool
from toolgate.core.tools.tool import Json, Tool
from toolgate.store import files, paths


class Origin(NamedTuple):
    """What a baseline belongs to: a host, or a server of servers.toml with its account."""

    kind: Literal["host", "server"]
    name: str

    @classmethod
    def of_served(cls, tool: Tool) -> "Origin":
        return cls("server", label_of(tool))

    def key(self, tool: Tool) -> str:
        """Return a tool's key in the baseline.

        For a server it is the server's own name for the tool.
        """
        return tool.remote_name if self.kind == "server" else tool.own_name

    def keyed(self, tools: Iterable[Tool]) -> dict[str, Tool]:
        """Return the tools by key. Built-in tools, loaders, skills and subagents are never new."""
        return {self.key(t): t for t in tools if t.is_tool and not (t.group or t.name in LOADERS)}

    @property
    def file(self) -> Path:
        return folder() / f"{self.kind}s" / f"{self.name.replace(':', '.')}.json"


Waiting = dict[Origin, Changes]


class WaitingChange(NamedTuple):
    """One change, with where it happened and the definition that was accepted before it."""

    origin: Origin
    change: ToolChange
    accepted: Json | None

    def diff(self) -> list[str]:
        if self.change.shown:
            return ["+description: another one, seen in a session. `toolgate scan` may show it."]
        return [] if self.change.kind == "gone" else diff(self.accepted, self.change.definition)


class _WaitingFile(msgspec.Struct):
    version: int
    changes: list[tuple[Origin, Changes]]


def read_baseline(origin: Origin) -> Baseline | None:
    """Read a baseline. A damaged one counts as empty, so that all of its tools are new."""
    try:
        baseline: Baseline | None = files.read_json(origin.file, Baseline)
    except ToolgateError:
        return Baseline()
    return baseline


def read_waiting() -> Waiting:
    """Read the waiting changes. If the file is damaged, the next listing finds them again."""
    with suppress(ToolgateError):
        if content := files.read_json(waiting_file(), _WaitingFile):
            return dict(content.changes)
    return {}


def waiting_file() -> Path:
    return folder() / "waiting.json"


def marked(tools: Sequence[Tool], waiting: Waiting, host: str = "") -> list[Tool]:
    """Return the tools with `new` set on those for which a change waits.

    They are the tools of `host`, or without one, those of the servers behind the gateway.
    """
    new = {(origin, key) for origin, changes in waiting.items() for key in new_keys(changes)}

    def is_new(tool: Tool) -> bool:
        origin = Origin("host", host) if host else Origin.of_served(tool)
        return not tool.group and (origin, origin.key(tool)) in new

    return [replace(t, new=True) if is_new(t) else t for t in tools] if new else list(tools)


def note_server(label: str, tools: Sequence[Tool], cached: Sequence[Tool]) -> None:
    """Record a full listing of a server. `cached` is the previous listing, if any."""
    origin, (server, _, account) = Origin("server", label), label.partition(":")
    listed = origin.keyed(tools)
    with _changing(origin, first=origin.keyed(cached) or listed or None) as (baseline, changes):
        baseline.note(changes, listed, is_fresh=True)
        gone = (baseline.tools.keys() | changes.keys()) - listed.keys()
        baseline.note_gone(
            changes, {k: server_tool(server, {"name": k}, account).name for k in gone}
        )


def hand_to_host(label: str, host: str, name: str) -> None:
    """Make what was accepted of a server count for a host that now runs it as `name`."""
    if theirs := read_baseline(Origin("server", label)):
        with _changing(Origin("host", host), first={}) as (baseline, _):
            baseline.tools |= {
                server_tool(name, {"name": key}).name: each for key, each in theirs.tools.items()
            }
            baseline.servers.add(name)


def is_unknown(endpoint: Endpoint) -> bool:
    return not Origin("server", endpoint.label).file.exists()


def start_over(label: str, tools: Sequence[Tool]) -> None:
    """Make these tools a server's baseline, if any of them would count as a change."""
    if (origin := Origin("server", label)) in read_waiting():
        forget(origin)
        note_server(label, tools, ())


def note_listing(host: str, tools: Sequence[Tool], cached: Sequence[Tool]) -> None:
    """Record the tools that `connect` or `scan` has listed in a host.

    The first listing of the host, and of each of its servers, becomes the baseline.
    """
    origin = Origin("host", host)
    listed = origin.keyed(tools)
    with _changing(origin, first=origin.keyed(cached) | listed) as (baseline, changes):
        met = {"", *baseline.servers, *(change.server for change in changes.values())}
        if baseline.servers or baseline.tools:  # else it is damaged, and nothing can be trusted
            baseline.take({key: tool for key, tool in listed.items() if tool.server not in met})
        baseline.note(changes, listed, is_fresh=True)


def note_seen(
    origin: Origin, tools: Iterable[Tool], is_fresh: bool = False, is_complete: bool = False
) -> None:
    """Record the tools that a session has seen. Only a complete report can start a baseline."""
    seen = origin.keyed(tools)
    with _changing(origin, first=seen if is_complete else None) as (baseline, changes):
        baseline.note(changes, seen, is_fresh)


def note_gone(host: str, names: Sequence[str]) -> None:
    if names:
        with _changing(Origin("host", host)) as (baseline, changes):
            baseline.note_gone(changes, {name: name for name in names})


def forget(origin: Origin) -> None:
    with files.locked(waiting_file()):
        files.write(origin.file, None)
        if (waiting := read_waiting()).pop(origin, None):
            _write_waiting(waiting)


def set_aside(endpoint: Endpoint) -> None:
    """Keep a copy of the baseline of a server that is being removed, for `undo`."""
    path = Origin("server", endpoint.label).file
    with files.locked(waiting_file()):
        files.write(path.with_suffix(".removed"), files.read_bytes(path), files.PRIVATE)


def bring_back(endpoint: Endpoint) -> None:
    """Restore a removed server's baseline, so that what was not accepted is still new."""
    path = Origin("server", endpoint.label).file
    with files.locked(waiting_file()):
        if (data := files.read_bytes(path.with_suffix(".removed"))) is not None:
            files.write(path, data, files.PRIVATE)
            files.write(path.with_suffix(".removed"), None)


def waiting_changes(accept: bool = False) -> list[WaitingChange]:
    """Return all changes that wait. With `accept`, also add exactly those to the baselines."""
    found: list[WaitingChange] = []
    with files.locked(waiting_file()):
        for origin, changes in sorted(read_waiting().items()):
            baseline = read_baseline(origin) or Baseline()
            found += [
                WaitingChange(origin, changes[k], baseline.tools.get(k)) for k in sorted(changes)
            ]
            if accept:
                baseline.accept(changes)
                _write(origin.file, baseline)
        if accept:
            _write_waiting({})  # last, since running gates read the baselines when this changes
    return found


@contextmanager
def _changing(
    origin: Origin, first: dict[str, Tool] | None = None
) -> Iterator[tuple[Baseline, Changes]]:
    """Yield a baseline and its waiting changes under the lock, and save them afterwards.

    A missing baseline starts from `first`, if that is given.
    """
    with files.locked(waiting_file()):
        stored, waiting = read_baseline(origin), read_waiting()
        baseline, changes = stored or Baseline(), dict(waiting.get(origin, {}))
        before = dict(baseline.tools), dict(baseline.shown)
        if stored is None and first is not None:
            baseline.take(first)
            baseline.servers.add("")
        yield baseline, changes
        if stored is None and first is None:
            return
        # A data folder that can't be written must not stop a listing. Gates compare all the same.
        with suppress(ToolgateError):
            if stored is None or (baseline.tools, baseline.shown) != before:
                _write(origin.file, baseline)
            if changes != waiting.get(origin, {}):
                _write_waiting(waiting | {origin: changes})


def _write_waiting(waiting: Waiting) -> None:
    changes = [each for each in waiting.items() if each[1]]
    _write(waiting_file(), _WaitingFile(VERSION, changes))


def _write(path: Path, content: Any) -> None:
    files.write(path, msgspec.json.encode(content), files.PRIVATE)


def folder() -> Path:
    return paths.data_dir() / "baselines"
