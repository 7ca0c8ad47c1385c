"""How two selectors relate, judged by their spelling and by the tables that ship with toolgate.

The tools that happen to be known don't count: a server may add one tomorrow, or the cache may be
deleted, and a command must have the same effect either way. All selectors here are case-folded.
"""

import re
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from toolgate.core.rules import defaults
from toolgate.core.rules.inventory import Inventory, as_glob
from toolgate.core.rules.selectors import ALL, is_glob, is_name
from toolgate.core.text import fold
from toolgate.core.tools.skills import kind_selected
from toolgate.core.tools.tool import CONNECTOR


class Spelling(NamedTuple):
    """What a selector's text says about the names that it selects."""

    glob: str | None  # None for a category whose tools can have any name
    server: str  # what stands before `__`, if that is spelled out
    head: str  # the letters and digits before `__` or the first wildcard
    tail: str  # the letters and digits after `__`


@lru_cache(maxsize=8192)
def spelled(selector: str) -> Spelling:
    glob = as_glob(selector)
    # Hosts put `mcp` before a server's name, and replace its punctuation.
    server, divided, tool = re.sub("^mcp_+", "", glob or "").partition("__")
    head, tail = (re.sub(r"[\W_]", "", part) for part in (re.split(r"[*?[]", server)[0], tool))
    return Spelling(glob, server if divided and not is_glob(server) else "", head, tail)


def contains(outer: str, inner: str, known: Inventory) -> bool:
    """Say whether `outer` is certain to select all that `inner` does, now and later."""
    if kind_selected(outer) != kind_selected(inner):
        return False
    if outer in (ALL, inner):
        return True
    if is_name(outer):
        tools = [known.tools[name] for name in known.select(inner)] if is_name(inner) else []
        return bool(tools) and all(tool.common == outer for tool in tools)
    if outer.startswith(f"@{CONNECTOR}") and inner.startswith(f"{outer}:"):
        return True
    if _is_shipped(inner, known) and outer[1:] in defaults.CATEGORIES:
        return known.select(inner) <= known.select(outer)
    wide, narrow = spelled(outer).glob, spelled(inner).glob
    if wide is None or narrow is None:
        return False
    if re.search(r"[?[]", narrow):
        return wide.endswith("*") and _starts_with(narrow, wide[:-1])
    # Try each star as no character and as two, which `?` and `[ab]` in `wide` can't both match.
    return all(fnmatchcase(narrow.replace("*", filler), wide) for filler in ("", "\0\0"))


def is_within(target: str, entry: str, known: Inventory) -> bool:
    """Say whether a target is no broader than an entry, and so may overrule it.

    A tool's name overrules every entry, except the name of one of the tools that it stands for.
    """
    if not is_name(target):
        return contains(entry, target, known)
    if entry == target or not is_name(entry):
        return True
    mine, other = spelled(target), spelled(entry)
    is_account = mine.server and other.server.startswith(f"{mine.server}_")
    return not (is_account or contains(target, entry, known))


def may_overlap(one: str, other: str, known: Inventory) -> bool:
    """Say whether some tool, known or not, could match both selectors."""
    if kind_selected(one) != kind_selected(other):
        return False
    if is_name(other):
        one, other = other, one
    if one == other or not known.select(one).isdisjoint(
        known.select(other) if is_name(one) else ()
    ):
        return True
    first, second = spelled(one), spelled(other)
    if second.glob is None or first.glob is None:
        category, rest = (other, one) if second.glob is None else (one, other)
        is_built_in = category[1:] in defaults.CATEGORIES
        return not (is_built_in and (spelled(rest).server or _is_shipped(rest, known)))
    # An account's tools also go by their server's name, which is the start of their own.
    related = first.head.startswith(second.head) or second.head.startswith(first.head)
    if not is_name(one):
        return related or not (first.server or second.server)
    if is_name(other):
        return related and bool(first.tail) and first.tail == second.tail
    if first.server and second.server and first.server != second.server:
        return related
    return fnmatchcase(one, second.glob)


def _starts_with(glob: str, prefix: str) -> bool:
    return not is_glob(prefix) and glob.startswith(prefix)


def _is_shipped(selector: str, known: Inventory) -> bool:
    """Say whether it is a name from the defaults or a host's table, and so always known."""
    names = known.select(selector) if is_name(selector) else ()
    return bool(names) and all(known.tools[n].group or fold(n) in defaults.NAMES for n in names)
