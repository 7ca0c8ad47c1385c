"""The `profile` command, which lists, shows, selects, saves and deletes profiles."""

from typing import Annotated

import typer

from toolgate.cli.options import AsJson, DryRun, InProject, Quiet
from toolgate.cli.output import Styled, say_json, say_table, tell
from toolgate.cli.profile_contents import rules_under, show_profile
from toolgate.cli.switch import apply_and_report, tell_new_lifts
from toolgate.core.edits import profiles
from toolgate.core.edits.change import Change
from toolgate.core.rules.config import Config
from toolgate.core.rules.layers import Source, lifting_layers
from toolgate.core.rules.layers import profiles as known_profiles
from toolgate.core.rules.policy import Policy
from toolgate.core.text import fold, some
from toolgate.core.tools.tool import Json
from toolgate.hosts.view import total_budget
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.store.workspace import THIS_PROJECT


def profile(
    name: Annotated[str | None, typer.Argument(metavar="PROFILE", show_default=False)] = None,
    save: Annotated[
        bool, typer.Option("--save", help="Save the current states as PROFILE.")
    ] = False,
    delete: Annotated[bool, typer.Option("--delete", help="Delete PROFILE.")] = False,
    clear: Annotated[bool, typer.Option("--clear", help="Select no profile.")] = False,
    show: Annotated[
        bool,
        typer.Option("--show", help="Show what PROFILE switches, and what each host would send."),
    ] = False,
    project: InProject = False,
    dry_run: DryRun = False,
    quiet: Quiet = False,
    as_json: AsJson = False,
) -> None:
    """List the profiles, or select one."""
    given = {"--save": save, "--delete": delete, "--clear": clear, "--show": show}
    flags = [flag for flag, on in given.items() if on]
    if len(flags) > 1:
        raise typer.BadParameter(f"{' and '.join(flags)} don't go together.")
    if (save or delete or show) and (name is None or project):
        raise typer.BadParameter(f"{flags[0]} takes a profile's name, and no --project.")
    if clear and name is not None:
        raise typer.BadParameter("--clear takes no name.")
    if show and name is not None:
        return show_profile(name, as_json)
    if name is None and not clear:
        return _list_profiles(as_json)

    def edit(policy: Policy, to: Source | None) -> Config:
        if name is not None and (save or delete):
            return (profiles.save if save else profiles.delete)(policy, name)
        return profiles.select(policy, name, to)

    label = " ".join(filter(None, ["profile", name, *flags]))
    workspace = HostsWorkspace()
    change = workspace.change(edit, label, THIS_PROJECT if project else None, dry_run)
    tell_new_lifts(change, dry_run)
    if quiet:
        return apply_and_report(workspace, change, dry_run, quiet)
    if not change.written:
        tell(f"Nothing to change: `{label}` is already in effect.")
    elif dry_run:
        tell(f"Would {flags[0][2:] if flags else 'select'} the profile {name or ''}".strip() + ".")
    elif save:
        tell(f"Saved the profile {name}. Select it with `toolgate profile {name}`.")
        config = change.after.rules.config
        lifts = {fold(e) for layer in config.profiles.values() for e in layer.user_enabled or ()}
        if offs := [entry for entry in config.user_disabled or () if fold(entry) not in lifts]:
            tell(
                f"These stay off in every profile: {some(offs)}. To switch a tool off in one"
                f" profile only, use `toolgate off TOOL --to-profile {name}`.",
                "dim",
            )
        if places := [str(s) for s in lifting_layers(config) if s.table in ("hosts", "projects")]:
            tell(f"While it is selected, what it has off is also off in {some(places)}.")
    else:
        done = "Deleted" if delete else "Selected"
        tell("No profile is selected now." if clear else f"{done} the profile {name}.")
    return apply_and_report(
        workspace, change, dry_run, quiet, [] if save or delete else _overruled(change, name)
    )


def _overruled(change: Change, name: str | None) -> list[str]:
    """Notes on what keeps the selected profile from taking full effect here."""
    policy, rules = change.after, change.after.rules
    if rules.profile and fold(rules.profile) != fold(name or ""):
        return [f"Here the profile {rules.profile} is in force, chosen by {rules.chosen_by}."]
    if kept_off := profiles.kept_off(policy):
        why = "they are switched off for every profile"
        return [f"The profile has these tools on, but {why}: {some(kept_off)}"]
    return []


def _tokens(workspace: HostsWorkspace, policy: Policy, name: str) -> Json:
    """Return what each host would send in a request under one profile."""
    rules = rules_under(policy.rules, name)
    views = workspace.views(rules)
    return {
        "tokens": total_budget(policy.with_rules(rules), views).sent,
        "byHost": {view.host.name: view.budget.sent for view in views},
    }


def _list_profiles(as_json: bool) -> None:
    # The list is how one finds the right name, so it works while an unknown one is selected.
    workspace = HostsWorkspace()
    policy = workspace.policy(checked=False)
    rules = policy.rules
    rows: list[Json] = [
        {
            "name": name,
            "selected": name == rules.profile,
            "modified": name == rules.profile and rules.modified,
            "builtIn": name not in rules.config.profiles,
            **_tokens(workspace, policy, name),
        }
        for name in known_profiles(rules.config)
    ]
    if as_json:
        say_json(rows)
    else:
        marks = {"modified": "modified", "builtIn": "built in"}
        say_table(
            [
                [
                    Styled("*" if row["selected"] else " ", "good"),
                    Styled(str(row["name"]), "bold" if row["selected"] else ""),
                    *(
                        [f"{host} ~{sent:,}" for host, sent in row["byHost"].items()]
                        or [f"~{row['tokens']:,}"]
                    ),
                    "tokens",
                    Styled(", ".join(word for key, word in marks.items() if row[key]), "dim"),
                ]
                for row in rows
            ],
            right=[] if workspace.found else [2],
        )
    policy.check()
