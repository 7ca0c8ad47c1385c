"""A review of the rules: the tools in each state, and entries that may be mistakes."""

import shlex
from collections import Counter
from collections.abc import Iterable

from toolgate.core.rules import defaults
from toolgate.core.rules.layers import Source, lifting_layers
from toolgate.core.rules.policy import STATES, Policy, State
from toolgate.core.rules.selectors import selector_of
from toolgate.core.rules.targets import entries, plugin_patterns
from toolgate.core.text import some
from toolgate.core.tools.tool import CONNECTOR


def shown(policy: Policy) -> list[str]:
    """Return what a person may see: the `shown_tools`, the skills and the subagents."""
    return shown_tools(policy) + policy.inventory.skills_and_agents


def shown_tools(policy: Policy) -> list[str]:
    """Return the tools to list: those that exist here, or else the default names."""
    return policy.inventory.real or [name for name in defaults.NAMES if name in policy.tools]


def state_counts(policy: Policy) -> dict[State, int]:
    counted = Counter(map(policy.state, shown_tools(policy)))
    return {state: counted[state] for state in STATES}


def lifted_in(policy: Policy, name: str) -> list[Source]:
    """Return the layers that allow a tool although it is off elsewhere.

    For a tool that is off here, those are the other places in which it works.
    """
    is_off, rules = policy.state(name) == "off", policy.rules
    layers = lifting_layers(rules.config)
    if not layers or (is_off and not policy.is_lifted_elsewhere(name)):
        return []
    if name not in policy.inventory.decide(rules.config.user_disabled or ()):
        return []
    return [
        source
        for source, layer in layers.items()
        if (source in rules.layers) != is_off
        and not (is_off and source.table == "hosts")
        and name in policy.inventory.decide(layer.user_enabled or ())
    ]


def unmatched(policy: Policy) -> list[str]:
    """Return the user's own selectors in force that select no known tool, such as typos."""
    own = (each for each in _own_entries(policy) if selector_of(each) != f"@{defaults.NEW}")
    return [each for each in own if not policy.inventory.select(selector_of(each))]


def doubts(policy: Policy) -> list[str]:
    """Return a sentence on each way in which the rules may not say what was meant."""
    idle = unmatched(policy)
    found = [f"These rules match no known tool: {some(idle, 20)}."] if idle else []
    return found + server_hints(policy, _own_entries(policy))


def server_hints(policy: Policy, selectors: Iterable[str]) -> list[str]:
    """For selectors that name a server without its prefix, and so select at most built-in tools."""
    known = policy.inventory
    return [
        f"{selector} is not the server of that name. For that, write @{server}."
        for selector in dict.fromkeys(map(selector_of, selectors))
        if (server := CONNECTOR + selector.removeprefix("@")) in known.categories
        and not any(known.tools[name].is_added for name in known.select(selector))
    ]


def plugin_hints(policy: Policy, selectors: Iterable[str]) -> list[str]:
    """Say so where a plugin's tools go off, and its skills or subagents stay."""
    hints = []
    for plugin in (each[1:] for each in selectors if each.startswith("@")):
        select, patterns = policy.inventory.select, plugin_patterns(policy, plugin)
        staying = [p for p in patterns if any(policy.state(n) != "off" for n in select(p))]
        if staying:
            command = shlex.join(["toolgate", "off", *staying])
            hints.append(f"{plugin}'s skills and subagents stay, unless you run `{command}`.")
    return hints


def _own_entries(policy: Policy) -> dict[str, None]:
    """Return the entries in force that the user added, in the form in which they are matched."""
    given = {"disabled": defaults.DISABLED, "protected": defaults.PROTECTED}
    return dict.fromkeys(
        policy.inventory.qualify(entry) if key == "pinned" else entry
        for _, key, entry in entries(policy.rules)
        if entry not in given.get(key, ())
    )
