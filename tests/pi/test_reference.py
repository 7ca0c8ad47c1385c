"""The main job, in the real pi with four packages that people use."""

import json
import re

import pytest

from tests.model import Call, Model, tool_names
from tests.pi.agent import FLOOR, REFERENCE, last_result, tools_bytes
from toolgate.core.tools.tokens import estimate

pytestmark = pytest.mark.external

SEARCH = Call("gate_tools", {"query": "search the web"})


def test_default_settings_cut_the_tools_to_5000_bytes(pi, user):
    pi.install(*REFERENCE)
    with Model() as model:
        pi.print(model, "-p", "hi")
        pi.connect()
        assert len(model.requests) == 1, "connecting calls no model"
        assert user.states()["web_search"] == "demand"
        pi.print(model, "-p", "hi")
        user.run("disconnect", "pi")
        pi.print(model, "-p", "hi")
    before, gated, after = model.requests
    assert tools_bytes(before) > 22_000
    assert tools_bytes(gated) <= 5_000
    assert {*FLOOR, "gate_tools"} <= set(tool_names(gated))
    assert after["tools"] == before["tools"]


def test_a_grant_lasts_until_the_session_ends(reference):
    with Model(SEARCH) as model, reference.start(model) as pi:
        pi.prompt("Search the web.")
        first, second = map(tool_names, model.requests)
        assert "web_search" not in first
        assert second[: len(first)] == first
        assert "web_search" in second[len(first) :]
        assert len(second) - len(first) <= 4
        loaded = model.requests[-1]["tools"]

        pi.prompt()
        assert model.requests[-1]["tools"] == loaded
        pi.send("compact")
        pi.prompt()
        assert "A summary." in json.dumps(model.requests[-1]["messages"])
        assert model.requests[-1]["tools"] == loaded
        pi.send("set_model", provider="mock", modelId="other")
        pi.prompt()
        assert model.requests[-1]["tools"] == loaded

        pi.send("new_session")
        pi.prompt()
        assert model.requests[-1]["tools"] == model.requests[0]["tools"]


def test_off_from_another_shell_reaches_the_running_pi(reference, user):
    user.run("on", "subagent")

    def switch_off(request):
        user.run("off", "subagent")
        return Call("subagent", {"action": "list"})

    steps = [
        switch_off,
        Call("gate_tools", {"query": "subagent"}),
        Call("gate_tools", {"activate": ["subagent"]}),
        Call("subagent", {"action": "list"}),
    ]
    with Model(*steps) as model, reference.start(model) as pi:
        pi.prompt()
        user.run("on", "subagent")
        pi.prompt()
    first, *later, back = model.requests
    assert "subagent" in tool_names(first)
    assert not any("subagent" in tool_names(request) for request in later)
    in_flight, found, activated, called = map(last_result, later)
    assert in_flight == called == "subagent is switched off by the user. Go on without it."
    assert not re.search(r"- subagent:|(Loaded|available): (\w+, )*subagent\b", found)
    assert "There is no tool or category 'subagent'" in activated
    assert "subagent" in tool_names(back)


def test_a_read_only_pi_stays_read_only(reference, user):
    known = user.json("list")
    with Model(Call("bash", {"command": "touch made"})) as model:
        reference.print(model, "--tools", "read", "-p", "hi")
    assert [tool_names(request) for request in model.requests] == [["read"], ["read"]]
    assert not (user.home / "made").exists()
    assert user.json("list") == known


def test_without_the_loader_demand_counts_as_on_and_off_holds(reference, user):
    user.run("off", "subagent")
    with Model() as model:
        reference.print(model, "--tools", "read,web_search,subagent", "-p", "hi")
    assert tool_names(model.requests[0]) == ["read", "web_search"]


def test_a_package_s_own_loader_works_for_tools_that_are_not_off(reference, user):
    user.run("off", "fetch_content")
    with Model(Call("web_enable")) as model:
        reference.print(model, "--model", "mock/appending", "-p", "hi", "again")
    first, second, third = model.requests
    assert "web_search" not in tool_names(first)
    for request in second, third:
        assert '"name": "web_search"' in json.dumps(request)
        assert '"name": "fetch_content"' not in json.dumps(request)
        assert request["tools"] == first["tools"]


def test_a_resumed_session_can_still_load_what_was_withheld(reference, user):
    with Model("Hello.", Call("gate_tools", {"activate": ["subagent"]}), "Done.", SEARCH) as model:
        reference.print(model, "-p", "hi", "delegate")
        user.run("on", "fetch_content")
        reference.print(model, "--continue", "-p", "search")
    *_, granted, resumed, searched = map(tool_names, model.requests)
    assert "subagent" in granted
    assert "subagent" not in resumed
    assert "fetch_content" in resumed
    assert "web_search" in searched


def test_a_tool_that_is_on_outlasts_resuming_and_reloading(reference):
    reference.package("kit", 'pi.registerCommand("again", { handler: (_, c) => c.reload() });')
    with Model() as model:
        reference.print(model, "-p", "hi")
        with reference.start(model, "--continue") as pi:
            for text in "Go on.", "/again", "Go on.":
                pi.prompt(text)
    first, resumed, reloaded = (set(tool_names(request)) for request in model.requests)
    assert "contact_supervisor" in first
    assert first == resumed == reloaded


def test_status_is_within_a_tenth_of_what_pi_sends(pi, user):
    def check(*keys):
        figures = user.json("status", env=pi.env)["byHost"]["pi"]
        for key in keys:
            assert figures[key] == pytest.approx(sent[0 if key == "ungated" else -1], rel=0.1)

    def request():
        pi.print(model, "-p", "hi")
        tools = [tool["function"] for tool in model.requests[-1]["tools"]]
        return estimate(json.dumps(tools, separators=(",", ":"), ensure_ascii=False))

    with Model() as model:
        sent = [request()]
        check("sent", "ungated")  # pi's own tools, from the shipped table
        pi.install(*REFERENCE)
        sent = [request()]
        for command in "connect pi", "off contact_supervisor", "profile full", "disconnect pi":
            user.run(*command.split(), env=pi.env)
            sent.append(request())
            check("sent", "ungated")
    assert sent[2] < sent[1] < sent[3] / 2


def test_the_catalog_loader(reference, user):
    user.write(user.config, 'loader = "catalog"\nuserDisabled = ["source_check"]\n')
    steps = [
        Call("tool_catalog_search", {"query": "search the web"}),
        Call("tool_catalog_load", {"category": "web"}),
        Call("tool_catalog_unload", {"category": "web"}),
        Call("web_search", {"query": "x"}),
    ]
    with Model(*steps) as model:
        reference.print(model, "-p", "hi")
    start, searched, loaded, unloaded, refused = model.requests
    loaders = ["tool_catalog_search", "tool_catalog_load", "tool_catalog_unload"]
    assert set(loaders) < set(tool_names(start))
    assert "gate_tools" not in tool_names(start)
    assert "- web (3 tools): Search and fetch the web" in start["messages"][0]["content"]
    assert "- web_search [web]" in last_result(searched)
    assert set(tool_names(loaded)) - set(tool_names(start)) == {
        "web_search",
        "fetch_content",
        "get_search_content",
    }
    assert unloaded["tools"] == start["tools"]
    assert 'tool_catalog_load with category "web"' in last_result(refused)
