"""The one place that decides a tool's state."""

from collections.abc import Iterable, Mapping, Sequence, Set
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Literal

from msgspec import Struct

from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.config import Category, Config, Layer
from toolgate.core.rules.inventory import Inventory, is_among
from toolgate.core.rules.layers import TOP, Rules, Source, lifting_layers
from toolgate.core.rules.lifts import is_wholly_off, reaching, still_off
from toolgate.core.rules.selectors import Entries, category_of, holds, is_exception, selector_of
from toolgate.core.text import fold
from toolgate.core.tools.tool import CONNECTOR, Tool

State = Literal["protected", "on", "demand", "off"]
STATES: tuple[State, ...] = ("protected", "on", "demand", "off")
SENT: tuple[State, ...] = ("protected", "on")

_REASONS = {
    "default": "no rule matches it",
    "catalog": "that is the default for tools that you add",
    "deferred": "that is its agent's own default",
    "plumbing": "its agent can't work without it",
    "floor": "toolgate never takes away the tools that read, write, edit and run commands",
    "loader": "the model loads other tools with it",
    "exclude": "it is in its server's exclude list in servers.toml",
    "broken": "the rules can't be read",
    "toolCategories": "the setting toolCategories{where} leaves its category out",
    "identities": "the setting identities{where} leaves its server out",
    "disabled": "the rule {entry}{where} loads it on demand",
    "userDisabled": "the rule {entry}{where} switches it off",
    "pinned": "the rule {entry}{where} keeps it on",
    "protected": "the rule {entry} protects it",
}
_MEANINGS = {"@heavy": "large tools", "@writes": "tools that may write", "@new": "changed tools"}


class Verdict(Struct, frozen=True):
    """A tool's state, and the rule that decided it."""

    state: State
    key: str  # one of _REASONS, most of which are keys of the file
    entry: str = ""
    source: Source | None = None

    @property
    def reason(self) -> str:
        """Why the tool has its state, as a clause that can follow "because"."""
        meaning = _MEANINGS.get(selector_of(self.entry))
        return _REASONS[self.key].format(
            entry=f'"{self.entry}" ({meaning})' if meaning else f'"{self.entry}"',
            where="" if self.source in (None, TOP) else f" of {self.source}",
        )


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
        if inventory is None:
            categories = {name: Category(about) for name, about in self._described.items()}
            categories |= rules.config.categories
            inventory = Inventory(self._given, categories, rules.heavy_tokens)
        self.inventory = inventory
        self._listed_states: dict[tuple[str, ...], State] = {}
        self.tools = self.inventory.tools
        self.verdicts = _decide(rules, self.inventory)

    def state(self, name: str) -> State:
        return self.verdicts[name].state

    def states_of(self, entries: Sequence[Tool]) -> list[State]:
        """Return the states of skills or subagents, known or not. Asking again costs little."""
        states, keys = self._listed_states, [(each.name, *each.aliases) for each in entries]
        if new := {key: each for key, each in zip(keys, entries, strict=True) if key not in states}:
            # Only the names decide, so the known tools are not needed.
            alone = Policy(self.rules, new.values())
            states.update({key: alone.state(entry.name) for key, entry in new.items()})
        return [states[key] for key in keys]

    def is_lifted_elsewhere(self, name: str) -> bool:
        """Say whether a tool that is off here is lifted for this host by a project or profile."""
        return self.state(name) == "off" and name in self._liftable

    def is_server_off(self, *names: str, everywhere: bool = False) -> bool:
        """Say whether the rules' spelling switches off every tool that a server could ever have.

        `names` are the names by which rules know the server. With `everywhere`, a lift in any
        project or profile counts as an exception, as it must for a host's settings.
        """
        rules, known = self.rules, self.inventory
        spellings = [f"@{CONNECTOR}{fold(name)}" for name in names]
        # A category of the user's own can spare a tool in a way that its spelling doesn't show.
        if any(self.state(name) != "off" for each in spellings for name in known.select(each)):
            return False
        if rules.error or any(reaching(rules.protected, spellings, known)):
            return False
        lifting = self._lifting_anywhere() if everywhere else list(rules.layers.values())
        return any(
            _leaves_out_server(layer.identities, names)
            or is_wholly_off(
                spellings, layer.user_disabled or (), lifting if source == TOP else (), known
            )
            for source, layer in rules.layers.items()
        )

    def _lifting_anywhere(self) -> list[Layer]:
        """Return the layers with a lift that can apply to this host, in some folder or profile."""
        return [
            layer
            for source, layer in lifting_layers(self.rules.config).items()
            if source.table != "hosts" or source in self.rules.layers
        ]

    @cached_property
    def _liftable(self) -> Set[str]:
        """The tools that some layer lifts, and that nothing keeps off in all of this host."""
        rules, known, lifting = self.rules, self.inventory, self._lifting_anywhere()
        if rules.error or not lifting:
            return frozenset()
        offs = rules.config.user_disabled or ()
        lifted = known.decide(offs).keys() - still_off(offs, lifting, known).keys()
        for source, layer in rules.layers.items():
            if source.table in ("top", "hosts"):
                lifted.difference_update(*_out_of_scope(layer, known).values())
            if source.table == "hosts":
                lifted.difference_update(known.decide(layer.user_disabled or ()))
        return lifted.difference(known.excluded)

    def check(self) -> "Policy":
        """Raise if the rules could not be read."""
        if self.rules.error:
            raise ToolgateError(self.rules.error)
        return self

    def with_rules(self, rules: Rules) -> "Policy":
        """Return the same tools under other rules. The search index is kept where it can be."""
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
    verdicts = dict.fromkeys(tools, demand)
    verdicts |= dict.fromkeys(inventory.skills_and_agents, on)
    verdicts |= {tool.name: deferred if tool.deferred else on for tool in inventory.uncatalogued}

    def mark(names: Iterable[str], verdict: Verdict) -> None:
        verdicts.update(dict.fromkeys(names, verdict))

    def mark_held(held: Mapping[str, str], state: State, key: str, source: Source) -> None:
        shared = {entry: Verdict(state, key, entry, source) for entry in set(held.values())}
        verdicts.update(zip(held, map(shared.__getitem__, held.values()), strict=True))

    for source, layer in rules.layers.items():
        mark_held(inventory.decide(layer.disabled or ()), "demand", "disabled", source)
        pinned = map(inventory.qualify, layer.pinned or ())
        mark_held(inventory.decide(pinned), "on", "pinned", source)
    for source, layer in rules.layers.items():
        for key, names in _out_of_scope(layer, inventory).items():
            mark(names, Verdict("off", key, source=source))
        lifting = rules.layers.values() if source == TOP else ()
        off = still_off(layer.user_disabled or (), lifting, inventory)
        mark_held(off, "off", "userDisabled", source)

    protected = {
        name: entry
        for name, entry in inventory.decide(rules.protected).items()
        # The default names mean the host's own tools, not a catalog's that are called the same.
        if tools[name].kind != "catalog" or selector_of(entry) not in defaults.PROTECTED
    }
    mark_held(protected, "protected", "protected", TOP)
    mark(inventory.excluded, Verdict("off", "exclude"))
    if rules.error:
        mark(tools, Verdict("off", "broken"))
    for tool in inventory.uncatalogued:
        if key := fixed_by(tool):
            verdicts[tool.name] = Verdict("protected", key)
    return verdicts


def fixed_by(tool: Tool) -> str:
    """Return the key of the reason why no rule can take a tool away. It is empty if a rule can."""
    if tool.kind == "catalog":
        return ""
    if is_among(tool, defaults.FLOOR):
        return "floor"
    if tool.name in defaults.LOADERS:
        return "loader"
    return "plumbing" if tool.plumbing else ""


def _out_of_scope(layer: Layer, inventory: Inventory) -> dict[str, list[str]]:
    """Return the tools that a layer's scopes leave out, by the key that does it."""
    if layer.tool_categories is None and layer.identities is None:
        return {}
    scope = layer.category_scope
    by_category: dict[tuple[str, str, Entries], list[str]] = {}
    for tool in inventory.only_tools.values():
        if tool.kind != "always":
            key = tool.category.casefold(), tool.account, tool.server_aliases
            by_category.setdefault(key, []).append(tool.name)
    out: dict[str, list[str]] = {"identities": [], "toolCategories": []}
    for (category, account, aliases), names in by_category.items():
        if category.startswith(CONNECTOR):
            servers = category.removeprefix(CONNECTOR), *aliases
            labels = (fold(label) for each in servers for label in (each, f"{each}:{account}"))
            if not admits(layer.identities, *labels):
                out["identities"] += names
        elif not admits(scope.include, category) or admits(scope.exclude, category):
            out["toolCategories"] += names
    return out


def _leaves_out_server(identities: Entries | None, names: Iterable[str]) -> bool:
    """Say whether `identities` lets in neither a server nor any account that it could have."""
    listed = (
        category_of(e).removeprefix(CONNECTOR) for e in identities or () if not is_exception(e)
    )
    accounts = [each.partition(":")[2] or each for each in listed]
    servers = list(map(fold, names))
    return not admits(identities, *servers) and not any(
        admits(identities, *servers, *(f"{server}:{account}" for server in servers))
        for account in accounts
    )


def admits(entries: Entries | None, *labels: str) -> bool:
    """Say whether a scope's list lets in any of these names. An absent list lets in everything."""

    def matches(entry: str) -> bool:
        pattern = category_of(entry).removeprefix(CONNECTOR)
        return any(fnmatchcase(label, pattern) for label in labels)

    return entries is None or holds(entries, matches)
