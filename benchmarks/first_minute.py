"""`scan` and `connect --all` with five real hosts, the first time and again.

    .ci/hosts && .ci/offline python -m benchmarks.first_minute

Each host has one server that starts quickly.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests import node
from tests.gateway.wire import Servers
from tests.hosts.agents import Claude, Codex, Gemini, Opencode
from tests.pi.agent import Setup
from tests.user import User, definition

COMMANDS = ("scan", "scan", "connect --all", "connect --all", "scan", "doctor")


def main() -> None:
    with TemporaryDirectory() as folder:
        user = User(Path(folder, "home"))
        tools = [definition(f"tool_{number}") for number in range(30)]
        line = Servers(user).command("notes", tools=tools)
        Setup(user)
        for kind in (Claude, Codex, Gemini, Opencode):
            agent = kind(user)
            agent.configure({"notes": agent.entry(*line)})
        user.env, first = node.environment(user), 0.0
        for command in COMMANDS:
            start = time.perf_counter()
            user.run(*command.split(), installed=True, code=None, timeout=600)
            took = time.perf_counter() - start
            first = first or took
            print(f"{command:<16}{took:6.1f} s {took / first:5.2f}× the first scan", flush=True)


if __name__ == "__main__":
    main()
