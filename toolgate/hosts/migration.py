"""Giving a host back the servers that releases 0.1.0 and 0.2.0 moved into servers.toml.

Nothing else knows that servers were ever moved. The backups of those releases are never removed.
"""

import glob
import os
import re
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.config import Config
from toolgate.core.rules.layers import every_entry
from toolgate.core.servers import (
    VARIABLE,
    Endpoint,
    Server,
    is_twin,
    safe_name,
    servers_table,
    with_texts,
)
from toolgate.core.text import fold
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts import reconcile
from toolgate.hosts.earlier import Patch, reverted
from toolgate.hosts.files.documents import Document, table_at
from toolgate.hosts.files.gateway_line import ENTRY, is_from_connect, option, runs_gateway
from toolgate.hosts.parts.gateway import format_of, held_gateways, permissions
from toolgate.hosts.parts.servers import CannotRun, exclusion, own_reference
from toolgate.hosts.plans import Plan, Step, Write
from toolgate.hosts.snapshot import Snapshot
from toolgate.store import baselines, files, history, paths
from toolgate.store.server_catalogs import CachedTools, read_catalog
from toolgate.store.servers import Servers, decode_servers, encode_servers
from toolgate.upstream.masking import holds_secret

_LAUNCH_KEYS = ("type", "command", "args", "env", "url", "headers")


class _Original(Struct, frozen=True):
    """A server as its host had it, and what it became."""

    entry: Json
    server: Server


class _Backup(Struct):
    had_file: bool = True
    originals: dict[str, _Original] = {}  # by their names in the host
    patches: list[Patch] = []
    removed: set[str] = set()  # the originals that the user has removed with `server remove`


class Migration(Struct, frozen=True):
    """The plan that gives servers back, and what `connect` has to know afterwards."""

    plan: Plan = Plan()
    gateways: dict[str, Json] = {}  # the gateway's entries that it removes
    names: dict[str, str] = {}  # the host's name for each server that goes back


def migrate(host: Snapshot, staying: dict[str, str] | None = None) -> Migration:
    """Plan the return of the moved servers. `staying` says why some can't go, by their names.

    For `disconnect` it is None, and all go back.
    """
    if not host.spec.servers or not (_folder(host).exists() or paths.servers_file().exists()):
        return Migration()
    path = format_of(host).file(host)
    held = [entry for entry in host.shared(path).held if entry.role == "switch"]
    if not _ReturningServers(host).is_due():
        return Migration()
    # The backup knows the file's bytes from before any switch was added to it.
    writes = _writes_keeping(host, path, [e for e in host.shared(path).held if e not in held])
    moving = _ReturningServers(host.after(writes))
    writes += moving.writes(staying)
    back = host.after(writes)
    writes += _writes_keeping(back, path, [*back.shared(path).held, *held])
    merged: dict[Path, Write] = {}
    for write in sorted(writes, key=lambda write: write.path == paths.servers_file()):
        first = merged.get(write.path, write)
        merged[write.path] = replace(
            write, before=first.before, tables=first.tables or write.tables
        )
    return Migration(Plan(moving.steps, list(merged.values())), moving.gateways, moving.names)


def reasons_to_stay(
    host: Snapshot, config: Config, confirm: Callable[[str], bool]
) -> dict[str, str]:
    """Say why moved servers have to stay behind the gateway, by their names in servers.toml."""
    if not host.spec.servers or not (returning := _ReturningServers(host)).is_due():
        return {}
    returning.writes(None)
    path, reasons = format_of(host).file(host), {}
    blocked = host.spec.extension.obstacle(host) if host.spec.extension else ""
    for known_as, name in returning.names.items():
        is_renamed = fold(known_as) != fold(safe_name(name))
        if blocked:
            reasons[known_as] = blocked
        elif is_renamed and any(fold(known_as) in fold(each) for each in every_entry(config)):
            reasons[known_as] = f"rules know it as {known_as}, which {host.title} does not call it"
        elif known_as in returning.lossy:
            reasons[known_as] = f"{host.title} can't take all that servers.toml says about it"
        elif holds_secret(returning.entries[name]) and _is_tracked(path):
            what = f"would write a secret into {paths.shown(path)}, which git tracks"
            if not confirm(f"Putting {name} back {what}. Put it back?"):
                reasons[known_as] = f"putting it back {what}. Use a variable in servers.toml"
    return reasons


def hand_over_baselines(host: Snapshot, migration: Migration) -> None:
    """Let a change of a tool that the user has not accepted go on waiting in the host."""
    for known_as, name in migration.names.items():
        baselines.hand_to_host(known_as, host.name, name)


def earlier_folders(host: Snapshot) -> dict[str, str]:
    """Return the XDG variables with which an earlier release wrote the gateway's entry."""
    entries = host.spec.servers.entries(host).values() if host.spec.servers else ()
    for entry in entries:
        with suppress(ValueError, IndexError):
            return paths.from_option(option(entry, "--folders")[-1])
    return {}


class _ReturningServers:
    """Works out the host's entries with the moved servers among them."""

    def __init__(self, host: Snapshot) -> None:
        self.host, self.form, self.origin = host, format_of(host), _origin(host)
        self.path = self.form.file(host)
        self.servers = {name: self._with_origin(each) for name, each in host.stored_servers.items()}
        self.own = {n: each for n, each in self.servers.items() if self.origin in each.origins}
        self.entries = dict(table_at(host.shared(self.path).content, self.form.key))
        self.gateways = {
            name: entry
            for name, entry in self.entries.items()
            if runs_gateway(entry) and (name == ENTRY or self._stands_in_for_one(entry))
        }
        self.steps: list[Step] = []
        self.names: dict[str, str] = {}
        self.lossy: set[str] = set()  # those of which the host can't say all that servers.toml does

    def is_due(self) -> bool:
        """Say whether there is anything to do. A host may write an older copy of its file back."""
        if self.own or not (_folder(self.host) / "changes.json").exists():
            return bool(self.own)
        return self._has_earlier_gateway() or not self.host.has(self._last_copies_file)

    def writes(self, staying: dict[str, str] | None) -> list[Write]:
        host, backup, had = self.host, self._backup(), dict(self.entries)
        self.host.document(self.path)  # a broken file stops this
        kept = staying or {}
        going = {name: server for name, server in self.own.items() if name not in kept}
        self.entries = {n: each for n, each in self.entries.items() if n not in self.gateways}
        # Where a name was used again, the later server has it.
        for name, known_as in {s.origins[self.origin]: n for n, s in going.items()}.items():
            self._put_back(name, known_as, going[known_as], backup.originals.get(name))
        copies = {name: each.entry for name, each in backup.originals.items()}
        copies |= host.settings(self._last_copies_file)
        returned = list(self.names.values())
        if not self.own:  # servers.toml was lost, or has given them back before
            free = (n for n in copies if n not in self.entries and n not in self._removed(backup))
            returned = [name for name in free if self.form.mode != "host" or name in had]
            self.entries |= {name: copies[name] for name in returned}
        behind = {self.own[name].origins[self.origin] for name in kept}
        if returned:
            self.steps.insert(0, Step("return", names=tuple(returned)))
        self.steps += [Step("behind", name, reason=why) for name, why in kept.items()]
        if lost := [name for name in copies if name not in {*self.entries, *behind}]:
            self.steps.append(Step("lost", paths.shown(self._last_copies_file), tuple(lost)))
        copies |= {name: self.entries[name] for name in returned}
        servers = self._without(going)
        if still := [name for name in going if name in servers]:
            self.steps.append(Step("keep", names=tuple(still)))
        key, stored = self.form.key, paths.servers_file()
        record = msgspec.json.format(msgspec.json.encode(copies), indent=2)
        data = encode_servers(host.read(stored), host.stored_servers, servers)
        tables = servers_table(host.stored_servers), servers_table(servers)
        return [
            host.writing(self._last_copies_file, record, files.PRIVATE),
            replace(
                host.writing(self.path, self._restored(backup)),
                tables=({key: had}, {key: self.entries}),
            ),
            replace(host.writing(stored, data, files.PRIVATE), tables=tables),
        ]

    @property
    def _last_copies_file(self) -> Path:
        return _folder(self.host) / "returned.json"

    def _has_earlier_gateway(self) -> bool:
        return not all(map(is_from_connect, self.gateways.values()))

    def _stands_in_for_one(self, entry: Json) -> bool:
        return self.form.mode == "host" and len(option(entry, "--server")) == 1

    def _with_origin(self, server: Server) -> Server:
        # A servers.toml from another machine may name a folder that was never connected here.
        for origin, name in server.origins.items():
            is_foreign = origin.split(" ")[0] == self.host.name and origin != self.origin
            if is_foreign and not _folder_of(origin).exists():
                others = {key: each for key, each in server.origins.items() if key != origin}
                return replace(server, origins={self.origin: name} | others)
        return server

    def _backup(self) -> _Backup:
        with suppress(ToolgateError):  # a damaged one counts as missing
            backup: _Backup | None = files.read_json(_folder(self.host) / "changes.json", _Backup)
            return backup or _Backup()
        return _Backup()

    def _removed(self, backup: _Backup) -> set[str]:
        """Return the host's names for the servers that the user has removed on purpose."""
        removed = set(backup.removed)
        for step in history.undoable_edits():
            if step.file == "servers" and step.label.startswith("server remove"):
                before, after = decode_servers(step.before), decode_servers(step.after)
                removed |= {
                    s.origins.get(self.origin, "") for n, s in before.items() if n not in after
                }
        return removed

    def _put_back(
        self, name: str, known_as: str, server: Server, original: _Original | None
    ) -> None:
        form = self.form
        if not server.is_offered_to(self.host.name):
            return
        gateway = self.gateways.get(ENTRY) or held_gateways(self.host).get(ENTRY, {})
        if form.mode == "host":
            # The user may have renamed its entry since, or removed it.
            names = [n for n, e in self.gateways.items() if known_as in option(e, "--server")]
            name = name if name in names else next(iter(names), name)
            if not names and name not in self.entries and original:
                return
            gateway = self.gateways.get(name, {})
        catalog = read_catalog(Endpoint(known_as, "", server), CachedTools)
        tools = catalog.tools if catalog else []
        if form.mode == "list":  # only there does the host know the tools by their names
            with suppress(CannotRun):
                denies = form.read(gateway).excludes
                denied = exclusion(None, [tool.remote_name for tool in tools if denies(tool.name)])
                server = replace(server, exclude=server.exclude + denied)
        is_taken = name in self.entries
        if not is_taken:
            self.entries[name] = self._entry_now(server, tools, original, gateway)
            self.names[known_as] = name
        if not self._says_all(name, server, tools, original):
            self.lossy.add(known_as)
            self.steps.append(Step("taken" if is_taken else "partial", name))

    def _entry_now(
        self, server: Server, tools: list[Tool], original: _Original | None, gateway: Json
    ) -> Json:
        """Return the original entry, with the edits made since in either file."""
        form, write = self.form, _WRITERS[self.host.name]
        names = [tool.remote_name for tool in tools]
        entry = now = write(server, names)
        approval = form.gateway_approval(self.host, gateway)
        if original:
            then, entry = write(original.server, names), dict(original.entry)
            entry |= {key: value for key, value in now.items() if then.get(key) != value}
            for key in then.keys() - now.keys():
                entry.pop(key, None)
            if then.get("url") != now.get("url"):
                entry.pop("httpUrl", None)  # Gemini CLI's other spelling, which would win
            if gateway and approval != (approved := form.approval(entry)):
                entry = {k: v for k, v in entry.items() if k not in approved} | approval
        elif form.mode != "host":
            entry = now | approval | {k: gateway[k] for k in form.timeout[:1] if k in gateway}
        if form.mode == "host":
            own = {key: value for key, value in gateway.items() if key not in _LAUNCH_KEYS}
            entry = {k: value for k, value in entry.items() if k in (*_LAUNCH_KEYS, *own)} | own
            # Those that only pass a variable on to the gateway were written by `connect`.
            env = {k: v for k, v in table_at(gateway, "env").items() if v != own_reference(k, "")}
            if server.command and env:
                entry["env"] = env | table_at(entry, "env")
        return entry

    def _says_all(
        self, name: str, server: Server, tools: list[Tool], original: _Original | None
    ) -> bool:
        """Say whether the host's entry and rules now hold all that servers.toml does."""
        with suppress(CannotRun):
            read = self.form.read(table_at(self.entries, name))
            if not original or original.server.exclude != server.exclude:
                by_rules = permissions(self.host).exclusions(name, read, tools)
                if server.exclude not in (read.exclude, by_rules):
                    return False
            limit = self.form.with_timeouts(read, self.entries[name]).timeout
            # Release 0.1.0 stored `${NAME}` for some variables that are now read as `${NAME:-}`.
            one, other = (with_texts(s, lambda t: t.replace(":-}", "}")) for s in (read, server))
            is_same = is_twin(one, other) and one.cwd == other.cwd
            return is_same and (server.timeout or 0) <= (limit or 0)
        return False

    def _without(self, returned: Servers) -> Servers:
        """Return servers.toml without what was only there for this host."""
        servers = dict(self.servers)
        for name, server in returned.items():
            origins = {key: each for key, each in server.origins.items() if key != self.origin}
            hosts = server.hosts
            if hosts and not any(key.split(" ")[0] == self.host.name for key in origins):
                hosts = tuple(each for each in hosts if fold(each) != self.host.name)
            servers[name] = replace(server, origins=origins, hosts=hosts)
            has_login = (paths.data_dir() / "logins" / f"{name}.json").exists()
            is_back = name not in self.lossy and server.is_offered_to(self.host.name)
            if hosts == () and is_back and not (has_login or server.accounts):
                del servers[name]
        return servers

    def _restored(self, backup: _Backup) -> bytes | None:
        """Return the file with the new entries, in its original bytes where those say the same."""
        document, key = self.host.document(self.path), self.form.key
        original = reverted(document.data or b"", backup.patches)
        rest = {name: each for name, each in document.content.items() if name != key}
        with suppress(ToolgateError):
            if not self.entries and Document(self.path, original).content == rest | {key: {}}:
                return original
        content = document.content | {key: self.entries} if self.entries else rest
        data = document.with_content(content, original).data
        return data if content or backup.had_file else None


def _writes_keeping(host: Snapshot, path: Path, entries: list[Any]) -> list[Write]:
    """Return the writes that leave one file with just these entries of toolgate's."""
    others = {each: host.shared(each).held for each in host.shared_kinds}
    return reconcile.plan(host, reconcile.Goal(None, others | {path: entries})).changes


def _origin(host: Snapshot) -> str:
    """Return what marks a server as having come from this folder of the host."""
    usual = (Path.home(), Path.home() / f".{host.name}")
    if not host.chosen or Path(host.chosen) in usual or host.spec.variable.startswith("XDG_"):
        return host.name
    return f"{host.name} {paths.shown(Path(host.chosen))}"


def _folder(host: Snapshot) -> Path:
    return _folder_of(_origin(host))


def _folder_of(origin: str) -> Path:
    name, _, folder = origin.partition(" ")
    return (
        paths.data_dir() / "backups" / (f"{name}-{crc32(origin.encode()):08x}" if folder else name)
    )


def _is_tracked(path: Path) -> bool:
    real = Path(os.path.realpath(path))
    line = ["git", "-C", str(real.parent), "ls-files", "--error-unmatch", "--", real.name]
    with suppress(OSError):
        return subprocess.run(line, capture_output=True, input=b"").returncode == 0
    return False


def _spelled(server: Server, spell: Callable[[str, str | None], str] = own_reference) -> Server:
    return with_texts(server, lambda text: VARIABLE.sub(lambda m: m[1] or spell(m[2], m[3]), text))


def _filled(**settings: Any) -> Json:
    return {k: list(v) if isinstance(v, tuple) else v for k, v in settings.items() if v}


def _tool_lists(server: Server, tools: list[str], allowed_key: str, denied_key: str) -> Json:
    """Spell `exclude` as a host's lists. A glob becomes the names of the tools that it holds."""
    names = [entry.strip().removeprefix("!") for entry in server.exclude]
    names = [*dict.fromkeys([*(name for name in names if not glob.has_magic(name)), *tools])]
    if "*" in server.exclude:
        return {allowed_key: [name for name in names if not server.excludes(name)]}
    return _filled(**{denied_key: [name for name in names if server.excludes(name)]})


def _for_claude(server: Server, tools: list[str]) -> Json:
    s = _spelled(server)
    launch = _filled(command=s.command, args=s.args, env=s.env, url=s.url, headers=s.headers)
    return {"type": "http" if s.url else "stdio"} | launch


def _for_codex(server: Server, tools: list[str]) -> Json:
    s, reference = _spelled(server), r"\$\{(\w+)(?::-)?\}"
    passed = [n for n, value in server.env.items() if value in (f"${{{n}}}", f"${{{n}:-}}")]
    named = {k: m[1] for k, v in server.headers.items() if (m := re.fullmatch(reference, v))}
    token = re.fullmatch(f"Bearer {reference}", server.headers.get("Authorization", ""))
    taken = [*named, *(["Authorization"] if token else [])]
    return _filled(
        command=s.command,
        args=s.args,
        env_vars=passed,
        cwd=s.cwd,
        env={name: value for name, value in s.env.items() if name not in passed},
        url=s.url,
        bearer_token_env_var=token and token[1],
        http_headers={name: value for name, value in s.headers.items() if name not in taken},
        env_http_headers=named,
    ) | _tool_lists(server, tools, "enabled_tools", "disabled_tools")


def _for_gemini(server: Server, tools: list[str]) -> Json:
    s = _spelled(server)
    entry = _filled(command=s.command, args=s.args, env=s.env, cwd=s.cwd, url=s.url)
    lists = _tool_lists(server, tools, "includeTools", "excludeTools")
    return entry | _filled(headers=s.headers) | lists


def _for_opencode(server: Server, tools: list[str]) -> Json:
    s = _spelled(server, lambda name, _: f"{{env:{name}}}")
    if s.url:
        return _filled(type="remote", url=s.url, headers=s.headers)
    return _filled(type="local", command=(s.command, *s.args), environment=s.env, cwd=s.cwd)


_WRITERS = {
    "claude": _for_claude,
    "codex": _for_codex,
    "gemini": _for_gemini,
    "opencode": _for_opencode,
    "kilo": _for_opencode,
}
