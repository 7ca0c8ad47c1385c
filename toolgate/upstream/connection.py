"""An open connection to one server, which callers use alike in both eras of the protocol."""

import asyncio
from collections.abc import Callable, Coroutine, Set
from contextlib import suppress
from importlib import import_module
from typing import Any, Literal, Protocol

from toolgate.core.servers import Endpoint, Server
from toolgate.core.tools.tool import Json
from toolgate.protocol import messages
from toolgate.protocol.messages import Fields, Request, RpcError, plain, table
from toolgate.protocol.peer import Failure, NotDelivered, Peer, Progress, Timeout
from toolgate.upstream.log import Log
from toolgate.upstream.process import Process

PROBE_SECONDS = 2.0  # after which a server that ignores the probe is sent `initialize`
TAKE_IN_SECONDS = 0.05  # for the other end to act on an answer, which it never acknowledges
MAX_ROUNDS = 100  # of questions in one call

# "probe" asks for the stateless era first; "sse" is the handshake on the first HTTP transport.
Opening = Literal["probe", "handshake", "sse"]
# Raises if a call may no longer go on, after the user has taken time over a question.
Recheck = Callable[[], None]


class Audience:
    """Whoever a server's questions and news are for. This one is nobody."""

    def __init__(self, capabilities: Json | None = None) -> None:
        self.capabilities = capabilities or {}
        self.level: object = None  # of the log messages that it has asked for

    async def ask(self, label: str, method: str, params: Json) -> Fields:
        raise RpcError(messages.METHOD_NOT_FOUND, f"The client can't answer {method}.")

    def tell(self, label: str, method: str, params: Json) -> None:
        pass


class Transport(Protocol):
    def send(self, message: Json) -> None: ...

    async def close(self) -> None: ...


class Connection:
    """`announce` is told which list changed, and `lost` why the connection ended by itself."""

    def __init__(
        self,
        endpoint: Endpoint,
        log: Log,
        audience: Audience,
        announce: Callable[[str], None],
        lost: Callable[[Failure], None],
    ) -> None:
        self._endpoint, self._audience = endpoint, audience
        self._announce, self._lost = announce, lost
        self._transport: Transport | None = None
        self._tasks: set[asyncio.Task[Any]] = set()
        self._listening: asyncio.Task[Any] | None = None
        self._watched: Set[str] = frozenset()
        self._level: object = None
        self.log, self.peer = log, Peer(self._send, self)
        self.protocol, self.instructions = "", ""
        self.capabilities: Json = {}
        self.asked_for_roots = False

    async def open(self, server: Server, opening: Opening) -> None:
        """`server` has its variables filled in."""
        if server.url:
            # The SDK takes long to import, and other servers' calls shouldn't wait for that.
            await asyncio.to_thread(import_module, "toolgate.upstream.http")
            from toolgate.upstream.http import Http

            self._transport = Http(self._endpoint, server, self.peer, self._end, opening == "sse")
        else:
            self._transport = Process(
                server, self._endpoint.withheld, self.log, self.peer, self._end
            )
        hello = await self._greet(opening == "probe")
        self.capabilities = table(hello.get("capabilities"))
        instructions = hello.get("instructions")
        self.instructions = instructions if isinstance(instructions, str) else ""
        if "supportedVersions" in hello and "protocolVersion" not in hello:
            self.protocol = messages.STATELESS
            self._listen()
        else:
            self.protocol = str(hello.get("protocolVersion"))
            self.peer.notify("notifications/initialized")

    @property
    def stateless(self) -> bool:
        return self.protocol == messages.STATELESS

    async def request(
        self,
        method: str,
        params: Fields,
        timeout: float | None,
        progress: Progress | None = None,
        recheck: Recheck | None = None,
    ) -> Fields:
        """A stateless caller is handed the server's questions; for any other, they are put."""
        meta = table(params.get("_meta"))
        level = meta.get(messages.LEVEL_KEY) or self._audience.level
        if not self.stateless:
            if level and level != self._level and "logging" in self.capabilities:
                self._level = level
                with suppress(RpcError, Timeout):
                    await self.peer.request("logging/setLevel", {"level": level}, PROBE_SECONDS)
            params = messages.without_envelope(params)
            return await self.peer.request(method, params, timeout, progress)
        wrapped = sent = messages.with_envelope(params, self._audience.capabilities)
        if level:
            wrapped["_meta"][messages.LEVEL_KEY] = level
        for _ in range(MAX_ROUNDS):
            try:
                result = await self.peer.request(method, sent, timeout, progress)
            except NotDelivered as failure:  # but an earlier round may have run
                raise (failure if sent is wrapped else Failure(str(failure))) from None
            if messages.is_stateless(params) or not messages.needs_input(result):
                return result
            sent = wrapped | await self._collect(plain(result))
            if recheck:
                recheck()
        raise Failure(f"asked for input more than {MAX_ROUNDS} times in one call")

    async def watch(self, uris: Set[str], timeout: float) -> None:
        """Be told of changes to just these resources."""
        before, self._watched = self._watched, frozenset(uris)
        if self.stateless:
            if before != uris:
                self._listen()
            return
        for verb, changed in (("subscribe", uris - before), ("unsubscribe", before - uris)):
            for uri in changed:
                await self.request(f"resources/{verb}", {"uri": uri}, timeout)

    async def close(self, why: Failure) -> None:
        self.peer.close(why)
        for task in self._tasks:
            task.cancel()
        transport, self._transport = self._transport, None
        if transport:
            await transport.close()

    async def answer(self, request: Request) -> Fields:
        if request.method == "ping":
            return {}
        self.asked_for_roots |= request.method == "roots/list"
        return await self._audience.ask(self._endpoint.label, request.method, request.params)

    def hear(self, method: str, params: Json) -> None:
        if method.endswith("/list_changed"):
            self._announce(method.split("/")[-2])
        elif method == "notifications/message":
            self._audience.tell(self._endpoint.label, method, self.log.secrets.hide_in(params))
        elif method != "notifications/subscriptions/acknowledged":
            self._audience.tell(self._endpoint.label, method, params)

    def skip(self, line: bytes) -> None:
        self.log.output(line)

    def _send(self, message: Json) -> None:
        if self._transport:
            self._transport.send(message)

    def _end(self, why: Failure) -> None:
        if not self.peer.closed:
            # Of the requests under way, only the one that met the refusal is known not to have run.
            self.peer.close(Failure(str(why)) if isinstance(why, NotDelivered) else why)
            self._lost(why)

    async def _greet(self, probe: bool) -> Json:
        if probe:
            probing = self._spawn(self._discover())
            await asyncio.wait([probing], timeout=PROBE_SECONDS)
            if probing.done() and (hello := probing.result()):
                return dict(hello)
        params = {
            "protocolVersion": messages.HANDSHAKES[0],
            "capabilities": messages.relayed(self._audience.capabilities),
            "clientInfo": messages.IDENTITY,
        }
        try:
            return dict(plain(await self.peer.request("initialize", params)))
        except RpcError as error:
            # It has been upgraded, or was slow to start and took the probe after all.
            if hello := await self._discover():
                return hello
            raise Failure(f"refused to start a session: {error}") from None

    async def _discover(self) -> Json | None:
        params = messages.with_envelope({}, self._audience.capabilities)
        with suppress(RpcError):
            hello: Json = plain(await self.peer.request("server/discover", params))
            versions = hello.get("supportedVersions")
            if isinstance(versions, list) and messages.STATELESS in versions:
                return hello
        return None

    async def _collect(self, result: Json) -> Json:
        """What to repeat a request with, after an answer that asked for input."""
        answers = {}
        for key, question in table(result.get("inputRequests")).items():
            method, params = (
                str(table(question).get("method")),
                table(table(question).get("params")),
            )
            answers[key] = await self._audience.ask(self._endpoint.label, method, params)
        if not answers:
            await asyncio.sleep(0.1)
        state = {"requestState": result["requestState"]} if "requestState" in result else {}
        return state | ({"inputResponses": answers} if answers else {})

    def _listen(self) -> None:
        wanted: Json = {
            f"{kind}ListChanged": True
            for kind in ("tools", "prompts", "resources")
            if table(self.capabilities.get(kind)).get("listChanged")
        }
        if self._watched:
            wanted["resourceSubscriptions"] = sorted(self._watched)
        if self._listening:
            self._listening.cancel()
        if wanted:
            self._listening = self._spawn(self._keep_listening(wanted))

    async def _keep_listening(self, wanted: Json) -> None:
        while not self.peer.closed:
            with suppress(Failure):  # proxies cut streams that are idle
                await self.request("subscriptions/listen", {"notifications": wanted}, None)
            await asyncio.sleep(5)

    def _spawn(self, work: Coroutine[Any, Any, Any]) -> "asyncio.Task[Any]":
        return spawn(work, self._tasks)


def spawn(work: Coroutine[Any, Any, Any], tasks: "set[asyncio.Task[Any]]") -> "asyncio.Task[Any]":
    """Start a task that `tasks` holds while it runs, and whose failure nobody has to collect."""

    def forget(task: "asyncio.Task[Any]") -> None:
        tasks.discard(task)
        if not task.cancelled():
            task.exception()

    task = asyncio.create_task(work)
    tasks.add(task)
    task.add_done_callback(forget)
    return task
