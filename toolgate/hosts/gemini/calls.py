"""The calls that Gemini CLI shows its hook."""

from toolgate.core.hosted import hosted_tool
from toolgate.core.tools.built_in import with_table
from toolgate.core.tools.tool import Tool
from toolgate.hosts.files.gateway_line import ENTRY
from toolgate.hosts.gemini.extension import called
from toolgate.hosts.gemini.table import TABLE
from toolgate.hosts.parts.calls import Calls
from toolgate.hosts.parts.hook_process import call_key


class GeminiCalls(Calls):
    """Works out which tool a call in Gemini CLI's hook means.

    Gemini CLI names the server of a call, and the server's own name for the tool.
    """

    def key(self, tool: Tool) -> str:
        return call_key(called(tool), tool.server)

    def tool(self, name: str, server: str, remote_name: str) -> Tool | None:
        if not server:
            return with_table(Tool(name), TABLE)
        return None if server == ENTRY else hosted_tool(server, {"name": remote_name}, name)
