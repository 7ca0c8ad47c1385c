"""The commands that change tools' states. Each takes the policy in force and gives a new Config."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from toolgate.core.edits import lists
from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.config import Config, Layer, Project
from toolgate.core.rules.inventory import is_among
from toolgate.core.rules.layers import TOP, Source, every_layer, under_profile
from toolgate.core.rules.policy import SENT, Policy, State, Verdict, fixed_by
from toolgate.core.rules.selectors import ALL, Entries, is_exception, is_name
from toolgate.core.tables import spelling
from toolgate.core.text import fold
from toolgate.core.tools.tool import Tool

STATE_WORDS: Mapping[State, str] = {
    "protected": "protected",
    "on": "on",
    "demand": "on demand",
    "off": "off",
}


def switch(
    policy: Policy, state: State, selectors: Sequence[str], to: Source | None = None
) -> Config:
    """`on`, `off` and `defer`. Refuses as a whole if a tool that it names would not move.

    `to` is the layer that --project, --host or --to-profile chose.
    """
    modified = policy.rules.config.modified
    if to and to.table == "profiles":
        # What was modified since would hide what the profile's own table lacks.
        policy = policy.with_rules(
            under_profile(replace(policy.rules.config, modified={}), to.name)
        )
    policy = _with_unknown(policy.check(), selectors)
    for selector in selectors:
        if state == "off":
            config = _switch_off(policy, selector, to)
        else:
            config = _offer(policy, state, selector, to)
        policy = policy.with_config(config)
    _refuse_held(policy, state, selectors)
    config = policy.rules.config
    return replace(config, modified=modified) if to else config


def restore(policy: Policy, selectors: Sequence[str], to: Source | None = None) -> Config:
    """Lift an off and nothing else, so that the tools have the state that they had before it."""
    for selector in selectors:
        policy = policy.with_config(_lift(policy.check(), selector, to))
    still_off = [s for s in selectors if {*map(policy.state, _named(policy, s))} == {"off"}]
    _refuse_held(policy, "on", still_off)
    return policy.rules.config


def protect(policy: Policy, selectors: Sequence[str]) -> Config:
    policy = _with_unknown(policy.check(), selectors)
    known, entries = policy.inventory, policy.rules.protected
    for selector in selectors:
        # Protection overrules an off, so a broad target steps around those that it can't lift.
        # It does so at the start of the list, where its exceptions touch no other entry.
        around = (selector, *dict.fromkeys(f"!{off}" for off in _unliftable(policy, selector)))
        if len(around) == 1:
            entries = lists.include(entries, selector, known)
        elif entries[: len(around)] != around:
            entries = (*around, *entries)
    config = _with_protected(policy, entries)
    _refuse_held(policy.with_config(config), "protected", selectors)
    return config


def unprotect(policy: Policy, selectors: Sequence[str]) -> Config:
    entries = policy.check().rules.protected
    for selector in selectors:
        for name in _named(policy, selector):
            if fixed_by(policy.tools[name]):
                raise _stays(name, policy.verdicts[name])
        entries = lists.exclude(entries, selector, policy.inventory)
    return _with_protected(policy, entries)


def reset(policy: Policy, to: Source | None = None) -> Config:
    config = policy.rules.config
    if to:
        layers = getattr(config, to.table)
        return replace(config, **{to.table: {k: v for k, v in layers.items() if k != to.name}})
    config = _put(config, TOP, disabled=defaults.DISABLED, user_disabled=(), pinned=())
    return replace(config, profile=None, modified={})


def held_back(policy: Policy, state: State, selectors: Sequence[str]) -> dict[str, Verdict]:
    """The selected tools that are not in `state`, and why."""
    reached = SENT if state == "on" else (state,)
    chosen = set[str]().union(*map(policy.inventory.select, selectors))
    return {n: v for n, v in policy.verdicts.items() if v.state not in reached and n in chosen}


def _switch_off(policy: Policy, selector: str, to: Source | None) -> Config:
    config, source = policy.rules.config, (to or TOP)
    entries = _get(config, source, "user_disabled")
    return _put(config, source, user_disabled=lists.include(entries, selector, policy.inventory))


def _lift(policy: Policy, selector: str, to: Source | None) -> Config:
    config, source = policy.rules.config, (to or TOP)
    entries = _get(config, source, "user_disabled")
    return _put(config, source, user_disabled=lists.lift(entries, selector, policy.inventory))


def _offer(policy: Policy, state: State, selector: str, to: Source | None) -> Config:
    """Lift the off, take the selector out of the opposing list, and add it only if need be."""
    known, named = policy.inventory, _named(policy, selector)

    def suffices(config: Config) -> bool:
        """Whether the named tools have their state. A pattern must be written for later tools."""
        return bool(named) and not held_back(policy.with_config(config), state, [selector])

    def certain(name: str) -> bool:
        """Without its schema, a tool that is on by no rule may yet turn out heavy."""
        tool = policy.tools[name]
        return state == "demand" or is_among(tool, defaults.PROTECTED) or bool(tool.tokens)

    if state == "on" and selector == ALL:
        config = _put(policy.rules.config, (to or TOP), user_disabled=())
    else:
        config = _lift(policy, selector, to)
    if all(map(certain, named)) and suffices(config):
        return config

    source = _state_layer(policy, to)
    disabled = _get(config, source, "disabled")
    spelled = {known.qualify(entry): entry for entry in _get(config, source, "pinned")}

    def with_lists(disabled: Entries, pinned: Entries) -> Config:
        pinned = tuple(spelled.get(entry, entry) for entry in pinned)
        return _put(config, source, disabled=disabled, pinned=pinned)

    pinned = tuple(map(known.qualify, _get(config, source, "pinned")))
    if state == "on":
        disabled = tuple(entry for entry in disabled if fold(entry) != fold(selector))
    else:
        pinned = lists.exclude(pinned, selector, known)
    if all(map(certain, named)) and suffices(with_lists(disabled, pinned)):
        return with_lists(disabled, pinned)
    if state == "on":
        return with_lists(disabled, lists.include(pinned, selector, known))
    return with_lists(lists.include(disabled, selector, known), pinned)


def _unliftable(policy: Policy, selector: str) -> list[str]:
    """The offs, in force here or elsewhere, that overlap a selector and are narrower than it."""
    config, known = policy.rules.config, policy.inventory
    chosen = known.select(selector)
    offs = [
        entry
        for layer in every_layer(config).values()
        for entry in layer.user_disabled or ()
        if not is_exception(entry)
    ]
    scopes = ("toolCategories", "identities")
    offs += sorted(name for name in chosen if policy.verdicts[name].key in scopes)
    return [
        off.strip()
        for off in offs
        if not known.covers(off, selector)
        and (known.covers(selector, off) or chosen & known.select(off))
    ]


def _state_layer(policy: Policy, to: Source | None) -> Source:
    profile = policy.rules.profile
    if to or not profile:
        return to or TOP
    return Source("modified", spelling(profile, policy.rules.config.modified) or profile)


def _get(config: Config, source: Source, key: str) -> Entries:
    layer = config if source == TOP else getattr(config, source.table).get(source.name)
    entries: Entries | None = getattr(layer, key, None)
    if entries is not None:
        return entries
    if _replaces_top(source, key):
        return _get(config, TOP, key)
    return defaults.DISABLED if (source, key) == (TOP, "disabled") else ()


def _put(config: Config, source: Source, **keys: Entries) -> Config:
    """Set lists of a layer. Emptied lists and layers are dropped where that means the same."""
    changed: dict[str, Any] = {k: v for k, v in keys.items() if v != _get(config, source, k)}
    if source == TOP or not changed:
        return replace(config, **changed)
    blank = Project() if source.table == "projects" else Layer()
    layers = dict(getattr(config, source.table))
    changed = {k: v if v or _replaces_top(source, k) else None for k, v in changed.items()}
    layer = layers[source.name] = replace(layers.get(source.name, blank), **changed)
    if layer == blank and source.table != "profiles":
        del layers[source.name]
    return replace(config, **{source.table: layers})


def _replaces_top(source: Source, key: str) -> bool:
    return source.table == "profiles" and key in ("disabled", "pinned")


def _with_protected(policy: Policy, entries: Entries) -> Config:
    config = policy.rules.config
    return config if entries == policy.rules.protected else replace(config, protected=entries)


def _with_unknown(policy: Policy, selectors: Sequence[str]) -> Policy:
    """Stand-ins for forced names, so that layers are weighed for them too."""
    unknown = [Tool(s) for s in selectors if is_name(s) and not policy.inventory.select(s)]
    return policy.with_tools(unknown) if unknown else policy


def _named(policy: Policy, selector: str) -> list[str]:
    return sorted(policy.inventory.select(selector)) if is_name(selector) else []


def _refuse_held(policy: Policy, state: State, selectors: Sequence[str]) -> None:
    """A common name stands for several tools, and is refused only if none of them moves."""
    for selector in filter(is_name, selectors):
        names = _named(policy, selector)
        names = [name for name in names if policy.tools[name].is_real] or names
        held = held_back(policy, state, [selector])
        if names and all(name in held for name in names):
            name = selector if selector in names else names[0]
            raise _stays(name, held[name])


def _stays(name: str, verdict: Verdict) -> ToolgateError:
    source, fix = verdict.source, ""
    if verdict.key == "protected":
        fix = f" Run `toolgate unprotect {name}` first."
    elif source and source.table == "projects" and verdict.entry:
        fix = " Use --project to change it there."
    elif source and source.table in ("hosts", "profiles") and verdict.entry:
        option = "--host" if source.table == "hosts" else "--to-profile"
        fix = f" Use {option} {source.name} to change it there."
    elif source == TOP and verdict.entry:
        fix = " Leave out --project, --host and --to-profile to change it there."
    elif source:
        fix = " Change that with `toolgate edit`."
    return ToolgateError(f"{name} stays {STATE_WORDS[verdict.state]}: {verdict.reason}.{fix}")
