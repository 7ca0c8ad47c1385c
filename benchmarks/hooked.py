"""The hook, `run`, and changes with all five hosts connected, whole process, with 387 tools.

python -m benchmarks.hooked DATA
"""

import json
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.commands import BARE
from benchmarks.workload import Catalogs, last_tool, workloads
from tests.gateway.wire import Servers
from tests.hosts.hooked import OWN_MODEL, HookedCodex, HookedGemini
from tests.user import TOOLGATE, User

ROUNDS = 11
HOSTS = ("codex", "gemini", "claude", "opencode", "pi")


def furnish(user: User, catalogs: Catalogs) -> list[HookedCodex | HookedGemini]:
    """Codex keeps the servers, and Gemini CLI has them behind the gateway."""
    agents = [HookedCodex(user, OWN_MODEL), HookedGemini(user)]
    lines = {
        n: Servers(user).command(n, tools=each, forgetful=True) for n, each in catalogs.items()
    }
    for agent in agents:
        agent.configure({name: agent.entry(*line) for name, line in lines.items()})
    for folder in (".claude", ".config/opencode", ".pi/agent"):
        (user.home / folder).mkdir(parents=True)
    user.run("connect", "--all")
    user.run("off", "subagent", "@web", "*delete*", "--to-profile", "review")
    return agents


def measure(user: User, catalogs: Catalogs) -> None:
    python = [sys.executable, "-c", "import json, tomllib"]
    typer = [sys.executable, str(user.write("bare.py", BARE)), "name"]
    tool, runs = last_tool(catalogs), defaultdict(list)

    def timed(line: list[str], given: object = None) -> float:
        data, start = json.dumps(given).encode(), time.perf_counter()
        subprocess.run(
            line, env=user.env, cwd=user.home, input=data, capture_output=True, check=True
        )
        return time.perf_counter() - start

    def compare(label: str, floor: list[str], line: list[str], given: object = None) -> None:
        base, took = timed(floor), timed(line, given)
        runs[label].append((took, took / base))

    agents = furnish(user, catalogs)
    for host in HOSTS:  # each ends at once, so the time is what `run` adds
        (user.home / host).symlink_to("/bin/true")
    for _ in range(ROUNDS):
        for agent in agents:
            hook = ["/bin/sh", "-c", agent.hook_command()]
            call = agent.event(*tool.split("__", 1))
            compare(f"hook, {agent.name}, first call after a change", python, hook, call)
            compare(f"hook, {agent.name}", python, hook, call)
            compare(f"hook, {agent.name}, hard floor", python, hook, {"tool_name": agent.floor})
        for host in HOSTS:
            compare(f"run {host}", typer, [TOOLGATE, "run", "--profile", "review", f"./{host}"])
        for words in (["off", tool], ["on", tool], ["profile", "review"], ["profile", "--clear"]):
            compare(" ".join(words).replace(tool, "TOOL"), typer, [TOOLGATE, *words])
    print('The hook against `python -c "import json, tomllib"`, the rest against a bare Typer app.')
    for label, each in runs.items():
        seconds, ratio = map(median, zip(*each, strict=True))
        print(f"{label:<44}{seconds * 1000:7.0f} ms {ratio:5.2f}×")


def main(data: Path) -> None:
    _, real, _ = workloads(data).values()
    with TemporaryDirectory() as folder:
        measure(User(Path(folder)), real)


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
