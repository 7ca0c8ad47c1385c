"""The settings that an organization gives Claude Code, and what they rule out."""

import getpass
import sys
from collections.abc import Iterator
from pathlib import Path

from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Json
from toolgate.hosts.files.documents import at, list_at, table_at
from toolgate.hosts.snapshot import Snapshot, derived
from toolgate.hosts.spec import system_folder
from toolgate.store import paths

PREFERENCES = Path("/Library/Managed Preferences")
_PLIST = "com.anthropic.claudecode.plist"
_SKILLS_FOLDER = {"source": "skills-dir"}  # where the mod is, as lists of marketplaces name it
_ALLOWLISTS = ("strictKnownMarketplaces", "allowedMarketplaces")
_GUARD = ("pluginConfigs", "cc-plugin-sec-default@builtin", "options")


def system_files() -> list[Path]:
    """Return the settings that an administrator may have put on this machine. Later ones win."""
    system = system_folder("claude-code", "ClaudeCode")
    dropped_in = sorted(system.glob("managed-settings.d/*.json"))
    found = [system / "managed-mcp.json", system / "managed-settings.json", *dropped_in]
    if sys.platform == "darwin":
        found += [PREFERENCES / _PLIST, PREFERENCES / getpass.getuser() / _PLIST]
    return found


@derived
def managed_layers(host: Snapshot) -> dict[Path, Json]:
    """Return the content of each managed file, with the copy of what the organization serves.

    Claude Code may use only the last of its sources. Which of them apply depends on the account,
    so all count here, and nothing is claimed that one of them may rule out.
    """
    files = filter(host.has, [*system_files(), host.folder / "remote-settings.json"])
    return {p: _read_plist(host, p) if p.suffix == ".plist" else host.settings(p) for p in files}


def managed_switch(host: Snapshot, *keys: str) -> str:
    """Name a managed setting with its file if it is true. Otherwise return an empty string."""
    for source in _sources(host):
        path = next((p for p in reversed(source) if at(source[p], *keys) is not None), None)
        if path and at(source[path], *keys) is True:
            return f"{keys[-1]} in {paths.shown(path)}"
    return ""


def rules_against_mod(host: Snapshot) -> Iterator[str]:
    """Name the managed settings that keep the mod from loading, each with its file."""
    for keys in (["allowManagedHooksOnly"], ["disableAllHooks"], [*_GUARD, "allowManagedModsOnly"]):
        yield from filter(None, [managed_switch(host, *keys)])
    for source in _sources(host):
        allowed = [e for each in source.values() for key in _ALLOWLISTS for e in list_at(each, key)]
        for path, layer in source.items():
            where = paths.shown(path)
            for key in _ALLOWLISTS:
                if layer.get(key) is not None and _SKILLS_FOLDER not in allowed:
                    yield f"{key} in {where}"
            if _SKILLS_FOLDER in list_at(layer, "blockedMarketplaces"):
                yield f"blockedMarketplaces in {where}"
            if layer.get("strictPluginOnlyCustomization"):  # whichever kinds it lists
                yield f"strictPluginOnlyCustomization in {where}"


def _sources(host: Snapshot) -> list[dict[Path, Json]]:
    """Group the layers. Only managed-settings.json and the files dropped in beside it merge."""
    groups: dict[Path | None, dict[Path, Json]] = {}
    for path, layer in managed_layers(host).items():
        merges = path.name == "managed-settings.json" or path.parent.name == "managed-settings.d"
        groups.setdefault(None if merges else path, {})[path] = layer
    return list(groups.values())


def _read_plist(host: Snapshot, path: Path) -> Json:
    import plistlib  # only a managed Mac needs it
    from xml.parsers.expat import ExpatError

    try:
        return table_at(plistlib.loads(host.read(path) or b""))
    except (ToolgateError, ValueError, ExpatError):
        return {}
