"""The tools that no profile or project can switch on, kept in Claude Code's `permissions.deny`.

Claude Code skips a mod in some cases, and a cloned repository can cause one of them.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from toolgate.core.cost import Effect
from toolgate.core.rules import defaults
from toolgate.core.rules.config import Layer
from toolgate.core.rules.inventory import as_glob
from toolgate.core.rules.layers import TOP, Place, Rules, lifting_layers
from toolgate.core.rules.overlap import is_within
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.selectors import is_exception, is_name, selector_of
from toolgate.core.text import starting_with
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.claude.config import layers, settings_file
from toolgate.hosts.claude.managed import managed_layers, managed_switch
from toolgate.hosts.claude.overrides import override_effects, overrides
from toolgate.hosts.claude.table import ADVISOR, LOADER_PREFIX, NO_ADVISOR
from toolgate.hosts.claude.validity import mistake_in
from toolgate.hosts.files.documents import at, list_at
from toolgate.hosts.files.entries import Entry
from toolgate.hosts.guards import guard_of
from toolgate.hosts.parts.extension import is_on
from toolgate.hosts.parts.script import has_script
from toolgate.hosts.parts.settings import kept_off, switch
from toolgate.hosts.snapshot import Snapshot, derived
from toolgate.hosts.spec import Part, Wanted
from toolgate.store import paths

DENY = ("permissions", "deny")
_LOADERS = [LOADER_PREFIX + name for name in defaults.LOADERS]

# Claude Code's only wildcard is the star, and its tools' names have only these characters.
_DENIABLE = re.compile(r"[\w*-]+", re.ASCII)

_Index = dict[str | None, set[str]]


def settings_rules(rules: Rules) -> Rules:
    """Return the rules without any profile, since the mod can't give back what the list denies."""
    return Rules(replace(rules.config, profile=None), Place(host=rules.place.host))


def own_rule_against(host: Snapshot, tool: Tool) -> str:
    for path, rules in _users_denials(host).items():
        # A rule may also name a whole server.
        servers = [name.rpartition("__")[0] for name in _names(tool) if tool.server]
        if any(_is_denied(name, rules) for name in (*_names(tool), *servers)):
            return f"a rule in {paths.shown(path)} that toolgate did not add denies it"
    return ""


def denies_loader(host: Snapshot) -> bool:
    rules = _denials_in(host.shared(settings_file(host)).content)
    return any(_is_denied(name, rules) for name in (*_LOADERS, LOADER_PREFIX.rstrip("_")))


@derived
def _users_denials(host: Snapshot) -> dict[Path, _Index]:
    """Return the deny rules that hold in this folder, apart from toolgate's, by their file."""
    # In the home folder, one account's settings are the project's settings of another.
    users = {settings_file(each): each for each in (*host.siblings, host)}
    own = {
        path: users[path].shared(path).own if path in users else layer
        for path, layer in layers(host).items()
    }
    if managed_switch(host, "allowManagedPermissionRulesOnly"):
        own = managed_layers(host)
    return {path: rules for path, layer in own.items() if (rules := _denials_in(layer))}


def _effects(host: Snapshot, policy: Policy) -> Callable[[Tool], Effect]:
    settings = host.shared(settings_file(host)).content
    rules, denies = _denials_in(settings), Effect.REFUSES | Effect.HIDES | Effect.DROPS
    if is_on(str(at(settings, "env", NO_ADVISOR))):
        rules.setdefault(None, set()).add(ADVISOR)
    on_entries = cache(lambda: override_effects(host, policy))

    def effect(tool: Tool) -> Effect:
        if not tool.is_tool:
            return on_entries()(tool)
        return denies if all(_is_denied(n, rules) for n in _names(tool)) else Effect.NONE

    return effect


@derived
def _fault(host: Snapshot) -> str:
    if rule := managed_switch(host, "allowManagedPermissionRulesOnly"):
        return f"{rule} makes it ignore your deny list"
    file = host.shared(settings_file(host))
    mistake = "it can't be read" if file.error else mistake_in(file.document.data or b"")
    return mistake and f"it ignores {paths.shown(file.path)} with its deny list, because {mistake}"


def _wants(host: Snapshot, policy: Policy) -> Wanted:
    off = [tool for tool in kept_off(host, policy) if tool.hosts or tool.group]
    lifting = lifting_layers(policy.rules.config)
    is_guarded = bool(lifting and guard_of(host, policy)(Tool("")))
    elsewhere = [e for source, e in lifting.items() if is_guarded and source.table != "hosts"]
    entries = switches(policy, off, elsewhere) + overrides(host, policy)
    return Wanted(entries={settings_file(host): entries})


def switches(policy: Policy, off: list[Tool], elsewhere: Sequence[Layer] = ()) -> list[Entry]:
    """Deny these tools by name. Patterns also cover the tools that a server may add later.

    No pattern covers what the layers in force lift, nor what those `elsewhere` do.
    """
    patterns = dict(_patterns(policy, [*policy.rules.layers.values(), *elsewhere]))
    if patterns:
        kept = {tool.name for tool in off}
        tools = [tool for tool in policy.tools.values() if tool.hosts and tool.name not in kept]
        allowed = [name for tool in tools for name in _names(tool) if "__" in name]
        if any(policy.state(tool.name) == "demand" for tool in tools):
            allowed += _LOADERS
        allowed.sort()
        for pattern in list(patterns):
            if any(fnmatchcase(name, pattern) for name in _may_match(pattern, allowed)):
                del patterns[pattern]
    denied, named = _index(patterns), {name: tool for tool in off for name in _names(tool)}
    names = (name for name in sorted(named) if name != ADVISOR and not _is_denied(name, denied))
    entries = [switch(policy, [named[name].name], DENY, name, listed=True) for name in names]
    entries += [
        Entry(DENY, pattern, listed=True, tools=(glob,), rule=rule)
        for pattern, (glob, rule) in patterns.items()
    ]
    if ADVISOR in named:
        entries.append(switch(policy, [ADVISOR], ("env", NO_ADVISOR), "1"))
    return entries


def _names(tool: Tool) -> tuple[str, ...]:
    return tool.called or (f"mcp__{tool.name}" if tool.server else tool.name,)


def _denials_in(settings: Json) -> _Index:
    return _index(map(str, list_at(settings, *DENY)))


def _index(rules: Iterable[str]) -> _Index:
    """Group the rules by the text before their star, since there may be thousands of them."""
    index: _Index = {}
    for rule in rules:
        start, star, _ = rule.partition("*")
        index.setdefault(start if star else None, set()).add(rule)
    return index


def _is_denied(name: str, rules: _Index) -> bool:
    starred = (
        each for start, each in rules.items() if start is not None and name.startswith(start)
    )
    return name in rules.get(None, ()) or any(fnmatchcase(name, r) for s in starred for r in s)


def _may_match(pattern: str, ordered: list[str]) -> list[str]:
    return starting_with(pattern.partition("*")[0], ordered)


def _patterns(policy: Policy, lifting: list[Layer]) -> Iterator[tuple[str, tuple[str, str]]]:
    """Give the deny patterns for the entries that switch tools off, each with its glob and entry.

    Claude Code's deny list has no exceptions. So an entry that has one gets no pattern, and its
    tools are denied by name.
    """
    rules, known = policy.rules, policy.inventory
    lifts = [e for layer in lifting for e in layer.user_enabled or () if not is_exception(e)]
    protected = [e for e in rules.protected if not is_exception(e) and e not in defaults.PROTECTED]
    for source, layer in rules.layers.items():
        entries = layer.user_disabled or ()
        exceptions = [(n, entry) for n, entry in enumerate(entries) if is_exception(entry)]
        for n, entry in enumerate(entries):
            glob = None if is_exception(entry) else as_glob(entry.strip())
            if not (glob and _DENIABLE.fullmatch(glob) and ("*" in glob or "__" in glob)):
                continue
            reaching = (e for e in map(selector_of, lifts) if _may_overlap(e, glob.casefold()))
            if source == TOP and any(is_within(e, selector_of(entry), known) for e in reaching):
                continue
            spared = (*(each for later, each in exceptions if later > n), *protected)
            if any(_may_overlap(selector_of(each), glob.casefold()) for each in spared):
                continue
            # Claude Code minds the letter case, and servers write both delete_x and fileDelete.
            for spelled in (glob, glob.lower(), *([glob.title()] if glob.startswith("*") else [])):
                yield f"mcp__{spelled}", (glob, entry.strip())
                if not spelled.startswith("*"):
                    yield f"mcp__plugin_*_{spelled}", (glob, entry.strip())


def _may_overlap(selector: str, glob: str) -> bool:
    """Say whether a selector may hold a server's tool that the glob holds too."""
    if is_name(selector):
        return "__" in selector and fnmatchcase(selector, glob)
    other = as_glob(selector)
    if other is None:
        return selector.removeprefix("@") not in defaults.CATEGORIES
    one, two = (re.split(r"[*?[]", each)[0] for each in (glob, other))
    return one.startswith(two) or two.startswith(one)


DENIALS = Part("its settings", _wants, has_script, _effects, _fault)
