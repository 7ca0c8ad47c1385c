"""Home folders that share all five hosts' folders and the rules, as people's dotfiles do."""

import json
import subprocess

from tests.hosts.agents import Claude, Opencode
from tests.hosts.hooked import HookedCodex, HookedGemini
from tests.hosts.test_connect import TOOLS
from tests.user import User

SHARED = (".claude", ".codex", ".gemini", ".config/opencode", ".pi/agent", ".config/toolgate")


def git(folder, *words):
    line = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *words]
    env = {"PATH": "/usr/bin:/bin", "HOME": str(folder)}
    return subprocess.run(
        line, cwd=folder, env=env, check=True, capture_output=True
    ).stdout.decode()


class Dotfiles:
    """`first` has a server in Codex and Gemini CLI, whose command is the same on every machine."""

    def __init__(self, first, servers, how):
        self.first, self.how = first, how
        program = first.home.parent / "notes-server.json"
        *line, habits = servers.command("notes", tools=TOOLS)
        program.write_bytes((first.home / habits).read_bytes())
        for host in (HookedCodex, HookedGemini):
            agent = host(first)
            agent.settings["projects"] = {}
            agent.configure({"notes": agent.entry(*line, str(program))})
        for host in (Claude, Opencode):
            host(first).configure({})
        mine = {"permissions": {"allow": ["Bash(ls)"], "deny": []}}
        first.write(".claude/settings.json", json.dumps(mine, indent=2) + "\n")
        first.write(".pi/agent/settings.json", "{}")
        first.run("status")
        git(first.home, "init", "--quiet", "--initial-branch=main")
        self.commit(first)

    def machine(self, name):
        """Another home folder, at another path."""
        user = User(self.first.home.parent / name / "home")
        if self.how == "git":
            git(user.home, "clone", "--quiet", str(self.first.home), ".")
        else:
            for folder in SHARED:
                (user.home / folder).parent.mkdir(exist_ok=True)
                (user.home / folder).symlink_to(self.first.home / folder)
        return user

    def commit(self, user):
        folder = self._checkout(user)
        git(folder, "add", "--all", *SHARED)
        git(folder, "commit", "--quiet", "--allow-empty", "--message=x")

    def send(self, source, target):
        self.commit(source)
        if self.how == "git":
            git(target.home, "pull", "--quiet", "--ff-only", str(source.home), "main")

    def changes(self, user):
        return git(self._checkout(user), "status", "--porcelain", "--", *SHARED)

    def files(self, user):
        """All that is in the shared folders, whether or not git tracks it, but for marks."""
        found = (f for folder in SHARED for f in (user.home / folder).rglob("*") if f.is_file())
        return {
            str(f.relative_to(user.home)): f.read_bytes()
            for f in found
            if f.parent.name != ".toolgate-sessions"
        }

    def _checkout(self, user):
        return user.home if self.how == "git" else self.first.home


def hooked(host, user):
    """A host whose files are there already."""
    kept = (user.home / host.path).read_bytes()
    agent = host(user)
    agent.file.write_bytes(kept)
    return agent
