"""A line for each host on the terminal, which shows the work going on and is gone afterwards."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from toolgate.hosts.plans import Progress


@contextmanager
def showing_progress(quiet: bool = False) -> Iterator[Progress]:
    if quiet or not sys.stderr.isatty():
        yield lambda title, doing: None
        return
    from rich import progress
    from rich.console import Console

    fields = "description", "fields[doing]"
    columns = [progress.TextColumn(f"{{task.{f}}}", markup=False) for f in fields]
    spinner, tasks = progress.SpinnerColumn(finished_text="✓"), {}
    with progress.Progress(spinner, *columns, console=Console(stderr=True), transient=True) as rows:

        def show(title: str, doing: str) -> None:
            if title not in tasks:
                tasks[title] = rows.add_task(title, doing=doing, total=1)
            rows.reset(tasks[title], completed=not doing, doing=doing)
            rows.advance(tasks[title], 0)  # this is what marks a task as finished

        yield show
