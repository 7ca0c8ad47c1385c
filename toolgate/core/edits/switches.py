"""The commands that change tools' states. Each takes the policy in force and gives a new Config."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from toolgate.core.edits import lists
from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.config import Config, Layer, Project
from toolgate.core.rules.layers import TOP, Source
from toolgate.core.rules.policy import SENT, Policy, State, Verdict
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
    policy: Policy, state: State, selectors: Sequence[str], project: str | None = None
) -> Config:
    """`on`, `off` and `defer`. Refuses as a whole if a tool that it names would not move."""
    policy = _with_unknown(policy.check(), selectors)
    for selector in selectors:
        if state == "off":
            config = _switch_off(policy, selector, project)
        else:
            config = _offer(policy, state, selector, project)
        policy = policy.with_config(config)
    _refuse_held(policy, state, selectors)
    return policy.rules.config


def restore(policy: Policy, selectors: Sequence[str], project: str | None = None) -> Config:
    """Lift an off and nothing else, so that the tools have the state that they had before it."""
    for selector in selectors:
        policy = policy.with_config(_lift(policy.check(), selector, project))
    still_off = [s for s in selectors if any(policy.state(n) == "off" for n in _named(policy, s))]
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
            if policy.verdicts[name].key in ("floor", "loader"):
                raise _stays(name, policy.verdicts[name])
        entries = lists.exclude(entries, selector, policy.inventory)
    return _with_protected(policy, entries)


def reset(policy: Policy, project: str | None = None) -> Config:
    config = policy.rules.config
    if project:
        return replace(config, projects={k: v for k, v in config.projects.items() if k != project})
    config = _put(config, TOP, disabled=defaults.DISABLED, user_disabled=(), pinned=())
    return replace(config, profile=None, modified={})


def held_back(policy: Policy, state: State, selectors: Sequence[str]) -> dict[str, Verdict]:
    """The selected tools that are not in `state`, and why."""
    reached = SENT if state == "on" else (state,)
    chosen = set[str]().union(*map(policy.inventory.select, selectors))
    return {n: v for n, v in policy.verdicts.items() if v.state not in reached and n in chosen}


def _switch_off(policy: Policy, selector: str, project: str | None) -> Config:
    config, source = policy.rules.config, _off_layer(project)
    entries = _get(config, source, "user_disabled")
    return _put(config, source, user_disabled=lists.include(entries, selector, policy.inventory))


def _lift(policy: Policy, selector: str, project: str | None) -> Config:
    config, source = policy.rules.config, _off_layer(project)
    entries = _get(config, source, "user_disabled")
    return _put(config, source, user_disabled=lists.lift(entries, selector, policy.inventory))


def _offer(policy: Policy, state: State, selector: str, project: str | None) -> Config:
    """Lift the off, take the selector out of the opposing list, and add it only if need be."""
    known, named = policy.inventory, _named(policy, selector)

    def suffices(config: Config) -> bool:
        """Whether the named tools have their state. A pattern must be written for later tools."""
        return bool(named) and not held_back(policy.with_config(config), state, [selector])

    def certain(name: str) -> bool:
        """Without its schema, a tool that is on by no rule may yet turn out heavy."""
        return state == "demand" or name in defaults.PROTECTED or bool(policy.tools[name].tokens)

    if state == "on" and selector == ALL:
        config = _put(policy.rules.config, _off_layer(project), user_disabled=())
    else:
        config = _lift(policy, selector, project)
    if all(map(certain, named)) and suffices(config):
        return config

    source = _state_layer(policy, project)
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
        for layer in (config, *config.profiles.values(), *config.projects.values())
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


def _off_layer(project: str | None) -> Source:
    return Source("projects", project) if project else TOP


def _state_layer(policy: Policy, project: str | None) -> Source:
    profile = policy.rules.profile
    if project or not profile:
        return _off_layer(project)
    return Source("modified", spelling(profile, policy.rules.config.modified) or profile)


def _get(config: Config, source: Source, key: str) -> Entries:
    if source == TOP and key == "disabled" and config.disabled is None:
        return defaults.DISABLED
    layer = config if source == TOP else getattr(config, source.table).get(source.name)
    return getattr(layer, key, None) or ()


def _put(config: Config, source: Source, **keys: Entries) -> Config:
    """Set lists of a layer. Below the top level, emptied lists and layers are dropped."""
    changed: dict[str, Any] = {k: v for k, v in keys.items() if v != _get(config, source, k)}
    if source == TOP or not changed:
        return replace(config, **changed)
    blank = Project() if source.table == "projects" else Layer()
    layers = dict(getattr(config, source.table))
    layer = replace(layers.get(source.name, blank), **{k: v or None for k, v in changed.items()})
    layers[source.name] = layer
    if layer == blank:
        del layers[source.name]
    return replace(config, **{source.table: layers})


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
    for name, verdict in held_back(policy, state, [s for s in selectors if is_name(s)]).items():
        raise _stays(name, verdict)


def _stays(name: str, verdict: Verdict) -> ToolgateError:
    mend = ""
    if verdict.key == "protected":
        mend = f" Run `toolgate unprotect {name}` first."
    elif verdict.source and verdict.source.table == "projects" and verdict.entry:
        mend = " Add --project to change it there."
    elif verdict.source == TOP and verdict.entry:
        mend = " Leave out --project to change it there."
    elif verdict.source:
        mend = " Change that with `toolgate edit`."
    return ToolgateError(f"{name} stays {STATE_WORDS[verdict.state]}: {verdict.reason}.{mend}")
