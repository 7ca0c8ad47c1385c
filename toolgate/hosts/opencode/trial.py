"""Running opencode against the capture endpoint."""

import os
import re
from pathlib import Path

from toolgate.core.tools.tool import Json
from toolgate.hosts.files.documents import table_at
from toolgate.hosts.opencode.servers import file_names, user_files, variable
from toolgate.hosts.parts.listing import OwnServer, own_servers
from toolgate.hosts.parts.trial import Scratch, Trial
from toolgate.hosts.spec import system_folder

# The user's settings and variables that change which tools are sent, and can't do anything else.
_SETTINGS = ("permission", "tools")
_VARIABLES = "PERMISSION ENABLE_EXA EXPERIMENTAL_LSP_TOOL EXPERIMENTAL_CODE_MODE"
_DISABLED = "AUTOUPDATE MODELS_FETCH DEFAULT_PLUGINS LSP_DOWNLOAD CLAUDE_CODE PROJECT_CONFIG"
_MACOS_POLICY = Path("/Library/Managed Preferences/ai.opencode.managed.plist")


class OpencodeTrial(Trial):
    """Runs opencode in a trial, with the user's permissions and the name of their model."""

    def servers(self) -> list[OwnServer]:
        """opencode asks for no approval of a project's servers, so none of those is started."""
        entries: Json = {}
        for content in self._user_settings():
            for name in table_at(content, "mcp"):
                entries[name] = table_at(entries, name) | table_at(content, "mcp", name)
        return list(own_servers(self.host, entries))

    def system_files(self) -> list[Path]:
        system = system_folder(self.host.name, self.host.name)
        return [*(system / name for name in file_names(self.host)), _MACOS_POLICY]

    def launch(self, scratch: Scratch) -> tuple[list[str], dict[str, str]]:
        bare = scratch.purpose == "canary"
        own = (
            {} if bare else {k: v for content in self._user_settings() for k, v in content.items()}
        )
        # The model's name decides between apply_patch and edit.
        model = re.sub(r"[^\w.-]", "", str(own.get("model", "")).rpartition("/")[2]) or "model"
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{scratch.url}/v1"},
            "models": {model: {}},
        }
        config = {key: own[key] for key in _SETTINGS if key in own} | {
            "model": f"capture/{model}",
            "provider": {"capture": provider},
            "enabled_providers": ["capture"],
            "share": "disabled",
            "mcp": {
                n: {"type": "remote", "url": u, "oauth": False} for n, u in scratch.servers.items()
            },
        }
        host = self.host
        scratch.write({file_names(host)[0]: config}, f".config/{host.name}")
        kept = [] if bare else [variable(host, name) for name in _VARIABLES.split()]
        variables = {name: os.environ[name] for name in kept if name in os.environ}
        variables |= {variable(host, f"DISABLE_{name}"): "1" for name in _DISABLED.split()}
        variables |= {variable(host, "DB"): ":memory:", "npm_config_offline": "true"}
        return ["run", "--title", "capture", "hi"], variables

    def _user_settings(self) -> list[Json]:
        return [self.host.shared(path).own for path in user_files(self.host)]
