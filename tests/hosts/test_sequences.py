"""Whatever happens between commands, nothing of the user's is lost or loosened."""

import json
import os
import random
import shutil
import signal
import tomllib
from itertools import count

import pytest

from tests.hosts.machines import Dotfiles
from tests.hosts.test_connect import TOOLS
from toolgate.hosts import connecting, registry
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.store import files

CODEX, GEMINI, CLAUDE = ".codex/config.toml", ".gemini/settings.json", ".claude/settings.json"
ENABLEMENT, HOOKS = ".gemini/mcp-server-enablement.json", ".codex/hooks.json"
FILES = (CODEX, GEMINI, CLAUDE, ENABLEMENT, HOOKS)
TARGETS = ["subagent", "@web", "notes", "notes__destroy", "*change", "view_image"]
HOSTS = ["claude", "codex", "gemini"]


def parsed(name, text):
    return tomllib.loads(text) if name.endswith("toml") else json.loads(text or "{}")


def edits(line, number):
    """Hand edits, each a file and a function of its text. They mean the same with any wiring."""
    command, *args = line

    def in_json(name, change):
        def edit(text):
            content = parsed(name, text)
            change(content)
            return json.dumps(content, indent=2) + "\n"

        return name, edit

    server = {"command": command, "args": args, "env": {"TOKEN": f"token-{number}"}}
    in_toml = f'\n[mcp_servers.s{number}]\ncommand = "{command}"\nargs = {json.dumps(args)}\n'
    guard = {"hooks": [{"type": "command", "command": f"guard-{number}"}]}
    return [
        (CODEX, lambda text: text + in_toml + 'disabled_tools = ["destroy"]\n'),
        (CODEX, lambda text: text + in_toml + "enabled = false\n"),
        (CODEX, lambda text: f"# Note {number}\n{text}"),
        (CODEX, lambda text: text.replace('"approve"', '"prompt"', 1)),
        in_json(GEMINI, lambda it: it["mcpServers"].update({f"s{number}": server})),
        in_json(GEMINI, lambda it: it["mcpServers"]["notes"].update(server)),
        in_json(ENABLEMENT, lambda it: it.update(notes={"enabled": False})),
        in_json(CLAUDE, lambda it: it["permissions"]["deny"].append(f"Tool{number}")),
        in_json(
            HOOKS, lambda it: it.setdefault("hooks", {}).setdefault("PreToolUse", []).append(guard)
        ),
    ]


def holds(now, own):
    """Whether settings have all of the user's own. toolgate may only add, or switch off."""
    if isinstance(own, dict):
        return isinstance(now, dict) and all(holds(now.get(key), own[key]) for key in own)
    if isinstance(own, list):
        return isinstance(now, list) and [each for each in now if each in own] == own
    return now == own


def killed(machine, verb, name, writes):
    """Run a command's work in a process that is killed before one of its writes."""
    if not (child := os.fork()):
        write, made = files.write, count()
        os.environ.update(machine.env)
        os.chdir(machine.home)

        def dying(*given, **options):
            if next(made) == writes:
                os.kill(os.getpid(), signal.SIGKILL)
            write(*given, **options)

        files.write = dying
        try:
            if verb == "connect":
                connecting.connect([registry.snapshot(name)], False, bool)
            elif verb == "disconnect":
                list(connecting.disconnect([registry.snapshot(name)], False))
            else:
                workspace = HostsWorkspace()
                workspace.policy()
                workspace.catch_up()
        finally:
            os._exit(0)
    os.waitpid(child, 0)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("seed", range(int(os.environ.get("SEQUENCES", 6))))
def test_no_sequence_loses_or_loosens_anything(user, servers, seed):
    chance, dotfiles = random.Random(seed), Dotfiles(user, servers, "symlinks")
    machines, line = [user, dotfiles.machine("second")], servers.command("notes", tools=TOOLS)

    def read(name):
        return (user.home / name).read_text() if (user.home / name).exists() else ""

    own = {name: read(name) for name in FILES}  # as they would be if toolgate had never run
    copies, story = [], []
    for number in range(16):
        machine, host, roll = chance.choice(machines), chance.choice(HOSTS), chance.random()
        if roll < 0.25 or not number:
            story.append(words := ["connect", host if number else "--all"])
            machine.run(*words)
            assert not any(
                each["behind"] for n, each in machine.json("status")["byHost"].items() if n == host
            ), story
        elif roll < 0.33:
            story.append(words := ["disconnect", host])
            machine.run(*words)
        elif roll < 0.55:
            story.append(words := [chance.choice(["off", "off", "on"]), chance.choice(TARGETS)])
            machine.run(*words, code=None)
        elif roll < 0.72:
            name, edit = chance.choice(edits(line, number))
            story.append(["edit", name])
            user.write(name, edit(read(name)))
            own[name] = edit(own[name])
        elif roll < 0.82 and copies:
            name, text, own[name] = chance.choice(copies)
            story.append(["write back", name])
            user.write(name, text or "{}")
        elif roll < 0.95:
            story.append(how := [chance.choice(["connect", "disconnect", "catch up"]), host])
            killed(machine, *how, chance.randrange(14))
        else:
            story.append(["delete the cache"])
            shutil.rmtree(machine.cache, ignore_errors=True)
        copies += [(name, read(name), own[name]) for name in FILES]
        for name in FILES:
            assert holds(parsed(name, read(name)), parsed(name, own[name])), (name, story)

    last = chance.choice(machines)
    last.run("connect", "--all")
    assert not [file for each in last.json("connect", "--all") for file in each["files"]], story
    assert not any(each["behind"] for each in last.json("status")["byHost"].values()), story
    last.run("disconnect", "--all")
    for name in FILES:
        now = read(name).replace(" ", "").replace("\n", "").replace('{"hooks":[]},', "")
        wanted = own[name].replace(" ", "").replace("\n", "")
        assert (now or "{}") == (wanted or "{}"), (name, story)
    ours = [name for name in dotfiles.files(user) if "toolgate" in name]
    assert ours == [".config/toolgate/tool-gate.toml"], story
