"""The real hosts, each run headless for one prompt against a scripted model."""

import json
import shutil
import subprocess

import tomli_w

from tests import node
from tests.model import Call, Model


class Agent:
    """`servers` are entries in the host's own form; `settings` are more keys for the same file."""

    name = path = key = ""

    def __init__(self, user):
        self.user, self.file = user, user.home / self.path
        self.folder = user.home / "project"
        self.folder.mkdir(exist_ok=True)

    def configure(self, servers, **settings):
        document = self.basics() | settings | {self.key: servers}
        return self.user.write(self.path, self.dump(document))

    def entry(self, command, *args, env=None, **more):
        return {"command": command, "args": list(args), **({"env": env} if env else {}), **more}

    def basics(self):
        return {}

    def dump(self, document):
        return json.dumps(document, indent=2) + "\n"

    def run(self, *steps, env=None, args=(), through=()):
        """The requests that the model received. What the host printed is left in `printed`.

        `through` is a command line that starts the host.
        """
        with Model(*steps) as model:
            arguments, variables = self.launch(model.url)
            done = subprocess.run(
                [*through, node.program(self.name), *arguments, *args],
                env=node.environment(self.user) | variables | (env or {}),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=180,
            )
        self.printed = done.stdout + done.stderr
        assert done.returncode == 0 and not model.steps, self.printed
        return model.requests


class Claude(Agent):
    name, path, key = "claude", ".claude.json", "mcpServers"
    allowed = ("memory", "everything", "notes", "local", "far", "plugin_my_kit_side_car")

    def call(self, server, tool, **arguments):
        return Call(f"mcp__{server}__{tool}", arguments)

    def launch(self, url):
        allowed = ",".join(f"mcp__{name}" for name in self.allowed)
        return ["-p", "hi", "--allowedTools", allowed, "--permission-mode", "manual"], {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "made-up",
            "ENABLE_TOOL_SEARCH": "true",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def last_result(self, request):
        turn = [message for message in request["messages"] if message["role"] == "user"][-1]
        return json.dumps([part for part in turn["content"] if part["type"] == "tool_result"])


class Codex(Agent):
    name, path, key = "codex", ".codex/config.toml", "mcp_servers"
    waits = True  # for its servers, which are slow to start on a busy machine

    def entry(self, *args, **more):
        approved = {"default_tools_approval_mode": "approve"}
        return super().entry(*args, **approved | more)

    def basics(self):
        return {
            "model": "mock",
            "model_provider": "mock",
            "check_for_update_on_startup": False,
            **({"mcp_optional_startup_grace_ms": 60_000} if self.waits else {}),
            "model_providers": {"mock": {"name": "mock", "base_url": "http://127.0.0.1:1/v1"}},
            "analytics": {"enabled": False},
            "features": {"plugins": False, "apps": False},
        }

    def dump(self, document):
        return tomli_w.dumps(document)

    def call(self, server, tool, **arguments):
        return Call(tool.replace("-", "_"), arguments, namespace=f"mcp__{server}")

    def launch(self, url):
        provider = f'{{name="mock", base_url="{url}/v1", wire_api="responses", env_key="MOCK_KEY"}}'
        options = ["--skip-git-repo-check", "-c", f"model_providers.mock={provider}"]
        return ["exec", *options, "hi"], {"MOCK_KEY": "made-up"}

    def last_result(self, request):
        return json.dumps(request["input"][-1]["output"])


class Gemini(Agent):
    name, path, key = "gemini", ".gemini/settings.json", "mcpServers"

    def entry(self, *args, **more):
        return super().entry(*args, **{"trust": True} | more)

    def basics(self):
        return {
            "model": {"name": "gemini-2.5-pro"},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }

    def call(self, server, tool, **arguments):
        return Call(f"mcp_{server}_{tool}", arguments)

    def launch(self, url):
        return ["-p", "hi"], {
            "GEMINI_API_KEY": "made-up",
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }

    def last_result(self, request):
        return json.dumps(request["contents"][-1])


class Opencode(Agent):
    name, path, key = "opencode", ".config/opencode/opencode.json", "mcp"

    def entry(self, *command, env=None, **more):
        variables = {"environment": env} if env else {}
        return {"type": "local", "command": list(command), **variables, **more}

    def basics(self):
        return {"$schema": "https://opencode.ai/config.json"}

    def call(self, server, tool, **arguments):
        return Call(f"{server}_{tool}", arguments)

    def launch(self, url):
        # A run that quits during its npm install leaves a lock, for which the next waits a minute.
        shutil.rmtree(self.user.home / f".local/state/{self.name}/locks", ignore_errors=True)
        mock = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1"}}
        model = {"model": "mock/m", "provider": {"mock": mock | {"models": {"m": {}}}}}
        off = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE"]
        return ["run", "hi"], {f"OPENCODE_DISABLE_{name}": "1" for name in off} | {
            "OPENCODE_CONFIG_CONTENT": json.dumps(model),
            "npm_config_offline": "true",
        }

    def last_result(self, request):
        return json.dumps(request["messages"][-1])


AGENTS = {agent.name: agent for agent in (Claude, Codex, Gemini, Opencode)}
