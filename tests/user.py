"""A person with an empty home folder and the installed commands."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

from tests import warm

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
TOOLGATE = str(BIN / "toolgate")
TOOLGATE_MCP = str(BIN / "toolgate-mcp")


def definition(name, description="", heavy=False, read_only=False):
    """An MCP tool definition; a heavy one is over the default `heavyTokens`."""
    properties = {
        f"option_{n}": {"type": "string", "description": "One more setting to choose from"}
        for n in range(20 if heavy else 1)
    }
    return {
        "name": name,
        "description": description or f"Does {name.replace('_', ' ')}",
        "inputSchema": {"type": "object", "properties": properties},
        "annotations": {"readOnlyHint": read_only},
    }


class User:
    def __init__(self, home):
        home.mkdir(parents=True, exist_ok=True)
        self.home = home
        self.config = home / ".config/toolgate/tool-gate.toml"
        self.servers = home / ".local/share/toolgate/servers.toml"
        self.launcher = home / ".local/share/toolgate/launcher"
        self.state = home / ".local/state/toolgate"
        self.cache = home / ".cache/toolgate"
        self.env = {"HOME": str(home), "PATH": f"{BIN}:/usr/bin:/bin", "LANG": "C.UTF-8"}

    def run(self, *args, code=0, env=None, cwd=None, installed=False, **options):
        """Run `toolgate`, and check its exit code unless `code` is None.

        It runs in a fork of a Python that has done the imports. With `installed`, it starts afresh
        as it does from a shell, and takes any option of `subprocess.run`.
        """
        start = partial(subprocess.run, capture_output=True, text=True) if installed else warm.run
        done = start(
            [TOOLGATE, *map(str, args)],
            env=self.env | (env or {}),
            cwd=cwd or self.home,
            **{"timeout": 120, "input": ""} | options,
        )
        assert code is None or done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def states(self, **options):
        return {row["name"]: row["state"] for row in self.json("list", **options)}

    def write(self, path, text):
        path = self.home / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def move_python(self, to="/gone/python"):
        """As if toolgate's environment had been deleted or damaged since `connect`."""
        self.write(self.launcher, self.launcher.read_text().replace(sys.executable, str(to)))

    def know(self, *tools, category=None):
        """Import tools, given as names or definitions."""
        listed = [definition(tool) if isinstance(tool, str) else tool for tool in tools]
        file = self.write("tools.json", json.dumps(listed))
        self.run("import", file, *(["--category", category] if category else []))
