"""How rules that a program gives in code differ from those in the user's file."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from toolgate.core.rules import defaults
from toolgate.core.rules.layers import TOP, Rules
from toolgate.core.rules.lifts import still_off
from toolgate.core.rules.policy import Policy, Verdict, admits
from toolgate.core.rules.selectors import ALL, Entries, category_of, selector_of
from toolgate.core.tools.tool import CONNECTOR, Tool

# These say nothing about which tools a program has, so they may well match none.
_GENERAL = {ALL, "@*", *(f"@{name}" for name in (*defaults.COMPUTED, defaults.NEW))}


class CodePolicy(Policy):
    """A policy in which a name, glob or category outranks the floor and the default protections.

    Those keep a user from breaking a host by accident. A program that names `bash` means it.
    """

    def __init__(self, rules: Rules, tools: Iterable[Tool], described: Mapping[str, str]) -> None:
        self._own = list(tools), described
        super().__init__(rules, self._own[0], described)
        spared = {name for name in self.tools if self.state(name) == "protected"}
        spared -= self.inventory.decide(rules.config.protected or ()).keys()
        if spared:
            self.verdicts |= {name: each for name, each in self._named() if name in spared}

    def with_tools(self, more: Iterable[Tool]) -> "CodePolicy":
        tools, described = self._own
        return CodePolicy(self.rules, [*tools, *more], described)

    def _named(self) -> Iterator[tuple[str, Verdict]]:
        """Yield the verdicts of all entries but a bare `*`. Each overrules those before it."""

        def without_star(entries: Entries | None) -> Entries:
            return tuple(entry for entry in entries or () if entry.strip() != ALL)

        for source, layer in self.rules.layers.items():
            if layer.disabled is not defaults.DISABLED:
                for name, entry in self.inventory.decide(without_star(layer.disabled)).items():
                    yield name, Verdict("demand", "disabled", entry, source)
            for name in self.inventory.decide(map(self.inventory.qualify, layer.pinned or ())):
                yield name, self.verdicts[name]
        for source, layer in self.rules.layers.items():
            for name, tool in self.tools.items():
                if tool.kind != "always" and admits(layer.category_scope.exclude, tool.category):
                    yield name, Verdict("off", "toolCategories", source=source)
            lifting = self.rules.layers.values() if source == TOP else ()
            off = still_off(without_star(layer.user_disabled), lifting, self.inventory)
            for name, entry in off.items():
                yield name, Verdict("off", "userDisabled", entry, source)


def unmatched_entries(policy: Policy) -> Iterator[tuple[str, str]]:
    """Yield the keyword and the entry of each rule in force that selects none of the tools."""
    inventory = policy.inventory
    spellings: dict[str, Callable[[str], str]] = {
        "pinned": inventory.qualify,
        "tool_categories": lambda entry: f"@{category_of(entry)}",
        "identities": lambda entry: f"@{CONNECTOR}{category_of(entry).removeprefix(CONNECTOR)}",
    }
    for keyword, entries in _lists(policy.rules):
        for entry in entries or ():
            selector = selector_of(spellings.get(keyword, str)(entry))
            if selector not in _GENERAL and not inventory.select(selector):
                yield keyword, entry


def _lists(rules: Rules) -> Iterator[tuple[str, Entries | None]]:
    yield "protected", rules.config.protected
    for layer in rules.layers.values():
        scope = layer.category_scope
        yield "user_disabled", layer.user_disabled
        yield "user_enabled", layer.user_enabled
        yield "pinned", layer.pinned
        yield "identities", layer.identities
        yield "tool_categories", (*(scope.include or ()), *scope.exclude)
        if layer.disabled is not defaults.DISABLED:
            yield "disabled", layer.disabled
