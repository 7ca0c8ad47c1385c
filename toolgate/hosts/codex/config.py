"""Codex's layers of settings, and the servers in them."""

import os
import sys
import tomllib
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from pathlib import Path

from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Json
from toolgate.hosts.files.documents import at, table_at
from toolgate.hosts.parts.servers import defined_in
from toolgate.hosts.programs import installed_version, too_old
from toolgate.hosts.snapshot import Snapshot, derived
from toolgate.store.places import project_root

SERVERS = "mcp_servers"
SYSTEM = Path("/etc/codex")
MACOS_POLICIES = Path("/Library/Managed Preferences")
_PLIST = "com.openai.codex.plist"


def config_file(host: Snapshot) -> Path:
    return host.folder / "config.toml"


def users_config(host: Snapshot) -> Json:
    """Return config.toml as it would be without toolgate."""
    return host.shared(config_file(host)).own


@derived
def version_fault(host: Snapshot) -> str:
    """Before this version, Codex does not start with the setting that switches subagents off."""
    return too_old(installed_version(host, "@openai/codex"), "0.145")


def system_defaults(host: Snapshot) -> Json:
    """Return the machine's settings that the user's own override."""
    return host.settings(SYSTEM / "config.toml")


@derived
def managed_layers(host: Snapshot) -> dict[Path, Json]:
    """Return an administrator's settings, which outrank all others, even the command line's."""
    layers = _managed(host, "managed_config.toml", "config_toml_base64")
    for path, required in requirements(host).items():
        if pinned := table_at(required, "features"):
            layers[path] = layered(layers.get(path, {}), {"features": pinned})
    return layers


@derived
def requirements(host: Snapshot) -> dict[Path, Json]:
    return _managed(host, "requirements.toml", "requirements_toml_base64")


def in_force(host: Snapshot, *layers: Json) -> Json:
    """Return the settings that result from these layers on this machine."""
    return layered(system_defaults(host), *layers, *managed_layers(host).values())


@derived
def general_config(host: Snapshot) -> Json:
    """Return the settings that are in force outside any project, without toolgate's."""
    return in_force(host, users_config(host))


def profile_layers(host: Snapshot) -> dict[Path, Json]:
    """Return the files of which `codex -p NAME` puts one on top of config.toml."""
    return {path: host.settings(path) for path in sorted(host.folder.glob("*.config.toml"))}


def macos_policies() -> list[Path]:
    """Return the files in which macOS may keep an administrator's preferences for Codex."""
    users = MACOS_POLICIES / Path.home().name
    return [MACOS_POLICIES / _PLIST, users / _PLIST] if sys.platform == "darwin" else []


@derived
def projects_here(host: Snapshot) -> dict[Path, Json]:
    return project_layers(host, users_config(host), host.cwd)


def project_servers(host: Snapshot, folder: Path) -> dict[str, str]:
    return defined_in(project_layers(host, users_config(host), folder), SERVERS)


def layered(*layers: Json) -> Json:
    """Merge layers of settings. Later ones win: tables are merged, and lists are replaced."""

    def merge(lower: Json, upper: Json) -> Json:
        both = (
            k for k, v in upper.items() if isinstance(v, dict) and isinstance(lower.get(k), dict)
        )
        return lower | upper | {key: merge(lower[key], upper[key]) for key in both}

    return reduce(merge, layers, {})


def project_layers(host: Snapshot, config: Json, folder: Path) -> dict[Path, Json]:
    """Return the files of the project around a folder, outermost first, if the user trusts it."""
    root = project_root(folder)
    inside = [each for each in (*reversed(folder.parents), folder) if each.is_relative_to(root)]
    layers = {}
    for each in inside:
        path = each / ".codex/config.toml"
        if path.exists() and path.resolve() != config_file(host).resolve():
            places = (each, root, _main_checkout(root))
            levels = (at(config, "projects", str(place), "trust_level") for place in places)
            if next(filter(None, levels), None) == "trusted":
                layers[path] = host.settings(path)
    return layers


def plugin_servers(host: Snapshot, config: Json) -> Iterator[tuple[str, Path, Json]]:
    """Return each enabled plugin's key, its folder, and its servers as the user has set them."""
    if at(config, "features", "plugins") is False:
        return
    for key, own in table_at(config, "plugins").items():
        name, _, marketplace = key.partition("@")
        found = (host.folder / "plugins/cache" / marketplace / name).glob("*/")
        if at(own, "enabled") is not False and (root := max(found, key=_version, default=None)):
            given = (
                host.settings(root / ".codex-plugin/plugin.json").get("mcpServers") or ".mcp.json"
            )
            content = host.settings(root / given) if isinstance(given, str) else table_at(given)
            entries = table_at(content, "mcpServers") or content
            mine = {n: each for n, each in table_at(own, SERVERS).items() if n in entries}
            yield key, root, layered(entries, mine)


def _managed(host: Snapshot, file: str, preference: str) -> dict[Path, Json]:
    layers = {SYSTEM / file: host.settings(SYSTEM / file)}
    for path in filter(host.has, macos_policies()):
        import plistlib
        from xml.parsers.expat import ExpatError

        with suppress(ToolgateError, ValueError, ExpatError):
            encoded = at(plistlib.loads(host.read(path) or b""), preference) or ""
            layers[path] = tomllib.loads(b64decode(str(encoded)).decode())
    return {path: layer for path, layer in layers.items() if layer}


def _version(folder: Path) -> tuple[bool, list[str]]:
    return folder.name == "local", [part.zfill(9) for part in folder.name.split(".")]


def _main_checkout(root: Path) -> Path:
    """Return the repository that a worktree belongs to. Codex trusts both or neither."""
    link = root / ".git"
    target = (
        link.read_text(errors="replace").removeprefix("gitdir:").strip() if link.is_file() else ""
    )
    return Path(os.path.normpath(root / target.partition("/.git/worktrees/")[0]))
