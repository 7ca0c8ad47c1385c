"""The `list` command."""

from collections.abc import Set
from typing import Annotated

import typer

from toolgate.cli.options import AsJson, InHost
from toolgate.cli.output import Piece, Styled, say_json, say_table, tell
from toolgate.core.edits.switches import STATE_WORDS
from toolgate.core.rules import defaults
from toolgate.core.rules.policy import Policy, State
from toolgate.core.rules.review import shown
from toolgate.core.rules.selectors import ALL, is_exception, selector_of
from toolgate.core.rules.targets import entries, resolve_target
from toolgate.core.text import fold
from toolgate.core.tools.tool import Json
from toolgate.hosts.parts import gateway
from toolgate.hosts.presence import presence
from toolgate.hosts.view import View
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.wording import category_label

_SHORT = {"sent": "always sent", "demand": "on demand", "absent": "not sent"}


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
        ("!" if is_exception(word) else "") + resolve_target(policy, word.strip().removeprefix("!"))
        for word in selectors or ()
    ]
    names = policy.inventory.decide([ALL, *chosen] if all(map(is_exception, chosen)) else chosen)
    listed, served = _listed(policy, chosen, as_json), hosts_by_server(workspace, host)
    views = [] if as_json and host is None else workspace.views(policy.rules, host)
    rows = [tool_json(policy, name, served) for name in names if name in listed]
    for row in rows:
        # Where all hosts that have a tool agree, their own rules give its state.
        states = {view.policy.state(row["name"]) for view in views if view.has(row["name"])}
        row["state"] = states.pop() if len(states) == 1 else row["state"]
    rows = [row for row in rows if state in (None, row["state"])]
    rows.sort(key=lambda row: (row["category"], row["name"]))
    if as_json:
        for row in rows if host is not None else ():
            there = presence(views[0], row["name"])
            row |= {"request": there.request, "cause": there.cause or None}
        say_json(rows)
    elif rows:
        _show(rows, views)
    else:
        tell("No tool matches.")


def _show(rows: list[Json], views: list[View]) -> None:
    """Print the table. It names each tool's hosts if there are several to choose from."""
    notes = [_note(row["name"], row["state"], views) for row in rows]
    columns: dict[str, list[Piece]] = {
        "STATE": [Styled(STATE_WORDS[row["state"]], row["state"]) for row in rows],
        "~TOKENS": ["-" if row["tokens"] is None else f"{row['tokens']:,}" for row in rows],
        "CATEGORY": [Styled(category_label(row["category"]), "dim") for row in rows],
        "NAME": [row["name"] for row in rows],
    }
    if len(views) > 1:
        columns["HOSTS"] = [", ".join(row["hosts"]) or "-" for row in rows]
    if any(notes):
        columns["NOTE"] = [Styled(note, "warning") for note in notes]
    titles = [Styled(title, "bold") for title in columns]
    say_table([titles, *zip(*columns.values(), strict=True)], right=[1])
    if any(notes):
        tell("\n`toolgate why NAME` gives the cause of a note.", "dim")


def _note(name: str, state: State, views: list[View]) -> str:
    """Say in a few words where a host does not do what the row's state says."""
    having = [view for view in views if view.has(name)]
    found: dict[str, list[str]] = {}
    for view in having:
        there, own = presence(view, name), view.policy.state(name)
        if there.cause or own != state:
            words = _SHORT[there.request] if there.cause else STATE_WORDS[own]
            found.setdefault(words, []).append(view.host.name)
    return "; ".join(
        words if len(hosts) == len(having) else f"{words} in {', '.join(hosts)}"
        for words, hosts in found.items()
    )


def _listed(policy: Policy, chosen: list[str], as_json: bool) -> Set[str]:
    """Return the tools to list. One that no installed host has is listed only if it is named."""
    listed = {*shown(policy), *(selector for selector in chosen if selector in policy.tools)}
    if policy.rules.place.host and not any(tool.is_real for tool in policy.tools.values()):
        return policy.tools.keys()
    if as_json:
        ruled = {selector_of(entry) for *_, entry in entries(policy.rules)} - set(defaults.NAMES)
        listed |= {name for name in policy.tools if name in defaults.NAMES or fold(name) in ruled}
    return listed


def hosts_by_server(workspace: HostsWorkspace, only: str | None) -> dict[str, list[str]]:
    """Return the hosts that get each server of servers.toml through the gateway."""
    hosts: dict[str, list[str]] = {}
    for host in [workspace.named(only)] if only else workspace.found:
        for server in gateway.served(host):
            hosts.setdefault(server, []).append(host.name)
    return hosts


def tool_json(policy: Policy, name: str, served: dict[str, list[str]]) -> Json:
    tool = policy.tools[name]
    return {
        "name": name,
        "state": policy.state(name),
        "category": tool.category,
        "tokens": tool.tokens,
        "hosts": list(dict.fromkeys([*tool.hosts, *served.get(tool.server, ())])),
        "kind": "tool" if tool.is_tool else tool.kind,
    }
