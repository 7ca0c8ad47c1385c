"""The `changes` command."""

from itertools import groupby
from typing import Annotated

import typer

from toolgate.cli.options import AsJson, Quiet
from toolgate.cli.output import Styled, say, say_json, tell, warn
from toolgate.core.edits.switches import STATE_WORDS
from toolgate.core.rules.defaults import NEW
from toolgate.core.rules.layers import names_new
from toolgate.core.rules.policy import Policy
from toolgate.core.text import count, some
from toolgate.core.tools.comparing import in_paragraphs, revealed
from toolgate.core.tools.tool import Json
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.store.baselines import WaitingChange

_KIND_STYLES = {"added": "good", "redefined": "warning", "gone": "off"}
_LINE_STYLES = {"+": "good", "-": "off"}


def changes(
    accept: Annotated[
        bool, typer.Option("--accept", help="Accept them, so that they leave @new.")
    ] = False,
    quiet: Quiet = False,
    as_json: AsJson = False,
) -> None:
    """Show the tools that appeared, went or were redefined since you last accepted."""
    workspace = HostsWorkspace()
    before = workspace.policy()
    entries = workspace.changes(accept)
    after = workspace.policy()
    failures = workspace.catch_up() if accept else {}
    if as_json:
        say_json([_row(entry) for entry in entries])
    elif not quiet:
        _show(workspace, entries)
        if not entries:
            tell("No tool has changed.")
        elif accept:
            _say_accepted(len(entries), before, after)
        else:
            tell(_advice(after))
    for failure in failures.values():
        warn(failure, "warning")


def _row(entry: WaitingChange) -> Json:
    origin, change = entry.origin, entry.change
    return {
        "name": change.name,
        "change": change.kind,
        "host": origin.name if origin.kind == "host" else None,
        "server": (origin.name if origin.kind == "server" else change.server) or None,
        "diff": entry.diff(),
    }


def _show(workspace: HostsWorkspace, entries: list[WaitingChange]) -> None:
    titles = {host.name: host.title for host in workspace.hosts}
    for (kind, name), group in groupby(entries, lambda entry: entry.origin):
        say(Styled(f"In {titles.get(name, name)}" if kind == "host" else f"Server {name}", "bold"))
        for entry in group:
            change = entry.change
            unknown = change.kind == "added" and change.definition is None
            say(
                Styled(f"  {change.kind:<10}", _KIND_STYLES[change.kind]),
                Styled(revealed(change.name), "bold"),
                Styled(
                    " (only its name is known; `toolgate scan` may list it)" if unknown else "",
                    "dim",
                ),
            )
            for line in in_paragraphs(entry.diff()):
                tell(f"{line[0]} {line[1:]}", _LINE_STYLES.get(line[0], "dim"), indent="    ")
        say()


def _advice(policy: Policy) -> str:
    advice = "Accept these changes with `toolgate changes --accept`."
    if not policy.inventory.computes_new:
        return f"{advice} Your own category '{NEW}' hides them from @{NEW}. Rename it to use that."
    if names_new(policy.rules.config):
        return advice
    return f"{advice} `toolgate off @{NEW}` keeps added and redefined tools off until then."


def _say_accepted(number: int, before: Policy, after: Policy) -> None:
    tell(f"Accepted {count(number, 'change')}.")
    for state, words in STATE_WORDS.items():
        now = (name for name in before.tools if name in after.tools and after.state(name) == state)
        if moved := [name for name in now if before.state(name) != state]:
            tell(f"Now {words}: {some(moved)}", state)
