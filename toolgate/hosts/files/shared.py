"""The user's files in which toolgate has entries, and the markers that tell those apart.

Any machine has to know from a file alone which entries are toolgate's, and what they replaced. Each
class here keeps that where the hosts that read such a file leave it alone.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import msgspec
from msgspec import Struct

from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Json
from toolgate.hosts.files.documents import Document, list_at, table_at
from toolgate.hosts.files.entries import (
    Entry,
    Keys,
    Role,
    has_made_file,
    those_set,
    with_entries,
    without_entries,
)
from toolgate.hosts.files.gateway_line import is_from_connect
from toolgate.store import paths
from toolgate.store.toml_text import statements

_RECORD = "toolgate"
_ABOUT = (
    "toolgate added what is named here. `toolgate on` and `toolgate disconnect` take it out again."
)
_COMMENT = "  # toolgate: "
_BY = " by "


class Marker(Struct, omit_defaults=True):
    """What toolgate has done to one key. It names the value, which the user may change."""

    keys: Keys = ()  # from where the marker stands
    value: Any = None
    was: Any = None
    made: int = 0
    role: Role = "switch"
    why: str = ""  # "TOOL,TOOL by RULE", or only the rule where it switches no tool off
    items: dict[str, str] = {}  # those that it added to a list, each with its `why`
    table: Json | None = None  # one that it added to a list; `keys` then start at the file's top

    def entries(self, start: Keys = ()) -> Iterator[Entry]:
        for value, why in self.items.items() or [(self.table or self.value, self.why)]:
            has_tools = self.role == "switch" and _BY in why
            tools, _, rule = why.partition(_BY) if has_tools else ("", "", why)
            named = tuple(filter(None, tools.split(",")))
            keys, listed = (
                self.keys if self.table else start + self.keys,
                bool(self.items or self.table),
            )
            yield Entry(keys, value, listed, self.role, named, rule, self.made, self.was)


def markers(entries: Iterable[Entry]) -> list[Marker]:
    """Describe entries. The gateway's needs no marker, since its command says whose it is."""
    found: dict[object, Marker] = {}
    for each in entries:
        has_tools = each.role == "switch" and each.tools
        why = f"{','.join(each.tools)}{_BY}{each.rule}" if has_tools else each.rule
        if each.listed and isinstance(each.value, dict):
            found[each.identity] = Marker(each.keys, made=each.made, why=why, table=each.value)
        elif each.listed:
            marker = found.setdefault(each.keys, Marker(each.keys, made=each.made, role=each.role))
            marker.items[each.value] = why
        elif not is_from_connect(each.value):
            found[each.keys] = Marker(
                each.keys, each.value, each.replaced, each.made, each.role, why
            )
    return list(found.values())


class SharedFile:
    """A file in which toolgate has at most the gateway's entries, under the key `servers`.

    A broken file is empty here, and has an `error`.
    """

    def __init__(self, document: Document, servers: str, error: str = "") -> None:
        self.document, self.servers, self.error = document, servers, error
        self.path, self.content = document.path, document.content

    @cached_property
    def held(self) -> list[Entry]:
        """toolgate's entries. A value that the user has changed since is theirs."""
        gateways = (
            Entry((self.servers, name), entry, role="gateway", made=2)
            for name, entry in table_at(self.content, self.servers).items()
            if is_from_connect(entry)
        )
        found = those_set(self.content, self.marked)
        return list({entry.identity: entry for entry in (*found, *gateways)}.values())

    @cached_property
    def own(self) -> Json:
        """What the file says without toolgate's entries."""
        return without_entries(self.content, self.held)

    @cached_property
    def marked(self) -> list[Entry]:
        """The entries that the file's markers name, whether or not it still holds them."""
        return []

    def differs_from(self, wanted: Sequence[Entry]) -> bool:
        held, new = (
            {(entry.identity, entry.tools) for entry in each}
            for each in (self.held, self.with_entries(wanted)[1])
        )
        return held != new or any((each.identity, each.tools) not in held for each in self.marked)

    def with_entries(self, wanted: Sequence[Entry]) -> tuple[Json, list[Entry]]:
        """Return the user's content with these entries, and those of them that it lacked."""
        try:
            return with_entries(self.own if self.is_users else None, wanted)
        except ToolgateError as error:
            raise ToolgateError(f"{paths.shown(self.path)}: {error}. It is unchanged.") from None

    def bytes_with(self, wanted: Sequence[Entry]) -> bytes | None:
        """Return the file's bytes with these entries in the place of those that it holds."""
        content, added = self.with_entries(wanted)
        data = self.encode(content, added)
        written = type(self)(Document(self.path, data), self.servers)
        if len(written.held) != len(added):  # an entry without a marker would stay for good
            raise ToolgateError(
                f"Can't mark toolgate's entries in the way {paths.shown(self.path)} is laid out."
                " It is unchanged."
            )
        is_empty = (data or b"").strip() in (b"", b"{}")
        return None if is_empty and not self.is_users and not self.path.is_symlink() else data

    def encode(self, content: Json, added: list[Entry]) -> bytes | None:
        return self.document.with_content(content).data

    @property
    def is_users(self) -> bool:
        """Whether the file would be there without toolgate."""
        is_made = any(map(has_made_file, self.held)) and not self.own
        return self.document.data is not None and not is_made


class RecordedJson(SharedFile):
    """A JSON file whose host ignores a key that it does not know, which holds the markers."""

    @cached_property
    def marked(self) -> list[Entry]:
        return [e for each in list_at(self.content, _RECORD, "added") for e in _entries(each)]

    @cached_property
    def own(self) -> Json:
        own = without_entries(self.content, self.held)
        return {key: value for key, value in own.items() if key != _RECORD or not self.marked}

    def encode(self, content: Json, added: list[Entry]) -> bytes | None:
        if not (listed := markers(added)):
            return super().encode(content, added)
        record = msgspec.json.decode(msgspec.json.encode({"about": _ABOUT, "added": listed}))
        # An edit keeps the old order of keys, so the markers are taken out and added at the end.
        return self.document.with_content(content).with_content(content | {_RECORD: record}).data


class CommentedToml(SharedFile):
    """A TOML file. A marker is a comment that ends its key's line, so it goes where that goes."""

    @cached_property
    def marked(self) -> list[Entry]:
        found: list[Entry] = []
        for statement in statements(self._text) if _COMMENT in self._text else ():
            for marker in statement.comment.split(_COMMENT)[1:]:
                with suppress(msgspec.DecodeError):
                    found += _entries(msgspec.json.decode(marker), statement.keys)
        return found

    def encode(self, content: Json, added: list[Entry]) -> bytes | None:
        bare, end = "", 0
        for statement in statements(self._text) if _COMMENT in self._text else ():
            if (start := statement.comment.find(_COMMENT)) >= 0:
                bare += self._text[end : statement.end - len(statement.comment) + start]
                end = statement.end
        data = self.document.data and (bare + self._text[end:]).encode()
        edited = Document(self.path, data).with_content(content).data
        text, marked, end = (edited or b"").decode(), "", 0
        waiting: dict[Keys, list[Marker]] = {}
        tables: dict[tuple[Keys, str], Marker] = {}
        for marker in markers(added):
            for length in range(1, len(marker.keys) + 1):  # it may be inside an inline table
                waiting.setdefault(marker.keys[:length], []).append(marker)
            # A table with a [[header]] of its own is marked on the line of its first key.
            for key, value in list((marker.table or {}).items())[:1]:
                tables[(*marker.keys, key), f"{key} = {msgspec.json.encode(value).decode()}"] = (
                    marker
                )
        for statement in statements(text) if waiting else ():
            marked += text[end : statement.end]
            end = statement.end
            table = tables.get((statement.keys, text[text.rfind("\n", 0, end) + 1 : end]))
            for marker in [table] if table else waiting.get(statement.keys, ()):
                if not marker.table:
                    marker.keys = marker.keys[len(statement.keys) :]
                encoded = msgspec.json.format(msgspec.json.encode(marker), indent=0).decode()
                marked += _COMMENT + encoded.replace("#", "\\u0023")
        return edited and (marked + text[end:]).encode()

    @cached_property
    def _text(self) -> str:
        return (self.document.data or b"").decode()


def _entries(marker: Any, start: Keys = ()) -> list[Entry]:
    """Read a marker. One that is damaged marks nothing, so its entry counts as the user's."""
    with suppress(msgspec.ValidationError):
        entries = msgspec.convert(marker, Marker).entries(start)
        return [entry for entry in entries if entry.keys and entry.value is not None]
    return []
