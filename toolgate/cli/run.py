"""The `run` command."""

import os
import signal
from functools import partial
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from msgspec.structs import replace

from toolgate.cli.output import warn
from toolgate.core.rules.layers import Rules
from toolgate.core.rules.policy import Policy
from toolgate.core.text import some
from toolgate.hosts import marks, registry
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Launch
from toolgate.store.baselines import marked, read_waiting
from toolgate.store.catalogs import host_tools
from toolgate.store.config import decode_config, read_config
from toolgate.store.places import find_place
from toolgate.store.reports import as_listed_for


def run(
    line: Annotated[
        list[str], typer.Argument(metavar="COMMAND", help="A host and its own arguments.")
    ],
    profile: Annotated[
        str | None, typer.Option("--profile", metavar="PROFILE", help="Use this profile.")
    ] = None,
) -> None:
    """Start a host with the tools of this profile and folder, and change none of its settings.

    Any other command gets only the profile.
    """
    program, *arguments = line
    if profile is not None:
        os.environ["TOOLGATE_PROFILE"] = profile
        Policy(_rules_in(Path.cwd()), ()).check()  # an unknown profile is an error
    launch = Launch(arguments)
    if (name := os.path.basename(program)) in registry.NAMES:
        host = registry.snapshot(name)
        launch = host.spec.launch(host, arguments, partial(_policy_in, host))
        # Arguments may be all that gates this run, and unlike an extension they leave no mark.
        if host.connection and (host.spec.calls or launch.arguments != arguments):
            named = (word.rpartition("=")[2] for word in (".", *arguments))  # as in `--cd FOLDER`
            marks.note_run(name, [os.path.realpath(each) for each in named if os.path.isdir(each)])
    for step in launch.steps:
        warn(f"Tools of {step.subject} that are off may be sent: {step.reason}.", "warning")
    if launch.unenforced:
        warn(f"Not enforced for {some(launch.unenforced)} in this run.", "warning")
    _replace_process([program, *launch.arguments], os.environ | launch.variables)


def _rules_in(folder: Path, host: str | None = None) -> Rules:
    config = decode_config(read_config())
    return Rules(config, find_place(config, folder, host=host))


def _policy_in(host: Snapshot, folder: Path) -> Policy:
    """Return the policy for the host's own tools.

    The gateway gates the servers that are behind it.
    """
    tools = marked(host.spec.tools(host, host_tools(host.record)), read_waiting(), host.name)
    # What only another server of the same name has listed still has its name, but is no reader.
    here = as_listed_for(tools, host.spec.project_servers(host, folder))
    writers = (replace(tool, safe_by_default=False) for tool in tools)
    return Policy(
        _rules_in(folder, host.name), {t.name: t for t in (*writers, *here)}.values()
    ).check()


def _replace_process(line: list[str], environment: dict[str, str]) -> NoReturn:
    """Replace this process with the command."""
    # Python ignores these two, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(line[0], line, environment)
    except (OSError, ValueError) as error:
        warn(f"Can't run {line[0]}: {getattr(error, 'strerror', error)}.")
        raise typer.Exit(127 if isinstance(error, FileNotFoundError) else 126) from None
