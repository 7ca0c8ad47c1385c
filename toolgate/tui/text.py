"""Styled lines. Nothing here reads markup, and other people's text is made printable first."""

import re
from collections.abc import Iterable, Iterator, Mapping

from rich.cells import cell_len, set_cell_size
from rich.style import Style
from rich.text import Span, Text

from toolgate.core.rules.policy import State
from toolgate.core.text import printable
from toolgate.tui.theme import console

MARKS: Mapping[State, str] = {"protected": "◆", "on": "●", "demand": "◐", "off": "○"}
NEW, GAP, READ_ONLY = "✦", "!", "ro"

# A break in the middle of a sentence, from a docstring that was wrapped for an editor.
_HARD_WRAP = re.compile(r"(?<=[^\n]{55}[\w,])\r?\n[ \t]*(?=[A-Za-z(`])")

Piece = str | tuple[str, str] | Text  # plain, or with its role


def line(*parts: Piece) -> Text:
    plain, spans = "", list[Span]()
    for part in parts:
        if isinstance(part, Text):
            spans += [span.move(len(plain)) for span in part.spans]
            plain += part.plain
        elif isinstance(part, str):
            plain += part
        else:
            spans += [Span(len(plain), len(plain) + len(part[0]), part[1])] if all(part) else []
            plain += part[0]
    return Text(printable(plain).replace("\n", " "), spans=spans, end="")


def wrap(width: int, *parts: Piece, indent: int = 0) -> list[Text]:
    text, room = line(*parts), max(width - indent, 2)
    lines = [text] if text.cell_len <= room else text.wrap(console(True), room, overflow="fold")
    return [line(" " * indent, each) for each in lines]


def paragraphs(width: int, text: str) -> Iterator[Text]:
    for part in _HARD_WRAP.sub(" ", text.strip()).splitlines():
        yield from wrap(width, part)


def fit(text: str, width: int) -> str:
    """Shorten text to `width` cells by cutting its middle. Long names differ at their ends."""
    if cell_len(text) <= width:
        return text
    tail = text[len(text) - width // 3 :]
    while cell_len(tail) > max(width // 3, 0):
        tail = tail[1:]
    return set_cell_size(text, max(width - cell_len(tail) - 1, 0)).rstrip() + "…" + tail


def spread(left: Text, right: Text, width: int) -> Text:
    """Return `left` and `right` at the two ends of a line. `left` is cut if they don't fit."""
    left = left.copy()
    left.truncate(max(width - right.cell_len, 1), overflow="ellipsis", pad=True)
    return line(left, right)


def bar(width: int, most: int, *shares: tuple[int, str], track: bool = False) -> Text:
    """Return a bar that shows shares of `most` end to end. Any share above zero is visible."""
    parts, total, drawn = list[Piece](), 0, 0
    for amount, role in shares:
        total += amount
        if amount > 0 and most:
            end = min(max(round(total / most * width), drawn + 1), width)
            parts.append(("━" * (end - drawn), role))
            drawn = end
    return line(*parts, (("━" if track else " ") * (width - drawn), "line"))


def button(key: str, *parts: Piece) -> Text:
    """Text on which a click does what `key` does."""
    text = line(*parts)
    text.stylize(Style(meta={"key": key}))
    return text


def hints(keys: Iterable[tuple[str, str, str]], width: int) -> Text:
    """Return the line of key hints.

    Each is a label, an action and a key. The last two always fit.
    """
    buttons = [button(key, (shown, "title"), (f" {does}", "muted")) for shown, does, key in keys]
    while len(buttons) > 2 and sum(each.cell_len + 2 for each in buttons) - 2 > width:
        del buttons[-3]
    return line("  ").join(buttons)


def edited(text: str, key: str, typed: str) -> str:
    """Return a line of input after a key."""
    match key:
        case "backspace":
            return text[:-1]
        case "ctrl+u":
            return ""
        case "ctrl+w":
            return text[: text.rstrip().rfind(" ") + 1]
    return (text + typed)[:256]
