import pytest

from tests.user import definition


def test_adding_lists_the_tools_and_saves_references_privately(user, servers):
    command = servers.command("notes")
    added = user.run("server", "add", "notes", "-e", "K=${KEY}", "--", *command, env={"KEY": "v4l"})
    assert "3 tools" in added.stdout and "notes__look" in added.stdout
    assert user.states()["notes__look"] == "demand"
    assert "${KEY}" in user.servers.read_text() and "v4l" not in user.servers.read_text()
    assert user.servers.stat().st_mode & 0o777 == 0o600
    [row] = user.json("server", "list")
    assert (row["name"], row["tools"], row["error"]) == ("notes", 3, None)


def test_adding_and_removing_leave_the_rest_of_the_file_as_it_was(user, servers):
    written = '# Mine\n[servers.first]  # stays\ncommand = "x"\nenv = { A = "${A}" }\n'
    user.write(user.servers, written)
    command = servers.command("notes")
    user.run("server", "add", "notes", "--", *command)
    assert "Nothing to change" in user.run("server", "add", "notes", "--", *command).stdout
    assert "There is a server notes" in user.run("server", "add", "NOTES", "--", "x", code=1).stderr
    user.run("server", "remove", "Notes")
    assert user.servers.read_text().rstrip() == written.rstrip()
    assert "notes__look" not in user.states()


@pytest.mark.parametrize(
    ("args", "code", "cause"),
    [
        (["add", "a"], 2, "COMMAND"),
        (["add", "a b", "--", "x"], 1, "can't name a server"),
        (["add", "a", "--url", "ftp://x"], 1, "http://"),
        (["add", "a", "-e", "K", "--", "x"], 2, "KEY=VALUE"),
        (["add", "a", "--", "no-such-program"], 1, "was not found"),
        (["add", "a", "--client-id", "me", "--", "x"], 1, "clientId goes with url"),
        (
            ["add", "a", "--url", "http://127.0.0.1:1", "--client-secret", "s"],
            1,
            "needs a clientId",
        ),
        (["remove", "a"], 1, "'a'"),
        (["refresh", "a"], 1, "'a'"),
        (["login", "a"], 1, "'a'"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(user, args, code, cause):
    assert cause in user.run("server", *args, code=code).stderr
    assert not user.servers.exists()


def test_a_dry_run_writes_nothing(user, servers):
    done = user.run("server", "add", "notes", "--dry-run", "--", *servers.command("notes"))
    assert "Would add" in done.stdout
    assert not user.servers.exists() and not user.cache.exists()


def test_refreshing_goes_on_past_a_broken_server(user, servers):
    servers.add("good", tools=[definition("look", "\x1b[2J[bold]Looks")])
    servers.add("bad", complaint="no key")
    done = user.run("server", "refresh", code=1)
    assert "/2] good: 1 tool" in done.stdout and "no key" in done.stderr
    assert "good__look" in user.states()
    assert "no key" in user.json("status")["failures"][0]
