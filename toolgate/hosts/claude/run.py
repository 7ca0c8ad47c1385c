"""How `toolgate run` starts Claude Code: with the mod, or with flags where that may not load."""

import json
import os
import re

from toolgate.core.tools.tool import Json
from toolgate.hosts.claude.config import mod_obstacle, setting, state_file
from toolgate.hosts.claude.denials import DENY, switches
from toolgate.hosts.claude.managed import managed_switch
from toolgate.hosts.claude.trial import ClaudeTrial
from toolgate.hosts.files.documents import table_at
from toolgate.hosts.parts.extension import EXTENSION, copy_for_one_run
from toolgate.hosts.parts.run import know_servers
from toolgate.hosts.parts.settings import is_server_off, switched_off
from toolgate.hosts.plans import Step
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Launch, PolicyIn

_PLUGINS = "CLAUDE_CODE_PLUGIN_DIRS"
_PROFILE = "TOOLGATE_PROFILE"
_SKIPS_MODS = {"--safe-mode", "--bare", "--restricted", "--setting-sources", "--settings"}


def launch(host: Snapshot, arguments: list[str], policy_in: PolicyIn) -> Launch:
    options = {word.partition("=")[0] for word in arguments}
    # Under that policy, Claude Code would refuse to start with a copy of the mod.
    is_copy_barred = not EXTENSION.installed(host) and managed_switch(host, "disableSideloadFlags")
    is_mod_out = bool(mod_obstacle(host) or is_copy_barred)
    flags, settings, variables, steps = [], Json(), {}, list[Step]()

    if is_mod_out or options & _SKIPS_MODS:
        servers = _configured_servers(host)
        policy, steps = know_servers(
            host.record, host.cwd, [servers], lambda: ClaudeTrial(host).servers(), policy_in
        )
        if held := [name for name in servers if is_server_off(policy, name)]:
            names = (name for name in held if re.fullmatch(r"[\w-]+", name, re.ASCII))
            settings["deniedMcpServers"] = [{"serverName": name} for name in names]
        entries = switches(policy, switched_off(policy))
        # This flag holds even where a policy makes Claude Code ignore the deny lists of settings.
        if denied := [entry.value for entry in entries if entry.keys == DENY]:
            flags.append(f"--disallowedTools={','.join(denied)}")
        variables = {entry.keys[-1]: entry.value for entry in entries if entry.keys != DENY}
    if not is_mod_out and (folder := copy_for_one_run(host)):
        listed = [*os.environ.get(_PLUGINS, "").split(os.pathsep), str(folder)]
        variables[_PLUGINS] = os.pathsep.join(dict.fromkeys(filter(None, listed)))

    # The `env` of other settings would outrank these variables.
    chosen = variables | {name: os.environ[name] for name in [_PROFILE] if name in os.environ}
    if env := {name: chosen[name] for name in chosen if setting(host, "env", name) is not None}:
        settings["env"] = env
    if settings and "--settings" not in options:  # Claude Code takes only one
        flags.append(f"--settings={json.dumps(settings)}")
    return Launch([*flags, *arguments], variables, steps=steps)


def _configured_servers(host: Snapshot) -> Json:
    """Return the entries of the user's servers and of this folder's."""
    state = host.settings(state_file(host))
    here = table_at(state, "projects", str(host.cwd))
    files = state, host.settings(host.cwd / ".mcp.json"), here
    return {name: entry for each in files for name, entry in table_at(each, "mcpServers").items()}
