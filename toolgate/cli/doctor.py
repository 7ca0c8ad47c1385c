"""The `doctor` command."""

import typer

from toolgate.cli.options import AsJson
from toolgate.cli.output import Styled, say, say_json, tell
from toolgate.core.text import count


def doctor(as_json: AsJson = False) -> None:
    """Check the files, the servers and the hosts, and say how to fix each problem."""
    from toolgate.hosts.doctor import checks

    done = list(checks())
    problems = [problem for check in done for problem in check.problems]
    serious = sum(problem.serious for problem in problems)
    if as_json:
        say_json(done)
    else:
        for check in done:
            worst = max((problem.serious for problem in check.problems), default=None)
            summary = f": {check.summary}" if check.summary else ""
            say(_MARKS[worst], check.subject, Styled(summary, "dim"))
            for problem in check.problems:
                tell(f"  {problem.what}")
                tell(f"  {problem.fix}", "bold")
        found = f"{count(serious, 'problem')}, {count(len(problems) - serious, 'warning')}."
        tell(f"\n{found}" if problems else "\nAll is well.")
    if serious:
        raise typer.Exit(1)


_MARKS = {
    None: Styled("ok       ", "good"),
    False: Styled("warning  ", "warning"),
    True: Styled("problem  ", "error"),
}
