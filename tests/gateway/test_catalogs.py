"""A session lists from the cache at once, and ends up with what the server has for it."""

import json
import os
import shutil
import time

import pytest

from tests.gateway.wire import TOOLS, UNRULY, eventually, is_running
from tests.user import definition

ANNOUNCING = {"tools": {"listChanged": True}}
CHANGED = "notifications/tools/list_changed"
NEW = [*TOOLS, definition("new")]
BY_FOLDER = {
    "extra": {"a": definition("only_a"), "b": definition("only_b")},
    "instructions": "Rules of project-FOLDER",
    "capabilities": {"prompts": {}, "resources": {}},
    "answers": {
        "prompts/list": {"prompts": [{"name": "project-FOLDER"}]},
        "resources/list": {"resources": [{"uri": "memo://project-FOLDER", "name": "memo"}]},
    },
}


@pytest.fixture
def folders(user):
    return {name: user.write(f"{name}/file", "").parent for name in "ab"}


def test_a_current_catalog_starts_no_server(servers, gateway):
    servers.add("one", **BY_FOLDER)
    servers.cache()
    wire = gateway("--mode", "host", env={"TMUX_PANE": "%7", "SOME_SESSION_ID": "9"})
    for kind in ("tools", "prompts", "resources"):
        assert wire.result(f"{kind}/list")[kind]
    time.sleep(1)
    assert not servers.pids("one")


def test_a_server_that_listed_nothing_is_asked_again_and_then_stopped(servers, gateway):
    servers.add("one", tools=[])
    servers.cache()
    servers.command("one")
    wire = gateway("--mode", "host")
    eventually(lambda: wire.told(CHANGED))
    assert "one__look" in wire.names()
    [pid] = servers.pids("one")
    eventually(lambda: not is_running(pid))
    wire.said("one__look")


@pytest.mark.parametrize("cause", ["age", "script", "named", "inherited", "client", "refresh"])
def test_a_doubtful_catalog_is_served_at_once_and_checked(user, servers, gateway, folders, cause):
    script = shutil.copy(UNRULY, user.home)
    python, *_, habits = servers.command("one")
    servers.define("one", command=python, args=[script, habits], env={"A": "${NAMED:-1}"})
    servers.cache()
    options = {
        "named": {"env": {"NAMED": "2"}},
        "inherited": {"env": {"TOOLSETS": "all"}},
        "client": {"capabilities": {"sampling": {}}},
    }.get(cause, {})
    for file in {"age": user.cache.rglob("*.json"), "script": [script]}.get(cause, ()):
        os.utime(file, (time.time() - 90_000,) * 2)
    servers.command("one", tools=NEW, delay=0.3)
    wire = gateway("--mode", "host", **options)
    assert wire.names() == ["one__change", "one__destroy", "one__look"]
    if cause == "refresh":
        user.run("server", "refresh", cwd=folders["a"])
    eventually(lambda: wire.told(CHANGED))
    assert "one__new" in wire.names()


def test_a_server_that_is_off_is_not_started_to_be_checked(user, servers, gateway):
    servers.add("one")
    servers.refresh()
    user.run("off", "one")
    wire = gateway("--mode", "host")
    wire.error("tools/call", name="one__new")
    time.sleep(1)
    assert not servers.pids("one")


@pytest.mark.parametrize(("options", "prefix"), [([], "one__"), (["--server", "one"], "")])
def test_an_unknown_tool_is_asked_for_before_it_is_refused(user, servers, gateway, options, prefix):
    servers.add("one")
    servers.cache()
    servers.command("one", tools=[*NEW, definition("banned")])
    user.write(user.config, 'userDisabled = ["*banned"]')
    wire = gateway("--mode", "host", *options)
    assert "switched off" in wire.refusal(f"{prefix}banned")
    wire.said(f"{prefix}new")
    servers.command("one", tools=[definition("newer")])
    wire.said(f"{prefix}newer")
    assert wire.error("tools/call", name=f"{prefix}nothing")["code"] == -32602
    assert [call["params"]["name"] for call in servers.heard("one", "tools/call")] == [
        "new",
        "newer",
    ]


def test_the_loader_asks_for_an_unknown_tool_too(servers, gateway):
    servers.add("one")
    servers.cache()
    servers.command("one", tools=NEW)
    assert "Loaded: one__new" in gateway("--mode", "list").said("gate_tools", activate=["one__new"])


def test_commands_forget_a_tool_once_no_folder_has_it(user, servers, gateway, folders):
    servers.add("one", tools=NEW)
    wires = [gateway("--mode", "host", cwd=folder) for folder in folders.values()]
    eventually(lambda: len(list(user.cache.glob("settings/one/*"))) == 2)
    servers.command("one")
    for wire in wires:
        assert "one__new" in user.states()
        wire.error("tools/call", name="one__nothing")
    assert "one__new" not in user.states()


def test_a_tool_that_is_announced_late_is_listed_and_its_first_call_works(user, servers, gateway):
    servers.add("one", extra={"late": definition("late")}, capabilities=ANNOUNCING)
    cold = gateway("--mode", "host")
    eventually(lambda: "one__late" in cold.names())
    gateway("--mode", "host").said("one__late")
    assert "one: 4 tools" in user.run("server", "refresh").stdout


def test_folders_keep_their_own_lists_and_never_see_each_others(user, servers, gateway, folders):
    servers.add("one", **BY_FOLDER)
    a = gateway("--mode", "host", cwd=folders["a"])
    assert "project-a" in a.hello["instructions"]
    servers.command("one", **BY_FOLDER, delay=1.8)
    b = gateway("--mode", "host", cwd=folders["b"])
    lists = [b.start(f"{kind}/list") for kind in ("prompts", "resources")]
    assert "project-a" not in str([b.hello, *map(b.reply, lists)])
    eventually(lambda: b.told("notifications/resources/list_changed"))
    b.said("one__only_b")

    again = {name: gateway("--mode", "host", cwd=folder) for name, folder in folders.items()}
    for own, other, wire in (
        ("a", "b", a),
        ("b", "a", b),
        *(("a", "b", again["a"]), ("b", "a", again["b"])),
    ):
        seen = str([wire.result(f"{kind}/list") for kind in ("tools", "prompts", "resources")])
        assert f"only_{own}" in seen and seen.count(f"project-{own}") == 2
        assert f"only_{other}" not in seen and f"project-{other}" not in seen
    assert "project-b" in again["b"].hello["instructions"]
    assert {"one__only_a", "one__only_b"} <= user.states().keys()


def test_the_loader_gives_this_folders_instructions(servers, gateway, folders):
    servers.add("one", **BY_FOLDER)
    servers.cache(cwd=folders["a"])
    assert "project-b" in gateway(cwd=folders["b"]).said("gate_tools", query="look")


def test_each_kind_of_client_keeps_its_own_list(servers, gateway):
    servers.add("one", extra={"sampling": definition("think")})
    able, plain = {"capabilities": {"sampling": {}}}, {}
    servers.cache(**able)
    wire = gateway("--mode", "host", **plain)
    eventually(lambda: "one__think" not in wire.names())
    assert "one__think" in gateway("--mode", "host", **able).names()
    assert "one__think" not in gateway("--mode", "host", **plain).names()


@pytest.mark.parametrize("is_running", [False, True])
def test_a_list_that_expires_unannounced_is_fetched_again(servers, gateway, is_running):
    def have(*names):
        resources = [{"uri": f"memo://{name}", "name": name} for name in names]
        answers = {"resources/list": {"resources": resources, "ttlMs": 0}}
        servers.add("one", capabilities={"resources": {}}, answers=answers)

    have("old")
    servers.cache()
    wire = gateway("--mode", "host")
    if is_running:
        wire.said("one__look")
    have("old", "new")
    eventually(lambda: len(wire.result("resources/list")["resources"]) == 2)


def test_a_server_that_dies_over_a_later_list_keeps_its_tools(user, servers):
    servers.add("one", capabilities={"resources": {}}, dies_on="resources/list")
    servers.cache()
    assert "one__look" in user.states()


def test_a_catalog_of_the_first_release_is_served_and_then_checked(user, servers, gateway):
    servers.add("one")
    servers.refresh()
    shutil.rmtree(user.cache / "settings")
    file = user.cache / "servers/one.json"
    kept = ("fingerprint", "tools", "version", "protocol", "capabilities", "instructions")
    file.write_text(json.dumps({key: json.loads(file.read_text())[key] for key in kept}))
    servers.command("one", tools=NEW)
    wire = gateway("--mode", "host")
    assert len(wire.names()) == 3
    eventually(lambda: "one__new" in wire.names())
