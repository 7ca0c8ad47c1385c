"""`on`, `off`, `defer`, `all`, `protect`, `unprotect`, `reset` and `undo`."""

from collections.abc import Callable
from typing import Annotated, Literal

import typer

from toolgate.cli.changes import report
from toolgate.cli.options import DryRun, Force, InProject, Quiet, Targets
from toolgate.cli.output import tell
from toolgate.core.edits import switches
from toolgate.core.edits.change import Change
from toolgate.core.edits.switches import STATE_WORDS
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.config import Config
from toolgate.core.rules.policy import Policy, State
from toolgate.core.rules.review import server_hints
from toolgate.core.rules.selectors import ALL, is_name, selector_of
from toolgate.core.rules.targets import resolve_target
from toolgate.core.text import fold, some
from toolgate.store.workspace import Workspace

_STATES: dict[str, State] = {"on": "on", "off": "off", "defer": "demand"}


def _switcher(verb: str, summary: str) -> Callable[..., None]:
    def command(
        targets: Targets,
        project: InProject = False,
        force: Force = False,
        dry_run: DryRun = False,
        quiet: Quiet = False,
    ) -> None:
        state, selectors = _STATES[verb], list[str]()

        def edit(policy: Policy, key: str | None) -> Config:
            selectors.extend(_resolve(policy.check(), word, force) for word in targets)
            return switches.switch(policy, state, selectors, key)

        change = Workspace().change(edit, " ".join([verb, *targets]), project, dry_run)
        if not quiet:
            report(change, dry_run, _notes(change, state, selectors, dry_run))

    command.__doc__ = summary
    return command


on = _switcher("on", "Always send these tools.")
off = _switcher("off", "Never send, load or run these tools.")
defer = _switcher("defer", "Send these tools only once the model loads them.")


def all_tools(
    state: Annotated[Literal["on", "off", "defer"], typer.Argument(case_sensitive=False)],
    project: InProject = False,
    dry_run: DryRun = False,
    quiet: Quiet = False,
) -> None:
    """The same as `on all`, `off all` or `defer all`."""
    {"on": on, "off": off, "defer": defer}[state](["all"], project, False, dry_run, quiet)


def protect(
    targets: Targets, force: Force = False, dry_run: DryRun = False, quiet: Quiet = False
) -> None:
    """Always send these tools, whatever else the rules say."""
    selectors: list[str] = []

    def edit(policy: Policy, _: str | None) -> Config:
        selectors.extend(_resolve(policy.check(), word, force) for word in targets)
        return switches.protect(policy, selectors)

    change = Workspace().change(edit, " ".join(["protect", *targets]), dry_run=dry_run)
    if not quiet:
        report(change, dry_run, _notes(change, "protected", selectors, dry_run))


def unprotect(targets: Targets, dry_run: DryRun = False, quiet: Quiet = False) -> None:
    """Let the rules decide about these tools again. read, write, edit and bash stay."""

    def edit(policy: Policy, _: str | None) -> Config:
        listed = set(map(selector_of, policy.check().rules.protected))
        selectors = [w.strip() if fold(w) in listed else resolve_target(policy, w) for w in targets]
        return switches.unprotect(policy, selectors)

    change = Workspace().change(edit, " ".join(["unprotect", *targets]), dry_run=dry_run)
    if not quiet:
        report(change, dry_run, [] if change.written else [f"Not protected: {some(targets)}"])


def reset(project: InProject = False, dry_run: DryRun = False, quiet: Quiet = False) -> None:
    """Go back to the default states. Profiles, protected tools, projects and servers stay."""
    change = Workspace().change(switches.reset, "reset", project, dry_run)
    if not quiet:
        what = "this project's rules" if project else "the rules"
        done = f"{'Would reset' if dry_run else 'Reset'} {what}."
        tell(done if change.written else "Nothing to reset.")
        report(change, dry_run)


def undo(dry_run: DryRun = False, quiet: Quiet = False) -> None:
    """Take back the last change to the rules."""
    label, change = Workspace().undo(dry_run)
    if not quiet:
        tell(f"{'Would undo' if dry_run else 'Undid'} {label}.")
        report(change, dry_run)


def _resolve(policy: Policy, word: str, force: bool) -> str:
    try:
        return resolve_target(policy, word, force)
    except ToolgateError as error:
        resolve_target(policy, word, force=True)  # raises again, unless the word is only unknown
        raise ToolgateError(f"{error} --force records it for tools to come.") from None


def _notes(change: Change, state: State, selectors: list[str], dry_run: bool) -> list[str]:
    """What a command left as it was, and why."""
    policy, notes = change.after, []
    held: dict[tuple[State, str], list[str]] = {}
    for name, verdict in switches.held_back(policy, state, selectors).items():
        reason = "" if verdict.state == "protected" else f" ({verdict.reason})"
        if state == "protected" and verdict.state != "off":
            reason = " (protection would overrule an off in a profile or project)"
        held.setdefault((verdict.state, reason), []).append(name)
    notes += [f"Still {STATE_WORDS[s]}: {some(names)}{why}" for (s, why), names in held.items()]

    notes += server_hints(policy, selectors)

    recorded = "Would record" if dry_run else "Recorded"
    unknown = [selector for selector in selectors if not policy.inventory.select(selector)]
    if unknown and change.written:
        notes.append(f"{recorded} {some(unknown)}, which no known tool matches yet.")
        if names := [name for name in unknown if is_name(name) and "_" not in name]:
            notes.append(f"That names one tool. For a server, write @connector:{names[0]}.")
    elif not change.moved() and not held:
        shown = some(["all" if selector == ALL else selector for selector in selectors])
        already = f"Already {STATE_WORDS[state]}: {shown}"
        notes.append(f"{already}. {recorded} as a rule of its own." if change.written else already)
    return notes
