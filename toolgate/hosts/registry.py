"""The hosts that toolgate knows."""

from collections.abc import Iterable

from toolgate.core.errors import unknown
from toolgate.core.text import fold
from toolgate.core.tools.tool import Tool
from toolgate.hosts.base import Host
from toolgate.hosts.claude import Claude
from toolgate.hosts.codex import Codex
from toolgate.hosts.gemini import Gemini
from toolgate.hosts.mcp_host import McpHost
from toolgate.hosts.opencode import Opencode
from toolgate.hosts.pi.host import Pi
from toolgate.store import catalogs


def hosts() -> list[Host]:
    return [Pi(), Claude(), Codex(), Gemini(), Opencode()]


def named(word: str) -> Host:
    """The host that a user means by a word."""
    known = hosts()
    for host in known:
        if fold(word).replace("-", " ") in (host.name, fold(host.title)):
            return host
    error = unknown("host", word, [host.name for host in known])
    error.args = (
        f"{error} toolgate connects {', '.join(host.name for host in known)}."
        " For any other, `toolgate connect --print` gives an entry to paste.",
    )
    raise error


def with_gateway() -> list[McpHost]:
    return [host for host in hosts() if isinstance(host, McpHost) and host.connected()]


def behind() -> list[Host]:
    """The hosts that need `connect` again to follow a change of the servers."""
    connected = with_gateway()
    if not connected:
        return []
    from toolgate.hosts.checkup import is_behind

    return [host for host in connected if is_behind(host)]


def enforcers() -> list[str]:
    """Where the gate is enforced, as far as can be told: a pasted entry leaves no trace."""
    connected = [host.name for host in hosts() if host.connected()]
    return connected + [catalogs.LIBRARY] * bool(catalogs.programs())


def unenforced(tools: Iterable[Tool]) -> list[str]:
    """The names of the tools that no connected host or program gates."""
    gates = [host for host in hosts() if host.connected()]
    in_programs = {tool.name for each in catalogs.programs() for tool in catalogs.host_tools(each)}
    return [
        tool.name
        for tool in tools
        if tool.name not in in_programs and not any(host.enforces(tool) for host in gates)
    ]
