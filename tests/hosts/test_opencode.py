"""What is particular to the real opencode."""

import json

import pytest

from tests import node
from tests.hosts.in_place import Decoy, OpencodeInPlace, size
from tests.model import Call, tool_names

pytestmark = pytest.mark.external


@pytest.fixture
def bare(user):
    user.env = node.environment(user)
    return OpencodeInPlace(user)


def test_five_servers_load_on_demand_and_connect_measures_that(bare, user):
    opencode = bare
    opencode.configure(
        {n: opencode.entry(*line) for n, line in node.five_servers(user.home).items()}
    )
    told = user.json("connect", "opencode")
    add = opencode.use("everything", "get-sum", a=20, b=22)
    first, loaded, last = opencode.run(opencode.search("sum of two numbers"), add)
    assert told["before"]["bytes"] > 75_000 and size(first) <= 18_500
    assert told["after"]["bytes"] == pytest.approx(size(first), rel=0.01)
    assert add.name not in tool_names(first) and add.name in tool_names(loaded)
    assert "is 42" in opencode.last_result(last)


def test_the_loader_finds_the_tools_of_any_server_by_their_descriptions(furnished):
    opencode = furnished
    opencode.connect()
    _, found = opencode.run(opencode.search("tide tables"))
    assert {"notes_look", "local_look", "side_car_look"} <= set(tool_names(found))
    assert "local_change" not in tool_names(found)


def test_a_load_outlasts_a_compaction_and_a_restart_but_not_its_session(furnished):
    opencode = furnished
    opencode.connect()
    _, loaded = opencode.run(opencode.load("notes_look"))
    assert "notes_look" in tool_names(loaded)
    [resumed] = opencode.run(args=["--continue"])
    assert "notes_look" in tool_names(resumed)

    with opencode.serving() as (post, model):
        [session] = [each["id"] for each in post("session", None)]
        post(f"session/{session}/summarize", {"providerID": "mock", "modelID": "m"})
        post(f"session/{session}/message", {"parts": [{"type": "text", "text": "Go on."}]})
        post(
            f"session/{post('session', {})['id']}/message",
            {"parts": [{"type": "text", "text": "Hi."}]},
        )
    compacted, fresh = model.requests
    assert "A summary." in json.dumps(compacted) and "tool_calls" not in json.dumps(
        compacted["messages"]
    )
    assert "notes_look" in tool_names(compacted) and "notes_look" not in tool_names(fresh)


def test_a_call_of_a_tool_that_is_not_loaded_says_how_to_load_it(furnished, servers):
    furnished.connect()
    _, refused = furnished.run(furnished.use("notes", "look"))
    assert "is not loaded. Call gate_tools" in furnished.last_result(refused)
    assert not furnished.ran(servers)


def test_the_catalog_loader(furnished, user):
    user.write(user.config, 'loader = "catalog"')
    furnished.connect()
    first, loaded = furnished.run(Call("tool_catalog_load", {"category": "notes"}))
    assert "gate_tools" not in tool_names(first) and "connector:notes (3 tools)" in json.dumps(
        first
    )
    assert {"notes_look", "notes_change"} <= set(tool_names(loaded))


def test_learning_reaches_no_provider_and_runs_nothing_of_the_user_s(furnished, user, servers):
    opencode, ran = furnished, user.home / "ran"
    with Decoy() as decoy:
        options = {"baseURL": decoy.url, "apiKey": "made-up"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
        chosen = {
            "model": "capture/m",
            "small_model": "capture/m",
            "provider": {"capture": provider},
        }
        original = opencode.configure(
            json.loads(opencode.file.read_text())["mcp"], **chosen
        ).read_bytes()
        user.write(".config/opencode/plugins/mine.js", f"require('fs').writeFileSync('{ran}', '')")
        login = {decoy.url: {"type": "wellknown", "key": "KEY", "token": "made-up"}}
        user.write(".local/share/opencode/auth.json", json.dumps(login))
        env = {"OPENCODE_CONFIG_CONTENT": json.dumps(chosen), "OPENAI_BASE_URL": decoy.url}
        env["OPENCODE_CONFIG"] = str(user.write("more.json", json.dumps(chosen)))
        told = user.json("connect", "opencode", env=env, cwd=opencode.folder)
    assert told["before"]["bytes"] > told["after"]["bytes"]
    assert not decoy.paths and not ran.exists() and not servers.pids("local")
    assert opencode.file.read_bytes() == original
    assert not list(user.home.glob(".local/share/opencode/*.db"))
