"""toolgate's extension of Gemini CLI: a list of tools to exclude, and the hook.

Gemini CLI loads an extension's folder without any setting, so no file of the user's changes.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from zlib import crc32

from toolgate.core.cost import Effect
from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.policy import Policy
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.files.documents import settings_in
from toolgate.hosts.files.values import list_at
from toolgate.hosts.gemini.config import EXTENSION, GEMINI, MANIFEST, Settings, extension_folder
from toolgate.hosts.gemini.names import spelled
from toolgate.hosts.gemini.table import CLASSES, TABLE
from toolgate.hosts.plans import Plan, Step, Write, writing
from toolgate.hosts.settings.script import Script
from toolgate.hosts.settings.standing import is_saved, standing, switched_off
from toolgate.hosts.spec import Integration, Problem
from toolgate.store import paths

SHOW = "TOOLGATE_SHOW_"


def called(tool: Tool) -> str:
    return spelled(tool.server, tool.remote_name) if tool.server else tool.name


def exclusions(tool: Tool) -> dict[str, str]:
    """The `excludeTools` entries for a tool, each under the name of a variable.

    Setting that variable cancels the entry for one process, which `toolgate run` makes use of.
    """
    names = (called(tool),) if tool.server else CLASSES.get(tool.name, (tool.name,))
    variables = {f"{SHOW}{crc32(name.encode()):08X}": name for name in names}
    return {variable: f"${{{variable}:-{name}}}" for variable, name in variables.items()}


class Hook(Integration):
    """toolgate's hook in Gemini CLI, which refuses calls of tools that are off."""

    label = "a hook"

    def __init__(self) -> None:
        self.folder = extension_folder()
        floor = [
            name for name, row in TABLE.items() if row.plumbing or row.common in defaults.FLOOR
        ]
        removal = f"delete {paths.shown(self.folder)}"
        self.script = Script(GEMINI, self.folder / "hook.sh", floor, removal, sandbox="SANDBOX")
        self._file = self.folder / "hooks/hooks.json"

    @cached_property
    def settings(self) -> Settings:
        return Settings(Path.cwd())

    def installed(self) -> bool:
        return self.script.exists() and self._file.exists() and (self.folder / MANIFEST).exists()

    def fault(self) -> str:
        return self.script.fault() or self._obstacle()

    def effect(self, tool: Tool) -> Effect:
        return Effect.REFUSES

    def folders(self) -> dict[str, str]:
        return self.script.folders()

    def plan(self, policy: Policy) -> Plan:
        if not self.script.exists() and settings_in(self.folder / MANIFEST).keys() - _manifest([]):
            raise ToolgateError(
                f"{paths.shown(self.folder)} is taken by an extension that toolgate did not"
                " install. Move it away first."
            )
        handler = {"name": EXTENSION, "type": "command", "command": self.script.command}
        hooks = _writing(self._file, {"hooks": {"BeforeTool": [{"hooks": [handler]}]}})
        plan = Plan([], [self.script.writing(), hooks])
        step = Step("install" if plan.changes else "current", paths.shown(self.folder))
        return Plan([step], plan.writes)

    def revert(self) -> Plan:
        if not self.script.exists():
            return Plan()
        writes = [writing(path, None) for path in (self.folder / MANIFEST, self._file)]
        return Plan(
            [Step("uninstall", paths.shown(self.folder))], [*writes, self.script.removing()]
        )

    def apply(self, plan: Plan) -> None:
        super().apply(plan)
        self.script.forget()
        for folder in (self._file.parent, self.folder, self.folder.parent) if plan.changes else ():
            with suppress(OSError):  # only an empty one goes
                folder.rmdir()

    def check(self, policy: Policy) -> list[Problem]:
        if not self.installed():
            return []
        why = self._obstacle()
        skipped = Problem(f"Gemini CLI does not run toolgate's hook: {why}.", "Change that.", False)
        return self.script.check() + [skipped] * bool(why)

    def _obstacle(self) -> str:
        settings = self.settings
        if settings.value("hooksConfig", "enabled") is False:
            return "hooksConfig.enabled is off in its settings"
        if EXTENSION in settings.joined("hooksConfig", "disabled"):
            return "hooksConfig.disabled in its settings names toolgate's hook"
        if settings.is_sandboxed():
            return "it runs in a sandbox, where the hook may not reach toolgate"
        return settings.blocks_extension(EXTENSION)


class Exclusions(Integration):
    """The `excludeTools` list beside the hook, which keeps tools that are off out of requests."""

    label, follows_rules = "its settings", True

    def __init__(self, hook: Hook) -> None:
        self._hook, self.path = hook, hook.folder / MANIFEST

    def installed(self) -> bool:
        """False in a shell with another rules file, which must not rewrite the list."""
        rules = self._hook.folders().get("XDG_CONFIG_HOME")
        return rules == paths.variables()["XDG_CONFIG_HOME"] and self.path.exists()

    def fault(self) -> str:
        return self._hook.settings.blocks_extension(EXTENSION)

    def entries(self) -> list[str]:
        return [str(each) for each in list_at(settings_in(self.path), "excludeTools")]

    def effect(self, tool: Tool) -> Effect:
        return Effect.NONE

    def effects(self, policy: Policy) -> Callable[[Tool], Effect]:
        entries = set(self.entries())
        with suppress(ToolgateError):
            entries = entries if is_saved(policy) else set(_wanted(policy))

        def effect(tool: Tool) -> Effect:
            excluded = entries and tool.hosts and entries.issuperset(exclusions(tool).values())
            return Effect.ALL | Effect.DROPS if excluded else Effect.NONE

        return effect

    def is_behind(self, policy: Policy) -> bool:
        with suppress(ToolgateError):
            return self.entries() != _wanted(policy)
        return True

    def plan(self, policy: Policy) -> Plan:
        return Plan([], [_writing(self.path, _manifest(_wanted(policy)))])

    def revert(self) -> Plan:
        return Plan()

    def check(self, policy: Policy) -> list[Problem]:
        behind = Problem(
            f"{paths.shown(self.path)} is behind the rules.", "Run `toolgate connect gemini`."
        )
        return [behind] * (self.installed() and self.is_behind(policy))


def _wanted(policy: Policy) -> list[str]:
    off = (policy.tools[name] for name in sorted(switched_off(standing(policy))))
    return [entry for tool in off if tool.hosts for entry in exclusions(tool).values()]


def _manifest(entries: list[str]) -> Json:
    about = "Written by `toolgate connect gemini`; `toolgate disconnect gemini` removes it"
    return {"name": EXTENSION, "version": "1.0.0", "description": about, "excludeTools": entries}


def _writing(path: Path, content: Json) -> Write:
    return writing(path, json.dumps(content, indent=2).encode() + b"\n")
