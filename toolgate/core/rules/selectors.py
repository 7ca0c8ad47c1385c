"""The syntax of selectors: `name`, `glob_*`, `@category`, and `!` before any of them."""

import re
from collections.abc import Callable, Sequence
from fnmatch import translate
from functools import lru_cache
from typing import TypeVar

from toolgate.core.text import fold

T = TypeVar("T")
Entries = tuple[str, ...]

ALL = "*"

# Each stands where a host has put an underscore, for any character that it may have replaced.
BLUR, BLUR_OR_HYPHEN = "\x01", "\x02"
_SET_OR_PUNCTUATION = re.compile(r"\[!?\]?[^]]*\]|[^a-z0-9*?]")


def is_exception(entry: str) -> bool:
    return entry.lstrip().startswith("!")


@lru_cache(maxsize=4096)
def selector_of(entry: str) -> str:
    """Return what an entry selects, without its `!` and ready to be compared."""
    return fold(entry.strip().removeprefix("!"))


def is_glob(selector: str) -> bool:
    return "*" in selector or "?" in selector or "[" in selector


def is_name(selector: str) -> bool:
    return not selector.startswith("@") and not is_glob(selector)


@lru_cache(maxsize=4096)
def blurred_matcher(glob: str) -> Callable[[str], object]:
    """Return a test of whether a folded name or glob may match a name that has blurs."""

    def widen(found: re.Match[str]) -> str:
        part, blurs = found[0], BLUR + BLUR_OR_HYPHEN
        if part == "-":
            return f"[{BLUR_OR_HYPHEN}-]"
        if part > "\uffff":  # JavaScript puts two underscores for it, and Rust one
            return f"[{blurs}]*"
        if len(part) == 1:
            return f"[{blurs}!]" if part == "!" else f"[{part}{blurs}]"
        is_plain = part[1] == "!" or re.fullmatch(r"\[([a-z0-9](-[a-z0-9])?)+\]", part)
        return part if is_plain else f"[{blurs}{part[1:-1].lstrip('-')}-]"

    return re.compile(translate(_SET_OR_PUNCTUATION.sub(widen, glob))).match


def category_of(entry: str) -> str:
    """Return the category in an entry that may leave out the `@`."""
    return selector_of(entry).removeprefix("@")


def last_match(rules: Sequence[T], matches: Callable[[T], bool]) -> T | None:
    """Return the rule that decides.

    In toolgate's lists and in hosts', that is the last that matches.
    """
    return next(filter(matches, reversed(rules)), None)


def holds(entries: Sequence[str], matches: Callable[[str], bool]) -> bool:
    """Say whether a list holds something, that is, its last matching entry is not an exception."""
    return not is_exception(last_match(entries, matches) or "!")
