"""The tools that the user has accepted from one host or server, and what has changed since."""

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec import Struct

from toolgate.core.tools.comparing import definition_of, is_same, shows
from toolgate.core.tools.tool import Json, Tool

VERSION = 1
MAX_EARLIER = 5  # definitions that are kept of one tool, besides the one that was last accepted


class ToolChange(Struct, frozen=True, omit_defaults=True):
    """What has happened to one tool since the user last accepted."""

    name: str
    kind: Literal["added", "redefined", "gone"]
    definition: Json | None = None  # as it is now, if that is known
    server: str = ""
    shown: str = ""  # a checksum of its description, if only a session has seen the change


Changes = dict[str, ToolChange]


class Baseline(Struct):
    """The tool definitions that the user has accepted from one host or server.

    A definition is None if only the tool's name is known.
    """

    version: int = VERSION
    tools: dict[str, Json | None] = {}
    earlier: dict[str, list[Json]] = {}
    # Checksums of the descriptions that sessions have shown, since those may hold a secret.
    shown: dict[str, str] = {}
    servers: set[str] = set()  # of a host; those whose tools are all gone stay here too

    def take(self, tools: Mapping[str, Tool]) -> None:
        """Accept tools without asking, as the first listing of their host or server."""
        self.tools |= {key: definition_of(tool) for key, tool in tools.items()}
        self.servers |= {tool.server for tool in tools.values()}

    def change_of(self, key: str, tool: Tool, is_fresh: bool) -> ToolChange | None:
        """Say how a tool differs from the baseline, or None if it doesn't.

        A cached definition (not `is_fresh`) also passes if it was accepted at an earlier time.
        """
        now = definition_of(tool)
        if key not in self.tools:
            return ToolChange(tool.own_name, "added", now, tool.server)
        accepted = self.tools[key]
        if tool.shown and not self._has_accepted(key, tool.shown):
            return ToolChange(tool.own_name, "redefined", None, tool.server, _checksum(tool.shown))
        if now is None or accepted is None:
            return None
        known = [accepted, *(() if is_fresh else self.earlier.get(key, ()))]
        if any(is_same(now, each) for each in known):
            return None
        return ToolChange(tool.own_name, "redefined", now, tool.server)

    def _has_accepted(self, key: str, shown: str) -> bool:
        accepted = self.tools[key]
        if accepted is None:
            return self.shown.get(key) in (None, _checksum(shown))
        # A session that began before the user accepted a change still shows the earlier text.
        texts = (each["description"] for each in (accepted, *self.earlier.get(key, ())))
        return any(shows(text, shown) for text in texts) or self.shown.get(key) == _checksum(shown)

    def note(self, changes: Changes, tools: Mapping[str, Tool], is_fresh: bool) -> None:
        """Bring `changes` up to date with tools that were just seen.

        Only a definition from a fresh listing can withdraw a change. If a tool was accepted by name
        alone, the first definition that it shows becomes the accepted one.
        """
        for key, tool in tools.items():
            now, waiting = definition_of(tool), changes.get(key)
            if key in self.tools and self.tools[key] is None:
                self.tools[key] = now
                if tool.shown:
                    self.shown.setdefault(key, _checksum(tool.shown))
            if waiting and waiting.shown and not (tool.shown or (is_fresh and now)):
                continue
            if waiting and waiting.definition is not None and (now is None or not is_fresh):
                continue
            if change := self.change_of(key, tool, is_fresh):
                changes[key] = change
            else:
                changes.pop(key, None)

    def note_gone(self, changes: Changes, names: Mapping[str, str]) -> None:
        """Add the tools that have gone to `changes`. `names` has the name of each, by its key."""
        for key, name in names.items():
            if key in self.tools:
                changes[key] = ToolChange(name, "gone")
            else:
                changes.pop(key, None)

    def accept(self, changes: Changes) -> None:
        for key, change in changes.items():
            if change.shown:
                self.shown[key] = change.shown
                continue
            self.shown.pop(key, None)
            old, earlier = self.tools.pop(key, None), self.earlier.pop(key, [])
            if change.kind != "gone":
                self.tools[key] = change.definition
                self.servers.add(change.server)
                if old is not None:
                    self.earlier[key] = [old, *earlier][:MAX_EARLIER]


def _checksum(text: str) -> str:
    from hashlib import sha256  # slow to import, and only a session needs it

    return sha256(text.encode(errors="replace")).hexdigest()[:16]


def new_keys(changes: Changes) -> Iterable[str]:
    """Return the tools that `@new` selects."""
    return (key for key, change in changes.items() if change.kind != "gone")
