"""The pane beside the list: what a row is, what it costs, and why it has its state."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from toolgate.core.cost import cost
from toolgate.core.edits.switches import STATE_WORDS
from toolgate.core.rules.policy import State
from toolgate.core.rules.review import lifted_in
from toolgate.core.text import count, one_line
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.presence import presence
from toolgate.hosts.view import View
from toolgate.tui.outline import Group, Outline, short_name
from toolgate.tui.scope import HostScope, gap_in
from toolgate.tui.text import GAP, MARKS, NEW, bar, fit, line, paragraphs, spread, wrap
from toolgate.wording import about_host, in_request

MAX_DESCRIPTION = 20_000
MAX_PARAMETERS = 200

MEANINGS: dict[State, str] = {
    "protected": "Always sent, whatever the rules say.",
    "on": "Sent with every request.",
    "demand": "Sent once the model loads it.",
    "off": "Never sent, loaded or run.",
}


def captions(outline: Outline, width: int) -> tuple[Text, Text]:
    """Return the row's name and figures, for the pane's border."""
    row = outline.row
    if row is None:
        return line(), line()
    if isinstance(row, Group):
        return line(row.selector), line(count(row.size, row.noun))
    use = outline.usage.of(row.name)
    facts = ["size not known" if row.tokens is None else f"~{count(row.tokens, 'token')}"]
    facts += ["read-only"] if row.safe_by_default else []
    counts = {"call": use.calls, "load": use.loads, "refusal": use.refusals}
    facts += [count(number, noun) for noun, number in counts.items() if number]
    return line(fit(row.name, width)), line(" · ".join(facts))


def details(outline: Outline, width: int, low: bool) -> Iterator[Text]:
    """Return the pane's lines for the selected row.

    A `low` pane has a summary and no blank lines.
    """
    row, scope = outline.row, outline.scope
    if not (scope and row):
        return iter(())
    if isinstance(row, Tool):
        lines = _tool(scope, row, width, low)
    else:
        lines = _group(outline, scope, row, width)
    return (each for each in lines if each.plain.strip() or not low)


def _tool(scope: HostScope, tool: Tool, width: int, low: bool) -> Iterator[Text]:
    verdict, schema = scope.policy.verdicts[tool.name], tool.parameters or {}
    state = verdict.state
    if not low and cell_len(tool.name) > width - 2:  # the border cuts it short
        yield from wrap(width, (tool.name, "title"))
    yield from wrap(
        width,
        (f"{MARKS[state]} {STATE_WORDS[state]}", state),
        (f", because {verdict.reason}", "muted"),
    )
    if state == "demand" and not tool.is_tool:
        yield from wrap(width, ("Only its name is listed, and the model can use it.", "muted"))
    yield from _in_hosts(scope, tool, width)
    if tool.new:
        since = "Added or redefined since you last accepted. Press c to see how."
        yield from wrap(width, (f"{NEW} {since}", "new"))
    properties = schema.get("properties")
    properties = properties if isinstance(properties, dict) else {}
    if low and properties:
        names = one_line(", ".join(islice(properties, width)), 2 * width)
        yield spread(line(("Takes ", "muted"), (names, "protected")), line(), width)
    yield line()
    if not tool.is_real:
        yield from wrap(width, ("The rules name this tool, but no host has reported it.", "muted"))
    elif tool.parameters is None and not tool.description:
        yield from wrap(width, ("Its definition is not known yet. S scans the hosts.", "muted"))
    cut = "…" if len(tool.description) > MAX_DESCRIPTION else ""
    yield from paragraphs(width, tool.description[:MAX_DESCRIPTION] + cut)
    if properties:
        yield from _parameters(properties, schema.get("required"), width)


def _in_hosts(scope: HostScope, tool: Tool, width: int) -> Iterator[Text]:
    """Return the hosts that have a tool, and where it has another state or escapes the gate."""
    having = [view for view in scope.views if view.has(tool.name)]
    if having and not scope.host:
        yield from wrap(width, ("In ", "muted"), ", ".join(view.host.title for view in having))
    for view in having:
        there = view.policy.verdicts[tool.name]
        if there.state != scope.policy.state(tool.name):
            said = f"{MARKS[there.state]} {STATE_WORDS[there.state]} in {view.host.title}"
            yield from wrap(width, (said, there.state), (f", because {there.reason}", "muted"))
        found = presence(view, tool.name)
        if found.cause and not gap_in(view, tool.name):
            said = in_request(there.state, found.request, tool.is_tool)
            cause = about_host(view.host.title, found.cause)
            yield from wrap(width, (f"{said.capitalize()}: {cause}.", "warning"))
    if places := lifted_in(scope.policy, tool.name):
        yield from wrap(width, (f"Allowed in {', '.join(map(str, places))}.", "muted"))
    yield from _gaps(having, [tool], width)


def _gaps(views: list[View], tools: list[Tool], width: int) -> Iterator[Text]:
    """Return a line for each reason why a state is not enforced, with its hosts."""
    hosts: dict[str, list[str]] = {}
    for view in views:
        for why in dict.fromkeys(filter(None, (gap_in(view, tool.name) for tool in tools))):
            hosts.setdefault(why, []).append(view.host.title)
    for why, titles in hosts.items():
        lead = "Not enforced" if len(tools) == 1 else "Not fully enforced"
        yield from wrap(width, (f"{GAP} {lead} in {', '.join(titles)}: {why}.", "warning"))


def _parameters(properties: Json, required: Any, width: int) -> Iterator[Text]:
    yield from _section("Parameters", width)
    for name, each in islice(properties.items(), MAX_PARAMETERS):
        needed = isinstance(required, list) and name in required
        yield from wrap(
            width,
            (one_line(name), "bold"),
            (f" {one_line(_type(each), 120)}", "protected"),
            (" required" if needed else "", "warning"),
        )
        about = each.get("description") if isinstance(each, dict) else None
        if isinstance(about, str) and about.strip():
            yield from wrap(width, (one_line(about, 1000), "muted"), indent=2)
    if len(properties) > MAX_PARAMETERS:
        yield line((f"and {len(properties) - MAX_PARAMETERS:,} more", "muted"))


def _type(schema: Any) -> str:
    """Return a schema in a few words.

    Servers send all sorts, so nothing about its shape is assumed.
    """
    match schema:
        case {"enum": [*values]}:
            return " | ".join(map(str, values))
        case {"anyOf": [*options]} | {"oneOf": [*options]}:
            return " | ".join(dict.fromkeys(map(_type, options)))
        case {"type": "array", "items": dict(items)}:
            return f"list of {_type(items)}"
        case {"type": str(kind)} | {"$ref": str(kind)}:
            return kind.rpartition("/")[2]
        case {"type": [*kinds]}:
            return " | ".join(map(str, kinds))
    return "any"


def _group(outline: Outline, scope: HostScope, group: Group, width: int) -> Iterator[Text]:
    tally, policy = outline.tally(group), scope.policy
    counts = [
        line((MARKS[state], state), f" {number:,} {STATE_WORDS[state]}")
        for state, number in tally.states
    ]
    yield from wrap(width, line("   ").join(counts))
    if tally.tokens:
        figures = line(f" ~{tally.sent:,}", (" tokens are sent", "muted"))
        room = max(width - figures.cell_len, 1)
        yield line(
            bar(room, max(tally.tokens, tally.sent), (tally.sent, "on"), track=True), figures
        )
    yield from _gaps(scope.views, group.tools, width)
    if about := policy.inventory.descriptions.get(group.name.casefold()):
        yield line()
        yield from wrap(width, one_line(about, 1000))
    members = policy.inventory.select(group.selector)
    elsewhere = sum(
        policy.tools[n].is_real and policy.tools[n].category != group.name for n in members
    )
    if len(group.tools) < group.size:
        yield line()
        yield from wrap(width, ("Keys switch only the tools that match the filter.", "muted"))
    elif elsewhere > 0:
        yield line()
        also = f"Switching it also switches {count(elsewhere, 'tool')} shown in other categories."
        yield from wrap(width, (also, "warning"))

    uses = outline.usage.tools
    rankings = {
        "Most tokens": {tool.name: cost(tool) for tool in group.tools},
        "Most calls": {t.name: uses[t.name].calls for t in group.tools if t.name in uses},
    }
    for title, numbers in rankings.items():
        top = sorted(filter(numbers.get, numbers), key=lambda name: -numbers[name])[:5]
        yield from _section(title, width) if top else ()
        for name in top:
            state, figure = policy.state(name), f" {numbers[name]:,}"
            shown = fit(short_name(policy.tools[name]), width - 2 - len(figure))
            yield spread(line((MARKS[state], state), " ", shown), line((figure, "muted")), width)


def _section(title: str, width: int) -> Iterator[Text]:
    yield line()
    yield line((title, "muted"), " ", ("─" * (width - len(title) - 1), "line"))
