"""What `status` and `doctor` conclude from the sessions of the real hosts."""

import json
import subprocess
from contextlib import contextmanager

import pytest

from tests import node
from tests.hosts.hooked import OWN_MODEL, HookedCodex, HookedGemini
from tests.hosts.in_place import ClaudeInPlace, OpencodeInPlace
from tests.model import Call, Model, Script
from tests.pi.agent import Setup
from tests.terminal import Terminal
from tests.user import TOOLGATE

pytestmark = pytest.mark.external

RUN = [TOOLGATE, "run"]


def shown(user, name):
    """Whether the host is called enforced, and its gated and ungated sessions."""
    status = user.json("status")
    host = status["byHost"][name]
    assert (name in status["hosts"]) == host["enforced"]
    return host["enforced"], host["sessions"]["gated"], host["sessions"]["ungated"]


@contextmanager
def moved_away(user, folder):
    (user.home / folder).rename(user.home / "away")
    yield
    (user.home / "away").rename(user.home / folder)


def with_arguments(host, change):
    """Start the host with other arguments from now on."""
    launch = type(host).launch
    host.launch = lambda url: (change(launch(host, url)[0]), launch(host, url)[1])


def test_claude_code(user):
    host = ClaudeInPlace(user)
    host.configure({})
    host.run()
    host.connect()
    assert shown(user, "claude") == (True, 0, 0)
    host.run(host.delegate(), host.read(host.file), "Read it.", args=["--continue"])
    host.run(args=["--continue", "--fork-session"])
    assert shown(user, "claude") == (True, 2, 0)

    with moved_away(user, ".claude/skills/toolgate"):
        host.run(args=["--continue"])
    assert shown(user, "claude") == (False, 1, 1)
    host.run(through=RUN)
    assert shown(user, "claude") == (True, 2, 1)

    user.run("off", "web_fetch")
    host.run(through=RUN, args=["--safe-mode"])
    with_arguments(host, lambda given: ["-p", "/usage"])
    with moved_away(user, ".claude/skills/toolgate"):
        host.run()
    assert shown(user, "claude") == (True, 2, 1)

    with_arguments(host, lambda given: given)
    host.run(args=["--safe-mode"])
    assert shown(user, "claude") == (False, 2, 2)


def test_claude_code_after_clear(user):
    host = ClaudeInPlace(user)
    host.configure({})
    host.connect()
    with Model() as model:
        streamed = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
        with subprocess.Popen(
            [node.program("claude"), "-p", *streamed],
            env=node.environment(user) | host.launch(model.url)[1],
            cwd=host.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as claude:
            for text in ("One.", "/clear", "Two.", "/compact", "/clear"):
                prompt = {"type": "user", "message": {"role": "user", "content": text}}
                print(json.dumps(prompt), file=claude.stdin, flush=True)
                assert any(json.loads(line)["type"] == "result" for line in claude.stdout)
    assert shown(user, "claude") == (True, 2, 0)


def test_codex(user):
    host, command = HookedCodex(user, OWN_MODEL), Script("await tools.exec_command({cmd: 'true'})")
    host.connect()
    host.run(command, through=RUN)
    assert shown(user, "codex") == (True, 0, 0)

    host.trust_hook()
    task = {"message": "Go.", "task_name": "a"}
    host.run(command, Call("spawn_agent", task, namespace="collaboration"))
    host.run(Call("nonsense"))
    assert shown(user, "codex") == (True, 1, 0)

    host.run(command)
    with_arguments(host, lambda given: [*given[:-1], "resume", "--last", "hi"])
    with moved_away(user, host.own):
        host.run()
        host.run(command)
    assert shown(user, "codex") == (False, 1, 1)
    host.run(command)
    assert shown(user, "codex") == (True, 2, 0)

    newest = max(user.home.glob(".codex/sessions/*/*/*/*")).stem[-36:]
    with_arguments(host, lambda given: [*given[:-1], "fork", newest, "hi"])
    host.run()
    assert shown(user, "codex") == (True, 2, 0)
    host.run(command)
    assert shown(user, "codex") == (True, 3, 0)


def test_gemini_cli(user):
    host, command = HookedGemini(user), Call("run_shell_command", {"command": "true"})
    host.connect()
    user.run("off", "web_fetch")
    host.run(Call("nonsense"), Call("read_file"))
    assert shown(user, "gemini") == (True, 0, 0)
    delegate = Call("invoke_agent", {"agent_name": "generalist", "prompt": "Go."})
    host.run(delegate, command, Call("complete_task", {"result": {"response": "x"}}), through=RUN)
    host.run(args=["--resume", "latest"])
    assert shown(user, "gemini") == (True, 1, 0)

    with moved_away(user, host.own):
        host.run(command, args=["--resume", "latest"])
    assert shown(user, "gemini") == (False, 0, 1)
    figures = host.status()
    assert figures["sent"] == figures["ungated"] and figures["unenforced"] == ["web_fetch"]


def test_gemini_cli_in_a_terminal(user):
    host = HookedGemini(user)
    host.connect()
    with Model(Call("list_directory", {"dir_path": "."}), "Listed it.") as model:
        line = ["-c", str(host.folder), node.program("gemini"), "-i", "hi"]
        variables = node.environment(user) | host.launch(model.url)[1]
        with Terminal(user, *line, size=(120, 50), env=variables) as terminal:
            terminal.wait_for("Listed it.", 90)
    assert shown(user, "gemini") == (True, 1, 0)


def test_opencode(user):
    host = OpencodeInPlace(user)
    host.configure({})
    host.connect()
    user.run("on", "task")
    with host.serving() as (api, model):
        model.steps += [host.delegate(), "Found it."]
        first = api("session", {})["id"]
        api(f"session/{first}/message", {"parts": [{"type": "text", "text": "Hi."}]})
        assert not model.steps
        api("session", {})
        fork = api(f"session/{first}/fork", {})["id"]
        api(f"session/{fork}/shell", {"agent": "build", "command": "true"})
        assert shown(user, "opencode") == (True, 1, 0)
    with moved_away(user, ".config/opencode/plugins"):
        host.run(args=["--session", first])
    assert shown(user, "opencode") == (False, 0, 1)
    host.run(args=["--session", first, "--fork"], through=RUN)
    assert shown(user, "opencode") == (True, 1, 1)


def test_pi(user):
    pi = Setup(user)
    pi.connect()
    with Model() as model:
        with pi.start(model) as running:
            running.prompt()
            running.send("new_session")
            running.prompt()
            running.send("clone")
        user.run("scan", "pi", env=pi.env)
        assert shown(user, "pi") == (True, 2, 0)
        with moved_away(user, ".pi/agent/extensions"):
            pi.print(model, "-p", "hi")
        assert shown(user, "pi") == (False, 2, 1)
        assert "ran without toolgate's extension" in user.run("doctor", code=1).stdout
        pi.print(model, "--continue", "-p", "hi")
    assert shown(user, "pi") == (True, 3, 0)
