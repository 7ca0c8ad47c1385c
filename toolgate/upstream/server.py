"""One server's life: started on first use, restarted after a crash, its catalog kept fresh."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import suppress
from typing import Any

from toolgate.core.servers import CALL_SECONDS, Endpoint
from toolgate.core.tools.tool import Tool
from toolgate.protocol.messages import Fields, RpcError, is_stateless, plain, table
from toolgate.protocol.peer import Failure, NeedsLogin, NotDelivered, Progress, Timeout
from toolgate.store.server_catalogs import ServerCatalog
from toolgate.upstream.connection import (
    KINDS,
    TAKE_IN_SECONDS,
    Audience,
    Recheck,
    ServerConnection,
    spawn,
)
from toolgate.upstream.failures import Failures, ServerError
from toolgate.upstream.session_catalog import SessionCatalog

BRIEF_SECONDS = 1.0  # how long a call waits on the upkeep of its own server
LATE_SECONDS = 2.5  # after its start, in which a server may still announce tools

_STOPPED = "was stopped"
_Send = Callable[[ServerConnection], Awaitable[Fields]]


class Upstream:
    """One MCP server: starts it when needed, restarts it, and keeps its catalog current.

    `changed` is called whenever the catalog changes. If `save` is false, no file is written.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        audience: Audience,
        changed: Callable[[], None] = lambda: None,
        save: bool = True,
    ) -> None:
        self.endpoint, self.known = endpoint, SessionCatalog(endpoint, audience, changed, save)
        self._audience, self._save = audience, save
        self._tasks: set[asyncio.Task[Any]] = set()
        self._closing: set[asyncio.Task[Any]] = set()
        self._starting: asyncio.Task[ServerConnection] | None = None
        self._fetching_remaining: asyncio.Task[Any] | None = None
        self._renewing: dict[str, asyncio.Task[Any]] = {}
        self._prepared: ServerConnection | None = None  # the last one that was made ready for calls
        self._stale: set[str] = set()
        self._started_at = 0.0
        self.failures = Failures(endpoint, save)
        self.connection: ServerConnection | None = None
        self.upkeep: set[asyncio.Task[Any]] = set()  # what a call or a listing should wait for
        self.watched: set[str] = set()
        self.calls, self.last_used = 0, 0.0

    @property
    def catalog(self) -> ServerCatalog | None:
        return self.known.catalog

    @property
    def has_started(self) -> bool:
        return self._starting is not None

    def has_expired(self, kind: str) -> bool:
        return self.known.has_expired(kind, is_running=self.connection is not None)

    def keep_running(self) -> None:
        """Start it without a call, for the sake of what it sends unasked."""
        if not self.last_used:
            self.last_used = time.monotonic()
            spawn(self.make_ready(), self._tasks)

    async def make_ready(self) -> ServerConnection:
        """Start the server if need be, and return the connection once its tools are listed."""
        self.last_used = time.monotonic()
        if self.upkeep:
            await asyncio.wait(self.upkeep, timeout=BRIEF_SECONDS)
        connection = self.connection
        if connection and connection is not self._prepared and connection.missed_roots:
            # It was started to be listed, and a stateless client takes questions only in a call.
            self._drop(connection, Failure(_STOPPED))
        connection = await self._ensure_started()
        if connection is not self._prepared and connection.asked_for_roots:
            # Such a server takes its folders from the answer, which the call must not overtake.
            if connection.peer.answering:
                await asyncio.wait(connection.peer.answering.values(), timeout=BRIEF_SECONDS)
            await asyncio.sleep(TAKE_IN_SECONDS)
        self._prepared = connection
        return connection

    async def call(
        self, tool: Tool, params: Fields, recheck: Recheck, progress: Progress | None = None
    ) -> Fields:
        """Call a tool that the rules have admitted. After any wait, `recheck` asks them again."""
        params = params | {"name": tool.remote_name}

        def is_offered() -> bool:
            tools = self.catalog.tools if self.catalog else []
            return any(each.remote_name == tool.remote_name for each in tools)

        async def check() -> None:
            await self.await_announcements(is_offered)
            await recheck()

        def send(connection: ServerConnection) -> Awaitable[Fields]:
            needs_task = table(tool.extra.get("execution")).get("taskSupport") == "required"
            has_task = "task" in params and not is_stateless(params)
            if needs_task and not has_task and not connection.stateless:
                return connection.call_as_task(params, self._timeout, progress)
            return connection.request("tools/call", params, self._timeout, progress, recheck)

        return await self._deliver(send, check)

    async def request(
        self, method: str, params: Fields, progress: Progress | None = None
    ) -> Fields:
        """Send any request other than a tool's call."""
        return await self._deliver(lambda to: to.request(method, params, self._timeout, progress))

    async def watch(self) -> None:
        """Bring the server's subscriptions in line with `watched`."""
        connection = await self.make_ready()
        try:
            await connection.watch(self.watched, self._timeout)
        except Failure as failure:
            raise self.failures.report(failure, connection.log) from None

    async def discover(self) -> None:
        """List all that it offers. If that is all it was started for, it stops a little later."""
        if self.connection and self._fetching_remaining and self._fetching_remaining.done():
            self._fetching_remaining = spawn(
                self._fetch_remaining(self.connection, KINDS), self._tasks
            )
        await self._ensure_started()
        if self._fetching_remaining:
            await asyncio.wait([self._fetching_remaining])

    def start_renewal(self, kind: str) -> "asyncio.Task[Any]":
        """Start asking the server for one kind of list again, and return the task that does it."""
        task = self._renewing.get(kind)
        if task is None or task.done():
            running = None if self.known.is_borrowed else self.connection
            work = self._renew(running, [kind]) if running else self.discover()
            task = self._renewing[kind] = spawn(work, self._tasks)
        return task

    async def await_announcements(
        self, until: Callable[[], bool], seconds: float = LATE_SECONDS
    ) -> None:
        """If the server has only just started, wait for any tools that it adds late."""
        while self.connection and self.known.announces("tools") and not until():
            if time.monotonic() > self._started_at + seconds:
                if self.upkeep:
                    await asyncio.wait(self.upkeep, timeout=BRIEF_SECONDS)
                return
            await asyncio.sleep(0.02)

    def reload(self) -> None:
        """Follow what another process has cached. A running server is asked itself."""
        cached = self.known.cached()
        if cached and self.connection is None and not self._is_starting:
            self.known.catalog = cached
        elif cached and self.catalog and cached.tools != self.catalog.tools:
            self.announce("tools", save=False)

    def announce(self, kind: str, save: bool = True) -> None:
        """Renew a list that has changed. A burst of announcements is taken as one."""
        if kind not in self._stale:
            self._stale.add(kind)
            if self.connection:
                self._start_upkeep(self._renew(self.connection, [kind], save, after=0.02))

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self.connection:
            self._drop(self.connection, Failure(_STOPPED))
        await asyncio.gather(*self._tasks, *self._closing, return_exceptions=True)

    @property
    def _timeout(self) -> float:
        return self.endpoint.server.timeout or CALL_SECONDS

    @property
    def _is_starting(self) -> bool:
        return self._starting is not None and not self._starting.done()

    async def _deliver(self, send: _Send, recheck: Recheck | None = None) -> Fields:
        """Send a request. One that certainly didn't run is sent once more, on a new connection."""
        self.calls, self.last_used = self.calls + 1, time.monotonic()
        try:
            try:
                return await self._send(send, recheck)
            except NotDelivered:
                return await self._send(send, recheck)
        except NotDelivered as failure:
            raise ServerError(f"Server {self.endpoint.label} {failure}.") from None
        finally:
            self.calls -= 1

    async def _send(self, send: _Send, recheck: Recheck | None) -> Fields:
        connection = self.connection
        if connection is None or connection is not self._prepared or self.upkeep:
            connection = await self.make_ready()
            if recheck:
                await recheck()
        secrets = connection.log.secrets
        try:
            result = await send(connection)
        except RpcError as error:
            raise RpcError.of(secrets.hide_in(error.error)) from None
        except NotDelivered:
            raise
        except Failure as failure:
            if isinstance(failure, Timeout) and self.calls == 1:
                self._start_upkeep(self._ping(connection))
            raise self.failures.report(failure, connection.log) from None
        if "isError" in result and plain(result["isError"]):
            written = plain(result)
            return result if (hidden := secrets.hide_in(written)) == written else dict(hidden)
        return result

    async def _ensure_started(self) -> ServerConnection:
        if self.connection:
            return self.connection
        if self._starting is None or self._starting.done():
            self.failures.check_pause()
            self._starting = spawn(self._start(), self._tasks)
        starting = self._starting
        await asyncio.wait([starting])  # a caller who gives up leaves the start to the others
        if starting.cancelled():
            raise ServerError(f"Server {self.endpoint.label} {_STOPPED}.")
        return starting.result()

    async def _start(self) -> ServerConnection:
        # A session starts from the cache, and shouldn't wait for these imports.
        from toolgate.upstream.log import log_file
        from toolgate.upstream.opening import connect, openings_for, prepare

        endpoint = self.endpoint
        server, log = prepare(endpoint, log_file(endpoint) if self._save else None)
        expected, known = self.catalog.tools if self.catalog else [], self.known.check_program()
        connection = None

        def make() -> ServerConnection:
            made: ServerConnection = ServerConnection(
                endpoint, log, self._audience, self.announce, lambda why: self._note_lost(made, why)
            )
            return made

        try:
            if isinstance(server, Failure):
                raise server
            openings = openings_for(server, known, self._audience.is_stateless)
            connection = await connect(server, openings, known.protocol if known else "", make)
            has_tools = await self._list_first(connection)
        except BaseException as failure:
            if connection:
                self._drop(connection, Failure(_STOPPED))
            if not isinstance(failure, Failure):
                raise
            raise self.failures.note_failed_start(failure, log) from None
        self.connection, self._started_at = connection, time.monotonic()
        self.failures.note_start()
        for kind in [self._stale.pop() for _ in list(self._stale)]:
            self.announce(kind)
        remaining = [kind for kind in KINDS if kind != "tools" or not has_tools]
        self._fetching_remaining = spawn(
            self._fetch_remaining(connection, remaining, expected), self._tasks
        )
        if self.watched:
            spawn(connection.watch(self.watched, self._timeout), self._tasks)
        return connection

    async def _list_first(self, connection: ServerConnection) -> bool:
        """List the tools of a server that has just started, and say whether that worked.

        If it didn't, an earlier list has to serve.
        """
        has_tools = True
        try:
            await self._list(connection, "tools")
        except Failure as failure:
            if not self.known.is_listed or isinstance(failure, NeedsLogin):
                raise
            has_tools = False
        if connection.peer.closed:
            raise connection.peer.closed
        return has_tools

    async def _fetch_remaining(
        self, connection: ServerConnection, kinds: Iterable[str], expected: Iterable[Tool] = ()
    ) -> None:
        """Fetch the remaining lists. `expected` are the tools that it had before it started."""
        has_more = "prompts" in connection.capabilities or "resources" in connection.capabilities
        delay = 0.05 if has_more and self.calls else 0  # the call that started it goes first
        has_tools = await self._renew(connection, kinds, after=delay)
        if has_tools and self.catalog:
            listed = {tool.remote_name for tool in self.catalog.tools}
            is_whole = all(tool.remote_name in listed for tool in expected)
            self.known.confirm(is_settled=is_whole and not connection.peer.closed)
        spawn(self._linger(connection, has_tools), self._tasks)

    async def _linger(self, connection: ServerConnection, has_tools: bool) -> None:
        """Wait for late announcements, and then stop the server unless it has been used."""
        await asyncio.sleep(self._started_at + LATE_SECONDS - time.monotonic())
        if busy := [task for task in (*self.upkeep, *self._renewing.values()) if not task.done()]:
            await asyncio.wait(busy)
        if has_tools and not connection.peer.closed:
            self.known.confirm(is_settled=True)
        if not self.last_used:
            self._drop(connection, Failure(_STOPPED))

    async def _renew(
        self,
        connection: ServerConnection,
        kinds: Iterable[str],
        save: bool = True,
        after: float = 0,
    ) -> bool:
        """Fetch these lists again. Return False if the tools were among them, and that failed."""
        if after:
            await asyncio.sleep(after)
        has_tools = True
        for kind in kinds:
            try:
                await self._list(connection, kind, save)
            except Failure as failure:  # the list from before still serves
                has_tools &= kind != "tools"
                if not connection.peer.closed:
                    self.failures.report(failure, connection.log)
        return has_tools

    async def _list(self, connection: ServerConnection, kind: str, save: bool = True) -> None:
        self._stale.discard(kind)
        await self.known.fetch(connection, kind, save)

    async def _ping(self, connection: ServerConnection) -> None:
        """After a timeout, ping the server, and stop it if it does not answer that either."""
        try:
            with suppress(RpcError):
                method = "server/discover" if connection.stateless else "ping"
                await connection.request(method, {}, BRIEF_SECONDS * 0.9)
        except Timeout:
            if not self.calls:
                self._note_lost(connection, Failure("stopped answering"))

    def _start_upkeep(self, work: Coroutine[Any, Any, object]) -> None:
        task = spawn(work, self._tasks)
        self.upkeep.add(task)
        task.add_done_callback(self.upkeep.discard)

    def _note_lost(self, connection: ServerConnection, why: Failure) -> None:
        if connection is self.connection:
            self.failures.report(why, connection.log, lasting=True)
            self._drop(connection, why)

    def _drop(self, connection: ServerConnection, why: Failure) -> None:
        if connection is self.connection:
            self.connection = None
        spawn(connection.close(why), self._closing)
