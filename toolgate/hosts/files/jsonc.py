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
    key: str
    value: Any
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
    editor = _Editor(text, bare)
    editor.patch(bare.index("{"), old, new)
    return BOM_UTF8 * data.startswith(BOM_UTF8) + editor.text.encode()


def _load(text: str) -> tuple[Any, str]:
    """The parsed value, and the text with its comments and trailing commas blanked out."""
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
    """Edits JSON text in place. An object is addressed by the offset of its opening brace."""

    def __init__(self, text: str, bare: str) -> None:
        self.text, self._bare = text, bare
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indented = re.search(r'\n([ \t]+)"', bare)
        self._step = indented[1] if indented else "  "

    def patch(self, opening: int, old: Json, new: Json) -> None:
        for key in {**new, **old}:
            before, after = old.get(key), new.get(key)
            if before == after:
                continue
            if isinstance(before, dict) and isinstance(after, dict):
                member = {each.key: each for each in self._members(opening)}[key]
                self.patch(member.value_start, before, after)
            else:
                self.put(opening, key, after)

    def put(self, opening: int, key: str, value: Any) -> None:
        """Set a member, or with None remove it. Comments inside it move to lines before it."""
        members = list(self._members(opening))
        member = {each.key: each for each in members}.get(key)
        if member is None:
            self._append(opening, members, key, value)
            return
        indent = self._indent(member.start)
        start = member.start if value is None else member.value_start
        inside = re.findall(f"{_STRING}|({_COMMENT})", self.text[start : member.end], re.DOTALL)
        comments = [comment + self._newline + indent for comment in inside if comment]
        if value is not None:
            self._splice(member.value_start, member.end, self._dump(value, indent))
            self._splice(member.start, member.start, "".join(comments))
            return
        comma = self._comma(member.end)
        if comma is not None:
            self._splice(comma, comma + 1, "")
        self._splice(member.start, member.end, "".join(comments))
        self._drop_blank_line(member.start + sum(map(len, comments)))
        if comma is None and len(members) > 1 and (comma := self._comma(members[-2].end)):
            self._splice(comma, comma + 1, "")

    def _append(self, opening: int, members: list[_Member], key: str, value: Any) -> None:
        outer, last = self._indent(opening), members[-1].end if members else opening + 1
        closing = self._bare.index("}", last)
        indent = outer + self._step
        trailing = bool(members) and self._comma(last) is not None
        added = f"{self._newline}{indent}{_json(key)}: {self._dump(value, indent)}{',' * trailing}"
        at = last + len(self.text[last:closing].rstrip())
        closer = "" if "\n" in self.text[at:closing] else self._newline + outer
        self._splice(at, at, added + closer)
        if members and not trailing:
            self._splice(last, last, ",")

    def _members(self, opening: int) -> Iterator[_Member]:
        decode, gap = json.JSONDecoder().raw_decode, re.compile(r"[^\s,:]")
        at = opening + 1
        while (start := gap.search(self._bare, at)) and start[0] == '"':
            key, at = decode(self._bare, start.start())
            value_start = next(gap.finditer(self._bare, at)).start()
            value, at = decode(self._bare, value_start)
            yield _Member(key, value, start.start(), value_start, at)

    def _comma(self, end: int) -> int | None:
        found = re.compile(rf"(?:\s|{_COMMENT})*+,", re.DOTALL).match(self.text, end)
        return found.end() - 1 if found else None

    def _indent(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _drop_blank_line(self, at: int) -> None:
        start, end = self.text.rfind("\n", 0, at) + 1, self.text.find("\n", at) + 1
        if end and not self.text[start:end].strip():
            self._splice(start, end, "")

    def _dump(self, value: Any, indent: str) -> str:
        return _json(value, self._step).replace("\n", self._newline + indent)

    def _splice(self, start: int, end: int, new: str) -> None:
        self.text = self.text[:start] + new + self.text[end:]
        self._bare = self._bare[:start] + _blank(new, _COMMENT) + self._bare[end:]


def _json(value: Any, indent: str | None = None) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False)
