"""Claude Code and opencode, with the user's server, a project's, a plugin's and one at a URL."""

import json
import socket
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request, urlopen

from tests import node
from tests.gateway.wire import eventually
from tests.hosts.agents import Claude, Opencode
from tests.model import Call, Model, tool_names
from tests.user import BIN, TOOLGATE_MCP, definition

TOOLS = [
    definition("look", "Read the tide tables of a harbour", read_only=True),
    definition("change"),
    definition("delete_all"),
]
# The servers whose tools are TOOLS. The one at a URL is `far`, the real server-everything.
SERVERS = ("notes", "local", "side_car")


def size(request):
    return len(json.dumps(request["tools"], separators=(",", ":"), ensure_ascii=False).encode())


def with_worktree(user, project):
    """Make a folder a repository, and return a worktree of it."""
    project.mkdir(exist_ok=True)
    tree = user.home / "tree"
    for line in ("init -q", "commit -q --allow-empty -m x", f"worktree add -q {tree}"):
        git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *line.split()]
        subprocess.run(git, cwd=project, env=user.env, check=True)
    return tree


@contextmanager
def server_at_a_url():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    line = [node.NODE, node.program("mcp-server-everything"), "streamableHttp"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(line, env={"PORT": str(port)}, **quiet) as process:
        try:
            eventually(lambda: _listens(port))
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            process.kill()


def _listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def as_the_first_release_connected(host, servers, known_as="notes", **more):
    """Its server behind the gateway, with no backup. Gives the server's own entry."""
    command, *args = servers.command("notes")
    origin = {"hosts": [host.name], "origins": {host.name: "notes"}}
    servers.define(known_as, command=command, args=args, **origin | more)
    if host.name == "claude":
        line = ["--mode", "host", "--server", known_as, "--host", "claude"]
        host.configure({"notes": host.entry(TOOLGATE_MCP, *line, type="stdio")})
    else:
        host.configure(
            {"toolgate": host.entry(TOOLGATE_MCP, "--mode", "list", "--host", "opencode")}
        )
    servers.refresh()
    return host.entry(command, *args)


class Decoy(ThreadingHTTPServer):
    """A provider on loopback that nothing should ever reach."""

    def __init__(self):
        self.paths = paths = []

        class Handler(BaseHTTPRequestHandler):
            def parse_request(self):
                paths.append(self.raw_requestline)
                return False

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class InPlace:
    def connect(self, **options):
        """Without the host on PATH, which saves the trial runs where a test is not about them."""
        env = {"PATH": f"{BIN}:/usr/bin:/bin"} | options.pop("env", {})
        return self.user.run("connect", self.name, env=env, **options)

    def use(self, server, tool, **arguments):
        return Call(self.spell(server, tool), arguments)

    def ran(self, servers):
        """The tools that the servers were asked to run."""
        calls = ((name, servers.heard(name, "tools/call")) for name in SERVERS)
        return {f"{name}__{call['params']['name']}" for name, heard in calls for call in heard}

    def mentions(self, request, name):
        """Whether the model is sent a tool, or told that it can load it."""
        return name in tool_names(request) or f"\\n{name}\\n" in json.dumps(request["messages"])


class ClaudeInPlace(InPlace, Claude):
    subagent, fetch, floor = "Agent", "WebFetch", frozenset({"Read", "Write", "Edit", "Bash"})
    manifest = ".claude/skills/toolgate/package.json"
    settings = ".claude/settings.json"

    def furnish(self, servers, url):
        notes, local, side_car = (self.entry(*servers.command(n, tools=TOOLS)) for n in SERVERS)
        self.configure({"notes": notes, "far": {"type": "http", "url": url}})
        self.user.write("project/.mcp.json", json.dumps({"mcpServers": {"local": local}}))
        plugin = ".claude/skills/my_kit"
        self.user.write(f"{plugin}/.claude-plugin/plugin.json", '{"name": "my_kit"}')
        self.user.write(f"{plugin}/.mcp.json", json.dumps({"mcpServers": {"side_car": side_car}}))

    def spell(self, server, tool):
        return f"mcp__{'plugin_my_kit_' * (server == 'side_car')}{server}__{tool}"

    def load(self, *names):
        return Call("ToolSearch", {"query": f"select:{','.join(names)}"})

    def search(self, query):
        return Call("ToolSearch", {"query": query})

    def delegate(self):
        task = {"description": "x", "prompt": "Go.", "subagent_type": "general-purpose"}
        return Call("Agent", task | {"run_in_background": False})

    def read(self, path):
        return Call("Read", {"file_path": str(path)})

    def restrict(self, deny, ask):
        self.user.write(self.settings, json.dumps({"permissions": {"deny": [deny], "ask": [ask]}}))


class OpencodeInPlace(InPlace, Opencode):
    subagent, fetch, floor = "task", "webfetch", frozenset({"read", "write", "edit", "bash"})
    manifest = ".config/opencode/plugins/toolgate/package.json"

    def furnish(self, servers, url):
        notes, local, side_car = (self.entry(*servers.command(n, tools=TOOLS)) for n in SERVERS)
        self.configure({"notes": notes, "far": {"type": "remote", "url": url}})
        self.user.write("project/opencode.json", json.dumps({"mcp": {"local": local}}))
        self.user.write(
            ".config/opencode/plugins/zz_kit.js",
            "export const Kit = async () => ({ config: async (config) => {"
            f" config.mcp.side_car = {json.dumps(side_car)} }} }});",
        )

    def spell(self, server, tool):
        return f"{server}_{tool}"

    def load(self, *names):
        return Call("gate_tools", {"activate": list(names)})

    def search(self, query):
        return Call("gate_tools", {"query": query})

    def delegate(self):
        return Call("task", {"description": "x", "prompt": "Go.", "subagent_type": "general"})

    def read(self, path):
        return Call("read", {"filePath": str(path)})

    def restrict(self, deny, ask):
        settings = json.loads(self.file.read_text())
        self.configure(settings["mcp"], permission={deny: "deny", ask: "ask"})

    @contextmanager
    def serving(self):
        """opencode as a server: a function that calls its API, and the scripted model."""
        with Model() as model:
            line = [node.program(self.name), "serve", "--port", "0", "--hostname", "127.0.0.1"]
            env = node.environment(self.user) | self.launch(model.url)[1]
            pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
            with subprocess.Popen(line, env=env, cwd=self.folder, **pipes) as process:
                try:
                    url = next(said for said in process.stdout if "http://" in said).split()[-1]
                    yield partial(_call, url), model
                finally:
                    process.terminate()


def _call(url, path, body):
    data = None if body is None else json.dumps(body).encode()
    request = Request(f"{url}/{path}", data, {"Content-Type": "application/json"})
    with urlopen(request, timeout=120) as answer:
        return json.load(answer)
