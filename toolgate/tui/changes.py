"""What the keys do to the rules: the CLI's own edits, and a line that says what came of each."""

from collections.abc import Sequence
from typing import NamedTuple

from toolgate.core.edits import profiles, switches
from toolgate.core.edits.change import Change
from toolgate.core.edits.switches import STATE_WORDS
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy, State
from toolgate.core.tables import spelling
from toolgate.core.text import count, fold, one_line
from toolgate.core.tools.tool import Tool
from toolgate.store.workspace import Workspace
from toolgate.tui.outline import Row, tools_of

# Each match of a filter is written by name, and a file of thousands of names serves nobody.
MAX_MATCHES = 100

_VERBS: dict[State, str] = {"on": "on", "off": "off", "demand": "defer"}


class Outcome(NamedTuple):
    text: str
    style: str = ""


def toggle(workspace: Workspace, policy: Policy, row: Row) -> Outcome:
    """Off, or back to the state before."""
    states = {policy.state(tool.name) for tool in tools_of(row)}
    if states - {"protected"} != {"off"}:
        return switch(workspace, policy, row, "off")
    selectors = _selectors(policy, row)
    label = " ".join(["restore", *selectors])
    change = workspace.change(lambda now, _: switches.restore(now, selectors), label)
    return _outcome(change, [t.name for t in tools_of(row) if change.after.state(t.name) == "off"])


def switch(workspace: Workspace, policy: Policy, row: Row, state: State) -> Outcome:
    selectors = _selectors(policy, row)
    label = " ".join([_VERBS[state], *selectors])
    change = workspace.change(lambda now, _: switches.switch(now, state, selectors), label)
    held = list(switches.held_back(change.after, state, selectors))
    if not held and not change.moved():
        return Outcome(f"Already {STATE_WORDS[state]}: {_names([row.name])}.")
    return _outcome(change, held)


def undo(workspace: Workspace) -> Outcome:
    label, change = workspace.undo()
    return _outcome(change, lead=f"Undid {one_line(label, 52)}.")


def select_profile(workspace: Workspace, name: str | None) -> Outcome:
    label = f"profile {name or '--clear'}"
    change = workspace.change(lambda now, _: profiles.select(now, name), label)
    lead, rules = f"Selected {name or 'no profile'}.", change.after.rules
    if rules.profile and fold(rules.profile) != fold(name or ""):
        overruled = f"Here {rules.profile} stays in force, chosen by {rules.chosen_by}."
        return Outcome(f"{lead} {overruled}", "warning")
    return Outcome(f"{lead} {_tokens(change)}")


def save_profile(workspace: Workspace, name: str) -> Outcome:
    change = workspace.change(lambda now, _: profiles.save(now, name), f"profile {name} --save")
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


def _outcome(change: Change, held: Sequence[str] = (), lead: str = "") -> Outcome:
    from toolgate.hosts.registry import unenforced  # the first paint need not wait for it

    moved = change.moved()
    parts = [lead, *(f"Now {STATE_WORDS[state]}: {_names(each)}." for state, each in moved.items())]
    parts.append(_tokens(change))
    verdicts = change.after.verdicts
    for state in dict.fromkeys(verdicts[name].state for name in held):
        names = [name for name in held if verdicts[name].state == state]
        why = "" if state == "protected" else f" ({verdicts[names[0]].reason})"
        parts.append(f"Still {STATE_WORDS[state]}: {_names(names)}{why}.")
    tools = [change.after.tools[name] for names in moved.values() for name in names]
    if ungated := unenforced(tools):
        parts.append(f"No host enforces {'it' if len(ungated) == len(tools) else 'all of it'}.")
    return Outcome(" ".join(filter(None, parts)), "" if moved or lead else "warning")


def _names(names: list[str]) -> str:
    return one_line(names[0], 40) if len(names) == 1 else count(len(names), "tool")


def _tokens(change: Change) -> str:
    added = change.tokens_added()
    return f"{'Adds' if added > 0 else 'Saves'} {count(abs(added), 'token')}." if added else ""
