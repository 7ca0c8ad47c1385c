"""Edits of `userEnabled`, and the sentences that report them."""

from collections.abc import Sequence

from toolgate.core.edits import lists, stored
from toolgate.core.edits.change import Change
from toolgate.core.rules.config import Config
from toolgate.core.rules.inventory import Inventory
from toolgate.core.rules.layers import TOP, Source, lifting_layers
from toolgate.core.rules.lifts import still_off
from toolgate.core.rules.overlap import is_within
from toolgate.core.rules.selectors import ALL, is_exception, selector_of
from toolgate.core.text import fold, some


def enable(config: Config, selectors: Sequence[str], to: Source, known: Inventory) -> Config:
    """Lift in one layer what `on` would have taken out of the top level's `userDisabled`."""
    targets = [selector for selector in selectors if selector != ALL]
    needed = lists.overruling(config.user_disabled or (), targets, known)
    enabled = lists.include(stored.get(config, to, "user_enabled"), needed, known)
    return stored.put(config, to, user_enabled=enabled)


def stop_enabling(config: Config, selectors: Sequence[str], to: Source) -> Config:
    """Remove the lifts of one layer that it now switches off in the same words."""
    targets = set(map(fold, selectors))
    enabled = (e for e in stored.get(config, to, "user_enabled") if fold(e) not in targets)
    return stored.put(config, to, user_enabled=lists.tidy(enabled))


def take_back(config: Config, selectors: Sequence[str], known: Inventory) -> Config:
    """Make sure that no layer lifts these selectors, which the top level switches off."""
    for source, layer in lifting_layers(config).items():
        enabled = layer.user_enabled or ()
        neighbours = lists.Neighbours([e for e in enabled if not is_exception(e)], known)
        near = {s: found for s in selectors if (found := neighbours.of(fold(s)))}
        # A broader lift can stay as it is, as long as no exception follows the narrower entry.
        offs = (*lists.without(config.user_disabled or (), near), *near)
        overruled = [
            selector
            for selector, entries in near.items()
            if any(is_within(selector_of(entry), fold(selector), known) for entry in entries)
        ]
        config = stored.put(config, TOP, user_disabled=lists.tidy(offs))
        config = stored.put(config, source, user_enabled=lists.exclude(enabled, overruled, known))
    return config


def new_lift_notes(change: Change, dry_run: bool = False) -> list[str]:
    """Return a sentence for each layer that lifts something which it did not lift before."""
    old, known, notes = change.before.rules.config, change.after.inventory, []
    off = known.decide(change.after.rules.config.user_disabled or ())
    for source, layer in lifting_layers(change.after.rules.config).items():
        had = set(stored.get(old, source, "user_enabled"))
        new = [e for e in layer.user_enabled or () if e not in had and not is_exception(e)]
        # A rule such as @writes may come to hold a tool that it does not hold now.
        spare = [e for e in new if known.select(e) and known.select(e).isdisjoint(off)]
        verb = "Would allow" if dry_run else "Allowed"
        if lifted := [entry for entry in new if entry not in spare]:
            notes.append(f"{verb} in {source}, although it is off elsewhere: {some(lifted, 20)}.")
        if spare:
            notes.append(
                f"{verb} in {source}, should it come to be off elsewhere: {some(spare, 20)}."
            )
    return notes


def taken_back_notes(change: Change, dry_run: bool = False) -> list[str]:
    """Return a sentence that names the layers from which a plain `off` took something back."""
    old, new, known = change.before.rules.config, change.after.rules.config, change.after.inventory
    layers, sources = lifting_layers(new), []
    for source, layer in lifting_layers(old).items():
        lifted = known.decide(layer.user_enabled or ()).keys()
        lifted_before = lifted - still_off(old.user_disabled or (), [layer], known).keys()
        is_edited = layers.get(source) != layer
        if is_edited or lifted_before & still_off(new.user_disabled or (), [layer], known).keys():
            sources.append(str(source))
    verb = "Would take" if dry_run else "Took"
    return [f"{verb} it back from {', '.join(sources)}, where it was allowed."] if sources else []
