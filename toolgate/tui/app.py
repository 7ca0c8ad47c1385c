"""The Textual app: it passes keys and clicks to the model, and draws what has changed."""

import gc
import signal
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from itertools import islice

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult, SuspendNotSupported
from textual.containers import Container
from textual.screen import Screen

from toolgate.core.errors import ToolgateError
from toolgate.hosts import registry
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.store import files
from toolgate.store.paths import usage_file
from toolgate.tui import frame, theme
from toolgate.tui.actions import StatusLine
from toolgate.tui.details import captions, details
from toolgate.tui.dialogs import change_lines, help_lines
from toolgate.tui.header import header_lines
from toolgate.tui.model import Model
from toolgate.tui.outline import FILTERS, ORDERS, Group
from toolgate.tui.scope import MenuWorkspace
from toolgate.tui.widgets import Lines, Pane, ToolList

WIDE = 110  # columns, from which the details stand beside the list
TALL = 36  # rows, from which each host has a budget line of its own
FOLLOW_SECONDS = 0.25
SURVEY_SECONDS = 0.9

_COMMANDS = {"S": ["scan"], "C": ["connect", "--all"]}
_TITLES = {
    "help": "Keys",
    "changes": "Changes of tools",
    "profiles": "Profiles",
    "naming": "Profiles",
}
_SCROLLS = {"j": 3, "down": 3, "k": -3, "up": -3, "pagedown": 15, "pageup": -15}


class Menu(App[None]):
    """The Textual app that shows the menu."""

    TITLE = "toolgate"
    CSS_PATH = "menu.tcss"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (WIDE, "wide")]  # noqa: RUF012

    def __init__(self) -> None:
        super().__init__()
        for dark in (True, False):
            self.register_theme(theme.theme(dark))
        self.theme = theme.theme(theme.starts_dark()).name
        self.bug: Exception | None = None
        self.model = model = Model(MenuWorkspace())
        self._usage_stamp: files.Stamp = None
        self._captions = Text(), Text()
        self._drawn: dict[str, tuple[object, ...]] = {}
        outline = model.outline
        self._top = Lines(lambda width: header_lines(model, width, self.size.height >= TALL), "top")
        self._banner = Lines(lambda width: frame.banner_lines(model, width), "banner")
        self._list = ToolList(outline, "list")
        self._details = Pane(self._detail_lines, "details")
        self._panes = Container(self._list, self._details, id="panes")
        self._status = Lines(lambda width: frame.status_lines(model, width), "status")
        self._keys = Lines(lambda width: frame.key_lines(model, width), "keys")
        self._dialog = Pane(self._dialog_lines, "dialog")

    def get_default_screen(self) -> Screen[None]:
        # Left to the first resize, the class would cost a second layout and paint.
        return Screen(id="_default", classes="narrow" if self.size.width < WIDE else "wide")

    def compose(self) -> ComposeResult:
        yield from (self._top, self._banner, self._panes, self._status, self._keys, self._dialog)

    def on_mount(self) -> None:
        self._show()

    def on_ready(self) -> None:
        if not gc.isenabled():
            # Collection was off during the start. Freezing keeps the schemas out of later ones.
            gc.freeze()
            gc.set_threshold(20_000)
            gc.enable()
        self.set_interval(FOLLOW_SECONDS, self._follow)
        self.set_interval(SURVEY_SECONDS, self._start_survey)
        self._start_survey()

    def on_resize(self) -> None:
        self.call_after_refresh(self._top.redraw)  # its lines depend on the height too

    def on_key(self, event: events.Key) -> None:
        event.prevent_default()
        typed = (event.character or "") if event.is_printable else ""
        if event.key.startswith("alt+"):
            # Escape and a key that follows it closely arrive as one, but alt+d must not switch.
            self._press("escape")
            if typed in ("j", "k", "q", "/") or typed.isdigit():
                self._press(typed, typed)
        else:
            self._press(typed.strip() or event.key, typed)

    def on_paste(self, event: events.Paste) -> None:
        self._press("paste", " ".join(event.text.split()))

    def on_click(self, event: events.Click) -> None:
        model = self.model
        match str(event.style.meta.get("key", "")).split():
            case ["pick", index] if model.profiles:
                model.mode, model.profiles.cursor = "profiles", int(index)
                self._press("enter")
            case _ if self._dialog.display and event.widget not in (self._dialog, self._keys):
                model.mode = "list"
            case ["sort", order]:
                model.outline.sort(next(each for each in ORDERS if each == order))
            case ["only", state] if model.mode == "list":
                only = next(each for each in FILTERS if each == state)
                model.outcome = StatusLine("")
                model.outline.filter(
                    model.outline.query, "" if model.outline.only == only else only
                )
            case [key] if model.mode == "list" or event.widget is self._keys:
                self._press(key)
        self._show()

    def on_tool_list_clicked(self, click: ToolList.Clicked) -> None:
        model = self.model
        if model.mode in ("list", "filter"):
            model.mode = "list"
            model.outline.move_to(click.index)
            folds = isinstance(model.outline.row, Group)
            self._press("space" if click.on_state else "enter" if folds else "")

    def _press(self, key: str, typed: str = "") -> None:
        model = self.model
        model.page = self._list.page
        match model.mode, key:
            case (_, "ctrl+c") | ("list", "q"):
                self.exit()
            case "list", "t":
                self.theme = theme.theme(not self.current_theme.dark).name
                with suppress(ToolgateError):
                    theme.remember(self.current_theme.dark)
            case "list", "J" | "K" | "shift+down" | "shift+up":
                _scroll(self._details, 3 if key in ("J", "shift+down") else -3)
            case "help" | "changes", _ if key in _SCROLLS:
                _scroll(self._dialog, _SCROLLS[key])
            case "list", "S" | "C" if key == "S" or model.enforcers == []:
                self._run_command(_COMMANDS[key])
            case _:
                model.press(key, typed)
        self._show(to_cursor=True)

    def _run_command(self, arguments: list[str]) -> None:
        """Give the terminal to a command, and take it back once the user has read the result."""
        # Ctrl+C should end the command, and not the menu behind it.
        handler = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            with self.suspend():
                print("\n$ toolgate", *arguments, file=sys.__stdout__, flush=True)
                subprocess.run([sys.executable, "-P", "-m", "toolgate", *arguments], check=False)
                with suppress(EOFError):
                    input("\nPress Enter to go back to the menu. ")
        except SuspendNotSupported:
            self.model.outcome = StatusLine(f"Run `toolgate {' '.join(arguments)}`.", "warning")
        finally:
            signal.signal(signal.SIGINT, handler)
        self.model.take_survey(HostsWorkspace().enforcers())

    def _show(self, to_cursor: bool = False) -> None:
        """Redraw the parts whose inputs have changed."""
        model, outline = self.model, self.model.outline
        known = outline.scope, model.problem, model.enforcers, model.offer_is_closed
        if self._changed("top", *known, model.reach, outline.only):
            self._top.redraw()
        if self._changed("frame", *known):
            title = frame.banner_title(model)
            self._banner.display, self._banner.border_title = bool(title), title
            self._banner.set_class(bool(model.problem), "broken")
            self._banner.redraw()
            self._panes.visible = outline.policy is not None
            self._panes.set_class(bool(model.problem), "stale")
        stale = self._changed("contents", outline.scope, outline.usage)
        moved = self._changed("row", outline.row)
        self._list.redraw(to_cursor or moved)
        if stale or moved:
            self._details.redraw(reveal=moved)
        self._status.redraw()
        if self._changed("keys", model.mode, outline.is_filtered, *known):
            self._keys.redraw()
        self._show_dialog()

    def _changed(self, part: str, *inputs: object) -> bool:
        before = self._drawn.get(part)
        self._drawn[part] = inputs
        return not before or any(old is not new for old, new in zip(before, inputs, strict=True))

    def _show_dialog(self) -> None:
        model, dialog = self.model, self._dialog
        is_open = model.mode in _TITLES
        opens = is_open and not dialog.display
        if dialog.display != is_open:
            dialog.display = is_open
        if is_open:
            dialog.border_title = _TITLES[model.mode]
            width = min(120 if model.mode == "changes" else 68, self.size.width)
            lines = islice(self._dialog_lines(width - 5), self.size.height)
            dialog.styles.width, dialog.styles.height = width, len(list(lines)) + 2
            dialog.redraw(reveal=opens)
        if model.profiles and model.mode in ("profiles", "naming"):
            at = model.profiles.cursor
            dialog.go_to(min(max(dialog.scroll_offset.y, at + 1 - max(dialog.size.height, 1)), at))
            self.call_after_refresh(self._price_profiles)

    def _price_profiles(self) -> None:
        if self.model.profiles and self.model.profiles.price_next():
            self._show_dialog()

    def _detail_lines(self, width: int) -> Iterable[Text]:
        pane, outline = self._details, self.model.outline
        if (latest := captions(outline, width - 1)) != self._captions:
            pane.border_title, pane.border_subtitle = self._captions = latest
        return details(outline, width, low=self.size.width < WIDE)

    def _dialog_lines(self, width: int) -> Iterable[Text]:
        model = self.model
        if model.mode == "changes":
            return change_lines(model.entries, width)
        if model.mode == "help" or not model.profiles:
            return help_lines(width)
        return model.profiles.lines(width, naming=model.mode == "naming")

    def _follow(self) -> None:
        if self.model.follow():
            self._show()

    def _start_survey(self) -> None:
        if not self.workers:
            self.run_worker(self._survey, thread=True)

    def _handle_exception(self, error: Exception) -> None:
        """Textual would print a traceback with every variable. The command's boundary logs it."""
        if self.is_headless:
            return super()._handle_exception(error)
        self.bug = self.bug or error
        return self.exit()

    def _survey(self) -> None:
        """Read the hosts' files and the usage in a thread, so that the menu never waits."""
        from toolgate.store.usage import read_usage

        model, hosts = self.model, HostsWorkspace().enforcers()
        usages, problem, stamp = {}, "", files.stamp(usage_file())
        if stamp != self._usage_stamp:
            try:
                usages = {name: read_usage(host=name or None) for name in ("", *registry.NAMES)}
            except ToolgateError as error:
                problem = str(error)

        def take() -> None:
            self._usage_stamp = stamp
            if hosts != model.enforcers:
                model.take_survey(hosts)
            if usages:
                model.outline.count(usages)
            if problem:
                model.outcome = StatusLine(problem, "warning")
            self._show()

        if hosts != model.enforcers or stamp != self._usage_stamp:
            self.call_later(take)
        import_module("toolgate.store.toml_edit")  # or the first change would wait for it


def _scroll(pane: Pane, lines: int) -> None:
    pane.go_to(pane.scroll_offset.y + lines)


def run_menu() -> None:
    menu = Menu()
    menu.run()
    if menu.bug:
        raise menu.bug
    if menu.return_code:
        raise SystemExit(menu.return_code)
