"""The bytes of tools in each real host's first request, before and after `connect`.

    .ci/hosts && .ci/offline python -m benchmarks.request_sizes

Each host has the five real servers, with 87 tools; pi has its four reference packages instead. The
last column is after `toolgate off subagent @web` as well.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tests import node
from tests.hosts.agents import Claude, Codex, Gemini, Opencode
from tests.model import Model, tools_in
from tests.pi.agent import REFERENCE, Setup
from tests.user import User

CASES = {
    "Claude Code": (Claude, {}, {}),
    "Claude Code, tool search off": (Claude, {}, {"env": {"ENABLE_TOOL_SEARCH": "false"}}),
    "Codex, gpt-6.3-astra": (Codex, {"model": "gpt-6.3-astra"}, {}),
    "Codex, another model": (Codex, {}, {}),
    "Gemini CLI": (Gemini, {}, {"args": ["--yolo"]}),
    "opencode": (Opencode, {}, {}),
}


def report(title: str, user: User, host: str, run: Callable[[], list[dict]]) -> None:
    sizes = []
    for command in ((), ("connect", host), ("off", "subagent", "@web")):
        if command:
            user.run(*command)
        tools = json.dumps(tools_in(run()[0]), separators=(",", ":"), ensure_ascii=False)
        sizes.append(f"{len(tools.encode()):>12,}")
    print(f"{title:<30}", *sizes, flush=True)


def main() -> None:
    print(f"{'':<30}", *(f"{title:>12}" for title in ("Without", "Connected", "And off")))
    with TemporaryDirectory() as folder:
        for number, (title, (kind, settings, options)) in enumerate(CASES.items()):
            user = User(Path(folder, str(number)))
            user.env, agent = node.environment(user), kind(user)
            servers = node.five_servers(user.home).items()
            agent.configure({name: agent.entry(*line) for name, line in servers}, **settings)
            report(title, user, agent.name, partial(agent.run, **options))

        pi = Setup(User(Path(folder, "pi")))
        pi.install(*REFERENCE)
        pi.user.env = pi.env

        def run_pi() -> list[dict]:
            with Model() as model:
                pi.print(model, "-p", "hi")
            return model.requests

        report("pi", pi.user, "pi", run_pi)


if __name__ == "__main__":
    main()
