"""Codex and Gemini CLI, with a server of the user's, of a project's and of a plugin's."""

import json
import re
import subprocess
import tomllib
from types import MappingProxyType

import tomli_w

from tests import node
from tests.gateway.wire import text_of
from tests.hosts.agents import Codex, Gemini
from tests.model import Script, tool_names, tools_in
from tests.user import TOOLGATE, definition
from toolgate.core.tools.tokens import estimate

TOOLS = [definition("look", read_only=True), definition("change"), definition("delete-all")]
SERVERS = ("notes", "local", "side-car")
OWN_MODEL = "gpt-6.3-astra"


def tokens(request):
    return estimate(json.dumps(tools_in(request), separators=(",", ":"), ensure_ascii=False))


def run_with(profile):
    return [TOOLGATE, "run", "--profile", profile]


class Hooked:
    def __init__(self, user):
        super().__init__(user)
        self.settings, self.own_folder = {}, user.home / self.own

    def connect(self, learn=False, env=None, **options):
        """Unless it should `learn`, the host is not on PATH, which saves the trial runs."""
        env = (node.environment(self.user) if learn else {}) | (env or {})
        return self.user.run("connect", self.name, env=env, **options)

    def status(self, **options):
        return self.user.json("status", **options)["byHost"][self.name]

    def ran(self, servers):
        calls = ((name, servers.heard(name, "tools/call")) for name in SERVERS)
        return {f"{name}__{call['params']['name']}" for name, heard in calls for call in heard}

    def gateway(self, start, cwd=None, env=None):
        """Start the gateway from its entry as the host does, with the `gateway` fixture."""
        entry = self.gateway_entry()
        line = [entry["command"], *entry["args"]]
        line = [word.replace("${extensionPath}", str(self.own_folder)) for word in line]
        return start(line=line, cwd=cwd or self.folder, env=self.user.env | (env or {}))

    def reachable(self, start, **options):
        """What the gateway's loader says that it has."""
        return text_of(self.gateway(start, **options).call("gate_tools", query="*"))

    def hook_command(self):
        hooks = json.loads((self.user.home / self.hooks_file).read_text())["hooks"]
        [[*_, group]] = hooks.values()
        return group["hooks"][0]["command"].replace("${extensionPath}", str(self.own_folder))

    def hook(self, event, env=None, cwd=None):
        """Run the installed hook as the host does. Gives its refusal, or nothing."""
        done = subprocess.run(
            self.hook_command(),
            shell=True,
            input=json.dumps({"cwd": str(cwd or self.folder)} | event),
            env=self.user.env | (env or {}),
            capture_output=True,
            text=True,
        )
        assert done.returncode == (2 if done.stderr else 0), done
        self.shown = json.loads(done.stdout or "{}")
        if self.name == "gemini" and self.shown.get("decision") == "deny":
            return self.shown["reason"]
        assert self.shown.keys() <= {"systemMessage"}, "A hook never approves a call."
        return done.stderr


class HookedCodex(Hooked, Codex):
    hooks_file, own = ".codex/hooks.json", ".codex/toolgate"
    asking = MappingProxyType({"default_tools_approval_mode": "auto"})
    floor, subagent = "Bash", "collaborationspawn_agent"

    def __init__(self, user, model="mock"):
        super().__init__(user)
        self.model, self.settings = model, {"model": model}
        self.configure({})

    def basics(self):
        trusted = {"projects": {str(self.folder): {"trust_level": "trusted"}}}
        return super().basics() | trusted | self.settings

    def furnish(self, servers, **more):
        notes, local, side_car = (self.entry(*servers.command(n, tools=TOOLS)) for n in SERVERS)
        self.settings |= {"features": {"apps": False}, "plugins": {"kit@shop": {"enabled": True}}}
        self.configure({"notes": notes | more})
        self.user.write("project/.codex/config.toml", self.dump({self.key: {"local": local}}))
        plugin = ".codex/plugins/cache/shop/kit/1.0.0"
        self.user.write(f"{plugin}/.codex-plugin/plugin.json", '{"name": "kit"}')
        self.user.write(f"{plugin}/.mcp.json", json.dumps({"mcpServers": {"side-car": side_car}}))

    def use(self, server, tool):
        if self.model == OWN_MODEL:
            return Script(f"text(await tools.{self.spell(server, tool)}({{}}))")
        return self.call(server.replace("-", "_"), tool)

    def spell(self, server, tool):
        return f"mcp__{server}__{tool}".replace("-", "_")

    def event(self, server, tool):
        return {"tool_name": self.spell(server, tool)}

    def served(self, request):
        """The servers' tools in a request of a model that Codex does not know."""
        groups = [each for each in tools_in(request) if each.get("name", "").startswith("mcp__")]
        return {f"{group['name']}__{tool['name']}" for group in groups for tool in group["tools"]}

    def trust_hook(self):
        """Do what /hooks does, with the hash that Codex itself gives."""
        messages = [
            {
                "id": 1,
                "method": "initialize",
                "params": {"clientInfo": {"name": "t", "version": "1"}},
            },
            {"method": "initialized"},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.folder)]}},
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        line, env = [node.program("codex"), "app-server"], node.environment(self.user)
        with subprocess.Popen(line, env=env, cwd=self.folder, text=True, **pipes) as server:
            print(*map(json.dumps, messages), sep="\n", file=server.stdin, flush=True)
            answer = next(each for each in map(json.loads, server.stdout) if each.get("id") == 2)
        hook = answer["result"]["data"][0]["hooks"][-1]
        state = {"hooks": {"state": {hook["key"]: {"trusted_hash": hook["currentHash"]}}}}
        self.user.write(self.file, f"{self.file.read_text()}\n{tomli_w.dumps(state)}")

    def config(self):
        return tomllib.loads(self.file.read_text(encoding="utf-8-sig"))

    def gateway_entry(self):
        return self.config().get(self.key, {}).get("toolgate")

    def borrowed(self):
        entries = self.config().get(self.key, {}).items()
        marked = re.findall(r"`toolgate off (\S+)` is now the way", self.file.read_text())
        return [name for name, entry in entries if entry.get("enabled") is False and name in marked]

    def run_tool(self, wire, name):
        return wire.call("gate_call", name=name)


class HookedGemini(Hooked, Gemini):
    hooks_file = ".gemini/extensions/toolgate/hooks/hooks.json"
    own = ".gemini/extensions/toolgate"
    asking, enablement = MappingProxyType({"trust": False}), "mcp-server-enablement.json"
    floor, subagent = "run_shell_command", "invoke_agent"

    def __init__(self, user, model="gemini-2.5-pro"):
        super().__init__(user)
        self.settings = {"model": {"name": model}}
        self.configure({})

    def basics(self):
        return super().basics() | self.settings

    def launch(self, url):
        arguments, variables = super().launch(url)
        return [*arguments, "--yolo"], variables | {"GEMINI_CLI_NO_RELAUNCH": "true"}

    def furnish(self, servers, **more):
        notes, local, side_car = (self.entry(*servers.command(n, tools=TOOLS)) for n in SERVERS)
        self.configure({"notes": notes | more})
        self.user.write("project/.gemini/settings.json", self.dump({self.key: {"local": local}}))
        manifest = {"name": "kit", "version": "1.0.0", self.key: {"side-car": side_car}}
        self.user.write(".gemini/extensions/kit/gemini-extension.json", self.dump(manifest))

    def use(self, server, tool):
        return self.call(server, tool)

    def spell(self, server, tool):
        return f"mcp_{server}_{tool}"

    def event(self, server, tool):
        context = {"server_name": server, "tool_name": tool}
        return {"tool_name": self.spell(server, tool), "mcp_context": context}

    def served(self, request):
        return {name for name in tool_names(request) if name.startswith("mcp_")}

    def trust_hook(self):
        """Gemini CLI asks for no trust in an extension's hook."""

    def gateway_entry(self):
        manifest = json.loads((self.own_folder / "gemini-extension.json").read_text())
        return manifest.get(self.key, {}).get("toolgate")

    def borrowed(self):
        file = self.file.with_name(self.enablement)
        entries = json.loads(file.read_text()) if file.exists() else {}
        return [name for name, each in entries.items() if "toolgate" in each]

    def run_tool(self, wire, name):
        wire.call("gate_tools", activate=[name])
        return wire.call(name)
