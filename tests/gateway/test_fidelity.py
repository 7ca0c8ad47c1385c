"""Nothing is lost or confused in transit."""

import json
import re

import pytest

from tests.gateway.wire import eventually, text_of
from tests.user import definition

both_eras = pytest.mark.parametrize("stateless", [False, True])
PROGRESS = "notifications/progress"


@pytest.fixture
def wire(servers, gateway, stateless):
    servers.add("one")
    return gateway("--mode", "host", stateless=stateless)


@both_eras
def test_results_and_errors_are_relayed_whole(wire):
    image = {"type": "image", "data": "AAAA", "mimeType": "image/png", "x-future": [None]}
    whole = {"content": [image], "structuredContent": {"n": 2**70}, "isError": True}
    whole |= {"_meta": {"trace": "é"}, "unheardOf": 1.5}
    for result in (whole, {"structuredContent": {"only": 1}}):
        assert wire.call("one__look", do="reply", result=result).items() >= result.items()
    error = {"code": 7, "message": "No.", "data": {"why": [1]}, "more": True}
    arguments = {"do": "fail", "error": error}
    assert wire.error("tools/call", name="one__look", arguments=arguments) == error


@both_eras
def test_a_request_keeps_its_meta_and_unknown_fields(wire):
    sent = {"arguments": {"n": 2**70}, "_meta": {"trace": "t"}, "unheardOf": [1]}
    echoed = json.loads(text_of(wire.result("tools/call", name="one__look", **sent)))
    assert echoed == sent | {"server": "one", "name": "look"}


def test_a_definition_keeps_every_field(servers, gateway):
    tool = definition("look") | {"title": "Look", "outputSchema": {"type": "object"}}
    tool |= {"icons": [{"src": "data:,"}], "_meta": {"ui": 1}, "unheardOf": 1}
    servers.add("one", tools=[tool])
    assert gateway("--mode", "host", "--server", "one").result("tools/list")["tools"] == [tool]


@both_eras
def test_progress_is_relayed_and_none_follows_the_result(wire):
    arguments = {"steps": 3, "late": True}
    wire.result("tools/call", name="one__look", arguments=arguments, _meta={"progressToken": "p"})
    wire.said("one__look", sleep=0.1)
    assert wire.told(PROGRESS) == [{"progressToken": "p", "progress": n} for n in range(3)]


@both_eras
def test_a_cancellation_reaches_the_server_under_its_own_id(wire, servers):
    number = wire.start("tools/call", name="one__look", arguments={"sleep": 600})
    [call] = eventually(lambda: servers.heard("one", "tools/call"))
    wire.send(method="notifications/cancelled", params={"requestId": number})
    [cancelled] = eventually(lambda: servers.heard("one", "notifications/cancelled"))
    assert cancelled["params"]["requestId"] == call["id"]

    # opencode cancels calls that have finished.
    wire.send(method="notifications/cancelled", params={"requestId": number - 1})
    wire.said("one__look")


@both_eras
def test_calls_run_at_once_and_each_gets_its_own_answer(wire):
    slow = wire.start("tools/call", name="one__look", arguments={"sleep": 600})
    sent = [{"n": n, "sleep": n % 7 / 50} for n in range(100)]
    numbers = [wire.start("tools/call", name="one__look", arguments=each) for each in sent]
    assert [json.loads(text_of(wire.reply(n)["result"]))["arguments"] for n in numbers] == sent
    wire.send(method="notifications/cancelled", params={"requestId": slow})


@both_eras
@pytest.mark.parametrize("method", ["elicitation/create", "sampling/createMessage", "x/unknown"])
def test_a_question_that_the_client_cannot_take_is_refused_at_once(wire, method):
    assert json.loads(wire.said("one__look", do="ask", method=method))["error"]["code"] == -32601


def test_a_parked_question_is_resumed_once_and_only_for_its_own_tool(user, servers, gateway):
    servers.add("one")
    wire = gateway("--mode", "host", stateless=True, capabilities={"elicitation": {}})

    def retry(tool):
        asked = wire.call("one__look", do="ask", method="elicitation/create")
        responses = {key: {"action": "decline"} for key in asked["inputRequests"]}
        return {"name": tool, "requestState": asked["requestState"], "inputResponses": responses}

    again = retry("one__look")
    assert "decline" in text_of(wire.result("tools/call", **again))
    assert "expired" in wire.error("tools/call", **again)["message"]
    assert "another request" in wire.error("tools/call", **retry("one__change"))["message"]

    again = retry("one__look")
    user.run("off", "one__look")
    assert "switched off" in text_of(wire.result("tools/call", **again))
    assert len(servers.heard("one", "tools/call")) == 3


@pytest.mark.parametrize("last", [{}, {"nextCursor": ""}, {"nextCursor": None}])
def test_pages_are_followed_to_their_end_or_to_a_repeat(servers, gateway, last):
    a, b, c = map(definition, "abc")
    pages = {
        "null": {"tools": [a], "nextCursor": ""},
        '""': {"tools": [a, b], "nextCursor": "more"},
        '"more"': {"tools": [c], **last},
    }
    servers.add("paged", pages=pages)
    listed = gateway("--mode", "host").result("tools/list")
    assert [tool["name"] for tool in listed["tools"]] == ["paged__a", "paged__b", "paged__c"]
    assert "nextCursor" not in listed


@pytest.mark.parametrize(("host", "prefix"), [("codex", "mcp__toolgate__"), ("gemini", "_" * 14)])
def test_awkward_names_stay_distinct_short_and_routable(servers, gateway, host, prefix):
    own = [
        "search",
        "a.b",
        "a_b",
        "a b",
        "查找",
        "搜索",
        "x" * 99 + "1",
        "x" * 99 + "2",
        "b__c",
        "c",
    ]
    for server in ("a", "a__b"):
        servers.add(server, tools=list(map(definition, own)))
    wire = gateway("--mode", "host", "--host", host)
    names = wire.names()
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", prefix + name) for name in names)
    reached = [json.loads(wire.said(name)) for name in names]
    expected = [(server, name) for server in ("a", "a__b") for name in own]
    assert sorted((each["server"], each["name"]) for each in reached) == sorted(expected)


def test_one_bad_definition_costs_only_itself(servers, gateway):
    deep = {"type": "object"}
    for _ in range(300):
        deep = {"type": "object", "properties": {"a": deep}}
    odd = [5, {"name": 5}, {"name": "deep", "inputSchema": deep}, {"name": "bare"}]
    servers.add("one", tools=[*odd, definition("fine")])
    tools = gateway("--mode", "host").result("tools/list")["tools"]
    assert [tool["name"] for tool in tools] == ["one__bare", "one__fine"]
    assert tools[0]["inputSchema"]["type"] == "object"


@pytest.mark.parametrize("mode", ["call", "host"])
def test_the_list_is_byte_stable_though_the_server_shuffles_and_expires_its_own(
    user, servers, gateway, mode
):
    tools = [definition(f"tool_{n}") for n in range(12)]
    servers.add("one", tools=tools, listing={"ttlMs": 0})
    user.run("on", "--force", "one__tool_1*")
    lists = set()
    for _ in range(2):
        wire = gateway("--mode", mode)
        lists.add(json.dumps(wire.result("tools/list")))
        wire.refusal("one__tool_1", do="exit")
        wire.said("one__tool_1")
        lists.add(json.dumps(wire.result("tools/list")))
        assert not wire.told("notifications/tools/list_changed")
    assert len(lists) == 1


def test_resources_and_prompts_of_two_servers_stay_apart(user, servers, gateway):
    for name in ("one", "two"):
        answers = {
            "resources/list": {"resources": [{"uri": "memo://a", "name": name}]},
            "resources/read": {"contents": [{"uri": "memo://a", "text": name}]},
            "resources/subscribe": {},
            "prompts/list": {"prompts": [{"name": "greet"}]},
            "prompts/get": {"messages": [], "description": name},
        }
        servers.add(name, capabilities={"resources": {}, "prompts": {}}, answers=answers)
    servers.cache()
    wire = gateway()
    resources = wire.result("resources/list")["resources"]
    assert len(resources) == 2 and not servers.pids("one")
    for each in resources:
        assert wire.result("resources/read", uri=each["uri"])["contents"][0]["text"] == each["name"]
    assert wire.result("prompts/get", name="two__greet")["description"] == "two"

    updated = {"method": "notifications/resources/updated", "params": {"uri": "memo://a"}}
    wire.result("resources/subscribe", uri=resources[1]["uri"])
    wire.said("gate_call", name="two__look", arguments={"notify": [updated]})
    assert wire.told(updated["method"]) == [{"uri": resources[1]["uri"]}]

    # A URI that no list holds is a link from the server that was called last.
    for name in ("one", "two", "one"):
        wire.said("gate_call", name=f"{name}__look")
        assert wire.result("resources/read", uri="link://x")["contents"][0]["text"] == name

    user.run("off", "two")
    assert wire.result("prompts/list")["prompts"] == [{"name": "one__greet"}]
    wire.error("prompts/get", name="two__greet")
    wire.error("resources/read", uri=resources[1]["uri"])


def test_a_stateless_request_is_checked_and_its_result_marked(gateway):
    wire = gateway(stateless=True)
    listed = wire.result("tools/list")
    assert listed.items() >= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}.items()
    error = wire.error("tools/list", _meta={"io.modelcontextprotocol/protocolVersion": "2099"})
    assert error["code"] == -32022 and "2026-07-28" in error["data"]["supported"]
    assert wire.error("tools/call", name="nothing")["code"] == -32602
    assert wire.error("no/such")["code"] == -32601


def test_a_tool_does_not_run_while_its_client_thinks_it_stopped_at_a_question(servers, gateway):
    servers.add("one")
    servers.refresh()
    servers.command("one", wants_roots=True)
    wire = gateway("--mode", "host", stateless=True, capabilities={"roots": {}})
    asked = wire.call("one__change")
    wire.said("one__look")  # by now the server is ready
    assert [call["params"]["name"] for call in servers.heard("one", "tools/call")] == ["look"]
    responses = {key: {"roots": []} for key in asked["inputRequests"]}
    retry = {"requestState": asked["requestState"], "inputResponses": responses}
    assert '"change"' in text_of(wire.result("tools/call", name="one__change", **retry))


def test_a_made_up_request_state_admits_nothing(servers, gateway):
    servers.add("one")
    call = {"name": "gate_read", "arguments": {"name": "one__change"}, "requestState": "toolgate:x"}
    assert gateway().result("tools/call", **call)["isError"]
    assert gateway(stateless=True).error("tools/call", **call)
    assert not servers.heard("one", "tools/call")


def test_the_log_level_reaches_the_server_and_its_messages_the_client(servers, gateway):
    servers.add("one", capabilities={"logging": {}}, answers={"logging/setLevel": {}})
    wire = gateway("--mode", "host")
    wire.result("logging/setLevel", level="error")
    logged = [{"level": level, "data": "x"} for level in ("info", "error")]
    wire.said(
        "one__look", notify=[{"method": "notifications/message", "params": p} for p in logged]
    )
    assert [each["params"] for each in servers.heard("one", "logging/setLevel")] == [
        {"level": "error"}
    ]
    assert wire.told("notifications/message") == [{"logger": "one"} | logged[1]]


def test_a_stateless_client_hears_of_a_resource_until_it_stops_listening(servers, gateway):
    answers = {f"resources/{verb}": {} for verb in ("subscribe", "unsubscribe")}
    answers["resources/list"] = {"resources": [{"uri": "memo://a", "name": "a"}]}
    servers.add("one", capabilities={"resources": {"subscribe": True}}, answers=answers)
    servers.refresh()
    wire, wanted = (
        gateway("--mode", "host", stateless=True),
        {"resourceSubscriptions": ["memo://a"]},
    )
    listening = wire.start("subscriptions/listen", notifications=wanted)
    [agreed] = eventually(lambda: wire.told("notifications/subscriptions/acknowledged"))
    assert agreed["notifications"] == wanted

    updated = {"method": "notifications/resources/updated", "params": {"uri": "memo://a"}}
    wire.said("one__look", notify=[updated])
    assert wire.told(updated["method"]) == [{"uri": "memo://a", "_meta": agreed["_meta"]}]
    wire.send(method="notifications/cancelled", params={"requestId": listening})
    eventually(lambda: servers.heard("one", "resources/unsubscribe"))
