"""The hosts that toolgate knows."""

from collections.abc import Iterable

from toolgate.core.errors import unknown
from toolgate.core.text import fold
from toolgate.core.tools import Tool
from toolgate.hosts.base import Host


def hosts() -> list[Host]:
    from toolgate.hosts.pi.host import Pi

    return [Pi()]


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


def connected() -> list[Host]:
    return [host for host in hosts() if host.connected()]


def unenforced(tools: Iterable[Tool]) -> list[str]:
    """The names of the tools that no connected host gates."""
    gates = connected()
    return [tool.name for tool in tools if not any(host.enforces(tool) for host in gates)]
