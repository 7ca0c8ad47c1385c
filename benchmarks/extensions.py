"""What the extensions add to the real Claude Code and the real opencode.

    .ci/hosts && .ci/offline python -m benchmarks.extensions

Two homes take turns, one connected and one not. The connected one has rules under which both
send the same tools, so the difference is the extension's own time. A start is timed from the launch
to the first request, and a turn at the scripted model, from one request to the next, with a tool
call between them. opencode has made its npm install in both homes, as it does on a first start
with a network, so this has to be run once without .ci/offline, with --prepare.
"""

import argparse
import os
import shutil
import subprocess
import time
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from tests import node
from tests.gateway.wire import Servers
from tests.hosts.in_place import ClaudeInPlace, OpencodeInPlace
from tests.user import ROOT, User, definition

CALLS = 30
AS_WITHOUT = {
    "claude": ["Agent", "Workflow", "ScheduleWakeup", "ReportFindings", "ListAgents"],
    "opencode": ["all"],
}
INSTALLED = ROOT / ".hosts/opencode-config"


class Subject:
    def __init__(self, kind: type, folder: Path, servers: int, gated: bool) -> None:
        user = User(folder / f"{kind.name}-{servers}-{gated}")
        self.host = host = kind(user)
        tools = [definition(f"tool_{number}") for number in range(19)]
        names = ["notes", *(f"server{number}" for number in range(1, servers))][:servers]
        host.configure({n: host.entry(*Servers(user).command(n, tools=tools)) for n in names})
        if host.name == "opencode":
            shutil.copytree(INSTALLED, host.file.parent, symlinks=True, dirs_exist_ok=True)
        if gated:
            host.connect()
            user.run("on", *AS_WITHOUT[host.name])
        self.starts, self.turns, self.children = [], [], []

    def run(self, calls: int) -> None:
        times = []

        def step(request: object) -> object:
            times.append(time.perf_counter() * 1000)
            if len(times) <= calls:
                # opencode stops a model that repeats the very same call.
                return self.host.read(self.host.user.write(f"project/{len(times)}", "A note."))
            below = psutil.Process().children(recursive=True)
            own = [p for p in below if p.status() != "zombie" and "child" in p.cmdline()]
            self.children = [each.memory_info().rss / 2**20 for each in own]
            return "Done."

        start = time.perf_counter() * 1000
        self.host.run(*[step] * (calls + 1))
        self.starts.append(times[0] - start)
        self.turns += [after - before for before, after in pairwise(times)]


def measure(kind: type, folder: Path, servers: int, rounds: int) -> None:
    bare, gated = (Subject(kind, folder, servers, gated) for gated in (False, True))
    for each in (bare, gated):
        each.run(0)  # a first start sets up the home folder
        each.starts.clear()
    for number in range(rounds):
        for each in (bare, gated) if number % 2 else (gated, bare):
            each.run(CALLS)
    start, turn = median(bare.starts), median(bare.turns)
    print(
        f"{kind.name:<9}{servers:>8}{start:>12.0f}{median(gated.starts) / start - 1:>+8.0%}"
        f"{turn:>11.1f}{median(gated.turns) - turn:>+8.1f}"
        f"{len(gated.children):>11}{sum(gated.children):>6.1f}"
    )


def prepare() -> None:
    """The install that opencode makes by itself. It is content with any version."""
    INSTALLED.mkdir(exist_ok=True)
    line = [node.NODE.with_name("npm"), "install", "--prefix", INSTALLED, "--ignore-scripts"]
    path = {"PATH": f"{node.NODE.parent}:{os.environ['PATH']}"}
    subprocess.run([*line, "@opencode-ai/plugin"], env=os.environ | path, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("counts", nargs="*", type=int, default=[0, 20], help="servers, of 19 tools")
    parser.add_argument("--rounds", type=int, default=8, help=f"starts, of {CALLS} calls each")
    parser.add_argument("--host", choices=AS_WITHOUT, help="only this one")
    parser.add_argument("--prepare", action="store_true", help="make opencode's install and stop")
    options = parser.parse_args()
    if options.prepare:
        return prepare()
    print("Medians, in ms; the memory of the extension's processes in MiB.")
    print("Host      Servers  Bare start   Added  Bare turn   Added  Processes   MiB")
    with TemporaryDirectory() as folder:
        for kind in (ClaudeInPlace, OpencodeInPlace):
            for count in options.counts if options.host in (None, kind.name) else ():
                measure(kind, Path(folder), count, options.rounds)
    return None


if __name__ == "__main__":
    main()
