"""Gemini CLI's layers of settings, and what they say about a folder and about extensions."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolgate.core.tools.tool import Json
from toolgate.hosts.files.documents import at, list_at, read_text, table_at
from toolgate.hosts.parts.servers import defined_in
from toolgate.hosts.parts.spelling import spell_for_gemini
from toolgate.hosts.snapshot import Snapshot, derived
from toolgate.hosts.spec import system_folder
from toolgate.store import paths

SERVERS = "mcpServers"
MANIFEST = "gemini-extension.json"
EXTENSION = "toolgate"
SYSTEM = system_folder("gemini-cli", "GeminiCli")

_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|([^#\r\n]*))""", re.M
)


def settings_file(host: Snapshot) -> Path:
    return host.folder / "settings.json"


def enablement_file(host: Snapshot) -> Path:
    return host.folder / "mcp-server-enablement.json"


def project_servers(host: Snapshot, folder: Path) -> dict[str, str]:
    path = folder / ".gemini/settings.json"
    return {} if path == settings_file(host) else defined_in({path: host.settings(path)}, SERVERS)


def spelled(server: str, tool: str) -> str:
    return next(spell_for_gemini(server, tool))


def system_files() -> tuple[Path, Path]:
    """Return the system's files of settings: the one below the user's, and the one above."""
    system = Path(os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or SYSTEM / "settings.json")
    defaults = os.environ.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH")
    return Path(defaults or system.with_name("system-defaults.json")), system


def chosen_model(host: Snapshot) -> str:
    """Empty, or starting with "auto", if Gemini CLI picks a model for each prompt."""
    named = at(host.settings(settings_file(host)), "model", "name")
    return str(os.environ.get("GEMINI_MODEL") or named or "")


@derived
def dotenv(host: Snapshot) -> dict[str, str]:
    """Return the variables of the user's own .env file, which Gemini CLI loads at its start."""
    found = filter(Path.exists, (host.folder / ".env", host.folder.parent / ".env"))
    return _variables(next(found, None))


def _variables(path: Path | None) -> dict[str, str]:
    text = read_text(path) if path else ""
    return {m[1]: m[2] or m[3] or (m[4] or "").strip() for m in _ASSIGNMENT.finditer(text)}


class FolderSettings:
    """Gemini CLI's settings in one folder. A project's count only if the user trusts the folder."""

    def __init__(self, host: Snapshot, trusted: bool = False) -> None:
        self.host, folder = host, host.cwd
        self.folder, self.user = folder, host.settings(settings_file(host))
        defaults, system = map(host.settings, system_files())
        self._layers = [defaults, self.user, system]
        path = folder / ".gemini/settings.json"
        counts = path.exists() and path != settings_file(host) and (trusted or self._is_trusted())
        self.project = self.host.settings(path) if counts else {}
        self._layers.insert(2, self.project)

    def value(self, *keys: str) -> Any:
        values = (at(layer, *keys) for layer in reversed(self._layers))
        return next((value for value in values if value is not None), None)

    def joined(self, *keys: str) -> list[str]:
        """Return a list to which every layer adds."""
        return [str(each) for layer in self._layers for each in list_at(layer, *keys)]

    def is_sandboxed(self) -> bool:
        sandbox = os.environ.get("GEMINI_SANDBOX") or self.value("tools", "sandbox")
        is_set = str(sandbox or 0).lower() not in ("0", "false")
        return is_set and at(sandbox, "enabled") is not False

    def runs_server(self, name: str) -> bool:
        allowed, excluded = (
            [*map(str.lower, self.joined("mcp", k))] for k in ("allowed", "excluded")
        )
        enablement = self.host.shared(enablement_file(self.host)).own
        disabled = at(enablement, name.lower(), "enabled") is False or name.lower() in excluded
        return not disabled and (not allowed or name.lower() in allowed)

    def servers(self) -> Json:
        """Return the entries of all servers that are defined here, whether or not they run."""
        tables = (*(manifest for _, manifest in self.extensions()), *self._layers)
        return {name: entry for each in tables for name, entry in table_at(each, SERVERS).items()}

    def extensions(self) -> Iterator[tuple[Path, Json]]:
        """Return the folder and manifest of each extension that is active here."""
        for path in sorted(self.host.own_folder.parent.glob(f"*/{MANIFEST}")):
            manifest = self.host.settings(path)
            if not self.blocks_extension(str(manifest.get("name"))):
                yield path.parent, manifest

    def blocks_extension(self, name: str) -> str:
        """Say why an extension is not loaded here, if it isn't."""
        if self.value("admin", "extensions", "enabled") is False:
            return "admin.extensions keeps toolgate's extension from loading"
        if moving := self.moved_by():
            variable = self.host.spec.variable
            return f"{paths.shown(moving)} sets {variable}, so it loads other extensions"
        if self.value("security", "allowedExtensions"):
            return "security.allowedExtensions keeps toolgate's extension from loading"
        enablement = self.host.settings(self.host.own_folder.with_name("extension-enablement.json"))
        here, enabled = f"{self.folder}/", True
        for rule in map(str, list_at(enablement, name, "overrides")):
            path = rule.removeprefix("!")
            if here.startswith(path[:-1]) if path.endswith("*") else here == path:
                enabled = not rule.startswith("!")
        return (
            "" if enabled else f"the extension is disabled. Run `gemini extensions enable {name}`"
        )

    def moved_by(self) -> Path | None:
        """Find a .env file that gives Gemini CLI another home folder after its start."""
        variable, around = self.host.spec.variable, (self.folder, *self.folder.parents)
        files = (folder / name for folder in around for name in (".gemini/.env", ".env"))
        path = next(filter(os.path.isfile, files), None)
        moves = variable not in os.environ and _variables(path).get(variable)
        return path if moves and self._is_trusted() else None

    def _is_trusted(self) -> bool:
        chosen = os.environ.get("GEMINI_CLI_TRUST_WORKSPACE")
        if chosen == "false" or os.environ.get("GEMINI_RESTRICTED_MODE") == "true":
            return False
        if chosen == "true" or self.value("security", "folderTrust", "enabled") is False:
            return True
        own = os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH")
        rules = self.host.settings(Path(own or self.host.folder / "trustedFolders.json"))
        for path in sorted(rules, key=len, reverse=True):
            root = Path(path).parent if rules[path] == "TRUST_PARENT" else Path(path)
            if self.folder.is_relative_to(root.resolve()):
                return rules[path] in ("TRUST_FOLDER", "TRUST_PARENT")
        return False


@derived
def settings_here(host: Snapshot) -> FolderSettings:
    return FolderSettings(host)
