"""toolgate's extension of Gemini CLI: the hook, and a list of tools to exclude.

Gemini CLI loads an extension's folder without any setting, so settings.json changes only for
skills and subagents.
"""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from zlib import crc32

from toolgate.core.cost import Effect
from toolgate.core.rules.policy import Policy
from toolgate.core.tools.tool import Tool
from toolgate.hosts.files.documents import list_at
from toolgate.hosts.files.entries import Entry
from toolgate.hosts.gemini.config import (
    EXTENSION,
    MANIFEST,
    enablement_file,
    settings_file,
    settings_here,
    spelled,
)
from toolgate.hosts.gemini.enablement import server_key, server_switches, stopped_servers
from toolgate.hosts.gemini.lists import SHOW, list_effects, list_switches
from toolgate.hosts.gemini.table import CLASSES
from toolgate.hosts.launcher import SCRIPT
from toolgate.hosts.parts.gateway import borrowed
from toolgate.hosts.parts.script import hard_floor, has_script, python_fault, script
from toolgate.hosts.parts.settings import content_under, kept_off, switch
from toolgate.hosts.programs import installed_version, too_old
from toolgate.hosts.snapshot import Snapshot, derived
from toolgate.hosts.spec import Part, Wanted

EXCLUDED = "excludeTools"
_OLDEST = "0.39"  # earlier versions have other names for the tools
_HOOKS = "hooks/hooks.json"
# A session that is running when `disconnect` removes the script must not have its calls blocked.
_SCRIPT = f'"${{extensionPath}}/{SCRIPT}"'
_COMMAND = f"[ ! -f {_SCRIPT} ] || exec /bin/sh {_SCRIPT} hook"
# Gemini CLI runs a call whose hook has timed out. So it gets the longest time that it can count.
_MILLISECONDS = 2**31 - 1
# It sets the first for a hook, and the second for a server.
_SIGNS = "GEMINI_SESSION_ID", "GEMINI_CLI"


def manifest_file(host: Snapshot) -> Path:
    return host.own_folder / MANIFEST


def called(tool: Tool) -> str:
    return spelled(tool.server, tool.remote_name) if tool.server else tool.name


def exclusions(tool: Tool) -> dict[str, str]:
    """Return the `excludeTools` entries for a tool, each under the name of a variable.

    Setting that variable cancels the entry for one process, which `toolgate run` makes use of.
    """
    names = (called(tool),) if tool.server else CLASSES.get(tool.name, (tool.name,))
    variables = {f"{SHOW}{crc32(name.encode()):08X}": name for name in names}
    return {variable: f"${{{variable}:-{name}}}" for variable, name in variables.items()}


@derived
def is_blocked(host: Snapshot) -> str:
    version = installed_version(host, "@google/gemini-cli")
    return too_old(version, _OLDEST) or settings_here(host).blocks_extension(EXTENSION)


def _wanted_hook(host: Snapshot, policy: Policy) -> Wanted:
    handler = {"name": EXTENSION, "type": "command", "command": _COMMAND, "timeout": _MILLISECONDS}
    hooks = json.dumps({"hooks": {"BeforeTool": [{"hooks": [handler]}]}}, indent=2) + "\n"
    files = {
        host.own_folder / SCRIPT: script(host, hard_floor(host), sandbox="SANDBOX", signs=_SIGNS),
        host.own_folder / _HOOKS: hooks.encode(),
    }
    basics = {"name": EXTENSION, "version": "1.0.0"}.items()
    return Wanted(files, {manifest_file(host): [Entry((k,), v, role="hook") for k, v in basics]})


def _has_manifest(host: Snapshot) -> bool:
    return has_script(host) and host.shared(manifest_file(host)).content.get("name") == EXTENSION


def _hook_fault(host: Snapshot) -> str:
    settings = settings_here(host)
    if fault := python_fault(host):
        return fault
    if settings.value("hooksConfig", "enabled") is False:
        return "hooksConfig.enabled is off in its settings"
    if EXTENSION in settings.joined("hooksConfig", "disabled"):
        return "hooksConfig.disabled in its settings names toolgate's hook"
    if settings.is_sandboxed():
        return "it runs in a sandbox, where the hook may not reach toolgate"
    return is_blocked(host)


def _excluding(host: Snapshot, policy: Policy) -> list[Entry]:
    return [
        switch(policy, [tool.name], (EXCLUDED,), entry, listed=True)
        for tool in kept_off(host, policy)
        if tool.hosts
        for entry in exclusions(tool).values()
    ]


def _wanted_settings(host: Snapshot, policy: Policy) -> Wanted:
    excluded, stopped = _excluding(host, policy), server_switches(host, policy)
    entries = {manifest_file(host): excluded, enablement_file(host): stopped}
    return Wanted(entries=entries | {settings_file(host): list_switches(host, policy)})


def _effects(host: Snapshot, policy: Policy) -> Callable[[Tool], Effect]:
    content = content_under(host, manifest_file(host), policy, _excluding)
    entries = set(map(str, list_at(content, EXCLUDED)))
    drops: Effect = Effect.ALL | Effect.DROPS
    stopped, borrowed_here = stopped_servers(host, policy), set(borrowed(host))
    # Only a server that some entry names can have a tool excluded, and most have none.
    names = " ".join(entries)
    may_have = cache(lambda server: spelled(server, "")[:30] in names)

    on_entries = cache(lambda: list_effects(host, policy))

    def effect(tool: Tool) -> Effect:
        if not tool.is_tool:
            return on_entries()(tool)
        if tool.hosts and tool.server and server_key(tool.server) in stopped:
            return drops
        # A borrowed server's tool has another name behind the gateway.
        if tool.server in borrowed_here and not tool.folders:
            return Effect.NONE
        if not tool.hosts or (tool.server and not may_have(tool.server)):
            return Effect.NONE
        return drops if entries.issuperset(exclusions(tool).values()) else Effect.NONE

    return effect


HOOK = Part(
    "a hook",
    _wanted_hook,
    installed=lambda host: _has_manifest(host) and host.has(host.own_folder / _HOOKS),
    effects=lambda host, policy: lambda tool: Effect.REFUSES,
    fault=_hook_fault,
    is_guard=True,
)
EXCLUSIONS = Part(
    "its settings",
    wants=_wanted_settings,
    installed=_has_manifest,
    effects=_effects,
    fault=is_blocked,
)
