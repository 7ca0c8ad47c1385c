"""Codex, which its settings and a hook gate.

Its own models search for servers' tools. With any other model, the gateway borrows its servers.
"""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from toolgate.core.rules import defaults
from toolgate.core.rules.policy import State
from toolgate.core.tools.tool import Tool
from toolgate.hosts.codex import switches
from toolgate.hosts.codex.config import SERVERS, config_file, general_config, project_servers
from toolgate.hosts.codex.hook import EARLIER_SCRIPT, HOOK, HooksFile, keep_trust
from toolgate.hosts.codex.prompt import PROMPT
from toolgate.hosts.codex.servers import CodexServers
from toolgate.hosts.codex.table import (
    RESOURCE_TOOLS,
    family,
    goes_with,
    left_out,
    setup,
    table_of,
)
from toolgate.hosts.files.documents import table_at
from toolgate.hosts.files.shared import CommentedToml
from toolgate.hosts.parts.gateway import GATEWAY
from toolgate.hosts.parts.servers import is_disabled
from toolgate.hosts.parts.settings import built_in, cannot_defer
from toolgate.hosts.parts.spelling import spell_for_codex
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import HostSpec, lazy

_RUNNER_TOKENS = 105  # of gate_read and gate_call, which come with the gateway's loader
_DIALECT_TOKENS = 20  # of the `$schema` that Codex strips from a server's tool


def _tools(host: Snapshot, reported: list[Tool]) -> list[Tool]:
    """Return all tools. A listed tool replaces the same one that the hook knew only by name."""
    searches, own = family(host) != "plain", general_config(host)
    guessed = any(tool.unlisted for tool in reported)
    listed = {n for t in reported if guessed and t.server and not t.unlisted for n in _names(t)}
    served = [
        replace(tool, deferred=True) if searches else tool
        for tool in reported
        if tool.server and not (tool.unlisted and listed.intersection(tool.called))
    ]
    idle = dict.fromkeys(left_out(own), True)
    if family(host) != "code":
        entries = table_at(own, SERVERS)
        running = any(not is_disabled(table_at(entries, name)) for name in entries)
        running = running or GATEWAY in host.installed or any(not t.folders for t in served)
        idle |= dict.fromkeys(RESOURCE_TOOLS, not running)
    tools = built_in(host, reported, setup(host))
    return [*(replace(tool, idle=idle.get(tool.name, tool.idle)) for tool in tools), *served]


def _names(tool: Tool) -> Iterator[str]:
    return spell_for_codex(tool.server, tool.remote_name)


def _weigher(host: Snapshot) -> Callable[[Tool], int]:
    sends_all = family(host) == "plain"

    def weigh(tool: Tool) -> int:
        tokens = tool.tokens or 0
        if tool.server and sends_all:
            return tokens - _DIALECT_TOKENS if "$schema" in (tool.parameters or {}) else tokens
        if tool.name in defaults.LOADERS:
            return tokens + _RUNNER_TOKENS
        return 0 if tool.server or tool.deferred else tokens

    return weigh


def _why_impossible(tool: Tool, state: State) -> str:
    if state == "off" and tool.name == "web_search":
        return (
            "its provider runs the search, which only a setting can stop, and none does so here."
            " Start it with `toolgate run codex`"
        )
    if state == "off" and tool.kind == "skill":
        return (
            "only its settings can take a skill away, and they are the same in every folder and"
            " profile. Start it with `toolgate run codex`"
        )
    return cannot_defer(tool, state)


SPEC = HostSpec(
    name="codex",
    title="Codex",
    variable="CODEX_HOME",
    default=".codex",
    own_folder="toolgate",
    table=table_of,
    parts=(HOOK, GATEWAY, switches.SETTINGS),
    shared=lambda host: {host.folder / "hooks.json": HooksFile, config_file(host): CommentedToml},
    files_outside={EARLIER_SCRIPT: (b"# Written by `toolgate connect codex`",)},
    spell=spell_for_codex,
    project_servers=project_servers,
    servers=CodexServers(lazy("codex.permissions:CodexPermissions")),
    calls=lazy("codex.calls:CodexCalls"),
    trial=lazy("codex.trial:CodexTrial"),
    prompt=PROMPT,
    transcripts=lazy("codex.transcripts:CodexTranscripts"),
    launch=lazy("codex.run:launch"),
    tools=_tools,
    weigher=_weigher,
    why_impossible=_why_impossible,
    unguarded=("web_search",),
    own_rule_against=switches.own_rule_against,
    remarks=switches.remarks,
    problems=switches.overriding_files,
    follow_up=keep_trust,
    goes_with=goes_with,
)
