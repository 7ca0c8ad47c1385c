"""Claude Code. A mod gates all of its tools, and its deny list holds if the mod is skipped."""

import os

from toolgate.core.rules.policy import SENT, Policy
from toolgate.hosts.claude import denials
from toolgate.hosts.claude.config import (
    mod_obstacle,
    project_servers,
    searches,
    settings_file,
    state_file,
)
from toolgate.hosts.claude.servers import ClaudeServers
from toolgate.hosts.claude.table import TABLE
from toolgate.hosts.files.shared import RecordedJson, SharedFile
from toolgate.hosts.parts.extension import EXTENSION, copy_for_one_run
from toolgate.hosts.parts.gateway import GATEWAY
from toolgate.hosts.parts.settings import switched_off
from toolgate.hosts.parts.spelling import spell_for_claude
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Extension, HostSpec, Launch, PolicyIn, later

_WORKFLOW_GUIDE_TOKENS = 3_900
_PLUGINS = "CLAUDE_CODE_PLUGIN_DIRS"
_SKIPS_MODS = {"--safe-mode", "--bare", "--setting-sources", "--settings"}
_ENTRIES = {
    "hooks/hooks.json": '{"modules": ["../claude/extension/register.js"]}\n',
    ".claude-plugin/plugin.json": (
        '{"name": "toolgate", "version": "1.0.0",'
        ' "description": "Switches tools on, off or to load on demand, as toolgate\'s rules say"}\n'
    ),
}


def _surcharge(policy: Policy) -> int:
    """Without Skill, Workflow's description holds the guide that a skill would have loaded."""
    both = all(not policy.tools[name].idle for name in ("Skill", "Workflow"))
    grows = both and policy.state("Skill") == "off" and policy.state("Workflow") in SENT
    return _WORKFLOW_GUIDE_TOKENS if grows else 0


def _launch(host: Snapshot, arguments: list[str], policy_in: PolicyIn) -> Launch:
    """Start Claude Code with the mod. If that may not load, deny the tools that are off by name."""
    variables = {}
    if mod_obstacle(host) or _SKIPS_MODS & {word.partition("=")[0] for word in arguments}:
        off = switched_off(policy_in(host.cwd))
        if names := [name for tool in off for name in tool.called or (tool.name,)]:
            arguments = [f"--disallowedTools={','.join(names)}", *arguments]
    if not mod_obstacle(host) and (folder := copy_for_one_run(host)):
        listed = [*os.environ.get(_PLUGINS, "").split(os.pathsep), str(folder)]
        variables[_PLUGINS] = os.pathsep.join(dict.fromkeys(filter(None, listed)))
    return Launch(arguments, variables)


SPEC = HostSpec(
    name="claude",
    title="Claude Code",
    variable="CLAUDE_CONFIG_DIR",
    default=".claude",
    own_folder="skills/toolgate",  # it loads a mod from there with no setting or prompt
    table=lambda host: TABLE,
    parts=(EXTENSION, denials.DENIALS, GATEWAY),
    shared=lambda host: {settings_file(host): RecordedJson, state_file(host): SharedFile},
    spell=spell_for_claude,
    project_servers=project_servers,
    servers=ClaudeServers(later("claude.permissions:ClaudePermissions")),
    extension=Extension("claude", _ENTRIES, later("claude.bridge:ClaudeFilter"), mod_obstacle),
    trial=later("claude.trial:ClaudeTrial"),
    transcripts=later("claude.transcripts:ClaudeTranscripts"),
    launch=_launch,
    places=lambda host: [state_file(host), host.folder],
    standing=denials.standing,
    searches=searches,
    surcharge=_surcharge,
    overrules=denials.overrules,
)
