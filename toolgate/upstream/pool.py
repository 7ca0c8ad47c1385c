"""The servers in servers.toml, followed as the file changes: for the gateway and the library."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from toolgate.core.errors import ToolgateError, unknown
from toolgate.core.servers import Endpoint, Loan, endpoints, is_twin
from toolgate.core.tables import spelling
from toolgate.core.tools.naming import label_of
from toolgate.core.tools.tool import Json, Tool
from toolgate.protocol.messages import RpcError, plain, text_result
from toolgate.store import files, paths
from toolgate.store.catalogs import described
from toolgate.store.server_catalogs import (
    CachedTools,
    catalog_file,
    catalog_stamps,
    read_catalog,
    read_failure,
    tools_of,
)
from toolgate.store.servers import Servers, decode_servers
from toolgate.store.toml import MAX_BYTES
from toolgate.upstream.connection import Audience, Recheck, spawn
from toolgate.upstream.failures import ServerError
from toolgate.upstream.server import BRIEF_SECONDS, Upstream

CACHE_SECONDS = 0.4  # between looks at what other processes have cached
FIRST_LIST_SECONDS = 5.0  # how long listings wait for a server that has no catalog
CHECK_DELAY = 0.5  # before a doubtful catalog is checked, so that the session's start goes first
CHECKS_AT_ONCE = 8
RETRY_SECONDS = 60.0  # before one that failed to give a catalog is tried again unasked


class Connectors:
    """The servers that one host is offered, and their tools.

    Use it from one event loop. Only `is_outdated` and the attributes may be read from elsewhere.
    `tools` is a new list whenever anything changed. `problem` says what is wrong with the file
    now; the last good servers stay, and `broken` is set if there have been none.
    `is_wanted` says whether a server may be started just to check its catalog. One that `is_off`
    is not even started to get its first.
    """

    def __init__(
        self,
        host: str | None = None,
        only: Sequence[str] = (),
        withheld: tuple[str, ...] = (),
        audience: Audience | None = None,
        changed: Callable[[], object] = lambda: None,
        is_wanted: Callable[[Upstream], bool] = lambda upstream: True,
        loan: Loan | None = None,
        is_off: Callable[[str], bool] = lambda server: False,
    ) -> None:
        self._is_off = is_off
        self._host, self._only, self._changed = host, only, changed
        self._loan = loan or Loan()
        self._withheld, self._audience = withheld + self._loan.withheld, audience or Audience()
        self._left_out: dict[str, str] = {}
        self._is_wanted, self._check_slots = is_wanted, asyncio.Semaphore(CHECKS_AT_ONCE)
        self._client: tuple[str, Json] = "", {}
        self._path = paths.servers_file()
        self._stamp: object = object()
        self._cached: dict[str, files.Stamp] = {}
        self._cache_due = 0.0
        self._servers: Servers = {}
        self._clashing: list[Endpoint] = []
        self._tasks: set[asyncio.Task[Any]] = set()
        self._discovering: dict[Upstream, tuple[asyncio.Task[Any], float, float]] = {}
        self._retired: set[Upstream] = set()
        self.upstreams: dict[str, Upstream] = {}
        self.tools: list[Tool] = []
        self.described: dict[str, str] = {}
        self.problem, self.broken = "", True
        if self.is_outdated():
            self.follow()

    def is_outdated(self) -> bool:
        """Say whether `follow` has anything to do. As a rule it costs one system call."""
        client = self._audience.version, self._audience.capabilities
        if not client[0]:
            return False  # Which catalogs to read depends on the client, which hasn't spoken yet.
        if client != self._client or files.stamp(self._path) != self._stamp:
            return True
        if time.monotonic() < self._cache_due:
            return False
        if catalog_stamps() != self._cached:
            return True
        self._cache_due = time.monotonic() + CACHE_SECONDS
        return False

    def follow(self) -> None:
        """Take in changes to servers.toml and to the cached catalogs."""
        stamp, cached = files.stamp(self._path), catalog_stamps()
        before, self._cached = self._cached, cached
        client = self._audience.version, self._audience.capabilities
        is_new_client, self._client = client != self._client, client
        for upstream in self.upstreams.values():
            name = catalog_file(upstream.endpoint).name
            if cached.get(name) != before.get(name):
                was_current = upstream.known.is_current
                upstream.reload()
                if was_current:  # so that it is checked at once, if it has become doubtful
                    self._discovering.pop(upstream, None)
        if stamp != self._stamp or is_new_client:
            self._stamp = stamp
            self._read(is_new_client)
        self._publish()

    def discover(self) -> None:
        """Start listing the servers that have no catalog, or one that may be out of date."""
        now = time.monotonic()
        for upstream in self.upstreams.values():
            last = self._discovering.get(upstream)
            if upstream.known.is_current or (last and (now < last[2] or not last[0].done())):
                continue
            if self._is_off(upstream.endpoint.name):
                continue
            # One that has failed before, here or in another process, holds nobody up again.
            is_awaited = not (upstream.known.is_listed or last or read_failure(upstream.endpoint))
            work = self._check(upstream) if upstream.known.is_listed else upstream.discover()
            deadline = now + FIRST_LIST_SECONDS if is_awaited else now
            self._discovering[upstream] = spawn(work, self._tasks), deadline, now + RETRY_SECONDS

    async def await_catalogs(self, without_limit: bool = False) -> None:
        """Wait briefly for servers that have no catalog yet, or `without_limit` for each."""
        self.discover()
        for upstream, (task, deadline, _) in list(self._discovering.items()):
            left = deadline - time.monotonic()
            if not task.done() and (left > 0 or (without_limit and not upstream.known.is_listed)):
                await asyncio.wait([task], timeout=None if without_limit else left)
        if upkeep := [task for each in self.upstreams.values() for task in each.upkeep]:
            await asyncio.wait(upkeep, timeout=BRIEF_SECONDS / 4)

    async def renew(self, kind: str, upstreams: Iterable[Upstream], seconds: float | None) -> None:
        """Ask these servers for a kind of list again, and wait this long for their answers."""
        if tasks := [each.start_renewal(kind) for each in upstreams]:
            await asyncio.wait(tasks, timeout=seconds)

    def owners(self, tool: str) -> list[Upstream]:
        """Return the servers that a tool of this name may belong to. With no name, all of them."""
        return [
            each
            for label, each in self.upstreams.items()
            if not tool or tool.startswith(f"{label.replace(':', '_')}__")
        ]

    def missing(self, tool: str = "") -> dict[str, str]:
        """Say why servers or tools are missing: all of them, or those that `tool` may mean."""
        lacking = (each for each in self.owners(tool) if not each.catalog)
        unlisted = {e.endpoint.label: e for e in lacking if not self._is_off(e.endpoint.name)}
        left_out = {
            name: why
            for name, why in (self._loan.left_out | self._left_out).items()
            if tool in ("", name) or tool.startswith(f"{name}__")
        }
        return left_out | {
            label: str(
                each.failures.of_start
                or read_failure(each.endpoint)
                or f"Server {label} is starting."
            )
            for label, each in unlisted.items()
        }

    @property
    def fault(self) -> str:
        """The reason why no tool may run, or an empty text.

        servers.toml also switches tools off, so nothing runs until it has been read once.
        """
        return self.problem if self.broken else ""

    def upstream(self, tool: Tool) -> Upstream:
        label = label_of(tool)
        if label not in self.upstreams:
            raise ServerError(f"There is no server {label} in {paths.shown(self._path)}.")
        return self.upstreams[label]

    async def call(self, tool: Tool, arguments: Json, recheck: Recheck) -> Json:
        """Run a call that a session has admitted. Return the MCP result, also for a failure."""
        try:
            result = await self.upstream(tool).call(tool, {"arguments": arguments}, recheck)
            return dict(plain(result))
        except ToolgateError as error:
            return text_result(str(error), is_error=True)
        except RpcError as error:
            return text_result(f"Server {tool.server} refused the call: {error}", is_error=True)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*(each.close() for each in (*self.upstreams.values(), *self._retired)))

    async def _check(self, upstream: Upstream) -> None:
        await asyncio.sleep(CHECK_DELAY)
        async with self._check_slots:
            if upstream.known.is_current or not self._is_wanted(upstream):
                self._discovering.pop(upstream, None)
            elif upstream is self.upstreams.get(upstream.endpoint.label):
                await upstream.discover()

    def _read(self, is_new_client: bool) -> None:
        try:
            data = files.read_bytes(self._path, MAX_BYTES)
            if self._servers and not data:
                # Editors empty or remove a file for a moment before they replace it.
                raise ToolgateError(f"{paths.shown(self._path)} is empty or gone.")
            servers = decode_servers(data)
        except ToolgateError as error:
            self.problem = str(error)
            return
        self._servers, self.problem = servers, ""
        named = {spelling(word, servers) for word in self._only}
        offered = {
            name: server
            for name, server in servers.items()
            if (name in named or not named)
            and name not in self._loan.servers
            and not any(is_twin(server, each) for each in self._loan.defined)
            and (server.is_offered_to(self._host) or (named and server.hosts and not self._host))
        }
        if named == {None} and not self._loan.lender:
            self.problem = str(unknown("server", self._only[0], servers))
        self.broken, self.described = bool(self.problem), described(offered | self._loan.servers)
        # Servers that aren't offered still count where their tools' names can clash with ours.
        self._clashing = [
            each
            for each in endpoints(servers)
            if each.name not in offered
            and each.name not in self._loan.servers
            and any(_may_clash(each.name, name) for name in offered)
        ]
        lent = self._loan.servers.items()
        borrowed = [Endpoint(n, "", each, self._withheld, self._loan.lender) for n, each in lent]
        self._replace_upstreams([*borrowed, *endpoints(offered, self._withheld)], is_new_client)

    def _replace_upstreams(self, wanted: list[Endpoint], is_new_client: bool) -> None:
        """Go on with these servers, and stop the others.

        A server is kept unless its definition has changed, or it is unused and the client is new.
        """
        before, upstreams = dict(self.upstreams), {}
        for endpoint in wanted:
            upstream = before.get(endpoint.label)
            if (
                upstream
                and upstream.endpoint.fingerprint == endpoint.fingerprint
                and (upstream.last_used or not is_new_client)
            ):
                before.pop(endpoint.label).endpoint = endpoint
            else:
                upstream = Upstream(endpoint, self._audience, partial(self._note_listed, endpoint))
            upstreams[endpoint.label] = upstream
        self.upstreams = upstreams
        for upstream in before.values():
            self._discovering.pop(upstream, None)
            self._retired.add(upstream)
            spawn(self._retire(upstream), self._tasks)

    async def _retire(self, upstream: Upstream) -> None:
        while upstream.calls:
            await asyncio.sleep(0.1)
        with suppress(Exception):
            await upstream.close()
        self._retired.discard(upstream)

    def _note_listed(self, endpoint: Endpoint) -> None:
        upstream = self.upstreams.get(endpoint.label)
        if endpoint.lender and upstream and upstream.catalog:
            self._loan.report(endpoint.name, upstream.catalog.tools)
        self._publish()

    def _publish(self) -> None:
        own = [(each.endpoint, each.catalog) for each in self.upstreams.values()]
        tools = tools_of(
            [*own, *((each, read_catalog(each, CachedTools)) for each in self._clashing)]
        )
        clashing = {each.name for each in self._clashing}
        lent = self._loan.servers
        apart = clashing | lent.keys()
        published, self._left_out = [t for t in tools if t.server not in apart], {}
        for name in lent:
            admitted, reasons = self._loan.admit(name, [t for t in tools if t.server == name])
            published += admitted
            self._left_out |= reasons
        self.tools = published
        self._changed()


def _may_clash(one: str, other: str) -> bool:
    return one.startswith(f"{other}_") or other.startswith(f"{one}_")
