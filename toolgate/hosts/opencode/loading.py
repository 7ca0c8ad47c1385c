"""Whether opencode will load the plugin, and how `toolgate run` makes it do so."""

import json
import os
from pathlib import Path

from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Json
from toolgate.hosts.files.documents import Document, list_at, read_text
from toolgate.hosts.opencode.servers import project_settings, user_files, variable
from toolgate.hosts.opencode.version import ask_is_version_2, is_version_2
from toolgate.hosts.parts.extension import copy_for_one_run, skipped_by
from toolgate.hosts.snapshot import Snapshot, derived
from toolgate.hosts.spec import Launch, PolicyIn
from toolgate.store import paths

_ID = "toolgate"


@derived
def obstacle(host: Snapshot) -> str:
    """Say why the host would not load the plugin in this folder and shell, if it would not."""
    if not is_version_2(host):
        return skipped_by(variable(host, "PURE"))
    return _outdated(host) or _moved(host) or _removed(host)


def launch(host: Snapshot, arguments: list[str], policy_in: PolicyIn) -> Launch:
    if ask_is_version_2(host, os.environ):
        return _launch_version_2(host, arguments)
    if {"--pure", "--pure=true"} & set(arguments) or skipped_by(variable(host, "PURE")):
        raise ToolgateError(
            f"With --pure or {variable(host, 'PURE')}, {host.title} loads no plugin, so nothing"
            " would be gated."
        )
    if folder := copy_for_one_run(host):
        return Launch(arguments, _adding(host, "plugin", folder.with_name("toolgate.js").as_uri()))
    return Launch(arguments)


def _launch_version_2(host: Snapshot, arguments: list[str]) -> Launch:
    # The background service ignores a terminal's settings, so they need a server of their own.
    folder = copy_for_one_run(host)
    if folder is None and (why := _outdated(host)):
        raise ToolgateError(f"Run `toolgate connect {host.name}` first: {why}.")
    if folder is None and _moved(host):
        folder = host.own_folder
    if folder is None and not _removed(host):
        return Launch(arguments)
    if any(word.partition("=")[0] == "--server" for word in arguments):
        raise ToolgateError("toolgate can't add its plugin to the server that --server names.")
    plugin = (folder / "opencode/extension").as_uri() if folder else _ID
    private = [] if "--standalone" in arguments else ["--standalone"]
    return Launch([*private, *arguments], _adding(host, "plugins", plugin))


def _adding(host: Snapshot, key: str, plugin: str) -> dict[str, str]:
    """Return the variable that adds a plugin, with the settings that the user passes in it."""
    given = _passed_settings(host)
    plugins = [*(each for each in list_at(given, key) if each != plugin), plugin]
    return {variable(host, "CONFIG_CONTENT"): json.dumps(given | {key: plugins})}


def _passed_settings(host: Snapshot) -> Json:
    name = variable(host, "CONFIG_CONTENT")
    return Document(Path(name), os.environb.get(name.encode()) or None).content


def _outdated(host: Snapshot) -> str:
    entry = read_text(host.own_folder.with_name("toolgate.js"))
    return (
        ""
        if not entry or "setup" in entry
        else "its plugin is from a release of toolgate that opencode 2 skips"
    )


def _moved(host: Snapshot) -> str:
    """opencode 1 reads this folder beside the usual one, and opencode 2 in its place."""
    name = variable(host, "CONFIG_DIR")
    if os.path.realpath(os.environ.get(name) or host.folder) == os.path.realpath(host.folder):
        return ""
    return f"{name} in this shell keeps its plugin from loading; `toolgate run opencode` loads it"


def _removed(host: Snapshot) -> str:
    """Name the settings whose list of plugins takes toolgate's out. The last entry decides."""
    found = {path: host.settings(path) for path in user_files(host)} | project_settings(
        host, host.cwd
    )
    layers = {paths.shown(path): content for path, content in found.items()}
    try:
        layers[variable(host, "CONFIG_CONTENT")] = _passed_settings(host)
    except ToolgateError:
        return ""  # opencode does not start
    where = ""
    for source, content in layers.items():
        for entry in (*list_at(content, "plugin"), *list_at(content, "plugins")):
            if entry in (_ID, "*", f"-{_ID}", "-*"):
                where = source if entry.startswith("-") else ""
    return where and f"{where} switches its plugin off; `toolgate run opencode` loads it"
