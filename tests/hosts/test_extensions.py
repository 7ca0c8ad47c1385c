"""What the extensions of Claude Code and opencode do alike, in the real hosts."""

import json
import os
import re
import signal
import time

import psutil
import pytest

from tests import node
from tests.hosts.in_place import (
    SERVERS,
    ClaudeInPlace,
    OpencodeInPlace,
    as_the_first_release_connected,
)
from tests.model import tool_names
from tests.user import TOOLGATE
from toolgate.core.tools.definitions import parse_tool
from toolgate.core.tools.tokens import estimate

pytestmark = pytest.mark.external


def test_every_kind_of_server_loads_on_demand_and_none_is_moved(furnished, user, servers):
    host, original = furnished, furnished.file.read_bytes()
    host.connect()
    assert host.file.read_bytes() == original and not user.servers.exists()
    names = [*(host.spell(server, "look") for server in SERVERS), host.spell("far", "get-sum")]
    calls = [
        *(host.use(server, "look") for server in SERVERS),
        host.use("far", "get-sum", a=20, b=22),
    ]
    first, loaded, *_, last = host.run(host.load(*names), *calls)
    assert not {*names, host.subagent} & set(tool_names(first))
    assert set(names) <= set(tool_names(loaded))
    assert host.ran(servers) == {f"{server}__look" for server in SERVERS}
    assert "is 42" in host.last_result(last)

    rows = {row["name"]: row for row in user.json("list", cwd=host.folder)}
    assert all(rows[f"{server}__look"]["hosts"] == [host.name] for server in SERVERS)
    used = {row["name"]: row for row in user.json("stats", "--host", host.name)["tools"]}
    assert (used["side_car__look"]["calls"], used["side_car__look"]["loads"]) == (1, 1)


def test_tools_that_are_off_are_not_sent_found_or_run(furnished, user, servers):
    host = furnished
    host.connect()
    user.run("off", "subagent", "@web", "*delete*", "far__get-sum")
    off = [*(host.spell(server, "delete_all") for server in SERVERS), host.spell("far", "get-sum")]
    off += [host.subagent, host.fetch]
    steps = [host.search("delete all"), host.search("fetch a web page"), host.load(*off)]
    steps += [host.use(server, "delete_all") for server in SERVERS]
    steps += [host.use("far", "get-sum", a=20, b=22), host.delegate()]
    requests = host.run(*steps)
    assert len(requests) == len(steps) + 1  # no subagent has asked the model
    assert not [name for name in off for request in requests if host.mentions(request, name)]
    found = {
        word for each in requests[1:3] for word in re.findall(r"[\w-]+", host.last_result(each))
    }
    assert not found & set(off)
    assert not host.ran(servers) and "is 42" not in json.dumps(requests)


def test_a_subagent_loses_what_its_profile_switches_off(furnished, user, servers):
    host = furnished
    host.connect()
    user.run("on", "subagent", "*__look", "*__delete_all")
    user.run("off", "*delete*", "@web", "--to-profile", "careful")
    inside = [*(host.use(server, "delete_all") for server in SERVERS), host.use("local", "look")]
    requests = host.run(host.delegate(), *inside, env={"TOOLGATE_PROFILE": "careful"})
    assert "Go." in json.dumps(requests[1]["messages"][:2])
    off = [host.fetch, *(host.spell(server, "delete_all") for server in SERVERS)]
    assert not [name for name in off for request in requests if host.mentions(request, name)]
    assert host.ran(servers) == {"local__look"}


def test_rules_for_a_project_and_for_a_host_hold_from_a_tool_s_first_sight(furnished, user):
    host = furnished
    host.connect()
    user.run("on", "all")
    user.run("off", "@connector:side_car", "--force", "--project", cwd=host.folder)
    user.run("off", "local__change", "--force", "--host", host.name)
    user.run("off", "notes__change", "--host", "pi")
    [request] = host.run()
    names = tool_names(request)
    assert {host.spell("local", "look"), host.spell("notes", "change"), host.fetch} <= set(names)
    assert not host.mentions(request, host.spell("local", "change"))
    assert not host.mentions(request, host.spell("side_car", "look"))


def test_off_from_another_shell_refuses_the_next_call_even_of_a_new_child(furnished, user, servers):
    host = furnished
    host.connect()
    user.run("on", "notes")

    def switch_off(request):
        user.run("off", "notes__change", "--project", cwd=host.folder)
        return host.use("notes", "change")

    def kill_the_child(request):
        [child] = [p for p in psutil.Process().children(recursive=True) if _is_child(p, host)]
        os.kill(child.pid, signal.SIGKILL)
        return host.use("notes", "change")

    _, refused, again, _ = host.run(switch_off, kill_the_child, host.use("notes", "look"))
    assert all("switched off by the user" in host.last_result(each) for each in (refused, again))
    assert host.ran(servers) == {"notes__look"}


def _is_child(process, host):
    return process.status() != "zombie" and {host.name, "child"} <= {*process.cmdline()}


def test_the_host_s_own_rules_still_hold(furnished, user, servers):
    host = furnished
    denied, asked = host.spell("notes", "delete_all"), host.spell("notes", "change")
    host.restrict(deny=denied, ask=asked)
    host.connect()
    user.run("on", "notes__change")
    steps = [host.load(denied), host.use("notes", "delete_all"), host.use("notes", "change")]
    requests = host.run(*steps)
    assert not any(host.mentions(request, denied) for request in requests)
    assert "Loaded" not in host.last_result(requests[1])
    assert asked in tool_names(requests[0]) and not host.ran(servers)


@pytest.mark.parametrize("fault", ["rules", "missing", "crashing"])
def test_a_gate_that_cannot_work_leaves_the_hard_floor_and_a_message(
    furnished, user, servers, fault
):
    host = furnished
    host.connect()
    if fault == "rules":
        user.write(user.config, "userDisabled = [")
    else:
        user.move_python("/bin/false" if fault == "crashing" else "/no/python")
    first, *_, last = host.run(
        host.use("notes", "look"), host.read(user.write("project/a", "hello"))
    )
    plumbing = {"ToolSearch", "DeferredToolPlaceholder", "gate_tools"}
    assert set(tool_names(first)) - plumbing == host.floor
    assert ("not valid TOML" if fault == "rules" else "The gate has stopped") in json.dumps(first)
    assert not host.ran(servers) and "hello" in host.last_result(last)


def test_the_gate_finds_its_rules_without_the_shell_s_variables(bare, user):
    host, elsewhere = (
        bare,
        {"XDG_DATA_HOME": str(user.home / "data"), "XDG_CACHE_HOME": str(user.home / "cache")},
    )
    if host.name == "claude":  # opencode's own folder follows this one
        elsewhere["XDG_CONFIG_HOME"] = str(user.home / "config")
    original = host.configure({}).read_bytes()
    host.connect(env=elsewhere)
    user.run("off", "skill", "--project", env=elsewhere, cwd=host.folder)
    user.run("off", "subagent", env=elsewhere)
    [request] = host.run()
    assert not {"skill", "Skill"} & set(tool_names(request)) and not user.cache.exists()
    user.run("disconnect", host.name)
    assert not (user.home / ".claude/settings.json").exists()
    assert host.name == "claude" or host.file.read_bytes() == original


def test_a_server_that_was_added_to_toolgate_comes_through_the_gateway(bare, user, servers):
    host = bare
    host.configure({})
    user.run("server", "add", "notes", "--", *servers.command("notes"))
    host.connect()
    user.run("off", "notes__destroy", "--host", host.name)
    if host.name == "claude":
        look, destroy = host.use("notes", "look"), host.use("notes", "destroy")
        load = host.load(look.name, destroy.name)
    else:
        look, destroy = (host.use("toolgate", f"notes__{name}") for name in ("look", "destroy"))
        load = host.use("toolgate", "gate_tools", activate=["notes"])
    first, *_ = host.run(load, look, destroy)
    assert look.name not in tool_names(first) and host.ran(servers) == {"notes__look"}


def test_an_upgrade_renews_the_scripts_without_a_new_connect(bare, user):
    bare.configure({})
    bare.connect()
    script = (user.home / bare.manifest).with_name("parts") / "protocol.js"
    shipped = script.read_text()
    script.write_text(shipped + "// From an earlier release.\n")
    during = []

    def look_a_little_later(request):
        time.sleep(0.3)
        during.append(script.read_text())
        return "Done."

    [request] = bare.run(look_a_little_later)
    assert bare.subagent not in tool_names(request) and script.read_text() == shipped
    assert during != [shipped], "A host may reload a script that changes during its session."


def test_doctor_sees_in_a_real_request_whether_the_gate_holds(bare, user):
    user.env = node.environment(user)
    bare.configure({})
    bare.connect()

    def findings(code):
        [check] = [
            each for each in user.json("doctor", code=code) if each["summary"] == "connected"
        ]
        return " ".join(problem["what"] for problem in check["problems"])

    assert findings(0) == ""
    (user.home / bare.manifest).with_name("parts").joinpath("protocol.js").write_text(
        "syntax error"
    )
    assert (
        f"its request still held {bare.subagent if bare.name == 'claude' else 'glob'}"
        in findings(1)
    )


def test_a_host_that_the_first_release_connected_works_before_and_after_connect(
    bare, user, servers
):
    host = bare
    user.env = node.environment(user)
    as_the_first_release_connected(host, servers)
    user.run("on", "notes")
    user.run("off", "notes__destroy")
    prefix = ("notes", "") if host.name == "claude" else ("toolgate", "notes__")
    host.run(*(host.use(prefix[0], prefix[1] + tool) for tool in ("destroy", "look")))
    assert ": notes." in user.run("connect", host.name).stdout
    host.run(host.use("notes", "destroy"), host.use("notes", "change"))
    assert host.ran(servers) == {"notes__look", "notes__change"}
    assert "toolgate-mcp" not in host.file.read_text()


def test_the_figures_describe_the_request_that_goes_out(bare, user):
    host = bare
    user.env = node.environment(user)
    host.configure({n: host.entry(*line) for n, line in node.five_servers(user.home).items()})
    scanned = user.json("scan", host.name)
    waiting = {"MCP_CONNECTION_NONBLOCKING": "false"}
    ungated = tokens_of(host.run(env=waiting)[0])
    assert scanned["ungated"] == pytest.approx(ungated, rel=0.1)
    for command in ("", f"connect {host.name}", "off playwright skill", "profile full"):
        user.run(*command.split())
        figures = user.json("status")["byHost"][host.name]
        sent = tokens_of(host.run(env=waiting)[0]) if command else ungated
        assert (figures["sent"], figures["ungated"]) == pytest.approx((sent, ungated), rel=0.1)


def tokens_of(request):
    """The estimate over a request's definitions, and over the names of those that it defers."""
    text = "\n".join(part.get("text", "") for each in request["messages"] for part in _parts(each))
    names = text.partition("before calling them:")[2].partition("\n\n")[0].partition("\n<")[0]
    return sum(parse_tool(each).tokens for each in request["tools"]) + estimate(names)


def _parts(message):
    content = message["content"]
    return [{"text": content}] if isinstance(content, str) else content


def test_status_and_run_know_of_the_variable_that_keeps_opencode_from_loading_plugins(user):
    host, env = OpencodeInPlace(user), {"OPENCODE_PURE": "1"}
    host.configure({})
    host.connect()
    user.run("off", "subagent")
    assert "task" in tool_names(host.run(env=env)[0])
    assert "OPENCODE_PURE" in user.run("status", env=env).stdout
    refused = user.run("run", "opencode", env=node.environment(user) | env, code=1)
    assert "nothing would be gated" in refused.stderr


@pytest.mark.parametrize("variable", ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"])
def test_status_and_run_know_of_the_variables_that_keep_claude_from_loading_mods(user, variable):
    host, env = ClaudeInPlace(user), {variable: "1"}
    host.configure({})
    host.connect()
    user.run("off", "subagent", "--project", cwd=host.folder)
    assert variable in user.run("status", env=env, cwd=host.folder).stdout
    assert "Agent" not in tool_names(host.run(env=env, through=[TOOLGATE, "run"])[0])
    # Only the mod brings the loader.
    search_off = {"ENABLE_TOOL_SEARCH": "false"}
    assert "mcp__toolgate__gate_tools" in tool_names(host.run(env=search_off)[0])
    assert "mcp__toolgate__gate_tools" not in tool_names(host.run(env=env | search_off)[0])
