"""What a host's settings say about a server, apart from its entry.

Behind the gateway a server's tools have other names, so a rule that names them would stop
holding. A denial is carried over. Any other such rule keeps the gateway from running the tool.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple

from toolgate.core.hosted import (
    prefixes,
    usual_name,
)
from toolgate.core.servers import Server
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.files.documents import at, list_at, read_text, table_at
from toolgate.hosts.files.gateway_line import ENTRY
from toolgate.hosts.parts.servers import CannotRun
from toolgate.hosts.snapshot import Snapshot
from toolgate.store import paths


class Renamed(NamedTuple):
    """A tool's name on its server, in the host now, and in the host behind the gateway."""

    own: str
    old: str
    new: str
    others: tuple[str, ...] = ()  # further names under which it may run behind the gateway


class Permissions:
    """The rules in a host's settings that concern its servers. Each host has a subclass.

    `document` is the content of `path`. The host's other files are read only if `path` is its real
    config, and not some other file to import. For a session that is `running`, only its folder's
    rules count. Otherwise those of all projects that the host remembers do.
    """

    # The keys for a server that another layer may set, since `exclusions` honours them.
    honoured: ClassVar[frozenset[str]] = frozenset()
    name_start: ClassVar[str] = ""  # what the names of all servers' tools start with

    def __init__(self, host: Snapshot, document: Json, path: Path, running: bool = False) -> None:
        assert host.spec.servers
        self.host, self.format, self.running = host, host.spec.servers, running
        self.document, self.path = document, path
        self.installed = os.path.realpath(path) == os.path.realpath(self.format.file(host))

    def other_files(self) -> Iterable[Path]:
        """Settings that the host merges with the user's: the system's, and known projects'."""
        return ()

    def free_files(self) -> Iterable[Path]:
        """Agents, plugins and the like, which toolgate can only search for names."""
        return ()

    def login_file(self) -> Path | None:
        return None

    def prefix(self, name: str) -> str:
        """Return what the names of a server's tools start with in the host."""
        return prefixes(self.host.spec.spell, name)[0]

    def renamed(self, name: str, tool: Tool) -> Renamed:
        spell, own = self.host.spec.spell, tool.remote_name
        return Renamed(own, usual_name(spell, name, own), usual_name(spell, ENTRY, tool.name))

    def obstacle(self) -> str:
        """Say why the host would not run the gateway as it runs its servers, if it wouldn't."""
        return ""

    def is_other_server(self, entry: Json) -> bool:
        """Say whether the user's entry under the gateway's name is more than settings for that."""
        return True

    def check(self, name: str, server: Server) -> None:
        """Raise CannotRun for a reason that shows without starting the server."""
        for path, layer in self.layers.items():
            theirs = table_at(layer, self.format.key, name)
            if theirs and not (self.running and theirs.keys() <= self.honoured):
                raise CannotRun(f"{paths.shown(path)} has a server of that name too")
        self.check_login(name, server)

    def check_login(self, name: str, server: Server) -> None:
        """Raise CannotRun if the host has logged in, since the server may offer less without."""
        logins = self.login_file() if server.url and self.installed else None
        if logins and re.search(f'"{re.escape(name)}["|]', read_text(logins)):
            raise CannotRun(f"{self.host.title} has logged in to it")

    def exclusions(self, name: str, server: Server, tools: Sequence[Tool]) -> tuple[str, ...]:
        """Return `exclude` with what the rules deny. Raise CannotRun for any other rule."""
        self.check_mentions(name, server, tools)
        return server.exclude

    def check_mentions(self, name: str, server: Server, tools: Sequence[Tool]) -> None:
        if not (self._matchers or any(self._words.values())):
            return
        renamed = [self.renamed(name, t) for t in tools if not server.excludes(t.remote_name)]
        for path, matcher in self._matchers:
            if any(_loses(matcher, tool) for tool in renamed):
                raise CannotRun(f"a hook in {paths.shown(path)} matches its tools by name")
        for path, words in self._words.items():
            if word := next((w for w in words if self.singles_out(w, name, renamed)), None):
                raise CannotRun(f"{paths.shown(path)} refers to its tools, as {word}")

    def singles_out(self, word: str, name: str, tools: Sequence[Renamed]) -> bool:
        prefix = self.prefix(name)
        if "*" not in word and "?" not in word:
            return word.startswith(prefix) and word in (prefix, *(tool.old for tool in tools))
        return any(fnmatchcase(t.old, word) and not fnmatchcase(t.new, word) for t in tools)

    def elsewhere(self) -> Iterator[tuple[str, Path]]:
        """Return the servers that belong to a project or another file, which stay there."""
        for path, layer in self.layers.items():
            yield from ((name, path) for name in table_at(layer, self.format.key))

    def projects(self, known: Iterable[str]) -> list[Path]:
        """Return the current folder with its parents, and the projects that count beside it."""
        here = self.host.cwd
        return list(dict.fromkeys([*map(Path, () if self.running else known), here, *here.parents]))

    def unread(self, layer: Json) -> Json:
        """Return the part of a layer of settings that no other method accounts for."""
        return layer

    @cached_property
    def layers(self) -> dict[Path, Json]:
        others = self.other_files() if self.installed else ()
        own = os.path.realpath(self.path)
        found = {path: self.parse(path) for path in others if os.path.realpath(path) != own}
        return {path: content for path, content in found.items() if content}

    @property
    def all_layers(self) -> dict[Path, Json]:
        return {self.path: self.document} | self.layers

    def parse(self, path: Path) -> Json:
        return self.host.settings(path)

    @cached_property
    def _hooks(self) -> list[tuple[Path, Json]]:
        return [
            (path, group)
            for path, layer in self.all_layers.items()
            for event in table_at(layer, "hooks")
            if "Tool" in event or "Permission" in event
            for group in list_at(layer, "hooks", event)
        ]

    @cached_property
    def _matchers(self) -> list[tuple[Path, str]]:
        """The hooks' matchers, except those that match every tool and so go on matching."""
        found = [(path, str(at(group, "matcher") or "*")) for path, group in self._hooks]
        return [(path, matcher) for path, matcher in found if matcher.strip() not in ("*", ".*")]

    @cached_property
    def _words(self) -> dict[Path, list[str]]:
        content = {path: repr(self.unread(layer)) for path, layer in self.layers.items()}
        content[self.path] = repr(self.unread(self.document))
        commands = (at(hook, "command") for _, g in self._hooks for hook in list_at(g, "hooks"))
        scripts = [
            Path(os.path.expanduser(os.path.expandvars(word.replace('"', "").replace("'", ""))))
            for command in commands
            for word in str(command).split()
        ]
        for path in (*self.free_files(), *scripts) if self.installed else ():
            content.setdefault(path, _rules_in(path))
        word = re.compile(rf"(?<![\w*?-]){self.name_start}[\w*?-]+")
        texts = {path: text for path, text in content.items() if self.name_start in text}
        return {path: sorted(set(word.findall(text))) for path, text in texts.items()}


def _rules_in(path: Path) -> str:
    text = read_text(path)
    # Only the front matter of an agent's description holds rules.
    return text.partition("\n---")[0] if path.suffix == ".md" else text


def _loses(matcher: str, tool: Renamed) -> bool:
    """Say whether a hook's matcher matches a tool now, and would miss it behind the gateway."""
    try:
        still = all(re.search(matcher, name) for name in (tool.new, *tool.others))
        return bool(re.search(matcher, tool.old)) and not still
    except re.error:
        return True  # another dialect of regular expressions may accept it
