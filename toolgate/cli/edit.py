"""The `edit` command."""

import os
import subprocess
import sys
from contextlib import suppress

import typer

from toolgate.cli.output import tell, warn
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.review import doubts
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.store import paths
from toolgate.store.config import read_config


def edit() -> None:
    """Open the rules in $EDITOR, then check them."""
    workspace = HostsWorkspace()
    workspace.create()
    if not paths.config_file().exists():
        read_config()  # it says how to bring back a file that was lost
    with suppress(ToolgateError):
        workspace.policy()  # the entries for a rule that is about to go are this machine's
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    while True:
        # As with git, the variable is a shell command, and may carry options.
        done = subprocess.run(["sh", "-c", f'{editor} "$1"', "sh", paths.config_file()])
        if done.returncode:
            raise ToolgateError(
                f"The editor ({editor}) exited with {done.returncode}. Check $VISUAL or $EDITOR."
            )
        try:
            policy = workspace.policy()
            break
        except ToolgateError as error:
            if not sys.stdin.isatty():
                raise
            warn(str(error))
            if not typer.confirm("Edit it again?", default=True):
                raise typer.Exit(1) from None
    tell(f"{paths.shown(paths.config_file())} is valid.")
    for doubt in doubts(policy):
        tell(doubt, "warning")
    for failure in workspace.catch_up().values():
        warn(failure, "warning")
