"""The calls that Codex shows its hook."""

import re
from itertools import islice, product

from msgspec.structs import replace

from toolgate.core.hosted import hosted_tool
from toolgate.core.tools.naming import also_of
from toolgate.core.tools.tool import Tool
from toolgate.hosts.codex.config import (
    SERVERS,
    layered,
    plugin_servers,
    prefix,
    projects_here,
    sanitized,
    users_config,
)
from toolgate.hosts.files.documents import table_at
from toolgate.hosts.files.gateway_line import ENTRY
from toolgate.hosts.parts.calls import Calls
from toolgate.hosts.parts.hook_process import call_key

_NAMESPACE = re.compile(
    r"^(multi_agent_v1|collaboration|clock|goals|message_user|image_gen)(?=[a-z])"
)
_MAX_SPELLINGS = 256


class CodexCalls(Calls):
    """Works out which tool a call in Codex's hook means.

    Codex puts a built-in tool's namespace before its name, and turns dashes into underscores.
    """

    def key(self, tool: Tool) -> str:
        return call_key(
            prefix(tool.server) + sanitized(tool.remote_name) if tool.server else tool.name
        )

    def tool(self, name: str, server: str, remote_name: str) -> Tool | None:
        if not name.startswith("mcp__"):
            return Tool("web_search" if name == "webrun" else _NAMESPACE.sub("", name))
        config = layered(users_config(self.host), *projects_here(self.host).values())
        installed = plugin_servers(self.host, config)
        plugins = {name: key.partition("@")[0] for key, _, own in installed for name in own}
        owners = [n for n in (*table_at(config, SERVERS), *plugins) if name.startswith(prefix(n))]
        server = max(owners, key=len, default=name.split("__")[1])
        if server == ENTRY:
            return None
        definition = {"name": name.removeprefix(prefix(server))}
        return hosted_tool(server, definition, name, plugins.get(server, ""))

    def spellings(self, tool: Tool) -> Tool:
        first, *rest = tool.remote_name.split("_")
        mixed = islice(product("_-", repeat=len(rest)), _MAX_SPELLINGS)
        own = [
            first + "".join(mark + word for mark, word in zip(marks, rest, strict=True))
            for marks in (*mixed, "-" * len(rest), "." * len(rest))
        ]
        tool = also_of(tool, [*tool.server_aliases, tool.server.replace("_", "-")])
        names = (
            f"{server}__{each}" for server in (tool.server, *tool.server_aliases) for each in own
        )
        return replace(tool, aliases=(*tool.aliases, *names))
