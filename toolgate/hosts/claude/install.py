"""Where Claude Code finds toolgate's mod, and the settings that keep it from loading."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from toolgate.hosts.claude.table import TABLE
from toolgate.hosts.files.documents import settings_in
from toolgate.hosts.files.values import at
from toolgate.hosts.parts.extension import Extension
from toolgate.hosts.spec import chosen_folder, skipped_by, system_folder
from toolgate.store import paths

CLAUDE = "claude"
MOD_FOLDER = "skills/toolgate"

_SWITCHES = {
    ("disableAllHooks",): True,
    ("allowManagedModsOnly",): True,
    ("enabledPlugins", "toolgate@skills-dir"): False,
}
_SKIPPING_VARIABLES = ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")  # as --bare and --safe-mode
_ENTRIES = {
    "hooks/hooks.json": '{"modules": ["../claude/extension/register.js"]}\n',
    ".claude-plugin/plugin.json": (
        '{"name": "toolgate", "version": "1.0.0",'
        ' "description": "Switches tools on, off or to load on demand, as toolgate\'s rules say"}\n'
    ),
}


def claude_folder() -> Path:
    return chosen_folder("CLAUDE_CONFIG_DIR", Path.home() / ".claude")


def settings_file() -> Path:
    return claude_folder() / "settings.json"


def managed_files() -> list[Path]:
    """The settings that an administrator may have put on this machine."""
    system = system_folder("claude-code", "ClaudeCode")
    dropped_in = sorted(system.glob("managed-settings.d/*.json"))
    return [system / "managed-mcp.json", system / "managed-settings.json", *dropped_in]


class Mod(Extension):
    """toolgate's mod, which Claude Code loads from its skills folder with no setting or prompt."""

    def __init__(self) -> None:
        super().__init__(CLAUDE, TABLE, claude_folder() / MOD_FOLDER, _ENTRIES)

    def fault(self) -> str:
        return super().fault() or self.switched_off

    @cached_property
    def switched_off(self) -> str:
        """Why Claude Code would not load the mod in the current folder, if it wouldn't."""
        project = (
            Path.cwd() / ".claude" / name for name in ("settings.json", "settings.local.json")
        )
        files = [settings_file(), *project, *managed_files()]
        return switched_off_by(files) or skipped_by(*_SKIPPING_VARIABLES)


def switched_off_by(files: Sequence[Path]) -> str:
    """Why these settings files keep the mod from loading, if they do. Later files win."""
    layers = {path: settings_in(path) for path in reversed(files)}
    for keys, value in _SWITCHES.items():
        path = next((p for p, content in layers.items() if at(content, *keys) is not None), None)
        if path and at(layers[path], *keys) is value:
            return f"{'.'.join(keys)} in {paths.shown(path)} keeps its extension from loading"
    return ""
