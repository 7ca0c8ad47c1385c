"""opencode as a host."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from toolgate.core.rules.policy import Policy
from toolgate.hosts.extension.host import CapturedHost
from toolgate.hosts.files.documents import Document
from toolgate.hosts.opencode.install import OPENCODE, Plugin, config_folder
from toolgate.hosts.opencode.servers import OpencodeServers
from toolgate.hosts.opencode.table import TABLE
from toolgate.hosts.parts.gateway import Gateway, GiveBack
from toolgate.hosts.plans import Step
from toolgate.hosts.spec import Integration, Launch, PolicyIn

if TYPE_CHECKING:
    from toolgate.hosts.opencode.permissions import OpencodeRules
    from toolgate.hosts.opencode.trial import OpencodeLearner
    from toolgate.hosts.parts.transcripts import Transcripts


class Opencode(CapturedHost):
    """opencode. A plugin gates all of its tools."""

    name, title, table = OPENCODE, OPENCODE, TABLE

    def places(self) -> list[Path]:
        return [config_folder(), *OpencodeServers().user_files()]

    def transcripts(self) -> "Transcripts":
        from toolgate.hosts.opencode.transcripts import OpencodeTranscripts

        return OpencodeTranscripts()

    def make_integrations(self) -> list[Integration]:
        gateway = Gateway(OpencodeServers(), _server_rules)
        return [Plugin(), GiveBack(gateway, self.gate_holds), gateway]

    def make_learner(self, as_installed: bool = False) -> "OpencodeLearner":
        from toolgate.hosts.opencode.trial import OpencodeLearner

        return OpencodeLearner(self.program, as_installed=as_installed)

    def launch(self, arguments: Sequence[str], policy_in: PolicyIn) -> Launch:
        from toolgate.hosts.opencode.run import launch

        return launch(list(arguments))

    def prepare(self, policy: Policy, dry_run: bool) -> list[Step]:
        Document.read(OpencodeServers().file())  # a broken one stops `connect` before any change
        return super().prepare(policy, dry_run)


def _server_rules() -> "type[OpencodeRules]":
    from toolgate.hosts.opencode.permissions import OpencodeRules

    return OpencodeRules
