"""The real pi, set up in a user's home folder and driven over its RPC mode."""

import json
import os
import queue
import subprocess
import threading
from pathlib import Path

from tests import node

REFERENCE = ("pi-subagents", "pi-web-access", "pi-mcp-adapter", "@aliou/pi-processes")
FLOOR = ["read", "bash", "edit", "write"]
# With these, pi declares a newly active tool in a message and leaves tools[] alone.
APPENDING = {"supportsMidConvoSystemMessages": True, "supportsMidConvoToolAdditions": True}


class Setup:
    def __init__(self, user):
        self.user = user
        self.folder = user.home / ".pi/agent"
        quiet = {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}
        self.env = node.environment(user) | quiet
        self.program = node.program("pi")
        self.settings = {"packages": [], "compaction": {"keepRecentTokens": 1}}
        self.install()

    def write(self, name, content):
        text = content if isinstance(content, str) else json.dumps(content)
        return self.user.write(self.folder / name, text)

    def install(self, *packages):
        self.settings["packages"] += [str(node.MODULES / package) for package in packages]
        self.write("settings.json", self.settings)

    def package(self, name, code):
        """Install a package whose extension is `code`. `tool(name, more)` registers a tool."""
        self.write(f"{name}/package.json", {"type": "module", "pi": {"extensions": ["index.js"]}})
        self.write(f"{name}/index.js", PACKAGE % code)
        self.install(self.folder / name)

    def serve(self, name, server="everything", **options):
        command = node.program(f"mcp-server-{server}")
        self.write("mcp.json", {"mcpServers": {name: {"command": command, **options}}})

    def connect(self, **options):
        return self.user.run("connect", "pi", env=self.env, **options)

    def use(self, model):
        models = [{"id": "m"}, {"id": "other"}, {"id": "appending", "compat": APPENDING}]
        provider = {"baseUrl": f"{model.url}/v1", "api": "openai-completions", "apiKey": "x"}
        self.write("models.json", {"providers": {"mock": provider | {"models": models}}})

    def print(self, model, *args, cwd=None):
        """One run of `pi -p`."""
        self.use(model)
        done = subprocess.run(
            [self.program, "--model", "mock/m", *args],
            env=self.env,
            cwd=cwd or self.user.home,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert done.returncode == 0, done.stderr
        assert "Extension error" not in done.stderr, done.stderr
        return done

    def start(self, model, *args, cwd=None):
        self.use(model)
        return Running(self, args, cwd or self.user.home)


class Running:
    def __init__(self, setup, args, cwd):
        self.notices = []
        self.choices = []  # for each picker to come, the start of the line to choose, or None
        self.pickers = []  # the lines of each picker that was shown
        self._events = queue.Queue()
        self._process = subprocess.Popen(
            [setup.program, "--model", "mock/m", "--mode", "rpc", *args],
            env=setup.env,
            cwd=cwd,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        threading.Thread(target=self._read, daemon=True).start()

    def __enter__(self):
        self.send("get_state")
        return self

    def __exit__(self, *error):
        self._process.stdin.close()
        try:
            self._process.wait(20)
        finally:
            self._process.kill()

    def send(self, kind, **fields):
        self._write({"type": kind, **fields})
        response = self._until("response")
        assert response["success"], response
        return response.get("data")

    def prompt(self, text="Go on."):
        self.send("prompt", message=text)
        if not text.startswith("/"):
            self._until("agent_settled")

    def bridge(self):
        """The process id of the extension's Python child."""
        pid = self._process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        (found,) = (c for c in children if ".launched" in Path(f"/proc/{c}/cmdline").read_text())
        return int(found)

    def signal_bridge(self, number):
        os.kill(self.bridge(), number)

    def _write(self, message):
        self._process.stdin.write(json.dumps(message).encode() + b"\n")
        self._process.stdin.flush()

    def _read(self):
        with self._process.stdout as lines:
            for line in lines:
                self._events.put(json.loads(line))
        self._events.put({"type": "exit"})

    def _until(self, kind):
        while (event := self._events.get(timeout=180))["type"] != kind:
            assert event["type"] not in ("exit", "extension_error"), event
            if event.get("method") == "notify":
                self.notices.append(event["message"])
            elif event.get("method") == "select":
                self.pickers.append(event["options"])
                answer = {"cancelled": True}
                if start := self.choices.pop(0):
                    answer = {"value": next(o for o in event["options"] if o.startswith(start))}
                self._write({"type": "extension_ui_response", "id": event["id"], **answer})
        return event


def last_result(request):
    """What the model was told about its latest call."""
    return next(m["content"] for m in reversed(request["messages"]) if m["role"] == "tool")


def tools_bytes(request):
    return len(json.dumps(request["tools"], separators=(",", ":"), ensure_ascii=False).encode())


PACKAGE = """
export default function (pi) {
  const heavy = "One more setting to choose from. ".repeat(40);
  const say = (text) => ({ content: [{ type: "text", text }], details: undefined });
  const tool = (name, more) => pi.registerTool({
    name, label: name, description: `Does ${name}`, parameters: { type: "object" },
    execute: async () => say(`${name} ran`), ...more,
  });
  %s
}
"""
