"""Gemini CLI as a host."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from toolgate.core.rules import defaults
from toolgate.core.tools.built_in import Table
from toolgate.core.tools.tool import Tool
from toolgate.hosts.gemini.config import chosen_model, extension_folder, settings_file
from toolgate.hosts.gemini.extension import Exclusions, Hook
from toolgate.hosts.gemini.servers import GeminiServers
from toolgate.hosts.gemini.table import EARLIER_TABLE, TABLE
from toolgate.hosts.parts.gateway import Gateway
from toolgate.hosts.settings.host import SettingsHost
from toolgate.hosts.spec import Integration, Launch, PolicyIn

if TYPE_CHECKING:
    from toolgate.hosts.gemini.permissions import GeminiRules
    from toolgate.hosts.gemini.trial import GeminiLearner
    from toolgate.hosts.parts.transcripts import Transcripts

_ADDED_TOKENS = 60  # of the parameter that Gemini CLI adds to each tool of a server


class Gemini(SettingsHost):
    """Gemini CLI. It has no tool search, so its user-level servers move behind the gateway."""

    name, title = GeminiServers.name, GeminiServers.title

    @cached_property
    def table(self) -> Table:  # type: ignore[override]
        return EARLIER_TABLE if "gemini-2" in self.setup() else TABLE

    def setup(self) -> str:
        return chosen_model()

    def tools(self, reported: list[Tool]) -> list[Tool]:
        return [*self.built_in(reported), *(tool for tool in reported if tool.server)]

    def places(self) -> list[Path]:
        return [settings_file(), extension_folder()]

    def server_list(self) -> GeminiServers:
        return GeminiServers()

    def transcripts(self) -> "Transcripts":
        from toolgate.hosts.gemini.transcripts import GeminiTranscripts

        return GeminiTranscripts()

    def make_integrations(self) -> list[Integration]:
        hook = Hook()
        return [hook, Exclusions(hook), Gateway(GeminiServers(), _server_rules)]

    def make_learner(self) -> "GeminiLearner":
        from toolgate.hosts.gemini.trial import GeminiLearner

        return GeminiLearner(self.program, self.table, self.setup())

    def weigh(self, tool: Tool) -> int:
        is_served = bool(tool.server) or tool.name in defaults.LOADERS
        return (tool.tokens or 0) + _ADDED_TOKENS * is_served

    def launch(self, arguments: Sequence[str], policy_in: PolicyIn) -> Launch:
        from toolgate.hosts.gemini.run import launch

        return launch(list(arguments), policy_in, self.make_learner)


def _server_rules() -> "type[GeminiRules]":
    from toolgate.hosts.gemini.permissions import GeminiRules

    return GeminiRules
