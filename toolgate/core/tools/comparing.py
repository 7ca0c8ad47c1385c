"""Whether two definitions of a tool say the same, and how they differ."""

import re
import unicodedata
from typing import Any

from msgspec import json

from toolgate.core.text import HIDDEN
from toolgate.core.tools.tool import Json, Tool

# The keys under which the order of a list is part of its meaning.
_ORDERED = ("prefixItems", "items", "const")
_CUT = "… [truncated]"  # what Claude Code puts in the place of the rest
_SENTENCE_END = r"\n|(?<=[.!?])(?= )"
# Variation selectors and fillers, which take no room although they count as marks or letters.
_INVISIBLE = ("VARIATION SELECTOR", "FILLER", "GRAPHEME JOINER", "BRAILLE PATTERN BLANK")


def definition_of(tool: Tool) -> Json | None:
    """Return all that a model or an approval may depend on, or None if only the name is known."""
    if tool.parameters is None or tool.unlisted:
        return None
    definition = {"description": tool.description, "inputSchema": tool.parameters} | tool.extra
    definition.pop("_meta", None)
    if tool.safe_by_default:  # a host may report this one annotation alone
        definition.setdefault("annotations", {"readOnlyHint": True})
    return definition


def is_same(one: Json, other: Json) -> bool:
    return one == other or _in_order(one) == _in_order(other)


def shows(description: str, shown: str) -> bool:
    """Say whether a host shows this description.

    It drops hidden characters, and cuts a long text.
    """
    whole, seen = (_visible(each) for each in (description, shown.removesuffix(_CUT)))
    start, is_masked, _ = whole.partition(HIDDEN)
    if shown.endswith(_CUT):
        return start.startswith(seen) or (bool(is_masked) and seen.startswith(start))
    if not is_masked:
        return whole == seen
    return seen.startswith(start) and seen.endswith(whole.rpartition(HIDDEN)[2])


def _visible(text: str) -> str:
    text = "".join(unicodedata.normalize("NFKC", text).split())
    if text.isascii() and text.isprintable():
        return text
    return "".join(char for char in text if not _is_hidden(char))


def diff(old: Json | None, new: Json | None) -> list[str]:
    """Return the lines of a unified diff, with every hidden character spelled out."""
    from difflib import unified_diff  # only one command needs it

    before, after = ([] if each is None else _lines(_in_order(each), "") for each in (old, new))
    lines = list(unified_diff(before, after, n=1, lineterm=""))[3:]
    return [" …" if line.startswith("@@") else line for line in lines]


def in_paragraphs(lines: list[str]) -> list[str]:
    """Join the sentences of a text that follow each other in a diff and have the same sign."""
    joined: list[str] = []
    for line in lines:
        start, quote, sentence = line.partition(': "')
        if quote and joined and joined[-1].startswith(start + quote):
            gap = "" if sentence.startswith(" ") else " ↵ "  # otherwise a line has ended there
            joined[-1] = joined[-1].removesuffix('"') + gap + sentence
        else:
            joined.append(line)
    return joined


def revealed(text: str) -> str:
    """Return `text` with each invisible character written as its code, such as <U+200B>."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(f"<U+{ord(char):04X}>" if _is_hidden(char) else char for char in text)


def _is_hidden(char: str) -> bool:
    return not char.isprintable() or any(w in unicodedata.name(char, "") for w in _INVISIBLE)


def _in_order(value: Any, key: str = "") -> Any:
    """Sort keys and lists. Servers build lists from sets, so their order changes at each start."""
    if isinstance(value, dict):
        return {name: _in_order(value[name], name) for name in sorted(value)}
    if isinstance(value, list):
        items = [_in_order(each) for each in value]
        return items if key in _ORDERED else sorted(items, key=json.encode)
    if key == "default" and isinstance(value, str) and " " not in value:
        return ",".join(sorted(value.split(",")))
    return value


def _lines(value: Any, path: str) -> list[str]:
    """Return one line for each value and for each sentence of a text, with where it belongs."""
    if isinstance(value, dict) and value:
        dotted = f"{path}." if path else ""
        return [line for key, each in value.items() for line in _lines(each, dotted + key)]
    if isinstance(value, list) and any(isinstance(each, dict) for each in value):
        return [line for at, each in enumerate(value) for line in _lines(each, f"{path}[{at}]")]
    parts = re.split(_SENTENCE_END, value) if isinstance(value, str) else [value]
    # Quotes show where a text ends, and tell "1" from 1.
    shown = (f'"{p}"' if isinstance(p, str) else json.encode(p).decode() for p in parts)
    return [revealed(f"{path}: {each}") for each in shown]
