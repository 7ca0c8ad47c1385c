"""One server's life: started on first use, restarted after a crash, its catalog kept fresh."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import CALL_SECONDS, Endpoint
from toolgate.protocol import messages
from toolgate.protocol.messages import Fields, RpcError, plain
from toolgate.protocol.peer import Failure, NeedsLogin, NotDelivered, Progress, Timeout
from toolgate.store import paths
from toolgate.store.server_catalogs import ServerCatalog, save_catalog, save_failure
from toolgate.upstream import listing
from toolgate.upstream.connection import TAKE_IN_SECONDS, Audience, Connection, Recheck, spawn
from toolgate.upstream.log import Log, log_file
from toolgate.upstream.opening import connect, prepare

MAX_BACKOFF = 30.0
BRIEFLY = 1.0  # how long a call waits on the housekeeping of its own server

_STOPPED = "was stopped"


class ServerError(ToolgateError):
    """Names the server, the cause and the log."""

    needs_login = False


class Upstream:
    """With `save` off, it writes no file."""

    def __init__(
        self,
        endpoint: Endpoint,
        catalog: ServerCatalog | None,
        audience: Audience,
        changed: Callable[[], None] = lambda: None,
        save: bool = True,
    ) -> None:
        self.endpoint, self.catalog = endpoint, catalog
        self._audience, self._changed, self._save = audience, changed, save
        self._tasks: set[asyncio.Task[Any]] = set()
        self._closing: set[asyncio.Task[Any]] = set()
        self._starting: asyncio.Task[Connection] | None = None
        self._stale: set[str] = set()
        self._failures, self._retry_at = 0, 0.0
        self.connection: Connection | None = None
        self.chores: set[asyncio.Task[Any]] = set()  # what a call or a listing should wait for
        self.error: ServerError | None = None  # why it last failed to start
        self.watched: set[str] = set()
        self.calls, self.last_used = 0, 0.0

    @property
    def is_listed(self) -> bool:
        """Whether its catalog was made with the definition as it stands."""
        return self.catalog is not None and self.catalog.fingerprint == self.endpoint.fingerprint

    @property
    def has_started(self) -> bool:
        return self._starting is not None

    async def ready(self) -> Connection:
        """The connection, once the catalog's tools are those of the server that will answer."""
        self.last_used = time.monotonic()
        if self.chores:
            await asyncio.wait(self.chores, timeout=BRIEFLY)
        return self.connection or await self._started()

    async def request(
        self,
        method: str,
        params: Fields,
        progress: Progress | None = None,
        recheck: Recheck | None = None,
    ) -> Fields:
        self.calls, self.last_used = self.calls + 1, time.monotonic()
        try:
            try:
                return await self._send(method, params, progress, recheck)
            except NotDelivered:
                return await self._send(method, params, progress, recheck)
        except NotDelivered as failure:
            raise ServerError(f"Server {self.endpoint.label} {failure}.") from None
        finally:
            self.calls -= 1

    async def watch(self) -> None:
        """Bring the server's subscriptions in line with `watched`."""
        connection = await self.ready()
        try:
            await connection.watch(self.watched, self._timeout)
        except Failure as failure:
            raise self._report(failure, connection.log) from None

    async def discover(self) -> None:
        """List everything that it offers, and stop it again unless it was called meanwhile."""
        connection = await self._started()
        await self._renew(connection, listing.KINDS[1:])
        if not self.last_used:
            self._drop(connection, Failure(_STOPPED))

    def announce(self, kind: str, save: bool = True) -> None:
        """Renew a list that has changed. A burst of announcements is taken as one."""
        if kind in listing.KINDS and kind not in self._stale:
            self._stale.add(kind)
            if self.connection:
                self._chore(self._renew(self.connection, [kind], save, after=0.02))

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self.connection:
            self._drop(self.connection, Failure(_STOPPED))
        await asyncio.gather(*self._tasks, *self._closing, return_exceptions=True)

    @property
    def _timeout(self) -> float:
        return self.endpoint.server.timeout or CALL_SECONDS

    async def _send(
        self, method: str, params: Fields, progress: Progress | None, recheck: Recheck | None
    ) -> Fields:
        connection = self.connection or await self.ready()
        secrets = connection.log.secrets
        try:
            result = await connection.request(method, params, self._timeout, progress, recheck)
        except RpcError as error:
            raise RpcError.of(secrets.hide_in(error.error)) from None
        except NotDelivered:
            raise
        except Failure as failure:
            if isinstance(failure, Timeout) and self.calls == 1:
                self._chore(self._check(connection))
            raise self._report(failure, connection.log) from None
        if "isError" in result and plain(result["isError"]):
            written = plain(result)
            return result if (hidden := secrets.hide_in(written)) == written else dict(hidden)
        return result

    async def _started(self) -> Connection:
        if self.connection:
            return self.connection
        if self._starting is None or self._starting.done():
            if self.error and time.monotonic() < self._retry_at:
                raise self.error.with_traceback(None)
            self._starting = spawn(self._start(), self._tasks)
        starting = self._starting
        await asyncio.wait([starting])  # a caller who gives up leaves the start to the others
        if starting.cancelled():
            raise ServerError(f"Server {self.endpoint.label} {_STOPPED}.")
        return starting.result()

    async def _start(self) -> Connection:
        endpoint = self.endpoint
        server, log = prepare(endpoint, log_file(endpoint) if self._save else None)
        known = self.catalog.protocol if self.catalog and self.is_listed else ""
        connection = None

        def make() -> Connection:
            made: Connection = Connection(
                endpoint, log, self._audience, self.announce, lambda why: self._lose(made, why)
            )
            return made

        try:
            if isinstance(server, Failure):
                raise server
            connection = await connect(server, known, make)
            try:
                await self._list(connection, "tools")
            except Failure:
                if connection.peer.closed or not self.is_listed:
                    raise
            if connection.asked_for_roots:
                # Such a server takes its folders from the answer, which the call must not overtake.
                if connection.peer.answering:
                    await asyncio.wait(connection.peer.answering.values(), timeout=BRIEFLY)
                await asyncio.sleep(TAKE_IN_SECONDS)
            if connection.peer.closed:
                raise connection.peer.closed
        except BaseException as failure:
            if connection:
                self._drop(connection, Failure(_STOPPED))
            if not isinstance(failure, Failure):
                raise
            self.error, self._failures = (
                self._report(failure, log, lasting=True),
                self._failures + 1,
            )
            self._retry_at = time.monotonic() + min(
                2 ** min(self._failures - 1, 9) - 1, MAX_BACKOFF
            )
            raise self.error from None
        self.connection, self.error, self._failures = connection, None, 0
        self._remember(save_failure, None)
        for kind in [self._stale.pop() for _ in list(self._stale)]:
            self.announce(kind)
        if self.last_used:  # the call goes first
            spawn(self._renew(connection, listing.KINDS[1:], after=0.05), self._tasks)
        if self.watched:
            spawn(connection.watch(self.watched, self._timeout), self._tasks)
        return connection

    async def _renew(
        self, connection: Connection, kinds: Iterable[str], save: bool = True, after: float = 0
    ) -> None:
        await asyncio.sleep(after)
        for kind in kinds:
            try:
                await self._list(connection, kind, save)
            except Failure as failure:  # the list from before still serves
                if not connection.peer.closed:
                    self._report(failure, connection.log)

    async def _list(self, connection: Connection, kind: str, save: bool = True) -> None:
        self._stale.discard(kind)
        blank, seconds = ServerCatalog(0, []), self.endpoint.server.start_timeout
        try:
            async with asyncio.timeout(seconds):
                fields = await listing.fetch(connection, self.endpoint, kind, self.catalog or blank)
        except TimeoutError:
            raise Timeout(f"did not list its {kind} within {seconds:g} s") from None
        catalog = listing.introduced(
            replace(self.catalog or blank, **fields), connection, self.endpoint
        )
        if catalog != self.catalog:
            self.catalog = catalog
            if save:
                self._remember(save_catalog, catalog)
            self._changed()

    async def _check(self, connection: Connection) -> None:
        """After a timeout: a slow call leaves the server its state, and a dead loop doesn't."""
        try:
            with suppress(RpcError):
                method = "server/discover" if connection.protocol == messages.STATELESS else "ping"
                await connection.request(method, {}, BRIEFLY * 0.9)
        except Timeout:
            if not self.calls:
                self._lose(connection, Failure("stopped answering"))

    def _chore(self, work: Coroutine[Any, Any, None]) -> None:
        task = spawn(work, self._tasks)
        self.chores.add(task)
        task.add_done_callback(self.chores.discard)

    def _lose(self, connection: Connection, why: Failure) -> None:
        if connection is self.connection:
            self._report(why, connection.log, lasting=True)
            self._drop(connection, why)

    def _drop(self, connection: Connection, why: Failure) -> None:
        if connection is self.connection:
            self.connection = None
        spawn(connection.close(why), self._closing)

    def _report(self, failure: Failure, log: Log, lasting: bool = False) -> ServerError:
        """A lasting failure is shown by `toolgate server list` until the server next starts."""
        text = f"Server {self.endpoint.label} {log.secrets.hide(str(failure)).rstrip('.')}."
        log.write(f"toolgate: {text}")
        error = ServerError(f"{text} Log: {paths.shown(log.path)}" if log.path else text)
        error.needs_login = isinstance(failure, NeedsLogin)
        if lasting:
            self._remember(save_failure, str(error))
        return error

    def _remember(self, save: Callable[[Endpoint, Any], None], value: Any) -> None:
        if self._save:
            with suppress(ToolgateError):  # a cache that can't be written only costs time
                save(self.endpoint, value)
