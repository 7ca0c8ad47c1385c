"""The options that many commands share."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print little but errors and warnings.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would change; write nothing.")]
InProject = Annotated[
    bool, typer.Option("--project", help="Only for this git repository or folder, and below.")
]
Force = Annotated[bool, typer.Option("--force", help="Record a target that is not known yet.")]
Targets = Annotated[
    list[str], typer.Argument(metavar="TARGET", help="A tool, a server, a glob, a category or all.")
]
ForHost = Annotated[str | None, typer.Option("--host", metavar="HOST", help="Only for this host.")]
InHost = Annotated[
    str | None, typer.Option("--host", metavar="HOST", help="Show this host's tools and states.")
]
ToProfile = Annotated[
    str | None,
    typer.Option("--to-profile", metavar="PROFILE", help="Change this profile, or create it."),
]
