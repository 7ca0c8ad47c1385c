"""Running opencode against the capture endpoint."""

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from toolgate.core.tools.skills import ListKind
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.files.documents import table_at
from toolgate.hosts.opencode.servers import file_names, user_servers, user_settings, variable
from toolgate.hosts.opencode.version import ask_is_version_2
from toolgate.hosts.parts.definitions import DefinitionFolder, folders_to_copy
from toolgate.hosts.parts.extension import skipped_by
from toolgate.hosts.parts.listing import OwnServer, own_servers
from toolgate.hosts.parts.trial import Scratch, Trial
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import system_folder

# The user's settings and variables that change which tools are sent, and can't do anything else.
_SETTINGS = ("permission", "permissions", "tools")
_VARIABLES = "PERMISSION ENABLE_EXA EXPERIMENTAL_LSP_TOOL EXPERIMENTAL_CODE_MODE"
_MACOS_POLICY = Path("/Library/Managed Preferences/ai.opencode.managed.plist")
_CATALOG = re.compile(
    r"^(# Code Mode\n.*?^## Code Mode tools[^\n]*\n\n.*?|No Code Mode tools.*?)(?=\n\n|\Z)",
    re.DOTALL | re.MULTILINE,
)
# Version 2 would send its first request before it has the servers' tools.
_WAITING_PLUGIN = b"""\
import { awaitServers } from "../servers.js";
export default {
  id: "wait",
  setup: (ctx) => void ctx.session.hook("prompt", () => awaitServers(ctx, 30)),
};
"""


class OpencodeTrial(Trial):
    """Runs opencode in a trial, with the user's permissions and the name of their model."""

    # The variables that keep it to itself, without the host's name.
    switches = (
        "DISABLE_AUTOUPDATE DISABLE_MODELS_FETCH DISABLE_DEFAULT_PLUGINS DISABLE_LSP_DOWNLOAD"
        " DISABLE_CLAUDE_CODE DISABLE_PROJECT_CONFIG"
    )

    def __init__(self, host: Snapshot) -> None:
        with TemporaryDirectory(prefix="toolgate-") as home:
            environment = {"HOME": home, "TMPDIR": home, "PATH": host.search_path}
            self._is_version_2 = ask_is_version_2(host, environment)
        super().__init__(host.after(()))  # which knows the answer
        if self._is_version_2:
            self.grace = 10  # to stop its server, which is not in its process group

    def servers(self) -> list[OwnServer]:
        """opencode asks for no approval of a project's servers, so none of those is started."""
        return list(own_servers(self.host, user_servers(self.host)))

    def definition_folders(self) -> list[DefinitionFolder]:
        host, found = self.host, []
        own, shared = f".config/{host.name}", [".agents/skills", ".claude/skills"]
        if skipped_by(*(variable(host, f"DISABLE_CLAUDE_CODE{end}") for end in ("", "_SKILLS"))):
            shared.pop()
        found += folders_to_copy(
            host, "skill", [Path.home() / n for n in shared], shared, ".agents/skills"
        )
        kind: ListKind
        for kind in ("skill", "agent"):
            for name in (kind, f"{kind}s"):
                local = f".{host.name}/{name}"
                found += folders_to_copy(host, kind, [host.folder / name], [local], f"{own}/{name}")
        return found

    def system_files(self) -> list[Path]:
        system = system_folder(self.host.name, self.host.name)
        return [*(system / name for name in file_names(self.host)), _MACOS_POLICY]

    def catalog(self, request: Json) -> str:
        prompts = (each["content"] for each in request["messages"] if each["role"] == "system")
        found = _CATALOG.search("\n\n".join(map(str, prompts)))
        return found[0] if found else ""

    def set_up(self, scratch: Scratch) -> tuple[list[str], dict[str, str]]:
        bare = scratch.purpose == "canary"
        own = (
            {}
            if bare
            else {k: v for content in user_settings(self.host) for k, v in content.items()}
        )
        # The model's name decides between apply_patch and edit.
        model = re.sub(r"[^\w.-]", "", str(own.get("model", "")).rpartition("/")[2]) or "model"
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{scratch.url}/v1"},
            "models": {model: {}},
        }
        host, entries = self.host, user_servers(self.host)
        servers = {
            n: {"type": "remote", "url": u, "oauth": False} for n, u in scratch.servers.items()
        }
        if self._is_version_2:
            for name, entry in servers.items():
                entry["codemode"] = entries[name].get("codemode", True)
            waiting = Path(__file__).with_name("extension").joinpath("servers.js").read_bytes()
            scripts = {"plugins/wait.js": _WAITING_PLUGIN, "servers.js": waiting}
            scratch.write(scripts, f".config/{host.name}")
        config = {key: own[key] for key in _SETTINGS if key in own} | {
            "model": f"capture/{model}",
            "provider": {"capture": provider},
            "enabled_providers": ["capture"],
            "share": "disabled",
            "agent": {name: _listed(each) for name, each in table_at(own, "agent").items()},
            "mcp": {"servers": servers} if self._is_version_2 else servers,
        }
        scratch.write({file_names(host)[0]: config}, f".config/{host.name}")
        kept = [] if bare else [variable(host, name) for name in _VARIABLES.split()]
        variables = {name: os.environ[name] for name in kept if name in os.environ}
        variables |= {variable(host, name): "1" for name in self.switches.split()}
        variables |= {variable(host, "DB"): ":memory:", "npm_config_offline": "true"}
        # Without --standalone, version 2 would start a background service and leave it running.
        private = ["--standalone"] if self._is_version_2 else []
        return ["run", *private, "--title", "capture", "hi"], variables

    def _built_in(self, definitions: list[Json]) -> dict[str, Tool]:
        # The tools in the catalog have no definitions, and are there wherever `execute` is.
        tools = super()._built_in(definitions)
        if self._is_version_2 and not tools["execute"].idle:
            tools |= {name: Tool(name) for name, row in self.table.items() if row.deferred}
        return tools


def _listed(agent: object) -> Json:
    """Return the settings of an agent that decide how it is listed."""
    kept = {k: v for k, v in table_at(agent).items() if k in ("description", "mode", "disable")}
    return {k: " ".join(v.split()) if isinstance(v, str) else v for k, v in kept.items()}
