"""The user's rules together with their hosts, as the commands and the menu work on them."""

from functools import partial
from pathlib import Path

from msgspec.structs import replace

from toolgate.core.baseline import ToolChange
from toolgate.core.edits.change import Change
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.layers import Rules
from toolgate.core.rules.policy import Policy
from toolgate.core.tools.built_in import stand_ins
from toolgate.core.tools.tool import Tool
from toolgate.hosts import registry
from toolgate.hosts.parts.gateway import note_removed
from toolgate.hosts.spec import Host
from toolgate.hosts.view import View
from toolgate.store import baselines, catalogs, reports
from toolgate.store.servers import read_servers
from toolgate.store.workspace import Workspace


class HostsWorkspace(Workspace):
    """The user's rules, together with the hosts on this machine.

    `policy` gives all hosts' tools under the rules outside any `[hosts]` table. `view` gives one
    host's tools under its own rules.
    """

    def __init__(self, profile: str | None = None, folder: Path | None = None) -> None:
        super().__init__(profile, folder)
        self._own: dict[str, list[Tool]] = {}
        self._known = catalogs.Known([])
        self._policies: dict[str, tuple[set[str], Policy]] = {}  # each with the servers in it
        self.look_again()

    def look_again(self) -> None:
        """Create the hosts anew, because each caches what it has read from its files."""
        self.hosts = registry.hosts()
        self.found = [host for host in self.hosts if host.found()]

    def known(self) -> catalogs.Known:
        self._policies = {}
        self._own = {host.name: self._tools_of(host) for host in self.hosts}
        self._known = catalogs.known_tools(tool for each in self._own.values() for tool in each)
        return self._known

    def undo(self, dry_run: bool = False) -> tuple[str, Change]:
        label, change = super().undo(dry_run)
        if not (dry_run or change.written):
            # A server that is back must again be among those that `disconnect` can recover.
            note_removed(self.hosts, read_servers(), undone=True)
        return label, change

    def view(self, host: Host, rules: Rules) -> View:
        """One host under `rules`, which come from a policy of this workspace."""
        rules = rules.for_host(host.name)
        served, last = host.served(), self._policies.get(host.name)
        if last and last[0] == served:
            return View(host, last[1].with_rules(rules))
        # A project's server may have the name of one behind the gateway, which does not gate it.
        own = self._own[host.name]
        direct = {tool.name for tool in own if not tool.idle}
        tools = own + [t for t in self._known.served if t.server in served and t.name not in direct]
        policy = Policy(rules, tools, self._known.described)
        self._policies[host.name] = served, policy
        return View(host, policy)

    def policy_in(self, host: str | None) -> Policy:
        """The policy of the host that a user means by a word, or without one that of all tools."""
        policy = self.policy()
        return policy if host is None else self.view(self.named(host), policy.rules).policy

    def named(self, word: str) -> Host:
        return registry.named(word, self.hosts)

    def enforcers(self) -> list[str]:
        """Where the gate is enforced, as far as can be told: a pasted entry leaves no trace."""
        gated = [host.name for host in self.found if host.working()]
        return gated + [catalogs.LIBRARY] * bool(catalogs.programs())

    def views(self, rules: Rules) -> list[View]:
        return [self.view(host, rules) for host in self.found]

    def catch_up(self, rules: Rules) -> dict[str, str]:
        """Bring the hosts' settings up to date. Gives the reason for each host where that fails."""
        failures = {}
        for host in self.found:
            for each in host.integrations:
                if each.follows_rules and each.installed():
                    policy = self.view(host, rules).policy
                    try:
                        each.carry_out(partial(each.plan, policy))
                    except ToolgateError as error:
                        failures[host.name] = str(error)
        return failures

    def waiting(self) -> list[ToolChange]:
        """The changes of tools that the user has not accepted yet. Ask for a policy first."""
        waiting = baselines.read_waiting().items()
        return [each for at, all_ in waiting for each in all_.values() if self._matters(at, each)]

    def changes(self, accept: bool = False) -> list[baselines.Entry]:
        """The waiting changes with their accepted definitions. After `accept`, call `catch_up`."""
        return [each for each in baselines.entries(accept) if self._matters(*each[:2])]

    def _matters(self, origin: baselines.Origin, change: ToolChange) -> bool:
        """Whether to show a change. Shipped tools never count, and a moved tool is not gone."""
        if origin.kind == "server":
            return True
        if any(host.name == origin.name and change.name in host.table for host in self.hosts):
            return False
        return change.kind != "gone" or all(t.name != change.name for t in self._known.served)

    def _tools_of(self, host: Host) -> list[Tool]:
        """A host's tools. Those that it has only in other folders are idle, and cost nothing."""
        reported = catalogs.host_tools(host.name)
        tools = {tool.name: tool for tool in stand_ins(host.table)}
        for tool in host.tools(reported) if reported or host in self.found else ():
            idle = tool.idle or not reports.is_in(tool, self.folder)
            tools[tool.name] = replace(tool, hosts=(host.name,), idle=idle)
        return baselines.marked(list(tools.values()), baselines.read_waiting(), host.name)
