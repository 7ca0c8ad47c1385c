"""Clients and servers of different protocol versions, and what careless ones send."""

import json
import sys

import pytest

from tests.gateway.wire import SDK_SERVER, text_of
from tests.user import definition

URLS = {"elicitation": {"url": {}}}
VISIT = {"mode": "url", "url": "https://example.com/", "message": "Sign in", "elicitationId": "1"}
SIGN_IN_FIRST = {"code": -32042, "message": "Sign in first", "data": {"elicitations": [VISIT]}}


def test_a_server_that_speaks_both_is_opened_in_the_clients_version(user, gateway):
    user.run("server", "add", "sdk", "--", sys.executable, SDK_SERVER, "stdio")
    person = {"action": "accept", "content": {"name": "world"}}
    options = {"capabilities": {"elicitation": {}}, "answer": lambda _: person}
    older = gateway("--mode", "host", version="2025-06-18", **options)
    assert older.said("sdk__era") == "2025-06-18"
    assert older.said("sdk__ask_directly", what="elicitation") == "world"
    assert gateway("--mode", "host", stateless=True).said("sdk__era") == "2026-07-28"


def test_an_older_client_gets_an_id_with_a_stateless_servers_url(user, gateway):
    user.run("server", "add", "sdk", "--", sys.executable, SDK_SERVER, "stdio", "2026-07-28")
    wire = gateway("--mode", "host", capabilities=URLS, answer=lambda _: {"action": "accept"})
    assert wire.said("sdk__sign_in") == "accept"
    assert wire.asked[0]["params"]["elicitationId"]


def test_an_older_servers_demand_for_a_url_becomes_a_question(servers, gateway):
    servers.add("one")
    fail = {"name": "one__look", "arguments": {"do": "fail", "error": SIGN_IN_FIRST}}
    assert gateway("--mode", "host").error("tools/call", **fail) == SIGN_IN_FIRST
    assert gateway("--mode", "host", stateless=True).error("tools/call", **fail)["code"] == -32021

    servers.forget()
    actions = ["accept", "decline"]
    options = {"capabilities": URLS, "answer": lambda _: {"action": actions.pop(0)}}
    wire = gateway("--mode", "host", stateless=True, **options)
    assert "declined" in text_of(wire.result("tools/call", **fail))
    assert wire.asked[0]["params"] == {key: VISIT[key] for key in ("mode", "url", "message")}
    assert len(servers.heard("one", "tools/call")) == 2


def test_a_stateless_client_is_refused_the_methods_that_its_version_removed(gateway):
    wire = gateway(stateless=True)
    for method in ("initialize", "ping", "logging/setLevel", "resources/subscribe", "tasks/list"):
        assert wire.error(method)["code"] == -32601


def test_a_server_of_the_first_version_completes_without_the_capability(servers, gateway):
    answers = {"prompts/list": {"prompts": [{"name": "p"}]}}
    answers["completion/complete"] = completed = {"completion": {"values": ["tea"]}}
    servers.add("old", version="2024-11-05", capabilities={"prompts": {}}, answers=answers)
    wire = gateway()
    assert "completions" in wire.hello["capabilities"]
    assert (
        wire.result("completion/complete", ref={"type": "ref/prompt", "name": "old__p"})
        == completed
    )


def test_batches_pass_both_ways_and_the_rules_hold_in_them(user, servers, gateway):
    servers.add("one")
    user.write(user.config, 'userDisabled = ["one__destroy"]')
    wire = gateway("--mode", "host", version="2025-03-26")
    line = '[{"jsonrpc":"2.0","method":"x"},{"jsonrpc":"2.0","id":ID,"result":{"content":[]}}]'
    calls = [
        {"name": "one__look", "arguments": {"do": "raw", "line": line}},
        {"name": "one__destroy"},
    ]
    batch = [
        {"id": f"b{n}", "method": "tools/call", "params": each} for n, each in enumerate(calls)
    ]
    batch += [{"method": "notifications/initialized"}, {"id": "b2", "method": "no/such"}]
    wire.expect("batch")
    wire.write(json.dumps([{"jsonrpc": "2.0"} | each for each in batch]).encode() + b"\n")
    look, destroy, unknown = sorted(wire.reply("batch"), key=lambda each: each["id"])
    assert look["result"] == {"content": []} and unknown["error"]["code"] == -32601
    assert "switched off" in text_of(destroy["result"])


@pytest.mark.parametrize(
    ("sent", "arrives"),
    [
        ("cut \ud83d rest", "cut \ufffd rest"),
        ("\ude00\ud83d", "\ufffd\ufffd"),
        ("\ud83d\U0001f600 \\ud83d", "\ufffd\U0001f600 \\ud83d"),
    ],
    ids=["high", "swapped", "beside-whole"],
)
def test_half_an_emoji_costs_only_itself(servers, gateway, sent, arrives):
    servers.add("one", tools=[definition("look", sent)])
    wire = gateway("--mode", "host")
    assert wire.result("tools/list")["tools"][0]["description"] == arrives
    assert json.loads(wire.said("one__look", text=sent))["arguments"]["text"] == arrives
    line = '{"jsonrpc":"2.0","id":ID,"result":{"content":[{"text":' + json.dumps(sent) + "}]}}"
    assert wire.said("one__look", do="raw", line=line) == arrives


@pytest.mark.parametrize("id", ['"id":null,', ""])
def test_an_error_without_an_id_fails_the_call_that_gets_no_answer(servers, gateway, id):
    servers.add("one")
    wire = gateway("--mode", "host")
    wire.said("one__look")
    line = '{"jsonrpc":"2.0",' + id + '"error":{"code":-32700,"message":"Parse error"}}'
    other = wire.start("tools/call", name="one__look", arguments={"sleep": 1.3})
    error = wire.error("tools/call", name="one__look", arguments={"do": "raw", "line": line})
    assert error["message"] == "Parse error" and not wire.reply(other)["result"].get("isError")


def test_an_error_that_answers_a_notification_fails_no_call(servers, gateway):
    servers.add("one")
    wire = gateway("--mode", "host")
    wire.said("one__look")
    wire.send(method="notifications/roots/list_changed")
    refusal = '{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"No such method"}}\n'
    wire.said("one__look", stdout=refusal, sleep=1.3)


FAULTY = {
    "string": {"inputSchema": {"type": "string"}},
    "listed": {"inputSchema": {"type": "object", "properties": []}},
    "required": {"inputSchema": {"type": "object", "required": True}},
    "property": {"inputSchema": {"type": "object", "properties": {"a": "string"}}},
    "output": {"outputSchema": {"type": "object", "properties": {"a": {"type": "int"}}}},
    "dangling": {"outputSchema": {"type": "object", "properties": {"a": {"$ref": "#/$defs/A"}}}},
    "hint": {"annotations": {"readOnlyHint": "yes"}},
}


@pytest.mark.parametrize(
    ("pattern", "is_kept"),
    [(r"^\d+(?:\.\d+)?\++$", True), ("(a", False), ("(?P<a>b)", False), (r"a\Z", False)],
)
def test_an_output_pattern_that_javascript_refuses_is_dropped(servers, gateway, pattern, is_kept):
    schema = {"type": "object", "properties": {"a": {"pattern": pattern}}}
    servers.add("one", tools=[definition("look") | {"outputSchema": schema}])
    [tool] = gateway("--mode", "host").result("tools/list")["tools"]
    assert tool["outputSchema"]["properties"]["a"] == ({"pattern": pattern} if is_kept else {})


def test_a_faulty_item_is_left_out_and_named(user, servers, gateway):
    loose = {"name": "loose", "annotations": None}
    loose["inputSchema"] = {"type": "object", "properties": {"a": True}, "required": None}
    tools = [loose, *(definition(name) | fault for name, fault in FAULTY.items())]
    answers = {
        "resources/list": {"resources": [{"uri": "a://nameless"}, {"uri": "a://b", "name": "b"}]}
    }
    servers.add("one", tools=tools, capabilities={"resources": {}}, answers=answers)
    wire = gateway("--mode", "host")
    schema = {"type": "object", "properties": {"a": {}}}
    assert wire.result("tools/list")["tools"] == [{"name": "one__loose", "inputSchema": schema}]
    assert wire.result("resources/list")["resources"] == [{"uri": "a://b", "name": "b"}]
    assert user.json("server", "list")[0]["lost"].keys() == FAULTY.keys()
    assert "string of server one is left out. inputSchema.type" in user.run("status").stdout
