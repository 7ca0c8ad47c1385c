"""The hosts that toolgate knows."""

from collections.abc import Iterable

from toolgate.core.tools import Tool
from toolgate.hosts.base import Host


def hosts() -> list[Host]:
    return []


def connected() -> list[Host]:
    return [host for host in hosts() if host.connected()]


def unenforced(tools: Iterable[Tool]) -> list[str]:
    """The names of the tools that no connected host gates."""
    gates = connected()
    return [tool.name for tool in tools if not any(host.enforces(tool) for host in gates)]
