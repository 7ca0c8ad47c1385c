"""No rule stops holding and no server is lost, whatever happens to the files between commands."""

import json
import shutil
import tomllib

import pytest

from tests.gateway.wire import text_of
from tests.hosts.agents import Codex, Gemini
from tests.user import User


@pytest.fixture(params=[Codex, Gemini], ids=lambda host: host.name)
def agent(request, user):
    return request.param(user)


def entries(agent):
    parse = tomllib.loads if agent.name == "codex" else json.loads
    return parse(agent.file.read_text()).get(agent.key, {})


def add(agent, servers, name, token="first-token"):
    """The user adds a server to the host, beside what is there."""
    entry = agent.entry(*servers.command(name), env={"TOKEN": token})
    agent.configure((entries(agent) if agent.file.exists() else {}) | {name: entry})
    agent.user.run("connect", agent.name)
    return entry


def test_a_new_definition_replaces_the_old_one_and_keeps_its_rules(user, agent, servers):
    add(agent, servers, "notes")
    user.run("off", "notes__destroy")
    user.write(
        user.servers, user.servers.read_text().replace("hosts =", 'exclude = ["change"]\nhosts =')
    )
    add(agent, servers, "notes", "second-token")
    assert list(tomllib.loads(user.servers.read_text())["servers"]) == ["notes"]
    assert (
        "second-token" in user.servers.read_text() and "first-token" not in user.servers.read_text()
    )
    assert user.states()["notes__destroy"] == user.states()["notes__change"] == "off"


def test_a_new_definition_leaves_another_host_the_old_one(user, servers):
    codex, gemini = Codex(user), Gemini(user)
    add(codex, servers, "notes")
    add(gemini, servers, "notes")
    user.run("off", "notes__destroy")
    add(gemini, servers, "notes", "second-token")
    stored = tomllib.loads(user.servers.read_text())["servers"]
    tokens = {server["hosts"][0]: server["env"]["TOKEN"] for server in stored.values()}
    assert tokens == {"codex": "first-token", "gemini": "second-token"}
    assert [row["state"] for row in user.json("list", "*destroy")] == ["off", "off"]


@pytest.mark.parametrize("connect_again", [False, True])
@pytest.mark.parametrize("content", [None, "", "[servers.other]\ncommand = 'x'\nhosts = []"])
def test_disconnect_brings_back_the_servers_of_a_lost_file(
    user, agent, servers, content, connect_again
):
    own = {name: add(agent, servers, name) for name in "ab"}
    user.servers.unlink() if content is None else user.write(user.servers, content)
    if connect_again:
        user.run("connect", agent.name, code=None)
    user.run("disconnect", agent.name)
    assert entries(agent) == own


@pytest.mark.parametrize("how", ["command", "hand"])
def test_a_server_that_was_removed_stays_away_and_is_kept_where_disconnect_says(
    user, agent, servers, how
):
    add(agent, servers, "a")
    earlier = user.servers.read_text()
    add(agent, servers, "b", "last-copy")
    if how == "command":
        user.run("server", "remove", "a")
        user.run("server", "remove", "b")
    else:
        user.write(user.servers, earlier)
    assert "removed.json" in user.run("disconnect", agent.name).stdout
    assert list(entries(agent)) == ([] if how == "command" else ["a"])
    add(agent, servers, "c")
    user.run("disconnect", agent.name)
    [kept] = user.servers.parent.glob("backups/*/removed.json")
    assert "last-copy" in kept.read_text() and kept.stat().st_mode & 0o077 == 0


def test_the_gateway_and_disconnect_find_the_files_that_connect_used(user, agent, servers, gateway):
    elsewhere = {f"XDG_{kind}_HOME": str(user.home / f"my:{kind}") for kind in ("CONFIG", "DATA")}
    original = agent.configure({"notes": agent.entry(*servers.command("notes"))}).read_bytes()
    user.run("connect", agent.name, env=elsewhere)
    user.run("off", "notes__destroy", env=elsewhere)
    wire = gateway(*entries(agent)["toolgate"]["args"])
    listed = text_of(wire.call("gate_tools", query="*"))
    assert "notes__look" in listed and "destroy" not in listed
    assert "XDG_DATA_HOME" in user.run("connect", agent.name, code=1).stderr
    user.run("disconnect", agent.name)
    assert agent.file.read_bytes() == original


def test_disconnect_refuses_an_older_entry_whose_files_it_cannot_find(user, agent):
    original = agent.configure(
        {"toolgate": agent.entry("toolgate-mcp", "--host", agent.name)}
    ).read_bytes()
    assert "XDG_DATA_HOME" in user.run("disconnect", agent.name, code=1).stderr
    assert agent.file.read_bytes() == original


@pytest.mark.parametrize("with_config", [False, True])
def test_dotfiles_on_a_second_machine_give_a_working_set_up(
    user, agent, servers, tmp_path, with_config
):
    add(agent, servers, "notes")
    user.run("off", "notes__destroy")
    second = User(tmp_path / "second")
    there = type(agent)(second)
    there.configure({})
    for name in ("config", "servers"):
        second.write(getattr(second, name), getattr(user, name).read_bytes())
    origin = f'{agent.name} = "notes"'
    second.write(
        second.servers,
        second.servers.read_text().replace(origin, f'"{agent.name} ~/work" = "notes"'),
    )
    if with_config:
        second.write(
            there.file, agent.file.read_text().replace("/toolgate-mcp", "/gone/toolgate-mcp")
        )
    shutil.rmtree(user.servers.parent)
    second.run("connect", "--all")
    second.run("doctor")
    rows = {row["name"]: row for row in second.json("list", "notes")}
    assert rows["notes__look"]["hosts"] == [agent.name] and rows["notes__destroy"]["state"] == "off"
    assert "/gone/" not in there.file.read_text()


def test_an_argument_may_refer_to_the_entry_s_own_variable(user, servers):
    command, *args = servers.command("notes")
    notes = {"command": command, "args": [*args, "Authorization:${K}"], "env": {"K": "Bearer x"}}
    file = user.write("mcp.json", json.dumps({"mcpServers": {"notes": notes}}))
    assert "Imported notes: 3 tools" in user.run("import", file).stdout


def test_import_reads_vs_code_s_settings(user, servers):
    command, *args = servers.command("notes")
    notes = {"type": "stdio", "command": command, "args": args}
    file = user.write(
        "settings.json", json.dumps({"editor.fontSize": 12, "mcp": {"servers": {"notes": notes}}})
    )
    assert "Imported notes: 3 tools" in user.run("import", file).stdout


def test_a_pasted_entry_offers_an_imported_server_that_a_host_had_too(
    user, agent, servers, gateway
):
    notes = {
        key: value
        for key, value in add(agent, servers, "notes").items()
        if key in ("command", "args", "env")
    }
    user.run("import", user.write(".cursor/mcp.json", json.dumps({"mcpServers": {"notes": notes}})))
    entry = json.loads(user.run("connect", "--print").stdout)["mcpServers"]["toolgate"]
    assert "notes__look" in text_of(gateway(*entry["args"]).call("gate_tools", query="*"))
