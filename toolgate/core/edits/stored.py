"""Reading and setting the lists of one layer of the rules file."""

from typing import Any

from msgspec.structs import replace

from toolgate.core.edits import lists
from toolgate.core.rules import defaults
from toolgate.core.rules.config import Config, Layer, Project
from toolgate.core.rules.inventory import Inventory
from toolgate.core.rules.layers import TOP, Source
from toolgate.core.rules.selectors import Entries, is_exception


def get(config: Config, source: Source, key: str) -> Entries:
    """Return one of a layer's lists. A profile that lacks `disabled` or `pinned` inherits it."""
    layer = config if source == TOP else getattr(config, source.table).get(source.name)
    entries: Entries | None = getattr(layer, key, None)
    if entries is not None:
        return entries
    if _replaces_top(source, key):
        return get(config, TOP, key)
    return defaults.DISABLED if (source, key) == (TOP, "disabled") else ()


def put(config: Config, source: Source, **keys: Entries) -> Config:
    """Set lists of a layer. Emptied lists and layers are dropped where that means the same."""
    changed: dict[str, Any] = {k: v for k, v in keys.items() if v != get(config, source, k)}
    if source == TOP or not changed:
        return replace(config, **changed)
    blank = Project() if source.table == "projects" else Layer()
    layers = dict(getattr(config, source.table))
    changed = {k: v or None for k, v in changed.items()}
    # A profile that had only `disabled` would overrule the pins that it inherits, so it gets both.
    changed |= {k: v for k, v in keys.items() if _replaces_top(source, k)}
    layer = layers[source.name] = replace(layers.get(source.name, blank), **changed)
    if layer == blank and source.table != "profiles":
        del layers[source.name]
    return replace(config, **{source.table: layers})


def pins(config: Config, source: Source, known: Inventory) -> Entries:
    """Return a layer's `pinned`, with the `@` of every category.

    Inherited pins keep their effect.
    """
    pinned = tuple(map(known.qualify, get(config, source, "pinned")))
    profile = config.profiles.get(source.name) if source.table == "profiles" else None
    if profile and profile.pinned is None and profile.disabled:
        return overruled(pinned, profile.disabled, known)
    return pinned


def overruled(pinned: Entries, disabled: Entries, known: Inventory) -> Entries:
    """Return what is left of one layer's pins after a later layer's `disabled` is applied."""
    left = lists.exclude(pinned, [entry for entry in disabled if not is_exception(entry)], known)
    return lists.hold_exactly(left, known.decide(pinned).keys() - known.decide(disabled), known)


def _replaces_top(source: Source, key: str) -> bool:
    return source.table == "profiles" and key in ("disabled", "pinned")
