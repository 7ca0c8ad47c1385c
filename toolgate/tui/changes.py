"""What the keys do to the rules: the CLI's own edits, and a line that says what came of each."""

from collections.abc import Sequence
from typing import NamedTuple

from toolgate.core.edits import profiles, switches
from toolgate.core.edits.change import Change
from toolgate.core.edits.switches import STATE_WORDS
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy, State
from toolgate.core.tables import spelling
from toolgate.core.text import fold, one_line
from toolgate.core.tools.tool import Tool
from toolgate.hosts.effects import Asked, Effects, take_effect
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.tui.outline import Row, tools_of
from toolgate.wording import brief, summarize, token_change, unmoved

# Each match of a filter is written by name, and a file of thousands of names serves nobody.
MAX_MATCHES = 100

_VERBS: dict[State, str] = {"on": "on", "off": "off", "demand": "defer"}


class Outcome(NamedTuple):
    text: str
    style: str = ""


def toggle(workspace: HostsWorkspace, policy: Policy, row: Row) -> Outcome:
    """Off, or back to the state before."""
    states = {policy.state(tool.name) for tool in tools_of(row)}
    if states - {"protected"} != {"off"}:
        return switch(workspace, policy, row, "off")
    selectors = _selectors(policy, row)
    label = " ".join(["restore", *selectors])
    change = workspace.change(lambda now, _: switches.restore(now, selectors), label)
    return _outcome(
        workspace, change, [t.name for t in tools_of(row) if change.after.state(t.name) == "off"]
    )


def switch(workspace: HostsWorkspace, policy: Policy, row: Row, state: State) -> Outcome:
    selectors = _selectors(policy, row)
    label = " ".join([_VERBS[state], *selectors])
    change = workspace.change(lambda now, _: switches.switch(now, state, selectors), label)
    held = unmoved(change.after, Asked(state, selectors))
    if not held and not change.moved():
        workspace.catch_up(change.after.rules)
        return Outcome(f"Already {STATE_WORDS[state]}: {brief([row.name])}.")
    return _outcome(workspace, change, held)


def undo(workspace: HostsWorkspace) -> Outcome:
    label, change = workspace.undo()
    return _outcome(workspace, change, lead=f"Undid {one_line(label, 52)}.")


def select_profile(workspace: HostsWorkspace, name: str | None) -> Outcome:
    label = f"profile {name or '--clear'}"
    change = workspace.change(lambda now, _: profiles.select(now, name), label)
    lead, rules = f"Selected {name or 'no profile'}.", change.after.rules
    effects = _take_effect(workspace, change)
    if rules.profile and fold(rules.profile) != fold(name or ""):
        overruled = f"Here {rules.profile} stays in force, chosen by {rules.chosen_by}."
        return Outcome(f"{lead} {overruled}", "warning")
    return Outcome(f"{lead} {token_change(effects)}")


def save_profile(workspace: HostsWorkspace, name: str) -> Outcome:
    change = workspace.change(lambda now, _: profiles.save(now, name), f"profile {name} --save")
    workspace.catch_up(change.after.rules)
    if change.written and spelling(name, change.before.rules.config.profiles):
        return Outcome(f"Replaced the profile {name}. Press u to get the old one back.")
    return Outcome(f"Saved the profile {name}.")


def _selectors(policy: Policy, row: Row) -> list[str]:
    """A whole category stays a selector, so that it covers the tools that it gains later."""
    names = [tool.name for tool in tools_of(row)]
    movable = [name for name in names if policy.state(name) != "protected"]
    if not movable:
        return names[:1]  # the edit refuses, and says why
    if isinstance(row, Tool):
        return names
    if len(names) == row.size:
        return [f"@{row.name}"]
    if len(movable) > MAX_MATCHES:
        raise ToolgateError(
            f"Over {MAX_MATCHES} matches are too many to switch by name."
            " Narrow the filter, or clear it to switch the whole category."
        )
    return movable


def _outcome(
    workspace: HostsWorkspace, change: Change, held: Sequence[str] = (), lead: str = ""
) -> Outcome:
    effects = _take_effect(workspace, change)
    text = " ".join(filter(None, [lead, summarize(effects, held)]))
    return Outcome(text, "" if effects.moved or lead else "warning")


def _take_effect(workspace: HostsWorkspace, change: Change) -> Effects:
    workspace.look_again()  # a host may have been connected since the menu opened
    return take_effect(workspace, change)
