"""Installing an extension into its host, and taking it out again.

The scripts are copied. Claude Code loads no file from outside a mod's folder, and a link to a
package that has gone would leave a host ungated without a word. After an upgrade of toolgate the
child renews the copy, so no new `connect` is needed.
"""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from zlib import crc32

import msgspec
from msgspec.structs import replace

from toolgate.core.cost import Effect
from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.policy import Policy
from toolgate.core.tools.built_in import Table
from toolgate.core.tools.tool import Tool
from toolgate.hosts.plans import Plan, Step, writing
from toolgate.hosts.spec import Integration, Problem
from toolgate.store import files, paths

MANIFEST = "package.json"

_HOSTS = Path(__file__).parent.parent


class Installation(msgspec.Struct, frozen=True):
    """What the scripts need to know about this machine."""

    python: str
    floor: list[str] = []  # the tools that work even without the child
    folders: dict[str, str] = {}
    scripts: int = 0  # a checksum of the scripts that were copied
    made: int = 1  # how many folders were made for it, counted from its own upward


class _Manifest(msgspec.Struct, frozen=True):
    name: str
    description: str
    private: bool
    type: str
    toolgate: Installation


class Extension(Integration):
    """toolgate's extension in one host, as a set of installed files.

    `folder` belongs to toolgate alone. `entries` are the files by which the host finds it.
    """

    label = "an extension"

    def __init__(self, host: str, table: Table, folder: Path, entries: Mapping[str, str]) -> None:
        self.host, self.folder, self._table, self._entries = host, folder, table, entries

    def installed(self) -> bool:
        return bool(self._installation) and all(self._path(name).exists() for name in self._entries)

    def fault(self) -> str:
        python = self._installation.python if self._installation else ""
        return "" if os.path.exists(python) else f"its extension starts {python}, which is gone"

    def effect(self, tool: Tool) -> Effect:
        return Effect.ALL

    def folders(self) -> dict[str, str]:
        return self._installation.folders if self._installation else {}

    def plan(self, policy: Policy) -> Plan:
        self.check_folder()
        plan = self._becoming(self.shipped())
        return Plan([Step("install" if plan.changes else "current", self._where)], plan.writes)

    def revert(self) -> Plan:
        if not self._installation:
            return Plan()
        return Plan([Step("uninstall", self._where)], self._becoming({}).writes)

    def apply(self, plan: Plan) -> None:
        made = self._installation.made if self._installation else 0
        super().apply(plan)
        vars(self).pop("_installation", None)
        inner = sorted(filter(Path.is_dir, self.folder.rglob("*")), reverse=True) if made else []
        for folder in (*inner, *[self.folder, *self.folder.parents][:made]):
            with suppress(OSError):  # only an empty one goes
                folder.rmdir()

    def check(self, policy: Policy) -> list[Problem]:
        reconnect = f"Run `toolgate connect {self.host}`."
        if not self._installation:
            return []
        if fault := self.fault():
            # Connecting again helps only if Python has gone, and not against a user's setting.
            fix = "Change that." if os.path.exists(self._installation.python) else reconnect
            return [Problem(f"The gate does not hold, because {fault}.", fix)]
        if self._becoming(self.shipped()).changes:
            what = f"The extension in {self._where} is from another version or installation."
            return [Problem(what, reconnect)]
        return []

    def refresh(self) -> None:
        """Renew the scripts if the package has others. The host loads them at its next start."""
        old = self._installation
        if old and old.scripts != _checksum(self._scripts()):
            self.carry_out(lambda: self._becoming(self.shipped(old)))

    def check_folder(self) -> None:
        taken = (self._path(name) for name in self._entries)
        if not self._installation and (
            any(self.folder.glob("[!.]*")) or any(map(Path.exists, taken))
        ):
            raise ToolgateError(
                f"{self._where} is taken by an extension that toolgate did not install."
                " Move it away first."
            )

    def shipped(self, like: Installation | None = None) -> dict[str, bytes]:
        """The files to install, by their paths from `folder`. The entries come last."""
        scripts = self._scripts()
        if like is None:
            missing = sum(not each.exists() for each in (self.folder, *self.folder.parents))
            made = self._installation.made if self._installation else max(missing, 1)
            like = Installation(sys.executable, folders=paths.variables(), made=made)
        rows = self._table.items()
        floor = [name for name, row in rows if row.plumbing or row.common in defaults.FLOOR]
        installation = replace(like, floor=floor, scripts=_checksum(scripts))
        return {MANIFEST: self._manifest(installation)} | scripts

    def copy(self, folders: dict[str, str], as_installed: bool) -> dict[str, bytes]:
        """The files for a scratch copy of the host, whose child uses other folders."""
        if not (as_installed and self._installation):
            return self.shipped(Installation(sys.executable, folders=folders))
        present = {name: files.read_bytes(self._path(name)) or b"" for name in self._present()}
        return present | {MANIFEST: self._manifest(replace(self._installation, folders=folders))}

    def for_one_run(self) -> Path | None:
        """A copy in the cache for `toolgate run` to load, unless the host has the extension."""
        if self.installed():
            if fault := self.fault():
                raise ToolgateError(f"Run `toolgate connect {self.host}` first: {fault}.")
            return None
        shipped = self.copy(paths.variables(), as_installed=False)
        # Other installations and other rules get other copies, since they may run at once.
        folder = paths.cache_dir() / "run" / f"{self.host}-{_checksum(shipped):08x}" / "toolgate"
        for name, data in shipped.items():
            if files.read_bytes(path := Path(os.path.normpath(folder / name))) != data:
                files.write(path, data, durable=False)
        return folder

    @property
    def _where(self) -> str:
        return paths.shown(self.folder)

    @cached_property
    def _installation(self) -> Installation | None:
        with suppress(ToolgateError):
            manifest: _Manifest | None = files.read_json(self.folder / MANIFEST, _Manifest)
            return manifest.toolgate if manifest else None
        return None

    def _manifest(self, installation: Installation) -> bytes:
        about = f"Written by `toolgate connect {self.host}`; `toolgate disconnect` removes it"
        manifest = _Manifest("toolgate", about, True, "module", installation)
        return msgspec.json.format(msgspec.json.encode(manifest), indent=2) + b"\n"

    def _scripts(self) -> dict[str, bytes]:
        """The scripts by their paths, which are as in the package, so that their imports work."""
        sources = [
            *_HOSTS.glob("parts/*.js"),
            *sorted(_HOSTS.glob(f"{self.host}/extension/*.js")),
        ]
        scripts = {str(path.relative_to(_HOSTS)): path.read_bytes() for path in sources}
        return scripts | {name: text.encode() for name, text in self._entries.items()}

    def _present(self) -> list[str]:
        scripts = (str(path.relative_to(self.folder)) for path in self.folder.rglob("*.js"))
        return list(dict.fromkeys([*self._entries, *scripts, MANIFEST]))

    def _becoming(self, wanted: dict[str, bytes]) -> Plan:
        names = dict.fromkeys([*wanted, *self._present()])
        return Plan([], [writing(self._path(name), wanted.get(name)) for name in names])

    def _path(self, name: str) -> Path:
        return Path(os.path.normpath(self.folder / name))


def _checksum(scripts: dict[str, bytes]) -> int:
    return crc32(b"".join(scripts.values()))
