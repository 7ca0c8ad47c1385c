"""Applies a change of the rules to the hosts, and prints what it did."""

from collections.abc import Sequence

from toolgate.cli.output import tell, warn
from toolgate.core.edits.change import Change
from toolgate.hosts.effects import Asked, take_effect
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.wording import describe


def finish(
    workspace: HostsWorkspace,
    change: Change,
    dry_run: bool,
    quiet: bool,
    notes: Sequence[str] = (),
    asked: Asked | None = None,
) -> None:
    """Update the hosts and report the change. Every command that changes the rules ends here."""
    if quiet:
        failures = {} if dry_run else workspace.catch_up(asked.released if asked else ())
        for failure in failures.values():
            warn(failure, "warning")
        return
    for line in describe(take_effect(workspace, change, dry_run, asked), dry_run, notes):
        tell(*line)
