"""Applying a change of the rules to the hosts, and working out what it did in each."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from toolgate.core.edits.change import Change
from toolgate.core.edits.switches import STATE_WORDS, not_in_state
from toolgate.core.rules.layers import lifting_layers
from toolgate.core.rules.policy import SENT, Policy, State
from toolgate.core.text import some
from toolgate.hosts.guards import left_to_guards
from toolgate.hosts.parts.settings import settings_policy
from toolgate.hosts.presence import left_out_anyway
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.view import View
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.store import catalogs


class WantedState(Struct, frozen=True):
    """The state that a command wanted for its targets."""

    state: State
    selectors: Sequence[str]
    in_profile: bool = False  # whether it wrote to a profile, which need not be selected

    @property
    def released(self) -> Sequence[str]:
        """The selectors of the tools that the user wants back in every host's settings."""
        return () if self.state == "off" or self.in_profile else self.selectors


class HostChange(Struct, frozen=True):
    """What a change of the rules did in one host."""

    host: Snapshot
    moved: list[str]  # the tools for which the change holds there
    tokens_added: int
    gaps: dict[str, list[str]]  # the tools for which it has no effect, by the reason
    failure: str = ""  # why its settings could not be brought up to date
    still_sent: list[str] = []  # those of `moved` that are off, and are only refused
    always_sent: list[str] = []  # those of `moved` that are on demand, which the host can't do
    is_only_off: bool = False  # whether all of `moved` are off now
    remarks: list[str] = []  # what the user should know about its gate, and did not before
    lapses: list[str] = []  # the reasons among `gaps` that need not hold for the next session


class AppliedChange(Struct, frozen=True):
    """A change of the rules, with what it did in each host."""

    change: Change
    moved: dict[State, list[str]]
    hosts: list[HostChange]
    nowhere: list[str]  # the tools that moved, and that no host or program has


def apply_change(
    workspace: HostsWorkspace,
    change: Change,
    dry_run: bool = False,
    asked: WantedState | None = None,
) -> AppliedChange:
    """Bring the hosts' settings up to date, even if no rule has changed, and see the result."""
    old, new = change.before.rules, change.after.rules
    if asked and asked.in_profile:
        old, new = old.once_selected(), new.once_selected()
    earlier = {
        host.record: workspace.view(host, old) for host in (*workspace.found, *_accounts(workspace))
    }
    told = {remark for view in earlier.values() for remark in view.remarks()}
    failures = {} if dry_run else workspace.catch_up(asked.released if asked else ())
    moved, hosts, in_hosts = change.moved(), [], set[str]()
    for host in (*workspace.hosts, *_accounts(workspace)):
        is_meant = host.name == new.place.host
        if is_meant or (host.found and not new.place.host):
            before, after = (
                earlier.get(host.record) or workspace.view(host, old),
                workspace.view(host, new),
            )
            share = _host_change(before, after, change, asked, failures.get(host.name, ""))
            remarks = [remark for remark in after.remarks() if remark not in told]
            told.update(remarks)
            remarks += _about_lifts(after, change, share.moved)
            hosts.append(replace(share, remarks=remarks, lapses=after.lapses))
            in_hosts |= {name for name, tool in after.policy.tools.items() if tool.is_real}
            if is_meant and host in workspace.hosts:
                moved = Change(before.policy, after.policy).moved()
    moved = _worth_naming(moved, change, [each.host for each in hosts], asked)
    for program in catalogs.programs() if moved else ():
        in_hosts |= {tool.name for tool in catalogs.host_tools(program)}
    nowhere = [name for names in moved.values() for name in names if name not in in_hosts]
    return AppliedChange(change, moved, hosts, nowhere)


def _accounts(workspace: HostsWorkspace) -> list[Snapshot]:
    """Return the hosts' other folders that follow these rules."""
    return [host for host in workspace.siblings if not host.other_rules]


def _about_lifts(view: View, change: Change, moved: list[str]) -> Iterator[str]:
    """Say what keeps the tools that a change has lifted off in the other folders and profiles."""
    host, rules = view.host, change.after.rules
    if not lifting_layers(rules.config) or all(part.is_guard for part in view.working):
        return
    usual = settings_policy(host, view.policy.with_rules(rules.for_host(host.name)))
    lifted = [n for n in moved if view.policy.state(n) != "off" and usual.is_lifted_elsewhere(n)]
    # The settings of a host with an extension never switch a skill or a subagent off.
    lifted = [name for name in lifted if usual.tools[name].is_tool or not host.spec.extension]
    left = left_to_guards(host, usual)
    for guard in dict.fromkeys(map(left.get, lifted)):
        names = some([name for name in lifted if left.get(name) is guard], 3)
        if guard:
            yield (
                f"{host.title}'s settings no longer switch off {names}. Elsewhere, toolgate's"
                f" {guard.label.split()[-1]} is now the only guard."
            )
        elif any(usual.tools[name].hosts for name in lifted):
            yield (
                f"{host.title}'s settings keep {names} off for a session that chooses its own"
                f" profile, unless you start it with `toolgate run {host.name}`."
            )


def _host_change(
    before: View, after: View, change: Change, asked: WantedState | None, failure: str
) -> HostChange:
    policy, moved, always_sent = after.policy, list[str](), list[str]()
    was, now = before.policy.verdicts, policy.verdicts
    gaps = _held_by_host_rules(policy, asked) if asked and not change.after.rules.place.host else {}
    for name in _to_report(before.policy, policy, asked):
        old, new = was[name].state, now[name].state
        why = after.why_unsent(name) if new in SENT else ""
        why = why or after.gap(name, new) or _why_absent(after, name)
        # A tool that was off comes back even in a host that can't keep it on demand.
        is_back = why and old == "off" != new and not before.is_sent(name)
        if is_back and why == after.host.spec.why_impossible(policy.tools[name], "demand"):
            moved.append(name)
            always_sent.append(name)
        elif why:
            gaps.setdefault(why, []).append(name)
        # Switching a tool on changes nothing in a host that has sent it all along.
        elif old != new and not (new in SENT and before.gap(name, old)):
            moved.append(name)
    added = after.added_since(before) if moved else 0
    still_sent = [name for name in moved if now[name].state == "off" and after.is_sent(name)]
    is_only_off = all(now[name].state == "off" for name in moved)
    return HostChange(after.host, moved, added, gaps, failure, still_sent, always_sent, is_only_off)


def _to_report(before: Policy, after: Policy, asked: WantedState | None) -> list[str]:
    """Return a host's tools that have moved, or that the user has asked for and got."""
    was, now, tools = before.verdicts, after.verdicts, after.tools
    names = [name for name, verdict in now.items() if verdict.state != was[name].state]
    if asked:
        # Asking again for a state that does not hold has to say so again.
        chosen = set[str]().union(*map(after.inventory.select, asked.selectors))
        chosen -= not_in_state(after, asked.state, asked.selectors).keys()
        names = list(dict.fromkeys([*sorted(chosen), *names]))
    real, typed = [n for n in names if tools[n].is_real], set(asked.selectors if asked else ())
    if all(tools[name].idle for name in real):
        return real
    return [name for name in real if not tools[name].idle or name in typed]


def _held_by_host_rules(policy: Policy, asked: WantedState) -> dict[str, list[str]]:
    """Return the targets that a host's own table of rules keeps in another state, by the reason."""
    gaps: dict[str, list[str]] = {}
    for name, verdict in not_in_state(policy, asked.state, asked.selectors).items():
        if verdict.source and verdict.source.table == "hosts":
            why = f"there it stays {STATE_WORDS[verdict.state]}, because {verdict.reason}"
            gaps.setdefault(why, []).append(name)
    return gaps


def _why_absent(view: View, name: str) -> str:
    """Say what leaves a tool out of a host's request, whichever state it has itself."""
    if not (found := left_out_anyway(view, name)):
        return ""
    return f"{found.own_rule} already" if view.policy.state(name) == "off" else found.cause


def _worth_naming(
    moved: dict[State, list[str]], change: Change, hosts: list[Snapshot], asked: WantedState | None
) -> dict[State, list[str]]:
    """Put the tools of connected hosts first, and leave out those of hosts that are not here."""
    tools, typed = change.after.tools, set(asked.selectors if asked else ())
    connected = {host.name for host in hosts if host.connected}

    def is_here(name: str) -> bool:
        return tools[name].is_real or name in typed or any(name in host.table for host in hosts)

    def rank(name: str) -> tuple[bool, bool]:
        tool = tools[name]
        return bool(tool.hosts) and connected.isdisjoint(tool.hosts), tool.idle

    kept = {state: sorted(filter(is_here, names), key=rank) for state, names in moved.items()}
    return {state: names for state, names in kept.items() if names} if hosts else moved
