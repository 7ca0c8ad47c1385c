"""What the records of tool use add up to. A call or a session counts once, whoever saw it.

Up to three sources see the same call: the host's transcript, the gate inside the host (an
extension or a hook), and the gateway. The first two know the host's id for the session, so they
are matched by it. The gateway does not, so it is matched by the day. Where sources overlap, the
highest count is taken, and where they don't, the counts are added.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct

from toolgate.core.tools.skills import kind_selected

DAY = 24 * 60  # in minutes
ANY_HOST = ""  # stands for the host in the gateway's records of version 1, which named none


class Use(Struct):
    """How often one tool was called, loaded and refused."""

    calls: int = 0
    loads: int = 0
    refusals: int = 0
    called_in: int = 0  # sessions that called it
    sent_in: int = 0  # sessions that had it from their start
    loaded_in: int = 0  # sessions that loaded it
    loadable_in: int = 0  # all sessions of the hosts and programs that have loaded it


class Usage(Struct):
    """The use of tools over some time, in one host or in all."""

    tools: dict[str, Use] = {}
    first: int | None = None  # the Unix time of the oldest record
    sessions: int = 0
    observed: int = 0  # the sessions of which every call is known, built-in tools included
    requests: int = 0
    calls: int = 0
    loads: int = 0
    refusals: int = 0
    misses: int = 0  # searches that found nothing
    sent: int = 0  # tokens, over all requests
    avoided: int = 0

    def of(self, name: str) -> Use:
        return self.tools.get(name) or Use()


class Count(NamedTuple):
    """What a running gate counted of one kind of event and one tool, in one session and day."""

    minute: int  # of the first event
    counted_as: str  # a host's name, "library", or "gateway" for a gateway that names no host
    session: int  # negative if it stands for the host's own id
    kind: str
    tool: str
    events: int
    sent: int
    avoided: int


class Past(Struct):
    """The past use of tools that one host's transcripts show."""

    calls: dict[str, int] = {}
    called_in: dict[str, int] = {}
    sessions: set[int] = set()
    subagents: set[int] = set()  # their sessions are parts of others
    days: set[int] = set()
    first: int | None = None  # the minute of the oldest record


def add_up(counts: Iterable[Count], pasts: Mapping[str, Past]) -> Usage:
    """Return the counts of running gates together with the transcripts, which are given by host."""
    by_counter: defaultdict[str, list[Count]] = defaultdict(list, {host: [] for host in pasts})
    for each in counts:
        by_counter[each.counted_as].append(each)
    usage, unnamed = Usage(), by_counter.pop(ANY_HOST, [])
    everywhere = _Seen()
    for counted_as, rows in by_counter.items():
        past = pasts.get(counted_as) or Past()
        seen = _add_named(usage, [row for row in rows if row.session < 0], past)
        _add_unnamed(usage, [row for row in rows if row.session >= 0], seen)
        everywhere.days |= seen.days
        everywhere.calls += seen.calls
    _add_unnamed(usage, unnamed, everywhere)

    # A skill or subagent is used through a call of a tool, which is counted already.
    usage.calls = sum(use.calls for n, use in usage.tools.items() if kind_selected(n) == "tool")
    minutes = [row.minute for rows in (*by_counter.values(), unnamed) for row in rows]
    minutes += [past.first for past in pasts.values() if past.first is not None]
    usage.first = min(minutes) * 60 if minutes else None
    return usage


class _Seen:
    """What the sources that know the host's sessions have seen."""

    def __init__(self) -> None:
        self.days: set[int] = set()
        self.request_days: set[int] = set()  # on which an extension counted the real requests
        self.calls: Counter[str] = Counter()
        self.sessions = 0


def _add_named(usage: Usage, rows: list[Count], past: Past) -> _Seen:
    """Add a host's transcripts, and the counts that carry its ids for their sessions."""
    seen, written = _Seen(), past.sessions | past.subagents
    in_transcripts = [row for row in rows if row.session in written]
    others = [row for row in rows if row.session not in written]
    # A transcript holds the calls that the gate refused, too.
    ran = Counter(past.calls) - _events(in_transcripts, "refusal")
    seen.calls = (ran | _events(in_transcripts, "call")) + _events(others, "call")
    seen.days = past.days | {row.minute // DAY for row in rows}
    seen.request_days = {row.minute // DAY for row in rows if row.kind == "request"}
    seen.sessions = len(past.sessions | {row.session for row in others})

    usage.sessions += seen.sessions
    # Only an extension sees requests, and it also sees every call. A hook misses some tools.
    usage.observed += len(past.sessions | {row.session for row in others if row.kind == "request"})
    called_in = Counter(past.called_in) + _sessions(others, "call")
    for tool, calls in seen.calls.items():
        use = usage.tools.setdefault(tool, Use())
        use.calls += calls
        use.called_in += called_in[tool]
    _add_events(usage, rows, seen.sessions)
    return seen


def _add_unnamed(usage: Usage, rows: list[Count], seen: _Seen) -> None:
    """Add the counts of a gateway or a program, as far as no better source has them."""
    overlapping = [row for row in rows if row.minute // DAY in seen.days]
    alone = [row for row in rows if row.minute // DAY not in seen.days]
    # The rows of what was sent belong to no single session, and have the number 0.
    sessions = len({row.session for row in alone} - {row.session for row in overlapping} - {0})
    usage.sessions += sessions
    added = (_events(overlapping, "call") - seen.calls) + _events(alone, "call")
    called_in = _sessions(alone, "call")
    for tool, calls in added.items():
        use = usage.tools.setdefault(tool, Use())
        use.calls += calls
        use.called_in += called_in[tool]
    counted = [
        row for row in rows if row.kind != "request" or row.minute // DAY not in seen.request_days
    ]
    _add_events(usage, counted, sessions + seen.sessions)


def _add_events(usage: Usage, rows: list[Count], sessions: int) -> None:
    """Add everything but the calls. Only one source sees each of these events."""
    for row in rows:
        use = usage.tools.setdefault(row.tool, Use()) if row.tool else Use()
        usage.sent += row.sent
        usage.avoided += row.avoided
        match row.kind:
            case "request":
                usage.requests += row.events
            case "miss":
                usage.misses += row.events
            case "sent":
                use.sent_in += row.events
            case "refusal":
                usage.refusals += row.events
                use.refusals += row.events
            case "load":
                usage.loads += row.events
                use.loads += row.events
    for tool, loaded_in in _sessions(rows, "load").items():
        usage.tools[tool].loaded_in += min(loaded_in, sessions)
        usage.tools[tool].loadable_in += sessions


def _events(rows: Iterable[Count], kind: str) -> Counter[str]:
    events: Counter[str] = Counter()
    for row in rows:
        if row.kind == kind:
            events[row.tool] += row.events
    return events


def _sessions(rows: Iterable[Count], kind: str) -> Counter[str]:
    """For each tool, the number of sessions with an event of this kind."""
    return Counter(tool for tool, _ in {(r.tool, r.session) for r in rows if r.kind == kind})
