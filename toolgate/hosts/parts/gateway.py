"""The gateway in a host's list of servers. What only `connect` needs is imported on first need."""

import os
from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from toolgate.core.cost import Effect
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.layers import every_entry
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.selectors import selector_of
from toolgate.core.servers import Server, endpoints, safe_name
from toolgate.core.text import fold
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.parts.servers import ServerList
from toolgate.hosts.plans import Plan, Step
from toolgate.hosts.spec import Host, Integration, Problem
from toolgate.hosts.takeover import launcher
from toolgate.hosts.takeover.host_file import HostFile
from toolgate.store.server_catalogs import save_catalog
from toolgate.store.servers import read_servers

if TYPE_CHECKING:
    from toolgate.hosts.parts.permissions import HostRules
    from toolgate.hosts.takeover.moves import Moves

# Imports the class that reads a host's other settings.
RulesClass = Callable[[], "type[HostRules[Any]]"]


class Gateway(Integration):
    """The gateway as an integration, which offers a host the servers of servers.toml.

    It also moves the host's own servers there, if that saves tokens.
    """

    label = "the gateway"

    def __init__(self, servers: ServerList, rules_class: RulesClass) -> None:
        self.servers, self.rules_class = servers, rules_class
        self._moves: Moves | None = None

    def installed(self) -> bool:
        return bool(self._running)

    def fault(self) -> str:
        programs = (launcher.command_line(entry)[0] for entry in self._running)
        gone = next((each for each in programs if os.sep in each and not os.path.exists(each)), "")
        return gone and f"it starts {gone}, which is gone"

    def effect(self, tool: Tool) -> Effect:
        if tool.hosts or tool.server not in self._reached:
            return Effect.NONE
        defers = self.servers.mode != "host"
        return Effect.ALL if defers else Effect.REFUSES | Effect.HIDES

    def promises(self, tool: Tool) -> Effect:
        is_users = bool(tool.server) and not (tool.folders or tool.package)
        return Effect.ALL if self.servers.moves and is_users else Effect.NONE

    def served(self) -> Set[str]:
        return self._reached

    def folders(self) -> dict[str, str]:
        return next(filter(None, map(launcher.pinned_folders, self._running)), {})

    def lacks_servers(self) -> bool:
        """Whether servers.toml now calls for other entries than `connect` wrote."""
        from toolgate.hosts.takeover.wiring import wired

        with suppress(ToolgateError):  # `doctor` reports a broken file
            entries = HostFile(self.servers).entries
            return wired(self.servers, entries, read_servers()) != entries
        return False

    def plan(self, policy: Policy) -> Plan:
        from toolgate.hosts.takeover.connecting import connection, obstacle, planned
        from toolgate.hosts.takeover.origins import adopted

        file = HostFile(self.servers)
        file.check_servers_file()
        rules = self.rules(file)
        if self.servers.moves and self._moves is None:
            if why := obstacle(file, rules, adopted(self.servers, read_servers())):
                own = (n for n, entry in file.entries.items() if not launcher.runs_gateway(entry))
                return Plan([Step("stay", name, reason=why) for name in own])
            self._moves = planned(file, rules, adopted(self.servers, read_servers()))
            file = HostFile(self.servers)  # listing takes a while, and the host may be running
        return connection(file, rules, self._moves)

    def revert(self) -> Plan:
        from toolgate.hosts.takeover.returning import Return

        file = HostFile(self.servers)
        return Return(file, self.rules(file)).of_all()

    def apply(self, plan: Plan) -> None:
        before = read_servers()
        super().apply(plan)
        after = read_servers()
        for endpoint in endpoints({n: server for n, server in before.items() if n not in after}):
            save_catalog(endpoint, None)
        if self._moves:
            self._moves.save_catalogs()

    def check(self, policy: Policy) -> list[Problem]:
        from toolgate.hosts.takeover.checkup import wiring_problems

        file = HostFile(self.servers)
        return wiring_problems(file, self.rules(file))

    def rules(self, file: HostFile) -> "HostRules[ServerList]":
        return self.rules_class()(self.servers, file.content, file.path)

    @cached_property
    def _running(self) -> list[Json]:
        return self.servers.running()

    @cached_property
    def _reached(self) -> set[str]:
        with suppress(ToolgateError):
            return set(self.servers.reached(self._running, read_servers()))
        return set()


def lacks_servers(host: Host) -> bool:
    """Whether a connected host needs `connect` again to follow a change of the servers."""
    gateways = (each for each in host.integrations if isinstance(each, Gateway))
    return host.connected() and any(each.lacks_servers() for each in gateways)


def note_removed(
    hosts: Sequence[Host], removed: Mapping[str, Server], undone: bool = False
) -> None:
    """Record that the user removed these servers, so that `disconnect` does not bring them back."""
    from toolgate.hosts.takeover import backups

    for host in (g.servers for each in hosts for g in each.integrations if isinstance(g, Gateway)):
        if names := [s.origins[host.origin] for s in removed.values() if host.origin in s.origins]:
            backups.note_removed(host, names, undone)


class GiveBack(Integration):
    """The integration that returns moved servers to a host which can now gate them in place.

    `gate_holds` says whether that gate is known to work. `wait` is the reason to give until then.
    """

    label = "the gateway"

    def __init__(self, gateway: Gateway, gate_holds: Callable[[], bool], wait: str = "") -> None:
        self._gateway, self._gate_holds = gateway, gate_holds
        self._wait = wait or f"the extension has not run yet. Start {gateway.servers.title}"

    def installed(self) -> bool:
        return False

    def effect(self, tool: Tool) -> Effect:
        return Effect.NONE

    def plan(self, policy: Policy) -> Plan:
        from toolgate.hosts.takeover.returning import Return

        host = self._gateway.servers
        selectors = {selector_of(entry) for entry in every_entry(policy.rules.config)}

        def keeps(name: str, server: Server) -> str:
            if not self._gate_holds():
                return f"{self._wait}, then connect it again"
            renamed = fold(name) != fold(safe_name(server.origins[host.origin]))
            if renamed and any(fold(name) in selector for selector in selectors):
                return f"rules know it as {name}, which {host.title} does not call it"
            return ""

        file = HostFile(host)
        return Return(file, self._gateway.rules(file)).of_some(keeps)

    def apply(self, plan: Plan) -> None:
        self._gateway.apply(plan)

    def revert(self) -> Plan:
        return Plan()

    def check(self, policy: Policy) -> list[Problem]:
        return []
