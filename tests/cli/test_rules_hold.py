"""A tool that is off stays off: in worktrees, through broad commands and through `undo`."""

import json
import subprocess

import pytest

from tests.hosts.agents import Gemini


def git(user, folder, *args):
    settings = ["-c", "user.name=a", "-c", "user.email=a@b.c", "-c", "protocol.file.allow=always"]
    subprocess.run(["git", *settings, *args], cwd=folder, env=user.env, check=True)


def repository(user, name, *options):
    root = user.write(f"{name}/sub/file", "").parent.parent
    for command in ("init", "-q", *options), ("add", "."), ("commit", "-qm", "first"):
        git(user, root, *command)
    return root


def advisor(user, folder=None):
    return user.json("why", "advisor", cwd=folder)["state"]


@pytest.mark.parametrize("where", ["elsewhere/tree", "api/.trees/one"])
@pytest.mark.parametrize("options", [[], ["--separate-git-dir", "../api.store"]])
def test_a_repositorys_rules_hold_in_its_worktrees(user, where, options):
    root, tree = repository(user, "api", *options), user.home / where
    user.run("off", "advisor", "--project", cwd=root)
    git(user, root, "worktree", "add", "-q", tree)
    assert (advisor(user, tree / "sub"), advisor(user)) == ("off", "demand")
    user.run("on", "advisor", "--project", cwd=tree)
    assert advisor(user, root) == "on"


def test_rules_around_and_inside_a_repository_hold_in_its_worktrees(user):
    root, tree = repository(user, "work/api"), user.home / "tree"
    git(user, root, "worktree", "add", "-q", tree)
    text = 'projects."~/work".pinned = ["advisor"]\nprojects."~/work/api/sub".userDisabled = ["*"]'
    user.write(user.config, text)
    assert (advisor(user, tree), advisor(user, tree / "sub")) == ("on", "off")
    user.write("tree/sub/.git", "gitdir: ../../work/api/.git/worktrees/tree/modules/sub\n")
    assert advisor(user, tree / "sub") == "off", "also in a submodule"


def test_the_worktrees_of_a_bare_repository_share_their_rules(user):
    git(user, user.home, "clone", "-q", "--bare", repository(user, "origin"), "api.git")
    for name in "one", "two":
        git(user, user.home / "api.git", "worktree", "add", "-q", f"../{name}")
    user.run("off", "advisor", "--project", cwd=user.home / "one")
    assert advisor(user, user.home / "two") == "off"


@pytest.mark.parametrize("content", [b"", b"\xff\0", b"gitdir: /"])
def test_a_git_file_that_leads_nowhere_is_an_ordinary_checkout(user, content):
    root = user.write("api/.git", content).parent
    user.run("off", "advisor", "--project", cwd=root)
    assert advisor(user, root) == "off"


@pytest.mark.parametrize(
    ("first", "refused"),
    [
        (["protect g"], "off g__delete_* --quiet"),
        (["protect g"], "defer g"),
        (["off g --to-profile p", "profile p"], "on g"),
        (["off g --to-profile p", "profile p"], "on advisor g__*"),
        (["off @writes"], "protect g"),
        (["off g"], "on *delete* --project"),
    ],
)
def test_a_target_none_of_whose_tools_would_get_the_state_is_refused(user, first, refused):
    user.know("delete_repo", "delete_issue", category="connector:g")
    for command in first:
        user.run(*command.split())
    before = user.config.read_bytes()
    assert "g__delete_issue stays" in user.run(*refused.split(), code=1).stderr
    assert user.config.read_bytes() == before


@pytest.mark.parametrize("command", ["off WebFetch", "off WebFetch --quiet", "unprotect advisor"])
def test_a_command_that_changes_no_rule_lets_a_hosts_settings_catch_up(user, command):
    settings = user.write(".claude/settings.json", "{}")
    user.run("connect", "claude")
    user.write(user.config, 'userDisabled = ["WebFetch"]\n')
    user.run(*command.split())
    assert user.config.read_text() == 'userDisabled = ["WebFetch"]\n'
    assert "WebFetch" in json.loads(settings.read_text())["permissions"]["deny"]


def add_server(user, servers, name):
    user.run("server", "add", name, "-e", "KEY=hunter2hunter2", "--", *servers.command(name))


def test_undo_goes_back_through_both_files(user, servers):
    add_server(user, servers, "a")
    added = user.servers.read_bytes()
    user.run("off", "advisor")
    user.run("server", "remove", "a")
    assert {path.stat().st_mode & 0o77 for path in (user.state / "history").iterdir()} == {0}
    assert "Would undo `server remove a`" in user.run("undo", "--dry-run").stdout
    assert "Undid `server remove a`" in user.run("undo").stdout
    assert (user.servers.read_bytes(), advisor(user)) == (added, "off")
    assert user.servers.stat().st_mode & 0o77 == 0
    assert "Undid `off advisor`" in user.run("undo").stdout
    assert "Undid `server add a`" in user.run("undo").stdout
    assert user.json("server", "list") == []


def test_undo_takes_back_an_import_and_the_loss_of_the_servers(user, servers):
    program, *args = servers.command("a")
    entries = {"mcpServers": {"a": {"command": program, "args": args}}}
    user.run("import", user.write("mcp.json", json.dumps(entries)))
    user.run("off", "advisor")
    user.servers.unlink()
    assert "the loss of the servers file" in user.run("undo").stdout
    assert ([row["name"] for row in user.json("server", "list")], advisor(user)) == (["a"], "off")
    user.run("undo")
    assert "Undid `import mcp.json`" in user.run("undo").stdout


@pytest.mark.parametrize("last", ["off", "server"])
def test_undo_goes_on_past_a_connect_that_borrowed_a_server(user, servers, last):
    program, *args = servers.command("moved")
    Gemini(user).configure({"moved": {"command": program, "args": args}})
    user.run("off", "advisor")
    if last == "server":
        add_server(user, servers, "a")
    user.run("connect", "gemini")
    for _ in range(2 if last == "server" else 1):
        user.run("undo")
    assert advisor(user) == "demand" and "moved__look" in user.states()


def test_a_record_of_the_first_release_can_be_undone(user):
    user.write(user.config, 'userDisabled = ["*"]')
    record = {"label": "off all", "before": "dmVyc2lvbj0x", "after": "dXNlckRpc2FibGVkID0gWyIqIl0="}
    user.write(user.state / "history/000000000.json", json.dumps(record))
    assert "Undid `off all`" in user.run("undo").stdout
    assert user.config.read_text() == "version=1"


def test_undo_brings_back_the_only_server_of_a_hand_written_file(user):
    written = '[servers.only]\ncommand = "true"\n'
    user.servers.parent.mkdir(parents=True, exist_ok=True)
    user.servers.write_text(written)
    user.run("server", "remove", "only")
    assert "server remove only" in user.run("undo").stdout
    assert user.servers.read_text() == written
