"""Codex as a host."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.policy import Policy, State
from toolgate.core.tools.built_in import Table
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.codex.config import SERVERS, codex_home, config_file
from toolgate.hosts.codex.hook import Hook
from toolgate.hosts.codex.names import sanitized
from toolgate.hosts.codex.servers import CodexServers
from toolgate.hosts.codex.switches import Switches, left_out
from toolgate.hosts.codex.table import RESOURCE_TOOLS, UNHOOKED, Family, family_of, table_for
from toolgate.hosts.files.values import table_at
from toolgate.hosts.parts.gateway import Gateway, GiveBack
from toolgate.hosts.parts.servers import is_disabled
from toolgate.hosts.plans import Step
from toolgate.hosts.settings.host import SettingsHost
from toolgate.hosts.spec import Integration, Launch, PolicyIn
from toolgate.store import catalogs

if TYPE_CHECKING:
    from toolgate.hosts.codex.permissions import CodexRules
    from toolgate.hosts.codex.trial import CodexLearner
    from toolgate.hosts.parts.transcripts import Transcripts

_RUNNER_TOKENS = 105  # of gate_read and gate_call, which come with the gateway's loader
_DIALECT_TOKENS = 20  # of the `$schema` that Codex strips from a server's tool


class Codex(SettingsHost):
    """Codex, which its settings and a hook gate.

    Its own models search for servers' tools. With any other model, its servers move behind the
    gateway.
    """

    name, title = CodexServers.name, CodexServers.title

    def __init__(self) -> None:
        self.switches = Switches()
        self.hook = Hook(self.switches)

    @cached_property
    def table(self) -> Table:  # type: ignore[override]
        return table_for(self._family, self._model)

    def places(self) -> list[Path]:
        return [config_file(), codex_home()]

    def server_list(self) -> CodexServers:
        servers = CodexServers()
        servers.moves = self._family == "plain"
        return servers

    def transcripts(self) -> "Transcripts":
        from toolgate.hosts.codex.transcripts import CodexTranscripts

        return CodexTranscripts()

    def make_integrations(self) -> list[Integration]:
        gateway = Gateway(self.server_list(), _server_rules)
        if gateway.servers.moves:
            return [self.hook, gateway, self.switches]
        wait = "Codex does not run toolgate's hook yet. Trust it in /hooks"
        give_back = GiveBack(gateway, lambda: self.hook in self.working(), wait)
        return [self.hook, give_back, gateway, self.switches]

    def make_learner(self) -> "CodexLearner":
        from toolgate.hosts.codex.trial import CodexLearner

        return CodexLearner(self.program, self.table, self.setup())

    def tools(self, reported: list[Tool]) -> list[Tool]:
        """All of its tools. A listed tool replaces the same one that the hook knew only by name."""
        searches = self._family != "plain"
        listed = {sanitized(t.name) for t in reported if t.server and not t.unlisted}
        served = [
            replace(tool, deferred=True) if searches else tool
            for tool in reported
            if tool.server and not (tool.unlisted and sanitized(tool.name) in listed)
        ]
        tools = {tool.name: tool for tool in self.built_in(reported)}
        idle = dict.fromkeys(left_out(self._own), True)
        if self._family != "code":
            entries = table_at(self._own, SERVERS)
            running = any(not is_disabled(table_at(entries, name)) for name in entries)
            idle |= dict.fromkeys(
                RESOURCE_TOOLS, not (running or any(not t.folders for t in served))
            )
        return [*(replace(t, idle=idle.get(name, t.idle)) for name, t in tools.items()), *served]

    def weigh(self, tool: Tool) -> int:
        tokens = tool.tokens or 0
        if tool.name in defaults.LOADERS:
            return tokens + _RUNNER_TOKENS
        if tool.server and self._family == "plain":
            return tokens - _DIALECT_TOKENS * ("$schema" in (tool.parameters or {}))
        return 0 if tool.server or tool.deferred else tokens

    def limit(self, tool: Tool, state: State) -> str:
        if state == "off" and tool.name in UNHOOKED:
            return "its settings leave that on here, and it runs no hook for it"
        return super().limit(tool, state)

    def remarks(self, policy: Policy) -> list[str]:
        return list(self.switches.remarks(policy))

    def prepare(self, policy: Policy, dry_run: bool) -> list[Step]:
        steps = super().prepare(policy, dry_run)
        if self._family == "plain" and self.switches.installed() and not dry_run:
            from toolgate.hosts.takeover.moves import Moves

            rules = _server_rules()(self.server_list(), self._own, config_file())
            moving = Moves(rules, table_at(self._own, SERVERS)).going
            self.switches.carry_out(lambda: self.switches.plan_without(moving, policy))
        return steps

    def launch(self, arguments: Sequence[str], policy_in: PolicyIn) -> Launch:
        from toolgate.hosts.codex.run import launch

        return launch(list(arguments), policy_in, self.hook, self.make_learner)

    def setup(self) -> str:
        return " ".join([self._model, *sorted(left_out(self._own))])

    @cached_property
    def _own(self) -> Json:
        try:
            return self.switches.users_own()
        except ToolgateError:
            return self.switches.content

    @cached_property
    def _model(self) -> str:
        return str(self._own.get("model", ""))

    @cached_property
    def _family(self) -> Family:
        sent = {tool.name for tool in self.learned(catalogs.host_tools(self.name))}
        if not sent:
            return family_of(self._model)
        return "code" if "exec" in sent else "search" if "tool_search" in sent else "plain"


def _server_rules() -> "type[CodexRules]":
    from toolgate.hosts.codex.permissions import CodexRules

    return CodexRules
