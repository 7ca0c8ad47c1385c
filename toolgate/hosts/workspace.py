"""The user's rules together with their hosts, as the commands and the menu work on them."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from toolgate.core.baseline import ToolChange
from toolgate.core.errors import ToolgateError
from toolgate.core.hosted import server_names
from toolgate.core.rules.config import Config
from toolgate.core.rules.layers import Place, Rules, Source
from toolgate.core.rules.policy import Policy
from toolgate.core.tools.built_in import tools_named_by_table
from toolgate.core.tools.tool import LIST_KINDS, Tool
from toolgate.hosts import reconcile, registry
from toolgate.hosts.evidence import is_enforced
from toolgate.hosts.parts import gateway
from toolgate.hosts.plans import Plan
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.view import View
from toolgate.store import baselines, catalogs, history, reports
from toolgate.store.config import decode_config, keep_rules, kept_rules, read_config
from toolgate.store.workspace import Workspace


class HostsWorkspace(Workspace):
    """The user's rules, together with the hosts on this machine.

    `policy` gives all hosts' tools under the rules outside any `[hosts]` table. `view` gives one
    host's tools under its own rules.
    """

    def __init__(self, profile: str | None = None, folder: Path | None = None) -> None:
        super().__init__(profile, folder)
        self._known = catalogs.KnownTools([])
        self._reported: dict[str, list[Tool]] = {}
        self._own: dict[tuple[str, Path], list[Tool]] = {}  # by each host's name and folder
        # The latest policies of each, with the servers of servers.toml that they hold.
        self._policies: dict[tuple[str, Path], tuple[set[str], list[Policy]]] = {}
        self._off_rules: set[str] = set()  # of all the rules that it has read
        self.look_again()

    def look_again(self) -> None:
        """Take new snapshots of the hosts."""
        self.hosts = registry.hosts(self.folder)

    @property
    def found(self) -> list[Snapshot]:
        return [host for host in self.hosts if host.found]

    @property
    def siblings(self) -> list[Snapshot]:
        """The connected folders of hosts beside those that this shell uses."""
        return [other for host in self.hosts for other in host.siblings]

    def known(self) -> catalogs.KnownTools:
        self._policies, self._own = {}, {}
        hosts = [*self.hosts, *self.siblings]
        self._reported = {host.record: catalogs.host_tools(host.record) for host in hosts}
        self._known = catalogs.known_tools(t for host in hosts for t in self._tools_of(host))
        return self._known

    def view(self, host: Snapshot, rules: Rules) -> View:
        """Return one host under `rules`, which come from a policy of this workspace."""
        return View(host, self._policy_of(host, rules.for_host(host.name)))

    def settings_policy(self, host: Snapshot, config: Config) -> Policy:
        """Return the policy that a host's settings follow."""
        rules = host.spec.settings_rules(Rules(config, Place(host=host.name)))
        return self._policy_of(host, rules).check()

    def policy_in(self, host: str | None) -> Policy:
        """Return the policy of the host that a user means by a word, or else that of all tools."""
        policy = self.policy()
        return policy if host is None else self.view(self.named(host), policy.rules).policy

    def named(self, word: str) -> Snapshot:
        return registry.named(word, self.hosts)

    def enforcers(self) -> list[str]:
        """Name the hosts that enforce the gate, as far as can be told.

        A pasted entry leaves no trace.
        """
        gated = [host.name for host in self.found if is_enforced(host)]
        return [*gated, catalogs.LIBRARY] if catalogs.programs() else gated

    def views(self, rules: Rules, word: str | None = None) -> list[View]:
        """Return the host that a user means by a word, or without one all that are found."""
        hosts = self.found if word is None else [self.named(word)]
        return [self.view(host, rules) for host in hosts]

    def catch_up(self, released: Sequence[str] = ()) -> dict[str, str]:
        """Bring every connected folder up to date. Give the reason for each host where that fails.

        `released` are the selectors of tools that the user has asked to have back.
        """
        failures = {}
        with history.locked():
            # Another command may have changed the rules since this one did.
            config = decode_config(data := read_config())
            if any(host.connections for host in self.hosts) or kept_rules():
                keep_rules(data)
            for host in (*self.found, *self.siblings):
                if host.other_rules or not (host.connection or host.held("switch")):
                    continue
                try:
                    now, _ = reconcile.carry_out(partial(self._plan, host, config, released))
                except ToolgateError as error:
                    failures[host.name] = str(error)
                else:
                    self.hosts = [now if each is host else each for each in self.hosts]
        if self.siblings:  # those snapshots belong to the hosts, and can't be replaced one by one
            self.look_again()
        return failures

    def waiting(self) -> list[ToolChange]:
        """Return the changes of tools that the user has not accepted yet.

        Ask for a policy first.
        """
        waiting = baselines.read_waiting().items()
        return [each for at, all_ in waiting for each in all_.values() if self._matters(at, each)]

    def changes(self, accept: bool = False) -> list[baselines.WaitingChange]:
        """Return the waiting changes with their accepted definitions.

        After `accept`, call `catch_up`.
        """
        return [each for each in baselines.waiting_changes(accept) if self._matters(*each[:2])]

    def _matters(self, origin: baselines.Origin, change: ToolChange) -> bool:
        """Say whether to show a change. Shipped tools never count, and a moved tool is not gone."""
        if origin.kind == "server":
            return True
        if any(host.name == origin.name and change.name in host.table for host in self.hosts):
            return False
        if change.kind == "added" and not change.server:  # a host may hide some of its own
            return any(t.name == change.name for each in self._reported.values() for t in each)
        return change.kind != "gone" or all(t.name != change.name for t in self._known.served)

    def _rules(self, config: Config, to: Source | None) -> Rules:
        self._off_rules |= reconcile.off_rules(config)
        return super()._rules(config, to)

    def _plan(
        self, host: Snapshot, config: Config, released: Sequence[str]
    ) -> tuple[Snapshot, Plan]:
        if not host.is_current():
            host = registry.snapshot(host.name, host.chosen, self.folder)
            self._own.pop((host.name, host.folder), None)
            self._policies.pop((host.name, host.folder), None)
        policy = self.settings_policy(host, config)
        # A pattern in one host may be named by way of another host's tools.
        known = (each.inventory for each in (policy, self._last) if each)
        tools = set(released).union(*(each.select(word) for each in known for word in released))
        intent = reconcile.Intent(self._off_rules, tools)
        return host, reconcile.plan(host, reconcile.catching_up(host, policy, intent))

    def _policy_of(self, host: Snapshot, rules: Rules) -> Policy:
        key, served = (host.name, host.folder), gateway.served(host)
        had, latest = self._policies.get(key, (served, []))
        latest = latest if had == served else []
        for policy in latest:
            known = policy.rules
            if (known.place, known.error, known.config) == (rules.place, rules.error, rules.config):
                return policy
        if latest:
            policy = latest[0].with_rules(rules)
        else:
            # A project's server may be named as one behind the gateway, which does not gate it.
            own = self._tools_of(host)
            direct = {tool.name for tool in own if not tool.idle}
            behind = (t for t in self._known.served if t.server in served and t.name not in direct)
            policy = Policy(rules, [*own, *behind], self._known.described)
        self._policies[key] = served, [policy, *latest[:2]]
        return policy

    def _tools_of(self, host: Snapshot) -> list[Tool]:
        """Return a host's tools. Those that it has only elsewhere are idle, and cost nothing."""
        if (key := (host.name, host.folder)) in self._own:
            return self._own[key]
        reported = self._reported[host.record]
        removed = _removed_servers(host, reported)
        tools = {tool.name: tool for tool in tools_named_by_table(host.table)}
        # There may be thousands of skills, most of which are right as they were saved.
        ready = [t for t in reported if t.kind in LIST_KINDS and t.hosts and not t.folders]
        tools |= {entry.name: entry for entry in ready}
        others = [t for t in reported if t.kind not in LIST_KINDS or t.name not in tools]
        for tool in host.spec.tools(host, others) if reported or host.found else ():
            idle = tool.idle or tool.server in removed or not reports.is_in(tool, self.folder)
            tools[tool.name] = replace(tool, hosts=(host.name,), idle=idle)
        named = [*tools.values(), *reconcile.tools_named_by_entries(host, tools.keys())]
        self._own[key] = baselines.marked(named, baselines.read_waiting(), host.name)
        return self._own[key]


def _removed_servers(host: Snapshot, reported: list[Tool]) -> set[str]:
    """Return the user's servers that are still on record, and no longer in the host's files."""
    if not (form := host.spec.servers) or host.spec.extension or host.broken_file:
        return set()  # an extension reports what is gone
    others = {tool.server for tool in reported if tool.package or tool.folders}
    servers = {tool.server for tool in reported if tool.server} - others
    own = {*form.entries(host), *host.spec.project_servers(host, host.cwd)} if servers else ()
    return servers.difference(*map(server_names, own))
