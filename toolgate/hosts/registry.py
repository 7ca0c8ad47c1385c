"""The hosts that toolgate knows."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from toolgate.core.errors import unknown
from toolgate.core.text import fold
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import HostSpec

NAMES = ("pi", "claude", "codex", "gemini", "opencode", "kilo")


def spec(name: str) -> HostSpec:
    found: HostSpec = import_module(f"toolgate.hosts.{name}.spec").SPEC
    return found


def snapshot(name: str, chosen: str | None = None, cwd: Path | None = None) -> Snapshot:
    """Look at a host's folder: the one that this shell uses, unless another is `chosen`."""
    host = Snapshot(spec(name), chosen, cwd)
    if host.connection or not host.found:
        return host
    from toolgate.hosts.earlier import with_earlier_entries_marked

    return with_earlier_entries_marked(host)


def calling_host(name: str, chosen: str) -> Snapshot:
    """Look at the host that has started this process. Two accounts may share one script."""
    host = Snapshot(spec(name))
    return host if host.connection else Snapshot(host.spec, chosen)


def hosts(cwd: Path | None = None) -> list[Snapshot]:
    return [snapshot(name, cwd=cwd) for name in NAMES]


def named(word: str, known: Sequence[Snapshot]) -> Snapshot:
    """Return the host that a user means by a word."""
    for host in known:
        if fold(word).replace("-", " ") in (host.name, fold(host.title)):
            return host
    error = unknown("host", word, NAMES)
    error.args = (
        f"{error} toolgate connects {', '.join(NAMES)}."
        " For any other, `toolgate connect --print` gives an entry to paste.",
    )
    raise error
