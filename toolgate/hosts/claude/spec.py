"""Claude Code. A mod gates all of its tools, and its deny list holds if the mod is skipped."""

from msgspec.structs import replace

from toolgate.core.rules.policy import SENT, Policy
from toolgate.core.tools.built_in import tools_in_host
from toolgate.core.tools.tool import Tool
from toolgate.hosts.claude import denials
from toolgate.hosts.claude.config import (
    mod_obstacle,
    project_servers,
    searches,
    settings_file,
    state_file,
)
from toolgate.hosts.claude.prompt import PROMPT
from toolgate.hosts.claude.servers import ClaudeServers
from toolgate.hosts.claude.table import TABLE
from toolgate.hosts.files.shared import RecordedJson, SharedFile
from toolgate.hosts.parts.extension import EXTENSION
from toolgate.hosts.parts.gateway import GATEWAY
from toolgate.hosts.parts.spelling import spell_for_claude
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Extension, HostSpec, lazy

_WORKFLOW_GUIDE_TOKENS = 3_900
_RESOURCE_TOOLS = ("ListMcpResourcesTool", "ReadMcpResourceTool", "ReadMcpResourceDirTool")
_FORKS = (
    "Without toolgate's extension, a skill of Claude Code with `context: fork` still starts a"
    " subagent. `toolgate off skill` stops that."
)
_NO_LOADER = (
    "Claude Code has no tool search here, and its deny list holds toolgate's loader. So it sends"
    " the tools on demand in full, which these figures leave out."
)
_ENTRIES = {
    "hooks/hooks.json": '{"modules": ["../claude/extension/register.js"]}\n',
    ".claude-plugin/plugin.json": (
        '{"name": "toolgate", "version": "1.0.0",'
        ' "description": "Switches tools on, off or to load on demand, as toolgate\'s rules say"}\n'
    ),
}


def _tools(host: Snapshot, reported: list[Tool]) -> list[Tool]:
    """Claude Code offers its tools for resources once the mod has added its loader."""
    tools = tools_in_host(host.table, reported)
    if EXTENSION not in host.working:
        return tools
    return [replace(t, idle=False) if t.name in _RESOURCE_TOOLS else t for t in tools]


def _surcharge(policy: Policy) -> int:
    """Without Skill, Workflow's description holds the guide that a skill would have loaded."""
    both = all(not policy.tools[name].idle for name in ("Skill", "Workflow"))
    grows = both and policy.state("Skill") == "off" and policy.state("Workflow") in SENT
    return _WORKFLOW_GUIDE_TOKENS if grows else 0


def _remarks(host: Snapshot, policy: Policy) -> list[str]:
    if EXTENSION not in host.working:
        forks = policy.state("Agent") == "off" and policy.state("Skill") != "off"
        return [_FORKS] if forks else []
    if searches(host) or not denials.denies_loader(host):
        return []
    return [_NO_LOADER] if any(v.state == "demand" for v in policy.verdicts.values()) else []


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
    servers=ClaudeServers(lazy("claude.permissions:ClaudePermissions")),
    extension=Extension("claude", _ENTRIES, lazy("claude.bridge:ClaudeFilter"), mod_obstacle),
    trial=lazy("claude.trial:ClaudeTrial"),
    prompt=PROMPT,
    transcripts=lazy("claude.transcripts:ClaudeTranscripts"),
    launch=lazy("claude.run:launch"),
    can_run_lift=False,
    signs_of_use=lambda host: [state_file(host), host.folder],
    settings_rules=denials.settings_rules,
    searches=searches,
    remarks=_remarks,
    surcharge=_surcharge,
    tools=_tools,
    own_rule_against=denials.own_rule_against,
)
