"""A host that its settings and a hook gate."""

from abc import abstractmethod

from toolgate.core.rules.policy import Policy, State
from toolgate.core.tools.built_in import tools_in_host
from toolgate.core.tools.tool import Tool
from toolgate.hosts.learning.host import HostWithLearner
from toolgate.hosts.parts.servers import ServerList
from toolgate.hosts.plans import Step
from toolgate.hosts.settings.standing import SETUP
from toolgate.hosts.takeover.host_file import HostFile


class SettingsHost(HostWithLearner):
    """A host that is gated by its own settings and a hook.

    Settings remove schemas when the host starts, and the hook refuses calls at any time.
    """

    @abstractmethod
    def server_list(self) -> ServerList: ...

    @abstractmethod
    def setup(self) -> str:
        """The model and the user's settings that decide which built-in tools a request holds."""

    def learned(self, reported: list[Tool]) -> list[Tool]:
        """The built-in tools that a trial run has seen with the present setup."""
        setup = self.setup()
        return [tool for tool in reported if tool.extra.get(SETUP) == setup]

    def built_in(self, reported: list[Tool]) -> list[Tool]:
        """The built-in tools. What was learned with another model or other settings is ignored."""
        learned = self.learned(reported)
        # A row without tokens may be a tool that the host has and does not send.
        unsent = [Tool(n, idle=True) for n, row in self.table.items() if row.tokens and learned]
        met = [tool for tool in reported if tool.folders and not tool.server]
        return tools_in_host(self.table, [*met, *unsent, *learned])

    def limit(self, tool: Tool, state: State) -> str:
        if state == "demand" and tool.hosts:
            return "it can't load that on demand, so it counts as on"
        return ""

    def prepare(self, policy: Policy, dry_run: bool) -> list[Step]:
        # A broken file stops `connect` before it has changed anything.
        HostFile(self.server_list()).check_servers_file()
        return []
