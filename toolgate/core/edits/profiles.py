"""The commands that select, save and delete profiles."""

from typing import TypeVar

from msgspec.structs import replace

from toolgate.core.edits import lists, stored
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.config import BUILT_IN_PROFILES, Config, Layer, Project
from toolgate.core.rules.inventory import Inventory
from toolgate.core.rules.layers import TOP, Place, Rules, Source, find_profile
from toolgate.core.rules.lifts import still_off
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.selectors import Entries, is_exception
from toolgate.core.tables import spelling
from toolgate.core.text import fold
from toolgate.core.tools.definitions import check_name

L = TypeVar("L", Config, Project)
T = TypeVar("T")


def select(policy: Policy, name: str | None, to: Source | None = None) -> Config:
    """Select a profile, or none. Either way, changes made under the last profile are dropped."""
    config = replace(policy.rules.config, modified={})
    name = None if name is None else find_profile(config, name)
    if not to:
        return replace(config, profile=name)
    project = to.name
    chosen = replace(config.projects.get(project, Project()), profile=name)
    if chosen == Project():
        return replace(config, projects=_except(config.projects, project))
    return replace(config, projects=config.projects | {project: chosen})


def save(policy: Policy, name: str) -> Config:
    """Save the states in force as a profile, without what hosts and projects add."""
    check_name(name.strip(), "profile")
    config, known = policy.check().rules.config, policy.inventory
    rules = Rules(config, Place(policy.rules.profile))
    disabled: Entries = ()
    pinned: Entries = ()
    off: Entries = ()
    is_pinned, is_disabled, is_off = set[str](), set[str](), set[str]()
    enabled: Entries = ()
    for layer in rules.layers.values():
        enabled = lists.union(enabled, layer.user_enabled or (), known)
    for source, layer in rules.layers.items():
        own_offs = layer.user_disabled or ()
        is_off |= still_off(own_offs, rules.layers.values() if source == TOP else (), known).keys()
        if source == TOP and enabled:
            own_offs = _after_lifts(own_offs, enabled, known)
        own_pins = tuple(map(known.qualify, layer.pinned or ()))
        pinned = stored.overruled(pinned, layer.disabled or (), known)
        pinned = lists.union(pinned, own_pins, known)
        disabled = lists.union(disabled, layer.disabled or (), known)
        off = lists.union(off, own_offs, known)
        deferred = known.decide(layer.disabled or ()).keys()
        is_disabled |= deferred
        is_pinned = (is_pinned - deferred) | known.decide(own_pins).keys()

    # Scopes and loading keys come from the profile in force; the top level's apply anyway.
    base = next((v for k, v in rules.layers.items() if k.table == "profiles"), Layer())
    saved = replace(
        base,
        # One list can't always say what several layers did, so known tools are put right by name.
        disabled=lists.hold_exactly(disabled, is_disabled, known),
        pinned=lists.hold_exactly(pinned, is_pinned, known),
        user_disabled=lists.hold_exactly(off, is_off, known) or None,
        user_enabled=enabled or None,
    )
    name = spelling(name, config.profiles) or name.strip()
    return replace(
        config, profiles=config.profiles | {name: saved}, modified=_except(config.modified, name)
    )


def delete(policy: Policy, name: str) -> Config:
    config = policy.rules.config
    name = find_profile(config, name)
    if name not in config.profiles and name in BUILT_IN_PROFILES:
        raise ToolgateError(f"The profile {name} is built in and can't be deleted.")

    if fold(policy.rules.place.profile or "") == fold(name):
        raise ToolgateError(f"Can't delete {name} while {policy.rules.chosen_by} chooses it.")

    def deselect(layer: L) -> L:
        return replace(layer, profile=None) if fold(layer.profile or "") == fold(name) else layer

    return replace(
        deselect(config),
        profiles=_except(config.profiles, name),
        modified=_except(config.modified, name),
        projects={folder: deselect(layer) for folder, layer in config.projects.items()},
    )


def kept_off(policy: Policy) -> list[str]:
    """Return the tools that the profile in force would send, and the top level switches off."""
    config, known = policy.rules.config, policy.inventory
    own = config.profiles.get(policy.rules.profile or "", Layer())
    pinned = known.decide(map(known.qualify, own.pinned or ())).keys()
    is_off = known.decide(config.user_disabled or ()).keys() - known.decide(own.user_disabled or ())
    return sorted(name for name in pinned & is_off if policy.state(name) == "off")


def _after_lifts(offs: Entries, enabled: Entries, known: Inventory) -> Entries:
    """Return the top level's `userDisabled` as one list, after a profile has lifted some."""
    for entry in enabled:
        if is_exception(entry):
            offs = lists.include(offs, [entry.strip().removeprefix("!")], known)
        else:
            offs = lists.lift(offs, [entry], known)
    return offs


def _except(table: dict[str, T], name: str) -> dict[str, T]:
    dropped = spelling(name, table)
    return {key: value for key, value in table.items() if key != dropped}
