"""`toolgate run claude`."""

import os
from pathlib import Path

from toolgate.hosts.claude.install import Mod
from toolgate.hosts.settings.standing import switched_off
from toolgate.hosts.spec import Launch, PolicyIn

_PLUGINS = "CLAUDE_CODE_PLUGIN_DIRS"
_SKIPS_MODS = {"--safe-mode", "--bare", "--setting-sources", "--settings"}


def launch(arguments: list[str], policy_in: PolicyIn) -> Launch:
    """Start Claude Code with the mod. If that may not load, deny the tools that are off by name."""
    mod, variables = Mod(), {}
    if mod.switched_off or _SKIPS_MODS & {word.partition("=")[0] for word in arguments}:
        policy = policy_in(Path.cwd())
        off = (policy.tools[name] for name in sorted(switched_off(policy)))
        if names := [name for tool in off for name in tool.called or (tool.name,)]:
            arguments = [f"--disallowedTools={','.join(names)}", *arguments]
    if not mod.switched_off and (folder := mod.for_one_run()):
        listed = [*os.environ.get(_PLUGINS, "").split(os.pathsep), str(folder)]
        variables[_PLUGINS] = os.pathsep.join(dict.fromkeys(filter(None, listed)))
    return Launch(arguments, variables)
