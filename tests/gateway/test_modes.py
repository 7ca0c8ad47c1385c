"""What each mode lists and runs, and that the rules hold on every route."""

import json

import pytest

from tests.gateway.wire import TOOLS, eventually
from tests.user import definition

CALL_MODE = ["gate_tools", "gate_read", "gate_call"]
CHANGED = "notifications/tools/list_changed"
ALWAYS = {"anthropic/alwaysLoad": True}


@pytest.fixture(autouse=True)
def files(servers):
    servers.add("files", instructions="Look before you change.")
    servers.cache()


@pytest.mark.parametrize("stateless", [False, True])
def test_call_mode_finds_and_runs_a_tool_and_never_changes_its_list(gateway, servers, stateless):
    servers.cache(stateless=stateless)
    wire = gateway(stateless=stateless)
    before = wire.result("tools/list")
    assert wire.names() == CALL_MODE
    assert "instructions" not in wire.hello

    found = wire.said("gate_tools", query="look")
    assert "Run with gate_read" in found and "option_0" in found
    assert "Look before you change." in found
    assert not servers.pids("files")

    echoed = json.loads(wire.said("gate_read", name="files__look", arguments={"a": 1}))
    assert echoed == {"server": "files", "name": "look", "arguments": {"a": 1}}
    assert wire.result("tools/list") == before
    assert not wire.told(CHANGED)


def test_approving_reads_approves_no_write(gateway, servers):
    wire = gateway()
    marks = {tool["name"]: tool.get("annotations") for tool in wire.result("tools/list")["tools"]}
    assert marks["gate_read"] == {"readOnlyHint": True} and not marks["gate_call"]
    assert "gate_call" in wire.refusal("gate_read", name="files__change")
    assert not servers.pids("files")
    wire.said("gate_call", name="files__change")


def test_a_tool_that_is_no_longer_read_only_is_not_run_as_a_read(gateway, servers):
    servers.command("files", tools=[definition("look")])
    assert "gate_call" in gateway().refusal("gate_read", name="files__look")
    assert not servers.heard("files", "tools/call")


def test_a_runners_arguments_may_be_quoted_but_not_flattened_or_nested(gateway, servers):
    wire = gateway()
    assert '"a": 1' in wire.said("gate_call", name="files__look", arguments='{"a": 1}')
    assert "Bad arguments" in wire.refusal("gate_call", name="files__look", a=1)
    assert "Bad arguments" in wire.refusal("gate_call", arguments={"name": "files__look"})
    assert "Bad arguments" in wire.refusal("gate_call", name="files__look", arguments=[1])
    assert "files__look" in wire.refusal("gate_call", name="files__lok")
    assert len(servers.heard("files", "tools/call")) == 1


def test_list_mode_holds_the_loaders_result_until_the_client_has_listed_again(gateway):
    wire = gateway("--mode", "list")
    assert wire.hello["capabilities"]["tools"] == {"listChanged": True}
    assert wire.names() == ["gate_tools"]
    assert "not loaded" in wire.refusal("files__look")

    loading = wire.start("tools/call", name="gate_tools", arguments={"activate": ["files__look"]})
    eventually(lambda: wire.told(CHANGED))
    assert wire.names() == ["gate_tools", "files__look"]
    assert "Loaded: files__look" in str(wire.reply(loading))
    assert wire.last["id"] == loading
    wire.said("files__look")


def test_list_mode_serves_a_client_that_never_lists_again(gateway):
    wire = gateway("--mode", "list")
    wire.said("gate_tools", activate=["files__look"])
    wire.said("files__look")


def test_list_mode_with_the_catalog_loader(user, gateway):
    user.write(user.config, 'loader = "catalog"\n')
    wire = gateway("--mode", "list")
    assert "connector:files (3 tools)" in wire.hello["instructions"]
    wire.said("tool_catalog_load", category="connector:files")
    assert "files__change" in wire.names()
    wire.said("tool_catalog_unload", category="files")
    assert wire.names() == ["tool_catalog_search", "tool_catalog_load", "tool_catalog_unload"]


def test_a_stateless_client_gets_call_mode_instead_of_list_mode(gateway):
    assert gateway("--mode", "list", stateless=True).names() == CALL_MODE


def test_host_mode_lists_what_is_not_off_and_marks_what_is_on(user, gateway):
    user.run("on", "files__look")
    user.run("off", "files__destroy")
    for options, prefix in (([], "files__"), (["--server", "files"], "")):
        wire = gateway("--mode", "host", *options)
        marks = {tool["name"]: tool.get("_meta") for tool in wire.result("tools/list")["tools"]}
        assert marks == {f"{prefix}change": None, f"{prefix}look": ALWAYS}
        assert "Look before you change." in wire.hello["instructions"]
        wire.said(f"{prefix}change")
        assert "switched off" in wire.refusal(f"{prefix}destroy")


@pytest.mark.parametrize("mode", ["call", "list", "host"])
@pytest.mark.parametrize(
    ("rules", "entry"),
    [
        ('userDisabled = ["files__des*"]', {}),
        ('userDisabled = ["@writes", "!files__change"]', {}),
        ('pinned = ["*"]\nprotected = ["files__destroy"]', {"exclude": ["destroy"]}),
    ],
)
def test_no_route_lists_describes_or_calls_a_tool_that_is_off(
    user, servers, gateway, mode, rules, entry
):
    user.write(user.config, rules)
    servers.add("files", entry)
    wire = gateway("--mode", mode)
    seen = [wire.hello]
    if mode != "host":
        for asked in ({"query": "destroy"}, {"query": "*"}, {"activate": ["files"]}):
            seen.append(wire.call("gate_tools", **asked))
        assert "option_0" not in wire.refusal("gate_tools", activate=["files__destroy"])
    seen.append(wire.result("tools/list"))
    assert "files__change" in str(seen) and "destroy" not in str(seen)

    for name in ("files__destroy", "FILES__destroy", " files__destroy", "destroy"):
        for tool, arguments in ((name, {}), ("gate_call", {"name": name})):
            reply = wire.reply(wire.start("tools/call", name=tool, arguments=arguments))
            assert "error" in reply or reply["result"]["isError"]
    assert not servers.pids("files")


def test_off_takes_a_loaded_tool_from_a_running_gateway(user, servers, gateway):
    wire = gateway("--mode", "list")
    wire.said("gate_tools", activate=["files"])
    wire.names()
    wire.news.clear()
    user.run("off", "files__change")
    eventually(lambda: wire.told(CHANGED))
    assert "files__change" not in wire.names()
    assert "switched off" in wire.refusal("files__change")


def test_off_stops_a_call_that_is_waiting_for_its_server_to_start(user, servers, gateway):
    servers.command("files", delay=1.5)
    wire = gateway("--mode", "host")
    waiting = wire.start("tools/call", name="files__destroy")
    eventually(lambda: servers.pids("files"))
    user.write(user.config, 'userDisabled = ["files__destroy"]')
    assert wire.reply(waiting)["result"]["isError"]
    assert not servers.heard("files", "tools/call")


def test_a_profile_comes_from_the_option_the_variable_or_the_file(user, gateway):
    user.write(user.config, '[profiles.review]\nuserDisabled = ["@writes"]\n')
    assert gateway("--mode", "host", "--profile", "review").names() == ["files__look"]
    assert gateway("--mode", "host", env={"TOOLGATE_PROFILE": "review"}).names() == ["files__look"]
    wire = gateway("--mode", "host", stateless=True)
    assert len(wire.names()) == 3
    wire.start("subscriptions/listen", notifications={"toolsListChanged": True})
    eventually(lambda: wire.told("notifications/subscriptions/acknowledged"))
    user.run("profile", "review")
    eventually(lambda: wire.told(CHANGED))
    assert wire.names() == ["files__look"]


def test_servers_come_and_go_in_a_running_gateway(user, servers, gateway):
    wire = gateway("--mode", "host")
    wire.said("files__look")
    user.run("server", "add", "notes", "--", *servers.command("notes"))
    eventually(lambda: wire.told(CHANGED))
    assert '"notes"' in wire.said("notes__look")
    user.run("server", "remove", "files")
    assert wire.names() == ["notes__change", "notes__destroy", "notes__look"]


def test_a_catalog_is_renewed_on_a_start_an_announcement_and_an_edit(user, servers, gateway):
    wire, announcing = gateway("--mode", "host"), {"tools": {"listChanged": True}}
    servers.command("files", tools=[*TOOLS, definition("second")], capabilities=announcing)
    wire.said("files__look")
    assert "files__second" in wire.names()

    servers.command("files", tools=[*TOOLS, definition("third")])
    wire.said("files__look", notify=[{"method": CHANGED}])
    eventually(lambda: "files__third" in wire.names())

    servers.add("files", {"env": {"LEVEL": "2"}}, tools=[definition("fourth")])
    eventually(lambda: wire.names() == ["files__fourth"])
    assert "files__fourth" in user.states()


def test_a_server_is_offered_only_to_its_hosts(servers, gateway):
    servers.add("private", {"hosts": ["codex"]}, tools=[definition("peek")])
    assert "private__peek" in gateway("--mode", "host", "--host", "Codex").names()
    for options in (["--host", "gemini"], []):
        wire = gateway(*options)
        assert "private" not in wire.said("gate_tools", query="*")
        wire.refusal("gate_call", name="private__peek")


def test_accounts_are_separate_processes_that_identities_scope(user, servers, gateway):
    accounts = {name: {"env": {"WHO": name}} for name in ("work", "home")}
    servers.add("mail", {"accounts": accounts}, tools=[definition("send")])
    wire = gateway("--mode", "host")
    for name in accounts:
        assert json.loads(wire.said(f"mail_{name}__send", do="describe"))["env"]["WHO"] == name
    user.write(user.config, 'identities = ["mail:work"]')
    assert wire.names() == ["mail_work__send"]


@pytest.mark.parametrize("file", ["config", "servers"])
def test_a_broken_file_never_reads_as_no_rules(user, servers, gateway, file):
    user.run("off", "files__destroy")
    running = gateway("--mode", "host")
    user.write(getattr(user, file), "userDisabled = [")
    assert running.names() == ["files__change", "files__look"]

    fresh = gateway("--mode", "host")
    assert fresh.names() == ["gate_tools"]
    assert getattr(user, file).name in fresh.refusal("gate_tools")
    fresh.refusal("files__destroy")
    assert not servers.pids("files")


def test_an_unknown_profile_is_an_error(gateway):
    assert "reveiw" in gateway("--profile", "reveiw").refusal("gate_tools", query="look")


def test_calls_and_refusals_are_counted_without_their_text(user, gateway):
    user.run("off", "files__destroy")
    wire = gateway()
    wire.names()
    wire.said("gate_tools", query="zebra")
    wire.said("gate_call", name="files__look", arguments={"path": "zebra"})
    wire.refusal("gate_call", name="files__destroy")
    wire.close()
    stats = user.json("stats")
    assert stats["requests"] == 4 and stats["tokens"]["sent"] > 0
    tools = {row["name"]: row for row in stats["tools"]}
    assert (tools["files__look"]["calls"], tools["files__destroy"]["refusals"]) == (1, 1)
    assert not any(b"zebra" in f.read_bytes() for f in user.state.rglob("*") if f.is_file())
