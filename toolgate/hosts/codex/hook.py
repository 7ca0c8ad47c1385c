"""toolgate's hook in Codex's hooks.json, and whether Codex runs it.

Codex runs a hook only once the user has trusted it, and keeps that trust by the hook's position.
toolgate reads that trust, and never grants it.
"""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from toolgate.core.cost import Effect
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.codex.config import (
    config_file,
    in_force,
    projects_here,
    requirements,
    users_config,
    version_fault,
)
from toolgate.hosts.codex.table import unhooked
from toolgate.hosts.files.documents import at, list_at, table_at
from toolgate.hosts.files.entries import Entry
from toolgate.hosts.files.shared import SharedFile
from toolgate.hosts.launcher import SCRIPT
from toolgate.hosts.parts.script import has_script, python_fault, script
from toolgate.hosts.plans import Write
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Part, Wanted
from toolgate.store import paths

TRUST = "Codex runs toolgate's hook only once you have trusted it. Start Codex, and do so in /hooks"
EARLIER_SCRIPT = "toolgate-hook.sh"
_EVENT = ("hooks", "PreToolUse")
_FLOOR = ("Bash", "apply_patch", "write_stdin", "exec", "wait", "tool_search")
# Any change of this costs every user their trust in the hook. Without the script it does nothing.
_HANDLER: Json = {
    "type": "command",
    "command": (
        f"/bin/sh -c 'f=${{CODEX_HOME:-$HOME/.codex}}/toolgate/{SCRIPT};"
        ' [ ! -f "$f" ] || exec /bin/sh "$f" hook\''
    ),
    "timeout": 60,
    "onFailure": "block",
}
_EMPTY: Json = {"hooks": []}


class HooksFile(SharedFile):
    """Codex's hooks.json. toolgate's hook is known by its command, and no other hook ever moves."""

    @cached_property
    def positions(self) -> list[tuple[int, int]]:
        """The number of the group of each hook of toolgate's, and its number in there."""
        return [
            (group, number)
            for group, each in enumerate(list_at(self.content, *_EVENT))
            for number, handler in enumerate(list_at(each, "hooks"))
            if _is_ours(handler)
        ]

    @cached_property
    def held(self) -> list[Entry]:
        groups = list_at(self.content, *_EVENT)
        return [_entry(list_at(groups[group], "hooks")[number]) for group, number in self.positions]

    @cached_property
    def own(self) -> Json:
        return self.with_entries([])[0]

    def differs_from(self, wanted: Sequence[Entry]) -> bool:
        return [each.value for each in self.held] != [each.value for each in wanted]

    def with_entries(self, wanted: Sequence[Entry]) -> tuple[Json, list[Entry]]:
        if not self.differs_from(wanted):
            return self.content, list(wanted)
        hooks = self.content.get("hooks") or {}
        if not (isinstance(hooks, dict) and isinstance(hooks.get(_EVENT[1], []), list)):
            raise ToolgateError(f"{paths.shown(self.path)} has no list of hooks. It is unchanged.")
        groups, waiting = list(list_at(self.content, *_EVENT)), [each.value for each in wanted]
        for number in dict.fromkeys(group for group, _ in self.positions):
            group, handlers = groups[number], []
            for handler in list_at(group, "hooks"):
                if not _is_ours(handler):
                    handlers.append(handler)
                elif waiting and not group.get("matcher"):
                    handlers.append(waiting.pop())
            # An empty group keeps the later ones in their places.
            groups[number] = group | {"hooks": handlers} if handlers else _EMPTY
        while self.positions and groups and groups[-1] == _EMPTY:
            groups.pop()
        for handler in waiting:
            free = groups.index(_EMPTY) if _EMPTY in groups[:-1] else len(groups)
            groups[free : free + 1] = [{"hooks": [handler]}]
        content = self.content | {"hooks": hooks | {_EVENT[1]: groups}}
        if not groups:
            del content["hooks"][_EVENT[1]]
        if not content["hooks"]:
            del content["hooks"]
        return content, list(wanted)


def hooks_file(host: Snapshot) -> HooksFile:
    file = host.shared(host.folder / "hooks.json")
    assert isinstance(file, HooksFile)
    return file


def obstacle(host: Snapshot, config: Json) -> str:
    """Say why a Codex with this config would skip the hook."""
    if False in (at(config, "features", "hooks"), at(config, "features", "codex_hooks")):
        return "hooks are switched off in its config, under features"
    if any(each.get("allow_managed_hooks_only") for each in requirements(host).values()):
        return "its administrator allows only managed hooks"
    file, states = hooks_file(host), table_at(users_config(host), "hooks", "state")
    for (group, number), entry in zip(file.positions, file.held, strict=True):
        for key in _trust_keys(file.path, group, number):
            if at(states, key, "enabled") is False:
                return "toolgate's hook is switched off in its /hooks"
            if key in states and at(states, key, "trusted_hash") == _hash(entry.value):
                return ""
    return TRUST


def keep_trust(before: Snapshot, after: Snapshot) -> list[Write]:
    """Renumber the trust in the user's hooks that followed toolgate's inside one group."""
    old, new = (list_at(hooks_file(each).content, *_EVENT) for each in (before, after))
    states, renamed = table_at(users_config(after), "hooks", "state"), {}
    for group, (was, now) in enumerate(zip(old, new, strict=False)):
        handlers = list_at(now, "hooks")
        for number, handler in enumerate(list_at(was, "hooks")):
            if handler not in handlers or handlers[number : number + 1] == [handler]:
                continue
            # Other machines that share the file keep their trust here too, under their own paths.
            ending = f"/{before.folder.name}/hooks.json:pre_tool_use:{group}:{number}"
            own = set(_trust_keys(hooks_file(before).path, group, number))
            for key in (key for key in states if key in own or key.endswith(ending)):
                renamed[key] = f"{key.rpartition(':')[0]}:{handlers.index(handler)}"
    if not renamed:
        return []
    kept = {key: each for key, each in states.items() if key not in renamed}
    document = after.document(config_file(after))
    hooks = document.content["hooks"] | {"state": kept | {renamed[k]: states[k] for k in renamed}}
    return [
        after.writing(
            document.path, document.with_content(document.content | {"hooks": hooks}).data
        )
    ]


def _trust_keys(path: Path, group: int, number: int) -> Iterator[str]:
    for each in (path, Path(os.path.realpath(path.parent), path.name)):
        yield f"{each}:pre_tool_use:{group}:{number}"


def _hash(handler: Json) -> str:
    """Return the hash of a hook's definition, under which Codex records the user's trust."""
    from hashlib import sha256

    definition = {"event_name": "pre_tool_use", "hooks": [handler | {"async": False}]}
    text = json.dumps(definition, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{sha256(text.encode()).hexdigest()}"


def _is_ours(handler: Any) -> bool:
    command = str(at(handler, "command"))
    return f"/toolgate/{SCRIPT}" in command or EARLIER_SCRIPT in command


def _entry(handler: Json) -> Entry:
    return Entry(_EVENT, handler, listed=True, role="hook", made=len(_EVENT) + 1)


def _wants(host: Snapshot, policy: Policy) -> Wanted:
    files = {host.own_folder / SCRIPT: script(host, _FLOOR)}
    return Wanted(files, {hooks_file(host).path: [_entry(_HANDLER)]})


def _fault(host: Snapshot) -> str:
    config = in_force(host, users_config(host), *projects_here(host).values())
    return python_fault(host) or version_fault(host) or obstacle(host, config)


def _effects(host: Snapshot, policy: Policy) -> Callable[[Tool], Effect]:
    unseen = unhooked(host)
    # A skill is only a file there, so no call stands for its use.
    return lambda t: Effect.NONE if t.name in unseen or t.kind == "skill" else Effect.REFUSES


HOOK = Part(
    "a hook",
    _wants,
    installed=lambda host: has_script(host) and bool(hooks_file(host).held),
    effects=_effects,
    fault=_fault,
    is_guard=True,
    consent_fault=TRUST,
)
