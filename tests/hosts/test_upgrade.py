"""Homes that an earlier release has connected. No host is run here."""

import json
import shutil
import tomllib

import pytest

from tests.gateway.wire import Servers
from tests.hosts.agents import Claude, Opencode
from tests.hosts.hooked import HookedCodex, HookedGemini
from tests.hosts.machines import SHARED, git, hooked
from tests.hosts.releases import COMMITS, Release
from tests.hosts.test_connect import SECRET, TOOLS
from tests.user import User

MINE = {"hooks": [{"type": "command", "command": "guard"}]}


def hosts_files(user):
    tops = [user.home / name for name in (*SHARED[:-1], ".claude.json")]
    found = (f for top in tops for f in (top, *top.rglob("*")) if f.is_file())
    return {str(f.relative_to(user.home)): f.read_bytes() for f in found}


def stored(user):
    return tomllib.loads(user.servers.read_text()).get("servers", {})


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    """A home for each release, connected once. It has to be used at the path where it was made."""
    made = {}

    def home(version):
        if version not in made:
            root = tmp_path_factory.mktemp(version)
            release, user = Release(version, root / "release"), User(root / "home")
            line = Servers(user).command("notes", tools=TOOLS)
            for host in (HookedCodex, HookedGemini, Claude, Opencode):
                agent = host(user)
                agent.settings = getattr(agent, "settings", {}) | {"web_search": "live"}
                agent.configure({"notes": agent.entry(*line, env={"API_TOKEN": SECRET})})
            user.write(".claude/settings.json", '{ "permissions": { "deny": [ ] } }')
            user.write(".codex/hooks.json", json.dumps({"hooks": {"PreToolUse": [MINE]}}))
            user.write(".pi/agent/settings.json", "{}")
            original = hosts_files(user)
            for name in ("pi", "claude", "codex", "gemini", "opencode"):
                release.run(user, "connect", name)
            release.run(user, "off", "notes__destroy", "web_search", "--force")
            shutil.copytree(user.home, root / "kept")
            made[version] = user, original
        user, original = made[version]
        shutil.rmtree(user.home)
        shutil.copytree(user.home.with_name("kept"), user.home)
        return user, original

    return home


@pytest.fixture(params=COMMITS)
def upgraded(request, homes):
    return homes(request.param)


def test_disconnect_restores_every_byte_without_a_new_connect(upgraded, request):
    user, original = upgraded
    # The first release can't stop the built-in web search, which this opencode does not have.
    ungated = ("claude", "codex", "gemini") if "0.1.0" in request.node.name else ()
    hosts = [
        name for name in ("pi", "claude", "codex", "gemini", "opencode") if name not in ungated
    ]
    assert user.json("status")["hosts"] == hosts
    user.run("off", "subagent")
    user.run("disconnect", "--all")
    assert hosts_files(user) == original and not stored(user)


def test_connect_gives_the_servers_back_and_borrows_them(upgraded, gateway):
    user, original = upgraded
    backups = {f: f.read_bytes() for f in user.servers.parent.glob("backups/*/*")}
    user.run("connect", "--all", "--dry-run")
    user.run("connect", "--all")
    assert not stored(user) and not any(h["behind"] for h in user.json("status")["byHost"].values())
    for host in (HookedCodex, HookedGemini):
        agent = hooked(host, user)
        listed = agent.reachable(gateway)
        assert agent.borrowed() == ["notes"] and "notes__look" in listed and "destroy" not in listed
        assert SECRET in agent.file.read_text()
    new = b"".join(data for name, data in hosts_files(user).items() if name not in original)
    assert str(user.home).encode() not in new and b"--folders" not in b"".join(
        hosts_files(user).values()
    )
    user.run("disconnect", "--all")
    assert hosts_files(user) == original
    assert backups and {f: f.read_bytes() for f in backups} == backups


def test_the_wiring_of_0_2_0_follows_the_rules_until_connect_replaces_it(homes):
    user, _ = homes("0.2.0")
    codex, gemini = hooked(HookedCodex, user), hooked(HookedGemini, user)
    hooks = user.home / codex.hooks_file
    earlier = json.loads(hooks.read_text())["hooks"]["PreToolUse"]
    assert "earlier release" in user.run("status").stdout
    user.run("off", "subagent")
    user.run("on", "web_search")
    assert (codex.config()["agents"], codex.config()["web_search"]) == ({"enabled": False}, "live")
    assert json.loads((user.home / ".claude/settings.json").read_text())["permissions"]["deny"]
    for agent in (codex, gemini):
        assert "switched" in agent.hook({"tool_name": agent.subagent})

    user.write(hooks, json.dumps({"hooks": {"PreToolUse": [*earlier, MINE]}}))
    assert "trust it again" in " ".join(user.run("connect", "codex").stdout.split())
    first, ours, last = json.loads(hooks.read_text())["hooks"]["PreToolUse"]
    assert first == last == MINE and "launch.sh" in json.dumps(ours)
    assert not hooks.with_name("toolgate-hook.sh").exists()


@pytest.mark.parametrize("host", [HookedCodex, HookedGemini])
@pytest.mark.parametrize("verb", ["connect", "disconnect"])
def test_a_copy_from_before_the_upgrade_that_is_written_back_loses_nothing(homes, host, verb):
    user, _ = homes("0.2.0")
    agent = hooked(host, user)
    earlier = agent.file.read_bytes()
    user.write(user.servers, user.servers.read_text().replace(SECRET, "renewed-token"))
    user.run("disconnect", agent.name)
    agent.file.write_bytes(earlier)
    user.run(verb, agent.name)
    assert "renewed-token" in agent.file.read_text() and "--folders" not in agent.file.read_text()


@pytest.mark.parametrize("how", ["lost", "removed"])
def test_the_backup_brings_a_server_back_unless_the_user_removed_it(homes, how):
    user, original = homes("0.2.0")
    if how == "lost":
        user.servers.unlink()
    else:
        user.run("server", "remove", "notes")
    told = user.run("disconnect", "gemini").stdout
    now, file = hosts_files(user), ".gemini/settings.json"
    assert now[file] == original[file] if how == "lost" else b"notes" not in now[file]
    [kept] = user.servers.parent.glob("backups/gemini/returned.json")
    assert SECRET in kept.read_text() and kept.stat().st_mode & 0o077 == 0
    assert ("returned.json" in told) == (how == "removed")


@pytest.mark.parametrize("answer", ["", "n\n", "y\n"])
def test_connect_asks_before_a_secret_goes_into_a_file_that_git_tracks(homes, gateway, answer):
    user, _ = homes("0.2.0")
    git(user.home, "init", "--quiet")
    git(user.home, "add", ".gemini/settings.json")
    agent = hooked(HookedGemini, user)
    done = agent.connect(input=answer)
    assert "notes" in done.stderr and "git tracks" in done.stderr and SECRET not in done.stderr
    assert (SECRET in agent.file.read_text()) == (answer == "y\n")
    assert "notes__look" in agent.reachable(gateway)
    assert ("gemini" in stored(user)["notes"]["hosts"]) == (answer != "y\n")


@pytest.mark.parametrize("why", ["login", "offered"])
def test_a_server_that_is_more_than_the_hosts_own_also_stays_in_servers_toml(homes, why):
    user, _ = homes("0.2.0")
    if why == "login":
        user.write(user.servers.with_name("logins") / "notes.json", "{}")
    else:
        user.write(user.servers, user.servers.read_text().replace("hosts = [", 'hosts = ["mine", '))
    user.run("connect", "--all")
    assert stored(user)["notes"]["hosts"] == (["mine"] if why == "offered" else [])
    assert hooked(HookedGemini, user).borrowed() == ["notes"]


@pytest.mark.parametrize(
    ("host", "edit", "expected"),
    [
        (HookedCodex, ('"approve"', '"prompt"'), 'default_tools_approval_mode = "prompt"'),
        (HookedGemini, ('"trust": true', '"excludeTools": ["notes__change"]'), '"change"'),
    ],
)
def test_what_was_revoked_on_the_gateways_entry_stays_revoked(homes, host, edit, expected):
    user, _ = homes("0.2.0")
    agent = hooked(host, user)
    user.write(agent.file, agent.file.read_text().replace(*edit))
    user.run("disconnect", agent.name)
    assert expected in agent.file.read_text() and edit[0] not in agent.file.read_text()


def test_a_second_machine_leaves_the_first_ones_gateway_and_replaces_its_hook(homes, user):
    first, _ = homes("0.2.0")
    for folder in (".codex", ".gemini"):
        shutil.copytree(first.home / folder, user.home / folder)
    settings = hosts_files(user)[".gemini/settings.json"]
    first.servers.unlink()
    shutil.rmtree(first.servers.parent)
    assert "upgrade toolgate and connect there first" in " ".join(
        user.run("connect", "--all").stdout.split()
    )
    assert str(first.home) not in (user.home / ".codex/hooks.json").read_text()
    user.run("disconnect", "--all")
    assert hosts_files(user)[".gemini/settings.json"] == settings
