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
Send = Callable[[Json | list[Json]], None]

TOO_LARGE = f"over the limit of {messages.MAX_MESSAGE // 2**20} MB"
# After an error that names no request, the open ones get this long to be answered after all.
BLAME_SECONDS = 1.0


class Failure(Exception):
    """Why a request got no answer, worded to follow the server's name."""


class Timeout(Failure):
    """The other end took too long."""


class NeedsLogin(Failure):
    """The server refuses until the user logs in."""


class NotDelivered(Failure):
    """The request certainly didn't run, so it can be sent on a new connection."""


class Handler(Protocol):
    """Takes the requests and notifications that arrive at a peer."""

    def answer(self, request: Request) -> Awaitable[Fields]: ...

    def hear(self, method: str, params: Json) -> None: ...

    def skip(self, line: bytes) -> None:
        """Take a line that is not a message."""


class _Waiting(Struct):
    future: "asyncio.Future[Fields]"
    method: str
    progress: Progress | None
    began: float
    blamed: int = 0  # how many errors without an id came while it was open
    heard: float = 0
    timer: asyncio.TimerHandle | None = None


class Peer:
    """Sends requests and matches their answers, and has `handler` answer those that arrive."""

    def __init__(self, send: Send, handler: Handler) -> None:
        self._send, self._handler = send, handler
        self._loop = asyncio.get_running_loop()
        self._last_id = 0
        self._waiting: dict[Id, _Waiting] = {}
        self._by_token: dict[Id, _Waiting] = {}
        self._asked = self._answered = 0.0
        self._notified: float | None = None  # when, until a later request has been answered
        self.answering: dict[Id, asyncio.Task[None]] = {}
        self.closed: Failure | None = None

    async def request(
        self,
        method: str,
        params: Fields,
        timeout: float | None = None,
        progress: Progress | None = None,
    ) -> Fields:
        """Send a request and wait for its result. Progress and questions restart `timeout`."""
        if self.closed:
            raise NotDelivered(str(self.closed))
        self._last_id = id = self._last_id + 1
        waiting = _Waiting(self._loop.create_future(), method, progress, self._loop.time())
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
            self._notified = self._loop.time()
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
            self._refuse(message, self._send)
        elif line[:1] != b"{" and (batch := messages.unbatched(line)):
            self._take_batch(batch)
        else:
            self._take(line, self._send)

    def finish_request(self, id: Id, outcome: Fields | Exception) -> None:
        waiting = self._waiting.get(id)
        if waiting is None or waiting.future.done():
            return
        if self._notified and self._notified <= waiting.began:
            self._notified = None
        if isinstance(outcome, Exception):
            waiting.future.set_exception(outcome)
        else:
            waiting.future.set_result(outcome)

    async def drain(self, seconds: float) -> None:
        """Give the open requests this long to be answered."""
        deadline = self._loop.time() + seconds
        while futures := [each.future for each in self._waiting.values() if not each.future.done()]:
            _, unanswered = await asyncio.wait(futures, timeout=deadline - self._loop.time())
            if unanswered:
                return

    def close(self, why: Failure) -> None:
        self.closed = self.closed or why
        self._fail_all(self.closed)
        for task in self.answering.values():
            task.cancel()

    def _take(self, line: bytes, reply: Callable[[Json], None]) -> "asyncio.Task[None] | None":
        """Act on one message. For a request, returns the task that will call `reply`."""
        match messages.parse(line):
            case Response(None, RpcError() as error):
                self._handler.skip(line)
                self._suspect(error)
            case Response(id, outcome) if id is not None:
                self.finish_request(id, outcome)
            case Request(None, method, params):
                self._hear(method, params)
            case Request(id) as request if id is not None:
                self._asked = self._loop.time()
                task = self.answering[id] = self._loop.create_task(self._answer(id, request, reply))
                return task
            case Unreadable() as message:
                self._handler.skip(line)
                self._refuse(message, reply)
            case None if line.strip():
                self._handler.skip(line)
        return None

    def _take_batch(self, lines: list[bytes]) -> None:
        """Act on a batch of messages, and send the answers back together."""
        replies: list[Json] = []
        tasks = [task for line in lines if (task := self._take(line, replies.append))]

        def send(_: object) -> None:
            if replies and not self.closed:
                self._send(replies)

        asyncio.gather(*tasks, return_exceptions=True).add_done_callback(send)

    def _suspect(self, error: RpcError) -> None:
        """Note an error without an id. It goes to whichever open request never gets an answer."""
        if self._notified and error.code == messages.METHOD_NOT_FOUND:
            return  # Some servers answer notifications this way.
        suspects = [
            each for each in self._waiting.values() if each.method != "subscriptions/listen"
        ]
        for each in suspects:
            each.blamed += 1
        self._loop.call_later(BLAME_SECONDS, self._blame, suspects, error, self._loop.time())

    def _blame(self, suspects: list[_Waiting], error: RpcError, since: float) -> None:
        left = [each for each in suspects if not each.future.done() and each.heard < since]
        if any(each.blamed < len(left) for each in left):
            self._loop.call_later(BLAME_SECONDS, self._blame, left, error, since)
            return
        for each in left:
            each.future.set_exception(error)

    def _fail_all(self, why: Failure) -> None:
        for id in self._waiting:
            self.finish_request(id, why)

    def _refuse(self, message: Unreadable, reply: Callable[[Json], None]) -> None:
        if message.is_request:
            error = RpcError(messages.INVALID_REQUEST, f"The request is {message.problem}.")
            if message.id is not None:
                reply({"jsonrpc": "2.0", "id": message.id, "error": error.error})
        elif message.id is not None:
            self.finish_request(message.id, Failure(f"sent an answer that is {message.problem}"))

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

    async def _answer(self, id: Id, request: Request, reply: Callable[[Json], None]) -> None:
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
            reply({"jsonrpc": "2.0", "id": id, **outcome})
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
