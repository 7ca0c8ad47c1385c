"""The commands `on`, `off`, `defer`, `all`, `protect`, `unprotect`, `reset` and `undo`."""

from collections.abc import Callable, Sequence
from typing import Annotated, Literal

import typer

from toolgate.cli.options import DryRun, Force, ForHost, InProject, Quiet, Targets, ToProfile
from toolgate.cli.output import tell, warn
from toolgate.core.edits import enabling, switches
from toolgate.core.edits.change import Change
from toolgate.core.edits.switches import STATE_WORDS
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.config import Config
from toolgate.core.rules.layers import Source
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.review import plugin_hints, server_hints
from toolgate.core.rules.selectors import ALL, is_name, selector_of
from toolgate.core.rules.targets import resolve_target
from toolgate.core.rules.writes import writes_notes
from toolgate.core.text import fold, some
from toolgate.hosts.applying import WantedState, apply_change
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.store.workspace import THIS_PROJECT
from toolgate.wording import describe, unmoved, unmoved_lines


def _switch_command(verb: str, summary: str) -> Callable[..., None]:
    def command(
        targets: Targets,
        project: InProject = False,
        host: ForHost = None,
        to_profile: ToProfile = None,
        force: Force = False,
        dry_run: DryRun = False,
        quiet: Quiet = False,
    ) -> None:
        workspace, selectors = HostsWorkspace(), list[str]()
        asked, layer = (
            WantedState(switches.STATE_OF_VERB[verb], selectors, to_profile is not None),
            _layer(workspace, project, host, to_profile),
        )

        def edit(policy: Policy, to: Source | None) -> Config:
            selectors.extend(_resolve(policy.check(), word, force) for word in targets)
            return switches.switch(policy, asked.state, selectors, to)

        change = workspace.change(edit, " ".join([verb, *targets]), layer, dry_run)
        if to_profile and not quiet:
            tell(f"Under the profile {change.after.rules.profile}:", "bold")
        notes = _notes(workspace, change, asked, dry_run)
        if asked.state == "off" and layer is None:
            notes += enabling.taken_back_notes(change, dry_run)
        apply_and_report(workspace, change, dry_run, quiet, notes, asked)
        tell_new_lifts(change, dry_run)

    command.__doc__ = summary
    return command


on = _switch_command("on", "Always send these tools.")
off = _switch_command("off", "Never send, load or run these tools.")
defer = _switch_command("defer", "Send these tools only once the model loads them.")


def all_tools(
    state: Annotated[Literal["on", "off", "defer"], typer.Argument(case_sensitive=False)],
    project: InProject = False,
    host: ForHost = None,
    dry_run: DryRun = False,
    quiet: Quiet = False,
) -> None:
    """The same as `on all`, `off all` or `defer all`."""
    {"on": on, "off": off, "defer": defer}[state](
        ["all"], project, host, None, False, dry_run, quiet
    )


def protect(
    targets: Targets, force: Force = False, dry_run: DryRun = False, quiet: Quiet = False
) -> None:
    """Always send these tools, whatever else the rules say."""
    selectors: list[str] = []

    def edit(policy: Policy, _: Source | None) -> Config:
        selectors.extend(_resolve(policy.check(), word, force) for word in targets)
        return switches.protect(policy, selectors)

    workspace, asked = HostsWorkspace(), WantedState("protected", selectors)
    change = workspace.change(edit, " ".join(["protect", *targets]), dry_run=dry_run)
    apply_and_report(workspace, change, dry_run, quiet, _notes(workspace, change, asked, dry_run))


def unprotect(targets: Targets, dry_run: DryRun = False, quiet: Quiet = False) -> None:
    """Let the rules decide about these tools again. read, write, edit and bash stay."""

    def edit(policy: Policy, _: Source | None) -> Config:
        listed = set(map(selector_of, policy.check().rules.protected))
        selectors = [w.strip() if fold(w) in listed else resolve_target(policy, w) for w in targets]
        return switches.unprotect(policy, selectors)

    workspace = HostsWorkspace()
    change = workspace.change(edit, " ".join(["unprotect", *targets]), dry_run=dry_run)
    notes = [] if change.written else [f"Not protected: {some(targets)}"]
    apply_and_report(workspace, change, dry_run, quiet, notes)


def reset(
    project: InProject = False, host: ForHost = None, dry_run: DryRun = False, quiet: Quiet = False
) -> None:
    """Go back to the default states. Profiles, protected tools, hosts' and projects' rules stay."""
    workspace = HostsWorkspace()
    change = workspace.change(switches.reset, "reset", _layer(workspace, project, host), dry_run)
    if not quiet:
        what = "this project's rules" if project else "this host's rules" if host else "the rules"
        done = f"{'Would reset' if dry_run else 'Reset'} {what}."
        tell(done if change.written else "Nothing to reset.")
    apply_and_report(workspace, change, dry_run, quiet)


def undo(dry_run: DryRun = False, quiet: Quiet = False) -> None:
    """Take back the last change to the rules or the servers."""
    workspace = HostsWorkspace()
    label, change = workspace.undo(dry_run)
    if not quiet:
        tell(f"{'Would undo' if dry_run else 'Undid'} {label}.")
    apply_and_report(workspace, change, dry_run, quiet)
    tell_new_lifts(change, dry_run)
    if not (quiet or dry_run or change.written):
        from toolgate.cli.server import name_hosts_behind

        name_hosts_behind()


def tell_new_lifts(change: Change, dry_run: bool) -> None:
    """Print each exception that a change makes to `off`. `--quiet` never hides these."""
    for note in enabling.new_lift_notes(change, dry_run):
        tell(note)


def _layer(
    workspace: HostsWorkspace, project: bool, host: str | None, profile: str | None = None
) -> Source | None:
    """Return the layer that the options choose, if they choose one."""
    if project + (host is not None) + (profile is not None) > 1:
        raise typer.BadParameter("Give at most one of --project, --host and --to-profile.")
    if host is not None:
        return Source("hosts", workspace.named(host).name)
    if profile is not None:
        return Source("profiles", profile)
    return THIS_PROJECT if project else None


def _resolve(policy: Policy, word: str, force: bool) -> str:
    try:
        return resolve_target(policy, word, force)
    except ToolgateError as error:
        resolve_target(policy, word, force=True)  # raises again, unless the word is only unknown
        raise ToolgateError(f"{error} Use --force to record it anyway.") from None


def _notes(
    workspace: HostsWorkspace, change: Change, asked: WantedState, dry_run: bool
) -> list[str]:
    """Return what a command left as it was, and why."""
    policy, state, selectors = change.after, asked.state, asked.selectors
    held = unmoved(policy, asked)
    spared = [name for name in held if state == "protected" and policy.state(name) != "off"]
    notes = unmoved_lines(policy, [name for name in held if name not in spared])
    if spared:
        notes.append(
            f"Not protected: {some(spared)} (a rule for a profile, host or project switches it off)"
        )
    notes += server_hints(policy, selectors)
    if state == "off":
        notes += [*writes_notes(policy, selectors), *plugin_hints(policy, selectors)]

    recorded = "Would record" if dry_run else "Recorded"
    unknown = [selector for selector in selectors if not policy.inventory.select(selector)]
    if unknown and change.written:
        notes.append(f"{recorded} {some(unknown)}, which no known tool matches yet.")
        if names := [name for name in unknown if is_name(name) and not {"_", ":"} & set(name)]:
            notes.append(f"That names one tool. For a server, write @connector:{names[0]}.")
    elif not change.moved() and not held:
        shown = some(["all" if selector == ALL else selector for selector in selectors])
        unsent = state == "on" and any(
            view.why_unsent(name)
            for view in workspace.views(policy.rules)
            for selector in filter(is_name, selectors)
            for name in view.policy.inventory.select(selector)
        )
        lead = "The rules already allow" if unsent else f"Already {STATE_WORDS[state]}"
        already = f"{lead}: {shown}"
        notes.append(f"{already}. {recorded} as a rule of its own." if change.written else already)
    return notes


def apply_and_report(
    workspace: HostsWorkspace,
    change: Change,
    dry_run: bool,
    quiet: bool,
    notes: Sequence[str] = (),
    asked: WantedState | None = None,
) -> None:
    """Update the hosts and report the change. Every command that changes the rules ends here."""
    if quiet:
        failures = {} if dry_run else workspace.catch_up(asked.released if asked else ())
        for failure in failures.values():
            warn(failure, "warning")
        return
    for line in describe(apply_change(workspace, change, dry_run, asked), dry_run, notes):
        tell(*line)
