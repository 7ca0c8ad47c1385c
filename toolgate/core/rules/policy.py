"""The one place that decides a tool's state."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct

from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.config import Category, Config, Layer
from toolgate.core.rules.inventory import Inventory, is_among
from toolgate.core.rules.layers import TOP, Rules, Source
from toolgate.core.rules.selectors import Entries, category_of, holds, selector_of
from toolgate.core.text import fold
from toolgate.core.tools.tool import CONNECTOR, Tool

State = Literal["protected", "on", "demand", "off"]
STATES: tuple[State, ...] = ("protected", "on", "demand", "off")
SENT: tuple[State, ...] = ("protected", "on")

_REASONS = {
    "default": "no rule matches it",
    "catalog": "it is a catalog tool that is not pinned",
    "deferred": "its host loads it on demand unless it is pinned",
    "plumbing": "its host can't work without it",
    "floor": "it is part of the hard floor",
    "loader": "the model loads other tools with it",
    "exclude": "it is in its server's exclude list in servers.toml",
    "broken": "the rules can't be read",
    "toolCategories": "toolCategories of {source} leaves its category out",
    "identities": "identities of {source} leaves its connector out",
}


class Verdict(Struct, frozen=True):
    """A tool's state, and the rule that decided it."""

    state: State
    key: str  # a key of the file, or one of the other _REASONS
    entry: str = ""
    source: Source | None = None

    @property
    def reason(self) -> str:
        """Why the tool has its state, as a clause that can follow "because"."""
        if self.key in _REASONS:
            return _REASONS[self.key].format(source=self.source)
        return listed_in(self.entry, self.key, self.source or TOP)


def listed_in(entry: str, key: str, source: Source) -> str:
    """A clause that says where an entry stands in the rules file."""
    return f'"{entry}" is in the {key} list {"at" if source == TOP else "of"} {source}'


class Policy:
    """The state of every known tool under the rules. New rules or tools make a new Policy.

    `described` gives the descriptions of categories that are not in the rules file: those of
    servers and of the library.
    """

    def __init__(
        self,
        rules: Rules,
        tools: Iterable[Tool],
        described: Mapping[str, str] | None = None,
        inventory: Inventory | None = None,
    ) -> None:
        self.rules = rules
        self._given, self._described = list(tools), described or {}
        categories = {name: Category(about) for name, about in self._described.items()}
        self.inventory = inventory or Inventory(
            self._given, categories | rules.config.categories, rules.heavy_tokens
        )
        self.tools = self.inventory.tools
        self.verdicts = _decide(rules, self.inventory)

    def state(self, name: str) -> State:
        return self.verdicts[name].state

    def check(self) -> "Policy":
        """Raise if the rules could not be read."""
        if self.rules.error:
            raise ToolgateError(self.rules.error)
        return self

    def with_rules(self, rules: Rules) -> "Policy":
        """The same tools under other rules. The search index is kept where it can be."""
        same = (rules.config.categories, rules.heavy_tokens) == (
            self.rules.config.categories,
            self.rules.heavy_tokens,
        )
        return Policy(rules, self._given, self._described, self.inventory if same else None)

    def with_config(self, config: Config) -> "Policy":
        return self.with_rules(Rules(config, self.rules.place))

    def with_tools(self, more: Iterable[Tool]) -> "Policy":
        return Policy(self.rules, [*self._given, *more], self._described)


def _decide(rules: Rules, inventory: Inventory) -> dict[str, Verdict]:
    """Every tool's verdict. Each step overrules those before it."""
    tools = inventory.tools
    on, demand = Verdict("on", "default"), Verdict("demand", "catalog")
    deferred = Verdict("demand", "deferred")
    verdicts = {
        name: demand if tool.kind == "catalog" else deferred if tool.deferred else on
        for name, tool in tools.items()
    }

    def mark(names: Iterable[str], verdict: Verdict) -> None:
        verdicts.update(dict.fromkeys(names, verdict))

    def mark_held(held: Mapping[str, str], state: State, key: str, source: Source) -> None:
        shared = {entry: Verdict(state, key, entry, source) for entry in set(held.values())}
        verdicts.update({name: shared[entry] for name, entry in held.items()})

    for source, layer in rules.layers.items():
        mark_held(inventory.decide(layer.disabled or ()), "demand", "disabled", source)
        pinned = map(inventory.qualify, layer.pinned or ())
        mark_held(inventory.decide(pinned), "on", "pinned", source)
    for source, layer in rules.layers.items():
        for key, names in _out_of_scope(layer, tools.values()).items():
            mark(names, Verdict("off", key, source=source))
        mark_held(inventory.decide(layer.user_disabled or ()), "off", "userDisabled", source)

    protected = {
        name: entry
        for name, entry in inventory.decide(rules.protected).items()
        # The default names mean the host's own tools, not a catalog's that are called the same.
        if tools[name].kind != "catalog" or selector_of(entry) not in defaults.PROTECTED
    }
    mark_held(protected, "protected", "protected", TOP)
    mark((name for name, tool in tools.items() if tool.excluded), Verdict("off", "exclude"))
    if rules.error:
        mark(tools, Verdict("off", "broken"))
    for name, tool in tools.items():
        if key := fixed_by(tool):
            verdicts[name] = Verdict("protected", key)
    return verdicts


def fixed_by(tool: Tool) -> str:
    """The key of the reason why no rule can take a tool away. It is empty if a rule can."""
    if tool.kind == "catalog":
        return ""
    if is_among(tool, defaults.FLOOR):
        return "floor"
    return "loader" if tool.name in defaults.LOADERS else "plumbing" * tool.plumbing


def _out_of_scope(layer: Layer, tools: Iterable[Tool]) -> dict[str, list[str]]:
    """The tools that a layer's scopes leave out, by the key that does it."""
    if layer.tool_categories is None and layer.identities is None:
        return {}
    scope = layer.category_scope
    homes: dict[tuple[str, str, Entries], list[str]] = {}
    for tool in tools:
        if tool.kind != "always":
            key = tool.category.casefold(), tool.account, tool.server_aliases
            homes.setdefault(key, []).append(tool.name)
    out: dict[str, list[str]] = {"identities": [], "toolCategories": []}
    for (home, account, aliases), names in homes.items():
        if home.startswith(CONNECTOR):
            servers = home.removeprefix(CONNECTOR), *aliases
            labels = (fold(label) for each in servers for label in (each, f"{each}:{account}"))
            if not admits(layer.identities, *labels):
                out["identities"] += names
        elif not admits(scope.include, home) or admits(scope.exclude, home):
            out["toolCategories"] += names
    return out


def admits(entries: Entries | None, *labels: str) -> bool:
    """Whether a scope's list lets in any of these names. An absent list lets in everything."""

    def matches(entry: str) -> bool:
        pattern = category_of(entry).removeprefix(CONNECTOR)
        return any(fnmatchcase(label, pattern) for label in labels)

    return entries is None or holds(entries, matches)
