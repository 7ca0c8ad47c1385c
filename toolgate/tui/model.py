"""The menu's state, and what each key does to it.

Every key comes through `press`, in the order typed. With focus passed between widgets, the
letters that closely follow `/` would reach the list and switch tools.
"""

from collections.abc import Callable
from typing import Literal

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.layers import Source
from toolgate.core.rules.policy import State
from toolgate.store import paths
from toolgate.store.baselines import WaitingChange
from toolgate.store.places import project_root
from toolgate.store.workspace import THIS_PROJECT
from toolgate.tui import actions
from toolgate.tui.actions import StatusLine
from toolgate.tui.dialogs import Profiles
from toolgate.tui.outline import FILTERS, ORDERS, Outline
from toolgate.tui.scope import HostScope, MenuWorkspace
from toolgate.tui.text import edited

Mode = Literal["list", "filter", "help", "changes", "profiles", "naming"]
Reach = Literal["everywhere", "project", "host"]

_STEPS = {"up": -1, "k": -1, "down": 1, "j": 1, "ctrl+p": -1, "ctrl+n": 1}
_DIGITS = frozenset("123456789")
_PAGES = {"pageup": -1, "pagedown": 1}
_STATES: dict[str, State] = {"o": "on", "d": "demand"}


class Model:
    """All that the menu shows, apart from how it is drawn."""

    def __init__(self, workspace: MenuWorkspace) -> None:
        self._workspace = workspace
        self._stamp: object = None
        self.outline = Outline()
        self.mode: Mode = "list"
        self.profiles: Profiles | None = None
        self.problem = ""  # what is wrong with the files; the outline keeps their last content
        self.outcome = StatusLine("")
        found = sorted(workspace.found, key=lambda host: not host.connected)
        self.host = found[0].name if found else ""  # the name of the one in view, or empty for all
        self.reach: Reach = "everywhere"  # where the changes that keys make apply
        self.enforcers: list[str] | None = None  # until the hosts are surveyed
        self.waiting = 0  # the number of tool changes that wait to be accepted
        self.entries: list[WaitingChange] = []  # the same in full, while their dialog is open
        self.offer_is_closed = False
        self.page = 1  # the rows in view
        workspace.create()
        self.follow()

    @property
    def place(self) -> str:
        """Where changes hold, in words."""
        scope = self.outline.scope
        if self.reach == "project":
            return f"in the project {paths.shown(project_root(self._workspace.folder))}"
        return f"in {scope.host.title}" if self._layer and scope and scope.host else "everywhere"

    def take_survey(self, enforcers: list[str]) -> None:
        """Record which hosts enforce the gate, at the start and whenever that changes."""
        self.enforcers = enforcers
        self._workspace.look_again()
        self.follow(anyway=True)

    def follow(self, anyway: bool = False) -> bool:
        """Read the files if they have changed, and say whether they had."""
        stamp = self._workspace.stamp()
        if stamp == self._stamp and not anyway:
            return False
        self._stamp = stamp
        try:
            # Unchecked, so that a profile that is gone can be replaced from here.
            policy = self._workspace.policy(checked=False)
        except ToolgateError as error:
            self.problem = str(error)
        else:
            self.problem, self.waiting = policy.rules.error, len(self._workspace.waiting())
            scope = HostScope(self._workspace, policy, self.host, self.enforcers is not None)
            if self.reach == "host" and not scope.host:
                self.reach = "everywhere"
            self.outline.follow(scope)
        return True

    def press(self, key: str, typed: str = "") -> None:
        # `key` is the character for keys that have one, else its name. `typed` is for inputs.
        self.outcome = StatusLine("")
        match self.mode:
            case "list":
                self._in_list(key)
            case "filter":
                self._in_filter(key, typed)
            case "help":
                self.mode = "list"
            case "changes":
                self.mode = "list"
                if key == "a":
                    self._change(lambda: actions.accept(self._workspace, self.entries))
            case "profiles" | "naming":
                self._in_profiles(key, typed)

    def _in_list(self, key: str) -> None:
        outline, workspace = self.outline, self._workspace
        scope, row, to = outline.scope, outline.row, self._layer
        match key:
            case "space" if scope and row:
                self._change(lambda: actions.toggle(workspace, scope, row, to))
            case "o" | "d" if scope and row:
                self._change(lambda: actions.switch(workspace, scope, row, to, _STATES[key]))
            case "w":
                self._next_reach()
            case _ if scope and (key in ("tab", "shift+tab") or key in _DIGITS):
                self._choose_host([host.name if host else "" for host in scope.tabs], key)
            case "c":
                self._change(self._open_changes)
            case "f":
                only = FILTERS[(FILTERS.index(outline.only) + 1) % len(FILTERS)]
                outline.filter(outline.query, only)
            case "u":
                self._change(lambda: actions.undo(workspace))
            case "p" if scope:
                self.mode, self.profiles = "profiles", Profiles(scope)
            case "/":
                self.mode = "filter"
            case "?":
                self.mode = "help"
            case "escape":
                self.offer_is_closed |= not outline.is_filtered
                outline.filter("", "")
            case "s":
                outline.sort(ORDERS[(ORDERS.index(outline.order) + 1) % len(ORDERS)])
                self.outcome = StatusLine(f"Sorted by {outline.order}.")
            case "enter":
                outline.fold()
            case "left" | "h" | "right" | "l":
                outline.fold(key in ("left", "h"))
            case "z":
                outline.fold_all()
            case "[" | "]":
                outline.jump(1 if key == "]" else -1)
            case "home" | "g" | "end" | "G":
                outline.move_to(0 if key in ("home", "g") else len(outline.rows))
            case _:
                self._move(key)

    @property
    def _layer(self) -> Source | None:
        layers = {"project": THIS_PROJECT, "host": Source("hosts", self.host)}
        return layers.get(self.reach)

    def _next_reach(self) -> None:
        reaches: list[Reach] = ["everywhere", "project"]
        if (scope := self.outline.scope) and scope.host and len(scope.found) > 1:
            reaches.insert(1, "host")
        self.reach = reaches[(reaches.index(self.reach) + 1) % len(reaches)]
        self.outcome = StatusLine(f"From now on, keys switch tools {self.place}.")

    def _choose_host(self, names: list[str], key: str) -> None:
        if not key.isdigit():
            at = names.index(self.host) if self.host in names else 0
            self.host = names[(at + (1 if key == "tab" else -1)) % len(names)]
        elif int(key) <= len(names):
            self.host = names[int(key) - 1]
        reach = self.reach
        self.follow(anyway=True)
        if self.reach != reach:
            self.outcome = StatusLine("Keys switch tools everywhere again.", "warning")

    def _open_changes(self) -> StatusLine:
        self.entries = self._workspace.changes()
        self.mode = "changes" if self.entries else "list"
        return StatusLine("" if self.entries else "No tool has changed.")

    def _in_filter(self, key: str, typed: str) -> None:
        outline = self.outline
        if key == "escape" or (key == "backspace" and not outline.query):
            self.mode = "list"
            outline.filter("", outline.only)
        elif key == "enter":
            self.mode = "list"
        elif (query := edited(outline.query, key, typed)) != outline.query:
            outline.filter(query, outline.only)
        elif not typed:
            self._move(key)

    def _in_profiles(self, key: str, typed: str) -> None:
        profiles, workspace = self.profiles, self._workspace
        assert profiles
        name = profiles.new_name.strip()
        if self.mode == "naming":
            profiles.new_name = edited(profiles.new_name, key, typed)
            if key == "escape":
                self.mode = "profiles"
            elif key == "enter" and name:
                saved = self._change(lambda: actions.save_profile(workspace, name))
                self.mode = "list" if saved else "naming"
        elif key in ("escape", "q", "p"):
            self.mode = "list"
        elif key == "s" or (key == "enter" and profiles.saving):
            self.mode, profiles.cursor = "naming", len(profiles.names)
        elif key == "enter":
            self._change(lambda: actions.select_profile(workspace, profiles.names[profiles.cursor]))
            self.mode = "list"
        else:
            profiles.cursor = (profiles.cursor + _STEPS.get(key, 0)) % (len(profiles.names) + 1)

    def _move(self, key: str) -> None:
        step = _STEPS.get(key, 0) + _PAGES.get(key, 0) * self.page
        self.outline.move_to(self.outline.cursor + step)

    def _change(self, change: Callable[[], StatusLine]) -> bool:
        try:
            self.outcome = change()
        except ToolgateError as error:
            refusal = "Nothing changed. Fix the file first." if self.problem else str(error)
            self.outcome = StatusLine(refusal, "error")
        self.follow()
        return self.outcome.style != "error"
