"""One host as the rules leave it: its tools' states, what it sends, and what escapes the gate."""

from collections.abc import Callable
from functools import cached_property

from toolgate.core.cost import Budget, Effect, budget, costs, share
from toolgate.core.rules.policy import Policy, State
from toolgate.core.tools.tool import Tool
from toolgate.hosts.spec import Host


class View:
    """One host under the rules: what it sends, and which states it enforces.

    `policy` holds only this host's tools, under the rules that apply to this host.
    """

    def __init__(self, host: Host, policy: Policy) -> None:
        self.host, self.policy = host, policy
        self.working = host.working()

    def once_connected(self, policy: Policy) -> "View":
        """The host under `policy`, as it is gated now or would be after `connect`."""
        view = View(self.host, policy)
        if not view.working:
            view.working = self.host.integrations
            view._effects = [*view._effects, *(each.promises for each in view.working)]
        return view

    @cached_property
    def costs(self) -> dict[str, int]:
        """What each tool adds to a request."""
        return costs(self.policy, self.effect, self._searches, self.host.weigh)

    def effect(self, tool: Tool) -> Effect:
        effect = Effect.NONE
        for effect_on in self._effects:
            if (more := effect_on(tool)) is Effect.ALL:
                return more  # the usual case, and this is asked for every tool
            effect |= more
        return effect

    def why_unsent(self, name: str) -> str:
        """Why the host does not send a tool even if it is on. Empty if it does, or may."""
        tool = self.policy.tools[name]
        return self.host.why_idle(tool) if tool.idle and tool.is_real else ""

    @cached_property
    def _effects(self) -> list[Callable[[Tool], Effect]]:
        return [integration.effects(self.policy) for integration in self.working]

    @cached_property
    def _searches(self) -> bool:
        return self.host.searches()  # this may read a file, and `is_sent` asks for every tool

    @cached_property
    def budget(self) -> Budget:
        tokens = budget(self.policy, self.effect, self._searches, weigh=self.host.weigh)
        added = self.host.surcharge(self.policy) if self.working else 0
        return Budget(tokens.sent + added, tokens.everything)

    def is_sent(self, name: str) -> bool:
        """Whether a request holds a tool's definition or its name."""
        tool = self.policy.tools[name]
        state, can = self.policy.state(name), self.effect(tool)
        return bool(share(tool, state, can, self._searches, self.host.weigh))

    def gap(self, name: str, state: State) -> str:
        """Why the host does not keep a tool in this state. Empty if it does."""
        needed = {"off": Effect.REFUSES | Effect.HIDES, "demand": Effect.DEFERS}.get(state)
        tool = self.policy.tools[name]
        if state != "off" and (why := max((e.overrules(tool) for e in self.working), default="")):
            return why
        if needed is None or self.effect(tool) & needed:
            return ""
        if self.working and (limit := self.host.limit(tool, state)):
            return limit
        reconnect = f"it needs `toolgate connect {self.host.name}` again"
        return self.faults[0] if self.faults else reconnect

    def unenforced(self) -> dict[str, str]:
        """The tools that are off and can run all the same, each with the reason."""
        tools, verdicts = self.policy.tools, self.policy.verdicts
        off = (name for name, verdict in verdicts.items() if verdict.state == "off")
        return {n: why for n in off if _can_run(tools[n]) and (why := self.gap(n, "off"))}

    def gaps(self) -> dict[str, list[str]]:
        """The unenforced tools, grouped by reason. Each fault is listed, even if no tool is off."""
        gaps: dict[str, list[str]] = {why: [] for why in self.faults if self.host.connected()}
        for name, why in self.unenforced().items():
            gaps.setdefault(why, []).append(name)
        return gaps

    def remarks(self) -> list[str]:
        return self.host.remarks(self.policy) if self.working else []

    def is_behind(self) -> bool:
        installed = (each for each in self.host.integrations if each.installed())
        return any(each.is_behind(self.policy) for each in installed)

    @cached_property
    def faults(self) -> list[str]:
        """Why the host, or a part of it, is not gated at all."""
        installed = [each for each in self.host.integrations if each.installed()]
        if not installed:
            return ["it is not connected"]
        return [each.fault() for each in installed if each not in self.working]


def _can_run(tool: Tool) -> bool:
    """A server's tool that costs nothing may still be within reach of the host's search."""
    return not tool.idle or bool(tool.server and not tool.folders)


def total_budget(policy: Policy, views: list[View]) -> Budget:
    """The sum over hosts. Without any, what a program would send for all known tools."""
    if not views:
        return budget(policy)
    return Budget(sum(v.budget.sent for v in views), sum(v.budget.everything for v in views))
