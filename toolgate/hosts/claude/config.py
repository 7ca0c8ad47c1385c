"""Claude Code's layers of settings, and those that keep toolgate's mod from loading."""

import os
from pathlib import Path
from typing import Any

from toolgate.core.tools.tool import Json
from toolgate.hosts.claude.managed import managed_layers, rules_against_mod
from toolgate.hosts.claude.table import SEARCH, SEARCH_VARIABLE, allows_search
from toolgate.hosts.files.documents import at, list_at, table_at
from toolgate.hosts.parts.extension import is_on, skipped_by
from toolgate.hosts.parts.servers import defined_in
from toolgate.hosts.programs import installed_version, too_old
from toolgate.hosts.snapshot import Snapshot, derived
from toolgate.store import paths
from toolgate.store.places import project_root

FIRST_WITH_MODS = "2.1.287"

_SWITCHES = {("disableAllHooks",): True, ("enabledPlugins", "toolgate@skills-dir"): False}
_SKIPPING_VARIABLES = ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")  # as --bare and --safe-mode
# Anthropic can switch all mods off from afar. With these variables, Claude Code does not listen.
_ROLLOUT = ("cachedGrowthBookFeatures", "tengu_plugin_hooks_modules")
_NO_ROLLOUTS = ("DISABLE_TELEMETRY", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC")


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


@derived
def layers(host: Snapshot) -> dict[Path, Json]:
    """Return the settings of a session in the current folder. Later ones win."""
    project = (host.cwd / ".claude" / name for name in ("settings.json", "settings.local.json"))
    return {p: host.settings(p) for p in (settings_file(host), *project)} | managed_layers(host)


def setting(host: Snapshot, *keys: str) -> Any:
    path = _deciding_file(host, *keys)
    return path and at(layers(host)[path], *keys)


def variable(host: Snapshot, name: str) -> str:
    """Return a variable as a session has it. The `env` of the settings outranks the shell."""
    given = setting(host, "env", name)
    return os.environ.get(name, "") if given is None else str(given)


@derived
def searches(host: Snapshot) -> bool:
    model = variable(host, "ANTHROPIC_MODEL") or str(setting(host, "model"))
    model = variable(host, f"ANTHROPIC_DEFAULT_{model.upper()}_MODEL") or model
    return (
        allows_search(variable(host, SEARCH_VARIABLE))
        and "claude-3" not in model.lower()
        and not is_on(variable(host, "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS"))
        and all(SEARCH not in list_at(e, "permissions", "deny") for e in layers(host).values())
    )


@derived
def mod_obstacle(host: Snapshot) -> str:
    """Say why Claude Code would not load the mod in the current folder, if it wouldn't."""
    causes = list(rules_against_mod(host))
    for keys, value in _SWITCHES.items():
        if (path := _deciding_file(host, *keys)) and setting(host, *keys) is value:
            causes.append(f"{'.'.join(keys)} in {paths.shown(path)}")
    for path, layer in layers(host).items():
        is_projects = path != settings_file(host) and path not in managed_layers(host)
        for name in () if is_projects else _SKIPPING_VARIABLES:
            if is_on(str(at(layer, "env", name))):
                causes.append(f"{name} in {paths.shown(path)}")
    if causes:
        return f"{causes[0]} keeps its extension from loading"
    version = installed_version(host, "@anthropic-ai/claude-code")
    if too_old(version, FIRST_WITH_MODS):
        return f"version {version} loads no extension, so run `claude update`"
    is_recalled = at(host.settings(state_file(host)), *_ROLLOUT) is False
    if is_recalled and not any(variable(host, name) for name in _NO_ROLLOUTS):
        return "Anthropic has switched extensions off for this account for now"
    return skipped_by(*_SKIPPING_VARIABLES)


def _deciding_file(host: Snapshot, *keys: str) -> Path | None:
    found = layers(host)
    return next((path for path in reversed(found) if at(found[path], *keys) is not None), None)
