"""The tutorial, from its first command to a request of the real Claude Code."""

import subprocess

import pytest

from tests import node
from tests.hosts.in_place import ClaudeInPlace
from tests.shell.test_docs import blocks

pytestmark = pytest.mark.external


def test_the_tutorial_ends_with_two_profiles_in_the_dotfiles(user, servers):
    claude = ClaudeInPlace(user)
    claude.configure({"notes": claude.entry(*servers.command("notes"))})
    (user.home / "bin").mkdir()
    (user.home / "bin/claude").symlink_to(node.program("claude"))
    env = user.env | {"PATH": f"{user.env['PATH']}:{user.home}/bin"}
    script = "\n".join(blocks("tutorial.md", "sh"))
    subprocess.run(["bash", "-ec", script], env=env, stdin=subprocess.DEVNULL, check=True)
    assert user.config.resolve() == user.home / "dotfiles/tool-gate.toml"

    def offered(profile):
        [request] = claude.run(env={"TOOLGATE_PROFILE": profile})
        tools = ("Agent", "WebFetch", "mcp__notes__look", "mcp__notes__change")
        return [name for name in tools if claude.mentions(request, name)]

    assert offered("offline") == []
    assert offered("review") == ["Agent", "WebFetch", "mcp__notes__look"]
