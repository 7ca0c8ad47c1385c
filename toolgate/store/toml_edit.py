"""Changing a TOML file that a person may have touched. Comments, order and spelling survive."""

import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from functools import partial
from itertools import takewhile
from typing import Any

import tomlkit
from tomlkit.container import Container, OutOfOrderTableProxy
from tomlkit.items import AoT, Array, InlineTable, Table

from toolgate.core.tables import spelling
from toolgate.core.tools.tool import Json
from toolgate.store.toml_text import STRING_OR_COMMENT

_LINE = 80
_MANY = 100
_LAST_COMMA = re.compile(r",(?=\s*\]\Z)")
_COMMENT_AT_END = re.compile(r"^[ \t]*#.*\n\s*(\[|\Z)", re.MULTILINE)

_Finder = Callable[[], MutableMapping[str, Any]]


def edit_toml(data: bytes, old: Json, new: Json, wrap: bool = True) -> bytes:
    """Apply the differences between `old` and `new` to `data`, the text that holds `old`.

    With `wrap`, a list that outgrows its line is split over several, which no later edit undoes.
    """
    text = data.decode("utf-8-sig").replace("\r\n", "\n")
    document = tomlkit.parse(text if text.endswith("\n") or not text else text + "\n")
    _patch(lambda: document, old, new, wrap)
    edited = _lift_above_comments(text, _keep_comments(text, tomlkit.dumps(document)))
    if not text.endswith("\n\n"):
        edited = edited.rstrip("\n") + "\n"
    if b"\r\n" in data:
        edited = edited.replace("\n", "\r\n")
    return edited.encode("utf-8-sig" if data.startswith(BOM_UTF8) else "utf-8")


def with_spacing(old: bytes, new: bytes) -> bytes:
    """Give each line that an edit has kept the blank lines that stood before it.

    The editor adds and drops some, and an edit that is undone later would leave those behind.
    """
    from difflib import SequenceMatcher

    before, after = (re.findall(rb"([\r\n]*+)(.+\n?)", each) for each in (old, new))
    matcher = SequenceMatcher(None, [line for _, line in before], [line for _, line in after])
    for start, new_start, size in matcher.get_matching_blocks():
        after[new_start : new_start + size] = before[start : start + size]
    ending = old[len(old.rstrip(b"\r\n")) :].partition(b"\n")[2]
    return b"".join(blank + line for blank, line in after) + ending


def _patch(find: _Finder, old: Json, new: Json, wrap: bool, inline: bool = False) -> None:
    """Patch the table that `find` returns.

    The editor's view of a table whose keys are scattered goes stale with each deletion, and the
    table ends with its last key. So it is found anew for each step, and loses its keys last.
    """
    gone = [key for key in old if key not in new]
    is_scattered = isinstance(find(), OutOfOrderTableProxy)
    if not is_scattered:
        _delete(find, gone)
    for key, value in new.items():
        if key in old and old[key] == value:
            continue
        table = find()
        # Another spelling is the same key only if that is how it was read.
        written = key if key in table or _is_new_name(key, old, table) else spelling(key, table)
        current = table.get(written or key)
        if isinstance(current, MutableMapping) and isinstance(value, dict):
            headless = isinstance(current, InlineTable) or _is_dotted(table, written or key)
            _patch(
                partial(_inner, find, written or key),
                old.get(key, {}),
                value,
                wrap,
                inline or headless,
            )
        elif isinstance(current, Array) and isinstance(value, list | tuple):
            was, size = current.as_string(), len(current)
            _patch_array(current, value)
            text = current.as_string()
            if wrap and "\n" not in text and len(text) > _LINE:
                current.multiline(True)
            elif len(value) < size and _has_gained_comma(was, text):
                # The editor leaves the comma before an item that it removes.
                table[written or key] = tomlkit.array(_LAST_COMMA.sub("", text))
        elif isinstance(current, AoT) and _are_tables(value):
            _patch_tables(current, value)
        else:
            table[written or key] = _item(value, inline)
    if is_scattered:
        _delete(find, gone)


def _inner(find: _Finder, key: str) -> Any:
    return find()[key]


def _delete(find: _Finder, keys: list[str]) -> None:
    for key in keys:
        table = find()
        del table[spelling(key, table) or key]


def _has_gained_comma(old: str, new: str) -> bool:
    """Say whether a list now ends with a comma and did not before.

    A comment might hide the old one.
    """
    return bool(_LAST_COMMA.search(new)) and not _LAST_COMMA.search(old) and "#" not in old


def _is_dotted(table: Mapping[str, Any], name: str) -> bool:
    """Say whether a table is written as dotted keys.

    Such a table can't get a [header], which would take over the keys after it.
    """
    container = table.value if isinstance(table, Table) else table
    body = container.body if isinstance(container, Container) else []
    return any(key and key.key == name and key.is_dotted() for key, _ in body)


def _is_new_name(key: str, old: Json, table: Mapping[str, Any]) -> bool:
    return key not in old and spelling(key, table) in old


def _patch_array(array: Array, values: Sequence[Any]) -> None:
    """Keep the items that keep their order, so that their comments stay with them."""
    places = {repr(value): at for at, value in reversed(list(enumerate(values)))}
    kept: set[int] = set()
    dropped, last = [], -1
    for at, value in enumerate(array.unwrap()):
        place = places.get(repr(value), -1)
        if place > last:
            kept.add(last := place)
        else:
            dropped.append(at)
    if len(dropped) > _MANY:  # the editor renumbers the whole array for each
        array.clear()
        kept, dropped = set(), []
    for at in reversed(dropped):
        del array[at]
    for at, value in enumerate(values):
        if at not in kept:
            array.insert(at, value)


def _patch_tables(tables: AoT, values: Sequence[Json]) -> None:
    """Keep the tables that keep their order, with their comments, and add the rest at the end."""
    waiting, at = list(values), 0
    for table in tables.unwrap():
        if waiting[:1] == [table]:
            del waiting[0]
            at += 1
        else:
            del tables[at]
    for value in waiting:
        table = _item(value, inline=False)
        if tables and not tables[-1].as_string().endswith("\n\n"):
            table.trivia.indent = "\n"
        tables.append(table)


def _are_tables(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def _item(value: Any, inline: bool) -> Any:
    if _are_tables(value) and not inline:
        return tomlkit.item(value)
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(value)
        return array.multiline(not inline and len(array.as_string()) > _LINE)
    if isinstance(value, dict):
        table = tomlkit.inline_table() if inline else tomlkit.table()
        table.update({key: _item(each, inline) for key, each in value.items()})
        return table
    return value


def _keep_comments(old: str, new: str) -> str:
    """Put back, on lines of their own, the comments that went with something removed."""
    comments = _comments(old)
    lost = Counter(comments.values()) - Counter(_comments(new).values())
    if not lost:
        return new
    from difflib import SequenceMatcher

    old_lines, new_lines = old.split("\n"), new.split("\n")
    lines = []
    for tag, start, end, new_start, new_end in SequenceMatcher(
        None, old_lines, new_lines
    ).get_opcodes():
        for at in range(start, end) if tag != "equal" else ():
            if (comment := comments.get(at)) and lost[comment]:
                lost[comment] -= 1
                lines.append(old_lines[at].removesuffix(old_lines[at].lstrip()) + comment)
        lines += new_lines[new_start:new_end]
    return "\n".join(lines)


def _lift_above_comments(old: str, new: str) -> str:
    """Move new keys up to their table's last key, and new tables above the next one's comment.

    The editor counts all comments up to the next header as part of a table, and adds below them.
    """
    if not _COMMENT_AT_END.search(old):
        return new
    from difflib import SequenceMatcher

    # Each line comes with the blank lines before it.
    before, after = (re.findall(r"\s*\S.*\n", each) for each in (old + "\n", new + "\n"))
    matcher = SequenceMatcher(None, [*map(str.strip, before)], [*map(str.strip, after)])
    for tag, at, _, start, end in matcher.get_opcodes():
        following = before[at : at + 1]
        if tag != "insert" or not all(map(_is_header, following)):
            continue
        comments = [*takewhile(_is_comment, reversed(before[:at]))][::-1]
        if not comments or not all(map(_is_comment, after[start - len(comments) : start])):
            continue
        # A header's own comments are those that no blank line parts from it.
        loose, attached = comments[:], list[str]()
        while following and loose and _is_attached(loose[-1], (attached or following)[0]):
            attached.insert(0, loose.pop())
        keys = [*takewhile(lambda line: not _is_header(line), after[start:end])]
        tables = after[start + len(keys) : end]
        if len(comments) == at:  # these introduce the whole file
            lines = loose + keys
        else:
            lines = [line.lstrip("\n") for line in keys] + loose
        after[start - len(comments) : end + len(following)] = lines + tables + attached + following
    return "".join(after) + new[len(new.rstrip()) :].partition("\n")[2]


def _is_header(line: str) -> bool:
    return line.lstrip().startswith("[")


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _is_attached(comment: str, below: str) -> bool:
    # A directive such as `#:schema` has to stay at the top of the file.
    return below.count("\n") == 1 and not comment.lstrip().startswith("#:")


def _comments(text: str) -> dict[int, str]:
    """Comments by their line's index."""
    comments, line, seen = {}, 0, 0
    for found in re.finditer(STRING_OR_COMMENT, text, re.DOTALL):
        if found[1]:
            line += text.count("\n", seen, found.start())
            comments[line], seen = found[1], found.start()
    return comments
