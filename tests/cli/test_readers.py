"""The ordinary output of the commands and the menu, read with one host and with all of them."""

import re
import shlex

import pytest

from tests.hosts.agents import AGENTS
from tests.tui.screen import use
from toolgate.hosts import registry

# Words that only the docs define.
JARGON = re.compile(
    r"\b(catalog|pin(s|ned)?|hard floor|plumbing|layers?|top level|lift(s|ed)?|selectors?|loader"
    r"|gateway|borrow\w*|wiring|launcher|idle|scopes?|gated by|connector|userDisabled|mixed)\b",
    re.IGNORECASE,
)
SESSION = """
connect --all
connect
status
off subagent todo
off @images
off notes__destroy
defer web_fetch
on web_search
off spawn_agen
off bash
off grep
protect skill
unprotect skill
on subagent --project
off subagent
why subagent
why grep
why bash
why notes
why @web
why todo
list
off @writes --to-profile review
profile review --show
profile review
profile
profile mine --save
search notes
stats
stats --suggest
changes
status
doctor
all off
undo
reset
server list
disconnect --all
"""


@pytest.fixture(autouse=True)
def path(user, monkeypatch):
    monkeypatch.setenv("PATH", user.env["PATH"])


def install(user, servers, *names):
    for name in names:
        if name == "pi":
            user.write(".pi/agent/settings.json", "{}")
        else:
            agent = AGENTS[name](user)
            agent.configure({"notes": agent.entry(*servers.command("notes"))})


def read_everything(user):
    """Return what each command of the session prints, and each tab of the menu."""
    said = {}
    for number, line in enumerate(SESSION.strip().splitlines()):
        if line == "all off":
            said |= read_menu()
        done = user.run(*shlex.split(line), code=None)
        said[f"{number} {line}"] = done.stdout + done.stderr
    return said


def read_menu():
    screens = {}

    async def steps(screen):
        for key in ("g", "j", "G", "?", "escape", "p", "escape", "shift+tab"):
            await screen.press(key)
            screens[f"menu {len(screens)} {key}"] = screen.text
        await screen.go_to("@shell")
        screens["menu of all hosts"] = screen.text

    use(steps, (130, 50))
    return screens


def found_in(said, pattern):
    lines = ((command, line) for command, text in said.items() for line in text.splitlines())
    return [f"{command}: {line}" for command, line in lines if pattern.search(line)]


def test_someone_with_only_claude_code_sees_nothing_of_other_hosts(user, servers):
    install(user, servers, "claude")
    hosts = {host.name: host for host in registry.hosts()}
    claude = hosts.pop("claude")
    common = {row.common for host in (claude, *hosts.values()) for row in host.table.values()}
    # Only a name with an underscore can't be an ordinary word.
    tools = {name for host in hosts.values() for name in host.table if "_" in name}
    words = {*hosts, *(host.title for host in hosts.values()), *tools} - common - {*claude.table}
    said = read_everything(user)
    assert "WebFetch" in said["21 list"] and "WebFetch" in said["menu 0 g"]
    assert not found_in(said, re.compile(rf"\b({'|'.join(words)}|HOSTS|Hosts|All)\b"))
    assert not found_in(said, JARGON)


def test_someone_with_five_hosts_can_tell_whose_each_tool_is(user, servers):
    install(user, servers, "pi", "claude", "codex", "gemini", "opencode")
    said = read_everything(user)
    assert not found_in(said, JARGON)

    user.run("connect", "--all")
    owners = {row["name"]: row["hosts"] for row in user.json("list") if row["hosts"]}
    all_tab = said["menu of all hosts"]
    for text in (user.run("list").stdout, user.run("stats", "--all").stdout, all_tab):
        rows = [re.findall(r"[\w-]+", line.partition("││")[0]) for line in text.splitlines()]
        for name in ("Bash", "bash", "exec_command", "run_shell_command"):
            [row] = (row for row in rows if name in row and "protected" in row)
            assert set(owners[name]) <= set(row)
    for title, name in {"Codex": "spawn_agent", "opencode": "task", "Claude Code": "Agent"}.items():
        assert re.search(rf"^In {title}: .*{name}", said["3 off subagent todo"], re.MULTILINE)
        assert re.search(rf"^{title}\n  .*{name}", said["15 why subagent"], re.MULTILINE)


def test_a_change_names_the_tools_of_a_connected_host_first(user, servers):
    install(user, servers, "claude", "opencode")
    user.run("connect", "opencode")
    assert user.run("off", "subagent").stdout.startswith("Now off: task, Agent")
