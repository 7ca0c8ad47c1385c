"""Claude Code's `skillOverrides`, which put a skill on demand where the mod can't edit the list."""

from collections.abc import Callable

from toolgate.core.cost import Effect
from toolgate.core.rules.policy import SENT, Policy
from toolgate.core.tools.skills import without_kind
from toolgate.core.tools.tool import Tool
from toolgate.hosts.claude.config import settings_file
from toolgate.hosts.claude.prompt import obstacle
from toolgate.hosts.files.documents import table_at
from toolgate.hosts.files.entries import Entry
from toolgate.hosts.parts.settings import content_under, switch
from toolgate.hosts.snapshot import Snapshot

_KEY, _NAME_ONLY = "skillOverrides", "name-only"


def overrides(host: Snapshot, policy: Policy) -> list[Entry]:
    """Return the settings that list skills by name alone. They still run, in any profile."""
    if not (policy.inventory.skills_and_agents and obstacle(host)):
        return []
    own = table_at(host.shared(settings_file(host)).own, _KEY)
    skills = (n for n in policy.inventory.skills_and_agents if policy.tools[n].kind == "skill")
    names = {name: without_kind(name) for name in skills if policy.state(name) not in SENT}
    # The setting has no effect on a plugin's skill, and a marker can't hold a comma.
    return [
        switch(policy, [name], (_KEY, listed), _NAME_ONLY)
        for name, listed in names.items()
        if listed not in own and not {":", ","} & set(listed)
    ]


def override_effects(host: Snapshot, policy: Policy) -> Callable[[Tool], Effect]:
    if not obstacle(host):
        return lambda entry: Effect.NONE
    held = table_at(content_under(host, settings_file(host), policy, overrides), _KEY)

    def effect(entry: Tool) -> Effect:
        is_brief = entry.kind == "skill" and held.get(without_kind(entry.name)) == _NAME_ONLY
        return Effect.DEFERS if is_brief else Effect.NONE

    return effect
