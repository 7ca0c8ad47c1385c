"""Every command, started afresh as from a shell.

The other tests run commands in a fork that has imported everything, which would hide an import
that is missing or circular.
"""

import shlex

import pytest

from scripts.commands import root

# Each line, its exit code, and something that it must say.
LINES = [
    ("", 0, "in pi"),
    ("--version", 0, "toolgate 0."),
    ("__complete targets", 0, "github__get_issue\n"),
    ("scan", 0, "Codex"),
    ("scan pi --json", 0, '"connected": true'),
    ("status", 0, "in pi"),
    ("status --json", 0, '"counts"'),
    ("list", 0, "github__get_issue"),
    ("list --state demand --json", 0, '"github__get_issue"'),
    ("why get_issue", 0, ": on demand"),
    ("why get_isue", 1, "get_issue"),
    ("search issue", 0, "github__get_issue"),
    ("search issue --json", 0, '"github__get_issue"'),
    ("stats", 0, "No use is recorded"),
    ("stats --suggest", 0, "Too little"),
    ("changes", 0, "No tool has changed"),
    ("changes --accept", 0, "No tool has changed"),
    ("on advisor", 0, "Now on: advisor"),
    ("on get_isue", 1, "get_issue"),
    ("off get_issue", 0, "Now off: github__get_issue"),
    ("off bash", 1, "bash"),
    ("defer advisor", 0, "Now on demand: advisor"),
    ("defer get_issue", 0, "Already on demand"),
    ("all on", 0, "Now on:"),
    ("all off", 0, "Still protected"),
    ("protect get_issue", 0, "Now protected: github__get_issue"),
    ("unprotect bash", 1, "never takes away"),
    ("profile", 0, "lean"),
    ("profile mine --save", 0, "Saved the profile mine"),
    ("reset", 0, "Reset the rules"),
    ("undo", 0, "Undid `off advisor`"),
    ("edit", 0, "is valid"),
    ("connect", 0, "not connected"),
    ("connect codex", 0, "hook"),
    ("disconnect pi", 0, "Disconnected pi"),
    ("run echo hello", 0, "hello\n"),
    ("run no-such-program", 127, "no-such-program"),
    ("server", 2, "Usage"),
    ("server add two -- no-such-program", 1, "no-such-program was not found"),
    ("server list", 0, "not listed yet"),
    ("server refresh", 0, "one: 3 tools"),
    ("server remove one", 0, "Removed one"),
    ("server login one", 1, "Only a server at a URL"),
    ("import tools.json", 0, "Imported 1 tool"),
    ("doctor", 0, "server one: 3 tools"),
]


@pytest.mark.parametrize(("line", "code", "said"), LINES, ids=[line for line, *_ in LINES])
def test_the_installed_program_runs(user, servers, line, code, said):
    user.write(".codex/config.toml", "")
    user.write(".pi/agent/settings.json", "{}")
    user.know("get_issue", category="connector:github")
    user.run("connect", "pi")
    servers.add("one")
    user.servers.chmod(0o600)
    user.run("off", "advisor")
    done = user.run(*shlex.split(line), code=code, env={"EDITOR": "true"}, installed=True)
    assert said in done.stdout + done.stderr


def test_every_command_has_a_line():
    tried = {tuple(line.split()[:depth]) for line, *_ in LINES for depth in (1, 2)}
    assert {each.path for each in root().walk()} <= tried


@pytest.mark.parametrize("mode", ["call", "list", "host"])
def test_the_installed_gateway_runs(user, servers, gateway, mode):
    servers.add("one")
    user.run("on", "one__look", "--force")
    wire = gateway("--mode", mode, installed=True)
    assert "one__look" in wire.names()
    assert '"server": "one"' in wire.said("one__look")
