"""The tools that no profile or project can switch on, kept in Claude Code's `permissions.deny`.

Claude Code skips a mod in some cases, and a cloned repository can cause one of them.
"""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache

from msgspec.structs import replace

from toolgate.core.cost import Effect
from toolgate.core.rules import defaults
from toolgate.core.rules.inventory import as_glob
from toolgate.core.rules.layers import Place, Rules
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.selectors import is_exception, is_name, selector_of
from toolgate.core.text import starting_with
from toolgate.core.tools.tool import Tool
from toolgate.hosts.claude.install import CLAUDE, settings_file
from toolgate.hosts.files.entries import Setting
from toolgate.hosts.files.values import list_at
from toolgate.hosts.parts.settings import HostSettings
from toolgate.store import paths

DENY = ("permissions", "deny")

# Claude Code's only wildcard is the star, and its tools' names have only these characters.
_DENIABLE = re.compile(r"[\w*-]+", re.ASCII)

_Index = dict[str | None, set[str]]


class Denials(HostSettings):
    """The entries that toolgate keeps in Claude Code's deny list.

    A known tool is denied by its name. Patterns also cover the tools that a server may add later.
    """

    def __init__(self) -> None:
        super().__init__(CLAUDE, settings_file())

    def effect(self, tool: Tool) -> Effect:
        rules = _index(tuple(map(str, list_at(self.content, *DENY))))
        denied = all(_is_denied(name, rules) for name in _names(tool))
        return Effect.REFUSES | Effect.HIDES if denied else Effect.NONE

    def overrules(self, tool: Tool) -> str:
        if not any(_is_denied(name, self._users_denials) for name in _names(tool)):
            return ""
        return f"a rule in {paths.shown(self.path)} that toolgate did not add denies it"

    @cached_property
    def _users_denials(self) -> _Index:
        return _index(tuple(map(str, list_at(self.users_own(), *DENY))))

    def wanted(self, policy: Policy) -> list[Setting]:
        config = replace(policy.rules.config, profile=None)
        policy = policy.with_rules(Rules(config, Place(host=CLAUDE)))
        names = {
            name: policy.state(tool.name) == "off"
            for tool in policy.tools.values()
            if tool.hosts or tool.group
            for name in _names(tool)
        }
        allowed = sorted(name for name, is_off in names.items() if not is_off and "__" in name)
        patterns = [
            pattern
            for pattern in dict.fromkeys(_patterns(policy.rules))
            if not any(fnmatchcase(n, pattern) for n in _may_match(pattern, allowed))
        ]
        denied = _index(tuple(patterns))
        off = sorted(n for n, is_off in names.items() if is_off and not _is_denied(n, denied))
        return [Setting(DENY, rule, listed=True) for rule in (*off, *patterns)]


def _names(tool: Tool) -> tuple[str, ...]:
    return tool.called or (f"mcp__{tool.name}" if tool.server else tool.name,)


@lru_cache(maxsize=4)
def _index(rules: tuple[str, ...]) -> _Index:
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


def _patterns(rules: Rules) -> Iterator[str]:
    """The deny patterns for the entries that switch tools off.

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
                yield f"mcp__{spelled}"
                if not spelled.startswith("*"):
                    yield f"mcp__plugin_*_{spelled}"


def _may_overlap(selector: str, glob: str) -> bool:
    """Whether a selector may hold a server's tool that the glob holds too."""
    if is_name(selector):
        return "__" in selector and fnmatchcase(selector, glob)
    other = as_glob(selector)
    if other is None:
        return selector.removeprefix("@") not in defaults.CATEGORIES
    one, two = (re.split(r"[*?[]", each)[0] for each in (glob, other))
    return one.startswith(two) or two.startswith(one)
