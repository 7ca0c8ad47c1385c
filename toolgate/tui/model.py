"""The menu's state, and what each key does to it.

Every key comes through `press`, in the order typed. With focus passed between widgets, the
letters that closely follow `/` would reach the list and switch tools.
"""

from collections.abc import Callable
from typing import Literal

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import State
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.tui import changes
from toolgate.tui.changes import Outcome
from toolgate.tui.dialogs import Profiles
from toolgate.tui.outline import ORDERS, Outline
from toolgate.tui.text import edited

Mode = Literal["list", "filter", "help", "profiles", "naming"]

_STEPS = {"up": -1, "k": -1, "down": 1, "j": 1, "ctrl+p": -1, "ctrl+n": 1}
_PAGES = {"pageup": -1, "pagedown": 1}
_STATES: dict[str, State] = {"o": "on", "d": "demand"}


class Model:
    def __init__(self, workspace: HostsWorkspace) -> None:
        self._workspace = workspace
        self._stamp: object = None
        self.outline = Outline()
        self.mode: Mode = "list"
        self.profiles: Profiles | None = None
        self.problem = ""  # with the files; the outline keeps what they last held
        self.outcome = Outcome("")
        self.page = 1  # the rows in view
        workspace.create()
        self.follow()

    def follow(self) -> bool:
        """Read the files if they have changed, and say whether they had."""
        stamp = self._workspace.stamp()
        if stamp == self._stamp:
            return False
        self._stamp = stamp
        try:
            # Unchecked, so that a profile that is gone can be replaced from here.
            policy = self._workspace.policy(checked=False)
        except ToolgateError as error:
            self.problem = str(error)
        else:
            self.problem = policy.rules.error
            self.outline.follow(policy)
        return True

    def press(self, key: str, typed: str = "") -> None:
        """`key` is the character for keys that have one, else its name. `typed` is for inputs."""
        self.outcome = Outcome("")
        match self.mode:
            case "list":
                self._in_list(key)
            case "filter":
                self._in_filter(key, typed)
            case "help":
                self.mode = "list"
            case "profiles" | "naming":
                self._in_profiles(key, typed)

    def _in_list(self, key: str) -> None:
        outline, workspace = self.outline, self._workspace
        policy, row = outline.policy, outline.row
        match key:
            case "space" if policy and row:
                self._change(lambda: changes.toggle(workspace, policy, row))
            case "o" | "d" if policy and row:
                self._change(lambda: changes.switch(workspace, policy, row, _STATES[key]))
            case "u":
                self._change(lambda: changes.undo(workspace))
            case "p" if policy:
                self.mode, self.profiles = "profiles", Profiles(policy)
            case "/":
                self.mode = "filter"
            case "?":
                self.mode = "help"
            case "escape":
                outline.filter("")
            case "s":
                outline.sort(ORDERS[(ORDERS.index(outline.order) + 1) % len(ORDERS)])
                self.outcome = Outcome(f"Sorted by {outline.order}.")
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

    def _in_filter(self, key: str, typed: str) -> None:
        outline = self.outline
        if key == "escape" or (key == "backspace" and not outline.query):
            self.mode = "list"
            outline.filter("")
        elif key == "enter":
            self.mode = "list"
        elif (query := edited(outline.query, key, typed)) != outline.query:
            outline.filter(query)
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
                saved = self._change(lambda: changes.save_profile(workspace, name))
                self.mode = "list" if saved else "naming"
        elif key in ("escape", "q", "p"):
            self.mode = "list"
        elif key == "s" or (key == "enter" and profiles.saving):
            self.mode, profiles.cursor = "naming", len(profiles.names)
        elif key == "enter":
            self._change(lambda: changes.select_profile(workspace, profiles.names[profiles.cursor]))
            self.mode = "list"
        else:
            profiles.cursor = (profiles.cursor + _STEPS.get(key, 0)) % (len(profiles.names) + 1)

    def _move(self, key: str) -> None:
        step = _STEPS.get(key, 0) + _PAGES.get(key, 0) * self.page
        self.outline.move_to(self.outline.cursor + step)

    def _change(self, change: Callable[[], Outcome]) -> bool:
        try:
            self.outcome = change()
        except ToolgateError as error:
            refusal = "Nothing changed. Mend the file first." if self.problem else str(error)
            self.outcome = Outcome(refusal, "error")
        self.follow()
        return self.outcome.style != "error"
