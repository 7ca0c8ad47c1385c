"""The library reaches the user's servers, under the user's rules."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.gateway.wire import eventually, is_running
from toolgate import Catalog, Gate, ToolgateError


@pytest.fixture(autouse=True)
def notes(servers):
    servers.add("notes")


def names(session):
    return [tool["name"] for tool in session.tools("mcp")]


def test_a_gate_from_the_config_loads_calls_and_follows_an_off(user, servers):
    def clock() -> str:
        """Tell the time."""
        return "noon"

    with Gate.from_config(tools=[clock]) as gate:
        session = gate.session()
        assert names(session) == ["clock", "gate_tools"]
        assert session.call("notes__look").is_error
        session.call("gate_tools", {"activate": ["notes"]})
        assert json.loads(session.call("notes__look", {"a": 1}).text)["arguments"] == {"a": 1}
        assert '"change"' in asyncio.run(session.acall("notes__change")).text
        assert "status 3" in session.call("notes__look", {"do": "exit"}).text
        assert not session.call("notes__look").is_error

        user.run("off", "notes__change", "clock")
        assert not {"notes__change", "clock"} & set(names(session))
        assert "switched off" in session.call("notes__change").text
    eventually(lambda: not any(map(is_running, servers.pids("notes"))))


def test_off_stops_a_call_that_is_waiting_for_its_server_to_start(user, servers):
    servers.refresh()
    servers.command("notes", delay=1)
    with Gate.from_config() as gate, ThreadPoolExecutor() as threads:
        session = gate.session()
        session.call("gate_tools", {"activate": ["notes"]})
        waiting = threads.submit(session.call, "notes__destroy")
        eventually(lambda: servers.pids("notes"))
        user.write(user.config, 'userDisabled = ["notes__destroy"]')
        assert "switched off" in waiting.result().text
    assert not servers.heard("notes", "tools/call")


def test_a_new_server_reaches_a_running_gate(servers):
    with Gate.from_config() as gate:
        session = gate.session()
        servers.add("later")
        eventually(lambda: "connector:later" in session.instructions())


def test_a_resolved_tool_asks_the_rules_each_time_it_runs(user, servers):
    catalog = Catalog()
    with pytest.raises(ToolgateError, match="notes__look"):
        catalog.resolve_tools(["notes__look"])
    [look] = catalog.resolve_tools(["notes__look"], include_connectors=True)
    session = Gate(tools=[look]).session()
    assert '"look"' in session.call("notes__look").text

    user.run("off", "notes__look")
    assert "switched off" in session.call("notes__look").text
    assert len(servers.heard("notes", "tools/call")) == 1
    with pytest.raises(ToolgateError, match="switched off"):
        catalog.resolve_tools(["notes__look"], include_connectors=True)
