"""Claude Code's layers of settings, and those that keep toolgate's mod from loading."""

import os
from collections.abc import Sequence
from pathlib import Path

from toolgate.hosts.claude.table import SEARCH, SEARCH_VARIABLE, allows_search
from toolgate.hosts.files.documents import at, list_at, table_at
from toolgate.hosts.parts.extension import skipped_by
from toolgate.hosts.parts.servers import defined_in
from toolgate.hosts.snapshot import Snapshot, derived
from toolgate.hosts.spec import system_folder
from toolgate.store import paths
from toolgate.store.places import project_root

_SWITCHES = {
    ("disableAllHooks",): True,
    ("allowManagedModsOnly",): True,
    ("enabledPlugins", "toolgate@skills-dir"): False,
}
_SKIPPING_VARIABLES = ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")  # as --bare and --safe-mode


def settings_file(host: Snapshot) -> Path:
    return host.folder / "settings.json"


@derived
def state_file(host: Snapshot) -> Path:
    """Return the file with the user's servers, and with what Claude Code remembers."""
    older = host.folder / ".config.json"
    return older if older.exists() else Path(host.chosen or Path.home(), ".claude.json")


def project_servers(host: Snapshot, folder: Path) -> dict[str, str]:
    """Return the servers of each .mcp.json above a folder, and the user's own for that folder."""
    folders, projects = [*reversed(folder.parents), folder], host.settings(state_file(host))
    shared = {each / ".mcp.json": host.settings(each / ".mcp.json") for each in folders}
    own = {
        each: table_at(projects, "projects", str(each)) for each in (project_root(folder), folder)
    }
    return defined_in(shared | own, "mcpServers")


def managed_files() -> list[Path]:
    """The settings that an administrator may have put on this machine."""
    system = system_folder("claude-code", "ClaudeCode")
    dropped_in = sorted(system.glob("managed-settings.d/*.json"))
    return [system / "managed-mcp.json", system / "managed-settings.json", *dropped_in]


@derived
def searches(host: Snapshot) -> bool:
    settings = host.shared(settings_file(host)).content
    chosen = at(settings, "env", SEARCH_VARIABLE) or os.environ.get(SEARCH_VARIABLE, "")
    return allows_search(str(chosen)) and SEARCH not in list_at(settings, "permissions", "deny")


@derived
def mod_obstacle(host: Snapshot) -> str:
    """Say why Claude Code would not load the mod in the current folder, if it wouldn't."""
    project = (host.cwd / ".claude" / name for name in ("settings.json", "settings.local.json"))
    files = [settings_file(host), *project, *managed_files()]
    return _switched_off_by(host, files) or skipped_by(*_SKIPPING_VARIABLES)


def _switched_off_by(host: Snapshot, files: Sequence[Path]) -> str:
    """Why these settings files keep the mod from loading, if they do. Later files win."""
    layers = {path: host.settings(path) for path in reversed(files)}
    for keys, value in _SWITCHES.items():
        path = next((p for p, content in layers.items() if at(content, *keys) is not None), None)
        if path and at(layers[path], *keys) is value:
            return f"{'.'.join(keys)} in {paths.shown(path)} keeps its extension from loading"
    return ""
