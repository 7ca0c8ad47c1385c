"""The real opencode 2, what it has in common with opencode 1, and Kilo."""

import json
import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier

import pytest

from tests import node
from tests.gateway.wire import eventually
from tests.hosts.in_place import TOOLS, size, with_worktree
from tests.hosts.opencodes import Installed, Kilo, Opencode2, catalog_of, prompt_of
from tests.model import Call, Model, tool_names
from tests.terminal import Terminal
from tests.user import TOOLGATE
from toolgate.core.tools.definitions import parse_tool
from toolgate.core.tools.tokens import estimate

pytestmark = pytest.mark.external

both_versions = pytest.mark.parametrize("kind", [Installed, Opencode2], ids=["1", "2"])
INSTRUCTIONS = "Everything Server"


@pytest.fixture
def opencode(user):
    return Opencode2(user)


def notes(host, servers, name="notes"):
    return {name: host.entry(*servers.command(name, tools=TOOLS))}


def connect(host):
    """Connect without trial runs, and put the host back on the PATH of later commands."""
    host.connect()
    return host.user


def sessions(user):
    found = user.json("status")["byHost"]["opencode"]
    return found["sessions"], found["enforced"]


def tokens_of(request):
    return sum(parse_tool(each).tokens for each in request["tools"]) + estimate(catalog_of(request))


def test_five_servers_take_at_most_60_percent_and_the_figures_say_so(opencode, user):
    opencode.configure(
        {n: opencode.entry(*line) for n, line in node.five_servers(user.home).items()}
    )
    scratch = user.home / "tmp"
    scratch.mkdir()
    told = user.json("connect", "opencode", env={"TMPDIR": str(scratch)}, installed=True)
    assert not opencode.processes() and not list(scratch.iterdir())
    add = opencode.use("everything", "get-sum", a=20, b=22)
    first, loaded, last = opencode.run(opencode.search("sum of two numbers"), add)
    sent = size(first) + len(catalog_of(first))
    assert told["before"]["bytes"] > 21_000 and sent <= 0.6 * told["before"]["bytes"]
    assert told["after"]["bytes"] == pytest.approx(sent, rel=0.01)
    assert add.name not in tool_names(first) and add.name in tool_names(loaded)
    assert "is 42" in opencode.last_result(last)
    assert INSTRUCTIONS in prompt_of(first) and "through `execute` under" not in prompt_of(first)

    def figures():
        found = user.json("status")["byHost"]["opencode"]
        return pytest.approx((found["sent"], found["ungated"]), rel=0.1)

    assert (tokens_of(first), told["before"]["tokens"]) == figures()
    for command in ("on memory", "profile full"):
        user.run(*command.split())
        [request] = opencode.run()
        assert "tools.memory." in catalog_of(request)
        assert (tokens_of(request), told["before"]["tokens"]) == figures()


def test_a_tool_that_is_off_is_nowhere_and_never_runs(opencode, user, servers):
    opencode.configure(notes(opencode, servers))
    user.write("project/opencode.json", json.dumps({"mcp": notes(opencode, servers, "local")}))
    connect(opencode)
    user.run("on", "notes")
    assert "own `fetch`" in user.run("off", "task", "webfetch", "*delete*").stdout

    def switch_on(request):
        user.run("on", "local__change")
        return opencode.use("local", "look")

    def switch_off(request):
        assert "tools.local.change(" in prompt_of(request)
        user.run("off", "notes__change", "local__change")
        return opencode.script("return await tools.notes.change({})")

    steps = [
        opencode.script("return await tools.notes.look({})"),
        opencode.script("return await tools.notes.delete_all({})"),
        opencode.use("local", "delete_all"),
        opencode.delegate(),
        opencode.use("local", "look"),
        opencode.search("tide tables"),
        switch_on,
        switch_off,
    ]
    requests = opencode.run(*steps)
    first, results = requests[0], [opencode.last_result(each) for each in requests[1:]]
    assert len(results) == len(steps)  # no subagent has asked the model
    assert "delete_all" not in json.dumps(first) and "tools.notes.change(" in catalog_of(first)
    assert not {"subagent", "webfetch"} & set(tool_names(first))
    assert all("switched off by the user" in results[at] for at in (2, 3))
    assert "notes_change is switched off by the user" in prompt_of(requests[-1])
    assert "is not loaded. Call gate_tools" in results[4]
    assert not re.search(r"tools.\w+.change\((?!\{\})", prompt_of(requests[-1]))
    assert "tools.notes.look(" in catalog_of(requests[-1])
    assert opencode.ran(servers) == {"notes__look", "local__look"}
    assert len(servers.pids("local")) == 1  # the loader did not have to list it


def test_subagents_and_the_user_s_own_rules(opencode, user, servers):
    rules = {"notes_delete_all": "deny", "notes_change": "ask"}
    opencode.configure(notes(opencode, servers), permission=rules)
    connect(opencode)
    user.run("off", "webfetch", "--to-profile", "careful")
    user.run("defer", "websearch")
    steps = [opencode.load("subagent", "notes_delete_all", "notes_change"), opencode.delegate()]
    steps += [
        opencode.load("notes_look", "webfetch"),
        "Back.",
        opencode.delegate("explore"),
        "Back.",
    ]
    steps += [opencode.use("notes", "change")]
    requests = opencode.run(*steps, env={"TOOLGATE_PROFILE": "careful"})
    _, parent, child, child_loaded, back, explore, *_ = map(set, map(tool_names, requests))
    assert {"subagent", "notes_change"} <= parent and "notes_delete_all" not in parent
    assert "notes_change" not in child and "notes_look" in child_loaded - back
    assert "websearch" in explore - parent and "gate_tools" not in explore
    assert "webfetch" not in child_loaded | explore and not opencode.ran(servers)


def test_terminals_that_share_the_service_keep_their_own_profile_and_folder(
    opencode, user, servers
):
    opencode.configure(notes(opencode, servers))
    user.run("server", "add", "local", "--", *servers.command("local", tools=TOOLS))
    connect(opencode)
    other = user.write("other/a", "").parent
    user.run("on", "notes", "local", "webfetch")
    user.run("off", "webfetch", "notes", "local__change", "--to-profile", "careful")
    user.run("off", "skill", "--project", cwd=other)
    careful = {"TOOLGATE_PROFILE": "careful"}
    with opencode.sharing() as model:

        def prompt(*steps, **options):
            model.steps += steps
            opencode.start(model, "run", "hi", *options.pop("args", ()), **options)
            return model.requests[-1]

        first = prompt(env=careful)
        assert not {"webfetch", "toolgate_local__change"} & set(tool_names(first))
        assert "toolgate_local__look" in tool_names(first) and len(servers.pids("notes")) == 1
        second = prompt(opencode.use("notes", "look"))
        assert {"webfetch", "skill", "toolgate_local__change"} <= set(tool_names(second))
        elsewhere = prompt(cwd=other)
        assert "webfetch" in tool_names(elsewhere) and "skill" not in tool_names(elsewhere)
        assert opencode.ran(servers) == {"notes__look"}

        # Two at once, in one folder, and a trial run beside them.
        both = Barrier(2, timeout=60)
        model.steps += [lambda request: str(both.wait())] * 2
        with ThreadPoolExecutor() as pool:
            for word, env in {"careful": careful, "usual": {}}.items():
                pool.submit(opencode.start, model, "run", word, env=env)
        seen = {each["messages"][-1]["content"]: each for each in model.requests[-2:]}
        assert "notes_look" in tool_names(seen["usual"]) and "webfetch" in tool_names(seen["usual"])
        assert not re.search(r"notes[._]look|webfetch", json.dumps(seen["careful"]["tools"]))
        assert "tools.notes." not in prompt_of(seen["careful"])
        assert sessions(user) == ({"gated": 5, "ungated": 0}, True)
        [service] = opencode.processes()
        user.run("doctor", code=None)
        assert opencode.processes() == [service]

        # A session that no terminal has started does not get the first terminal's profile.
        def call(path, body):
            said = opencode.start(model, "api", "post", f"/api/{path}", "--data", json.dumps(body))
            return json.loads(said or "{}")

        model.requests.clear()
        session = call("session", {"location": {"directory": str(opencode.folder)}})["data"]["id"]
        call(f"session/{session}/prompt", {"text": "hi"})
        eventually(lambda: model.requests)
        assert "webfetch" in tool_names(model.requests[0])
        assert "terminal can't be read" in prompt_of(model.requests[0])


def test_a_load_outlasts_a_compaction_and_a_restart_but_not_its_session(opencode, user, servers):
    opencode.configure(notes(opencode, servers))
    connect(opencode)
    opencode.run(opencode.load("notes_look"), args=["--session", "ses_first"])
    with opencode.sharing() as model:
        model.steps += ["## Objective\n- A summary."] * 2
        opencode.start(model, "api", "post", "/api/session/ses_first/compact", "--data", "{}")
        eventually(lambda: model.requests)
        opencode.start(model, "run", "--session", "ses_first", "Go on.")
        opencode.start(model, "run", "Hi.")
    compacting, *_, compacted, fresh = model.requests
    assert "subagent" not in tool_names(compacting)
    assert "A summary." in prompt_of(compacted) and "tool_calls" not in json.dumps(compacted)
    assert "notes_look" in tool_names(compacted) and "notes_look" not in tool_names(fresh)


def test_without_its_child_only_the_hard_floor_is_left(opencode, user, servers):
    opencode.configure(notes(opencode, servers))
    connect(opencode).move_python()
    first, refused = opencode.run(Call("webfetch", {"url": "none"}))
    assert set(tool_names(first)) == opencode.floor and "No Code Mode" in catalog_of(first)
    assert "The gate has stopped" in prompt_of(first)
    assert "toolgate is not running" in opencode.last_result(refused)


def test_an_upgrade_needs_no_connect_and_scan_counts_a_copied_session_once(user, servers):
    old = Installed(user)
    old.configure(notes(old, servers))
    old.run(old.read(user.write("project/a", "")), old.use("notes", "look"))
    connect(old)
    user.run("on", "notes")
    user.run("off", "task")
    new = Opencode2(user)
    first, _ = new.run(new.script("await tools.notes.look({})"), args=["--continue"])
    assert "subagent" not in json.dumps(first["tools"])
    assert sessions(user) == ({"gated": 1, "ungated": 0}, True)
    assert user.json("list", "subagent", "--host", "opencode")[0]["state"] == "off"

    def calls():
        stats = user.json("stats", "--host", "opencode")
        return stats["sessions"], {r["name"]: r["calls"] for r in stats["tools"] if r["calls"]}

    # As while the model is still answering.
    with closing(sqlite3.connect(user.home / ".local/share/opencode/opencode.db")) as db:
        query = "SELECT data, id FROM session_message WHERE data LIKE '%toolCalls%'"
        [row], update = db.execute(query), "UPDATE session_message SET data = ? WHERE id = ?"
        db.execute(update, ['{"time": {}, "content": []}', row[1]])
        db.commit()
        (user.state / "usage.sqlite3").unlink()
        assert user.json("scan", "opencode")["transcripts"]["skipped"] == {}
        assert calls() == (1, {"read": 1, "notes__look": 1})
        db.execute(update, row)
        db.commit()
    assert calls() == (1, {"read": 1, "notes__look": 2, "execute": 1})


@pytest.mark.parametrize("way", ["settings", "variable"])
def test_status_knows_what_drops_the_plugin_and_run_brings_it_back(opencode, user, way):
    opencode.configure({})
    connect(opencode).run("off", "subagent")
    assert not user.json("status", env={"OPENCODE_PURE": "1"})["byHost"]["opencode"]["unenforced"]
    env = {"OPENCODE_CONFIG_DIR": str(user.home / "else")} if way == "variable" else {}
    if way == "settings":
        user.write("project/opencode.json", '{"plugins": ["-toolgate"]}')
    status = user.json("status", env=env, cwd=opencode.folder)
    assert "subagent" in status["byHost"]["opencode"]["unenforced"]
    assert "subagent" in tool_names(opencode.run(env=env)[0])
    assert sessions(user) == ({"gated": 0, "ungated": 1}, False)
    opencode.options = ()
    assert "subagent" not in tool_names(opencode.run(env=env, through=[TOOLGATE, "run"])[0])
    assert sessions(user) == ({"gated": 1, "ungated": 1}, True)
    eventually(lambda: not opencode.processes())


@both_versions
def test_in_a_terminal_run_gates_and_a_change_reaches_the_next_prompt(user, servers, kind):
    """Nothing is connected. A server that is off does not start until it is switched on."""
    host = kind(user)
    marker = user.home / "started"
    line = f"touch {marker}; exec {node.NODE} {node.program('mcp-server-everything')}"
    host.configure({"everything": host.entry("/bin/sh", "-c", line)})
    user.run("off", "@connector:everything", "--force")
    with Model("First answer.", "Second answer.") as model:
        start = ["-c", str(host.folder), TOOLGATE, "run", "opencode"]
        with Terminal(user, *start, size=(120, 40), env=host.environment(model)) as terminal:

            def prompt(text, answer):
                terminal.type(text)
                terminal.wait_for(text)
                terminal.press("Enter")
                terminal.wait_for(answer, 90)
                return model.requests[-1]

            terminal.wait_for("m mock", 90)
            first = prompt("one", "First answer.")
            assert "skill" in tool_names(first) and host.subagent not in tool_names(first)
            assert INSTRUCTIONS not in prompt_of(first) and not marker.exists()
            user.run("off", "skill")
            user.run("on", "@connector:everything", "--force")
            second = prompt("two", "Second answer.")
            user.write(user.config, "userDisabled = [")
            prompt("three", "toolgate: ")
    assert "skill" not in tool_names(second) and "get-sum" in json.dumps(second)
    assert INSTRUCTIONS in prompt_of(second)
    eventually(lambda: not host.processes())


@both_versions
def test_a_server_is_off_everywhere_and_on_in_one_project(user, servers, kind):
    host = kind(user)
    host.configure(notes(host, servers))
    connect(host)
    tree, elsewhere = with_worktree(user, host.folder), user.write("other/file", "").parent
    user.run("off", "notes")
    user.run("on", "notes", "--project", cwd=host.folder)
    user.run("off", "notes", "--to-profile", "careful")
    started = len(servers.pids("notes"))
    look = Call("notes_look")
    if kind is Opencode2:
        look = host.script("return await tools.notes.look({})")

    host.run(look, cwd=elsewhere)
    host.run(look, env={"TOOLGATE_PROFILE": "careful"})
    assert len(servers.pids("notes")) == started and not servers.heard("notes", "tools/call")
    host.run(look, cwd=tree)
    assert len(servers.heard("notes", "tools/call")) == 1


def test_a_command_that_needs_a_subagent_fails_alone_in_version_1(user):
    host = Installed(user)
    host.configure({})
    connect(host).run("off", "subagent")
    with host.serving() as (post, model):
        session = f"session/{post('session', {})['id']}"
        post(f"{session}/command", {"command": "review", "arguments": ""})
        post(f"{session}/message", {"parts": [{"type": "text", "text": "Go on."}]})
        assert not post(f"{session}/children", None)
    refused, later = model.requests
    assert "switched off by the user" in prompt_of(refused) and "Go on." in prompt_of(later)


def test_kilo_s_tools_shrink_and_the_states_hold(user, servers):
    kilo = Kilo(user)
    kilo.configure({})
    told = user.json("connect", "kilo")
    assert told["before"]["bytes"] > 40_000
    user.run("off", "web_fetch")
    first, loaded, _ = kilo.run(kilo.load("cron_create", "webfetch"), Call("cron_list"))
    assert size(first) <= 0.44 * told["before"]["bytes"]
    assert set(tool_names(loaded)) - set(tool_names(first)) == {"cron_create"}
    figures = user.json("status")["byHost"]["kilo"]
    sent = sum(parse_tool(each).tokens for each in first["tools"])
    assert figures["sent"] == pytest.approx(sent, rel=0.1)


def test_the_tools_that_it_hides_are_no_changes_to_accept(opencode, user):
    opencode.configure({})
    user.run("connect", "opencode")
    user.run("off", "@new")
    opencode.run()
    assert user.json("changes") == []
