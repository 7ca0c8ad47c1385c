"""What the keys do to the rules: the CLI's own edits, and a line that says what came of each."""

from collections.abc import Sequence
from typing import NamedTuple

from toolgate.core.edits import enabling, profiles, switches
from toolgate.core.edits.change import Change
from toolgate.core.edits.switches import STATE_WORDS
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.layers import Source
from toolgate.core.rules.policy import Policy, State
from toolgate.core.tables import spelling
from toolgate.core.text import count, fold, one_line
from toolgate.core.tools.tool import Tool
from toolgate.hosts.applying import WantedState, apply_change
from toolgate.store import baselines
from toolgate.tui.outline import Row, tools_of
from toolgate.tui.scope import HostScope, MenuWorkspace
from toolgate.wording import brief, summarize, token_change, unmoved, unmoved_lines

# Each match of a filter is written by name, and a file of thousands of names serves nobody.
MAX_MATCHES = 100

_VERBS = {state: verb for verb, state in switches.STATE_OF_VERB.items()}


class StatusLine(NamedTuple):
    """What the status line says after a key."""

    text: str
    style: str = ""


def toggle(workspace: MenuWorkspace, scope: HostScope, row: Row, to: Source | None) -> StatusLine:
    """Switch a row off, or back to its earlier state. `to` is the layer that the user chose."""
    names = [tool.name for tool in tools_of(row)]
    if set(map(scope.policy.state, names)) - {"protected"} != {"off"}:
        return switch(workspace, scope, row, to, "off")
    selectors = _selectors(scope.policy, row)
    label = " ".join(["restore", *selectors])
    change = workspace.change(lambda now, at: switches.restore(now, selectors, at), label, to)
    workspace.take_in(change)
    after = _in_view(workspace, scope, change)
    return _outcome(workspace, change, after, [n for n in names if _is_off(after, n)])


def switch(
    workspace: MenuWorkspace, scope: HostScope, row: Row, to: Source | None, state: State
) -> StatusLine:
    selectors = _selectors(scope.policy, row)
    label = " ".join([_VERBS[state], *selectors])
    change = workspace.change(lambda now, at: switches.switch(now, state, selectors, at), label, to)
    workspace.take_in(change)
    after = _in_view(workspace, scope, change)
    held = unmoved(after, WantedState(state, selectors))
    if not held and not change.moved():
        workspace.catch_up(WantedState(state, selectors).released)
        return StatusLine(f"Already {STATE_WORDS[state]}: {brief([row.name])}.")
    lead = enabling.taken_back_notes(change) if state == "off" and to is None else []
    return _outcome(workspace, change, after, held, " ".join(lead))


def undo(workspace: MenuWorkspace) -> StatusLine:
    label, change = workspace.undo()
    workspace.take_in(change)
    return _outcome(workspace, change, change.after, lead=f"Undid {one_line(label, 52)}.")


def accept(workspace: MenuWorkspace, seen: list[baselines.WaitingChange]) -> StatusLine:
    """Accept the changes of tools, unless there are others than the user has `seen`."""
    if workspace.changes() != seen:
        raise ToolgateError("More has changed meanwhile, so nothing was accepted. Press c again.")
    done = f"Accepted {count(len(workspace.changes(accept=True)), 'change')}."
    workspace.look_again()
    workspace.policy()
    failures = workspace.catch_up().values()
    return StatusLine(" ".join([done, *failures]), "warning" if failures else "")


def select_profile(workspace: MenuWorkspace, name: str | None) -> StatusLine:
    label = f"profile {name or '--clear'}"
    change = workspace.change(lambda now, _: profiles.select(now, name), label)
    workspace.take_in(change)
    lead, rules = f"Selected {name or 'no profile'}.", change.after.rules
    effects = apply_change(workspace, change)
    if rules.profile and fold(rules.profile) != fold(name or ""):
        overruled = f"Here {rules.profile} stays in force, chosen by {rules.chosen_by}."
        return StatusLine(f"{lead} {overruled}", "warning")
    return StatusLine(f"{lead} {token_change(effects)}")


def save_profile(workspace: MenuWorkspace, name: str) -> StatusLine:
    change = workspace.change(lambda now, _: profiles.save(now, name), f"profile {name} --save")
    workspace.take_in(change)
    workspace.catch_up()
    if change.written and spelling(name, change.before.rules.config.profiles):
        return StatusLine(f"Replaced the profile {name}. Press u to get the old one back.")
    return StatusLine(f"Saved the profile {name}.")


def _selectors(policy: Policy, row: Row) -> list[str]:
    """Return what to write for a row.

    A whole category stays a selector, so it covers later tools.
    """
    names = [tool.name for tool in tools_of(row)]
    movable = [name for name in names if policy.state(name) != "protected"]
    if not movable:
        return names[:1]  # the edit refuses, and says why
    if isinstance(row, Tool):
        return names
    if len(names) == row.size:
        return [row.selector]
    if len(movable) > MAX_MATCHES:
        raise ToolgateError(
            f"Over {MAX_MATCHES} matches are too many to switch by name."
            " Narrow the filter, or clear it to switch the whole category."
        )
    return movable


def _in_view(workspace: MenuWorkspace, scope: HostScope, change: Change) -> Policy:
    """Return the policy after a change as the list will show it.

    A host's own rules may overrule it.
    """
    return workspace.view(scope.host, change.after.rules).policy if scope.host else change.after


def _is_off(policy: Policy, name: str) -> bool:
    return name in policy.tools and policy.state(name) == "off"


def _outcome(
    workspace: MenuWorkspace,
    change: Change,
    in_view: Policy,
    held: Sequence[str] = (),
    lead: str = "",
) -> StatusLine:
    effects = apply_change(workspace, change)
    parts = [lead, *enabling.new_lift_notes(change), summarize(effects)]
    parts += [f"{line}." for line in unmoved_lines(in_view, held, brief)]
    return StatusLine(" ".join(filter(None, parts)), "" if effects.moved or lead else "warning")
