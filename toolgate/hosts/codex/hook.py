"""toolgate's hook in Codex's hooks.json, and whether Codex runs it."""

import json
import os
from functools import cached_property
from pathlib import Path

from toolgate.core.cost import Effect
from toolgate.core.rules.policy import Policy
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.codex.config import CODEX, SYSTEM, codex_home, layered, project_layers
from toolgate.hosts.codex.switches import Switches
from toolgate.hosts.codex.table import UNHOOKED
from toolgate.hosts.files.documents import Document, settings_in
from toolgate.hosts.files.entries import Setting
from toolgate.hosts.files.values import at, list_at, table_at
from toolgate.hosts.parts.settings import HostSettings
from toolgate.hosts.plans import Plan, Step, Write
from toolgate.hosts.settings.script import Script
from toolgate.hosts.spec import Problem
from toolgate.store import paths

TRUST = "Codex runs toolgate's hook only once you have trusted it. Start Codex, and do so in /hooks"

_EVENT = ("hooks", "PreToolUse")
_FLOOR = ("Bash", "apply_patch", "write_stdin", "exec", "wait", "tool_search")
_NAME = ("toolgate's hook",)


class Hook(HostSettings):
    """toolgate's hook in Codex, which refuses calls of tools that are off.

    Codex runs it only once the user has trusted it. toolgate reads that trust, and never grants it.
    """

    label, follows_rules = "a hook", False

    def __init__(self, switches: Switches) -> None:
        super().__init__(CODEX, codex_home() / "hooks.json")
        self._switches = switches
        removal = f"remove its hook from {paths.shown(self.path)}"
        self.script = Script(CODEX, codex_home() / "toolgate-hook.sh", _FLOOR, removal)
        self._handler: Json = {
            "type": "command",
            "command": self.script.command,
            "timeout": 60,
            "onFailure": "block",
        }

    def wanted(self, policy: Policy) -> list[Setting]:
        return [Setting(_EVENT, {"hooks": [self._handler]}, listed=True)]

    def installed(self) -> bool:
        return self._position is not None and self.script.exists()

    def fault(self) -> str:
        return self.script.fault() or self.obstacle(self._config)

    def obstacle(self, config: Json) -> str:
        """Why a Codex with this config would skip the hook."""
        if False in (at(config, "features", "hooks"), at(config, "features", "codex_hooks")):
            return "hooks are switched off in its config, under features"
        if settings_in(SYSTEM / "requirements.toml").get("allow_managed_hooks_only"):
            return "its administrator allows only managed hooks"
        states = table_at(self._switches.content, "hooks", "state")
        for path in (self.path, Path(os.path.realpath(self.path.parent), self.path.name)):
            if state := table_at(states, f"{path}:pre_tool_use:{self._position}:0"):
                if state.get("enabled") is False:
                    return "toolgate's hook is switched off in its /hooks"
                if state.get("trusted_hash") == self._hash():
                    return ""
        return TRUST

    def effect(self, tool: Tool) -> Effect:
        return Effect.NONE if tool.name in UNHOOKED else Effect.REFUSES

    def folders(self) -> dict[str, str]:
        return self.script.folders()

    def is_behind(self, policy: Policy) -> bool:
        return False

    def plan(self, policy: Policy) -> Plan:
        # Codex keeps its trust by a hook's position, so one that is there stays where it is.
        listing = super().plan(policy).writes if self._position is None else []
        steps = [Step("restrict", paths.shown(self.path), _NAME)] * bool(listing)
        return Plan(steps, [self.script.writing(), *listing])

    def revert(self) -> Plan:
        plan, file = super().revert(), Document.read(self.path)
        writes = plan.writes
        if self._position is not None and not plan.steps:  # the record of adding it is lost
            groups = [
                g for n, g in enumerate(list_at(file.content, *_EVENT)) if n != self._position
            ]
            hooks = table_at(file.content, "hooks") | {_EVENT[1]: groups}
            writes = [
                Write(self.path, file.data, file.holding(file.content | {"hooks": hooks}).data)
            ]
        steps = [Step("release", paths.shown(self.path), _NAME)] * (self._position is not None)
        return Plan(steps, [*writes, self.script.removing()])

    def apply(self, plan: Plan) -> None:
        super().apply(plan)
        self.script.forget()

    def check(self, policy: Policy) -> list[Problem]:
        problems = super().check(policy)
        if self._position is not None and not self.script.exists():
            what = f"{paths.shown(self.script.path)} is gone, so Codex refuses every call."
            return [Problem(what, "Run `toolgate connect codex`.")]
        if not self.installed():
            return problems
        if why := self.obstacle(self._config):
            what = "Codex does not run toolgate's hook, so only its settings hold."
            problems.append(Problem(what, f"{why[:1].upper()}{why[1:]}.", serious=False))
        return self.script.check() + problems

    def _hash(self) -> str:
        """The hash of the hook's definition, under which Codex records the user's trust."""
        from hashlib import sha256

        definition = {"event_name": "pre_tool_use", "hooks": [self._handler | {"async": False}]}
        text = json.dumps(definition, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        return f"sha256:{sha256(text.encode()).hexdigest()}"

    @property
    def _position(self) -> int | None:
        groups, own = list_at(self.content, *_EVENT), {"hooks": [self._handler]}
        return groups.index(own) if own in groups else None

    @cached_property
    def _config(self) -> Json:
        content = self._switches.content
        return layered(content, *project_layers(content, Path.cwd()).values())
