"""Keeping settings in a host's own file in step with the rules."""

from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from zlib import crc32

import msgspec
from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.core.tools.tool import Json
from toolgate.hosts.files.documents import Document, settings_in
from toolgate.hosts.files.entries import Added, Setting, with_settings, without_settings
from toolgate.hosts.files.patches import Patch, patch_between, reverted
from toolgate.hosts.plans import Plan, Step, Write
from toolgate.hosts.spec import Integration, Problem
from toolgate.store import files, paths

VERSION = 1


class Ledger(msgspec.Struct, frozen=True):
    """What toolgate has added to one file. It exists for as long as the host is connected."""

    rules_file: str
    version: int = VERSION
    added: list[Added] = []
    patches: list[Patch] = []
    had_file: bool = True


class HostSettings(Integration):
    """The settings that toolgate keeps in one of a host's files.

    A subclass says which settings it wants. Only those that toolgate added are ever removed.
    """

    label = "its settings"
    follows_rules = True

    def __init__(self, host: str, path: Path) -> None:
        self.host, self.path = host, path

    @abstractmethod
    def wanted(self, policy: Policy) -> list[Setting]: ...

    @cached_property
    def content(self) -> Json:
        """What the file says now."""
        return settings_in(self.path)

    def users_own(self) -> Json:
        """What the file says without toolgate's settings."""
        return without_settings(self.content, self._read_ledger()[1].added)

    def added(self) -> list[Setting]:
        """The settings that toolgate has put there."""
        return [each.setting for each in self._read_ledger()[1].added]

    def installed(self) -> bool:
        """False in a shell with another rules file, which must not rewrite the settings."""
        try:
            data, ledger = self._read_ledger()
        except ToolgateError:
            return False
        return data is not None and ledger.rules_file == str(paths.config_file())

    def is_behind(self, policy: Policy) -> bool:
        try:
            return any(write.path == self.path for write in self.plan(policy).changes)
        except ToolgateError:
            return True

    def plan(self, policy: Policy) -> Plan:
        return self._plan(self.wanted(policy), stays=True)

    def revert(self) -> Plan:
        return self._plan([], stays=False) if self._ledger_file().exists() else Plan()

    def apply(self, plan: Plan) -> None:
        super().apply(plan)
        vars(self).pop("content", None)

    def check(self, policy: Policy) -> list[Problem]:
        Document.read(self.path)
        if not (self.installed() and self.is_behind(policy)):
            return []
        what = f"{paths.shown(self.path)} is behind the rules."
        return [Problem(what, f"Run `toolgate connect {self.host}`.")]

    def _plan(self, wanted: list[Setting], stays: bool) -> Plan:
        """Edit the file anew from the user's own bytes, so that a single patch restores them."""
        (recorded, old), file = self._read_ledger(), Document.read(self.path)
        own = without_settings(file.content, old.added)
        try:
            content, added = with_settings(own, wanted)
        except ToolgateError as error:
            raise ToolgateError(f"{paths.shown(self.path)}: {error}. It is unchanged.") from None
        had_file = file.data is not None and (old.had_file or not old.added)
        new, data = replace(old, added=added, rules_file=str(paths.config_file())), file.data
        if content != file.content:
            base = file.holding(own, reverted(file.data or b"", old.patches))
            data = base.holding(content).data if content or had_file else None
            patches = [patch_between(base.data or b"", data or b"")] if added else []
            new = replace(new, patches=patches, had_file=had_file)

        # Whenever this is interrupted, the ledger has to know of all that the file may hold.
        gone = [each for each in old.added if each not in added]
        both = msgspec.json.encode(replace(new, added=gone + added))
        ledger, where = self._ledger_file(), paths.shown(self.path)
        steps = [
            Step("restrict", where, _others(added, old.added)),
            Step("release", where, _others(old.added, added)),
        ]
        return Plan(
            [step for step in steps if step.names],
            [
                Write(ledger, recorded, both, files.PRIVATE),
                Write(self.path, file.data, data),
                Write(ledger, both, msgspec.json.encode(new) if stays else None, files.PRIVATE),
            ],
        )

    def _read_ledger(self) -> tuple[bytes | None, Ledger]:
        path = self._ledger_file()
        data = files.read_bytes(path)
        return data, files.parse_json(data, path, Ledger) if data else Ledger("")

    def _ledger_file(self) -> Path:
        return paths.data_dir() / "settings" / f"{self.host}-{crc32(bytes(self.path)):08x}.json"


def _others(these: list[Added], those: list[Added]) -> tuple[str, ...]:
    """The settings among `these` and not among `those`, as a person would name them."""
    known = [each.setting for each in those]
    return tuple(
        str(each.value)
        if each.listed
        else f"{'.'.join(each.keys)} = {msgspec.json.encode(each.value).decode()}"
        for each in (added.setting for added in these)
        if each not in known
    )
