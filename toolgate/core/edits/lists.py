"""The smallest changes to one ordered list of selectors."""

from collections.abc import Iterable, Sequence, Set
from itertools import dropwhile

from toolgate.core.rules.inventory import Inventory
from toolgate.core.rules.selectors import Entries, holds, is_exception, is_name, selector_of
from toolgate.core.text import fold


def include(entries: Entries, selector: str, known: Inventory) -> Entries:
    """Make the list hold all that `selector` selects, now and later."""
    kept = tuple(
        entry
        for entry in entries
        if not (is_exception(entry) and known.covers(selector, selector_of(entry)))
    )
    # The selector is written even where a broader entry holds it, so that it outlasts that one;
    # but taking back an exception for it is enough.
    written = any(selector_of(entry) == fold(selector) for entry in entries)
    if written and _covered(kept, selector, known) and known.select(selector) <= _held(kept, known):
        return kept
    return (*without(kept, selector), selector)


def exclude(entries: Entries, selector: str, known: Inventory) -> Entries:
    """Make the list hold nothing that `selector` selects."""
    kept = _tidy(
        entry
        for entry in entries
        if is_exception(entry) or not known.covers(selector, selector_of(entry))
    )
    if _covered(kept, selector, known) or known.select(selector) & _held(kept, known):
        return (*without(kept, selector), f"!{selector}")
    return kept


def exclude_all(entries: Entries, selectors: Sequence[str], known: Inventory) -> Entries:
    """Like `exclude` for each. Names go at once, and matter only to the entries that are none."""
    names = {fold(each): each for each in selectors if is_name(fold(each))}
    kept = _tidy(entry for entry in entries if selector_of(entry) not in names)
    patterns = tuple(entry for entry in kept if not is_name(selector_of(entry)))
    kept += tuple(f"!{name}" for name in names.values() if _covered(patterns, name, known))
    for selector in selectors:
        kept = kept if fold(selector) in names else exclude(kept, selector, known)
    return kept


def lift(entries: Entries, selector: str, known: Inventory) -> Entries:
    """Like `exclude`, but only from the entries that `selector` is no broader than."""
    chosen, held = known.select(selector), _held(entries, known)
    if not _covered(entries, selector, known) and not chosen & held:
        return entries
    broad = {e for e in entries if not is_exception(e) and known.covers(selector_of(e), selector)}
    if not broad:
        return entries
    staying = (held - chosen) | (chosen & _held((e for e in entries if e not in broad), known))

    kept = _tidy(without(entries, selector))
    if _covered(kept, selector, known) or chosen & (_held(kept, known) - staying):
        # The exception goes after the last broad entry, and before the narrow ones that stay.
        end = max((at + 1 for at, entry in enumerate(kept) if entry in broad), default=0)
        narrow = [
            entry
            for entry in kept[:end]
            if entry not in broad
            and not is_exception(entry)
            and (known.covers(selector, entry) or chosen & known.select(entry))
        ]
        before = (entry for entry in kept[:end] if entry not in narrow)
        kept = _tidy((*before, f"!{selector}", *narrow, *kept[end:]))
    return settle(kept, staying, known)


def settle(entries: Entries, wanted: Set[str], known: Inventory) -> Entries:
    """Add the names that it takes for the list to hold just `wanted` of the known tools."""
    held = _held(entries, known)
    return (*entries, *(f"!{name}" for name in sorted(held - wanted)), *sorted(wanted - held))


def without(entries: Entries, selector: str) -> Entries:
    """The list without the entries that spell `selector`, as an exception or not."""
    return tuple(entry for entry in entries if selector_of(entry) != fold(selector))


def _held(entries: Iterable[str], known: Inventory) -> Set[str]:
    return known.decide(entries).keys()


def _covered(entries: Entries, selector: str, known: Inventory) -> bool:
    """Whether the last entry that covers `selector` holds it."""
    return holds(entries, lambda entry: known.covers(selector_of(entry), selector))


def _tidy(entries: Iterable[str]) -> Entries:
    """Drop exceptions that nothing comes before."""
    return tuple(dropwhile(is_exception, entries))
