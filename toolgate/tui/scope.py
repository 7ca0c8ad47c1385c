"""What the menu is looking at: the tools of all hosts or of one, and how the rules hold there."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from toolgate.core.cost import Budget, budget
from toolgate.core.edits.change import Change
from toolgate.core.rules.layers import Rules
from toolgate.core.rules.policy import Policy
from toolgate.core.tools.tool import Tool
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.view import View, most_costs
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.store.catalogs import KnownTools


class MenuWorkspace(HostsWorkspace):
    """A workspace that caches each host's view, since views are the slowest part of a key press."""

    def look_again(self) -> None:
        super().look_again()
        self._latest: dict[str, View] = {}
        self._before: dict[str, View] = {}

    def known(self) -> KnownTools:
        self._latest, self._before = {}, {}
        return super().known()

    def take_in(self, change: Change) -> None:
        """Read the hosts again after a change, and keep the old views to compare with."""
        shown = self._latest
        self.look_again()  # a host may have been connected since the menu opened
        self._before = shown if change.written else {}

    def view(self, host: Snapshot, rules: Rules) -> View:
        name, rules = host.record, rules.for_host(host.name)
        if _is_under(self._before.get(name), rules):
            return self._before.pop(name)
        if not _is_under(self._latest.get(name), rules):
            self._latest[name] = super().view(host, rules)
        return self._latest[name]


def _is_under(view: View | None, rules: Rules) -> bool:
    if view is None:
        return False
    own = view.policy.rules
    return (own.config, own.place, own.error) == (rules.config, rules.place, rules.error)


class HostScope:
    """The tools and budgets of all hosts or of one. New rules or tools make a new one.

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
    def tabs(self) -> list[Snapshot | None]:
        """The hosts to choose from. None stands for all, and is left out if it adds nothing."""
        if len(self.found) != 1:
            return [*self.found, None]
        own = self._workspace.view(self.found[0], self.everything.rules).policy.tools
        has_more = not own.keys() >= set(self.everything.inventory.real)
        return [*self.found, None] if has_more or not self.host else [*self.found]

    @cached_property
    def budget(self) -> Budget:
        """What a program would send for all known tools. It is for where no host is found."""
        return budget(self.policy)

    @cached_property
    def sent(self) -> Mapping[str, int]:
        """What each tool adds to a request. Among several hosts, that is the most in any."""
        return most_costs(self.policy, self.views)

    def sent_under(self, rules: Rules) -> int:
        """Return the tokens of a request under other rules, in the host that would send most."""
        sent = [view.budget.sent for view in self._views(rules)]
        return max(sent) if sent else budget(self.policy.with_rules(rules)).sent

    def hosts_of(self, tool: Tool) -> str:
        """Name the hosts that have a tool. It is empty where the tab says that already."""
        if self.host or len(self.found) < 2:
            return ""
        return " ".join(view.host.name for view in self.views if view.has(tool.name))

    def has_gap(self, tools: Sequence[Tool]) -> bool:
        """Say whether a tool's state doesn't hold in the chosen host, or in any connected one."""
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
    """Say why a host that has this tool doesn't keep it in its state. Empty if it does."""
    tool = view.policy.tools.get(name)
    return view.gap(name, view.policy.state(name)) if tool and not tool.idle else ""
