"""The tools that no profile or project can switch on, kept in Claude Code's `permissions.deny`.

Claude Code skips a mod in some cases, and a cloned repository can cause one of them.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase

from msgspec.structs import replace

from toolgate.core.cost import Effect
from toolgate.core.rules import defaults
from toolgate.core.rules.inventory import as_glob
from toolgate.core.rules.layers import Place, Rules
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.selectors import is_exception, is_name, selector_of
from toolgate.core.text import starting_with
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.claude.config import settings_file
from toolgate.hosts.files.documents import list_at
from toolgate.hosts.files.entries import Entry
from toolgate.hosts.parts.script import has_script
from toolgate.hosts.parts.settings import switch, switched_off
from toolgate.hosts.snapshot import Snapshot, derived
from toolgate.hosts.spec import Part, Wanted
from toolgate.store import paths

DENY = ("permissions", "deny")

# Claude Code's only wildcard is the star, and its tools' names have only these characters.
_DENIABLE = re.compile(r"[\w*-]+", re.ASCII)

_Index = dict[str | None, set[str]]


def standing(rules: Rules) -> Rules:
    """Return the rules without any profile, since the mod can't give back what the list denies."""
    return Rules(replace(rules.config, profile=None), Place(host=rules.place.host))


def overrules(host: Snapshot, tool: Tool) -> str:
    if not any(_is_denied(name, _users_denials(host)) for name in _names(tool)):
        return ""
    return f"a rule in {paths.shown(settings_file(host))} that toolgate did not add denies it"


@derived
def _users_denials(host: Snapshot) -> _Index:
    return _denials_in(host.shared(settings_file(host)).own)


def _effects(host: Snapshot, policy: Policy) -> Callable[[Tool], Effect]:
    rules, denies = (
        _denials_in(host.shared(settings_file(host)).content),
        Effect.REFUSES | Effect.HIDES,
    )
    return lambda tool: denies if all(_is_denied(n, rules) for n in _names(tool)) else Effect.NONE


def _wants(host: Snapshot, policy: Policy) -> Wanted:
    """Deny a known tool by its name. Patterns also cover the tools that a server may add later."""
    patterns = dict(_patterns(policy.rules))
    if patterns:
        tools = (t for name, t in policy.tools.items() if t.hosts and policy.state(name) != "off")
        allowed = sorted(name for tool in tools for name in _names(tool) if "__" in name)
        for pattern in list(patterns):
            if any(fnmatchcase(name, pattern) for name in _may_match(pattern, allowed)):
                del patterns[pattern]
    denied = _index(patterns)
    off = {n: t for t in switched_off(policy) if t.hosts or t.group for n in _names(t)}
    names = (name for name in sorted(off) if not _is_denied(name, denied))
    entries = [switch(policy, [off[name].name], DENY, name, listed=True) for name in names]
    entries += [
        Entry(DENY, pattern, listed=True, tools=(glob,), rule=rule)
        for pattern, (glob, rule) in patterns.items()
    ]
    return Wanted(entries={settings_file(host): entries})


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


def _patterns(rules: Rules) -> Iterator[tuple[str, tuple[str, str]]]:
    """Give the deny patterns for the entries that switch tools off, each with its glob and entry.

    Claude Code's deny list has no exceptions. So an entry that has one gets no pattern, and its
    tools are denied by name.
    """
    protected = [e for e in rules.protected if not is_exception(e) and e not in defaults.PROTECTED]
    for layer in rules.layers.values():
        entries = layer.user_disabled or ()
        exceptions = [(at, entry) for at, entry in enumerate(entries) if is_exception(entry)]
        for at, entry in enumerate(entries):
            glob = None if is_exception(entry) else as_glob(entry.strip())
            if not (glob and _DENIABLE.fullmatch(glob) and ("*" in glob or "__" in glob)):
                continue
            spared = (*(each for later, each in exceptions if later > at), *protected)
            if any(_may_overlap(selector_of(each), glob.casefold()) for each in spared):
                continue
            # Claude Code minds the letter case, and servers write both delete_x and fileDelete.
            for spelled in (glob, glob.lower(), *[glob.title()] * glob.startswith("*")):
                yield f"mcp__{spelled}", (glob, entry.strip())
                if not spelled.startswith("*"):
                    yield f"mcp__plugin_*_{spelled}", (glob, entry.strip())


def _may_overlap(selector: str, glob: str) -> bool:
    """Whether a selector may hold a server's tool that the glob holds too."""
    if is_name(selector):
        return "__" in selector and fnmatchcase(selector, glob)
    other = as_glob(selector)
    if other is None:
        return selector.removeprefix("@") not in defaults.CATEGORIES
    one, two = (re.split(r"[*?[]", each)[0] for each in (glob, other))
    return one.startswith(two) or two.startswith(one)


DENIALS = Part("its settings", _wants, has_script, _effects)
