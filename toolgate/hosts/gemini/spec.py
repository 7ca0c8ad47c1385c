"""Gemini CLI, which a list of excluded tools and a hook gate.

It has no tool search, so the gateway borrows its user's servers.
"""

from msgspec.structs import replace

from toolgate.core.rules import defaults
from toolgate.core.tools.tool import Tool
from toolgate.hosts.files.shared import RecordedJson
from toolgate.hosts.gemini.config import (
    EXTENSION,
    chosen_model,
    enablement_file,
    project_servers,
    settings_file,
)
from toolgate.hosts.gemini.enablement import Enablement
from toolgate.hosts.gemini.extension import EXCLUSIONS, HOOK, is_blocked, manifest_file
from toolgate.hosts.gemini.lists import SettingsFile
from toolgate.hosts.gemini.own_rules import own_rule_against
from toolgate.hosts.gemini.prompt import PROMPT
from toolgate.hosts.gemini.servers import ALLOW, POLICY, GeminiServers
from toolgate.hosts.gemini.table import EARLIER_TABLE, TABLE
from toolgate.hosts.parts.gateway import GATEWAY, held_gateways
from toolgate.hosts.parts.settings import built_in, cannot_defer
from toolgate.hosts.parts.spelling import spell_for_gemini
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import HostSpec, lazy

_ADDED_TOKENS = 60  # of the parameter that Gemini CLI adds to each tool of a server


def _tools(host: Snapshot, reported: list[Tool]) -> list[Tool]:
    return [*built_in(host, reported, chosen_model(host)), *(t for t in reported if t.server)]


def _weigh(tool: Tool) -> int:
    is_served = tool.server or tool.name in defaults.LOADERS
    return (tool.tokens or 0) + (_ADDED_TOKENS if is_served else 0)


def _gateway_fault(host: Snapshot) -> str:
    return GATEWAY.fault(host) or (is_blocked(host) if held_gateways(host) else "")


SPEC = HostSpec(
    name="gemini",
    title="Gemini CLI",
    variable="GEMINI_CLI_HOME",
    default="",
    below=".gemini",
    own_folder=f"extensions/{EXTENSION}",
    table=lambda host: EARLIER_TABLE if "gemini-2" in chosen_model(host) else TABLE,
    parts=(HOOK, EXCLUSIONS, replace(GATEWAY, fault=_gateway_fault)),
    shared=lambda host: {
        manifest_file(host): RecordedJson,
        enablement_file(host): Enablement,
        settings_file(host): SettingsFile,
    },
    files_outside={POLICY: (ALLOW.partition(b":")[0],)},
    spell=spell_for_gemini,
    project_servers=project_servers,
    servers=GeminiServers(lazy("gemini.permissions:GeminiPermissions")),
    calls=lazy("gemini.calls:GeminiCalls"),
    trial=lazy("gemini.trial:GeminiTrial"),
    prompt=PROMPT,
    transcripts=lazy("gemini.transcripts:GeminiTranscripts"),
    launch=lazy("gemini.run:launch"),
    signs_of_use=lambda host: [settings_file(host), host.own_folder],
    tools=_tools,
    own_rule_against=own_rule_against,
    weigher=lambda host: _weigh,
    why_impossible=cannot_defer,
    drops_parts_together=True,
)
