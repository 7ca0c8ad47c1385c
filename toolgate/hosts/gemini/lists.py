"""The keys of settings.json with which Gemini CLI leaves out skills and subagents.

Each value is a variable with a default, so that `toolgate run` can cancel it for one process.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from zlib import crc32

from toolgate.core.cost import Effect
from toolgate.core.rules.policy import Policy
from toolgate.core.tools.skills import without_kind
from toolgate.core.tools.tool import Tool
from toolgate.hosts.files.documents import Document, at, list_at
from toolgate.hosts.files.entries import Entry
from toolgate.hosts.files.shared import RecordedJson
from toolgate.hosts.gemini.config import settings_file, settings_here
from toolgate.hosts.gemini.prompt import SKILLS
from toolgate.hosts.parts.settings import content_under, kept_off, switch
from toolgate.hosts.snapshot import Snapshot, derived

SHOW = "TOOLGATE_SHOW_"
_DISABLED, _ALL_SKILLS = ("skills", "disabled"), ("skills", "enabled")
_CANCELLED = "-"  # a name that no skill has
_UNSAFE = re.compile(r"[${},]")  # in a variable's default, or in a marker


class SettingsFile(RecordedJson):
    """settings.json. When Gemini CLI changes `skills.disabled`, it fills in the variables there.

    Such a value is still toolgate's entry, and the next change writes its variable again.
    """

    def __init__(self, document: Document, servers: str, error: str = "") -> None:
        super().__init__(document, servers, error)
        saved = list_at(self.content, *_DISABLED)
        names, places = list(saved), defaultdict[str, list[int]](list)
        for place, name in enumerate(saved):
            places[str(name)].append(place)
        for value in (str(each.value) for each in self.marked if each.keys == _DISABLED):
            filled_in = places[value.partition(":-")[2].removesuffix("}")] or places[_CANCELLED]
            if filled_in and not places[value]:
                names[filled_in.pop()] = value
        if names != saved:
            self.content = self.content | {"skills": self.content["skills"] | {"disabled": names}}

    def differs_from(self, wanted: Sequence[Entry]) -> bool:
        return self.content != self.document.content or super().differs_from(wanted)


def is_disabled_by_user(host: Snapshot, skill: Tool) -> bool:
    return without_kind(skill.name) in _users_disabled(host)


@derived
def _users_disabled(host: Snapshot) -> set[str]:
    return set(map(str, list_at(host.shared(settings_file(host)).own, *_DISABLED)))


def list_switches(host: Snapshot, policy: Policy) -> list[Entry]:
    skills, agents = (
        [each.name for each in kept_off(host, policy, kind) if not _UNSAFE.search(each.name)]
        for kind in ("skill", "agent")
    )
    skills = [name for name in skills if without_kind(name) not in _users_disabled(host)]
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
            name = without_kind(entry.name)
            is_gone = disabled and not disabled.isdisjoint((name, _value(entry.name, name)))
        else:
            keys = _agent_keys(entry.name)
            is_gone = at(content, *keys) == _value(entry.name, "false") and not at(project, *keys)
        return Effect.ALL | Effect.DROPS if is_gone else Effect.NONE

    return effect


def cancelling(host: Snapshot, policy: Policy) -> dict[str, str]:
    """Return the variables that bring back what the settings keep off and these rules don't."""
    return {
        _variable(name): _CANCELLED if entry.listed else "true"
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
