"""Suggests changes of the rules from the recorded use of tools."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from typing import Literal

from msgspec import Struct

from toolgate.core.cost import Effect, budget, cost
from toolgate.core.edits.switches import STATE_OF_VERB, switch
from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.inventory import is_among
from toolgate.core.rules.layers import Source
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.targets import resolve_target
from toolgate.core.text import count
from toolgate.core.tools.skills import NOUNS, ListKind
from toolgate.core.tools.tool import Tool
from toolgate.core.usage import Usage

ENOUGH_SESSIONS = 5  # with fewer, "never" and "most" say little
FEW = 4  # suggestions that save tokens, for one host
_NAMED = 10  # the most skills or subagents that a command takes away by name
_WORTH_A_RULE = 300  # the tokens that shortening a list has to save

Verb = Literal["connect", "defer", "off", "on"]


class Suggestion(Struct, frozen=True):
    """One command worth running, and the evidence for it."""

    verb: Verb
    target: str  # a tool or a category; empty for `connect`
    tools: list[str]  # those that it moves
    tokens: int  # that it saves in each request, or that `on` adds
    evidence: str
    host: str | None = None  # None for the tools of a program or of an unnamed host
    more: tuple[str, ...] = ()  # further targets

    @property
    def command(self) -> str:
        if self.verb == "connect":
            return f"toolgate connect {self.host}"
        where = ["--host", self.host] if self.host else []
        dashed = self.target.startswith("-")
        words = [*where, "--", self.target] if dashed else [self.target, *self.more, *where]
        return shlex.join(["toolgate", self.verb, *words])


class Adviser:
    """Suggests changes for one host, or without one for the tools of programs and the gateway.

    It tries each command on the rules, so a suggestion works and saves what it says.
    It suggests nothing for the tools in `without`.
    """

    def __init__(
        self,
        policy: Policy,
        usage: Usage,
        effect: Callable[[Tool], Effect] = lambda _: Effect.ALL,
        sent_under: Callable[[Policy], int] = lambda policy: budget(policy).sent,
        without: Container[str] = (),
    ) -> None:
        self._policy, self._usage, self._effect = policy, usage, effect
        self._sent_under, self._sent = sent_under, sent_under(policy)
        self._host, self._without = policy.rules.place.host, without

    def suggestions(self) -> list[Suggestion]:
        """Return what to stop sending, the largest saving first, and then what to switch on."""
        tried = (self._tried(*each) for each in self._unwanted()[: 4 * FEW])
        savings = sorted((s for s in tried if s and s.tokens > 0), key=lambda s: -s.tokens)
        wanted = sorted(self._wanted(), key=lambda name: (-self._usage.of(name).calls, name))
        pins = (self._tried("on", name, [name]) for name in wanted[: FEW // 2])
        lists = [*self._for_list("skill"), *self._for_list("agent")]
        found = [*savings[:FEW], *lists, *filter(None, pins)]
        return sorted(found, key=lambda each: 1 if each.verb == "on" else -each.tokens)

    def _for_list(self, kind: ListKind) -> list[Suggestion]:
        """Suggest to shorten a host's list, and then to keep the entries that are in use."""
        before, usage, every = self._policy, self._usage, f"{kind}:*"
        listed = [t for t in before.tools.values() if t.kind == kind and cost(t) and self._host]
        sent = [tool for tool in listed if before.state(tool.name) == "on"]
        # An entry that a rule has switched on is the user's own choice.
        kept = [t.name for t in sent if usage.of(t.name).calls or before.verdicts[t.name].entry]
        unused = sorted({tool.name for tool in sent}.difference(kept))
        if not (unused and self._host):
            return []
        verb: Verb = "defer" if Effect.DEFERS in self._effect(before.tools[unused[0]]) else "off"
        if verb == "off" and usage.observed < ENOUGH_SESSIONS:
            return []
        # A rule for all would change what an earlier rule has done to some.
        is_fresh = len(sent) == len(listed) and len(kept) < len(unused)
        targets, kept = ([every], sorted(kept)) if is_fresh else (unused[:_NAMED], [])
        layer = Source("hosts", self._host)
        try:
            after = before.with_config(switch(before, STATE_OF_VERB[verb], targets, layer))
            last = after.with_config(switch(after, "on", kept, layer)) if kept else after
        except ToolgateError:
            return []
        then, finally_ = self._sent_under(after), self._sent_under(last)
        if self._sent - finally_ < _WORTH_A_RULE:
            return []
        moved = sorted(t.name for t in sent if after.state(t.name) != "on")
        why = f"{count(len(unused), NOUNS[kind])} never used in {count(usage.observed, 'session')}"
        saving = Suggestion(
            verb, targets[0], moved, self._sent - then, why, self._host, tuple(targets[1:])
        )
        if not kept:
            return [saving]
        why = f"keeps the {NOUNS[kind]}s that you use"
        return [
            saving,
            Suggestion("on", kept[0], kept, finally_ - then, why, self._host, tuple(kept[1:])),
        ]

    def _chances(self, name: str) -> int:
        """Return the number of sessions in which a call of the tool would have been seen."""
        return self._usage.observed if self._host else self._usage.of(name).sent_in

    def _verb(self, tool: Tool) -> Verb | None:
        """Return the mildest command that stops sending a tool which is never called."""
        state, can = self._policy.state(tool.name), self._effect(tool)
        if not (cost(tool) and is_unused(tool, self._usage)):
            return None
        # In a host, an always-on tool is the way to other tools, which would be lost with it.
        if self._chances(tool.name) < ENOUGH_SESSIONS or (self._host and tool.kind == "always"):
            return None
        if Effect.DEFERS in can:
            return "defer" if state == "on" else None
        # Whether that makes the request smaller shows when the command is tried.
        return "off" if self._host and state in ("on", "demand") else None

    def _unwanted(self) -> list[tuple[Verb, str, list[str]]]:
        """Return each command with its target and tools, the costliest first."""
        tools = self._policy.inventory.only_tools
        by_category: defaultdict[tuple[Verb, str], list[str]] = defaultdict(list)
        for name, tool in tools.items():
            if name not in self._without and (verb := self._verb(tool)):
                by_category[verb, f"@{tool.category}"].append(name)
        found: list[tuple[Verb, str, list[str]]] = []
        for (verb, category), names in by_category.items():
            if len(names) > 1 and self._says_the_same(verb, category, names):
                found.append((verb, category, names))
            else:
                found += [(verb, name, [name]) for name in names]
        return sorted(found, key=lambda each: (-sum(cost(tools[n]) for n in each[2]), each[1]))

    def _says_the_same(self, verb: Verb, category: str, names: list[str]) -> bool:
        """Say whether a command for the category does the same as those for `names`."""
        policy = self._policy
        others = (policy.tools[n] for n in policy.inventory.select(category) - set(names))
        return category != f"@{defaults.OTHER}" and all(
            policy.state(tool.name) == STATE_OF_VERB[verb]
            or (tool.idle and policy.state(tool.name) == "on" and is_unused(tool, self._usage))
            for tool in others
        )

    def _wanted(self) -> Iterator[str]:
        """Return the tools on demand that most sessions need."""
        for name, use in self._usage.tools.items():
            tool = self._policy.inventory.only_tools.get(name)
            if not (tool and use.calls) or name in self._without:
                continue
            if self._policy.state(name) != "demand":
                continue
            needed_in, sessions = self._need(name)
            if needed_in * 2 > sessions >= ENOUGH_SESSIONS and Effect.DEFERS in self._effect(tool):
                yield name

    def _need(self, name: str) -> tuple[int, int]:
        use = self._usage.of(name)
        if self._host:
            return min(use.called_in, self._usage.observed), self._usage.observed
        return use.loaded_in, use.loadable_in

    def _tried(self, verb: Verb, target: str, names: list[str]) -> Suggestion | None:
        """Try a command on the rules. Gives None if it fails, or would take away a used tool."""
        before, state = self._policy, STATE_OF_VERB[verb]
        layer = Source("hosts", self._host) if self._host else None
        try:
            after = before.with_config(
                switch(before, state, [resolve_target(before, target)], layer)
            )
        except ToolgateError:
            return None
        moved = (name for name in before.tools if before.state(name) != after.state(name))
        # A tool's name may be the common name of others, too.
        if verb != "on" and any(self._usage.of(name).calls for name in moved):
            return None
        if any(after.state(name) != state for name in names):
            return None
        sent, then = self._sent, self._sent_under(after)
        evidence = self._evidence(verb, names)
        tokens = max(then - sent, 0) if verb == "on" else sent - then
        return Suggestion(verb, target, sorted(names), tokens, evidence, self._host)

    def _evidence(self, verb: Verb, names: list[str]) -> str:
        if verb == "on":
            needed_in, sessions = self._need(names[0])
            how = "called" if self._host else "loaded"
            return f"{how} in {needed_in:,} of {sessions:,} sessions"
        sessions = min(map(self._chances, names))
        several = f"{len(names):,} tools " if len(names) > 1 else ""
        if self._host:
            return f"{several}never called in {sessions:,} sessions"
        return f"{several}sent in {sessions:,} sessions, never called"


def is_unused(tool: Tool, usage: Usage) -> bool:
    """Say whether a tool was never called, and is not one that the host's prompt relies on."""
    return not usage.of(tool.name).calls and not is_among(tool, defaults.NEVER_HEAVY)
