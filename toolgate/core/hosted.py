"""The tools of servers that a host runs itself, outside the gateway."""

from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import safe_name
from toolgate.core.tools.naming import also_of, server_tool
from toolgate.core.tools.tool import Json, Tool


def hosted_tool(server: str, definition: Json, called: str, plugin: str = "") -> Tool:
    """A tool of a server that a host runs itself. Without a schema, only its name is known."""
    try:
        tool = server_tool(server, definition)
    except ToolgateError:  # the host takes it all the same, so it still needs a state
        tool = server_tool(server[:100], {"name": called[-100:]})
    if "inputSchema" not in definition:
        tool = replace(tool, parameters=None, tokens=None, unlisted=True)
    # In servers.toml the same server would have a name without dots and spaces.
    return also_of(replace(tool, called=(called,), package=plugin), [safe_name(server)])
