"""An open connection to one server, which callers use alike in every version of the protocol."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Set
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, Protocol

from toolgate.core.servers import Endpoint, Server
from toolgate.core.tools.tool import Json
from toolgate.protocol import messages
from toolgate.protocol.capabilities import for_server
from toolgate.protocol.messages import Fields, Request, RpcError, plain, table
from toolgate.protocol.peer import Failure, NeedsLogin, NotDelivered, Peer, Progress, Timeout
from toolgate.upstream.greeting import PROBE_SECONDS, greet

if TYPE_CHECKING:
    from toolgate.upstream.log import Log

TAKE_IN_SECONDS = 0.05  # for the other end to act on an answer, which it never acknowledges
DRAIN_SECONDS = 5.0  # for the requests on a session that has ended to get refusals of their own
MAX_ROUNDS = 100  # of questions in one call

KINDS = ("tools", "prompts", "resources")
_CHANGES = {f"notifications/{kind}/list_changed": kind for kind in KINDS}

# "probe" asks for the stateless version first; "sse" is the handshake on the first HTTP transport.
OpeningMethod = Literal["probe", "handshake", "sse"]
# Raises if a call may no longer go on. It is asked after every wait, such as for a question.
Recheck = Callable[[], Awaitable[None]]


class Audience:
    """The client that a server's questions and notifications are for. This one ignores them."""

    def __init__(self, capabilities: Json | None = None) -> None:
        self.capabilities = capabilities or {}
        self.version = messages.STATELESS  # of the protocol; empty until a client has said
        self.level: object = None  # of the log messages that it has asked for

    @property
    def is_stateless(self) -> bool:
        return self.version == messages.STATELESS

    async def ask(self, label: str, method: str, params: Json) -> Fields:
        raise RpcError(messages.METHOD_NOT_FOUND, f"The client can't answer {method}.")

    def tell(self, label: str, method: str, params: Json) -> None:
        pass


class Transport(Protocol):
    """Carries messages to a server: a process's pipes, or HTTP."""

    def send(self, message: Json | list[Json]) -> None: ...

    async def close(self) -> None: ...


class ServerConnection:
    """One session with a server.

    `announce` is told which list changed, and `lost` why the connection ended by itself.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        log: "Log",
        audience: Audience,
        announce: Callable[[str], None],
        lost: Callable[[Failure], None],
    ) -> None:
        self._endpoint, self._audience = endpoint, audience
        self._offered = audience.capabilities
        self._announce, self._lost = announce, lost
        self._transport: Transport | None = None
        self._tasks: set[asyncio.Task[Any]] = set()
        self._listening: asyncio.Task[Any] | None = None
        self._watched: Set[str] = frozenset()
        self._level: object = None
        self.log, self.peer = log, Peer(self._send, self)
        self.protocol, self.instructions = "", ""
        self.capabilities: Json = {}
        self.asked_for_roots = self.missed_roots = False
        self.was_probed = False  # whether the server was offered the stateless version first

    async def open(self, server: Server, opening: OpeningMethod) -> None:
        """Start or reach the server, and greet it. `server` has its variables filled in."""
        if server.url:
            # The SDK takes long to import, and other servers' calls shouldn't wait for that.
            await asyncio.to_thread(import_module, "toolgate.upstream.http")
            from toolgate.upstream.http import Http

            self._transport = Http(self._endpoint, server, self.peer, self._end, opening == "sse")
        else:
            from toolgate.upstream.process import Process

            self._transport = Process(
                server, self._endpoint.withheld, self.log, self.peer, self._end
            )
        hello = await greet(self.peer, self._audience.version, self._offered, opening == "probe")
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
        """Send a request, and return its result.

        If the server needs input, a stateless client gets its questions as the result.

        An older client is asked directly, and the request is repeated with the answers.
        """
        level = table(params.get("_meta")).get(messages.LEVEL_KEY) or self._audience.level
        is_stateless = messages.is_stateless(params)
        if "task" in params and (is_stateless or self.stateless):
            params = {key: value for key, value in params.items() if key != "task"}
        if self.stateless:
            offered = for_server(self._offered, self._audience.is_stateless, server_stateless=True)
            params = messages.with_envelope(params, offered)
            if level:
                params["_meta"][messages.LEVEL_KEY] = level
        else:
            params = messages.without_envelope(params)
            if level and level != self._level and "logging" in self.capabilities:
                self._level = level
                with suppress(RpcError, Timeout):
                    await self.peer.request("logging/setLevel", {"level": level}, PROBE_SECONDS)
        sent = params
        for rounds in range(MAX_ROUNDS):
            try:
                result = await self.peer.request(method, sent, timeout, progress)
            except NotDelivered as failure:  # but an earlier round may have run
                raise (Failure(str(failure)) if rounds else failure) from None
            except RpcError as error:
                crosses = is_stateless and not self.stateless
                if error.code != messages.URL_ELICITATION_REQUIRED or not crosses:
                    raise
                await self._open_urls(error)
            else:
                if is_stateless or not messages.needs_input(result):
                    return result
                sent = params | await self._collect(plain(result))
            if recheck:
                await recheck()
        raise Failure(f"asked for input more than {MAX_ROUNDS} times in one call")

    async def call_as_task(
        self, params: Fields, timeout: float, progress: Progress | None
    ) -> Fields:
        """Call a tool that runs only as a task, for a client that expects a plain result."""
        params = messages.without_envelope(params)
        started = await self.request("tools/call", params | {"task": {}}, timeout, progress)
        if "task" not in started:
            return started
        task = {"taskId": table(plain(started["task"])).get("taskId")}
        meta = {"_meta": params["_meta"]} if "_meta" in params else {}
        try:
            return await self.request("tasks/result", task | meta, timeout, progress)
        except NotDelivered as failure:  # but the task has started
            raise Failure(str(failure)) from None
        except (asyncio.CancelledError, Timeout):
            self._spawn(self.request("tasks/cancel", task, PROBE_SECONDS))
            raise

    async def watch(self, uris: Set[str], timeout: float) -> None:
        """Subscribe to changes of just these resources."""
        before, self._watched = self._watched, frozenset(uris)
        if self.stateless:
            if before != uris:
                self._listen()
            return
        for verb, changed in (("subscribe", uris - before), ("unsubscribe", before - uris)):
            for uri in changed:
                await self.request(f"resources/{verb}", {"uri": uri}, timeout)

    async def close(self, why: Failure) -> None:
        if isinstance(why, NotDelivered | NeedsLogin):
            # Only its own refusal shows that a request didn't run, and so may be sent again.
            await self.peer.drain(DRAIN_SECONDS)
        self.peer.close(Failure(str(why)) if isinstance(why, NotDelivered) else why)
        for task in self._tasks:
            task.cancel()
        transport, self._transport = self._transport, None
        if transport:
            await transport.close()

    async def answer(self, request: Request) -> Fields:
        if request.method == "ping":
            return {}
        wants_roots = request.method == "roots/list" and "roots" in self._offered
        self.asked_for_roots |= wants_roots
        try:
            return await self._audience.ask(self._endpoint.label, request.method, request.params)
        except RpcError:
            self.missed_roots |= wants_roots
            raise

    def hear(self, method: str, params: Json) -> None:
        if method in _CHANGES:
            self._announce(_CHANGES[method])
        elif method == "notifications/message":
            self._audience.tell(self._endpoint.label, method, self.log.secrets.hide_in(params))
        elif method != "notifications/subscriptions/acknowledged":
            self._audience.tell(self._endpoint.label, method, params)

    def skip(self, line: bytes) -> None:
        self.log.note_output(line)

    def _send(self, message: Json | list[Json]) -> None:
        if self._transport:
            self._transport.send(message)

    def _end(self, why: Failure) -> None:
        if not self.peer.closed:
            if not isinstance(why, NotDelivered | NeedsLogin):
                self.peer.close(why)
            self._lost(why)

    async def _open_urls(self, error: RpcError) -> None:
        """Turn an older server's demand to visit URLs into questions for a stateless client."""
        wanted = table(error.error.get("data")).get("elicitations")
        if not (wanted and isinstance(wanted, list)):
            raise RpcError.of(error.error | {"code": messages.INTERNAL_ERROR})
        if "url" not in table(self._audience.capabilities.get("elicitation")):
            data = {"requiredCapabilities": {"elicitation": {"url": {}}}, "elicitations": wanted}
            raise RpcError(messages.MISSING_CAPABILITY, str(error), data=data)
        label = self._endpoint.label
        questions = (self._audience.ask(label, "elicitation/create", table(q)) for q in wanted)
        if any(answer.get("action") != "accept" for answer in await asyncio.gather(*questions)):
            raise Failure("needs the user to open a URL, and the user declined")

    async def _collect(self, result: Json) -> Json:
        """Ask the client a server's questions, and return the params that carry the answers."""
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
            for kind in KINDS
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
