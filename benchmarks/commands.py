"""Every command and the shell's completion, whole process, against a bare Typer app.

python -m benchmarks.commands DATA [START...]

Each START keeps only the commands that start with it. Five hosts are connected, and none is run.
"""

import json
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.workload import Catalogs, home, last_tool, workloads
from tests.gateway.wire import Servers
from tests.hosts.agents import Codex
from tests.user import TOOLGATE, User, definition

ROUNDS = 5
BARE = "import typer\n\ndef main(name: str):\n    print(name)\n\ntyper.run(main)\n"
# In an order that leaves the files as they were, so that every change writes.
COMMANDS = """\
--version
status
list
list --json
why TOOL
search create an issue
stats
stats --suggest
changes
scan
off TOOL
on TOOL
off TOOL --force
defer TOOL
all on
undo
protect TOOL
unprotect TOOL
off NAMES
on NAMES
defer NAMES
protect NAMES
unprotect NAMES
profile
profile lean
profile mine --save
profile mine --delete
reset
edit
import one.json
server list
server add extra -- SERVER
server refresh extra
server remove extra
connect
disconnect codex
connect codex
__complete targets
__complete profiles""".splitlines()
# These start every server, so their time is the servers'.
ONCE = ["server refresh", "doctor"]
MANY = 1000  # NAMES stands for this many tools, or for all where there are fewer
HOST_FILES = [".pi/agent/settings.json", ".claude.json", ".gemini/settings.json"]
HOST_FILES.append(".config/opencode/opencode.json")


def timed(user: User, line: list[str]) -> float:
    start = time.perf_counter()
    env = user.env | {"EDITOR": "true"}
    subprocess.run(line, env=env, cwd=user.home, capture_output=True, input=b"", check=True)
    return time.perf_counter() - start


def measure(catalogs: Catalogs, starts: tuple[str, ...]) -> dict[str, tuple[float, float]]:
    """Each command's median seconds, and its median ratio to the bare app's run just before."""
    runs = defaultdict(list)
    with home(catalogs) as user:
        bare = [sys.executable, str(user.write("bare.py", BARE)), "name"]
        user.write("one.json", json.dumps([definition("one")]))
        Codex(user).configure({})
        for path in HOST_FILES:
            user.write(path, "{}")
        for host in "pi", "claude", "codex", "opencode", "gemini":
            user.run("connect", host)
        names = [row["name"] for row in user.json("list", "@connector:*")]
        fill = {"TOOL": [last_tool(catalogs)], "SERVER": Servers(user).command("extra")}
        fill["NAMES"] = names[:: max(1, len(names) // MANY)][:MANY]
        for command in (each for each in COMMANDS * ROUNDS + ONCE if each.startswith(starts)):
            line = [part for word in command.split() for part in fill.get(word, [word])]
            floor, took = timed(user, bare), timed(user, [TOOLGATE, *line])
            runs["a bare Typer app"].append((floor, 1.0))
            runs[command].append((took, took / floor))
    return {name: tuple(map(median, zip(*each, strict=True))) for name, each in runs.items()}


def main(data: Path, *starts: str) -> None:
    results = {size: measure(each, starts or ("",)) for size, each in workloads(data).items()}
    print(f"{'':<28}" + "".join(f"{size:>11,} tools" for size in results))
    for name in results[30]:
        cells = (f"{r[name][0] * 1000:7.0f} ms {r[name][1]:5.2f}×" for r in results.values())
        print(f"{name:<28}" + "".join(cells))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:]) if len(sys.argv) > 1 else sys.exit(__doc__)
