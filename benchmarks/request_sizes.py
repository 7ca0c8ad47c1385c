"""The bytes of each real host's first request, and of the tools in it, after each command.

    .ci/hosts && .ci/offline python -m benchmarks.request_sizes

Each host has 60 skills, 20 subagents and the five real servers, with 87 tools. pi has its four
reference packages instead of the servers.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tests import node
from tests.hosts.agents import Claude, Codex, Gemini
from tests.hosts.opencodes import Installed, Kilo, Opencode2
from tests.hosts.shelf import size, stock
from tests.model import Model, tools_in
from tests.pi.agent import REFERENCE, Setup
from tests.user import User

CASES = {
    "Claude Code": (Claude, {}, {}),
    "Claude Code, tool search off": (Claude, {}, {"env": {"ENABLE_TOOL_SEARCH": "false"}}),
    "Codex, gpt-6.3-astra": (Codex, {"model": "gpt-6.3-astra"}, {}),
    "Codex, another model": (Codex, {}, {}),
    "Gemini CLI": (Gemini, {}, {"args": ["--yolo"]}),
    "opencode 1": (Installed, {}, {}),
    "opencode 2": (Opencode2, {}, {}),
    "Kilo": (Kilo, {}, {}),
}
# The folders of a host's skills, subagents and a project's skills, and what marks a subagent.
SHELVES = {
    "claude": (".claude/skills", ".claude/agents", ".claude/skills"),
    "codex": (".agents/skills", ".codex/agents", ".agents/skills"),
    "gemini": (".agents/skills", ".gemini/agents", ".gemini/skills"),
    "opencode": (".agents/skills", ".config/opencode/agents", ".agents/skills", "mode: subagent\n"),
    "kilo": (".agents/skills", ".config/kilo/agents", ".agents/skills", "mode: subagent\n"),
    "pi": (".agents/skills", ".pi/agent/agents", ".agents/skills", "advertise: true\n"),
}
COMMANDS = ("", "connect HOST", "defer skill:* agent:*", "off subagent @web")


def report(title: str, user: User, host: str, run: Callable[[], list[dict]]) -> None:
    stock(user, *SHELVES[host])
    cells = []
    for command in COMMANDS:
        if command:
            user.run(*command.replace("HOST", host).split(), cwd=user.home / "project")
        request = run()[0]
        cells.append(f"{size(request):,} ({size(tools_in(request)):,})")
    print(f"{title:<30}", *(f"{cell:>22}" for cell in cells), flush=True)


def main() -> None:
    print(f"{'':<30}", *(f"{command or 'without toolgate':>22}" for command in COMMANDS))
    with TemporaryDirectory() as folder:
        for number, (title, (kind, settings, options)) in enumerate(CASES.items()):
            user = User(Path(folder, str(number)))
            user.env = node.environment(user)
            agent, servers = kind(user), node.five_servers(user.home).items()
            agent.configure({name: agent.entry(*line) for name, line in servers}, **settings)
            report(title, user, agent.name, partial(agent.run, **options))

        pi = Setup(User(Path(folder, "pi")))
        pi.install(*REFERENCE)
        pi.user.env = pi.env

        def run_pi() -> list[dict]:
            with Model() as model:
                pi.print(model, "--approve", "-p", "hi", cwd=pi.user.home / "project")
            return model.requests

        report("pi", pi.user, "pi", run_pi)


if __name__ == "__main__":
    main()
