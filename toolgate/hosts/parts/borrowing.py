"""Borrowing a host's servers, so that the gateway can load their tools on demand.

A definition never leaves the host's file. `connect` chooses which servers the host switches off,
and the gateway reads them from that file at each start, under the rules of its session's folder.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from zlib import crc32

from msgspec.structs import replace

from toolgate.core.cost import Effect, budget
from toolgate.core.errors import ToolgateError
from toolgate.core.hosted import (
    Spell,
    hosted_tool,
    server_names,
    usual_name,
)
from toolgate.core.rules.policy import Policy
from toolgate.core.servers import Endpoint, Loan, Server
from toolgate.core.text import one_line, some
from toolgate.core.tools.naming import distinct, server_tool, shortened, with_server_aliases
from toolgate.core.tools.tool import Json, Tool
from toolgate.gateway.surface import name_limit
from toolgate.hosts.files.gateway_line import ENTRY, runs_gateway
from toolgate.hosts.parts.gateway import (
    borrowed,
    format_of,
    held_gateways,
    obstacle,
    own_definitions,
    permissions,
    shareable,
)
from toolgate.hosts.parts.permissions import Permissions
from toolgate.hosts.parts.servers import CannotRun
from toolgate.hosts.parts.settings import is_server_off
from toolgate.hosts.plans import Step
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import BorrowingChoice
from toolgate.store import paths
from toolgate.store.server_catalogs import save_catalog

if TYPE_CHECKING:
    from toolgate.hosts.parts.listing import Listing
    from toolgate.hosts.parts.trial import Trial


def loan(host: Snapshot) -> Loan:
    """Work out which borrowed servers the gateway may run in this folder, and why not the rest."""
    if not (names := borrowed(host)):
        return Loan(lender(host), defined=own_definitions(host), withheld=tuple(_withheld(host)))
    form, rules = format_of(host), permissions(host, running=True)
    entries, gateway = form.entries(host), next(iter(held_gateways(host).values()), {})
    approval, servers, left_out = form.gateway_approval(host, gateway), {}, {}

    def explain(what: str, reason: CannotRun) -> str:
        return (
            f"toolgate leaves out {what} here: {reason}. Run `toolgate connect {host.name}` in"
            f" this folder, and start {host.title} again."
        )

    for name in names:
        try:
            server = form.checked(entries[name])
            rules.check(name, server)
            _check_approval(host, entries[name], approval, may_ask_more=True)
            if form.passing(gateway, [server]) != form.passing(gateway, []):
                raise CannotRun("it uses a variable that toolgate is not given")
            servers[name] = server
        except CannotRun as reason:
            left_out[name] = explain(f"the server {name}", reason)

    def admit(name: str, tools: list[Tool]) -> tuple[list[Tool], dict[str, str]]:
        kept, reasons = [], {}
        for group in _sort_by_permission(host, rules, name, servers[name], tools):
            if isinstance(group, list):
                kept += group
            else:
                reasons[group[0].name] = explain(group[0].name, group[1])
        spell = host.spec.spell
        named = (replace(t, called=(usual_name(spell, name, t.remote_name),)) for t in kept)
        return [with_server_aliases(tool, server_names(name)) for tool in named], reasons

    def report(name: str, tools: list[Tool]) -> None:
        from toolgate.store import reports

        with suppress(ToolgateError):  # only a cache
            listed = (t for t in tools if not servers[name].excludes(t.remote_name))
            own = [_as_hosts_tool(name, tool, host.spec.spell) for tool in listed]
            reports.record(
                host.record, distinct(own), folder=Path(host.cwd.anchor), basis="definitions"
            )

    defined, withheld = own_definitions(host), tuple(_withheld(host))
    return Loan(lender(host), servers, defined, left_out, withheld, admit, report)


def choose(
    host: Snapshot, policy: Policy, listings: Sequence["Listing"], previous: Mapping[str, Json]
) -> tuple[BorrowingChoice, list[Step]]:
    """Decide which servers to borrow. `policy` is a `settings_policy` with their tools."""
    form, rules = format_of(host), permissions(host)
    entries = {
        name: entry
        for name, entry in form.entries(host).items()
        if not runs_gateway(entry) and (name != ENTRY or rules.is_other_server(entry))
    }
    had, listed = borrowed(host), {e.own.name: e for e in _users_listings(listings)}
    reasons: dict[str, str] = {}
    for name, entry in entries.items():
        try:
            _check(host, rules, name, entry, listed.get(name), name in had)
        except CannotRun as reason:
            reasons[name] = str(reason)
    savings = Counter[str]()
    for name, tool in policy.tools.items():
        # Only the gateway can send a tool in the one project or profile that lifts it.
        is_held_back = policy.state(name) == "demand" or policy.is_lifted_elsewhere(name)
        if tool.server in entries and _is_users(tool) and is_held_back:
            savings[tool.server] += tool.tokens or 0
    # A listing that fails never gives a server back.
    unlisted = [n for n in had if n not in reasons and (n not in listed or listed[n].found.error)]
    # Nor does switching it off, so that it is as it was once it is on again.
    staying = {*unlisted, *(name for name in had if is_server_off(policy, name))} - reasons.keys()
    for name in entries.keys() - reasons.keys() - savings.keys() - staying:
        reasons[name] = "none of its tools is on demand"

    old = next(iter((dict(previous) | held_gateways(host)).values()), None)
    able = {name: entry for name, entry in entries.items() if name not in reasons}
    approval = _common_approval(host, able, savings, old)
    for name, entry in able.items():
        try:
            _check_approval(host, entry, approval)
            is_new = name not in had
            if is_new and form.is_always_allowed(old or {}) and not form.never_asks(approval):
                raise CannotRun("the host asks before its tools, and always allows the gateway's")
        except CannotRun as reason:
            reasons[name] = str(reason)
    names = [name for name in entries if name not in reasons]
    if staying.isdisjoint(names) and _sent(host, policy, names) >= _sent(host, policy, []):
        reasons |= dict.fromkeys(
            names, "its tools are so small that loading them on demand would save nothing"
        )
        names = []

    new = (name for name in names if name not in had)
    steps = [Step("borrow", name, tools=len(listed[name].tools)) for name in new]
    if back := [name for name in had if name not in names]:
        steps.append(Step("return", names=tuple(back)))
    if form.sends_every_tool(host):
        running = (name for name in reasons if not is_server_off(policy, name))
        steps += [Step("stay", name, reason=reasons[name]) for name in running]
        steps += [
            Step("stay", name, reason=f"it belongs to {paths.shown(path)}")
            for name, path in rules.elsewhere()
            if name not in reasons
        ]
    return BorrowingChoice(
        names, approval if names else form.gateway_approval(host, old or {})
    ), steps


def save_catalogs(host: Snapshot, trial: "Trial") -> None:
    """Give the gateway the listings of the borrowed servers, so that it need not start them."""
    for each in _users_listings(trial.listings) if borrowed(host) else ():
        name, catalog = each.own.name, each.found.catalog
        if catalog and name in borrowed(host):
            endpoint = Endpoint(name, "", each.own.server, lender=lender(host))
            save_catalog(endpoint, replace(catalog, tools=tools_as(name, each.found.tools)))


def lender(host: Snapshot) -> str:
    """Return a name for a host's folder. Two accounts may give one name to different servers."""
    return f"{host.name}-{crc32(bytes(host.folder)):08x}"


def tools_as(name: str, tools: Sequence[Tool]) -> list[Tool]:
    """Return a server's tools as they are when the server has this name."""
    return [server_tool(name, tool.definition() | {"name": tool.remote_name}) for tool in tools]


def _check(
    host: Snapshot,
    rules: Permissions,
    name: str,
    entry: Json,
    listing: "Listing | None",
    was_borrowed: bool,
) -> None:
    """Raise CannotRun if a server has to stay in its host."""
    from toolgate.hosts.parts.listing import failure

    form = format_of(host)
    if not form.sends_every_tool(host):
        raise CannotRun("the host finds its tools by itself")
    if why := obstacle(host):
        raise CannotRun(why)
    server = form.checked(entry)
    if entry.get("required") is True:
        raise CannotRun("it is marked as required, which toolgate can't keep up")
    rules.check(name, server)
    if listing is None or listing.found.error:
        if not was_borrowed:
            raise CannotRun(failure(listing.found) if listing else "its tools can't be listed")
    elif unknown := listing.found.unknown_capabilities:
        names = one_line(some(unknown), 200)
        raise CannotRun(f"it declares {names}, which toolgate can't pass on")
    else:
        tools = shortened(tools_as(name, listing.found.tools), name_limit(host.name))
        rules.exclusions(name, server, tools)


def _sort_by_permission(
    host: Snapshot, rules: Permissions, name: str, server: Server, tools: list[Tool]
) -> list[list[Tool] | tuple[Tool, CannotRun]]:
    """Sort tools into lists of those that may run, and single ones with the reason why not.

    Those that the host denies are dropped without a word, as the host would drop them.
    """
    try:
        exclude = rules.exclusions(name, server, shortened(tools, name_limit(host.name)))
    except CannotRun as reason:
        if len(tools) <= 1:
            return [(tool, reason) for tool in tools]
        return [
            each
            for tool in tools
            for each in _sort_by_permission(host, rules, name, server, [tool])
        ]
    denies = Server(exclude=exclude).excludes
    return [[tool for tool in tools if not (exclude and denies(tool.remote_name))]]


def _common_approval(host: Snapshot, able: Json, savings: Counter[str], old: Json | None) -> Json:
    """Choose the gateway's one setting for when the host asks: its own, or what saves the most."""
    form = format_of(host)
    approvals = [form.approval(entry) for entry in able.values()]
    had = form.gateway_approval(host, old or {})
    if old is not None and (had in approvals or shareable(host)):
        return had

    def saved_with(approval: Json) -> int:
        return sum(savings[n] for n, each in zip(able, approvals, strict=True) if each == approval)

    return max(sorted(approvals, key=repr), key=saved_with, default=had)


def _check_approval(host: Snapshot, entry: Json, gateway: Json, may_ask_more: bool = False) -> None:
    form = format_of(host)
    own = form.approval(entry)
    if own != gateway and not (may_ask_more and form.never_asks(own)):
        raise CannotRun(f"it has {_spelled(own)}, and the gateway has {_spelled(gateway)}")


def _spelled(approval: Json) -> str:
    settings = (f"{key} = {str(value).lower()}" for key, value in approval.items())
    return ", ".join(settings) or "the default approval"


def _sent(host: Snapshot, policy: Policy, names: Sequence[str]) -> int:
    """Return the tokens of a request in which the gateway runs these of the host's servers."""

    def effect(tool: Tool) -> Effect:
        is_behind = (tool.server in names and _is_users(tool)) or (tool.server and not tool.hosts)
        if is_behind:
            return Effect.ALL
        return Effect.NONE if policy.is_lifted_elsewhere(tool.name) else Effect.HIDES

    return budget(policy, effect, weigh=host.spec.weigher(host)).sent


def _withheld(host: Snapshot) -> list[str]:
    gateways = held_gateways(host).values()
    return [name for gateway in gateways for name in format_of(host).withheld(gateway)]


def _users_listings(listings: Sequence["Listing"]) -> list["Listing"]:
    return [each for each in listings if not (each.own.plugin or each.own.in_project)]


def _is_users(tool: Tool) -> bool:
    return bool(tool.hosts) and not (tool.package or tool.idle)


def _as_hosts_tool(server: str, tool: Tool, spell: Spell) -> Tool:
    definition = tool.definition() | {"name": tool.remote_name}
    return hosted_tool(server, definition, usual_name(spell, server, tool.remote_name))
