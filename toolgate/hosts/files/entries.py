"""Adding toolgate's entries to a user's settings, and taking out just those again. No I/O."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from msgspec import Struct, json
from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Json
from toolgate.hosts.files.documents import at

Role = Literal[
    "switch",  # it switches tools off, and follows every change of the rules
    "borrowed",  # it switches a server off in the host, because the gateway runs it
    "gateway",
    "hook",
]
Keys = tuple[str, ...]


class Entry(Struct, frozen=True):
    """A value that a key should have, or with `listed` an item that its list should hold."""

    keys: Keys
    value: Any
    listed: bool = False
    role: Role = "switch"
    tools: tuple[str, ...] = ()  # those that it switches off, as names or as one glob
    rule: str = ""  # the rule that asked for it, or for another role a note to the reader
    # These two say what the file was like without it.
    made: int = 0  # how many of the lists and tables around it are toolgate's, the file included
    replaced: Any = None

    @property
    def identity(self) -> tuple[Keys, bytes]:
        return self.keys, json.encode(self.value, order="sorted")

    def __str__(self) -> str:
        if self.role in ("gateway", "hook") and isinstance(self.value, dict):
            return f"toolgate's {self.role}"
        if self.listed and not isinstance(self.value, dict):
            return str(self.value)
        return f"{'.'.join(self.keys)} = {json.encode(self.value).decode()}"


def those_set(content: Json, entries: Iterable[Entry]) -> list[Entry]:
    """Return the entries that the content holds."""
    lists = _Lists(content)
    return [
        each
        for each in entries
        if (
            each.identity[1] in lists[each.keys]
            if each.listed
            else at(content, *each.keys) == each.value
        )
    ]


def with_entries(own: Json | None, wanted: Sequence[Entry]) -> tuple[Json, list[Entry]]:
    """Add entries to the user's content, which is None where there is no file.

    Also return the entries that were added. One that the user has written stays theirs.
    """
    content, added = dict(own or {}), []
    taken, copied = {each.identity for each in those_set(content, wanted)}, set[Keys]()
    # Switches are sorted within a list, so that the order of the commands leaves no trace.
    for entry in sorted(
        wanted, key=lambda e: e.identity if e.listed and e.role == "switch" else ()
    ):
        if entry.identity in taken:
            continue
        taken.add(entry.identity)
        around = entry.keys if entry.listed else entry.keys[:-1]
        made = sum(at(own, *around[:end]) is None for end in range(len(around) + 1))
        container = _copy_of(content, around, list if entry.listed else dict, copied)
        if entry.listed:
            added.append(replace(entry, made=made))
            container.append(entry.value)
        else:
            added.append(replace(entry, made=made, replaced=container.get(entry.keys[-1])))
            container[entry.keys[-1]] = entry.value
    return content, added


def without_entries(content: Json, held: Sequence[Entry]) -> Json:
    """Do the reverse of `with_entries`, for entries that the content holds."""
    content, copied = dict(content), set[Keys]()
    for entry in held:
        if entry.listed:
            _copy_of(content, entry.keys, list, copied).remove(entry.value)
        elif entry.replaced is None:
            del _copy_of(content, entry.keys[:-1], dict, copied)[entry.keys[-1]]
        else:
            _copy_of(content, entry.keys[:-1], dict, copied)[entry.keys[-1]] = entry.replaced
    for made, around in sorted({(e.made, e.keys if e.listed else e.keys[:-1]) for e in held}):
        for end in range(len(around), max(len(around) - made, 0), -1):
            if at(content, *around[:end]) in ({}, []):
                del at(content, *around[: end - 1])[around[end - 1]]
    return content


def has_made_file(entry: Entry) -> bool:
    return entry.made > len(entry.keys) - (0 if entry.listed else 1)


class _Lists(dict[Keys, set[bytes]]):
    """The items in each list of some content, since a list may have thousands."""

    def __init__(self, content: Json) -> None:
        self._content = content

    def __missing__(self, keys: Keys) -> set[bytes]:
        found = at(self._content, *keys)
        items = found if isinstance(found, list) else ()
        return self.setdefault(keys, {json.encode(each, order="sorted") for each in items})


def _copy_of(content: Json, keys: Keys, kind: type, copied: set[Keys]) -> Any:
    """Return the list or table at `keys`, copied so that changing it changes nothing shared."""
    container: Any = content
    for end, key in enumerate(keys, 1):
        if keys[:end] not in copied:
            copied.add(keys[:end])
            needed, found = kind if end == len(keys) else dict, container.get(key)
            if not isinstance(found, needed | None):
                raise ToolgateError(f"{key} is not a {'list' if needed is list else 'table'}")
            container[key] = needed(found or ())
        container = container[key]
    return container
