"""Knowing a host's servers before `toolgate run` starts it, since settings go by exact names."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from zlib import crc32

import msgspec

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.core.tools.skills import ListKind
from toolgate.core.tools.tool import Json
from toolgate.hosts.parts.settings import is_server_off, switched_off
from toolgate.hosts.plans import Step
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import PolicyIn
from toolgate.store import catalogs, files, paths, reports

if TYPE_CHECKING:
    from toolgate.hosts.parts.listing import OwnServer

_LISTED_SECONDS = 86_400  # a server may gain tools under the same command
_FAILED_SECONDS = 600


class _Listed(msgspec.Struct, frozen=True):
    """When one set of servers was last listed, and the outcome."""

    at: float
    tools: list[str]
    failures: list[Step]

    def is_fresh(self, record: str) -> bool:
        seconds = _FAILED_SECONDS if self.failures else _LISTED_SECONDS
        known = {tool.name for tool in catalogs.host_tools(record)}
        return 0 <= time.time() - self.at < seconds and known.issuperset(self.tools)


def know_servers(
    record: str,
    folder: Path,
    entries: Sequence[Json],
    servers: "Callable[[], list[OwnServer]]",
    policy_in: PolicyIn,
) -> tuple[Policy, list[Step]]:
    """List and cache the `servers`, unless that was done lately for the same `entries`.

    One that is off is not started. Return the policy, and a step for each that could not be listed.
    """
    policy = policy_in(folder)
    off = {name for each in entries for name in each if is_server_off(policy, name)}
    entries = [{name: entry for name, entry in each.items() if name not in off} for each in entries]
    if not any(entries):
        return policy, []
    checksum = crc32(repr((str(folder), entries)).encode(errors="surrogateescape"))
    path = paths.cache_dir() / "run" / f"{record}-{checksum:08x}.json"
    try:
        listed: _Listed | None = files.read_json(path, _Listed)
    except ToolgateError:
        listed = None
    if not (listed and listed.is_fresh(record)):
        listed = _list(
            record, folder, [own for own in servers() if not is_server_off(policy, own.name)]
        )
        files.write(path, msgspec.json.encode(listed), durable=False)
        policy = policy_in(folder)
    return policy, listed.failures


def _list(record: str, folder: Path, servers: "list[OwnServer]") -> _Listed:
    from toolgate.hosts.parts.listing import failure_steps, list_servers

    listings = list_servers(servers)
    for in_project, where in ((False, Path(folder.anchor)), (True, folder)):
        if tools := [t for e in listings if e.own.in_project == in_project for t in e.tools]:
            reports.record(record, tools, folder=where)
    names = [tool.name for each in listings for tool in each.tools]
    return _Listed(time.time(), names, failure_steps(listings))


def left_listed(host: Snapshot, policy: Policy, kinds: Sequence[ListKind]) -> list[str]:
    """Return the skills or subagents that are off, and that the host's settings don't take away."""
    held = {name for entry in host.held("switch") for name in entry.tools}
    off = (each for kind in kinds for each in switched_off(policy, kind))
    return [each.name for each in off if not (each.idle or each.name in held)]
