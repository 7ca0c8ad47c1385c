"""What a person or a model means by a word: a tool, a glob, a category or all."""

import shlex
from collections.abc import Callable, Iterator
from operator import attrgetter

from toolgate.core.errors import ToolgateError, unknown
from toolgate.core.rules import defaults
from toolgate.core.rules.layers import Rules, Source
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.selectors import ALL, category_of, is_exception, is_name, selector_of
from toolgate.core.text import fold
from toolgate.core.tools.tool import CONNECTOR, Tool


def resolve_target(policy: Policy, word: str, force: bool = False) -> str:
    """Return the selector for a word.

    With `force`, one that selects nothing known is taken as typed.
    """
    word = word.strip()
    if not word or is_exception(word) or not word.isprintable():
        raise ToolgateError(f"'{word}' is not a target. Name a tool, a glob, a category or all.")
    if fold(word) in ("all", ALL):
        return ALL
    if fold(word) in ("skill:*", "agent:*"):  # a host may have none yet
        return fold(word)
    meanings = meanings_of(policy, word)
    is_ruled = not meanings and any(selector_of(e) == fold(word) for *_, e in entries(policy.rules))
    if not (meanings or is_ruled):
        meanings = _skills_and_agents(policy, fold(word))
    if len(meanings) > 1:
        raise ToolgateError(f"'{word}' is ambiguous. Say which: {', '.join(meanings[:20])}")
    if meanings:
        return meanings[0]
    if force or is_ruled:
        return word
    if patterns := plugin_patterns(policy, word.removesuffix(":*")):
        raise ToolgateError(f"'{word}' is a plugin. Write {shlex.join(patterns)}.")
    # The tools of hosts that are not installed would be no help.
    tools = [tool for tool in policy.tools.values() if tool.is_real] or policy.tools.values()
    names = [name for tool in tools for name in (tool.name, tool.common) if name]
    raise unknown("target", word, [*names, *(f"@{c}" for c in policy.inventory.categories)])


def is_target(policy: Policy, word: str) -> bool:
    """Say whether a word stands for something known, even if it is ambiguous."""
    folded = fold(word)
    return folded == "all" or bool(meanings_of(policy, word) or _skills_and_agents(policy, folded))


def meanings_of(policy: Policy, word: str) -> list[str]:
    """Return the selectors that a word may stand for. Direct matches hide the less direct ones."""
    inventory, folded = policy.inventory, fold(word)

    bare = category_of(word)
    categories = [f"@{name}" for name in (bare, CONNECTOR + bare) if name in inventory.categories]
    if folded.startswith("@") and categories:
        return categories[:1]
    named = inventory.select(word)
    if not is_name(folded):
        return [word] if named else []
    # The tool's own spelling is what gets written; an alias may stand for several.
    own = [n for n in sorted(named) if folded in map(fold, (n, *policy.tools[n].called))]
    exact = [word if word in named or not own else own[0]] if named else []

    def having(selectors: list[str], wanted: Callable[[Tool], bool]) -> list[str]:
        return [
            selector
            for selector in selectors
            if selector.startswith(f"@{CONNECTOR}")
            or any(wanted(policy.tools[name]) for name in inventory.select(selector))
        ]

    def is_switchable(tool: Tool) -> bool:
        return tool.is_real and policy.state(tool.name) != "protected"

    # A name from the defaults or from a host's table gives way to what the user has added.
    is_added = attrgetter("is_added")
    if direct := having(exact, is_added) or having(categories, is_added):
        return direct
    if direct := having(exact, is_switchable) or (exact if folded in defaults.NAMES else []):
        return direct
    return inventory.by_short_name.get(folded) or exact or categories


def _skills_and_agents(policy: Policy, name: str) -> list[str]:
    """Return those that have this name after their kind, or else after their plugin's name too."""
    if not is_name(name):
        return []
    select = policy.inventory.select
    # One skill may have several names, so each kind counts once, as its host spells it.
    exact = [each for each in (f"agent:{name}", f"skill:{name}") if select(each)]
    if exact:
        return [next((n for n in select(each) if fold(n) == each), each) for each in exact]
    in_plugins = select(f"skill:*:{name}") | select(f"agent:*:{name}")
    return sorted(in_plugins)


def plugin_patterns(policy: Policy, plugin: str) -> list[str]:
    """Return the targets for the skills and the subagents that a plugin has."""
    patterns = (f"{kind}:{plugin}:*" for kind in ("skill", "agent"))
    return [each for each in patterns if is_name(plugin) and policy.inventory.select(each)]


def entries(rules: Rules) -> Iterator[tuple[Source, str, str]]:
    """Every selector in force, with its layer and key."""
    for source, layer in rules.layers.items():
        lists = {
            "disabled": layer.disabled,
            "userDisabled": layer.user_disabled,
            "userEnabled": layer.user_enabled,
            "pinned": layer.pinned,
            "protected": rules.protected if source.table == "top" else None,
        }
        for key, listed in lists.items():
            for entry in listed or ():
                yield source, key, entry
