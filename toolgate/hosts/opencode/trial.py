"""Running opencode against the capture endpoint."""

import os
import re
from pathlib import Path

from toolgate.core.tools.tool import Json
from toolgate.hosts.files.documents import settings_in
from toolgate.hosts.files.values import table_at
from toolgate.hosts.opencode import own_servers
from toolgate.hosts.opencode.install import OPENCODE, PLUGIN_FOLDER, Plugin
from toolgate.hosts.opencode.servers import FILE_NAMES, OpencodeServers
from toolgate.hosts.opencode.table import TABLE
from toolgate.hosts.parts.listing import OwnServer
from toolgate.hosts.parts.trial import Learner, Scratch
from toolgate.hosts.spec import system_folder

# The user's settings and variables that change which tools are sent, and can't do anything else.
_SETTINGS = ("permission", "tools")
_VARIABLES = re.compile(r"OPENCODE_(PERMISSION|ENABLE_EXA|EXPERIMENTAL_(LSP_TOOL|CODE_MODE))")
_DISABLED = "AUTOUPDATE MODELS_FETCH DEFAULT_PLUGINS LSP_DOWNLOAD CLAUDE_CODE PROJECT_CONFIG"
_MACOS_POLICY = Path("/Library/Managed Preferences/ai.opencode.managed.plist")


class OpencodeLearner(Learner):
    """Runs opencode in a trial, with the user's permissions and the name of their model."""

    host, table = OPENCODE, TABLE

    def servers(self, folder: Path) -> list[OwnServer]:
        """opencode asks for no approval of a project's servers, so none of those is started."""
        entries: Json = {}
        for content in _user_settings():
            for name in table_at(content, "mcp"):
                entries[name] = table_at(entries, name) | table_at(content, "mcp", name)
        return own_servers.own_servers(entries)

    def prefix(self, label: str) -> str:
        return own_servers.prefix(label)

    def system_files(self) -> list[Path]:
        return [*(system_folder(OPENCODE, OPENCODE) / name for name in FILE_NAMES), _MACOS_POLICY]

    def launch(self, scratch: Scratch) -> tuple[list[str], dict[str, str]]:
        bare = scratch.purpose == "canary"
        own = {} if bare else {k: v for content in _user_settings() for k, v in content.items()}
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
        scratch.write({"opencode.json": config}, ".config/opencode")
        if scratch.purpose in ("gated", "canary"):
            files = Plugin().copy(scratch.folders, self.as_installed)
            scratch.write(files, f".config/opencode/{PLUGIN_FOLDER}")

        variables = {n: v for n, v in os.environ.items() if _VARIABLES.fullmatch(n) and not bare}
        variables |= {f"OPENCODE_DISABLE_{name}": "1" for name in _DISABLED.split()}
        variables |= {"OPENCODE_DB": ":memory:", "npm_config_offline": "true"}
        return ["run", "--title", "capture", "hi"], variables


def _user_settings() -> list[Json]:
    return [settings_in(path) for path in OpencodeServers().user_files()]
