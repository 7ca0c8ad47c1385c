"""Loads that the tests run small and benchmarks/stress.py runs large. Each says what it saw."""

import json
import os
import random
import signal
import subprocess
import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from tests.gateway.wire import TOOLS, Servers, Wire, eventually, is_running, text_of
from tests.user import definition


def writers_beside_gateways(user, writers, gateways):
    """Each writer switches a tool off, which every gateway must then refuse."""
    servers, names = Servers(user), [f"tool_{n}" for n in range(writers)]
    servers.add("one", tools=[*TOOLS, *map(definition, names)])
    servers.refresh()
    user.run("off", "destroy")
    wires = [Wire(user, "--mode", "host", installed=True) for _ in range(gateways)]

    def write(name):
        user.run("off", name, installed=True)
        assert all("switched off" in wire.refusal(f"one__{name}") for wire in wires)

    served = 0
    with ThreadPoolExecutor(writers) as pool:
        writing = [pool.submit(write, name) for name in names]
        while not all(each.done() for each in writing):
            for wire in wires:
                wire.said("one__look")
                wire.refusal("one__destroy")
                served += 1
    for each in writing:
        each.result()
    assert [wire.close() for wire in wires] == [0] * gateways
    assert len(user.json("list", "--state", "off")) == writers + 1
    assert {call["params"]["name"] for call in servers.heard("one", "tools/call")} == {"look"}
    assert not (user.home / "gateway.stderr").read_text(), "A gateway met a broken file."
    return f"{writers} of {writers} changes kept while {gateways} gateways served {served:,} calls"


def kills_during_writes(user, kills):
    killer = [sys.executable, Path(__file__).with_name("killer.py"), str(kills)]
    done = subprocess.run(killer, env=user.env, cwd=user.home, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    user.run("off", "advisor")
    user.run("undo")
    assert not list(user.home.rglob("*.tmp"))
    return f"{kills:,} kills left the old file or the new one: {done.stdout.strip()}"


def calls_while_servers_die(user, calls, between_kills, at_once=100):
    servers, names, chance = Servers(user), ["one", "two", "three"], random.Random(1)
    for name in names:
        servers.add(name, forgetful=True)
    servers.refresh()
    user.run("off", "*__destroy")
    wire, waiting, failed, memory = Wire(user, installed=True), deque(), 0, []

    def check(number, server, tool, sent):
        result = wire.reply(number)["result"]
        if tool == "destroy":
            assert "switched off" in text_of(result)
        elif result.get("isError"):
            assert f"Server {server} " in text_of(result), result
            return 1
        else:
            assert json.loads(text_of(result)) == {
                "server": server,
                "name": tool,
                "arguments": sent,
            }
        return 0

    for n in range(calls):
        server, tool = chance.choice(names), chance.choice(["look"] * 9 + ["destroy"])
        target = {"name": f"{server}__{tool}", "arguments": {"n": n}}
        number = wire.start("tools/call", name="gate_call", arguments=target)
        waiting.append((number, server, tool, {"n": n}))
        if len(waiting) == at_once:
            failed += check(*waiting.popleft())
        if n % between_kills == between_kills - 1:
            with suppress(ProcessLookupError):
                os.kill(servers.pids(server)[-1], signal.SIGKILL)
            memory.append(psutil.Process(wire.process.pid).memory_info().rss / 2**20)
    failed += sum(check(*each) for each in waiting)
    assert failed < calls / 2 and memory[-1] < memory[0] * 1.2, (failed, memory)
    wire.close()
    eventually(lambda: not any(is_running(pid) for name in names for pid in servers.pids(name)))
    return (
        f"{calls:,} calls and {len(memory)} kills: {failed:,} failed with their server's name;"
        f" the gateway went from {memory[0]:.1f} to {memory[-1]:.1f} MiB"
    )
