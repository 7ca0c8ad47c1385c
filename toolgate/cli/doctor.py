"""`doctor`."""

import typer

from toolgate.cli.output import tell
from toolgate.hosts import registry


def doctor() -> None:
    """Check the files, the servers and the hosts, and say how to mend each problem."""
    problems = [problem for host in registry.hosts() for problem in host.problems()]
    for problem in problems:
        tell(f"{problem.what} {problem.mend}")
    if problems:
        raise typer.Exit(1)
