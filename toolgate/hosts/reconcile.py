"""From what a host has and what its parts want, to a plan; and the one writer of hosts' files.

`connect`, `disconnect`, a dry run and catching up after a change all come here.
"""

import os
from collections.abc import Callable, Iterable, Set
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.hosted import hosted_tool
from toolgate.core.rules.config import Config
from toolgate.core.rules.layers import every_layer
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.selectors import ALL
from toolgate.core.tools.skills import kind_selected, list_entry, without_kind
from toolgate.core.tools.tool import Tool
from toolgate.hosts.files.documents import table_at
from toolgate.hosts.files.entries import Entry
from toolgate.hosts.files.memos import FileMemo, memo_file
from toolgate.hosts.files.shared import SharedFile
from toolgate.hosts.guards import left_to_guards
from toolgate.hosts.plans import Plan, Step, Write
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Wanted
from toolgate.store import files, paths

IGNORE = ".gitignore"
IGNORE_ALL = b"# This folder is toolgate's. `toolgate connect` fills it on each machine.\n*\n"
_ATTEMPTS = 5
_NAMED_BY_ENTRY = "namedByEntry"


class Intent(Struct, frozen=True):
    """What the command that is running knows beside the rules."""

    rules: Set[str] = frozenset()  # those that switched something off while it ran
    released: Set[str] = frozenset()  # what the user wants back: selectors, and their tools


class Goal(Struct):
    """All that toolgate should have in a host's folder."""

    files: dict[Path, bytes] | None = {}  # None leaves them as they are
    entries: dict[Path, list[Entry]] = {}
    rules: Set[str] = frozenset()  # those that this machine has, or has had
    left: list[Entry] = []  # the entries that another machine's rules have asked for


class Overtaken(Exception):
    """A file has changed since the plan was made. A running host does not take toolgate's lock."""

    def __init__(self, path: Path) -> None:
        self.path = path


def goal(
    host: Snapshot, policy: Policy, wanted: Iterable[Wanted], intent: Intent, may_add: bool = True
) -> Goal:
    """Join what the parts want with the switches that have to stay.

    Without `may_add`, no switch goes in favour of a pattern, since that might not be written.
    """
    own_files: dict[Path, bytes] = {host.own_folder / IGNORE: IGNORE_ALL}
    result = Goal(own_files, {path: [] for path in host.shared_kinds})
    for each in wanted:
        own_files |= each.files
        for path, entries in each.entries.items():
            result.entries[path] += (e for e in entries if not _is_guess(e, policy))
    result.rules = intent.rules | off_rules(policy.rules.config)
    for path, entries in result.entries.items():
        asked_for = {entry.identity: entry for entry in entries}
        switches = [entry for entry in host.shared(path).held if entry.role == "switch"]
        had = result.rules | set(_memo(host, path).rules) if switches else result.rules
        patterns = [e for e in entries if may_add and e.listed and "*" in "".join(e.tools)]
        staying = []
        for entry in switches:
            if entry.identity not in asked_for and entry.rule in had and _covers(patterns, entry):
                continue
            if entry.identity in asked_for or _is_off(host, entry, policy, intent):
                staying.append(entry if entry.tools else asked_for[entry.identity])
            elif entry.rule not in had and not _is_released(entry, intent):
                staying.append(entry)
                result.left.append(entry)
        result.rules |= {entry.rule for entry in entries if entry.role == "switch"}
        entries[:0] = staying  # with the markers and the order that they have
        # The gateway decides whether a borrowed server starts, so that takes no second switch.
        borrowed = {entry.keys for entry in entries if entry.role == "borrowed"}
        entries[:] = [e for e in entries if e.role == "borrowed" or e.keys not in borrowed]
    return result


def catching_up(host: Snapshot, policy: Policy, intent: Intent) -> Goal:
    """Return the goal after a change of the rules, which touches only switches and scripts.

    A host that is not connected here gets nothing new, and only loses switches.
    """
    is_connected = bool(host.connection) and host.connected
    wanted = [part.wants(host, policy) for part in host.parts]
    result = goal(host, policy, wanted, intent, may_add=is_connected)
    if not is_connected or host.connection is host.earlier:
        result.files = None
    elif result.files:
        outside = (host.folder / name for name in host.spec.files_outside)
        result.files |= {
            p: data for p in outside if p not in result.files and (data := host.read(p))
        }
    for path, entries in result.entries.items():
        held = host.shared(path).held
        present = {entry.identity for entry in held}
        entries[:] = [
            *(entry for entry in held if entry.role != "switch"),
            *(e for e in entries if e.role == "switch" and (is_connected or e.identity in present)),
        ]
    return result


def differences(host: Snapshot, wanted: Goal) -> list[Path]:
    """Return the files that a plan would change, without working out their bytes."""
    shared = [
        p for p in host.shared_kinds if host.shared(p).differs_from(wanted.entries.get(p, []))
    ]
    return [write.path for write in _own_writes(host, wanted)] + shared


def plan(host: Snapshot, wanted: Goal, spared: Callable[[Path], bool] = lambda path: False) -> Plan:
    """Plan the way to a goal. What the entries need is written before them, and removed after."""
    own = [write for write in _own_writes(host, wanted) if not spared(write.path)]
    where = paths.shown(host.own_folder)
    result = Plan([], [write for write in own if write.after is not None])
    if own:
        result += Plan([Step("install" if wanted.files else "uninstall", where)])
    order = list(host.shared_kinds)
    for path in order if wanted.files != {} else reversed(order):
        if not spared(path):
            result += _file_plan(host, host.shared(path), wanted)
    result += Plan([], host.spec.follow_up(host, host.after(result.writes)))
    return result + Plan([], [write for write in reversed(own) if write.after is None])


def carry_out(make_plan: Callable[[], tuple[Snapshot, Plan]]) -> tuple[Snapshot, Plan]:
    """Apply a plan for a fresh snapshot, and return the snapshot that it leads to.

    If one of its files changes meanwhile, plan again. The caller holds the lock on the rules.
    """
    for _ in range(_ATTEMPTS):
        host, made = make_plan()
        try:
            write_all([*host.pending, *made.changes] if made.changes else [], host.folder)
        except Overtaken as overtaken:
            path = overtaken.path
        else:
            return (host.after(made.changes, are_done=True) if made.changes else host), made
    raise ToolgateError(f"{paths.shown(path)} keeps changing. Quit its program first.")


def write_all(writes: list[Write], folder: Path) -> None:
    """Make all writes, or take back those made so far and raise. Empty folders in `folder` go."""
    done: list[Write] = []
    try:
        for write in writes:
            _replace(write.path, write.before, write.after, write.mode)
            done.append(write)
    except (ToolgateError, Overtaken):
        for write in reversed(done):
            with suppress(Overtaken):
                _replace(write.path, write.after, write.before, write.mode)
        raise
    finally:
        for write in (each for each in writes if None in (each.before, each.after)):
            with suppress(OSError):  # only an empty one goes
                for parent in (each for each in write.path.parents if folder in each.parents):
                    parent.rmdir()


def off_rules(config: Config) -> set[str]:
    """Return every rule that can switch a tool off, as an entry's marker names it."""
    found: set[str] = set()
    for layer in every_layer(config).values():
        scopes = {"toolCategories": layer.tool_categories, "identities": layer.identities}
        found.update(map(str.strip, layer.user_disabled or ()))
        found.update(key for key, scope in scopes.items() if scope is not None)
    return found


def tools_named_by_entries(host: Snapshot, known: Set[str]) -> list[Tool]:
    """Return the tools that entries name and this machine does not know, so that rules see them."""
    found = []
    for name in {name for entry in host.held("switch") for name in entry.tools} - known:
        server, _, own = name.partition("__")
        tool = hosted_tool(server, {"name": own}, name) if server and own else Tool(name)
        if (kind := kind_selected(name)) != "tool":
            tool = list_entry(kind, without_kind(name))
        if "*" not in name:
            found.append(replace(tool, idle=True, called=(), extra={_NAMED_BY_ENTRY: True}))
    return sorted(found, key=lambda tool: tool.name)


def _is_guess(entry: Entry, policy: Policy) -> bool:
    """Say whether an entry is for a tool that only entries name, so its spelling is unknown."""
    return any(_NAMED_BY_ENTRY in policy.tools[n].extra for n in entry.tools if n in policy.tools)


def _is_off(host: Snapshot, entry: Entry, policy: Policy, intent: Intent) -> bool:
    """Say whether the settings still have to switch off all of an entry's tools."""
    if not entry.tools or not all(name in policy.tools for name in entry.tools):
        return False
    if not left_to_guards(host, policy).keys().isdisjoint(entry.tools):
        return False
    if all(policy.state(name) == "off" for name in entry.tools):
        return True
    # A rule such as @heavy can't be checked against a name alone, so it is enough that it stands.
    listed = (each for layer in policy.rules.layers.values() for each in layer.user_disabled or ())
    return (
        _is_guess(entry, policy)
        and entry.rule in map(str.strip, listed)
        and not policy.inventory.select(entry.rule) >= set(entry.tools)
        and not _is_released(entry, intent)
    )


def _covers(patterns: list[Entry], entry: Entry) -> bool:
    """Say whether a pattern in the same list makes an entry needless."""
    return any(
        e.keys == entry.keys and fnmatchcase(str(entry.value), str(e.value)) for e in patterns
    )


def _is_released(entry: Entry, intent: Intent) -> bool:
    globs = [name for name in entry.tools if "*" in name]
    return not intent.released.isdisjoint([ALL, entry.rule, *entry.tools]) or any(
        fnmatchcase(name.lower(), glob.lower()) for glob in globs for name in intent.released
    )


def _memo(host: Snapshot, path: Path) -> FileMemo:
    return FileMemo.of(host.read(memo_file(path)))


def _own_writes(host: Snapshot, wanted: Goal) -> list[Write]:
    """Return the changes of the files that are toolgate's alone."""
    if wanted.files is None:
        return []
    inside = [Path(top, name) for top, _, names in os.walk(host.own_folder) for name in names]
    ours = [path for path in inside if _is_ours(path) and path not in host.shared_kinds]
    if not _owns_folder(host):
        if wanted.files and any(not path.name.startswith(".") for path in inside):
            raise ToolgateError(
                f"{paths.shown(host.own_folder)} is taken by files that toolgate did not install."
                " Move them away first."
            )
        ours = []
    new = dict.fromkeys([host.own_folder / IGNORE, *ours] if ours else ()) | wanted.files
    for name, start in host.spec.files_outside.items():
        path = host.folder / name
        if host.has(path) and not (host.read(path) or b"").startswith(start):
            new.pop(path, None)  # the user has one of their own
        else:
            new.setdefault(path, None)
    writes = (host.writing(path, data) for path, data in new.items())
    return [write for write in writes if write.before != write.after]


def _is_ours(path: Path) -> bool:
    return path.suffix in (".js", ".json", ".sh") or path.name == IGNORE


def _owns_folder(host: Snapshot) -> bool:
    # The .gitignore is written first and removed last. Earlier releases named their command.
    command = f"`toolgate connect {host.name}`".encode()
    signs = {IGNORE: IGNORE_ALL, "launch.sh": command, "package.json": command, "hook.sh": command}
    return any(sign in (host.read(host.own_folder / name) or b"") for name, sign in signs.items())


def _file_plan(host: Snapshot, file: SharedFile, wanted: Goal) -> Plan:
    entries, old = wanted.entries.get(file.path, []), _memo(host, file.path)
    differs, data = file.differs_from(entries), file.document.data
    if file.error and differs:
        raise ToolgateError(file.error)
    if file.error:
        return Plan()
    content, added = file.with_entries(entries)
    cited = {entry.rule for entry in added if entry.role == "switch"}
    new = replace(old, rules=sorted(cited & {*wanted.rules, *old.rules})) if added else FileMemo()
    memo, where = memo_file(file.path), paths.shown(file.path)
    if not differs:
        return Plan([], [host.writing(memo, new.encode(), files.PRIVATE)])
    original = old.original(data) if file.held or file.marked else data
    after = original if original is not None and not added else file.bytes_with(entries)
    new = new.leading_back(after, original) if added else new
    # Wherever this is interrupted, the memo has to know of all that the file may hold.
    both = replace(old, rules=sorted({*old.rules, *new.rules})).encode()
    key = file.servers
    tables = {key: table_at(file.content, key)}, {key: table_at(content, key)}
    steps = [
        Step("restrict", where, _lacking(added, file.held)),
        Step("release", where, _lacking(file.held, added)),
    ]
    return Plan(
        [step for step in steps if step.names and host.own_folder not in file.path.parents],
        [
            host.writing(memo, both, files.PRIVATE),
            Write(file.path, data, after, tables=tables),
            Write(memo, both, new.encode(), files.PRIVATE),
        ],
    )


def _lacking(these: list[Entry], those: list[Entry]) -> tuple[str, ...]:
    """Name the entries among `these` that `those` lack. Borrowing has steps of its own."""
    known = {entry.identity for entry in those}
    new = (each for each in these if each.identity not in known and each.role != "borrowed")
    return tuple(dict.fromkeys(map(str, new)))


def _replace(path: Path, old: bytes | None, new: bytes | None, mode: int | None) -> None:
    target = Path(os.path.realpath(path))
    files.remove_drafts(target.parent, target.name)
    if files.read_bytes(path) != old:
        raise Overtaken(path)
    files.write(path, new, mode)
