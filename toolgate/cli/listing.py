"""The `list` and `why` commands."""

from collections.abc import Set
from typing import Annotated

import typer

from toolgate.cli.options import AsJson, InHost
from toolgate.cli.output import Part, Styled, say, say_json, say_table, tell
from toolgate.core.edits.switches import STATE_WORDS
from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.policy import Policy, State, listed_in
from toolgate.core.rules.review import shown
from toolgate.core.rules.selectors import ALL, is_exception, is_name, selector_of
from toolgate.core.rules.targets import entries, resolve_target
from toolgate.core.rules.writes import writes_notes
from toolgate.core.text import count, fold
from toolgate.core.tools.skills import NOUNS
from toolgate.core.tools.tool import Json
from toolgate.hosts.parts import gateway
from toolgate.hosts.workspace import HostsWorkspace


def list_tools(
    selectors: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SELECTOR", help="Tools, globs, categories, 'skill:*' or 'agent:*'; ! excludes."
        ),
    ] = None,
    state: Annotated[
        State | None, typer.Option("--state", case_sensitive=False, help="Only in this state.")
    ] = None,
    host: InHost = None,
    as_json: AsJson = False,
) -> None:
    """List the known tools: state, category and estimated tokens."""
    workspace = HostsWorkspace()
    workspace.create()
    policy = workspace.policy_in(host)
    chosen = [
        "!" * is_exception(word) + resolve_target(policy, word.strip().removeprefix("!"))
        for word in selectors or ()
    ]
    names = policy.inventory.decide([ALL, *chosen] if all(map(is_exception, chosen)) else chosen)
    listed, hosts = _listed(policy, chosen, as_json), _hosts_by_server(workspace, host)
    rows = [
        _row(policy, n, hosts) for n in names if n in listed and state in (None, policy.state(n))
    ]
    rows.sort(key=lambda row: (row["category"], row["name"]))
    if as_json:
        say_json(rows)
    elif not rows:
        tell("No tool matches.")
    else:
        table: list[list[Part]] = [
            [Styled(title, "bold") for title in ("STATE", "~TOKENS", "CATEGORY", "TOOL")]
        ]
        table += [
            [
                Styled(row["state"], row["state"]),
                "-" if row["tokens"] is None else f"{row['tokens']:,}",
                Styled(row["category"], "dim"),
                row["name"],
            ]
            for row in rows
        ]
        say_table(table, right=[1])


def why(
    tool: Annotated[str, typer.Argument(metavar="TOOL")],
    host: InHost = None,
    as_json: AsJson = False,
) -> None:
    """Say which entry and layer give a tool its state."""
    workspace = HostsWorkspace()
    policy = workspace.policy_in(host)
    name, *others = _meant(policy, tool)
    views = [] if host else workspace.views(policy.rules)
    verdict, row = policy.verdicts[name], _row(policy, name, _hosts_by_server(workspace, host))
    if as_json:
        layer = verdict.source and str(verdict.source)
        decided = {"key": verdict.key, "entry": verdict.entry or None, "layer": layer}
        return say_json(row | decided | {"reason": _reason(policy, name)})
    say(name, " is ", Styled(STATE_WORDS[verdict.state], verdict.state))
    tell(f"Because: {_reason(policy, name)}")
    for note in writes_notes(policy, [verdict.entry] * (verdict.state == "off"), name):
        tell(note)
    for source, key, entry in entries(policy.rules):
        entry = policy.inventory.qualify(entry) if key == "pinned" else entry
        decisive = (source, key, entry) == (verdict.source, verdict.key, verdict.entry)
        if not decisive and name in policy.inventory.select(selector_of(entry)):
            tell(f"Also matches: {listed_in(entry, key, source)}", "dim")
    for view in views:
        if (there := view.policy.verdicts.get(name, verdict)).state != verdict.state:
            tell(f"In {view.host.title} it is {STATE_WORDS[there.state]}, because {there.reason}.")
    for other in others:
        tell(f"The name also stands for {other}, which is {STATE_WORDS[policy.state(other)]}.")
    unknown = "no schema known" if row["kind"] == "tool" else "not seen yet"
    tokens = unknown if row["tokens"] is None else f"an estimated {row['tokens']:,} tokens"
    if row["kind"] != "tool":
        return tell(f"A {NOUNS[row['kind']]}. Its full entry in the list: {tokens}.", "dim")
    return tell(f"Category {row['category']}, {tokens}.", "dim")


def _meant(policy: Policy, word: str) -> list[str]:
    """The tool that a word names, and then the built-in tools that have the same common name."""
    selector = resolve_target(policy, word)
    tools = [policy.tools[name] for name in sorted(policy.inventory.select(selector))]
    if not (is_name(selector) and tools) or sum(bool(tool.server) for tool in tools) > 1:
        raise ToolgateError(
            f"'{word}' stands for {count(len(tools), 'known tool')}. Name one of those that"
            " `toolgate list` shows."
        )
    tools.sort(key=lambda tool: (not tool.is_real, tool.name != selector, tool.idle))
    return [tools[0].name, *(tool.name for tool in tools[1:] if tool.is_real and not tool.idle)]


def _reason(policy: Policy, name: str) -> str:
    verdict = policy.verdicts[name]
    if policy.tools[name].unlisted and selector_of(verdict.entry) == "@writes":
        return f"{verdict.reason}, and toolgate has not seen its annotations, so it may write"
    return verdict.reason


def _listed(policy: Policy, chosen: list[str], as_json: bool) -> Set[str]:
    """The tools to list. One that no installed host has is listed only if it is named."""
    listed = {*shown(policy), *(selector for selector in chosen if selector in policy.tools)}
    if policy.rules.place.host and not any(tool.is_real for tool in policy.tools.values()):
        return policy.tools.keys()
    if as_json:
        ruled = {selector_of(entry) for *_, entry in entries(policy.rules)} - set(defaults.NAMES)
        listed |= {name for name in policy.tools if name in defaults.NAMES or fold(name) in ruled}
    return listed


def _hosts_by_server(workspace: HostsWorkspace, only: str | None) -> dict[str, list[str]]:
    """The hosts that get each server of servers.toml through the gateway."""
    hosts: dict[str, list[str]] = {}
    for host in [workspace.named(only)] if only else workspace.found:
        for server in gateway.served(host):
            hosts.setdefault(server, []).append(host.name)
    return hosts


def _row(policy: Policy, name: str, hosts_by_server: dict[str, list[str]]) -> Json:
    tool = policy.tools[name]
    return {
        "name": name,
        "state": policy.state(name),
        "category": tool.category,
        "tokens": tool.tokens,
        "hosts": list(dict.fromkeys([*tool.hosts, *hosts_by_server.get(tool.server, ())])),
        "kind": "tool" if tool.is_tool else tool.kind,
    }
