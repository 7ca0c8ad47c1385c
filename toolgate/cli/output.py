"""Printing. All text goes through here, so that names and descriptions stay text.

Lines are styled without Rich, which takes longer to import than a command may take to run.
"""

import os
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TextIO

import msgspec
import typer

from toolgate.core.text import printable

_STYLES: dict[str, dict[str, Any]] = {
    "protected": {"fg": "blue"},
    "on": {"fg": "green"},
    "demand": {"fg": "yellow"},
    "off": {"fg": "red"},
    "good": {"fg": "green"},
    "warning": {"fg": "yellow"},
    "error": {"fg": "red", "bold": True},
    "bold": {"bold": True},
    "dim": {"dim": True},
}


class Styled(NamedTuple):
    """A piece of text, and the name of the style to print it in."""

    text: str
    style: str = ""


Piece = str | Styled


def say(*parts: Piece) -> None:
    """Print one line, as it is."""
    _write(sys.stdout, [parts])


def tell(text: str, style: str = "", indent: str = "") -> None:
    """Print prose, wrapped on a terminal."""
    lines = _wrap(text, sys.stdout, len(indent))
    _write(sys.stdout, ([indent, Styled(line, style)] for line in lines))


def warn(text: str, level: str = "error") -> None:
    """Print an error or a warning."""
    first, *rest = _wrap(f"{level}: {text}", sys.stderr)
    label, _, first = first.partition(" ")
    _write(sys.stderr, [[Styled(label, level), f" {first}"], *([line] for line in rest)])


def say_json(value: Any) -> None:
    typer.echo(msgspec.json.format(msgspec.json.encode(value), indent=2))


def say_table(rows: Sequence[Sequence[Piece]], right: Iterable[int] = ()) -> None:
    """Print aligned lines. `right` are the columns of numbers."""
    cells = [[Styled(c) if isinstance(c, str) else c for c in row] for row in rows]
    widths = [
        _column_width([_width(c.text) for c in column]) for column in zip(*cells, strict=True)
    ]
    right = set(right)
    lines = []
    for row in cells:
        line: list[Piece] = []
        for at, cell in enumerate(row):
            gap = " " * (widths[at] - _width(cell.text))
            line += [gap, cell, "  "] if at in right else [cell, gap, "  "]
        lines.append(line)
    _write(sys.stdout, lines)


def room_after(*widths: int) -> int:
    """Return the width that is left for a table's last column, after columns of these widths."""
    return max(shutil.get_terminal_size().columns - sum(width + 2 for width in widths), 20)


def _column_width(widths: list[int]) -> int:
    # A few very long cells overflow, rather than push every other row past the screen.
    return max((width for width in widths if width <= 44), default=0)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _wrap(text: str, stream: TextIO, indent: int = 0) -> list[str]:
    if not stream.isatty():
        return text.split("\n")
    wrapper = textwrap.TextWrapper(
        max(shutil.get_terminal_size().columns - indent, 20),
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line for paragraph in text.split("\n") for line in wrapper.wrap(paragraph) or [""]]


def _write(stream: TextIO, lines: Iterable[Sequence[Piece]]) -> None:
    colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"

    def render(part: Piece) -> str:
        if isinstance(part, str):
            return printable(part)
        text = printable(part.text)
        return typer.style(text, **_STYLES[part.style]) if colour and part.style else text

    typer.echo("\n".join("".join(map(render, line)).rstrip(" ") for line in lines), file=stream)


@contextmanager
def showing_progress(quiet: bool = False) -> Iterator[Callable[[str, str], None]]:
    """Show a line for each host on the terminal while the work goes on, and then remove it."""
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
