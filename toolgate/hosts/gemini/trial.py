"""Running Gemini CLI against the capture endpoint."""

import os
import re
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from toolgate.core.tools.definitions import parse_tool
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.files.documents import at, list_at, read_text, table_at
from toolgate.hosts.files.entries import Entry, with_entries
from toolgate.hosts.gemini.config import (
    EXTENSION,
    MANIFEST,
    SERVERS,
    SYSTEM,
    FolderSettings,
    chosen_model,
    enablement_file,
    settings_file,
    settings_here,
)
from toolgate.hosts.gemini.enablement import server_key
from toolgate.hosts.gemini.extension import EXCLUDED, manifest_file
from toolgate.hosts.gemini.servers import POLICY
from toolgate.hosts.parts.definitions import DefinitionFolder, folders_to_copy
from toolgate.hosts.parts.listing import OwnServer, own_servers
from toolgate.hosts.parts.settings import SETUP
from toolgate.hosts.parts.trial import Scratch, Trial

# The user's settings that change which tools are sent, and can't do anything else.
_SETTINGS = (
    ("tools", "core"),
    ("tools", "exclude"),
    ("useWriteTodos",),
    ("skills", "enabled"),
    ("skills", "disabled"),
    ("general", "plan", "enabled"),
    ("general", "topicUpdateNarration"),
    ("experimental", "enableAgents"),
    ("experimental", "taskTracker"),
)
_ISOLATED = (
    Entry(("security", "auth", "selectedType"), "gemini-api-key"),
    Entry(("privacy", "usageStatisticsEnabled"), False),
    Entry(("telemetry", "enabled"), False),
    Entry(("general", "enableAutoUpdate"), False),
    Entry(("general", "enableAutoUpdateNotification"), False),
    Entry(("hooksConfig", "enabled"), False),
    Entry(("advanced", "ignoreLocalEnv"), True),
)


class GeminiTrial(Trial):
    """Runs Gemini CLI in a trial, with the user's model, policies and switches for tools."""

    def servers(self) -> list[OwnServer]:
        return self.servers_in(settings_here(self.host))

    def servers_in(self, settings: FolderSettings) -> list[OwnServer]:
        host = self.host
        found = list(own_servers(host, table_at(settings.user, SERVERS)))
        for root, manifest in settings.extensions():
            entries = _with_paths(table_at(manifest, SERVERS), root, host.cwd)
            found += own_servers(host, entries, str(manifest.get("name")))
        found += own_servers(host, table_at(settings.project, SERVERS), project=host.cwd)
        return [each for each in found if settings.runs_server(each.name)]

    def definition_folders(self) -> list[DefinitionFolder]:
        host, shared = self.host, ".agents/skills"
        roots = [host.folder, *(root for root, _ in settings_here(host).extensions())]
        skills, agents = ([root / name for root in roots] for name in ("skills", "agents"))
        return [
            *folders_to_copy(host, "skill", skills, [".gemini/skills"], ".gemini/skills"),
            *folders_to_copy(host, "skill", [host.folder.parent / shared], [shared], shared),
            *folders_to_copy(host, "agent", agents, [".gemini/agents"], ".gemini/agents"),
        ]

    def system_files(self) -> list[Path]:
        return [SYSTEM / "settings.json", SYSTEM / "system-defaults.json"]

    def set_up(self, scratch: Scratch) -> tuple[list[str], dict[str, str]]:
        file = self.host.shared(settings_file(self.host))
        own = file.content if scratch.purpose == "gated" else file.own
        agents = (
            ("agents", "overrides", n, "enabled") for n in table_at(own, "agents", "overrides")
        )
        wanted = (*_SETTINGS, *agents)
        picked = [Entry(keys, at(own, *keys)) for keys in wanted if at(own, *keys) is not None]
        servers = {name: {"httpUrl": url} for name, url in scratch.servers.items()}
        if scratch.purpose == "gated":
            stopped = {entry.keys[0] for entry in self.host.shared(enablement_file(self.host)).held}
            servers = {
                name: each for name, each in servers.items() if server_key(name) not in stopped
            }
        settings = with_entries({SERVERS: servers}, [*picked, *_ISOLATED])[0]
        scratch.write({"settings.json": settings}, ".gemini")
        for path in self.host.folder.glob("policies/*.toml"):
            if scratch.purpose == "gated" or path != self.host.folder / POLICY:
                scratch.write({path.name: self.host.read(path) or b""}, ".gemini/policies")
        if scratch.purpose == "gated":
            excluded = list_at(self.host.settings(manifest_file(self.host)), EXCLUDED)
            manifest = {"name": EXTENSION, "version": "1.0.0", EXCLUDED: excluded}
            scratch.write({MANIFEST: manifest}, f".gemini/extensions/{EXTENSION}")

        model = chosen_model(self.host)
        if not model or model.startswith("auto"):  # to choose, it would first have to ask a model
            model = (
                "gemini-2.5-pro" if "gemini-2" in model else _last_model(self.host.folder) or "pro"
            )
        # Without --yolo, a headless run leaves out the tools that ask. No call is ever made.
        return [f"--model={model}", "--yolo", "-p", "hi"], {
            "GEMINI_API_KEY": "made-up",
            "GOOGLE_GEMINI_BASE_URL": scratch.url,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "GEMINI_FORCE_FILE_STORAGE": "true",
        }

    def definitions(self, request: Json) -> list[Json]:
        groups = list_at(request, "tools")
        return [each for group in groups for each in list_at(group, "functionDeclarations")]

    def parse(self, definitions: list[Json]) -> list[Tool]:
        schemas = (
            {"parameters": each.pop("parametersJsonSchema", {})} | each
            for each in map(dict, definitions)
        )
        return [
            replace(parse_tool(each), extra={SETUP: chosen_model(self.host)}) for each in schemas
        ]


def _last_model(folder: Path) -> str:
    """Return the model of the latest session, which the user may have given as an argument."""
    sessions = folder.glob("tmp/*/chats/session-*.jsonl")
    latest = max(sessions, key=lambda path: path.name, default=None)
    models = re.findall(r'"model": ?"(gemini-[\w.-]+)"', read_text(latest) if latest else "")
    return str(models[-1]) if models else ""


def _with_paths(value: Any, root: Path, folder: Path) -> Any:
    """Return an extension's entries with the paths that Gemini CLI fills in."""
    if isinstance(value, dict):
        return {key: _with_paths(each, root, folder) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_paths(each, root, folder) for each in value]
    if isinstance(value, str):
        known = {
            "extensionPath": root,
            "workspacePath": folder,
            "/": os.sep,
            "pathSeparator": os.sep,
        }
        for name, path in known.items():
            value = value.replace(f"${{{name}}}", str(path))
    return value
