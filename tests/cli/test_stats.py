import subprocess
import sys
import time

import pytest

from toolgate import Catalog, Gate
from toolgate.store import usage


def lint() -> str:
    """Check the code."""
    return "clean"


def unused() -> None:
    """Never called."""


def deploy(target: str) -> str:
    """Ship a release."""
    return target


def work(sessions):
    catalog = Catalog()
    catalog.register_category("ops")
    catalog.register_tools("ops", [deploy])
    with Gate.from_config(catalog, tools=[lint, unused]) as gate:
        for _ in range(sessions):
            session = gate.session()
            session.tools()
            session.call("deploy", {"target": "zebra"})
            session.call("gate_tools", {"query": "zebra"})
            session.call("gate_tools", {"activate": ["deploy"]})
            assert session.call("deploy", {"target": "zebra"}).text == "zebra"
            session.call("lint")


def test_use_is_counted_and_no_argument_result_or_query_is_kept(user):
    work(sessions=2)
    stats = user.json("stats")
    counts = {"sessions": 2, "requests": 2, "calls": 4, "loads": 2, "refusals": 2, "misses": 2}
    assert stats.items() >= counts.items() and stats["tokens"]["sent"] > 0
    assert {row["name"]: row["calls"] for row in stats["tools"]}["deploy"] == 2
    shown = user.run("stats").stdout
    bars = [line for line in shown.splitlines() if "█" in line]
    assert any(line.startswith("ops") for line in bars) and max(map(len, bars)) <= 80
    assert b"zebra" not in (user.state / "usage.sqlite3").read_bytes()

    assert user.json("stats", "--since", "1h")["calls"] == 4
    assert user.json("stats", "--since", "2999-01-01")["calls"] == 0
    user.run("stats", "--since", "soon", code=2)
    user.run("stats", "--clear")
    assert user.json("stats")["calls"] == 0


def test_suggestions_need_enough_sessions_and_can_be_run(user):
    work(sessions=4)
    assert "Too little" in user.run("stats", "--suggest").stdout
    work(sessions=1)
    script = user.run("stats", "--suggest").stdout
    assert "sent in 5 sessions, never called" in script and "loaded in 5 of 5" in script
    subprocess.run(["sh", "-ec", script], env=user.env, check=True, capture_output=True)
    states = user.states()
    assert [states[name] for name in ("unused", "deploy", "lint")] == ["demand", "on", "on"]


def test_many_agents_write_at_once(user):
    program = (
        "from toolgate import Gate\n"
        "def ping(): return 1\n"
        "session = Gate.from_config(tools=[ping]).session()\n"
        "for _ in range(50): session.call('ping')\n"
    )
    agents = [subprocess.Popen([sys.executable, "-c", program], env=user.env) for _ in range(10)]
    assert [agent.wait() for agent in agents] == [0] * 10
    assert user.json("stats")["calls"] == 500


@pytest.mark.parametrize("obstacle", ["usage.sqlite3", "usage.sqlite3/folder"])
def test_statistics_that_cannot_be_written_fail_no_call(user, obstacle):
    user.write(user.state / obstacle, "not a database" * 100)
    work(sessions=1)
    assert "stats --clear" in user.run("stats", code=1).stderr


def test_the_file_stays_bounded_and_keeps_the_newest(user):
    file, now = user.state / "usage.sqlite3", int(time.time()) // 60
    for minute in range(now - 30, now + 1):
        usage.add(file, [(minute, "pi", 1, "call", f"{n:060}", 1, 0, 0) for n in range(5000)])
    assert file.stat().st_size < 5 * 2**20
    assert usage.read_usage(now * 60).calls == 5000
