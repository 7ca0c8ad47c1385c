"""What `userEnabled` means: a layer lifts a part of the top level's `userDisabled`.

An entry of `userEnabled` overrules the same entries as the target of `toolgate on` would. So a
tool is lifted only if each entry that switches it off is overruled by one that enables it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Set
from functools import cache

from toolgate.core.rules.config import Layer
from toolgate.core.rules.inventory import Inventory
from toolgate.core.rules.overlap import contains, is_within, may_overlap
from toolgate.core.rules.selectors import Entries, is_exception, selector_of


def still_off(offs: Entries, layers: Iterable[Layer], known: Inventory) -> dict[str, str]:
    """Return the tools of `offs` that these layers don't lift, each with its entry."""
    enablers: defaultdict[str, list[str]] = defaultdict(list)
    for layer in layers:
        if layer.user_enabled:
            own_offs = known.decide(layer.user_disabled or ()).keys()
            for entry, names in _in_effect(layer.user_enabled, known):
                for name in names - own_offs:
                    enablers[name].append(selector_of(entry))
    if not enablers:
        return known.decide(offs)

    @cache
    def overrules(enabler: str, entry: str) -> bool:
        return is_within(enabler, selector_of(entry), known)

    held: dict[str, str] = {}
    for entry, names in _in_effect(offs, known):
        for name in names:
            if not any(overrules(enabler, entry) for enabler in enablers.get(name, ())):
                held.setdefault(name, entry)
    return held


def is_wholly_off(
    spellings: Collection[str], offs: Entries, layers: Iterable[Layer], known: Inventory
) -> bool:
    """Say whether `offs` is certain to hold all that is selected, whatever these layers lift.

    `spellings` are the selectors that rules may use for it, such as each name of one server.
    """
    enablers = [e for layer in layers for e in reaching(layer.user_enabled or (), spellings, known)]
    for entry in reversed(offs):
        selector = selector_of(entry)
        if is_exception(entry):
            if any(may_overlap(selector, each, known) for each in spellings):
                return False
        elif any(contains(selector, each, known) for each in spellings) and not any(
            is_within(enabler, selector, known) for enabler in enablers
        ):
            return True
    return False


def reaching(entries: Entries, spellings: Collection[str], known: Inventory) -> Iterator[str]:
    """Yield the selectors of a list that may hold some of the tools that `spellings` select."""
    for entry in reversed(entries):
        selector = selector_of(entry)
        if is_exception(entry):
            if any(contains(selector, each, known) for each in spellings):
                return
        elif any(may_overlap(selector, each, known) for each in spellings):
            yield selector


def _in_effect(entries: Entries, known: Inventory) -> Iterator[tuple[str, Set[str]]]:
    """Yield each entry, the last first, with those of its tools that no later exception spares."""
    spared: set[str] = set()
    for entry in reversed(entries):
        names = known.select(selector_of(entry))
        if is_exception(entry):
            spared.update(names)
        else:
            yield entry, names - spared
