"""What the menu is looking at: the tools of all hosts or of one, and how the rules hold there."""

from collections.abc import Sequence
from functools import cached_property

from toolgate.core.cost import Budget
from toolgate.core.rules.layers import Rules
from toolgate.core.rules.policy import Policy
from toolgate.core.tools.tool import Tool
from toolgate.hosts.view import View, total_budget
from toolgate.hosts.workspace import HostsWorkspace


class Scope:
    """The tools and budgets of all hosts or of one. New rules or tools make a new Scope.

    `host` is the name of the chosen host, or empty for all. Until the hosts `are_surveyed`, their
    files are not read, so that the first paint doesn't wait for them.
    """

    def __init__(
        self, workspace: HostsWorkspace, everything: Policy, host: str, are_surveyed: bool
    ) -> None:
        self._workspace, self.everything = workspace, everything
        self.found = workspace.found
        self.host = next((each for each in self.found if each.name == host), None)
        self.hosts = [self.host] if self.host else self.found
        self.views = self._views(everything.rules) if are_surveyed or self.host else []
        self.policy = self.views[0].policy if self.host else everything

    @cached_property
    def budget(self) -> Budget:
        """One request of each host in view. Without any host, what a gated one would send."""
        return (
            total_budget(self.policy, self.views) if self.views or not self.found else Budget(0, 0)
        )

    def sent_under(self, rules: Rules) -> int:
        """What `budget.sent` would be under other rules."""
        return total_budget(self.policy.with_rules(rules), self._views(rules)).sent

    def has_gap(self, tools: Sequence[Tool]) -> bool:
        """Whether a tool's state doesn't hold in the chosen host, or else in a connected one."""
        for view in self._judged:
            # The gateway treats all tools of a server alike, so one for each state stands for them.
            verdicts = view.policy.verdicts
            samples = {
                (verdicts[t.name].state, t.server if t.server and not t.hosts else t.name): t.name
                for t in tools
                if t.name in verdicts
            }
            if any(gap_in(view, name) for name in samples.values()):
                return True
        return False

    @cached_property
    def _judged(self) -> list[View]:
        return [view for view in self.views if self.host or view.host.connected]

    def _views(self, rules: Rules) -> list[View]:
        return [self._workspace.view(host, rules) for host in self.hosts]


def gap_in(view: View, name: str) -> str:
    """Why a host that has this tool doesn't keep it in its state. Empty if it does."""
    tool = view.policy.tools.get(name)
    return view.gap(name, view.policy.state(name)) if tool and not tool.idle else ""
