"""Taking a captured request apart: its lists, its servers' instructions, and all else."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

from toolgate.core.tools.tokens import estimate
from toolgate.core.tools.tool import Json
from toolgate.hosts.prompts import FoundList, ListForm, line_tokens, read_lists

# The keys under which the providers' APIs hold what a model reads, besides its tools.
_PROMPT = ("system", "messages", "instructions", "input", "systemInstruction", "contents")
_TEXT = ("system", "instructions", "content", "text")
_RECOGNIZED = 30  # the characters by which a server's instructions are found


def lists_in(request: Json, forms: Sequence[ListForm]) -> list[FoundList]:
    return [found for _, text in _strings(request) for found in read_lists(forms, text)]


def without_lists(request: Json, lists: Sequence[FoundList]) -> tuple[Json, dict[str, int]]:
    """Cut these entries out, whole or on demand. Also return the tokens that each kind took."""
    tokens = {"skill": 0, "agent": 0}

    def cut(text: str) -> str:
        for each in lists:
            if opening := re.search(each.form.opening, text, re.DOTALL | re.MULTILINE):
                shown = list(_shown(each, text[opening.end() :]))
                tokens[each.form.kind] += sum(map(line_tokens, shown))
                end = opening.end() + sum(len(entry) + 1 for entry in shown)
                text = text[: opening.end()] + text[end:]
        return text

    return _edited(request, cut), tokens


def prompt_text(request: Json) -> str:
    """Return all that a request says outside the definitions of its tools."""
    found = _strings({key: request.get(key) for key in _PROMPT})
    return "\n".join(text for key, text in found if key in _TEXT)


def instructions_in(text: str, given: Mapping[str, str]) -> dict[str, int]:
    """Return the tokens of each server's instructions in a text, which may have cut them short."""
    flat, found = " ".join(text.split()), {}
    for server, instructions in given.items():
        words = " ".join(instructions.split())
        if words and (start := flat.find(words[:_RECOGNIZED])) >= 0:
            same = takewhile(
                lambda pair: pair[0] == pair[1], zip(words, flat[start:], strict=False)
            )
            found[server] = estimate("".join(letter for letter, _ in same))
    return found


def _shown(known: FoundList, text: str) -> Iterator[str]:
    """Find the entries with which a text starts. A host may order them anew in each run."""
    whole, brief = {i.name: i.text for i in known.items}, {i.brief for i in known.items}
    head, line, at = re.compile(known.form.head, re.MULTILINE), re.compile(".+"), 0
    while first := line.match(text, at):
        named = head.match(text, at)
        entry = whole.get(named["name"], "") if named else ""
        if not (entry and text.startswith(entry, at)):
            entry = first[0] if first[0] in brief else ""
        if not entry:
            return
        yield entry
        at += len(entry) + 1


def _strings(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for inner, each in value.items():
            yield from _strings(each, inner)
    elif isinstance(value, list):
        for each in value:
            yield from _strings(each, key)


def _edited(value: Any, edit: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _edited(each, edit) for key, each in value.items()}
    if isinstance(value, list):
        return [_edited(each, edit) for each in value]
    return edit(value) if isinstance(value, str) else value
