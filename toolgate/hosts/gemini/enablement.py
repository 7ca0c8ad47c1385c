"""The file in which Gemini CLI keeps which servers do not start."""

from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from toolgate.core.rules.layers import Place, Rules
from toolgate.core.rules.policy import Policy
from toolgate.core.servers import safe_name
from toolgate.core.tools.tool import Json
from toolgate.hosts.files.documents import at, table_at
from toolgate.hosts.files.entries import Entry
from toolgate.hosts.files.gateway_line import ENTRY, runs_gateway
from toolgate.hosts.files.shared import SharedFile
from toolgate.hosts.gemini.config import enablement_file, settings_here
from toolgate.hosts.guards import outside_projects
from toolgate.hosts.parts.gateway import borrowed
from toolgate.hosts.parts.settings import content_under, is_server_off, server_switch
from toolgate.hosts.snapshot import Snapshot

# A marker is a key in an entry: the first holds a note, and the second the rule that asks for it.
BORROWED, _OFF_BY = "toolgate", "toolgateRule"
_REPLACED = "toolgateReplaced"


class Enablement(SharedFile):
    """mcp-server-enablement.json, which has an entry for each server that is off."""

    @cached_property
    def marked(self) -> list[Entry]:
        return [_entry(key, each) for key, each in self.content.items() if _is_marked(each)]

    @cached_property
    def held(self) -> list[Entry]:
        return [each for each in self.marked if each.value.get("enabled") is False]

    @cached_property
    def own(self) -> Json:
        own = {name: each for name, each in self.content.items() if not _is_marked(each)}
        for each in self.marked:
            is_held = each.value.get("enabled") is False
            if value := each.replaced if is_held else {"enabled": each.value.get("enabled")}:
                own[each.keys[0]] = value
        return own

    def with_entries(self, wanted: Sequence[Entry]) -> tuple[Json, list[Entry]]:
        def noting(entry: Entry) -> Entry:
            was = self.own.get(entry.keys[0])
            return replace(entry, value=entry.value | {_REPLACED: was}) if was else entry

        return super().with_entries([noting(entry) for entry in wanted])


def server_key(name: str) -> str:
    return name.lower().strip()


def is_gateway(name: str, entry: object) -> bool:
    return server_key(name) == ENTRY or runs_gateway(table_at(entry))


def server_switches(host: Snapshot, policy: Policy) -> list[Entry]:
    """Return the entries that keep the servers which are off from starting.

    `toolgate run` can't undo such an entry. So only a server that is off in every profile and
    project gets one.
    """
    file, config = host.shared(enablement_file(host)), policy.rules.config
    held = {entry.keys[0]: entry for entry in file.held if entry.role == "switch"}
    defined = settings_here(outside_projects(host)).servers()
    names = {*defined, *held, *(t.server for t in policy.tools.values() if t.folders and t.server)}
    keys = {server_key(name) for name in names if is_server_off(policy, name, everywhere=True)}
    keys -= {server_key(name) for name, entry in defined.items() if is_gateway(name, entry)}
    keys -= {ENTRY, *map(server_key, borrowed(host))}
    if keys and config.profile:
        policy = policy.with_rules(Rules(replace(config, profile=None), Place(host=host.name)))
    return [
        held.get(key) or _switch(policy, key)
        for key in sorted(keys)
        if is_server_off(policy, key, everywhere=True) and at(file.own, key, "enabled") is not False
    ]


def stopped_servers(host: Snapshot, policy: Policy) -> set[str]:
    """Return the keys of the servers that toolgate keeps from starting under these rules."""
    content = content_under(host, enablement_file(host), policy, server_switches)
    return {key for key, e in content.items() if at(e, _OFF_BY) and at(e, "enabled") is False}


def _switch(policy: Policy, key: str) -> Entry:
    entry = server_switch(policy, key, (key,), None)
    return replace(entry, value={"enabled": False, _OFF_BY: entry.rule})


def _is_marked(value: object) -> bool:
    return bool(at(value, BORROWED) or at(value, _OFF_BY))


def _entry(key: str, value: Json) -> Entry:
    entry = Entry((key,), value, role="borrowed", made=1, replaced=value.get(_REPLACED))
    if value.get(BORROWED):
        return entry
    return replace(entry, role="switch", tools=(f"{safe_name(key)}__*",), rule=str(value[_OFF_BY]))
