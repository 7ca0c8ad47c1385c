"""The `why` command: why an agent has or lacks something, and what would change that."""

import re
from collections.abc import Iterable, Iterator, Sequence
from shlex import quote
from typing import Annotated, NamedTuple

import typer

from toolgate.cli.listing import hosts_by_server, tool_json
from toolgate.cli.options import AsJson, InHost
from toolgate.cli.output import Piece, Styled, say, say_json, tell
from toolgate.core.edits import remedies
from toolgate.core.edits.switches import STATE_WORDS
from toolgate.core.rules.layers import TOP
from toolgate.core.rules.policy import Policy, Verdict
from toolgate.core.rules.review import lifted_in
from toolgate.core.rules.selectors import ALL, is_exception, is_name, selector_of
from toolgate.core.rules.targets import entries, meanings_of, resolve_target
from toolgate.core.rules.writes import WRITES, writes_notes
from toolgate.core.servers import endpoints
from toolgate.core.text import some
from toolgate.core.tools.tool import CONNECTOR, Json, Tool
from toolgate.hosts.parts.settings import settings_policy
from toolgate.hosts.presence import REQUEST_OF, Presence, presence
from toolgate.hosts.view import View
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.store import paths
from toolgate.store.places import project_key
from toolgate.store.server_catalogs import read_failure
from toolgate.store.servers import read_servers
from toolgate.wording import about_host, in_request

_PURPOSES = {
    "hold": "To make the rules hold",
    "on": "To switch it on",
    "onHere": "To switch it on only in this project",
    "off": "To switch it off",
}


class _Answer(NamedTuple):
    """The tools that have one state in one host, by the same rule and with the same result."""

    view: View | None  # None for the tools that no host has
    policy: Policy
    verdict: Verdict
    reason: str
    presence: Presence
    names: list[str]


def why(
    target: Annotated[
        str,
        typer.Argument(
            metavar="TARGET", help="A tool, a server, a category, a skill or a subagent."
        ),
    ],
    host: InHost = None,
    as_json: AsJson = False,
) -> None:
    """Say why your agent has or lacks something, and how to change that."""
    workspace = HostsWorkspace()
    policy = workspace.policy_in(host)
    views = workspace.views(policy.rules, host)
    selector = resolve_target(policy, target)
    views = [*views, *_other_accounts(workspace, views, selector)]
    answers = _answers(policy, views, selector)
    project = project_key(policy.rules.config, workspace.folder)
    # A word may mean something else among all hosts' tools, which the commands work on.
    is_clear = meanings_of(workspace.policy(), target.strip()) == [selector] or selector == ALL
    spelled = target.strip() if is_clear else selector
    commands = _commands(answers, selector, spelled, project, host and views[0].host.name)
    if as_json:
        served = hosts_by_server(workspace, host)
        tools = [row for answer in answers for row in _rows(answer)]
        summary = _summary(policy, selector, answers, served)
        return say_json(summary | {"tools": tools, "commands": commands})

    # Hosts that give the same answer share it, as they do for most servers.
    titles: dict[tuple[tuple[Piece, ...], ...], list[str]] = {}
    for view in (*views, None):
        if lines := tuple(line for each in answers if each.view is view for line in _lines(each)):
            title = view.host.full_title if view else "In none of your agents"
            titles.setdefault(lines, []).append(title)
    for lines, hosts_titles in titles.items():
        if views:
            say(Styled(", ".join(hosts_titles), "bold"))
        for first, *rest in lines:
            if rest:
                say("  " if views else "", first, *rest)
            else:
                tell(str(first), indent="    " if views else "  ")
    lacking = [view.host.full_title for view in views if all(a.view is not view for a in answers)]
    if not answers:
        tell(_nothing_known(policy, selector, lacking))
    elif lacking and len(lacking) < len(views):
        tell(f"Not found in {', '.join(lacking)}.")
    for note in dict.fromkeys(_notes(answers, selector)):
        tell(note, "dim")
    if answers:
        say()
    for purpose, steps in commands.items():
        # Each host is mended on its own, and the other commands build on each other.
        line = (", " if purpose == "hold" else " && ").join(steps)
        say(f"{_PURPOSES[purpose]}: ", Styled(line, "bold"))
    if answers and not commands:
        tell(_why_no_command(answers))
    return None


def _other_accounts(workspace: HostsWorkspace, views: list[View], selector: str) -> Iterator[View]:
    """Yield the hosts' other folders that have some of the selected tools to themselves."""
    for view in views:
        for other in (workspace.view(each, view.policy.rules) for each in view.host.siblings):
            selected = other.policy.inventory.select(selector)
            if any(other.has(name) and not view.has(name) for name in selected):
                yield other


def _why_no_command(answers: list[_Answer]) -> str:
    if any(answer.presence.own_rule for answer in answers):
        return "To get it back, take it out of that setting. No toolgate command does that."
    if any(answer.verdict.key == "exclude" for answer in answers):
        return f"To get it back, take it out of `exclude` in {paths.shown(paths.servers_file())}."
    return "No toolgate command changes that."


def _answers(policy: Policy, views: list[View], selector: str) -> list[_Answer]:
    """Group the selected tools of each host, and then those that no host has."""
    answers: list[_Answer] = []
    is_real = any(tool.is_real for tool in _selected(policy, selector))
    for view in views:
        tools = _selected(view.policy, selector)
        # A name that is only in a host's table matters where there is nothing else to tell.
        real = [tool for tool in tools if tool.is_real]
        named = [tool for tool in tools if tool.name in view.host.table and is_name(selector)]
        answers += _grouped(view, view.policy, real if is_real else named)
    tools, in_hosts = _selected(policy, selector), {name for a in answers for name in a.names}
    others = [tool for tool in tools if tool.is_real and tool.name not in in_hosts]
    if not (views or others):
        others = [tool for tool in tools if tool.name == selector] or tools
    return answers + _grouped(None, policy, others)


def _selected(policy: Policy, selector: str) -> list[Tool]:
    return [policy.tools[name] for name in sorted(policy.inventory.select(selector))]


def _grouped(view: View | None, policy: Policy, tools: Iterable[Tool]) -> list[_Answer]:
    groups: dict[tuple[Verdict, str, Presence], list[str]] = {}
    for tool in tools:
        verdict = policy.verdicts[tool.name]
        there = presence(view, tool.name) if view else Presence(REQUEST_OF[verdict.state])
        groups.setdefault((verdict, _reason(verdict, tool), there), []).append(tool.name)
    answers = [_Answer(view, policy, *key, names) for key, names in groups.items()]
    return sorted(answers, key=lambda answer: answer.presence.is_idle)


def _reason(verdict: Verdict, tool: Tool) -> str:
    if tool.unlisted and selector_of(verdict.entry) == WRITES:
        return f"{verdict.reason}, and toolgate has not seen its annotations, so it may write"
    return verdict.reason


def _lines(answer: _Answer) -> Iterator[tuple[Piece, ...]]:
    """Give a heading with the result, and then a sentence for the rule and each cause."""
    state, names, there = answer.verdict.state, answer.names, answer.presence
    words = STATE_WORDS[state]
    if answer.view:
        words = in_request(state, there.request, answer.policy.tools[names[0]].is_tool)
    yield some(names, 6 if len("".join(names[:6])) < 80 else 3), ": ", Styled(words, state)
    yield (f"Because {answer.reason}.",)
    if answer.view and there.cause:
        yield (f"But {about_host(answer.view.host.title, there.cause)}.",)
    elif there.own_rule:
        yield (f"Also, {there.own_rule}.",)


def _nothing_known(policy: Policy, selector: str, titles: list[str]) -> str:
    for endpoint in endpoints(read_servers()):
        if selector == f"@{CONNECTOR}{endpoint.name}".casefold() and read_failure(endpoint):
            return read_failure(endpoint)
    where = f" in {', '.join(titles)}" if titles else ""
    return f"toolgate knows nothing{where} that {selector} stands for. `toolgate scan` looks again."


def _notes(answers: list[_Answer], selector: str) -> Iterator[str]:
    """Name the rules that match too, and the other places in which the answer differs."""
    for answer in answers:
        policy, verdict, names = answer.policy, answer.verdict, set(answer.names)
        known = policy.inventory
        if verdict.state == "off":
            yield from writes_notes(policy, [verdict.entry], answer.names[0])
        for source in lifted_in(policy, answer.names[0]):
            yield f"Allowed in {source}, although off elsewhere: {some(answer.names)}."
        for source, key, entry in entries(policy.rules) if is_name(selector) else ():
            entry = known.qualify(entry) if key == "pinned" else entry
            is_decisive = (source, key, entry) == (verdict.source, verdict.key, verdict.entry)
            # What loads a tool on demand by default is of no interest once it is off or protected.
            is_minor = key == "userEnabled" or (key, source) == ("disabled", TOP)
            if not (is_decisive or is_minor or is_exception(entry)) and names & known.select(entry):
                yield f"Overruled: {Verdict(verdict.state, key, entry, source).reason}."


def _commands(
    answers: list[_Answer], selector: str, target: str, project: str, host: str | None
) -> dict[str, list[str]]:
    """Give the commands that would change the answer, with the `target` as the user spelled it."""
    open_ones = [answer for answer in answers if not answer.presence.own_rule]
    hold: list[str] = []
    on: list[str] = []
    off: list[str] = []
    for view in dict.fromkeys(answer.view for answer in open_ones):
        own = [answer for answer in open_ones if answer.view is view]
        policy = own[0].policy
        hold += filter(None, map(_making_it_hold, own))
        for needed in sorted({answer.presence.needs for answer in own} - {""}):
            on += remedies.switching_on(policy, needed, [needed], project)
        if names := _names(filter(_can_be_switched_on, own)):
            on += remedies.switching_on(policy, selector, names, project)
        if names := _names(filter(_can_be_switched_off, own)):
            off += remedies.switching_off(policy, selector, names)
    is_off_everywhere = any(a.verdict.state == "off" and a.verdict.source == TOP for a in open_ones)
    is_plain = set(on) == {f"toolgate on {quote(selector)}"}
    here = [f"{on[0]} --project"] if is_plain and is_off_everywhere and selector != ALL else []
    if host:
        off = [f"{line} --host {host}" if " off " in line else line for line in off]

    def respelled(line: str) -> str:
        return re.sub(
            rf"(?<= ){re.escape(quote(selector))}(?= --| *$)", lambda _: quote(target), line
        )

    return {
        purpose: list(dict.fromkeys(respelled(line) for line in lines))
        for purpose, lines in {"hold": hold, "on": on, "onHere": here, "off": off}.items()
        if lines
    }


def _making_it_hold(answer: _Answer) -> str:
    """Return the command that makes a host follow the rules, where it doesn't and one can."""
    view, there = answer.view, answer.presence
    if view is None or not there.cause or there.is_idle or there.needs:
        return ""
    host, name = view.host, answer.names[0]
    is_a_switch = (answer.verdict.state == "off") != (there.request == "absent")
    if not host.connected or (is_a_switch and view.is_behind):
        return f"toolgate connect {host.name}"
    if there.cause in view.faults:
        return "toolgate doctor"
    if answer.verdict.state == "off":
        # `run` adds what the settings lack because they are the same in every folder and profile.
        is_local = settings_policy(host, view.policy).state(name) != "off"
        is_needed = bool(view.gap(name, "off")) or (is_local and view.policy.tools[name].is_tool)
    else:
        is_needed = name in view.kept_off_here and host.spec.can_run_lift
    return f"toolgate run {host.name}" if is_needed else ""


def _can_be_switched_on(answer: _Answer) -> bool:
    verdict = answer.verdict
    is_waiting = verdict.state == "demand" == answer.presence.request
    return is_waiting or (verdict.state == "off" and verdict.key != "exclude")


def _can_be_switched_off(answer: _Answer) -> bool:
    return answer.verdict.state != "off" and answer.presence.request != "absent"


def _names(answers: Iterable[_Answer]) -> list[str]:
    return [name for answer in answers for name in answer.names]


def _rule_json(verdict: Verdict, reason: str) -> Json:
    layer = verdict.source and str(verdict.source)
    return {"key": verdict.key, "entry": verdict.entry or None, "layer": layer, "reason": reason}


def _rows(answer: _Answer) -> Iterator[Json]:
    view, there = answer.view, answer.presence
    for name in answer.names:
        yield {
            "name": name,
            "host": view.host.name if view else None,
            "state": answer.verdict.state,
            **_rule_json(answer.verdict, answer.reason),
            "request": there.request if view else None,
            "cause": there.cause or None,
        }


def _summary(
    policy: Policy, selector: str, answers: Sequence[_Answer], served: dict[str, list[str]]
) -> Json:
    """Describe the tool that a name stands for. A group has the fields that its tools share."""
    tools = _selected(policy, selector)
    if is_name(selector) and sum(bool(tool.server) for tool in tools) <= 1:
        tools.sort(key=lambda tool: (not tool.is_real, tool.name != selector, tool.idle))
        tools = tools[:1]
    else:
        tools = [policy.tools[name] for name in dict.fromkeys(_names(answers))]
    rows = [
        tool_json(policy, tool.name, served) | _rule_json(verdict, _reason(verdict, tool))
        for tool in tools
        for verdict in [policy.verdicts[tool.name]]
    ]
    if len(rows) == 1 and is_name(selector):
        return rows[0]
    fields = "state", "category", "kind", "key", "entry", "layer", "reason"
    values = {field: {row[field] for row in rows} for field in fields}
    return {
        "name": selector,
        **{field: each.pop() if len(each) == 1 else None for field, each in values.items()},
        "tokens": sum(row["tokens"] or 0 for row in rows) or None,
        "hosts": list(dict.fromkeys(host for row in rows for host in row["hosts"])),
    }
