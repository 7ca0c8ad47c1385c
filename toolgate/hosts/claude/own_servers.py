"""The MCP servers that Claude Code runs for the user: their own, their plugins' and a project's."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from toolgate.core.tools.naming import safe_spelling
from toolgate.core.tools.tool import Json
from toolgate.hosts.claude.install import claude_folder, settings_file
from toolgate.hosts.claude.server_rules import ClaudeRules
from toolgate.hosts.claude.servers import ClaudeServers
from toolgate.hosts.files.documents import settings_in
from toolgate.hosts.files.values import at, list_at, table_at
from toolgate.hosts.parts.listing import OwnServer
from toolgate.hosts.parts.servers import is_disabled
from toolgate.hosts.takeover import launcher
from toolgate.hosts.takeover.entries import Stays, supplied
from toolgate.store.places import project_root

_KEY = ClaudeServers.key


def prefix(label: str) -> str:
    return f"mcp__{safe_spelling(label)}__"


def own_servers(folder: Path) -> list[OwnServer]:
    host, settings = ClaudeServers(), settings_in(settings_file())
    state = settings_in(host.file())
    rules = ClaudeRules(host, state, host.file())
    if rules.obstacle():
        return []
    projects = table_at(state, "projects")
    project = table_at(projects, str(folder)) or table_at(projects, str(project_root(folder)))
    variables, found = host.supplies(), []

    def add(entries: Json, plugin: str = "", root: Path | None = None, here: bool = False) -> None:
        own = {"CLAUDE_PLUGIN_ROOT": str(root)} if root else {}
        for name, entry in entries.items():
            # A headersHelper is a key helper of the user's, which toolgate never runs.
            if not isinstance(entry, dict) or "headersHelper" in entry or is_disabled(entry):
                continue
            label = f"plugin:{plugin}:{name}" if plugin else name
            if launcher.runs_gateway(entry) or label in list_at(project, "disabledMcpServers"):
                continue
            with suppress(Stays):  # its tools become known when a session meets them
                rules.check_allowed(label)
                server = supplied(host.read(entry), variables | own)
                found.append(
                    OwnServer(name, server, safe_spelling(label), prefix(label), plugin, here)
                )

    add(table_at(state, _KEY))
    for plugin, root in _plugins(settings):
        add(_plugin_servers(root), plugin, root)
    add(_approved(folder, project, settings) | table_at(project, _KEY), here=True)
    return found


def _approved(folder: Path, project: Json, settings: Json) -> Json:
    """A repository can ship an approval of its own, which counts only once the user trusts it."""
    layers = [project, settings]
    if project.get("hasTrustDialogAccepted") is True:
        layers.append(settings_in(folder / ".claude/settings.local.json"))
    everything = any(layer.get("enableAllProjectMcpServers") is True for layer in layers)
    allowed = [name for layer in layers for name in list_at(layer, "enabledMcpjsonServers")]
    refused = [name for layer in layers for name in list_at(layer, "disabledMcpjsonServers")]
    entries = table_at(settings_in(folder / ".mcp.json"), _KEY) if project else {}
    return {n: e for n, e in entries.items() if (everything or n in allowed) and n not in refused}


def _plugins(settings: Json) -> Iterator[tuple[str, Path]]:
    enabled = table_at(settings, "enabledPlugins")
    installed = table_at(settings_in(claude_folder() / "plugins/installed_plugins.json"), "plugins")
    for key in installed:
        for install in list_at(installed, key):
            if enabled.get(key) is True and at(install, "scope") == "user":
                yield key.partition("@")[0], Path(str(at(install, "installPath")))
    for manifest in sorted(claude_folder().glob("skills/*/.claude-plugin/plugin.json")):
        name = str(settings_in(manifest).get("name"))
        if enabled.get(f"{name}@skills-dir") is not False:
            yield name, manifest.parents[1]


def _plugin_servers(root: Path) -> Json:
    """A plugin gives them in .mcp.json, in its manifest, or in files that its manifest names."""
    entries: Json = {}
    for given in (".mcp.json", *list_at(settings_in(root / ".claude-plugin/plugin.json"), _KEY)):
        content = settings_in(root / given) if isinstance(given, str) else table_at(given)
        entries |= table_at(content, _KEY) or content
    return entries
