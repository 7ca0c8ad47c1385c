"""The work of `scan`: what each host's tools cost, which are never called, and what would help."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from toolgate.core.cost import Budget
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.core.suggestions import ENOUGH_SESSIONS, Adviser, Suggestion, is_unused
from toolgate.core.text import some
from toolgate.core.tools.skills import kind_selected
from toolgate.core.usage import Usage
from toolgate.hosts import breakdown
from toolgate.hosts.breakdown import Breakdown
from toolgate.hosts.collecting import TranscriptReading, collect, name_tools
from toolgate.hosts.parts import borrowing
from toolgate.hosts.plans import RequestSize, ShowProgress, TrialResult
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.view import View
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.store.past_use import scanned_hosts
from toolgate.store.usage import read_usage

_SMALL_BESIDE = 20  # a saving so many times smaller than the largest can wait for a later scan


class HostScan(Struct, frozen=True):
    """What a scan found out about one host. `ungated` and `gated` are the tokens of tools."""

    host: Snapshot
    is_gated: bool
    ungated: int
    gated: int  # under the rules as they stand, once the host is connected
    is_measured: bool  # both figures are those of captured requests, and not worked out
    learned: TrialResult
    reading: TranscriptReading
    usage: Usage
    unused: dict[str, int]  # what is sent now and was never used, the largest first
    suggestions: list[Suggestion]
    parts: Breakdown  # of the whole request, once the host is connected

    @property
    def now(self) -> int:
        return self.gated if self.is_gated else self.ungated

    @property
    def parts_now(self) -> Breakdown:
        if self.is_gated:
            return self.parts
        return {name: Budget(each.everything, each.everything) for name, each in self.parts.items()}

    def unused_of(self, kind: str) -> dict[str, int]:
        return {name: n for name, n in self.unused.items() if kind_selected(name) == kind}


def scan(word: str | None = None, progress: ShowProgress = lambda *_: None) -> list[HostScan]:
    """Learn the tools and the past use of the host that a user names, or of all that are found.

    It writes only toolgate's own cache and statistics.
    """
    workspace = HostsWorkspace()
    workspace.policy()  # broken rules stop it before any host is started
    hosts = workspace.found if word is None else [workspace.named(word)]
    if hosts and not hosts[0].found:
        raise ToolgateError(f"{hosts[0].title} was not found, so there is nothing to scan.")

    def tell_share(host: Snapshot, done: int, total: int) -> None:
        if total:
            share = f"reading, {done / total:.0%}" if done < total else ""
            progress(f"Past use in {host.title}", share)

    def try_out(host: Snapshot) -> tuple[TrialResult, RequestSize | None]:
        progress(host.title, "learning its tools")
        result = _try_out(host)
        progress(host.title, "")
        return result

    with ThreadPoolExecutor(max(len(hosts), 1)) as pool:
        trials = [pool.submit(try_out, host) for host in hosts]
        readings = [collect(host, partial(tell_share, host)) for host in hosts]
        results = [trial.result() for trial in trials]
    workspace.look_again()
    hosts = [workspace.named(host.name) for host in hosts]
    rules = workspace.policy().rules  # with the tools that have just been learned
    scans = [
        _host_scan(workspace.view(host, rules), reading, *result)
        for host, reading, result in zip(hosts, readings, results, strict=True)
    ]
    savings = [s.tokens for each in scans for s in each.suggestions if s.verb != "on"]
    least = max(savings, default=0) // _SMALL_BESIDE
    return [
        replace(each, suggestions=_without_small_savings(each.suggestions, least)) for each in scans
    ]


def _without_small_savings(suggestions: list[Suggestion], least: int) -> list[Suggestion]:
    """Leave out the small savings, and any `on` that only made an exception to one of them."""
    small = [each for each in suggestions if each.verb in ("defer", "off") and each.tokens < least]
    spared = {name for each in small for name in each.tools}
    return [each for each in suggestions if each.verb == "connect" or spared.isdisjoint(each.tools)]


def read_new_transcripts(views: Sequence[View]) -> dict[Snapshot, TranscriptReading]:
    """Read what is new in the transcripts of those hosts that the user has had scanned."""
    scanned, readings = scanned_hosts(), {}
    for view in views:
        if view.host.name in scanned:
            with suppress(ToolgateError):  # what was read before can be shown all the same
                readings[view.host] = reading = collect(view.host)
                if reading.bytes_read:
                    name_tools(view.host, view.policy.tools.values())
    return readings


def advice(view: View, usage: Usage, saved: int | None = None) -> list[Suggestion]:
    """Return the commands worth running for one host.

    `saved` is what the gate was measured to save.
    """
    host, gated = view.host, view.once_connected(view.policy)

    def sent_under(policy: Policy) -> int:
        return view.once_connected(policy).sent

    found = Adviser(view.policy, usage, gated.effect, sent_under).suggestions()
    # A list goes with its tool, so it needs no advice of its own then.
    off = {name for each in found if each.verb == "off" for name in each.tools}
    gone = {form.kind for form in host.spec.prompt.lists if form.tool in off}
    found = [each for each in found if kind_selected(each.target) not in gone]
    if view.working or view.lapses:
        return found
    if host.broken_file:  # `connect` would refuse, and without it no other command takes effect
        return []
    now, then = view.costs, gated.costs
    moved = sorted((name for name in now if then[name] < now[name]), key=lambda name: -now[name])
    if saved is None:
        saved = view.sent - gated.sent
    if saved <= 0 and not any(each.verb != "on" for each in found):
        return []
    why = f"stops sending {some(moved, 3)}" if moved else "lets the other commands take effect"
    return [Suggestion("connect", "", moved, max(saved, 0), why, host.name), *found]


def _try_out(host: Snapshot) -> tuple[TrialResult, RequestSize | None]:
    """Learn and measure one host. If it fails to run, its shipped table is used instead."""
    if broken := host.broken_file:
        return TrialResult(obstacle=broken), None
    try:
        trial = host.spec.trial(host)
        learned = trial.learn()
        borrowing.save_catalogs(host, trial)
        # A host that is gated by its settings shows the gate only once it is connected.
        can_measure = learned.ungated and (host.spec.extension or host.working)
        return learned, trial.measure(host) if can_measure else None
    except ToolgateError as error:
        return TrialResult(obstacle=str(error)), None


def _host_scan(
    view: View, reading: TranscriptReading, learned: TrialResult, measured: RequestSize | None
) -> HostScan:
    host, policy = view.host, view.policy
    name_tools(host, policy.tools.values())
    usage = read_usage(host=host.name)
    if host.failures or view.lapses:  # a trial run lacks what has switched a part off
        measured = None
    if learned.ungated and measured:
        parts = breakdown.measured(host, measured, learned.ungated)
    else:
        parts = breakdown.worked_out(view.once_connected(policy))
    ungated, gated = parts["tools"].everything, parts["tools"].sent
    sent = view.costs
    unused = {
        name: tokens
        for name, tokens in sorted(sent.items(), key=lambda item: (-item[1], item[0]))
        if _counts_as_sent(view, name, tokens)
        and usage.observed >= ENOUGH_SESSIONS
        and policy.state(name) != "protected"
        and is_unused(policy.tools[name], usage)
    }
    return HostScan(
        host=host,
        is_gated=bool(view.working),
        ungated=ungated,
        gated=gated,
        is_measured=bool(learned.ungated and measured),
        learned=learned,
        reading=reading,
        usage=usage,
        unused=unused,
        suggestions=advice(view, usage, sum(each.saved for each in parts.values())),
        parts=parts,
    )


def _counts_as_sent(view: View, name: str, tokens: int) -> bool:
    # A tool that a host only names costs too little to mention. A skill may be worth removing.
    tool = view.policy.tools[name]
    return tokens == view.weigh(tool) if tool.is_tool else view.policy.state(name) != "off"
