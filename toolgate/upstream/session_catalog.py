"""What a session knows of one server's lists, and whether that still holds."""

import asyncio
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import Endpoint, Server, digest, expand
from toolgate.protocol.messages import table
from toolgate.protocol.peer import Timeout
from toolgate.store.server_catalogs import (
    Circumstances,
    ServerCatalog,
    catalog_for,
    listed_at,
    update_catalog,
)
from toolgate.upstream.connection import Audience, ServerConnection

# The seconds after which a catalog is checked, even if nothing seems to have changed.
MAX_AGE = 86_400.0

# Terminals, shells and hosts give these a new value in every session. PATH counts only through
# the program that it leads to.
_PER_SESSION = re.compile(
    r"_$|(?:OLD)?PWD$|SHLVL$|PATH$|COLUMNS$|LINES$|STY$|TERM|COLORTERM|TMUX|ZELLIJ|SSH_|DIRENV_"
    r"|KITTY_|WEZTERM_|ALACRITTY_|VSCODE_|GNOME_|TOOLGATE_|WINDOW|INVOCATION_ID|JOURNAL_STREAM"
    r"|CLAUDE_CODE_|npm_config_user_agent|.*(?:SESSION_ID|SESSION|THREAD_ID|RUN_ID|PID|TTY|SOCK|SOCKET|SSE_PORT)$"
)


class SessionCatalog:
    """A server's catalog in one session. It starts from the cache, and is saved back to it.

    `changed` is called whenever the catalog changes. If `save` is false, no file is written.
    """

    def __init__(
        self, endpoint: Endpoint, audience: Audience, changed: Callable[[], None], save: bool
    ) -> None:
        self._endpoint, self._changed, self._save = endpoint, changed, save
        self._fetched: dict[str, float] = {}  # when each kind of list last came from the server
        self.circumstances = circumstances_of(endpoint, audience)
        self.catalog = catalog_for(endpoint, self.circumstances)
        self._listed_at = listed_at(endpoint, self.circumstances)

    @property
    def is_listed(self) -> bool:
        """Whether the catalog was made with the definition as it stands."""
        return self.catalog is not None and self.catalog.fingerprint == self._endpoint.fingerprint

    @property
    def is_current(self) -> bool:
        """Whether there is no reason to ask the server again."""
        catalog = self.catalog
        return bool(
            catalog
            and catalog.circumstances == self.circumstances
            and catalog.is_settled
            and abs(time.time() - self._listed_at) < MAX_AGE
            and (catalog.tools or self._fetched)
        )

    @property
    def is_borrowed(self) -> bool:
        """Whether the catalog is another folder's, and so lacks its prompts and resources."""
        return (
            self.catalog is not None
            and self.catalog.circumstances.place != self.circumstances.place
        )

    def announces(self, kind: str) -> bool:
        """Say whether the server says when this kind of list changes."""
        capabilities = self.catalog.capabilities if self.catalog else {}
        return bool(table(capabilities.get(kind)).get("listChanged"))

    def has_expired(self, kind: str, is_running: bool) -> bool:
        """Say whether a client that asks for a list now should get it from the server."""
        catalog = self.catalog
        if catalog is None or kind not in catalog.capabilities:
            return False
        if kind != "tools" and self.is_borrowed:
            return True
        # Every session lists tools, so an expired list of them starts no server.
        may_ask = is_running or (kind != "tools" and kind in catalog.lifetimes)
        age = time.time() - self._fetched.get(kind, self._listed_at)
        return may_ask and not self.announces(kind) and age >= catalog.lifetimes.get(kind, 0)

    def check_program(self) -> ServerCatalog | None:
        """Return the catalog if it was made with the program that would start now.

        Otherwise forget the catalog's protocol version, and return None.
        """
        catalog = self.catalog
        if catalog and not (
            self.is_listed and catalog.circumstances.program == self.circumstances.program
        ):
            self.catalog = replace(catalog, protocol="")
            return None
        return catalog

    async def fetch(self, connection: ServerConnection, kind: str, save: bool = True) -> None:
        """Ask the server for one kind of list."""
        from toolgate.upstream import listing  # slow to import, and of no use to a cached start

        blank, seconds = ServerCatalog(0, []), self._endpoint.server.start_timeout
        try:
            async with asyncio.timeout(seconds):
                fields = await listing.fetch(
                    connection, self._endpoint, kind, self.catalog or blank
                )
        except TimeoutError:
            raise Timeout(f"did not list its {kind} within {seconds:g} s") from None
        catalog = replace(self.catalog or blank, **fields)
        catalog = listing.with_greeting(catalog, connection, self._endpoint)
        self._fetched[kind] = time.time()
        if catalog != self.catalog:
            self.catalog = catalog
            if save and catalog.circumstances == self.circumstances:
                self._write(catalog)
            self._changed()

    def confirm(self, is_settled: bool) -> None:
        """Save the catalog as this session's own, now that the server has given every list."""
        if self.catalog and not (self.is_current and is_settled):
            self.catalog = replace(
                self.catalog, circumstances=self.circumstances, is_settled=is_settled
            )
            self._write(self.catalog)

    def cached(self) -> ServerCatalog | None:
        """Read what another process has cached for this session, if it is of use here."""
        catalog = catalog_for(self._endpoint, self.circumstances)
        if catalog is None or catalog.fingerprint != self._endpoint.fingerprint:
            return None
        # `server refresh` removes this session's file, and then the catalog counts as old.
        self._listed_at = listed_at(self._endpoint, self.circumstances)
        return (
            catalog if catalog.circumstances == self.circumstances or not self.is_listed else None
        )

    def _write(self, catalog: ServerCatalog) -> None:
        self._listed_at = time.time()
        if self._save:
            with suppress(ToolgateError):  # a cache that can't be written only costs time
                update_catalog(self._endpoint, catalog)


def circumstances_of(endpoint: Endpoint, audience: Audience) -> Circumstances:
    try:
        server = expand(endpoint.server, os.environ)
    except ToolgateError:
        server = endpoint.server
    folder, client = _real("."), digest(audience.capabilities, audience.is_stateless)
    definition = repr((server.command, server.args, server.env, server.url, server.headers))
    if server.url:
        return Circumstances(
            digest(endpoint.fingerprint, definition), digest(ascii(folder)), client
        )
    own_folder = _real(os.path.expanduser(server.cwd)) if server.cwd else folder
    return Circumstances(
        launch=digest(endpoint.fingerprint, definition, ascii(own_folder)),
        folder=digest(ascii(folder)),
        client=client,
        program=digest(_program_files(server, own_folder)),
        inherited=_inherited(tuple(os.environb.items()), endpoint.withheld),
    )


def _program_files(server: Server, folder: str) -> list[object]:
    """Stamps of the executable, and of the first argument that is a file, such as a script."""
    command = os.path.expanduser(server.command)
    on_path = [os.path.join(each, command) for each in os.get_exec_path(os.environ | server.env)]
    stamps: list[object] = []
    for candidates in ([command] if "/" in command else on_path, server.args):
        paths = (os.path.join(folder, each) for each in candidates)
        if path := next(filter(os.path.isfile, paths), None):
            try:
                status = os.stat(path)
            except OSError:
                continue
            stamps.append((status.st_ino, status.st_size, status.st_mtime_ns))
    return stamps


@lru_cache(maxsize=1)
def _inherited(variables: tuple[tuple[bytes, bytes], ...], withheld: tuple[str, ...]) -> int:
    named = ((os.fsdecode(name), name, value) for name, value in sorted(variables))
    return digest(
        [pair for name, *pair in named if not (name in withheld or _PER_SESSION.match(name))]
    )


def _real(folder: str) -> str:
    try:
        return os.path.realpath(folder)
    except (OSError, ValueError):  # it has been deleted, or can't be a path
        return folder
