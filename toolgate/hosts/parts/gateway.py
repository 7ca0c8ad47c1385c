"""The part that brings a host the servers of servers.toml, and runs those borrowed from it."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from toolgate.core.cost import Effect
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.core.servers import Server, is_twin
from toolgate.core.text import fold
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.files.documents import at
from toolgate.hosts.files.entries import Entry
from toolgate.hosts.files.gateway_line import (
    ENTRY,
    PROGRAM,
    command_line,
    is_from_connect,
    option,
    options,
    runs_gateway,
    with_option,
)
from toolgate.hosts.parts.environment import PROFILE
from toolgate.hosts.parts.script import has_script, python_fault
from toolgate.hosts.parts.servers import CannotRun, ServerFormat, is_disabled
from toolgate.hosts.snapshot import Snapshot, derived
from toolgate.hosts.spec import BorrowingChoice, Part, Wanted
from toolgate.store import paths

if TYPE_CHECKING:
    from toolgate.hosts.parts.permissions import Permissions

TWIN = "the host has a server of that name or definition already, under rules of its own"
_NOTE = (
    "toolgate's gateway runs this server, so it is off on a machine where toolgate is not"
    " connected. `toolgate off {server}` is now the way to stop it. To undo this, run `toolgate"
    " disconnect {host}`, or delete this setting."
)


def format_of(host: Snapshot) -> ServerFormat:
    assert host.spec.servers, "Only a host that runs servers has this part."
    return host.spec.servers


@derived
def held_gateways(host: Snapshot) -> dict[str, Json]:
    """Return the gateway's entries that `connect` has written, by their names."""
    return {e.keys[-1]: e.value for e in host.held("gateway") if is_from_connect(e.value)}


@derived
def running(host: Snapshot) -> list[Json]:
    """Return the entries that run the gateway here, those that the user has pasted included."""
    if not host.spec.servers:
        return []
    ours = held_gateways(host).values() if has_script(host) else ()
    pasted = filter(runs_gateway, host.spec.servers.entries(host).values())
    return [entry for entry in (*ours, *pasted) if not is_disabled(entry)]


@derived
def borrowed(host: Snapshot) -> list[str]:
    """Return the names of the servers that the host's files hand to the gateway."""
    held = host.held("borrowed")
    names = format_of(host).entries(host) if held else {}
    found = {format_of(host).borrowed_name(entry, names) for entry in held}
    return [name for name in names if name in found]


@derived
def served(host: Snapshot) -> set[str]:
    """Return the servers of servers.toml that the host gets."""
    with suppress(ToolgateError):  # `doctor` reports a broken file
        return set(reached(host, running(host)))
    return set()


def reached(host: Snapshot, gateways: Iterable[Json]) -> list[str]:
    """Return the servers of servers.toml that the host would get through these entries."""
    chosen = [option(each, "--server") for each in gateways]
    return [
        name
        for name, server in (host.stored_servers.items() if chosen else ())
        if server.is_offered_to(host.name)
        and name not in borrowed(host)
        and any(name in some or not some for some in chosen)
    ]


@derived
def shareable(host: Snapshot) -> list[str]:
    """Return the servers of servers.toml that the host may be offered.

    One that the host has itself is left out, because a copy would get round its rules for it.
    """
    entries = format_of(host).entries(host)
    names, own = set(map(fold, entries)), own_definitions(host)
    return [
        name
        for name, server in host.stored_servers.items()
        if server.is_offered_to(host.name)
        and fold(name) not in names
        and not any(is_twin(server, other) for other in own)
    ]


def names_profile(host: Snapshot) -> bool:
    """Say whether the user has written a profile's name into the gateway's variables."""
    given = (at(entry, "env", PROFILE) for entry in held_gateways(host).values())
    return any(value and "$" not in str(value) for value in given)


def twins(host: Snapshot) -> list[str]:
    offered = (n for n, server in host.stored_servers.items() if server.is_offered_to(host.name))
    return [name for name in offered if name not in shareable(host)]


def own_definitions(host: Snapshot, entries: Json | None = None) -> list[Server]:
    found = []
    for entry in (format_of(host).entries(host) if entries is None else entries).values():
        with suppress(CannotRun):
            found.append(format_of(host).read(entry if isinstance(entry, dict) else {}))
    return found


def permissions(host: Snapshot, running: bool = False) -> "Permissions":
    form = format_of(host)
    file = host.shared(form.file(host))
    return form.permissions(host, file.own, file.path, running)


@derived
def obstacle(host: Snapshot) -> str:
    """Say why the host can't have the gateway, if it can't."""
    form, rules = format_of(host), permissions(host)
    entry = form.entries(host).get(ENTRY)
    if entry is None or form.mode == "host" or not rules.is_other_server(entry):
        return rules.obstacle()
    where = paths.shown(form.file(host))
    if runs_gateway(entry):
        return (
            f"{where} has an entry for the gateway that `connect` did not write here. If it is"
            " from another machine, upgrade toolgate and connect there first; otherwise remove it"
        )
    return f'{where} has another server named "{ENTRY}"; rename it'


def wanted_gateway(
    host: Snapshot,
    choice: BorrowingChoice | None = None,
    previous: Mapping[str, Json] | None = None,
) -> Wanted:
    """Return the entries that the host needs for the servers that it is offered or lends.

    Without `choice`, the same servers stay borrowed. What the user has set in the `previous`
    entries of the gateway stays too.
    """
    form = format_of(host)
    previous = dict(previous or {}) | held_gateways(host)
    if form.mode == "host":
        gateways, wanted = _entry_for_each(host, previous), Wanted()
    else:
        gateways, wanted = _one_entry(host, choice, previous)
    if gateways and obstacle(host):
        return Wanted()
    entries = {path: list(each) for path, each in wanted.entries.items()}
    entries.setdefault(form.gateway_file(host), []).extend(
        Entry((form.key, name), entry, role="gateway") for name, entry in gateways.items()
    )
    return Wanted(wanted.files, entries)


def is_behind(host: Snapshot) -> bool:
    """Say whether the servers now call for other entries than `connect` wrote."""
    with suppress(ToolgateError):  # `doctor` reports a broken file
        wanted = wanted_gateway(host).entries.values() if host.spec.servers else ()
        gateways = {
            e.keys[-1]: e.value for each in wanted for e in each if is_from_connect(e.value)
        }
        return gateways != held_gateways(host)
    return False


def _entry_for_each(host: Snapshot, previous: dict[str, Json]) -> Json:
    """Give each server an entry under its own name, so that the host's rules can name its tools."""
    form, gateways = format_of(host), {}
    names = {server: name for name, e in previous.items() for server in option(e, "--server")[:1]}
    for server in shareable(host):
        name = names.get(server, server)
        entry = _launching(host, previous.get(name, {"type": "stdio"}), [server])
        if name not in form.entries(host):
            gateways[name] = form.passing(entry, [host.stored_servers[server]])
    return gateways


def _one_entry(
    host: Snapshot, choice: BorrowingChoice | None, previous: dict[str, Json]
) -> tuple[Json, Wanted]:
    form, stored = format_of(host), host.stored_servers
    entries, old = form.entries(host), next(iter(previous.values()), {})
    had = form.gateway_approval(host, old)
    choice = choice or BorrowingChoice(borrowed(host), had)
    # What the host runs without asking must not come to include a server that is added later.
    pinned = option(old, "--server")
    was_trusted = form.never_asks(had) or form.is_always_allowed(old)
    is_trusted = form.never_asks(choice.approval) or form.is_always_allowed(old)
    is_open = not is_trusted or (was_trusted and not pinned)
    allowed = [name for name in shareable(host) if is_open or name in pinned]
    if not (allowed or choice.borrowed):
        return {}, Wanted()
    names = [] if is_open and not twins(host) else [*choice.borrowed, *allowed]
    servers, (key, usual) = [stored[name] for name in allowed], form.timeout
    entry = _launching(host, old, names)
    for name in choice.borrowed:
        with suppress(CannotRun):
            servers.append(form.read(entries[name]))
            limit = entries[name].get(key)
            if isinstance(limit, int | float) and limit > entry.get(key, usual):
                entry[key] = limit
    entry, beside = form.approved(host, form.passing(entry, servers), choice.approval)
    wanted = Wanted(beside.files, dict(beside.entries))
    for name in choice.borrowed:
        path, switch = form.switch(host, name, _NOTE.format(server=name, host=host.name))
        wanted.entries[path] = [*wanted.entries.get(path, ()), switch]
    return {ENTRY: entry}, wanted


def _launching(host: Snapshot, entry: Json, servers: list[str]) -> Json:
    """Return an entry with today's command line. The user's own options and wrapper stay."""
    form, line = format_of(host), command_line(entry)
    start, words = form.gateway_start(host), options(entry)
    for flag in ("--folders", "--withhold"):  # the launcher and the entry itself say these
        words = with_option(words, flag, [])
    for flag, values in {"--mode": [form.mode], "--host": [host.name], "--server": servers}.items():
        words = with_option(words, flag, values)
    index = next((n for n, word in enumerate(line) if os.path.basename(word) == PROGRAM), 0)
    wrapper = line[: max(index - len(start) + 1, 0) if is_from_connect(entry) else index]
    return form.launching(entry, [*wrapper, *start, *words])


def _effects(host: Snapshot, policy: Policy) -> Callable[[Tool], Effect]:
    offered = served(host)
    borrowed_here = set(borrowed(host) if any(map(is_from_connect, running(host))) else ())
    can = Effect.REFUSES | Effect.HIDES if format_of(host).mode == "host" else Effect.ALL

    def effect(tool: Tool) -> Effect:
        is_behind = tool.server in (borrowed_here if tool.hosts else offered) and not tool.package
        return can if is_behind else Effect.NONE

    return effect


def _fault(host: Snapshot) -> str:
    if any(map(is_from_connect, running(host))):
        return python_fault(host)
    programs = (command_line(entry)[0] for entry in running(host))
    gone = next((each for each in programs if os.sep in each and not os.path.exists(each)), "")
    return gone and f"it starts {gone}, which is gone"


GATEWAY = Part(
    "the gateway",
    wants=lambda host, policy: Wanted(),  # only `connect` changes it, with `wanted_gateway`
    installed=lambda host: bool(running(host)),
    effects=_effects,
    fault=_fault,
    is_guard=True,
)
