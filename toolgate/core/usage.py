"""What the recorded use of tools adds up to, and the changes that it argues for."""

from typing import Literal

from msgspec import Struct

from toolgate.core.cost import cost
from toolgate.core.rules.policy import Policy

# With fewer sessions than this, "never" and "most" say little.
ENOUGH_SESSIONS = 5


class Use(Struct):
    """One tool's counts."""

    calls: int = 0
    loads: int = 0
    refusals: int = 0
    sent_in: int = 0  # sessions that had it from their start
    loaded_in: int = 0  # sessions that loaded it
    loadable_in: int = 0  # all sessions of the faces that have loaded it


class Usage(Struct):
    tools: dict[str, Use] = {}
    first: int | None = None  # the Unix time of the oldest record
    sessions: int = 0
    requests: int = 0
    calls: int = 0
    loads: int = 0
    refusals: int = 0
    misses: int = 0  # searches that found nothing
    sent: int = 0  # tokens, over all requests
    avoided: int = 0

    def of(self, name: str) -> Use:
        return self.tools.get(name) or Use()


class Suggestion(Struct, frozen=True):
    command: Literal["defer", "on"]
    tool: str
    tokens: int
    evidence: str


def suggest(policy: Policy, usage: Usage) -> list[Suggestion]:
    """Defer what is sent but never called; switch on what most sessions load. Dearest first."""
    found = [
        suggestion
        for name in usage.tools.keys() & policy.tools.keys()
        if (suggestion := _suggestion(policy, name, usage.tools[name]))
    ]
    return sorted(found, key=lambda each: (each.command, -each.tokens, each.tool))


def _suggestion(policy: Policy, name: str, use: Use) -> Suggestion | None:
    state, tokens = policy.state(name), cost(policy.tools[name])
    if state == "on" and tokens and not use.calls and use.sent_in >= ENOUGH_SESSIONS:
        return Suggestion("defer", name, tokens, f"sent in {use.sent_in:,} sessions, never called")
    # A tool that only comes along with its category or a search is loaded, but not wanted.
    wanted = use.calls and use.loaded_in * 2 > use.loadable_in >= ENOUGH_SESSIONS
    if state == "demand" and wanted:
        evidence = f"loaded in {use.loaded_in:,} of {use.loadable_in:,} sessions"
        return Suggestion("on", name, tokens, evidence)
    return None
