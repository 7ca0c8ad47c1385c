"""The hosts that toolgate knows."""

from collections.abc import Sequence

from toolgate.core.errors import unknown
from toolgate.core.text import fold
from toolgate.hosts.claude.spec import Claude
from toolgate.hosts.codex.spec import Codex
from toolgate.hosts.gemini.spec import Gemini
from toolgate.hosts.opencode.spec import Opencode
from toolgate.hosts.pi.spec import Pi
from toolgate.hosts.spec import Host


def hosts() -> list[Host]:
    return [Pi(), Claude(), Codex(), Gemini(), Opencode()]


def named(word: str, known: Sequence[Host]) -> Host:
    """The host that a user means by a word."""
    for host in known:
        if fold(word).replace("-", " ") in (host.name, fold(host.title)):
            return host
    error = unknown("host", word, [host.name for host in known])
    error.args = (
        f"{error} toolgate connects {', '.join(host.name for host in known)}."
        " For any other, `toolgate connect --print` gives an entry to paste.",
    )
    raise error
