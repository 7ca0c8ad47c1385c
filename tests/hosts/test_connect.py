"""`connect` and `disconnect` where servers are borrowed. No host is run here."""

import json
import shutil

import pytest

from tests.gateway.wire import eventually, text_of
from tests.hosts.hooked import OWN_MODEL, HookedCodex, HookedGemini
from tests.user import definition
from toolgate.hosts import registry

SECRET = "hunter2-Pass"
TOOLS = [definition(name, heavy=True) for name in ("look", "change", "destroy")]


def files_of(user):
    folders = (user.state, user.config.parent)
    files = (f for f in user.home.rglob("*") if f.is_file() and f.suffix != ".heard")
    return {f: f.read_bytes() for f in files if not any(map(f.is_relative_to, folders))}


def hosts_files(agent):
    return {f: f.is_file() and f.read_bytes() for f in agent.file.parent.rglob("*")}


@pytest.fixture(params=[HookedCodex, HookedGemini], ids=lambda host: host.name)
def agent(request, user):
    return request.param(user)


@pytest.fixture
def notes(agent, servers):
    return agent.entry(*servers.command("notes", tools=TOOLS), env={"NOTES_KEY": SECRET})


def test_a_server_is_borrowed_and_its_definition_is_nowhere_else(user, agent, notes, gateway):
    agent.configure({"notes": notes}, theme="dark").chmod(0o640)
    original = hosts_files(agent)
    told = agent.connect().stdout
    assert ": 3 tools, to load on demand" in told and "before" in told and "after" in told
    assert agent.borrowed() == ["notes"] and "notes__look" in agent.reachable(gateway)
    assert user.json("status")["hosts"] == [agent.name]
    assert ("/hooks" if agent.name == "codex" else "All is well") in user.run("doctor").stdout
    assert [f for f, data in files_of(user).items() if SECRET.encode() in data] == [agent.file]

    connected = hosts_files(agent)
    assert "Nothing was changed" in agent.connect().stdout and hosts_files(agent) == connected
    user.run("disconnect", agent.name)
    assert hosts_files(agent) == original and agent.file.stat().st_mode & 0o777 == 0o640
    assert "not connected" in user.run("disconnect", agent.name).stdout
    assert not user.launcher.exists()


def test_a_hand_edit_reaches_the_next_session_and_the_commands(
    user, agent, notes, servers, gateway
):
    agent.configure({"notes": notes})
    agent.connect()
    servers.command("newer", tools=[definition("fresh")])
    user.write(agent.file, agent.file.read_text().replace("notes.json", "newer.json"))
    wire = agent.gateway(gateway)
    eventually(lambda: "notes__fresh" in text_of(wire.call("gate_tools", query="*")))
    assert not agent.run_tool(wire, "notes__fresh").get("isError")
    assert user.states()["notes__fresh"] == "demand"
    assert "notes__fresh" in user.run("changes").stdout


def test_a_variable_that_the_gateway_is_not_given_needs_connect(user, agent, notes, gateway):
    agent.configure({"notes": notes})
    agent.connect()
    edits = {"codex": ("args =", 'env_vars = ["NEW_KEY"]\nargs ='), "gemini": (SECRET, "$NEW_KEY")}
    user.write(agent.file, agent.file.read_text().replace(*edits[agent.name], 1))
    assert "uses a variable" in agent.reachable(gateway)
    assert (
        f"toolgate connect {agent.name}" in user.run("status").stdout and agent.status()["behind"]
    )
    agent.connect(env={"NEW_KEY": "x"})
    assert "NEW_KEY" in json.dumps(agent.gateway_entry())
    assert "notes__look" in agent.reachable(gateway, env={"NEW_KEY": "x"})


def test_one_servers_variable_does_not_reach_another(agent, servers, gateway):
    check = 'test -z "$THEIR_KEY" && exec "$@"'
    curious = agent.entry("/bin/sh", "-c", check.replace("$T", "$\\\nT"), "sh")
    curious["args"] += servers.command("curious", tools=TOOLS)
    named = {"env_vars": ["THEIR_KEY"]} if agent.name == "codex" else {"env": {"K": "$THEIR_KEY"}}
    agent.configure({"curious": curious, "notes": agent.entry(*servers.command("notes"), **named)})
    agent.connect(env={"THEIR_KEY": ""})
    wire = agent.gateway(gateway, env={"THEIR_KEY": SECRET})
    assert not agent.run_tool(wire, "curious__look").get("isError")


def test_only_what_makes_the_request_smaller_is_borrowed(user, agent, notes, servers):
    tiny = agent.entry(*servers.command("tiny", tools=[{"name": "a", "inputSchema": {}}]))
    agent.configure({"tiny": tiny})
    assert "would save nothing" in agent.connect().stdout and not agent.gateway_entry()
    agent.configure({"notes": notes})
    agent.connect()
    user.run("on", "notes")
    assert agent.borrowed() == ["notes"]
    assert "none of its tools is on demand" in agent.connect().stdout
    assert not (agent.borrowed() or agent.gateway_entry())


def test_a_listing_that_fails_gives_no_server_back(user, agent, notes):
    agent.configure({"notes": notes})
    agent.connect()
    connected = hosts_files(agent)
    (user.home / "notes.json").unlink()
    shutil.rmtree(user.cache)
    assert "can't be listed" in agent.connect().stdout and hosts_files(agent) == connected


def test_codex_gets_its_servers_back_with_a_model_that_searches(user, servers):
    agent = HookedCodex(user)
    original = agent.configure({"notes": agent.entry(*servers.command("notes", tools=TOOLS))})
    original = original.read_text().replace('"mock"', f'"{OWN_MODEL}"', 1)
    agent.connect()
    user.run("off", "notes__change")
    user.write(agent.file, agent.file.read_text().replace('"mock"', f'"{OWN_MODEL}"', 1))
    assert "back to Codex: notes" in agent.connect().stdout
    [(name, entry)] = agent.config()["mcp_servers"].items()
    assert (name, entry["disabled_tools"], "enabled" in entry) == ("notes", ["change"], False)
    user.run("disconnect", "codex")
    assert agent.file.read_text() == original


def test_codex_waits_for_the_gateway_and_never_requires_it(user, servers):
    agent = HookedCodex(user)
    agent.waits = False
    limits = {"tool_timeout_sec": 1800, "startup_timeout_sec": 120}
    slow = agent.entry(*servers.command("slow", tools=TOOLS), **limits)
    needed = agent.entry(*servers.command("needed", tools=TOOLS), required=True)
    agent.configure({"slow": slow, "needed": needed})
    assert "needed itself: it is marked as required" in agent.connect().stdout
    assert agent.config()["mcp_optional_startup_grace_ms"] == 10_000
    assert agent.gateway_entry()["tool_timeout_sec"] == 1800
    assert "required" not in agent.gateway_entry()


def test_a_listing_waits_as_long_as_codex_would(user):
    agent = HookedCodex(user)
    agent.configure({"slow": agent.entry("sleep", "40", startup_timeout_sec=90)})
    host = registry.snapshot("codex")
    [own] = host.spec.trial(host).servers()
    assert own.server.start_timeout == 90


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
    assert "toolgate runs notes" in agent.connect().stdout
    connected = target.read_bytes()
    assert connected.count(b"\n") == connected.count(b"\r\n") and connected.count(b"Mine") == 1
    user.run("disconnect", agent.name)
    assert agent.file.is_symlink() and target.read_bytes() == original


def test_a_dry_run_shows_the_diff_without_secrets_and_writes_nothing(user, agent, servers):
    secrets = "--token", f"{SECRET}1", f"https://u:{SECRET}2@x/"
    command = [*servers.command("notes", tools=TOOLS), *secrets]
    agent.configure({"notes": agent.entry(*command, env={"PLAIN": f"{SECRET}3"})})
    for verb in ("connect", "disconnect"):
        before = files_of(user)
        shown = user.run(verb, agent.name, "--dry-run").stdout
        assert "toolgate-mcp" in shown and "notes" in shown and SECRET not in shown
        assert files_of(user) == before
        user.run(verb, agent.name)


def test_a_projects_server_stays(user, agent, notes):
    agent.configure({"notes": notes})
    user.write(agent.folder / agent.path, agent.dump({agent.key: {"local": agent.entry("local")}}))
    assert "local itself: it belongs to" in agent.connect(cwd=agent.folder).stdout
    assert agent.borrowed() == ["notes"]


def test_two_hosts_each_lend_their_own_server_of_one_name(user, servers, gateway):
    agents = HookedCodex(user), HookedGemini(user)
    for agent in agents:
        tools = [*TOOLS, definition(f"of_{agent.name}")]
        agent.configure({"notes": agent.entry(*servers.command(agent.name, tools=tools))})
        agent.connect()
    user.run("off", "notes__destroy")
    for agent, other in (agents, agents[::-1]):
        listed = agent.reachable(gateway)
        assert f"of_{agent.name}" in listed and f"of_{other.name}" not in listed
        assert "destroy" not in listed


def test_a_name_that_servers_toml_could_not_hold_is_borrowed_and_ruled(user, servers, gateway):
    agent = HookedGemini(user)
    agent.configure({"My.Notes": agent.entry(*servers.command("notes", tools=TOOLS))})
    assert "toolgate runs My.Notes" in agent.connect().stdout
    assert not agent.run_tool(agent.gateway(gateway), "My_Notes__look").get("isError")
    user.run("off", "My.Notes")
    assert "look" not in agent.reachable(gateway)


def test_a_host_gets_no_second_copy_of_its_own_server(user, agent, servers, gateway):
    command, *args = servers.command("notes", tools=TOOLS)
    agent.configure({"notes": agent.entry(command, *args, **agent.asking)})
    agent.connect()
    servers.define("copy", command=command, args=args)
    servers.refresh()
    user.servers.chmod(0o600)
    assert "copy" not in agent.reachable(gateway)
    assert "copy is not offered" in agent.connect().stdout
    assert "does not get copy" in user.run("doctor").stdout


def test_a_host_file_that_cannot_be_written_leaves_all_as_it_was(user, agent, notes):
    agent.configure({"notes": notes})
    changed = agent.file if agent.name == "codex" else agent.file.with_name(agent.enablement)
    user.write(changed, changed.read_text() if changed.exists() else "{}").chmod(0o444)
    original = hosts_files(agent)
    assert "read-only" in agent.connect(code=1).stderr
    assert hosts_files(agent) == original and not user.launcher.exists()


def test_an_empty_folder_that_a_full_disk_left_is_not_taken(agent):
    (agent.own_folder / "hooks").mkdir(parents=True)
    agent.connect()
    assert agent.status()["connected"]


def test_a_broken_host_file_is_named_and_left_alone(user, agent):
    user.write(agent.file, '{"mcp')
    assert agent.file.name in agent.connect(code=1).stderr
    assert agent.file.name in user.run("doctor", code=1).stdout
    assert agent.file.read_text() == '{"mcp'


def test_a_broken_file_does_not_stop_disconnect_from_doing_the_rest(user):
    opencode, codex = user.write(".config/opencode/opencode.jsonc", "{}"), HookedCodex(user)
    user.run("connect", "--all")
    user.run("off", "subagent")
    sound = codex.file.read_text()
    user.write(opencode, "{ broken")
    user.write(codex.file, f"{sound}[broken")
    assert "config.toml" in user.run("disconnect", "--all", code=1).stderr
    assert list(opencode.parent.iterdir()) == [opencode]
    assert list(codex.file.parent.iterdir()) == [codex.file]
    user.write(codex.file, sound)
    user.run("disconnect", "codex")
    assert "toolgate" not in codex.file.read_text()


def test_a_broken_python_is_found_by_doctor_and_mended_by_connect(user, agent, notes):
    agent.configure({"notes": notes})
    agent.connect()
    connected = hosts_files(agent)
    user.move_python()
    report = " ".join(user.run("doctor", code=1).stdout.split())
    assert "which is gone" in report and f"toolgate connect {agent.name}" in report
    agent.connect()
    user.run("doctor")
    assert hosts_files(agent) == connected


def test_the_gateway_finds_the_files_of_connect_and_imports_nothing_of_a_project(
    user, agent, notes, gateway
):
    elsewhere = {f"XDG_{kind}_HOME": str(user.home / f"my:'{kind}") for kind in ("CONFIG", "DATA")}
    agent.configure({"notes": notes})
    original = hosts_files(agent)
    agent.connect(env=elsewhere)
    user.run("off", "notes__destroy", env=elsewhere)
    user.write("project/json.py", "raise SystemExit(1)")
    listed = agent.reachable(gateway, env={"PYTHONPATH": "."})
    assert "notes__look" in listed and "destroy" not in listed
    assert "it follows other rules" in user.run("status").stdout
    user.run("disconnect", agent.name)
    assert hosts_files(agent) == original


def test_a_variable_from_geminis_own_env_file_counts_as_set(user, servers):
    agent = HookedGemini(user)
    user.write(".gemini/.env", '\ufeff# Keys\r\nexport NOTES_KEY="hunter2-Pass"\r\n')
    notes = agent.entry(*servers.command("notes", tools=TOOLS), env={"K": "$NOTES_KEY"})
    agent.configure({"notes": notes})
    assert ": 3 tools, to load on demand" in agent.connect().stdout
    assert "hunter2" not in json.dumps(agent.gateway_entry())
    assert "not set" not in user.run("doctor").stdout


def test_codexs_unset_variables_and_ignored_keys_stop_no_server(user, servers):
    agent, check = HookedCodex(user), 'test -z "${UNSET+x}" && exec "$@"'
    line = ["/bin/sh", "-c", check, "sh", *servers.command("notes", tools=TOOLS)]
    agent.configure({"notes": agent.entry(*line, env_vars=["UNSET"], type="stdio", transport="x")})
    assert ": 3 tools, to load on demand" in agent.connect().stdout


def test_an_entry_under_one_of_claude_codes_projects_does_not_count_as_connected(user):
    entry = {"command": "/bin/toolgate-mcp", "args": []}
    user.write(".claude.json", json.dumps({"projects": {"/x": {"mcpServers": {"a": entry}}}}))
    assert not user.json("status")["byHost"]["claude"]["connected"]
