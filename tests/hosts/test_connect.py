"""`connect`, `disconnect` and `import` where servers move. No host is run here."""

import json
import os
import tomllib

import pytest

from tests.hosts.agents import AGENTS, Codex, Gemini, Opencode
from tests.user import BIN

SECRET = "hunter2-Pass"


def entries(agent):
    parse = tomllib.loads if agent.name == "codex" else json.loads
    return parse(agent.file.read_text()).get(agent.key, {})


def stored(user):
    return (
        tomllib.loads(user.servers.read_text()).get("servers", {}) if user.servers.exists() else {}
    )


def snapshot(user):
    folders = (user.state, user.config.parent)
    files = (f for f in user.home.rglob("*") if f.is_file() and f.suffix != ".heard")
    return {f: f.read_bytes() for f in files if not any(map(f.is_relative_to, folders))}


@pytest.fixture(params=[Codex, Gemini], ids=lambda host: host.name)
def agent(request, user):
    return request.param(user)


@pytest.fixture
def notes(agent, servers):
    return agent.entry(*servers.command("notes"), env={"NOTES_KEY": SECRET})


def test_connecting_twice_and_disconnecting_give_back_the_very_bytes(user, agent, notes):
    original = agent.configure({"notes": notes}, theme="dark").read_bytes()
    agent.file.chmod(0o640)
    told = user.run("connect", agent.name).stdout
    assert "Moved notes: 3 tools" in told and "before" in told and "after" in told
    assert "toolgate-mcp" in agent.file.read_text() and SECRET not in agent.file.read_text()
    assert list(entries(agent)) == ["toolgate"]
    assert stored(user)["notes"]["hosts"] == [agent.name]
    assert user.json("status")["hosts"] == [agent.name]
    assert ("/hooks" if agent.name == "codex" else "All is well") in user.run("doctor").stdout
    for file, data in snapshot(user).items():
        assert SECRET.encode() not in data or file.stat().st_mode & 0o077 == 0, file

    connected = snapshot(user)
    assert "Nothing was changed" in user.run("connect", agent.name).stdout
    assert snapshot(user) == connected

    user.run("disconnect", agent.name)
    assert agent.file.read_bytes() == original and agent.file.stat().st_mode & 0o777 == 0o640
    assert not any(SECRET.encode() in v for k, v in snapshot(user).items() if k != agent.file)
    assert "not connected" in user.run("disconnect", agent.name).stdout


def test_a_server_with_a_capability_of_its_own_stays_in_the_host(user, servers, agent, notes):
    own = servers.command("own", capabilities={"experimental": {"codex/sandbox-state-meta": {}}})
    agent.configure({"notes": notes, "own": agent.entry(*own)})
    assert "it declares codex/sandbox-state-meta" in user.run("connect", agent.name).stdout
    assert entries(agent).keys() == {"toolgate", "own"}


def test_comments_line_endings_and_a_symlink_survive(user, agent, notes):
    text = agent.configure({"notes": notes}).read_text()
    if agent.name == "codex":
        text = "# Mine\n" + text.replace("[mcp_servers.notes]", "[mcp_servers.notes]  # notes")
    else:
        text = text.replace("{", "{ // Mine", 1).replace('"notes":', '/* notes */ "notes":')
    original = text.replace("\n", "\r\n").encode()
    target = user.write("dotfiles/host", original)
    agent.file.unlink()
    agent.file.symlink_to(target)
    user.run("connect", agent.name)
    connected = target.read_bytes()
    assert b"toolgate-mcp" in connected and connected.count(b"\n") == connected.count(b"\r\n")
    assert connected.count(b"Mine") == original.count(b"Mine")
    user.run("disconnect", agent.name)
    assert agent.file.is_symlink() and target.read_bytes() == original


def test_a_dry_run_shows_the_diff_without_secrets_and_writes_nothing(user, agent, servers):
    command = [*servers.command("notes"), "--token", f"{SECRET}1", f"https://u:{SECRET}2@x/"]
    agent.configure({"notes": agent.entry(*command, env={"PLAIN": f"{SECRET}3"})})
    for verb in ("connect", "disconnect"):
        before = snapshot(user)
        shown = user.run(verb, agent.name, "--dry-run").stdout
        assert "toolgate-mcp" in shown and "[hidden]" in shown and SECRET not in shown
        assert snapshot(user) == before
        user.run(verb, agent.name)


@pytest.mark.parametrize("backup", [True, False])
def test_disconnecting_keeps_the_edits_made_since(user, agent, notes, backup):
    agent.configure({"notes": notes})
    user.run("connect", agent.name)
    later = agent.entry("later")
    agent.configure(entries(agent) | {"later": later}, theme="light")
    user.write(user.servers, user.servers.read_text().replace(SECRET, "renewed"))
    for file in () if backup else list(user.servers.parent.glob("backups/*/*")):
        file.unlink()
    user.run("disconnect", agent.name)
    now = entries(agent)
    assert now["later"] == later and "light" in agent.file.read_text()
    assert now["notes"].items() >= json.loads(json.dumps(notes).replace(SECRET, "renewed")).items()
    assert "toolgate-mcp" not in agent.file.read_text() and not stored(user)


def test_a_server_that_cannot_move_stays_with_its_reason(user, agent, notes):
    staying = {
        "broken": (agent.entry("no-such-program"), "was not found"),
        "asleep": (agent.entry("asleep", enabled=False), "it is disabled"),
        "odd": (agent.entry("odd", sandboxed=True), "can't carry over its sandboxed"),
        "guarded": (agent.entry("guarded", auth={"id": "x"}), "needs a login"),
    }
    agent.configure({"notes": notes} | {name: entry for name, (entry, _) in staying.items()})
    lines = user.run("connect", agent.name).stdout.splitlines()
    told = dict(line.partition(" stays: ")[::2] for line in lines)
    for name, (entry, reason) in staying.items():
        assert reason in told[name] and entries(agent)[name] == entry
    assert list(stored(user)) == ["notes"]


def test_a_projects_server_stays(user, agent, notes):
    agent.configure({"notes": notes})
    user.write(agent.folder / agent.path, agent.dump({agent.key: {"local": agent.entry("local")}}))
    assert "local stays: it belongs to" in user.run("connect", agent.name, cwd=agent.folder).stdout
    assert list(stored(user)) == ["notes"]


@pytest.mark.parametrize(
    ("host", "entry", "settings"),
    [
        (Codex, {"disabled_tools": ["destroy"]}, {}),
        (Codex, {"enabled_tools": ["look", "change"]}, {}),
        (Gemini, {"excludeTools": ["destroy"]}, {}),
        (Gemini, {"includeTools": ["look", "change"]}, {}),
        (Gemini, {}, {"tools": {"exclude": ["mcp_notes_destroy"]}}),
    ],
)
def test_what_the_host_denied_is_off_and_no_command_lifts_it(user, servers, host, entry, settings):
    agent = host(user)
    agent.configure({"notes": agent.entry(*servers.command("notes"), **entry)}, **settings)
    assert "1 of them excluded" in user.run("connect", agent.name).stdout
    user.run("on", "all")
    assert "exclude" in user.run("on", "notes__destroy", code=1).stderr
    assert (user.states()["notes__destroy"], user.states()["notes__look"]) == ("off", "on")


@pytest.mark.parametrize(
    ("host", "entry", "settings"),
    [
        (Codex, {"tools": {"destroy": {"approval_mode": "prompt"}}}, {}),
        (Gemini, {}, {"hooks": {"BeforeTool": [{"matcher": "mcp_notes_.*", "hooks": []}]}}),
        (Gemini, {}, {"mcp": {"excluded": ["notes"]}}),
    ],
)
def test_a_rule_that_cannot_be_carried_over_keeps_its_server(user, servers, host, entry, settings):
    agent = host(user)
    notes = agent.entry(*servers.command("notes"), **entry)
    original = agent.configure({"notes": notes}, **settings).read_bytes()
    assert "notes stays" in user.run("connect", agent.name).stdout
    assert agent.file.read_bytes() == original


def test_a_server_that_asks_does_not_join_those_that_do_not(user, servers):
    agent = Gemini(user)
    trusted, asking = (agent.entry(*servers.command(n), trust=n == "a") for n in "ab")
    agent.configure({"a": trusted})
    user.run("connect", "gemini")
    agent.configure(entries(agent) | {"b": asking})
    user.run("server", "add", "c", "--", *servers.command("c"))
    assert "b stays: it has the default approval" in user.run("connect", "gemini").stdout
    gateway = entries(agent)["toolgate"]
    assert gateway["trust"] and gateway["args"][-2:] == ["--server", "a"]
    assert not {"b", "c"} & set(gateway["args"])


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ("same", {"notes": ["codex", "gemini"]}),
        ("other", {"notes": ["codex"], "notes-gemini": ["gemini"]}),
    ],
)
def test_two_hosts_share_one_server_and_a_rule_for_its_name_holds_for_two(
    user, servers, other, expected
):
    agents, originals = [Codex(user), Gemini(user)], []
    for agent, program in zip(agents, ["same", other], strict=True):
        originals.append(
            agent.configure({"notes": agent.entry(*servers.command(program))}).read_bytes()
        )
        user.run("connect", agent.name)
    assert {name: server["hosts"] for name, server in stored(user).items()} == expected
    user.run("off", "notes__destroy")
    assert {user.states()[f"{name}__destroy"] for name in expected} == {"off"}
    user.run("off", "notes")
    assert {user.states()[f"{name}__look"] for name in expected} == {"off"}
    for agent in agents:
        user.run("disconnect", agent.name)
    assert [agent.file.read_bytes() for agent in agents] == originals and not stored(user)


@pytest.mark.parametrize(
    "settings", [{"tools": {"notes_destroy": False}}, {"permission": {"notes_des*": "deny"}}]
)
def test_import_keeps_what_opencode_had_denied(user, servers, settings):
    agent = Opencode(user)
    user.run(
        "import", agent.configure({"notes": agent.entry(*servers.command("notes"))}, **settings)
    )
    assert "exclude" in user.run("on", "notes__destroy", code=1).stderr


def test_a_host_gets_no_second_copy_of_its_own_server_and_is_told_so(user, agent, servers):
    agent.configure({"notes": agent.entry(*servers.command("notes"))})
    command, *args = servers.command("notes")
    servers.define("copy", command=command, args=args, exclude=["look"])
    assert "copy is not offered" in user.run("connect", agent.name).stdout
    assert "does not get copy" in user.run("doctor").stdout
    assert "copy" not in agent.file.read_text()


def test_a_host_file_that_cannot_be_written_leaves_all_as_it_was(user, agent, notes):
    original = agent.configure({"notes": notes}).read_bytes()
    agent.file.chmod(0o444)
    assert "read-only" in user.run("connect", agent.name, code=1).stderr
    assert agent.file.read_bytes() == original and not stored(user)


def test_an_interrupted_connect_or_disconnect_is_finished_by_the_next(user, agent, notes):
    original = agent.configure({"notes": notes}).read_bytes()
    user.run("connect", agent.name)
    connected = agent.file.read_bytes()
    # Both leave this state if they stop between their two files.
    agent.file.write_bytes(original)
    user.run("connect", agent.name)
    assert agent.file.read_bytes() == connected and list(stored(user)) == ["notes"]
    agent.file.write_bytes(original)
    user.run("disconnect", agent.name)
    assert agent.file.read_bytes() == original and not stored(user)


def test_a_broken_host_file_is_named_and_left_alone(user, agent):
    user.write(agent.file, '{"mcp')
    assert agent.file.name in user.run("connect", agent.name, code=1).stderr
    assert agent.file.name in user.run("doctor", code=1).stdout
    assert agent.file.read_text() == '{"mcp'


def test_doctor_finds_a_stale_path_and_connect_mends_it(user, agent, notes):
    agent.configure({"notes": notes})
    user.run("connect", agent.name)
    sound = agent.file.read_text()
    user.write(agent.file, sound.replace("/toolgate-mcp", "/gone/toolgate-mcp"))
    report = " ".join(user.run("doctor", code=1).stdout.split())
    assert "which is gone" in report and f"toolgate connect {agent.name}" in report
    user.run("connect", agent.name)
    assert agent.file.read_text() == sound


@pytest.mark.parametrize("host", AGENTS.values())
def test_import_reads_a_hosts_file_and_leaves_it_alone(user, servers, host):
    agent = host(user)
    notes = agent.entry(*servers.command("notes"), env={"NOTES_KEY": SECRET})
    original = agent.configure({"notes": notes}).read_bytes()
    assert "Imported notes: 3 tools" in user.run("import", agent.file).stdout
    assert "Already there" in user.run("import", agent.file).stdout
    assert stored(user)["notes"]["env"] == {"NOTES_KEY": SECRET}
    assert agent.file.read_bytes() == original


@pytest.mark.parametrize("key", ["mcpServers", "servers"])
def test_import_reads_other_hosts_files(user, servers, key):
    command, *args = servers.command("notes")
    notes = {"command": command, "args": args, "env": {"K": "${env:HOME}"}}
    asking = {"command": "x", "args": ["${input:key}"]}
    file = user.write("mcp.json", json.dumps({key: {"My Notes": notes, "asking": asking}}))
    assert "Would import" in user.run("import", file, "--dry-run").stdout
    assert not servers.pids("notes")
    assert "Left out asking" in user.run("import", file).stdout
    assert stored(user)["My-Notes"]["env"] == {"K": "${HOME}"}


def test_the_hosts_are_listed_and_any_other_gets_an_entry(user):
    Codex(user).configure({})
    user.env["PATH"] = str(BIN)
    assert [host["name"] for host in user.json("connect") if host["found"]] == ["codex"]
    assert "--print" in user.run("connect", "cursor", code=1).stderr
    entry = json.loads(user.run("connect", "--print").stdout)["mcpServers"]["toolgate"]
    assert os.access(entry["command"], os.X_OK)


@pytest.mark.parametrize("limit", [{"disabled_tools": ["destroy"]}, {"enabled": False}])
def test_import_does_not_give_a_host_what_it_had_denied(user, servers, limit):
    agent, (command, *args) = Codex(user), servers.command("notes")
    other = agent.entry(*servers.command("other"))
    agent.configure({"notes": agent.entry(command, *args, **limit), "other": other})
    user.run("connect", "codex")
    before = stored(user)
    config = {"mcpServers": {"notes": {"command": command, "args": args}}}
    assert "Left out notes" in user.run("import", user.write("mcp.json", json.dumps(config))).stdout
    assert stored(user) == before


@pytest.mark.parametrize(
    ("host", "edit", "expected"),
    [
        (
            Codex,
            {"default_tools_approval_mode": "prompt"},
            {"default_tools_approval_mode": "prompt"},
        ),
        (Gemini, {"trust": False}, {"trust": None}),
        (Gemini, {"excludeTools": ["notes__destroy"]}, {"excludeTools": ["destroy"]}),
    ],
)
def test_disconnect_keeps_what_was_revoked_on_the_gateways_entry(
    user, servers, host, edit, expected
):
    agent = host(user)
    agent.configure({"notes": agent.entry(*servers.command("notes"))})
    user.run("connect", agent.name)
    agent.configure({"toolgate": entries(agent)["toolgate"] | edit})
    user.run("disconnect", agent.name)
    assert {key: entries(agent)["notes"].get(key) for key in expected} == expected


def test_long_time_limits_move_with_their_server(user, agent, notes):
    limits = {"tool_timeout_sec": 1800, "startup_timeout_sec": 120}
    limits = limits if agent.name == "codex" else {"timeout": 1_800_000}
    original = agent.configure({"notes": notes | limits}).read_bytes()
    user.run("connect", agent.name)
    assert stored(user)["notes"]["timeout"] == 1800
    assert stored(user)["notes"].get("startTimeout") == limits.get("startup_timeout_sec")
    user.run("disconnect", agent.name)
    assert agent.file.read_bytes() == original and not stored(user)
