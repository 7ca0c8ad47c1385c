"""One end of a JSON-RPC conversation: the same on the client's side and on each server's."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Protocol

from msgspec import Struct

from toolgate.core.tools.tool import Json
from toolgate.protocol import messages
from toolgate.protocol.framing import Overlong
from toolgate.protocol.messages import Fields, Id, Request, Response, RpcError, Unreadable, table

Progress = Callable[[Json], None]

TOO_LARGE = f"over the limit of {messages.MAX_MESSAGE // 2**20} MB"


class Failure(Exception):
    """Why a request got no answer, worded to follow the server's name."""


class Timeout(Failure):
    pass


class NeedsLogin(Failure):
    pass


class NotDelivered(Failure):
    """The request certainly didn't run, so it can be sent on a new connection."""


class Handler(Protocol):
    def answer(self, request: Request) -> Awaitable[Fields]: ...

    def hear(self, method: str, params: Json) -> None: ...

    def skip(self, line: bytes) -> None:
        """Take a line that is not a message."""


class _Waiting(Struct):
    future: "asyncio.Future[Fields]"
    progress: Progress | None
    began: float
    heard: float = 0
    timer: asyncio.TimerHandle | None = None


class Peer:
    def __init__(self, send: Callable[[Json], None], handler: Handler) -> None:
        self._send, self._handler = send, handler
        self._loop = asyncio.get_running_loop()
        self._last_id = 0
        self._waiting: dict[Id, _Waiting] = {}
        self._by_token: dict[Id, _Waiting] = {}
        self._asked = self._answered = 0.0
        self.answering: dict[Id, asyncio.Task[None]] = {}
        self.closed: Failure | None = None

    async def request(
        self,
        method: str,
        params: Fields,
        timeout: float | None = None,
        progress: Progress | None = None,
    ) -> Fields:
        """Progress, and a question that the other end waits on, each restart `timeout`."""
        if self.closed:
            raise NotDelivered(str(self.closed))
        self._last_id = id = self._last_id + 1
        waiting = _Waiting(self._loop.create_future(), progress, self._loop.time())
        self._waiting[id] = waiting
        token = table(params.get("_meta")).get("progressToken")
        try:
            self._send({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
            if isinstance(token, Id):
                self._by_token[token] = waiting
            if timeout:
                waiting.timer = self._loop.call_later(timeout, self._expire, waiting, timeout)
            return await waiting.future
        except (asyncio.CancelledError, Timeout):
            if method not in ("initialize", "server/discover"):
                self.notify("notifications/cancelled", {"requestId": id})
            raise
        finally:
            del self._waiting[id]
            if isinstance(token, Id) and self._by_token.get(token) is waiting:
                del self._by_token[token]
            if waiting.timer:
                waiting.timer.cancel()

    def notify(self, method: str, params: Fields | None = None) -> None:
        if not self.closed:
            self._send(
                {"jsonrpc": "2.0", "method": method} | ({"params": params} if params else {})
            )

    def receive(self, line: bytes | Overlong) -> None:
        if self.closed:
            return
        if isinstance(line, Overlong):
            message = messages.unreadable(line.head, line.tail, TOO_LARGE)
            if message.id is None and not message.is_request:
                self._fail_all(Failure(f"sent a message that is {TOO_LARGE}"))
            self._refuse(message)
            return
        match messages.parse(line):
            case Response(id, outcome):
                self.settle(id, outcome)
            case Request(None, method, params):
                self._hear(method, params)
            case Request(id) as request if id is not None:
                self._asked = self._loop.time()
                self.answering[id] = self._loop.create_task(self._answer(id, request))
            case Unreadable() as message:
                self._handler.skip(line)
                self._refuse(message)
            case None if line.strip():
                self._handler.skip(line)

    def settle(self, id: Id, outcome: Fields | Exception) -> None:
        waiting = self._waiting.get(id)
        if waiting is None or waiting.future.done():
            return
        if isinstance(outcome, Exception):
            waiting.future.set_exception(outcome)
        else:
            waiting.future.set_result(outcome)

    def close(self, why: Failure) -> None:
        self.closed = self.closed or why
        self._fail_all(self.closed)
        for task in self.answering.values():
            task.cancel()

    def _fail_all(self, why: Failure) -> None:
        for id in self._waiting:
            self.settle(id, why)

    def _refuse(self, message: Unreadable) -> None:
        if message.is_request:
            error = RpcError(messages.INVALID_REQUEST, f"The request is {message.problem}.")
            if message.id is not None:
                self._send({"jsonrpc": "2.0", "id": message.id, "error": error.error})
        elif message.id is not None:
            self.settle(message.id, Failure(f"sent an answer that is {message.problem}"))

    def _hear(self, method: str, params: Json) -> None:
        if method == "notifications/progress":
            token = params.get("progressToken")
            waiting = self._by_token.get(token) if isinstance(token, Id) else None
            # Progress after the result would make some clients drop the connection.
            if waiting and not waiting.future.done():
                waiting.heard = self._loop.time()
                if waiting.progress:
                    waiting.progress(params)
        elif method == "notifications/cancelled":
            id = params.get("requestId")
            if isinstance(id, Id) and (task := self.answering.pop(id, None)):
                task.cancel()
        else:
            self._handler.hear(method, params)

    async def _answer(self, id: Id, request: Request) -> None:
        try:
            outcome = {"result": await self._handler.answer(request)}
        except RpcError as error:
            outcome = {"error": error.error}
        except Exception as error:  # every request gets an answer
            why = f"toolgate could not handle {request.method} ({type(error).__name__})."
            outcome = {"error": RpcError(messages.INTERNAL_ERROR, why).error}
        finally:
            self.answering.pop(id, None)
        if not self.closed:
            self._send({"jsonrpc": "2.0", "id": id, **outcome})
        if request.method in messages.QUESTIONS:
            self._answered = self._loop.time()

    def _expire(self, waiting: _Waiting, timeout: float) -> None:
        now = self._loop.time()
        held_up = self.answering and self._asked >= waiting.began
        last = now if held_up else max(waiting.began, waiting.heard, self._answered)
        left = last + timeout - now
        if left > 0:
            waiting.timer = self._loop.call_later(left, self._expire, waiting, timeout)
        elif not waiting.future.done():
            waiting.future.set_exception(Timeout(f"did not answer within {timeout:g} s"))
