"""Every command and the shell's completion, whole process, against a bare Typer app.

python -m benchmarks.commands DATA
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

ROUNDS = 11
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
off TOOL
on TOOL
defer TOOL
all on
undo
protect TOOL
unprotect TOOL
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
connect codex
disconnect codex
__complete targets
__complete profiles""".splitlines()
# These start every server, so their time is the servers'.
ONCE = ["server refresh", "doctor"]


def timed(user: User, line: list[str]) -> float:
    start = time.perf_counter()
    env = user.env | {"EDITOR": "true"}
    subprocess.run(line, env=env, cwd=user.home, capture_output=True, input=b"", check=True)
    return time.perf_counter() - start


def measure(catalogs: Catalogs) -> dict[str, tuple[float, float]]:
    """Each command's median seconds, and its median ratio to the bare app's run just before."""
    runs = defaultdict(list)
    with home(catalogs) as user:
        bare = [sys.executable, str(user.write("bare.py", BARE)), "name"]
        user.write("one.json", json.dumps([definition("one")]))
        Codex(user).configure({})
        fill = {"TOOL": [last_tool(catalogs)], "SERVER": Servers(user).command("extra")}
        for command in COMMANDS * ROUNDS + ONCE:
            line = [part for word in command.split() for part in fill.get(word, [word])]
            floor, took = timed(user, bare), timed(user, [TOOLGATE, *line])
            runs["a bare Typer app"].append((floor, 1.0))
            runs[command].append((took, took / floor))
    return {name: tuple(map(median, zip(*each, strict=True))) for name, each in runs.items()}


def main(data: Path) -> None:
    results = {size: measure(catalogs) for size, catalogs in workloads(data).items()}
    print(f"{'':<28}" + "".join(f"{size:>11,} tools" for size in results))
    for name in results[30]:
        cells = (f"{r[name][0] * 1000:7.0f} ms {r[name][1]:5.2f}×" for r in results.values())
        print(f"{name:<28}" + "".join(cells))


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
