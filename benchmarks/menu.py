"""The menu's first paint against a minimal Textual app's, and how soon a key is answered.

    python -m benchmarks.menu DATA

Both programs run in a pseudo-terminal.
"""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.workload import home, workloads

TOOLGATE = [str(Path(sys.executable).with_name("toolgate"))]
MINIMAL = [
    sys.executable,
    "-c",
    "from textual.app import App\n"
    "from textual.widgets import Static\n"
    "class Minimal(App):\n"
    "    def compose(self): yield Static('Calls')\n"
    "Minimal().run()",
]
Size = tuple[int, int]
ROUNDS = 9
KEYS = {
    "space on a category": " " * 6,
    "unfold": "z",
    "move": "j" * 10,
    "space": " " * 6,
    "on, demand": "od" * 3,
    "undo": "u" * 4,
    "page": ["\x1b[6~"] * 6,
    "sort": "s" * 6,
    "fold all": "z" * 4,
    "profiles": "p" * 4,
    "host": "\t" * 6,
    "filter by state": "f" * 6,
    "filter": "/create iss\r",
}


class Running:
    def __init__(self, command: list[str], folder: str, size: Size) -> None:
        self.terminal, child = pty.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        env = {
            "HOME": folder,
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "LANG": "C.UTF-8",
        }
        start, seen = time.perf_counter(), b""
        self.process = subprocess.Popen(command, stdin=child, stdout=child, stderr=child, env=env)
        os.close(child)
        while b"Calls" not in seen:
            seen += os.read(self.terminal, 1 << 20)
        self.first_paint = time.perf_counter() - start

    def press(self, key: str, quiet: float = 0.25) -> float:
        """The time until the last byte of the answer, not the first."""
        start = last = time.perf_counter()
        os.write(self.terminal, key.encode())
        while select.select([self.terminal], [], [], quiet)[0]:
            os.read(self.terminal, 1 << 20)
            last = time.perf_counter()
        return last - start

    def end(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


def first_paints(homes: dict[int, str], size: Size) -> None:
    cases = {"minimal": (MINIMAL, homes[5000])} | {n: (TOOLGATE, h) for n, h in homes.items()}
    times = {name: [] for name in cases}
    for _ in range(ROUNDS + 1):
        for name, (command, folder) in cases.items():
            running = Running(command, folder, size)
            times[name].append(running.first_paint)
            running.end()
    floor = median(times.pop("minimal")[1:])
    print(f"  first paint, minimal app  {floor * 1000:5.0f} ms")
    for total, each in times.items():
        took = median(each[1:])
        print(f"  first paint, {total:5,} tools  {took * 1000:5.0f} ms  {took / floor:.2f}×")


def keys(folder: str, size: Size) -> None:
    running = Running(TOOLGATE, folder, size)
    running.press("", quiet=1)
    for name, presses in KEYS.items():
        took = [running.press(key) * 1000 for key in presses]
        print(f"  5,000 tools, {name:<20} median {median(took):3.0f} ms, worst {max(took):3.0f} ms")
    running.end()


def main(data: Path) -> None:
    with ExitStack() as stack:
        users = {n: stack.enter_context(home(each)) for n, each in workloads(data).items()}
        homes = {n: str(user.home) for n, user in users.items()}
        for size in ((80, 24), (200, 60)):
            print(f"{size[0]}×{size[1]}")
            first_paints(homes, size)
            keys(homes[5000], size)
        print("80×24, with one host that gets every server and one that is only found")
        users[5000].write(".claude.json", "{}")
        users[5000].write(".config/opencode/opencode.json", "{}")
        users[5000].run("connect", "opencode")
        keys(homes[5000], (80, 24))


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
