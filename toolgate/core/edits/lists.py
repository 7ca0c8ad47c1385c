"""Edits of one ordered list of selectors.

They compare selectors by their spelling, so they also hold for tools that appear later.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from itertools import dropwhile

from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.inventory import Inventory
from toolgate.core.rules.overlap import contains, is_within, may_overlap, spelled
from toolgate.core.rules.selectors import Entries, holds, is_exception, is_name, selector_of
from toolgate.core.text import fold


class Neighbours:
    """Finds the entries of a list that may overlap a selector, without trying every name."""

    def __init__(self, entries: Sequence[str], known: Inventory) -> None:
        self._entries, self._known = entries, known
        self._selectors = [selector_of(entry) for entry in entries]
        self._patterns = {at for at, each in enumerate(self._selectors) if not is_name(each)}
        self._names: defaultdict[str, list[int]] = defaultdict(list)
        for at, selector in enumerate(self._selectors):
            for key in self._keys(selector) if at not in self._patterns else ():
                self._names[key].append(at)

    def of(self, selector: str) -> list[str]:
        """Return the entries that may overlap a selector, in the list's order."""
        among: Iterable[int] = range(len(self._entries))
        if is_name(selector):
            among = sorted(self._patterns.union(*(self._names[k] for k in self._keys(selector))))
        near = (at for at in among if may_overlap(selector, self._selectors[at], self._known))
        return [self._entries[at] for at in near]

    def _keys(self, name: str) -> list[str]:
        return [spelled(name).tail or name, *self._known.select(name)]


def include(entries: Entries, selectors: Sequence[str], known: Inventory) -> Entries:
    """Make the list hold all that the selectors select."""
    neighbours, dropped, added = Neighbours(entries, known), set[str](), []
    for selector, as_typed in _by_fold(selectors).items():
        near = neighbours.of(selector)
        dropped.update(e for e in near if is_exception(e) and _inside(e, selector, known))
        # The selector is written even where a broader entry holds it, so that it outlasts that one.
        own = [entry for entry in near if selector_of(entry) == selector]
        left = [entry for entry in near if entry not in dropped]
        if dropped.issuperset(own) or not _holds_all(left, selector, known):
            dropped.update(own)
            added.append(as_typed)
    return (*(entry for entry in entries if entry not in dropped), *added)


def exclude(entries: Entries, selectors: Sequence[str], known: Inventory) -> Entries:
    """Make the list hold nothing that the selectors select."""
    neighbours, targets = Neighbours(entries, known), _by_fold(selectors)
    near = {selector: neighbours.of(selector) for selector in targets}
    dropped = {e for s in near for e in near[s] if not is_exception(e) and _inside(e, s, known)}
    needed = [
        as_typed
        for selector, as_typed in targets.items()
        if _may_hold([entry for entry in near[selector] if entry not in dropped], selector, known)
    ]
    kept = without([entry for entry in entries if entry not in dropped], needed)
    return tidy((*kept, *(f"!{selector}" for selector in needed)))


def lift(entries: Entries, selectors: Sequence[str], known: Inventory) -> Entries:
    """Take the selectors out as `exclude` does, but keep the entries that are narrower."""
    targets = _by_fold(selectors)
    for selector, as_typed in targets.items():
        if not is_name(selector):
            entries = _lift_pattern(entries, as_typed, known)
    return _lift_names(entries, {s: typed for s, typed in targets.items() if is_name(s)}, known)


def overruling(entries: Entries, selectors: Sequence[str], known: Inventory) -> list[str]:
    """Return the selectors for which `lift` would change the list."""
    neighbours, held, found = Neighbours(entries, known), known.decide(entries).keys(), []
    for selector, as_typed in _by_fold(selectors).items():
        near = neighbours.of(selector)
        broad = [entry for entry in near if is_within(selector, selector_of(entry), known)]
        is_clear = is_name(selector) and _is_clear(selector, broad, held, known)
        if _may_hold(broad, selector, known) and not is_clear:
            found.append(as_typed)
    return found


def union(first: Entries, second: Entries, known: Inventory) -> Entries:
    """Return one list that holds what either list holds, or more if none can say just that."""
    if not any(map(is_exception, first)) and any(map(is_exception, second)):
        first, second = second, first
    neighbours = Neighbours(first, known)

    def reaches_back(entry: str) -> bool:
        selector = selector_of(entry)
        return is_exception(entry) and _may_hold(neighbours.of(selector), selector, known)

    joined = (*first, *(entry for entry in second if not reaches_back(entry)))
    return tuple(reversed(dict.fromkeys(reversed(joined))))  # of duplicates, keep the last


def hold_exactly(entries: Entries, wanted: Set[str], known: Inventory) -> Entries:
    """Add names and exceptions until the list holds just `wanted`, of the known tools."""
    held = known.decide(entries).keys()
    entries = (*entries, *(f"!{name}" for name in sorted(held - wanted)))
    # One tool's name may be the common name of others, which its exception has just taken out.
    return (*entries, *sorted(wanted - known.decide(entries).keys()))


def without(entries: Iterable[str], selectors: Iterable[str]) -> Entries:
    """Return the list without the entries that spell these selectors, as exceptions or not."""
    dropped = set(map(fold, selectors))
    return tuple(entry for entry in entries if selector_of(entry) not in dropped)


def tidy(entries: Iterable[str]) -> Entries:
    """Drop the exceptions at the start of a list, where they have no effect."""
    return tuple(dropwhile(is_exception, entries))


def _lift_names(entries: Entries, names: dict[str, str], known: Inventory) -> Entries:
    rest = tuple(e for e in entries if is_exception(e) or selector_of(e) not in names)
    neighbours, held = Neighbours(rest, known), known.decide(rest)
    needed, staying = [], []
    for name, as_typed in names.items():
        near = neighbours.of(name)
        broad = [entry for entry in near if is_within(name, selector_of(entry), known)]
        if _may_hold(broad, name, known) and not _is_clear(name, broad, held.keys(), known):
            needed.append(as_typed)
            staying += [e for e in near if e not in broad and selector_of(e) not in names]
    kept = without(rest, [*needed, *map(selector_of, staying)])
    return tidy((*kept, *(f"!{name}" for name in needed), *dict.fromkeys(staying)))


def _is_clear(name: str, near: list[str], held: Set[str], known: Inventory) -> bool:
    """Say whether an exception for a known tool does nothing, even if it is redefined."""
    tools = known.select(name)
    if (
        not all(known.tools[each].is_real for each in tools)
        or not tools
        or not held.isdisjoint(tools)
    ):
        return False
    return all(selector_of(entry)[1:] in defaults.CATEGORIES for entry in near)


def _lift_pattern(entries: Entries, pattern: str, known: Inventory) -> Entries:
    """Add an exception for a pattern after the broader entries, and before the narrower ones."""
    selector = fold(pattern)

    def is_broad(entry: str) -> bool:
        return contains(selector_of(entry), selector, known)

    kept = tidy(e for e in entries if is_exception(e) or selector_of(e) != selector)
    if not holds(kept, is_broad):
        return kept
    kept = without(kept, [selector])
    end = max(at for at, entry in enumerate(kept) if is_broad(entry)) + 1
    before, after = list[str](), list[str]()
    for at, entry in enumerate(kept[:end]):
        if not is_exception(entry):
            (before if is_broad(entry) else after).append(entry)
            continue
        spared = selector_of(entry)
        later = [selector_of(e) for e in kept[at:end] if not is_exception(e) and is_broad(e)]
        if not _may_hold(Neighbours(after, known).of(spared), spared, known) or any(
            contains(each, spared, known) for each in later
        ):
            before.append(entry)
        elif any(may_overlap(each, spared, known) for each in later):
            raise ToolgateError(
                f'Switching {pattern} on would change other tools too, because of "{entry}" in'
                " userDisabled. Name the tools one by one, or use `toolgate edit`."
            )
        else:
            after.append(entry)
    return tidy((*before, f"!{pattern}", *after, *kept[end:]))


def _by_fold(selectors: Sequence[str]) -> dict[str, str]:
    return {fold(selector): selector for selector in selectors}


def _inside(entry: str, selector: str, known: Inventory) -> bool:
    return contains(selector, selector_of(entry), known)


def _holds_all(near: Sequence[str], selector: str, known: Inventory) -> bool:
    """Say whether the entries that may overlap a selector are certain to hold all of its tools."""
    return holds(near, lambda e: is_exception(e) or contains(selector_of(e), selector, known))


def _may_hold(near: Sequence[str], selector: str, known: Inventory) -> bool:
    """Say whether the entries that may overlap a selector could hold one of its tools."""
    return holds(near, lambda e: not is_exception(e) or contains(selector_of(e), selector, known))
