"""The sentences in which the commands and the menu say what a change did."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from toolgate.core.baseline import ToolChange
from toolgate.core.edits.switches import STATE_WORDS, not_in_state
from toolgate.core.rules.policy import Policy, State
from toolgate.core.rules.review import shown
from toolgate.core.text import count, one_line, some
from toolgate.core.tools.skills import NOUNS, kind_selected
from toolgate.core.tools.tool import CONNECTOR
from toolgate.hosts.applying import AppliedChange, HostChange, WantedState
from toolgate.hosts.presence import REQUEST_OF, InRequest

_REASONS_SHOWN = 3
_TOOL_RESULTS = {"sent": "sent", "demand": "sent once the model loads it", "absent": "not sent"}
_LIST_RESULTS = {"sent": "listed", "demand": "listed by name only", "absent": "not listed"}


class Line(NamedTuple):
    """A sentence, and the style in which it is shown."""

    text: str
    style: str = ""


def left_out(server: str, lost: Mapping[str, str]) -> list[str]:
    """Return a sentence for each tool that a server defines in a faulty way."""
    return [f"The tool {tool} of server {server} is left out. {why}" for tool, why in lost.items()]


def describe(
    effects: AppliedChange, dry_run: bool = False, notes: Sequence[str] = ()
) -> Iterator[Line]:
    """Return the tools that moved, the rules that were lifted, and what that does in each host."""
    change, verb = effects.change, "Would be" if dry_run else "Now"
    for state, names in effects.moved.items():
        yield Line(f"{verb} {STATE_WORDS[state]}: {_by_server(change.after, names)}", state)
    if not effects.moved and not change.after.rules.place.host and change.moved():
        yield Line("None of your agents has such a tool now. The rule holds if one gets it.")
    if lifted := change.lifted():
        did = "Would remove" if dry_run else "Removed"
        yield Line(f"{did} the rule that switched off: {some(lifted, 20)}")
    yield from map(Line, notes)
    for host in effects.hosts:
        yield from _in_host(host, change.after)
    tools = [change.after.tools[name] for names in effects.moved.values() for name in names]
    if tools and not any(host.moved or host.gaps for host in effects.hosts):
        if added := change.tokens_added():
            yield Line(f"{_tokens(added).capitalize()}.")
        elif all(tool.tokens is None for tool in tools):
            yield Line("No definition is known yet, so there is no token estimate.", "dim")
        else:
            yield Line("Tokens per request stay about the same.", "dim")
    if nowhere := effects.nowhere:
        which = "this" if len(nowhere) == len(tools) else f"this for {some(nowhere, 3)}"
        yield Line(f"No connected host enforces {which} yet. See `toolgate connect`.", "warning")


def summarize(effects: AppliedChange) -> str:
    """Return what `describe` says, shortened to counts for the menu's status line."""
    parts = [f"Now {STATE_WORDS[state]}: {brief(names)}." for state, names in effects.moved.items()]
    parts.append(token_change(effects))
    if unmoved := [each.host.full_title for each in effects.hosts if each.gaps or each.failure]:
        parts.append(f"Not fully enforced in {', '.join(unmoved)}.")
    if effects.nowhere:
        everything = len(effects.nowhere) == sum(map(len, effects.moved.values()))
        parts.append(f"No host enforces {'it' if everything else 'all of it'}.")
    return " ".join(filter(None, parts))


def token_change(effects: AppliedChange) -> str:
    in_hosts = [each.tokens_added for each in effects.hosts if each.moved or each.gaps]
    added = max(in_hosts, key=abs) if in_hosts else effects.change.tokens_added()
    if added > 0 and effects.moved.keys() == {"off"}:
        return f"Its host then sends {count(added, 'token')} more of other text."
    up_to = "up to " if len(set(in_hosts)) > 1 else ""
    return (
        f"{'Adds' if added > 0 else 'Saves'} {up_to}{count(abs(added), 'token')}." if added else ""
    )


def unmoved(policy: Policy, asked: WantedState) -> list[str]:
    """Return the tools that a command named, and that are not in the state that it asked for."""
    listed = set(shown(policy))
    return [name for name in not_in_state(policy, asked.state, asked.selectors) if name in listed]


def unmoved_lines(
    policy: Policy, names: Sequence[str], spell: Callable[[list[str]], str] = some
) -> list[str]:
    """Return a line for each state in which a command left some of its targets, with the reason."""
    groups: dict[tuple[State, str], list[str]] = {}
    for name in names:
        verdict = policy.verdicts[name]
        reason = "" if verdict.state == "protected" else f" ({verdict.reason})"
        groups.setdefault((verdict.state, reason), []).append(name)
    if len(groups) > _REASONS_SHOWN:
        groups = {}
        for name in names:
            groups.setdefault((policy.state(name), " (see `toolgate why`)"), []).append(name)
    return [
        f"Still {STATE_WORDS[state]}: {spell(each)}{why}" for (state, why), each in groups.items()
    ]


def in_request(state: State, request: InRequest, is_tool: bool = True) -> str:
    """Give the state of a tool, a skill or a subagent, and what a host does with it."""
    result = (_TOOL_RESULTS if is_tool else _LIST_RESULTS)[request]
    return f"{STATE_WORDS[state]}, {'so' if request == REQUEST_OF[state] else 'but'} {result}"


def about_host(title: str, clause: str) -> str:
    """Put a host's name in place of the "it" or "its" with which a clause about it starts."""
    first, _, rest = clause.partition(" ")
    return {"it": f"{title} {rest}", "its": f"{title}'s {rest}"}.get(first, clause)


def category_label(category: str) -> str:
    """Name a category in ordinary words."""
    if category.startswith(CONNECTOR):
        return f"{category.removeprefix(CONNECTOR)} server"
    return {"skill:*": "skill", "agent:*": "subagent"}.get(category, category)


def not_enforced(names: list[str]) -> str:
    return f"Not enforced for {some(names)}" if names else "Not fully gated"


def changes_waiting(changes: Sequence[ToolChange]) -> str:
    kinds = sorted(Counter(change.kind for change in changes).items())
    counts = ", ".join(f"{number:,} {kind}" for kind, number in kinds)
    return (
        f"{count(len(changes), 'change of a tool is', 'changes of tools are')} waiting: {counts}."
    )


def brief(names: list[str]) -> str:
    if len(names) == 1:
        return one_line(names[0], 40)
    kinds = Counter(map(kind_selected, names))
    return ", ".join(count(number, NOUNS[kind]) for kind, number in kinds.items())


def _in_host(change: HostChange, policy: Policy) -> Iterator[Line]:
    title = change.host.full_title
    if change.moved:
        tokens = (
            _tokens(change.tokens_added) if change.tokens_added else "tokens stay about the same"
        )
        if change.tokens_added > 0 and change.is_only_off:
            longer = f"an estimated {change.tokens_added:,} tokens longer"
            tokens = f"saves nothing, because the host then makes its other text {longer}"
        yield Line(f"In {title}: {_by_server(policy, change.moved, 3)}; {tokens}.")
    if change.still_sent:
        yield Line(
            f"{title} refuses {some(change.still_sent, 3)}, but its settings can't leave that"
            " out of the request here.",
            "warning",
        )
    if change.always_sent:
        named = some(change.always_sent, 3)
        yield Line(f"{title} can't load {named} on demand, so that counts as on.")
    for reason, names in change.gaps.items():
        effect = "Perhaps no effect" if reason in change.lapses else "No effect"
        yield Line(f"{effect} in {title} on {some(names, 3)}: {reason}.", "warning")
    yield from map(Line, change.remarks)
    if change.failure:
        yield Line(f"The settings of {title} are behind the rules. {change.failure}", "warning")


def _by_server(policy: Policy, names: list[str], limit: int = 5) -> str:
    """Name some tools. Where a server has too many of them to name, count those."""
    servers = {name: tool.server for name in names if (tool := policy.tools.get(name))}
    sizes = Counter(filter(None, servers.values()))
    many = {server: f"{n:,} tools of {server}" for server, n in sizes.items() if n > 5}
    return some(dict.fromkeys(many.get(servers.get(name, ""), name) for name in names), limit)


def _tokens(added: int) -> str:
    return f"{'adds' if added > 0 else 'saves'} an estimated {abs(added):,} tokens per request"
