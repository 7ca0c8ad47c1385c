"""The keys of settings.json with which Gemini CLI leaves out skills and subagents.

Each value is a variable with a default, so that `toolgate run` can cancel it for one process.
"""

import re
from collections.abc import Callable
from zlib import crc32

from toolgate.core.cost import Effect
from toolgate.core.rules.policy import Policy
from toolgate.core.tools.skills import without_kind
from toolgate.core.tools.tool import Tool
from toolgate.hosts.files.documents import at, list_at
from toolgate.hosts.files.entries import Entry
from toolgate.hosts.gemini.config import settings_file, settings_here
from toolgate.hosts.gemini.prompt import SKILLS
from toolgate.hosts.parts.settings import content_under, kept_off, switch
from toolgate.hosts.snapshot import Snapshot

SHOW = "TOOLGATE_SHOW_"
_DISABLED, _ALL_SKILLS = ("skills", "disabled"), ("skills", "enabled")
_UNSAFE = re.compile(r"[${},]")  # in a variable's default, or in a marker


def list_switches(host: Snapshot, policy: Policy) -> list[Entry]:
    skills, agents = (
        [each.name for each in kept_off(host, policy, kind) if not _UNSAFE.search(each.name)]
        for kind in ("skill", "agent")
    )
    entries = [switch(policy, [n], _DISABLED, _value(n, without_kind(n)), True) for n in skills]
    wanted = {name: _agent_keys(name) for name in agents}
    # Without its tool the list of skills would stay, though that of subagents goes.
    if any(tool.name == SKILLS.tool for tool in kept_off(host, policy)):
        wanted[SKILLS.tool] = _ALL_SKILLS
    own = host.shared(settings_file(host)).own
    return entries + [
        switch(policy, [name], keys, _value(name, "false"))
        for name, keys in wanted.items()
        if at(own, *keys) is not False
    ]


def list_effects(host: Snapshot, policy: Policy) -> Callable[[Tool], Effect]:
    content = content_under(host, settings_file(host), policy, list_switches)
    disabled, project = set(map(str, list_at(content, *_DISABLED))), settings_here(host).project

    def effect(entry: Tool) -> Effect:
        if entry.kind == "skill":
            is_gone = disabled and _value(entry.name, without_kind(entry.name)) in disabled
        else:
            keys = _agent_keys(entry.name)
            is_gone = at(content, *keys) == _value(entry.name, "false") and not at(project, *keys)
        return Effect.ALL | Effect.DROPS if is_gone else Effect.NONE

    return effect


def cancelling(host: Snapshot, policy: Policy) -> dict[str, str]:
    """Return the variables that bring back what the settings keep off and these rules don't."""
    return {
        _variable(name): "-" if entry.listed else "true"
        for entry in host.shared(settings_file(host)).held
        for name in entry.tools
        if name in policy.tools and policy.state(name) != "off"
    }


def _agent_keys(name: str) -> tuple[str, ...]:
    return "agents", "overrides", without_kind(name), "enabled"


def _variable(name: str) -> str:
    return f"{SHOW}{crc32(f'list {name}'.encode()):08X}"


def _value(name: str, default: str) -> str:
    return f"${{{_variable(name)}:-{default}}}"
