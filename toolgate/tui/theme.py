"""The menu's colours. Text is styled by role, and the palette gives each role its look."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Struct, json
from rich.console import Console
from rich.theme import Theme as Roles
from textual.theme import Theme

from toolgate.core.errors import ToolgateError
from toolgate.store import files, paths

# Each colour on dark and on light.
_COLOURS = {
    "background": ("#16181d", "#fcfcfa"),
    "surface": ("#20232b", "#f0f0ec"),
    "cursor": ("#2c3447", "#dde6fa"),
    "line": ("#3b404d", "#cfd1d6"),
    "faint": ("#535a6b", "#b4b8c2"),
    "muted": ("#8b92a3", "#666c78"),
    "text": ("#d9dde6", "#24272e"),
    "accent": ("#b4a0ff", "#6a45d1"),
    "protected": ("#74b2ff", "#1c62c4"),
    "server": ("#6fd3d6", "#0b7078"),
    "new": ("#ff9f6b", "#b34700"),
    "on": ("#72d695", "#19753a"),
    "demand": ("#e8c170", "#8f6200"),
    "off": ("#f28390", "#c22f42"),
}


def _palette(dark: bool) -> dict[str, str]:
    return {role: pair[not dark] for role, pair in _COLOURS.items()}


def theme(dark: bool) -> Theme:
    colours = _palette(dark)
    return Theme(
        name="toolgate-dark" if dark else "toolgate-light",
        dark=dark,
        primary=colours["accent"],
        error=colours["off"],
        foreground=colours["text"],
        background=colours["background"],
        surface=colours["surface"],
        panel=colours["line"],
        secondary=colours["muted"],
    )


@cache
def console(dark: bool) -> Console:
    """Turns roles into styles."""
    colours = _palette(dark)
    roles = colours | {
        "cursor": f"on {colours['cursor']}",
        "heading": f"on {colours['surface']}",
        "title": f"bold {colours['accent']}",
        "brand": f"bold {colours['background']} on {colours['accent']}",
        "server_title": f"bold {colours['server']}",
        "tab": f"bold {colours['accent']} on {colours['cursor']}",
        "reach": f"bold {colours['demand']}",
        "struck": f"strike {colours['muted']}",
        "warning": colours["demand"],
        "error": colours["off"],
    }
    return Console(theme=Roles(roles, inherit=False))


class _Choice(Struct):
    version: int
    dark: bool


def starts_dark() -> bool:
    """Say whether to start dark: as the user last chose, else as COLORFGBG says, else yes."""
    with suppress(ToolgateError):
        if choice := files.read_json(_file(), _Choice):
            return bool(choice.dark)
    return os.environ.get("COLORFGBG", "").rpartition(";")[2] not in ("7", "15")


def remember(dark: bool) -> None:
    files.write(_file(), json.encode(_Choice(1, dark)), durable=False)


def _file() -> Path:
    return paths.state_dir() / "menu.json"
