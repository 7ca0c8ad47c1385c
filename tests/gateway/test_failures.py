"""Servers that are missing, hang, crash, flood or linger affect their own calls only."""

import json
import os
import signal

import pytest

from tests.gateway.wire import eventually, is_running, text_of

SECRET = "sk-live-4f9a1c77e0b2"
OVER_THE_LIMIT = 65 * 2**20


@pytest.fixture
def wire(servers, gateway):
    servers.add("bad")
    servers.add("good")
    servers.cache()
    return gateway("--mode", "host")


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGKILL])
def test_no_child_or_grandchild_outlives_the_gateway(servers, gateway, ending):
    servers.add("bad")
    servers.refresh()
    servers.command("bad", stubborn=True)
    wire = gateway("--mode", "host")
    wire.said("bad__look")
    pids = servers.pids("bad")
    assert len(pids) == 2 and all(map(is_running, pids))
    if ending:
        wire.process.send_signal(ending)
    wire.close()
    eventually(lambda: not any(map(is_running, pids)))


def test_a_server_starts_on_first_use_and_stays_up(wire, servers):
    for method in ("tools/list", "prompts/list", "resources/list", "resources/templates/list"):
        wire.result(method)
    assert not servers.pids("good")
    calls = [wire.start("tools/call", name="good__look") for _ in range(5)]
    assert not any(wire.reply(each)["result"].get("isError") for each in calls)
    wire.said("good__look")
    assert len(servers.pids("good")) == 1 and not servers.pids("bad")


def test_a_crash_fails_its_calls_with_the_cause_and_none_is_replayed(user, wire, servers):
    waiting = wire.start("tools/call", name="bad__change", arguments={"sleep": 600})
    eventually(lambda: servers.heard("bad", "tools/call"))
    error = wire.refusal("bad__look", stderr="out of disk", do="exit")
    assert all(part in error for part in ("Server bad", "status 3", "out of disk", "bad.log"))
    assert text_of(wire.reply(waiting)["result"]) == error
    assert "out of disk" in (user.state / "logs/bad.log").read_text()
    assert "status 3" in user.run("server", "list").stdout
    assert "bad" in user.run("status").stdout

    wire.said("bad__look")
    assert (len(servers.pids("bad")), len(servers.heard("bad", "tools/call"))) == (2, 3)
    assert "status 3" not in user.run("server", "list").stdout


def test_a_server_killed_between_calls_is_started_again(user, wire, servers):
    os.kill(json.loads(wire.said("bad__look", do="describe"))["pid"], signal.SIGKILL)
    eventually(lambda: "signal 9" in user.run("server", "list").stdout)
    wire.said("bad__look")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"command": "no-such-program"}, "no-such-program was not found"),
        ({"command": "npx -y thing"}, "put its arguments in args"),
        ({"command": "/"}, "Permission denied"),
        ({"command": "true", "cwd": "/no/such"}, "not a folder"),
        ({"command": "true", "env": {"A": "${UNSET}"}}, "UNSET is not set"),
        ({"command": "sh", "args": ["-c", "echo no key >&2; exit 7"]}, "7 after writing: no key"),
        ({"command": "sleep", "args": ["600"], "startTimeout": 0.5}, "did not answer"),
        ({"command": "yes", "startTimeout": 0.5}, "did not answer"),
        ({"url": "http://127.0.0.1:1/mcp"}, "can't be reached"),
    ],
)
def test_a_server_that_cannot_start_is_named_with_its_cause(servers, gateway, entry, cause):
    servers.add("good")
    servers.define("bad", **entry)
    wire = gateway()
    wire.said("gate_call", name="good__look")
    error = wire.refusal("gate_call", name="bad__look")
    assert "Server bad" in error and cause in error and "bad.log" in error
    assert cause in wire.said("gate_tools", query="look")


def test_a_failed_server_keeps_its_catalog_and_is_not_started_for_every_call(wire, servers):
    servers.command("bad", complaint="no key")
    for _ in range(10):
        assert "no key" in wire.refusal("bad__look")
    assert len(servers.pids("bad")) < 5
    assert "bad__look" in wire.names()
    servers.command("bad")
    eventually(lambda: not wire.call("bad__look").get("isError"))


def test_a_call_that_hangs_times_out_unless_it_reports_progress(servers, gateway):
    servers.add("slow", {"timeout": 1})
    wire = gateway("--mode", "host")
    assert "did not answer within 1 s" in wire.refusal("slow__look", sleep=600)
    eventually(lambda: servers.heard("slow", "notifications/cancelled"))
    busy = {"arguments": {"steps": 8, "pause": 0.2}, "_meta": {"progressToken": 1}}
    assert not wire.result("tools/call", name="slow__look", **busy).get("isError")


@pytest.mark.parametrize(
    "noise",
    [
        "Listening\n",
        "\xff\xfe\x00\n",
        "\n\r\n",
        "[1]\n",
        "42\n",
        '{"level": 3, "id": 3}\n',
        "no end",
    ],
)
def test_noise_on_a_servers_output_is_skipped(wire, servers, noise):
    servers.command("bad", banner=noise)
    assert '"look"' in wire.said("bad__look", stdout=noise)


def test_a_flood_holds_up_no_other_server(user, wire):
    flood = {"stdout": "chatter\n", "times": 200_000}
    flooded = wire.start("tools/call", name="bad__look", arguments=flood)
    wire.said("good__look")
    assert "result" in wire.reply(flooded)
    assert (user.state / "logs/bad.log").stat().st_size < 2**20


def test_long_messages_pass_both_ways(wire):
    assert len(wire.said("good__look", do="repeat", size=20 * 2**20)) == 20 * 2**20
    assert "é" * 2**20 in json.loads(wire.said("good__look", text="é" * 2**20))["arguments"]["text"]


def test_an_answer_past_the_limit_fails_that_call_alone(wire, servers):
    other = wire.start("tools/call", name="bad__look", arguments={"sleep": 2})
    assert "limit of 64 MB" in wire.refusal("bad__look", do="repeat", size=OVER_THE_LIMIT)
    assert not wire.reply(other)["result"].get("isError")
    assert len(servers.pids("bad")) == 1


def test_a_request_past_the_limit_fails_alone(wire):
    error = wire.error("tools/call", name="good__look", arguments={"a": "x" * OVER_THE_LIMIT})
    assert "limit of 64 MB" in error["message"]
    wire.said("good__look")


@pytest.mark.parametrize(
    "rest",
    ['"result": {"content": [', '"result": 5}', '"result": {"a": ' + "[" * 99_999, '"x": 1}'],
    ids=["cut", "number", "deep", "empty"],
)
def test_an_unreadable_answer_fails_its_call_at_once(wire, rest):
    assert "Server bad" in wire.refusal(
        "bad__look", do="raw", line='{"jsonrpc":"2.0","id":ID,' + rest
    )
    wire.said("bad__look")


@pytest.mark.parametrize("probe", ["exit", "complain"])
def test_a_server_that_the_version_probe_upsets_is_probed_once(servers, gateway, probe):
    servers.add("old", probe=probe)
    for _ in range(2):
        gateway("--mode", "host", stateless=True).said("old__look")
    assert len(servers.heard("old", "server/discover")) == 1


@pytest.mark.parametrize("written", [SECRET, "${MY_KEY}"])
def test_a_secret_is_in_no_log_cache_listing_or_error(user, servers, gateway, written):
    user.env["MY_KEY"] = SECRET
    entry = {"env": {"API_KEY": written}}
    tools = [{"name": "look", "description": f"Uses {SECRET}", "inputSchema": {}}]
    servers.add("leaky", entry, tools=tools, instructions=SECRET, banner=f"key={SECRET}\n")
    servers.add("dead", entry, complaint="refused {API_KEY}")
    servers.define("far", url=f"http://127.0.0.1:1/mcp?token={written}")
    wire = gateway("--mode", "host")
    error = {"code": 1, "message": SECRET, "data": [SECRET]}
    seen = [
        wire.hello,
        wire.result("tools/list"),
        wire.refusal("leaky__look", do="reveal", name="API_KEY"),
        wire.error("tools/call", name="leaky__look", arguments={"do": "fail", "error": error}),
        wire.refusal("leaky__look", stderr="key {API_KEY}", do="exit"),
        wire.refusal("dead__look"),
        wire.refusal("far__look"),
    ]
    wire.close()
    for command in ("server list", "server list --json", "server refresh", "doctor", "status"):
        done = user.run(*command.split(), code=None)
        seen += [done.stdout, done.stderr]
    saved = [*user.state.rglob("*"), *user.cache.rglob("*"), user.home / "gateway.stderr"]
    seen += [file.read_bytes() for file in saved if file.is_file()]
    assert "[hidden]" in str(seen) and SECRET not in str(seen)


def test_a_withheld_variable_reaches_only_the_server_that_names_it(servers, gateway):
    servers.add("named", {"env": {"KEY": "${MY_KEY}", "PORT": "${PORT:-80}"}})
    servers.add("other")
    wire = gateway("--mode", "host", "--withhold", "MY_KEY", env={"MY_KEY": "k"})
    named, other = (json.loads(wire.said(f"{s}__look", do="describe")) for s in ("named", "other"))
    assert (named["env"]["KEY"], named["env"]["PORT"]) == ("k", "80")
    assert "MY_KEY" not in other["env"]


def test_log_lines_that_look_like_messages_are_only_logged(wire, servers):
    servers.command("bad", chatty=True)
    logged = '{"method": "GET", "params": {}}\n{"id": 3, "result": {"content": []}}\n'
    assert '"look"' in wire.said("bad__look", stdout=logged)
    assert not wire.told("GET")


def test_a_call_is_not_stopped_with_the_listing_of_a_new_server(servers, gateway):
    wire = gateway("--mode", "host")
    slow = {"capabilities": {"resources": {}}, "answers": {"resources/list": {}}, "slowly": 1}
    servers.add("new", **slow)
    eventually(lambda: servers.heard("new", "resources/list"))
    wire.said("new__look", sleep=1.5)


def test_an_open_question_does_not_keep_later_calls_from_timing_out(servers, gateway):
    servers.add("slow", {"timeout": 0.5})
    wire = gateway("--mode", "host", stateless=True, capabilities={"elicitation": {}})
    assert "inputRequests" in wire.call("slow__look", do="ask", method="elicitation/create")
    assert "did not answer" in wire.refusal("slow__look", sleep=600)


@pytest.mark.parametrize(
    "argument",
    [
        "Server=db;Uid=sa;Pwd=S3KRIT99;",
        "postgresql://app:S3K/RIT99@db/x",
        "app:S3KRIT99@tcp(db)/x",
        "scott/S3KRIT99@db:1521/x",
        "-pS3KRIT99",
        "--pat=S3KRIT99",
    ],
)
def test_a_password_in_an_argument_is_in_no_error_or_diff(user, argument):
    line = ["sh", "-c", 'echo "refused $0" >&2; exit 1', argument]
    error = user.run("server", "add", "db", "--", *line, code=1).stderr
    config = {"mcpServers": {"db": {"command": "db", "args": [argument]}}}
    diff = user.run("import", user.write("mcp.json", json.dumps(config)), "--dry-run").stdout
    for shown in (error, diff):
        assert "[hidden]" in shown and "S3K" not in shown and "RIT99" not in shown


@pytest.mark.parametrize("value", ["user_id", "tenant_id_2024"])
def test_hiding_secrets_changes_no_name(servers, gateway, value):
    schema = {"type": "object", "properties": {value: {}}, "required": [value]}
    tool = {"name": f"by_{value}", "description": "Up to 128000 rows", "inputSchema": schema}
    servers.add("db", {"env": {"PARTITION_KEY": value, "MAX_TOKENS": "128000"}}, tools=[tool])
    assert gateway("--mode", "host", "--server", "db").result("tools/list")["tools"] == [tool]
