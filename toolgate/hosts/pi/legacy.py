"""The tool-gate.json of the pi-tool-gate extension, in both of its generations.

The first lists tools. The second lists packages, and has projects.
"""

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.config import Config, Layer, Project
from toolgate.core.rules.selectors import Entries, is_exception, is_name, selector_of
from toolgate.core.tables import read_named, read_struct, spelling
from toolgate.core.text import fold
from toolgate.core.tools.definitions import check_name
from toolgate.core.tools.tool import CONNECTOR
from toolgate.hosts.pi.table import package_name

L = TypeVar("L", Config, Project)


class _Scope(Struct, frozen=True, rename="camel"):
    disabled: Entries = ()
    user_disabled: Entries = ()
    disabled_groups: Entries = ()
    user_disabled_groups: Entries = ()
    enabled_groups: Entries = ()

    @property
    def off(self) -> Entries:
        return (*self.user_disabled, *_categories(self.user_disabled_groups))


class _File(_Scope, frozen=True):
    protected: Entries | None = None
    profiles: dict[str, Entries] = {}
    projects: dict[str, _Scope] = {}


def is_legacy(data: Any) -> bool:
    keys = set(map(fold, _File.__struct_encode_fields__))
    if not isinstance(data, dict) or not (given := set(map(fold, data))) & keys:
        return False
    # Claude Code's settings have `projects` too, among much else.
    return given <= keys or bool(given & keys - {"projects", "profiles"})


def merge_legacy(config: Config, data: Any) -> Config:
    """Return `config` with the file's rules added to it."""
    projects = read_named(lambda value, where: read_struct(_Scope, value, where))
    old = read_struct(_File, data, readers={"projects": projects})
    merged = replace(
        _merge_scope(config, old),
        profiles=_merge_profiles(config.profiles, old.profiles),
        projects=_merge_projects(config.projects, old.projects),
    )
    return _merge_protected(merged, config, old)


def _merge_scope(layer: L, old: _Scope) -> L:
    unwritten = defaults.DISABLED if isinstance(layer, Config) else ()
    deferred = (*old.disabled, *_categories(old.disabled_groups))
    return replace(
        layer,
        disabled=_extend(layer.disabled, deferred, unwritten),
        user_disabled=_extend(layer.user_disabled, old.off),
        pinned=_extend(layer.pinned, _categories(old.enabled_groups)),
    )


def _merge_profiles(profiles: dict[str, Layer], old: dict[str, Entries]) -> dict[str, Layer]:
    merged = dict(profiles)
    for name, disabled in old.items():
        name, layer = name.strip(), Layer(disabled=_extend((), disabled))
        check_name(name, "profile")
        if (taken := spelling(name, merged)) and merged[taken] != layer:
            name += "-pi"
        if not spelling(name, merged):
            merged[name] = layer
    return merged


def _merge_projects(projects: dict[str, Project], old: dict[str, _Scope]) -> dict[str, Project]:
    merged = dict(projects)
    for folder, scope in old.items():
        if folder == "undefined":
            continue  # what the extension wrote where pi told it no folder; it names no project
        if not folder.startswith(("/", "~")):
            raise ToolgateError(f'projects."{folder}": start the folder with / or ~.')
        same = (key for key in merged if os.path.normpath(key) == os.path.normpath(folder))
        key = next(same, folder)
        if (layer := _merge_scope(merged.get(key, Project()), scope)) != Project():
            merged[key] = layer
    return merged


def _merge_protected(merged: Config, before: Config, old: _File) -> Config:
    """Merge the two lists of protected tools.

    Protection overrules a rule that switches a tool off. So neither file's list may bring back a
    tool that the other file has switched off.
    """
    had = defaults.PROTECTED if before.protected is None else before.protected
    kept = _extend((), old.protected or ()) or ()
    offs = [entry for scope in (old, *old.projects.values()) for entry in scope.off]
    # A file without the key had much the same defaults as toolgate.
    by_default = set(defaults.PROTECTED) if old.protected is not None else set()
    exposed = by_default - {*map(fold, kept), *defaults.FLOOR, *defaults.LOADERS}
    entries = tuple(e for e in had if fold(e) not in exposed & set(map(fold, offs)))
    # Which package has which tool is not known here, so the packages become exceptions.
    packages = [f"!{e}" for e in dict.fromkeys(offs) if not is_name(e) and f"!{e}" not in entries]
    if packages and (first := [entry for entry in entries if fold(entry) in exposed]):
        entries = (*first, *packages, *(e for e in entries if fold(e) not in exposed))

    new = [name for name in kept if fold(name) not in map(selector_of, entries)]
    doubtful = [name for name in new if _may_be_off(before, name)]
    entries += tuple(name for name in new if name not in doubtful)
    return replace(
        merged,
        protected=before.protected if entries == had else entries,
        pinned=_extend(merged.pinned, doubtful),
    )


def _may_be_off(config: Config, name: str) -> bool:
    tables = (config.profiles, config.modified, config.projects)
    for layer in (config, *(layer for table in tables for layer in table.values())):
        offs = [selector_of(e) for e in layer.user_disabled or () if not is_exception(e)]
        if layer.tool_categories is not None or any(_may_select(off, fold(name)) for off in offs):
            return True
    return False


def _may_select(selector: str, name: str) -> bool:
    if selector.startswith((f"@{CONNECTOR}", "@writes")):
        return "__" in name
    return selector.startswith("@") or fnmatchcase(name.removeprefix("mcp__"), selector)


def _extend(
    entries: Entries | None, more: Iterable[str], unwritten: Entries = ()
) -> Entries | None:
    """Add the entries of `more` that the list lacks. If there are none, an absent list stays so."""
    current = unwritten if entries is None else entries
    had = set(map(fold, current))
    new = {fold(entry): entry.strip() for entry in more if entry.strip() and fold(entry) not in had}
    for entry in new.values():
        check_name(entry.removeprefix("@"))
    return (*current, *new.values()) if new else entries


def _categories(sources: Entries) -> Entries:
    return tuple(f"@{package_name(source)}" for source in sources if source.strip())
