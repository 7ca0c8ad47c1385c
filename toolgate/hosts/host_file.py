"""A host's file at one moment, and changing its servers."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import TypeVar

from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Json
from toolgate.hosts import launcher
from toolgate.hosts.mcp_host import McpHost
from toolgate.store import files, paths

T = TypeVar("T")
_ATTEMPTS = 5


class _Overtaken(Exception):
    pass


class HostFile:
    def __init__(self, host: McpHost) -> None:
        self.host, self.path = host, host.file()
        self.data = files.read_bytes(self.path)
        self.document = host.parse(self.data, self.path)
        self.entries = host.entries(self.document, self.path)

    def check_servers_file(self) -> None:
        """In a shell with another XDG_DATA_HOME, every server would seem to have been removed."""
        gateways, servers = self.host.gateways(self.entries).values(), paths.servers_file()
        if not servers.exists() and any(launcher.option(each, "--server") for each in gateways):
            raise ToolgateError(
                f"{paths.shown(self.path)} names servers behind the gateway, but there is no"
                f" {paths.shown(servers)}. Check XDG_DATA_HOME, or remove those entries by hand."
            )

    def holding(self, entries: Json, preferred: bytes | None = None) -> bytes:
        """The file's content with these entries, and all else as it is."""
        if preferred is not None and self._holds(preferred, entries):
            return preferred
        # The TOML editor has errors of many kinds for layouts that it can't change.
        with suppress(Exception):
            edited = self.host.edit(self.data or b"", self.document, entries)
            if self._holds(edited, entries):
                return edited
        raise ToolgateError(
            f"Can't make this change in the way {paths.shown(self.path)} is laid out, perhaps"
            " because it gives a key twice. It is unchanged."
        )

    def save(self, data: bytes | None) -> None:
        if files.read_bytes(self.path) != self.data:
            raise _Overtaken
        if data != self.data:
            files.write(self.path, data, files.PRIVATE if self.data is None else None)

    def _holds(self, data: bytes, entries: Json) -> bool:
        try:
            document = self.host.parse(data, self.path)
        except ToolgateError:
            return False
        key = self.host.key
        rest_is_same = document | {key: None} == self.document | {key: None}
        return rest_is_same and (document.get(key) or {}) == entries


def change_file(host: McpHost, change: Callable[[HostFile], T], dry_run: bool) -> T:
    """A running host writes its file without toolgate's lock; then `change` starts again."""
    with nullcontext() if dry_run else files.locked(host.file()):
        for _ in range(_ATTEMPTS):
            with suppress(_Overtaken):
                return change(HostFile(host))
    raise ToolgateError(f"{paths.shown(host.file())} keeps changing. Quit {host.title} first.")
