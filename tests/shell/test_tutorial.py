"""The tutorial, from its first command to a request of the real Claude Code."""

import shutil
import subprocess

import pytest

from tests import node
from tests.hosts.in_place import ClaudeInPlace
from tests.shell.test_docs import blocks
from tests.user import User

pytestmark = pytest.mark.external


def follow(user, servers, steps):
    claude = ClaudeInPlace(user)
    claude.configure({"notes": claude.entry(*servers.command("notes"))})
    (user.home / "bin").mkdir()
    (user.home / "bin/claude").symlink_to(node.program("claude"))
    env = user.env | {"PATH": f"{user.env['PATH']}:{user.home}/bin"}
    subprocess.run(["bash", "-ec", "\n".join(steps)], env=env, stdin=subprocess.DEVNULL, check=True)
    assert user.config.resolve() == user.home / "dotfiles/tool-gate.toml"
    return claude


def offered(claude, profile):
    [request] = claude.run(env={"TOOLGATE_PROFILE": profile})
    tools = ("Agent", "WebFetch", "mcp__notes__look", "mcp__notes__change")
    return [name for name in tools if claude.mentions(request, name)]


def test_the_tutorial_ends_with_two_profiles_on_a_second_machine(user, servers, tmp_path):
    *at_home, elsewhere = blocks("tutorial.md", "sh")
    assert offered(follow(user, servers, at_home), "offline") == []

    second = User(tmp_path / "second")
    shutil.copytree(user.home / "dotfiles", second.home / "dotfiles")
    claude = follow(second, servers, [elsewhere])
    assert offered(claude, "offline") == []
    assert offered(claude, "review") == ["Agent", "WebFetch", "mcp__notes__look"]
