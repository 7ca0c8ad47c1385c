"""Helpers for wording and bars, and for making text from users and servers safe to show."""

import re
from bisect import bisect_left
from collections.abc import Collection
from itertools import islice

HIDDEN = "[hidden]"  # stands where a secret has been taken out

_EIGHTHS = " ▏▎▍▌▋▊▉"

# Control characters, direction overrides and lone surrogates; line feeds are kept.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Return `text` with nothing left in it that a terminal would act on."""
    return _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "\ufffd", text)


def one_line(text: str, width: int = 100) -> str:
    """Return the start of `text`, on one line of at most `width` characters."""
    line = printable(" ".join(text[: width * 4].split()))
    return line if len(line) <= width else line[: width - 1].rstrip() + "…"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some(names: Collection[str], limit: int = 5) -> str:
    """Return the first few names, and how many follow."""
    shown = ", ".join(islice(names, limit))
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def starting_with(prefix: str, ordered: list[str]) -> list[str]:
    """Return the part of a sorted list that starts with `prefix`."""
    return ordered[bisect_left(ordered, prefix) : bisect_left(ordered, prefix + "\U0010ffff")]


def fold(name: str) -> str:
    """Return the form in which names are compared: case and surrounding spaces don't matter."""
    return name.strip().casefold()


def bar(value: float, most: float, width: int) -> str:
    """Return a bar of up to `width` cells. Any value above zero is visible."""
    if value <= 0 or most <= 0:
        return ""
    whole, part = divmod(max(round(min(value / most, 1) * width * 8), 1), 8)
    return "█" * whole + _EIGHTHS[part].strip()
