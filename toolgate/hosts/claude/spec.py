"""Claude Code as a host."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import SENT, Policy
from toolgate.hosts.claude.denials import Denials
from toolgate.hosts.claude.install import (
    CLAUDE,
    Mod,
    claude_folder,
    managed_files,
    settings_file,
    switched_off_by,
)
from toolgate.hosts.claude.servers import ClaudeServers
from toolgate.hosts.claude.table import SEARCH, SEARCH_VARIABLE, TABLE, allows_search
from toolgate.hosts.extension.host import CapturedHost
from toolgate.hosts.files.documents import Document, settings_in
from toolgate.hosts.files.values import at, list_at
from toolgate.hosts.parts.gateway import Gateway, GiveBack
from toolgate.hosts.plans import Step
from toolgate.hosts.spec import Integration, Launch, PolicyIn

if TYPE_CHECKING:
    from toolgate.hosts.claude.server_rules import ClaudeRules
    from toolgate.hosts.claude.trial import ClaudeLearner
    from toolgate.hosts.parts.transcripts import Transcripts

FIRST_WITH_MODS = (2, 1, 287)
_WORKFLOW_GUIDE_TOKENS = 3_900


class Claude(CapturedHost):
    """Claude Code. A mod gates all of its tools, and its deny list holds if the mod is skipped."""

    name, title, table = CLAUDE, ClaudeServers.title, TABLE

    def places(self) -> list[Path]:
        return [ClaudeServers().file(), claude_folder()]

    def transcripts(self) -> "Transcripts":
        from toolgate.hosts.claude.transcripts import ClaudeTranscripts

        return ClaudeTranscripts()

    def make_integrations(self) -> list[Integration]:
        gateway = Gateway(ClaudeServers(), _server_rules)
        return [Mod(), Denials(), GiveBack(gateway, self.gate_holds), gateway]

    def make_learner(self, as_installed: bool = False) -> "ClaudeLearner":
        from toolgate.hosts.claude.trial import ClaudeLearner

        return ClaudeLearner(self.program, self.searches(), as_installed)

    def launch(self, arguments: Sequence[str], policy_in: PolicyIn) -> Launch:
        from toolgate.hosts.claude.run import launch

        return launch(list(arguments), policy_in)

    def searches(self) -> bool:
        settings = settings_in(settings_file())
        chosen = at(settings, "env", SEARCH_VARIABLE) or os.environ.get(SEARCH_VARIABLE, "")
        return allows_search(str(chosen)) and SEARCH not in list_at(settings, "permissions", "deny")

    def surcharge(self, policy: Policy) -> int:
        """Without Skill, Workflow's description holds the guide that a skill would have loaded."""
        both = all(not policy.tools[name].idle for name in ("Skill", "Workflow"))
        grows = both and policy.state("Skill") == "off" and policy.state("Workflow") in SENT
        return _WORKFLOW_GUIDE_TOKENS * grows

    def gate_holds(self) -> bool:
        return super().gate_holds() and not switched_off_by([settings_file(), *managed_files()])

    def prepare(self, policy: Policy, dry_run: bool) -> list[Step]:
        for path in (ClaudeServers().file(), settings_file()):
            Document.read(path)  # a broken one stops `connect` before it has changed anything
        version = self.make_learner().version() if self.program else ()
        if version and version < FIRST_WITH_MODS:
            have, need = (".".join(map(str, each)) for each in (version, FIRST_WITH_MODS))
            raise ToolgateError(
                f"Claude Code {have} is too old: toolgate needs mods, which came with {need}."
                " Nothing was changed. Run `claude update`, and try again."
            )
        return super().prepare(policy, dry_run)


def _server_rules() -> "type[ClaudeRules]":
    from toolgate.hosts.claude.server_rules import ClaudeRules

    return ClaudeRules
