"""Codex's layers of settings, and the servers in them."""

import os
from collections.abc import Iterator
from functools import reduce
from pathlib import Path

from toolgate.core.tools.tool import Json
from toolgate.hosts.files.documents import at, table_at
from toolgate.hosts.parts.servers import defined_in
from toolgate.hosts.snapshot import Snapshot, derived
from toolgate.store.places import project_root

SERVERS = "mcp_servers"
SYSTEM = Path("/etc/codex")


def config_file(host: Snapshot) -> Path:
    return host.folder / "config.toml"


def users_config(host: Snapshot) -> Json:
    """Return config.toml as it would be without toolgate."""
    return host.shared(config_file(host)).own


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
    """The files of the project around a folder, outermost first, if the user trusts it."""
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
    """Each enabled plugin's key, its folder, and its servers with the user's settings for them."""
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


def _version(folder: Path) -> tuple[bool, list[str]]:
    return folder.name == "local", [part.zfill(9) for part in folder.name.split(".")]


def _main_checkout(root: Path) -> Path:
    """The repository that a worktree belongs to, whose trust Codex extends to the worktree."""
    link = root / ".git"
    target = (
        link.read_text(errors="replace").removeprefix("gitdir:").strip() if link.is_file() else ""
    )
    return Path(os.path.normpath(root / target.partition("/.git/worktrees/")[0]))
