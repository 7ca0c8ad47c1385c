"""Adds to `protected`. Protection overrules other rules, so a broad target needs exceptions."""

from collections.abc import Iterator, Sequence

from toolgate.core.edits import lists
from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.config import Config
from toolgate.core.rules.inventory import Inventory
from toolgate.core.rules.layers import every_layer
from toolgate.core.rules.overlap import contains, is_within, may_overlap, spelled
from toolgate.core.rules.policy import Policy, admits
from toolgate.core.rules.selectors import Entries, category_of, is_exception, is_name, selector_of
from toolgate.core.text import fold
from toolgate.core.tools.skills import kind_selected


def protecting(policy: Policy, selectors: Sequence[str]) -> Entries:
    """Return `protected` with the selectors added, except what narrower rules switch off."""
    config, known, entries = policy.rules.config, policy.inventory, policy.rules.protected
    offs = [entry for layer in every_layer(config).values() for entry in layer.user_disabled or ()]
    neighbours = lists.Neighbours([off.strip() for off in offs if not is_exception(off)], known)
    plain = []
    for as_typed in selectors:
        selector = fold(as_typed)
        spared = [o for o in neighbours.of(selector) if not is_within(selector, fold(o), known)]
        if not is_name(selector) and kind_selected(selector) == "tool":
            spared += _out_of_scope(config, selector, known)
        if spared:
            entries = _around(entries, as_typed, list(dict.fromkeys(spared)), known)
        else:
            plain.append(as_typed)
    return lists.include(entries, plain, known)


def _around(entries: Entries, selector: str, spared: list[str], known: Inventory) -> Entries:
    """Put a selector and its exceptions first in the list, where they affect no other entry."""

    def is_taken_back(entry: str) -> bool:
        inner = selector_of(entry)
        return (
            is_exception(entry)
            and contains(fold(selector), inner, known)
            and not any(may_overlap(inner, fold(off), known) for off in spared)
        )

    start = (selector, *(f"!{off}" for off in spared))
    rest = entries[len(start) :] if entries[: len(start)] == start else entries
    return (*start, *(entry for entry in rest if not is_taken_back(entry)))


def _out_of_scope(config: Config, selector: str, known: Inventory) -> Iterator[str]:
    """Return the categories that scopes exclude.

    Raises if no list of exceptions can match a scope.
    """
    server = spelled(selector).server
    for source, layer in every_layer(config).items():
        scope = layer.category_scope
        excluded = (f"@{category_of(each)}" for each in scope.exclude if not is_exception(each))
        yield from (each for each in excluded if may_overlap(each, selector, known))
        named = category_of(selector) if selector.startswith("@") else ""
        in_scope = {
            "toolCategories": server or admits(scope.include, named),
            "identities": named in defaults.CATEGORIES
            or admits(layer.identities, server, named.partition(":")[2]),
        }
        for key in (key for key, is_in in in_scope.items() if not is_in):
            raise ToolgateError(
                f"Protecting {selector} could switch on tools that {key} of {source} leaves out."
                " Name the tools one by one, or use `toolgate edit`."
            )
