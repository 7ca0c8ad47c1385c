"""A real terminal to type into: a tmux server of its own."""

import subprocess
import time


class Terminal:
    def __init__(self, user, *command, size=(80, 24), env=None, name="tmux"):
        self._socket = f".{name}"
        self._user, self._env = user, user.env | {"COLORTERM": "truecolor"} | (env or {})
        width, height = map(str, size)
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", width, "-y", height, *command)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server", check=False)

    def tmux(self, *args, check=True):
        # A relative path, since a socket's may be only about a hundred bytes long.
        command = ["tmux", "-u", "-S", self._socket, *args]
        return subprocess.run(
            command, cwd=self._user.home, env=self._env, check=check, capture_output=True, text=True
        ).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def screen(self, colour=False):
        return self.tmux("capture-pane", "-p", *(["-e", "-N"] if colour else []))

    def wait_for(self, text, seconds=20):
        deadline = time.monotonic() + seconds
        while text not in (screen := self.screen()):
            assert time.monotonic() < deadline, f"{text!r} is not in:\n{screen}"
            time.sleep(0.03)
        return screen
