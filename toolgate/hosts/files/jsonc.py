"""JSON that may hold comments and trailing commas, changed without touching the rest of it."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Json
from toolgate.store import files, paths

# Each also matches to the end of the text, so that one left open is not scanned again and again.
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_COMMENT = r"//[^\r\n]*|/\*.*?(?:\*/|\Z)"


class _Member(NamedTuple):
    """A member of an object or an item of a list, by its offsets in the text."""

    key: str | None
    value: Any
    gap: int  # where the text between it and the one before it starts
    start: int
    value_start: int
    end: int


def parse_jsonc(data: bytes, path: Path) -> Any:
    text = files.decode(data, path)
    try:
        return _load(text)[0] if text.strip() else {}
    except RecursionError:
        raise ToolgateError(f"{paths.shown(path)} is nested too deeply.") from None
    except ValueError as error:
        raise ToolgateError(f"{paths.shown(path)} is not valid JSON: {error}.") from None


def edit_jsonc(data: bytes, old: Json, new: Json) -> bytes:
    """`data`, which was read as `old`, with just the differences to `new` applied."""
    text = data.decode("utf-8-sig")
    text = text if text.strip() else "{}\n"
    bare = _load(text)[1]
    start, end = bare.index("{"), bare.rindex("}") + 1
    edited = text[:start] + _Editor(text, bare).edited(start, end, old, new) + text[end:]
    return edited.encode("utf-8-sig" if data.startswith(BOM_UTF8) else "utf-8")


def _load(text: str) -> tuple[Any, str]:
    """Return the parsed value, and the text with its comments and trailing commas blanked out."""
    try:
        return json.loads(text), text
    except ValueError:
        bare = _blank(_blank(text, _COMMENT), r",(?=\s*[}\]])")
        return json.loads(bare), bare


def _blank(text: str, pattern: str) -> str:
    return re.sub(
        f"{_STRING}|({pattern})",
        lambda found: re.sub(r"[^\r\n]", " ", found[1]) if found[1] else found[0],
        text,
        flags=re.DOTALL,
    )


class _Editor:
    """Edits JSON text. What it adds follows the layout around it, and can be taken out again."""

    def __init__(self, text: str, bare: str) -> None:
        self._text, self._bare = text, bare
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indented = re.search(r'\n([ \t]+)"', bare)
        self._step = indented[1] if indented else "  "

    def edited(self, start: int, end: int, old: Any, new: Any) -> str:
        """Return the text for `new`, given the offsets of the text of `old`."""
        if old == new and type(old) is type(new):
            return self._text[start:end]
        outer = self._newline + self._indent(start)
        if type(old) is not type(new) or not isinstance(new, dict | list):
            return "".join(each + outer for each in self._comments(start, end)) + self._dump(
                new, outer
            )
        members = list(self._members(start))
        kept, added = _matched(members, new)
        inner = outer + self._step
        pieces: list[str] = []
        notes, space = "", inner  # `notes` are the comments that wait for the next piece
        for at, member in enumerate(members):
            gap = self._text[member.gap : member.start]
            comma, own_notes, space = _split(gap)
            if at not in kept:
                inside = self._comments(member.start, member.end)
                notes = _joined(notes, own_notes, inner) + "".join(inner + c for c in inside)
                continue
            if notes or bool(pieces) != comma:
                first = _split(self._text[members[0].gap : members[0].start])[2]
                gap = _gap(
                    bool(pieces),
                    _joined(notes, own_notes, inner),
                    space if pieces else first,
                    inner,
                )
            value = self.edited(member.value_start, member.end, member.value, kept[at])
            pieces.append(gap + self._text[member.start : member.value_start] + value)
            notes = ""
        tail = self._text[members[-1].end if members else start + 1 : end - 1]
        if added or len(members) - 1 not in kept:
            comma, own_notes, closing = _split(tail)
            notes = _joined(notes, own_notes, inner)
            if len(members) == 1 and not space and '": ' in self._bare:
                space = " "
            for key, value in added:
                name = "" if key is None else f"{_json(key)}: "
                lead = _gap(bool(pieces), notes, space, inner)
                pieces.append(lead + name + self._dump(value, space))
                notes = ""
            closing = closing if members or "\n" in closing else outer
            tail = _gap(comma and bool(pieces), notes, closing, outer) if pieces or notes else ""
        return self._text[start] + "".join(pieces) + tail + self._text[end - 1]

    def _members(self, opening: int) -> Iterator[_Member]:
        decode, content = json.JSONDecoder().raw_decode, re.compile(r"[^\s,:]")
        gap = opening + 1
        while (found := content.search(self._bare, gap)) and found[0] not in "}]":
            key, start, value_start = None, found.start(), found.start()
            if self._bare[opening] == "{":
                key, after_key = decode(self._bare, start)
                value_start = next(content.finditer(self._bare, after_key)).start()
            value, end = decode(self._bare, value_start)
            yield _Member(key, value, gap, start, value_start, end)
            gap = end

    def _comments(self, start: int, end: int) -> list[str]:
        found = re.findall(f"{_STRING}|({_COMMENT})", self._text[start:end], re.DOTALL)
        return [comment for comment in found if comment]

    def _indent(self, at: int) -> str:
        line = self._text[self._text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _dump(self, value: Any, space: str) -> str:
        """Write a value that follows `space`: on one line, unless that starts a new one."""
        if "\n" not in space:
            return _json(value)
        return _json(value, self._step).replace("\n", self._newline + space.rpartition("\n")[2])


def _matched(
    members: list[_Member], new: Json | list[Any]
) -> tuple[dict[int, Any], list[tuple[str | None, Any]]]:
    """Return the new values of the members that stay, by position, and what comes after them."""
    if isinstance(new, dict):
        keys = {member.key for member in members}
        kept = {at: new[m.key] for at, m in enumerate(members) if m.key in new}
        return kept, [(key, value) for key, value in new.items() if key not in keys]
    if len(members) == len(new):
        return dict(enumerate(new)), []
    kept = {}
    for at, member in enumerate(members):
        if len(kept) < len(new) and member.value == new[len(kept)]:
            kept[at] = member.value
    return kept, [(None, value) for value in new[len(kept) :]]


def _split(gap: str) -> tuple[bool, str, str]:
    """Split the text between two values into whether it has a comma, its comments and its end."""
    at = _blank(gap, _COMMENT).find(",")
    rest = gap if at < 0 else gap[:at] + gap[at + 1 :]
    return at >= 0, rest.rstrip(), rest[len(rest.rstrip()) :]


def _gap(comma: bool, notes: str, space: str, new_line: str) -> str:
    """Do the reverse of `_split`."""
    ends_line = "//" in notes and "\n" not in space
    return ("," if comma else "") + notes + (new_line if ends_line else space)


def _joined(notes: str, more: str, new_line: str) -> str:
    """Join comments, so that one that runs to the end of its line swallows no other."""
    return notes + (new_line if "//" in notes and more else "") + more


def _json(value: Any, indent: str | None = None) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False)
