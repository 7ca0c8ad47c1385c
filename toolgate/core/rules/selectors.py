"""The syntax of selectors: `name`, `glob_*`, `@category`, and `!` before any of them."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TypeVar

from toolgate.core.text import fold

T = TypeVar("T")
Entries = tuple[str, ...]

ALL = "*"


def is_exception(entry: str) -> bool:
    return entry.lstrip().startswith("!")


@lru_cache(maxsize=4096)
def selector_of(entry: str) -> str:
    """What an entry selects, without its `!` and in the form in which selectors are compared."""
    return fold(entry.strip().removeprefix("!"))


def is_glob(selector: str) -> bool:
    return "*" in selector or "?" in selector or "[" in selector


def is_name(selector: str) -> bool:
    return not selector.startswith("@") and not is_glob(selector)


def category_of(entry: str) -> str:
    """The category in an entry that may leave out the `@`."""
    return selector_of(entry).removeprefix("@")


def last_match(rules: Sequence[T], matches: Callable[[T], bool]) -> T | None:
    """The rule that decides. In toolgate's lists and in hosts', that is the last that matches."""
    return next(filter(matches, reversed(rules)), None)


def holds(entries: Sequence[str], matches: Callable[[str], bool]) -> bool:
    """Whether a list holds something, that is, its last matching entry is not an exception."""
    return not is_exception(last_match(entries, matches) or "!")
