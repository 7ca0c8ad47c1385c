"""What 2,000 skills add to a turn of the real hosts, and to the commands.

    .ci/hosts && .ci/offline python -m benchmarks.skills [gate|turns|commands]

A long list slows a host down by itself, opencode by a second a turn. So `gate` times only the
work of opencode's installed scripts and their child for a turn, with every skill on demand. In
`turns`, a connected home takes turns with one that is not, both with every skill on. `commands` are
timed in CPU time against a bare Typer app, with the same skills known in five hosts.
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.commands import BARE, HOST_FILES
from tests import node
from tests.hosts.agents import Codex
from tests.hosts.in_place import ClaudeInPlace, OpencodeInPlace
from tests.hosts.shelf import description, write_skill
from tests.model import Call, Model
from tests.pi.agent import Setup
from tests.user import TOOLGATE, User
from toolgate.core.tools.skills import list_entry
from toolgate.store import reports

COUNTS, CALLS = (0, 2000), 30
HOSTS = {"claude": ClaudeInPlace, "pi": Setup}
# In an order that leaves the rules as they were, so that every change writes.
COMMANDS = "status,list,off webfetch,on webfetch,off skill:task-1,defer skill:*,on skill:*"
TURNS = """
const { Gate } = await import(`${process.argv[1]}/opencode/extension/gate.js`);
const { readFileSync } = await import("node:fs");
const [installation, prompt] = [{ folder: process.argv[1], floor: [] }, readFileSync(0)];
const gate = new Gate(installation, { folder: "." }, console.error);
const [conversation, times] = [gate.conversation("one"), []];
gate.ask(conversation);
for (let turn = 0; turn < 300; turn++) {
  const texts = [prompt.toString()]; // the host makes the text anew for each request
  const start = performance.now();
  gate.ask(conversation, { event: "request" });
  const [sent] = await gate.withLists(conversation, texts, () => ({ whole: ["skill"] }));
  gate.ask(conversation, { event: "run", name: "read" });
  times.push(performance.now() - start);
  if (sent.includes("<description>")) throw new Error("The list is still whole.");
}
gate.close();
console.log(times.join(" "));
"""


def measure_gate(folder: Path) -> None:
    print("In ms.\n Skills  First turn  Median turn  Fastest turn")
    for count in COUNTS:
        host = OpencodeInPlace(user := User(folder / f"gate-{count}"))
        host.configure({})
        host.connect()
        user.run("defer", "skill:*")
        entries = "".join(
            f"  <skill>\n    <name>{name}</name>\n    <description>{description(name)}"
            f"</description>\n    <location>/{name}/SKILL.md</location>\n  </skill>\n"
            for name in (f"task-{number}" for number in range(count))
        )
        prompt = (
            f"Skills provide specialized help.\n<available_skills>\n{entries}</available_skills>"
        )
        line = [node.NODE, "--input-type=module", "-e", TURNS, (user.home / host.manifest).parent]
        said = subprocess.check_output(line, input=prompt, env=user.env, cwd=user.home, text=True)
        times = list(map(float, said.split()))
        print(f"{count:>7,}{times[0]:>12.1f}{median(times):>13.2f}{min(times):>14.2f}")


class Subject:
    def __init__(self, kind: type, home: Path, count: int, is_gated: bool) -> None:
        self.user = user = User(home)
        self.host, self.turns = kind(user), []
        folder = ".claude/skills" if kind is ClaudeInPlace else ".agents/skills"
        for number in range(count):
            write_skill(user, folder, f"task-{number}")
        if kind is not Setup:
            self.host.configure({})
        if is_gated:
            self.host.connect()
            user.run("on", "all")

    def run(self) -> None:
        times, host = [], self.host

        def step(request: object) -> object:
            times.append(time.perf_counter() * 1000)
            if len(times) > CALLS:
                return "Done."
            # opencode stops a model that repeats the very same call.
            note = self.user.write(f"project/{len(times)}", "A note.")
            return Call("read", {"path": str(note)}) if isinstance(host, Setup) else host.read(note)

        if isinstance(host, Setup):
            host.write("settings.json", {"compaction": {"enabled": False}})
            with Model(*[step] * (CALLS + 1)) as model:
                host.print(model, "-p", "hi")
        else:
            host.run(*[step] * (CALLS + 1))
        self.turns += [after - before for before, after in pairwise(times)]


def measure_turns(folder: Path, rounds: int) -> None:
    print("Medians, in ms.\nHost         Skills  Bare turn   Added")
    for title, kind in HOSTS.items():
        for count in COUNTS:
            bare, gated = (
                Subject(kind, folder / f"{kind.__name__}-{count}-{is_gated}", count, is_gated)
                for is_gated in (False, True)
            )
            for number in range(rounds):
                for each in (bare, gated) if number % 2 else (gated, bare):
                    each.run()
            turn = median(bare.turns)
            print(f"{title:<12}{count:>7,}{turn:>11.1f}{median(gated.turns) - turn:>+8.1f}")


def cpu_seconds(user: User, line: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(line, env=user.env, cwd=user.home, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure_commands(folder: Path, rounds: int) -> None:
    ratios = {(command, count): [] for command in COMMANDS.split(",") for count in COUNTS}
    for count in COUNTS:
        user = User(folder / f"commands-{count}")
        bare = [sys.executable, str(user.write("bare.py", BARE)), "name"]
        Codex(user).configure({})
        for path in HOST_FILES:
            user.write(path, "{}")
        os.environ["XDG_CACHE_HOME"] = str(user.cache.parent)
        os.environ["XDG_DATA_HOME"] = str(user.servers.parent.parent)
        names = [f"task-{number}" for number in range(count)]
        for host in "pi", "claude", "opencode", "gemini", "codex":
            user.run("connect", host)
            reports.record(host, [list_entry("skill", n, description(n)) for n in names])
        for command in COMMANDS.split(",") * rounds:
            line = [TOOLGATE, *command.split(), *["--force"] * (" " in command)]
            ratios[command, count].append(cpu_seconds(user, line) / cpu_seconds(user, bare))
    print(f"{'× a bare Typer app':<20}" + "".join(f"{count:>7,} skills" for count in COUNTS))
    for command in COMMANDS.split(","):
        print(f"{command:<20}" + "".join(f"{median(ratios[command, n]):>14.2f}" for n in COUNTS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", nargs="?", choices=["gate", "turns", "commands"], help="only this")
    parser.add_argument("--rounds", type=int, default=6)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        if options.what in (None, "gate"):
            measure_gate(Path(folder))
        if options.what in (None, "turns"):
            measure_turns(Path(folder), options.rounds)
        if options.what in (None, "commands"):
            measure_commands(Path(folder), options.rounds)


if __name__ == "__main__":
    main()
