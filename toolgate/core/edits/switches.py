"""The commands that change tools' states. Each takes the policy in force and gives a new Config.

A command has the same effect on a tool whether or not the tool is known yet. The known tools only
decide whether the command is refused, and whether a needless entry is left out.
"""

from collections.abc import Mapping, Sequence
from shlex import quote

from msgspec.structs import replace

from toolgate.core.edits import enabling, lists, stored
from toolgate.core.edits.protection import protecting
from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.config import Config
from toolgate.core.rules.inventory import Inventory
from toolgate.core.rules.layers import TOP, Source, under_profile
from toolgate.core.rules.policy import SENT, Policy, State, Verdict, fixed_by
from toolgate.core.rules.review import server_hints
from toolgate.core.rules.selectors import ALL, Entries, is_name, selector_of
from toolgate.core.tables import spelling
from toolgate.core.text import fold
from toolgate.core.tools.skills import kind_selected, list_entry, without_kind
from toolgate.core.tools.tool import CONNECTOR, Tool

STATE_WORDS: Mapping[State, str] = {
    "protected": "protected",
    "on": "on",
    "demand": "on demand",
    "off": "off",
}
STATE_OF_VERB: Mapping[str, State] = {"on": "on", "off": "off", "defer": "demand"}


def switch(
    policy: Policy, state: State, selectors: Sequence[str], to: Source | None = None
) -> Config:
    """Carry out `on`, `off` or `defer`. If no tool of a target would get the state, refuse all.

    `to` is the layer that --project, --host or --to-profile chose.
    """
    if to and to.table == "profiles":
        policy = policy.with_rules(under_profile(policy.rules.config, to.name))
    policy = _with_unknown(policy.check(), selectors)
    if state == "off":
        config, source = policy.rules.config, to or TOP
        offs = stored.get(config, source, "user_disabled")
        offs = lists.include(offs, selectors, policy.inventory)
        config = stored.put(config, source, user_disabled=offs)
        if to:
            config = enabling.stop_enabling(config, selectors, to)
        else:
            config = enabling.take_back(config, selectors, policy.inventory)
    else:
        config = _offer(policy, state, selectors, to)
    _refuse_held(policy.with_config(config), state, selectors, to)
    return config


def restore(policy: Policy, selectors: Sequence[str], to: Source | None = None) -> Config:
    """Stop switching tools off and change nothing else, so that they get their earlier state."""
    policy = policy.with_config(_lift(policy.check(), selectors, to))
    still_off = [s for s in selectors if {*map(policy.state, _named(policy, s))} == {"off"}]
    _refuse_held(policy, "on", still_off, to)
    return policy.rules.config


def protect(policy: Policy, selectors: Sequence[str]) -> Config:
    policy = _with_unknown(policy.check(), selectors)
    config = _with_protected(policy, protecting(policy, selectors))
    _refuse_held(policy.with_config(config), "protected", selectors)
    return config


def unprotect(policy: Policy, selectors: Sequence[str]) -> Config:
    for selector in selectors:
        tools = _meant(policy.check(), selector)
        if tools and all(fixed_by(policy.tools[name]) for name in tools):
            name = selector if selector in tools else tools[0]
            raise _refusal_for(name, policy.verdicts[name])
    entries = lists.exclude(policy.rules.protected, selectors, policy.inventory)
    return _with_protected(policy, entries)


def reset(policy: Policy, to: Source | None = None) -> Config:
    config = policy.rules.config
    if to:
        layers = getattr(config, to.table)
        return replace(config, **{to.table: {k: v for k, v in layers.items() if k != to.name}})
    config = stored.put(config, TOP, disabled=defaults.DISABLED, user_disabled=(), pinned=())
    return replace(config, profile=None, modified={})


def not_in_state(policy: Policy, state: State, selectors: Sequence[str]) -> dict[str, Verdict]:
    """Return the selected tools that are not in `state`, and why."""
    reached = SENT if state == "on" else (state,)
    chosen = set[str]().union(*map(policy.inventory.select, selectors))
    verdicts = policy.verdicts
    missed = {name for name in chosen if verdicts[name].state not in reached}
    return {name: each for name, each in verdicts.items() if name in missed} if missed else {}


def _lift(policy: Policy, selectors: Sequence[str], to: Source | None) -> Config:
    """Stop switching the targets off, at the top level or else just where the layer applies."""
    config, source, known = policy.rules.config, to or TOP, policy.inventory
    offs = stored.get(config, source, "user_disabled")
    config = stored.put(config, source, user_disabled=lists.lift(offs, selectors, known))
    return enabling.enable(config, selectors, to, known) if to else config


def _offer(policy: Policy, state: State, selectors: Sequence[str], to: Source | None) -> Config:
    """Take the targets of `on` or `defer` out of the opposing lists, and add them if need be."""
    known, source = policy.inventory, _state_layer(policy, to)
    if state == "on" and ALL in selectors:
        offs = stored.get(policy.rules.config, to or TOP, "user_disabled")
        offs = tuple(entry for entry in offs if kind_selected(selector_of(entry)) != "tool")
        policy = policy.with_config(stored.put(policy.rules.config, to or TOP, user_disabled=offs))
    config = _lift(policy, selectors, to)
    if to and to.table == "profiles":
        # What was changed since the profile was selected would hide this change.
        since = _state_layer(policy, None)
        changes = {key: stored.get(config, since, key) for key in ("disabled", "pinned")}
        changes = {key: lists.exclude(each, selectors, known) for key, each in changes.items()}
        config = stored.put(config, since, **changes)

    disabled, pinned = stored.get(config, source, "disabled"), stored.pins(config, source, known)
    if state == "on":
        targets = set(map(fold, selectors))
        disabled = tuple(entry for entry in disabled if fold(entry) not in targets)
    else:
        pinned = lists.exclude(pinned, selectors, known)

    needed = selectors
    if not to and any(map(is_name, selectors)):
        cleared = _with_lists(config, source, disabled, pinned, known)
        # Protection can end, and must not hide the state that the tool would then have.
        bare = policy.with_config(replace(cleared, protected=()))
        needed = [each for each in selectors if not _needs_no_entry(bare, state, each, source)]
    if state == "on":
        return _with_lists(config, source, disabled, lists.include(pinned, needed, known), known)
    return _with_lists(config, source, lists.include(disabled, needed, known), pinned, known)


def _needs_no_entry(policy: Policy, state: State, selector: str, source: Source) -> bool:
    """Say whether a named tool has the state by default, or from the profile in force."""

    def has_it(name: str) -> bool:
        tool, verdict = policy.tools[name], policy.verdicts[name]
        if verdict.source:
            below = source != TOP and verdict.source.table in ("top", "profiles")
            return below and verdict.state == state
        if state == "demand":
            return bool(tool.server)
        # Without its schema, a tool that is on by no rule may yet turn out heavy.
        return verdict.state == "protected" or (verdict.state == "on" and bool(tool.tokens))

    named = _named(policy, selector)
    return bool(named) and all(map(has_it, named))


def _with_lists(
    config: Config, source: Source, disabled: Entries, pinned: Entries, known: Inventory
) -> Config:
    as_written = {known.qualify(entry): entry for entry in stored.get(config, source, "pinned")}
    pinned = tuple(as_written.get(entry, entry) for entry in pinned)
    if source.table == "profiles" and config.profiles[source.name].pinned is None:
        # Pins that are the same as the inherited ones still have to become the profile's own.
        own = replace(config.profiles[source.name], pinned=pinned)
        config = replace(config, profiles=config.profiles | {source.name: own})
    return stored.put(config, source, disabled=disabled, pinned=pinned)


def _state_layer(policy: Policy, to: Source | None) -> Source:
    profile = policy.rules.profile
    if to or not profile:
        return to or TOP
    return Source("modified", spelling(profile, policy.rules.config.modified) or profile)


def _with_protected(policy: Policy, entries: Entries) -> Config:
    config = policy.rules.config
    return config if entries == policy.rules.protected else replace(config, protected=entries)


def _with_unknown(policy: Policy, selectors: Sequence[str]) -> Policy:
    """Add placeholder tools for names given with --force, so that conflicting rules are found."""

    def stand_in(name: str) -> Tool:
        if (kind := kind_selected(fold(name))) != "tool":
            return list_entry(kind, without_kind(name))
        server, divided, _ = name.partition("__")
        if not divided:
            return Tool(name)
        return Tool(name, kind="catalog", category=CONNECTOR + server, safe_by_default=True)

    unknown = [stand_in(s) for s in selectors if is_name(s) and not policy.inventory.select(s)]
    return policy.with_tools(unknown) if unknown else policy


def _named(policy: Policy, selector: str) -> list[str]:
    return sorted(policy.inventory.select(selector)) if is_name(selector) else []


def _meant(policy: Policy, selector: str) -> list[str]:
    """Return a target's tools.

    Those of hosts that are not installed count only if there are no others.
    """
    names = sorted(policy.inventory.select(selector))
    defaults_count = () if is_name(selector) else defaults.NAMES
    return [name for name in names if policy.tools[name].is_real or name in defaults_count] or names


def _refuse_held(
    policy: Policy, state: State, selectors: Sequence[str], to: Source | None = None
) -> None:
    """Raise if a target has known tools, and none of them is in `state`."""
    held = not_in_state(policy, state, selectors)
    for selector in selectors if held else ():
        names = _meant(policy, selector)
        if names and all(name in held for name in names):
            name = selector if selector in names else names[0]
            if to and to.name in policy.rules.place.unlinked and held[name].source == TOP:
                raise ToolgateError(
                    f"{name} would stay off here, because git has no record of this folder as a"
                    f" worktree of {to.name}. If it is one, run `git worktree repair` in it."
                )
            refusal = _refusal_for(name, held[name], state, selector, to)
            raise ToolgateError(" ".join([str(refusal), *server_hints(policy, [selector])]))


def option_for(layer: Source | None) -> str:
    """Return the option that makes a command write to this layer, with a space before it."""
    if layer is None:
        return ""
    if layer.table == "projects":
        return " --project"
    return f" {'--host' if layer.table == 'hosts' else '--to-profile'} {quote(layer.name)}"


def _refusal_for(
    name: str, verdict: Verdict, wanted: State = "off", target: str = "", to: Source | None = None
) -> ToolgateError:
    """Return the error for a tool that a command can't change, with the reason and the fix."""
    source, fix = verdict.source, ""
    if verdict.key == "protected":
        whole = verdict.entry if target and not is_name(target) else name
        fix = f" Run `toolgate unprotect {quote(whole)}` first."
    elif wanted == "protected":
        fix = " A broad target does not overrule narrower rules. Name the tools one by one."
    elif verdict.key == "userDisabled" and source in (TOP, to):
        verb = "defer" if wanted == "demand" else "on"
        fix = f" Naming the tools works: `toolgate {verb} {quote(name)}{option_for(to)}`."
        if verdict.entry not in (name, ALL):
            whole = f"toolgate {verb} {quote(verdict.entry)}{option_for(to)}"
            fix += f" To take back the whole rule, run `{whole}`."
    elif source and source.table in ("projects", "hosts", "profiles") and verdict.entry:
        fix = f" Use{option_for(source)} to change it there."
    elif source:
        fix = " Change that with `toolgate edit`."
    others = (
        "" if is_name(target) else f"Nothing that {target} selects would be {STATE_WORDS[wanted]}. "
    )
    return ToolgateError(
        f"{others}{name} stays {STATE_WORDS[verdict.state]}, because {verdict.reason}.{fix}"
    )
