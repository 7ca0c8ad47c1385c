"""Links, views, tasks and a server's own inventions each reach the server that they belong to."""

import json

import pytest

from tests.gateway.wire import TOOLS, eventually, text_of
from tests.user import definition
from toolgate.store.servers import read_servers
from toolgate.upstream.discovery import discover

SHOWS_VIEWS = {"extensions": {"io.modelcontextprotocol/ui": {}}}
CHANNEL = {"experimental": {"claude/channel": {}}, "x/own": {"a": 1}}
PUSH = {"method": "notifications/claude/channel", "params": {"content": "Hello"}}


def add_with_resources(servers, name, uri, *templates, **habits):
    listed = [{"uriTemplate": each, "name": name} for each in templates]
    answers = {
        "resources/templates/list": {"resourceTemplates": listed},
        "resources/read": {"contents": [{"uri": uri, "text": name}]},
    }
    servers.add(name, capabilities={"resources": {}}, answers=answers, **habits)


def read(wire, uri):
    return wire.result("resources/read", uri=uri)["contents"][0]["text"]


def link(wire, server, uri):
    result = {"content": [{"type": "resource_link", "uri": uri, "name": "it"}]}
    return wire.call(f"{server}__look", do="reply", result=result)["content"][0]["uri"]


@pytest.mark.parametrize(
    "templates",
    [
        ("mail://message/{id}",) * 2,
        ("mail://message/{id}", "mail://{+path}"),
        ("a://{x}", "b://{x}"),
    ],
)
def test_a_link_is_read_from_the_server_that_gave_it(servers, gateway, templates):
    for name, template in zip("ab", templates, strict=True):
        add_with_resources(servers, name, "mail://message/5", template)
    wire = gateway("--mode", "host")
    links = {name: link(wire, name, "mail://message/5") for name in "ba"}
    for name, uri in links.items():
        assert wire.result("resources/read", uri=uri)["contents"] == [{"uri": uri, "text": name}]


def test_a_uri_that_fits_two_servers_is_never_guessed_at(servers, gateway):
    for name in "ab":
        add_with_resources(servers, name, "", "mail://message/{id}", f"mail://{{box}}/{name}")
    wire = gateway("--mode", "host")
    for each in wire.result("resources/templates/list")["resourceTemplates"]:
        assert read(wire, each["uriTemplate"].format(id=1, box="in")) == each["name"]
    assert "More than one" in wire.error("resources/read", uri="mail://message/7")["message"]
    wire.said("b__look", note="See mail://message/7.")
    wire.said("a__look")
    assert read(wire, "mail://message/7") == "b"


@pytest.mark.parametrize("views", [("ui://a", "ui://b"), ("ui://main", "ui://main")])
def test_a_tools_view_is_found_before_its_server_is_called(servers, gateway, views):
    for name, view in zip("ab", views, strict=True):
        tool = definition("show") | {"_meta": {"ui": {"resourceUri": view}}}
        add_with_resources(servers, name, view, tools=[tool])
    wire = gateway("--mode", "host")
    for name, tool in zip("ab", wire.result("tools/list")["tools"], strict=True):
        uri = tool["_meta"]["ui"]["resourceUri"]
        assert uri.startswith("ui://") and read(wire, uri) == name


@pytest.mark.parametrize("mode", ["call", "list", "host"])
def test_a_views_tools_are_for_the_view_alone(user, servers, gateway, mode):
    def marked(name, **ui):
        return definition(name) | {"_meta": {"ui": ui}}

    tools = [marked("show", resourceUri="ui://a"), marked("poll", visibility=["app"])]
    servers.add("app", tools=[*tools, marked("think", visibility=["model"])])
    servers.add("other")
    wire = gateway("--mode", mode)
    assert "poll" not in str(wire.result("tools/list"))
    if mode != "host":
        assert "poll" not in wire.said("gate_tools", query="*")
    if mode == "call":
        wire.refusal("gate_call", name="app__poll")

    wire = gateway("--mode", mode, capabilities=SHOWS_VIEWS)
    listed = {tool["name"]: tool for tool in wire.result("tools/list")["tools"]}
    assert listed["poll"] == tools[1]
    for name in ("poll", "show"):
        assert json.loads(wire.said(name))["name"] == name
    for name in ("think", "look"):
        wire.error("tools/call", name=name)
    user.run("off", "app__poll")
    assert "switched off" in wire.refusal("poll") and "poll" not in wire.names()


def test_tasks_of_two_servers_stay_apart(user, servers, gateway):
    for name in "ab":
        task = {"taskId": "1", "status": name}
        answers = {"tasks/get": task, "tasks/cancel": task, "tasks/list": {"tasks": [task]}}
        servers.add(name, capabilities={"tasks": {"list": {}}}, answers=answers)
    wire, start = gateway("--mode", "host"), {"do": "reply", "result": {"task": {"taskId": "1"}}}
    ids = {
        name: wire.result("tools/call", name=f"{name}__look", arguments=start, task={})["task"][
            "taskId"
        ]
        for name in "ab"
    }
    page = {}
    for name, id in ids.items():
        assert wire.result("tasks/get", taskId=id) == {"taskId": id, "status": name}
        assert servers.heard(name, "tasks/get")[0]["params"] == {"taskId": "1"}
        page = wire.result("tasks/list", cursor=page.get("nextCursor"))
        assert page["tasks"] == [{"taskId": id, "status": name}]
    assert "nextCursor" not in page
    user.run("off", "a")
    wire.error("tasks/get", taskId=ids["a"])
    wire.result("tasks/cancel", taskId=ids["a"])


def test_a_stateless_servers_tasks_reach_only_a_stateless_client(servers, gateway):
    tasks = {"extensions": {"io.modelcontextprotocol/tasks": {}}}
    hello = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}} | tasks}
    answers = {"server/discover": hello, "tasks/update": {}}
    servers.add("one", version="2026-07-28", answers=answers)
    wire = gateway("--mode", "host", stateless=True, capabilities=tasks)
    assert wire.hello["capabilities"].items() >= tasks.items()
    task = wire.call("one__look", do="reply", result={"resultType": "task", "taskId": "1"})
    assert task == {"resultType": "task", "taskId": "one/1"}
    wire.result("tasks/update", taskId=task["taskId"])
    assert servers.heard("one", "tasks/update")[0]["params"]["taskId"] == "1"
    assert "tasks" in wire.said("one__look")
    assert "tasks" not in gateway("--mode", "host", capabilities=tasks).said("one__look")


@pytest.mark.parametrize("stateless", [False, True])
def test_a_tool_that_needs_a_task_answers_a_plain_call(servers, gateway, stateless):
    tool = definition("slow") | {"execution": {"taskSupport": "required"}}
    answers = {"tasks/result": {"content": [{"type": "text", "text": "Done"}]}}
    servers.add("one", tools=[tool], capabilities={"tasks": {}}, answers=answers)
    start = {"do": "reply", "result": {"task": {"taskId": "1"}}}
    assert (
        gateway(stateless=stateless).said("gate_call", name="one__slow", arguments=start) == "Done"
    )
    assert servers.heard("one", "tools/call")[0]["params"]["task"] == {}


@pytest.mark.parametrize("is_cached", [False, True])
def test_a_stand_in_relays_what_only_its_server_and_host_know(user, servers, gateway, is_cached):
    servers.add("one", capabilities=CHANNEL, pushes=[PUSH], answers={"x/state": {"ok": True}})
    if is_cached:
        servers.cache()
    wire = gateway("--mode", "host", "--server", "one", answer=lambda _: {"fine": True})
    assert wire.hello["capabilities"].items() >= CHANNEL.items()
    assert eventually(lambda: wire.told(PUSH["method"])) == [PUSH["params"]]
    assert wire.result("x/state") == {"ok": True}
    assert "fine" in wire.said("look", do="ask", method="x/question")
    wire.send(method="notifications/x", params={"a": 1})
    eventually(lambda: servers.heard("one", "notifications/x"))

    user.run("off", "one__destroy")
    wire.send(method="tools/call", params={"name": "destroy"})
    wire.error("Tools/Call", name="destroy")
    assert "switched off" in text_of(wire.call("destroy")) and "destroy" not in str(
        servers.heard("one")
    )


def test_a_server_that_cannot_share_a_gateway_is_told_from_one_that_can(servers, gateway):
    servers.add("own", capabilities=CHANNEL)
    servers.add("usual", tools=TOOLS, capabilities={"experimental": {}, "tasks": {}} | SHOWS_VIEWS)
    found = [each.unknown_capabilities for each in discover(read_servers())]
    assert found == [["x/own", "claude/channel"], []]
    assert not gateway("--mode", "host").hello["capabilities"].keys() & CHANNEL.keys()
