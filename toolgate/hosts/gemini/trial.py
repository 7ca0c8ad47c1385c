"""Running Gemini CLI against the capture endpoint."""

import os
import re
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from toolgate.core.tools.definitions import parse_tool
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.files.documents import read_text, settings_in
from toolgate.hosts.files.entries import Setting, with_settings
from toolgate.hosts.files.values import at, list_at, table_at
from toolgate.hosts.gemini.config import (
    EXTENSION,
    GEMINI,
    MANIFEST,
    SERVERS,
    SYSTEM,
    Settings,
    extension_folder,
    settings_file,
)
from toolgate.hosts.gemini.names import prefix
from toolgate.hosts.gemini.servers import GeminiServers
from toolgate.hosts.parts.listing import OwnServer
from toolgate.hosts.parts.trial import Scratch
from toolgate.hosts.settings.learner import SettingsLearner
from toolgate.hosts.settings.standing import SETUP
from toolgate.store import files

# The user's settings that change which tools are sent, and can't do anything else.
_SETTINGS = (
    ("tools", "core"),
    ("tools", "exclude"),
    ("useWriteTodos",),
    ("skills", "enabled"),
    ("general", "plan", "enabled"),
    ("general", "topicUpdateNarration"),
    ("experimental", "enableAgents"),
    ("experimental", "taskTracker"),
)
_ISOLATED = (
    Setting(("security", "auth", "selectedType"), "gemini-api-key"),
    Setting(("privacy", "usageStatisticsEnabled"), False),
    Setting(("telemetry", "enabled"), False),
    Setting(("general", "enableAutoUpdate"), False),
    Setting(("general", "enableAutoUpdateNotification"), False),
    Setting(("hooksConfig", "enabled"), False),
    Setting(("advanced", "ignoreLocalEnv"), True),
)


class GeminiLearner(SettingsLearner):
    """Runs Gemini CLI in a trial, with the user's model, policies and switches for tools."""

    host, server_list = GEMINI, GeminiServers()

    def servers(self, folder: Path) -> list[OwnServer]:
        return self.servers_in(Settings(folder))

    def servers_in(self, settings: Settings) -> list[OwnServer]:
        given = self.server_list.supplies()
        found = list(self.own_servers(table_at(settings.user, SERVERS), variables=given))
        for root, manifest in settings.extensions():
            entries = _hydrated(table_at(manifest, SERVERS), root, settings.folder)
            found += self.own_servers(entries, str(manifest.get("name")), variables=given)
        here = table_at(settings.project, SERVERS)
        found += self.own_servers(here, folder=settings.folder, variables=given)
        return [each for each in found if settings.runs_server(each.name)]

    def prefix(self, label: str) -> str:
        return prefix(label)

    def system_files(self) -> list[Path]:
        return [SYSTEM / "settings.json", SYSTEM / "system-defaults.json"]

    def launch(self, scratch: Scratch) -> tuple[list[str], dict[str, str]]:
        own = settings_in(settings_file())
        picked = [Setting(keys, at(own, *keys)) for keys in _SETTINGS if at(own, *keys) is not None]
        servers = {name: {"httpUrl": url} for name, url in scratch.servers.items()}
        settings = with_settings({SERVERS: servers}, [*picked, *_ISOLATED])[0]
        scratch.write({"settings.json": settings}, ".gemini")
        for path in settings_file().parent.glob("policies/*.toml"):
            scratch.write({path.name: files.read_bytes(path) or b""}, ".gemini/policies")
        if scratch.purpose == "gated":
            manifest = settings_in(extension_folder() / MANIFEST)
            scratch.write({MANIFEST: manifest}, f".gemini/extensions/{EXTENSION}")

        model = self.setup
        if not model or model.startswith("auto"):  # to choose, it would first have to ask a model
            model = "gemini-2.5-pro" if "gemini-2" in model else _last_model() or "pro"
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
        return [replace(parse_tool(each), extra={SETUP: self.setup}) for each in schemas]


def _last_model() -> str:
    """The model of the latest session, which the user may have given as an argument."""
    sessions = settings_file().parent.glob("tmp/*/chats/session-*.jsonl")
    latest = max(sessions, key=lambda path: path.name, default=None)
    models = re.findall(r'"model": ?"(gemini-[\w.-]+)"', read_text(latest) if latest else "")
    return str(models[-1]) if models else ""


def _hydrated(value: Any, root: Path, folder: Path) -> Any:
    """An extension's entries with the paths that Gemini CLI fills in."""
    if isinstance(value, dict):
        return {key: _hydrated(each, root, folder) for key, each in value.items()}
    if isinstance(value, list):
        return [_hydrated(each, root, folder) for each in value]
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
