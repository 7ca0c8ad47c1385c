"""Telling which of a running gate's tools are new, also before any listing has recorded them."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from toolgate.core.baseline import Baseline, new_keys
from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Tool
from toolgate.store import baselines, files
from toolgate.store.baselines import Origin


class NewTools:
    """Marks the tools of a running gate that differ from their baselines.

    `host` is None for a gate that is not inside a host.
    """

    def __init__(self, host: str | None) -> None:
        self._host, self._path = host, baselines.waiting_file()
        self._stamp: object = "not read yet"
        self._baselines: dict[Origin, tuple[files.Stamp, Baseline | None]] = {}
        self._accepted_once: set[tuple[Origin, str]] = set()

    def is_outdated(self) -> bool:
        """Say whether a change was found or accepted since `mark_all`. It costs one system call."""
        return files.stamp(self._path) != self._stamp

    def mark_all(self, tools: Sequence[Tool]) -> list[Tool]:
        self._stamp = files.stamp(self._path)
        return self.mark(tools)

    def mark(self, tools: Sequence[Tool]) -> list[Tool]:
        by_origin: dict[Origin, list[Tool]] = {}
        for tool in tools:
            if origin := self._origin(tool):
                by_origin.setdefault(origin, []).append(tool)
        waiting, new = baselines.read_waiting(), set[tuple[Origin | None, str]]()
        for origin, members in by_origin.items():
            recorded = set(new_keys(waiting.get(origin, {})))
            new |= {(origin, key) for key in recorded | self._find(origin, members, recorded)}
        return [
            replace(tool, new=True)
            if not tool.group and (at := self._origin(tool)) and (at, at.key(tool)) in new
            else tool
            for tool in tools
        ]

    def _find(self, origin: Origin, tools: list[Tool], recorded: set[str]) -> set[str]:
        """Find the changed tools that no listing has recorded, and record them for the user."""
        baseline = self._baseline(origin)
        if baseline is None:
            return set()
        found, unrecorded = set(), []
        for key, tool in origin.keyed(tools).items():
            change = None if key in recorded else baseline.change_of(key, tool, is_fresh=False)
            if change:
                found.add(key)
                # A gate may still remember a tool that has gone since, and that is not added.
                if change.kind != "added" or (origin, key) not in self._accepted_once:
                    unrecorded.append(tool)
            elif key in baseline.tools:
                self._accepted_once.add((origin, key))
        if unrecorded:
            with suppress(ToolgateError):  # they are new here all the same
                baselines.note_seen(origin, unrecorded)
        return found

    def _origin(self, tool: Tool) -> Origin | None:
        """Return the baseline that a tool belongs to.

        A server that a host runs is part of the host's.
        """
        if self._host and (tool.called or not tool.server):
            return Origin("host", self._host)
        return Origin.of_served(tool) if tool.server else None

    def _baseline(self, origin: Origin) -> Baseline | None:
        stamp = files.stamp(origin.file)
        if origin not in self._baselines or self._baselines[origin][0] != stamp:
            self._baselines[origin] = stamp, baselines.read_baseline(origin)
        return self._baselines[origin][1]
