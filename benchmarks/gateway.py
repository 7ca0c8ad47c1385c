"""The gateway beside three peers, in front of five real servers, and alone at three sizes.

    .ci/hosts && benchmarks/peers && .ci/offline python -m benchmarks.gateway DATA

The subjects take turns, in every round and burst of calls. Memory is the resident size of the
process tree, three seconds after tools/list. Beside the peers, toolgate borrows the servers from
Codex, and is started by the entry that `connect` wrote there. It has its catalogs cached, as after
one session of the same client in the same folder, and records its statistics.
"""

import json
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec
import psutil

from benchmarks.workload import home, last_tool, workloads
from tests import node
from tests.hosts.hooked import HookedCodex
from tests.user import ROOT, TOOLGATE_MCP, User
from toolgate.core.tools.tool import Json

ROUNDS, SMALL_CALLS, LARGE_CALLS = 7, 1000, 40
PEERS = ROOT / ".peers"
QUIET = {"DO_NOT_TRACK": "1", "FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_TELEMETRY_MODE": "off"}

Call = tuple[str, Json]


class Subject(NamedTuple):
    line: list[str]
    find: Call
    call: Callable[[str, str, Json], Call]  # from a server, its tool and the arguments


class Running:
    def __init__(self, user: User, line: list[str]) -> None:
        self.start, self._id = time.perf_counter(), 0
        self.process = subprocess.Popen(
            line,
            env=node.environment(user) | QUIET,
            cwd=user.home,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=1 << 20,
        )
        client = {"name": "benchmark", "version": "1"}
        hello = self.ask(
            "initialize",
            {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client},
        )
        self._send({"method": "notifications/initialized"})
        tools = self.ask("tools/list", {})["tools"]
        self.listed = self.elapsed()
        self.bytes = len(msgspec.json.encode(tools)) + len(hello.get("instructions", "").encode())

    def elapsed(self) -> float:
        return (time.perf_counter() - self.start) * 1000

    def ask(self, method: str, params: Json) -> Json:
        self._id += 1
        self._send({"id": self._id, "method": method, "params": params})
        while True:
            message = msgspec.json.decode(self.process.stdout.readline())
            if message.get("id") == self._id and "method" not in message:
                return message["result"]

    def timed(self, call: Call, expected: str) -> float:
        start = time.perf_counter()
        result = self.ask("tools/call", {"name": call[0], "arguments": call[1]})
        took = time.perf_counter() - start
        assert not result.get("isError") and expected in str(result), str(result)[:500]
        return took * 1000

    def memory(self) -> float:
        return sum(each.memory_info().rss for each in self._tree()) / 2**20

    def end(self) -> None:
        for each in self._tree():
            with suppress(psutil.NoSuchProcess):
                each.kill()
        self.process.communicate()

    def _tree(self) -> list[psutil.Process]:
        root = psutil.Process(self.process.pid)
        return [root, *root.children(recursive=True)]

    def _send(self, message: Json) -> None:
        self.process.stdin.write(msgspec.json.encode({"jsonrpc": "2.0"} | message) + b"\n")
        self.process.stdin.flush()


def warm(user: User, line: list[str]) -> None:
    """One session, which lasts until the servers that it checks have been stopped again."""
    running = Running(user, line)
    time.sleep(1.5)
    while psutil.Process(running.process.pid).children():
        time.sleep(0.1)
    running.end()


def subjects(user: User) -> dict[str, Subject]:
    lines = node.five_servers(user.home)
    codex = HookedCodex(user)
    codex.configure({name: codex.entry(*line) for name, line in lines.items()})
    codex.connect()
    gateway = [codex.gateway_entry()["command"], *codex.gateway_entry()["args"]]
    warm(user, gateway)
    entries = {name: {"command": line[0], "args": line[1:]} for name, line in lines.items()}
    usual = str(user.write("mcp.json", json.dumps({"mcpServers": entries})))
    listed = [{"name": name, "description": name, "command": line} for name, line in lines.items()]
    lazy = str(user.write("lazy.json", json.dumps({"servers": listed})))
    query = {"query": "read a text file"}
    return {
        "toolgate": Subject(
            gateway,
            ("gate_tools", query),
            lambda s, t, a: ("gate_call", {"name": f"{s}__{t}", "arguments": a}),
        ),
        "mcp-compressor": Subject(
            [f"{PEERS}/mcp-compressor/bin/mcp-compressor", "-c", "max", "--config", usual],
            ("filesystem_list_tools", {}),
            lambda s, t, a: (f"{s}_invoke_tool", {"tool_name": t, "tool_input": a}),
        ),
        "lazy-mcp": Subject(
            [f"{PEERS}/lazy-mcp/bin/lazy-mcp", "--config", lazy],
            ("list_commands", {"server": "filesystem"}),
            lambda s, t, a: ("invoke_command", {"server": s, "command_name": t, "parameters": a}),
        ),
        "FastMCP": Subject(
            [f"{PEERS}/fastmcp/bin/python", f"{ROOT}/benchmarks/gateway_fastmcp.py", usual],
            ("search_tools", query),
            lambda s, t, a: ("call_tool", {"name": f"{s}_{t}", "arguments": a}),
        ),
    }


def beside_peers(user: User) -> None:
    everyone, figures = subjects(user), defaultdict(lambda: defaultdict(list))
    note = {"path": str(user.write("note.txt", "A note."))}
    # The server sends the text twice, as content and as structuredContent.
    large = {"path": str(user.write("large.txt", "A line of a long file, 32 bytes\n" * 2**14))}
    for _ in range(ROUNDS):
        for name, subject in everyone.items():
            running = Running(user, subject.line)
            running.timed(subject.find, "read_text_file")
            running.timed(subject.call("filesystem", "read_text_file", note), "A note.")
            figures["Start to tools/list, ms"][name].append(running.listed)
            figures["Start, find, first result, ms"][name].append(running.elapsed())
            running.end()

    idle = {name: Running(user, subject.line) for name, subject in everyone.items()}
    time.sleep(3)
    for name, running in idle.items():
        figures["Idle memory, MiB"][name].append(running.memory())
        figures["tools/list and instructions, bytes"][name].append(running.bytes)
    for title, count, target, expected in (
        ("Small call, ms", SMALL_CALLS, ("everything", "echo", {"message": "hi"}), "Echo: hi"),
        ("1 MB result, ms", LARGE_CALLS, ("filesystem", "read_text_file", large), "A line"),
    ):
        # In bursts, since a slow neighbour between every two calls would cool the caches.
        for _ in range(10):
            for name, running in idle.items():
                call = everyone[name].call(*target)
                figures[title][name] += [running.timed(call, expected) for _ in range(count // 10)]
    for running in idle.values():
        running.end()

    print(f"{'':<36}" + "".join(f"{name:>16}" for name in everyone) + "  To the best")
    for title, samples in figures.items():
        ours, *theirs = medians = [median(samples[name]) for name in everyone]
        cells = "".join(f"{each:>16,.{2 * (each < 100)}f}" for each in medians)
        print(f"{title:<36}{cells}{ours / min(theirs):>12.2f}×")


def alone(data: Path) -> None:
    titles = "To tools/list", "First search", "Next search", "Call", "Call after a change"
    print("\n Tools" + "".join(f"{title:>21}" for title in titles) + "   Bytes     MiB")
    for size, catalogs in workloads(data).items():
        call, rows = ("gate_call", {"name": last_tool(catalogs)}), []
        with home(catalogs) as user:
            warm(user, [TOOLGATE_MCP])
            for _ in range(ROUNDS):
                running = Running(user, [TOOLGATE_MCP])
                memory, row = running.memory(), [running.listed]
                for query in ("create an issue", "take a screenshot"):
                    row.append(running.timed(("gate_tools", {"query": query}), ""))
                row.append(median(running.timed(call, "server") for _ in range(200)))
                user.write(user.config, f'userDisabled = ["tool_{len(rows)}"]')
                rows.append([*row, running.timed(call, "server")])
                running.end()
        cells = "".join(f"{median(column):>18.2f} ms" for column in zip(*rows, strict=True))
        print(f"{size:>6,}{cells}{running.bytes:>8,}{memory:>8.0f}")


def main(data: Path) -> None:
    with TemporaryDirectory() as folder:
        beside_peers(User(Path(folder)))
    alone(data)


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
