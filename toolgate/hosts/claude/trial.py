"""Running Claude Code against the capture endpoint."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.hosted import (
    prefixes,
)
from toolgate.core.tools.skills import ListKind
from toolgate.core.tools.tool import Json
from toolgate.hosts.claude.config import FIRST_WITH_MODS, settings_file, state_file
from toolgate.hosts.claude.denials import DENY
from toolgate.hosts.claude.managed import system_files
from toolgate.hosts.claude.permissions import ClaudePermissions
from toolgate.hosts.claude.table import SEARCH_VARIABLE
from toolgate.hosts.files.documents import at, list_at, table_at
from toolgate.hosts.parts.definitions import DefinitionFolder, folders_to_copy
from toolgate.hosts.parts.listing import OwnServer, own_servers
from toolgate.hosts.parts.servers import CannotRun
from toolgate.hosts.parts.trial import Scratch, Trial
from toolgate.hosts.plans import Step
from toolgate.hosts.programs import too_old
from toolgate.hosts.snapshot import Snapshot
from toolgate.store.places import project_root

_KEY = "mcpServers"
_FOLDERS: tuple[tuple[ListKind, str, str], ...] = (
    ("skill", "skills", "SKILL.md"),
    ("skill", "commands", "*.md"),
    ("agent", "agents", "*.md"),
)
_PLUGINS = ".claude/skills"
_PLAIN = re.compile(r"\w[\w.-]*")
# The user's settings and variables that change which tools are sent, and can't do anything else.
_SETTINGS = (
    "model",
    "disableWorkflows",
    "disableBundledSkills",
    "skillOverrides",
    "skillListingBudgetFraction",
    "skillListingMaxDescChars",
)
_VARIABLES = re.compile(
    r"ENABLE_TOOL_SEARCH|ANTHROPIC_(DEFAULT_\w+_)?MODEL|CLAUDE_CODE_DISABLE_\w+"
)
_QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_AUTOUPDATER": "1",
}
_DEFERRED = re.compile(r"deferred tools are now available[^:]*:[^:]*:((?:\\n[\w-]+)+)")


class ClaudeTrial(Trial):
    """Runs Claude Code in a trial, with the user's model, deny list and switches for tools."""

    def servers(self) -> list[OwnServer]:
        """Return the user's own servers, their plugins' and the project's."""
        host, settings = self.host, self.host.settings(settings_file(self.host))
        state = host.shared(state_file(host)).own
        rules = ClaudePermissions(host, state, state_file(host))
        if rules.obstacle():
            return []
        projects = table_at(state, "projects")
        project = table_at(projects, str(host.cwd)) or table_at(
            projects, str(project_root(host.cwd))
        )
        found = []

        def add(
            entries: Json, plugin: str = "", root: Path | None = None, here: bool = False
        ) -> None:
            # A headersHelper is a key helper of the user's, which toolgate never runs.
            entries = {n: each for n, each in entries.items() if at(each, "headersHelper") is None}
            variables = {"CLAUDE_PLUGIN_ROOT": str(root)} if root else {}
            for own in own_servers(host, entries, plugin, variables=variables):
                label = f"plugin:{plugin}:{own.name}" if plugin else own.name
                with suppress(CannotRun):
                    rules.check_allowed(label)
                    if label not in list_at(project, "disabledMcpServers"):
                        spelled = prefixes(own.spell, label)[0][len("mcp__") : -len("__")]
                        found.append(replace(own, label=spelled, in_project=here))

        add(table_at(state, _KEY))
        for plugin, root in _plugins(host, settings):
            add(_plugin_servers(host, root), plugin, root)
        add(_approved(host, project, settings) | table_at(project, _KEY), here=True)
        return found

    def definition_folders(self) -> list[DefinitionFolder]:
        # A plugin's copy gets a manifest from `set_up`, so that its entries have its name.
        host, found = self.host, []
        for kind, name, pattern in _FOLDERS:
            local = f".claude/{name}"
            found += folders_to_copy(host, kind, [host.folder / name], [local], local, pattern)
            for plugin, root in self._plugins.items():
                found += folders_to_copy(
                    host, kind, [root / name], [], f"{_PLUGINS}/{plugin}/{name}", pattern
                )
        return found

    @cached_property
    def _plugins(self) -> dict[str, Path]:
        found = _plugins(self.host, self.host.settings(settings_file(self.host)))
        return {name: root for name, root in found if name != "toolgate" and _PLAIN.fullmatch(name)}

    def prepare(self, dry_run: bool) -> list[Step]:
        version = self._ask_version() if self.host.program else ""
        if too_old(version, FIRST_WITH_MODS):
            raise ToolgateError(
                f"Claude Code {version} is too old: toolgate needs mods, which came with"
                f" {FIRST_WITH_MODS}. Nothing was changed. Run `claude update`, and try again."
            )
        return super().prepare(dry_run)

    def definitions(self, request: Json) -> list[Json]:
        # A request that only counts tokens has tools too, and is not streamed.
        return super().definitions(request) if request.get("stream") else []

    def named(self, request: Json) -> list[str]:
        listed = _DEFERRED.search(json.dumps(request.get("messages")))
        return listed[1].split("\\n")[1:] if listed else []

    def system_files(self) -> list[Path]:
        return system_files()

    def _ask_version(self) -> str:
        """Return the version that Claude Code reports. A wrapper's files would not show it."""
        with (
            TemporaryDirectory(prefix="toolgate-") as home,
            suppress(OSError, subprocess.SubprocessError),
        ):
            environment = {"HOME": home, "PATH": self.host.search_path} | _QUIET
            line = [str(self.host.program), "--version"]
            said = subprocess.run(
                line, env=environment, cwd=home, input=b"", capture_output=True, timeout=30
            )
            return said.stdout.decode(errors="replace").strip().partition(" ")[0]
        return ""

    def set_up(self, scratch: Scratch) -> tuple[list[str], dict[str, str]]:
        purpose, file = scratch.purpose, self.host.shared(settings_file(self.host))
        own: Json = {}
        if purpose != "canary":
            own = file.content if purpose == "gated" else file.own
        settings = {key: own[key] for key in _SETTINGS if key in own}
        settings["permissions"] = {"deny": list_at(own, *DENY)}
        servers = {name: {"type": "http", "url": url} for name, url in scratch.servers.items()}
        scratch.write({".claude/settings.json": settings, "servers.json": {"mcpServers": servers}})
        for name in self._plugins if purpose != "canary" else ():
            scratch.write({f"{name}/.claude-plugin/plugin.json": {"name": name}}, _PLUGINS)
        given = {} if purpose == "canary" else {**os.environ, **table_at(own, "env")}
        variables = {
            name: str(value) for name, value in given.items() if _VARIABLES.fullmatch(name)
        }
        variables |= _QUIET
        variables |= {"ANTHROPIC_BASE_URL": scratch.url, "ANTHROPIC_API_KEY": "made-up"}
        if purpose == "schemas":
            variables[SEARCH_VARIABLE] = "false"
        arguments = ["-p", "hi", "--no-session-persistence", "--setting-sources", "user"]
        return [
            *arguments,
            "--strict-mcp-config",
            "--mcp-config",
            str(scratch.home / "servers.json"),
        ], variables


def _approved(host: Snapshot, project: Json, settings: Json) -> Json:
    # A repository can ship an approval of its own, which counts only once the user trusts it.
    layers = [project, settings]
    if project.get("hasTrustDialogAccepted") is True:
        layers.append(host.settings(host.cwd / ".claude/settings.local.json"))
    everything = any(layer.get("enableAllProjectMcpServers") is True for layer in layers)
    allowed = [name for layer in layers for name in list_at(layer, "enabledMcpjsonServers")]
    refused = [name for layer in layers for name in list_at(layer, "disabledMcpjsonServers")]
    entries = table_at(host.settings(host.cwd / ".mcp.json"), _KEY) if project else {}
    return {n: e for n, e in entries.items() if (everything or n in allowed) and n not in refused}


def _plugins(host: Snapshot, settings: Json) -> Iterator[tuple[str, Path]]:
    enabled = table_at(settings, "enabledPlugins")
    installed = table_at(host.settings(host.folder / "plugins/installed_plugins.json"), "plugins")
    for key in installed:
        for install in list_at(installed, key):
            if enabled.get(key) is True and at(install, "scope") == "user":
                yield key.partition("@")[0], Path(str(at(install, "installPath")))
    for manifest in sorted(host.folder.glob("skills/*/.claude-plugin/plugin.json")):
        name = str(host.settings(manifest).get("name"))
        if enabled.get(f"{name}@skills-dir") is not False:
            yield name, manifest.parents[1]


def _plugin_servers(host: Snapshot, root: Path) -> Json:
    # A plugin gives them in .mcp.json, in its manifest, or in files that its manifest names.
    entries: Json = {}
    for given in (".mcp.json", *list_at(host.settings(root / ".claude-plugin/plugin.json"), _KEY)):
        content = host.settings(root / given) if isinstance(given, str) else table_at(given)
        entries |= table_at(content, _KEY) or content
    return entries
