"""Reading the wiring of releases 0.1.0 and 0.2.0, which works on until `connect` replaces it.

They kept this machine's paths in the host's folder, and their record of entries in the data folder.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

from msgspec import Struct

from toolgate.core.errors import ToolgateError
from toolgate.hosts.files.documents import Document, at, list_at, table_at
from toolgate.hosts.files.entries import Entry, those_set, without_entries
from toolgate.hosts.files.memos import FileMemo, memo_file
from toolgate.hosts.files.shared import SharedFile
from toolgate.hosts.launcher import Connection
from toolgate.hosts.plans import Write
from toolgate.hosts.snapshot import Snapshot
from toolgate.store import files, paths

# A part of a file, and what took its place.
Patch = tuple[bytes, bytes]
_RULE = "0.2.0"  # it stands for the rules of that release's entries, which it did not record
_FACTS = b"# Installed with: "


class _Setting(Struct):
    keys: tuple[str, ...]
    value: Any
    listed: bool = False


class _Added(Struct):
    setting: _Setting
    existing: int  # how many of its keys were there already
    replaced: Any = None


class _Ledger(Struct):
    added: list[_Added] = []
    patches: list[Patch] = []
    had_file: bool = True


def with_earlier_entries_marked(host: Snapshot) -> Snapshot:
    """Return a snapshot in which earlier entries have markers. Its next plan writes those."""
    host.earlier, writes = _connection(host), list[Write]()
    for path in host.shared_kinds:
        with suppress(ToolgateError):  # `connect` names a broken file
            convert = _own_manifest if host.own_folder in path.parents else _from_ledger
            writes += convert(host, path)
    return host.after(writes)


def reverted(data: bytes, patches: list[Patch]) -> bytes:
    """Return `data` without the edits that can still be found in it."""
    for before, after in reversed(patches):
        if data.count(after) == 1:
            data = data.replace(after, before)
    return data


def _connection(host: Snapshot) -> Connection | None:
    facts = table_at(host.settings(host.own_folder / "package.json"), "toolgate")
    facts = facts | table_at(facts, "folders")
    for script in (host.own_folder / "hook.sh", host.folder / "toolgate-hook.sh"):
        with suppress(ToolgateError):
            for line in (host.read(script) or b"").splitlines():
                if line.startswith(_FACTS):
                    facts = files.parse_json(line.removeprefix(_FACTS), script, dict[str, str])
    folders = {name: str(facts.get(name, usual)) for name, usual in paths.variables().items()}
    # With a shared folder, these may be another machine's.
    rules = Path(folders["XDG_CONFIG_HOME"])
    is_local = rules == paths.config_file().parents[1] or rules.is_relative_to(Path.home())
    if "python" not in facts or not is_local:
        return None
    return Connection(host.name, host.chosen, str(host.own_folder), str(facts["python"]), folders)


def _from_ledger(host: Snapshot, path: Path) -> list[Write]:
    record = paths.data_dir() / "settings" / f"{host.name}-{crc32(os.fsencode(path)):08x}.json"
    if not (data := host.read(record)):
        return []
    ledger, file = files.parse_json(data, record, _Ledger), host.shared(path)
    if file.error or file.marked:  # another machine has been here first
        return [] if file.error else [host.writing(record, None)]
    switches = (_entry(each) for each in ledger.added if not isinstance(each.setting.value, dict))
    held = those_set(file.own, switches)
    own = without_entries(file.own, held)
    original = file.document.with_content(
        own, reverted(file.document.data or b"", ledger.patches)
    ).data
    original = original if own or ledger.had_file else None
    return [*_marking(host, file, original, held), host.writing(record, None)]


def _own_manifest(host: Snapshot, path: Path) -> list[Write]:
    # All that Gemini CLI's extension holds is toolgate's, so it had no ledger.
    file = host.shared(path)
    if file.marked or "`toolgate connect" not in str(at(file.content, "description")):
        return []
    held = [Entry((key,), file.content.get(key), role="hook") for key in ("name", "version")]
    excluded = list_at(file.content, "excludeTools")
    held += [Entry(("excludeTools",), each, listed=True, rule=_RULE) for each in excluded]
    return _marking(host, file, None, held)


def _marking(
    host: Snapshot, file: SharedFile, original: bytes | None, held: list[Entry]
) -> list[Write]:
    bare = type(file)(Document(file.path, original), file.servers)
    data = bare.bytes_with(held) if held else file.document.data
    memo = FileMemo(rules=[_RULE]).leading_back(data, original).encode()
    return [host.writing(memo_file(file.path), memo, files.PRIVATE), host.writing(file.path, data)]


def _entry(added: _Added) -> Entry:
    keys, listed = added.setting.keys, added.setting.listed
    made = max(len(keys) - (0 if listed else 1) - added.existing, 0)
    return Entry(keys, added.setting.value, listed, rule=_RULE, made=made, replaced=added.replaced)
