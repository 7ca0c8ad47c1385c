"""Carrying an older server's questions to a stateless client, which takes no requests.

The client is answered `input_required` while the server's call stays open, and its retry, which
names the call in `requestState`, is joined to that call. So the tool runs once.
"""

import asyncio
import os
from collections.abc import Callable, Coroutine
from typing import Any

from toolgate.core.tools.tool import Json
from toolgate.protocol import messages
from toolgate.protocol.messages import Fields, RpcError, table
from toolgate.protocol.peer import Progress
from toolgate.upstream.connection import TAKE_IN_SECONDS, spawn

PARKED_SECONDS = 600.0
_HANDLE = "toolgate:"

Work = Callable[[Progress], Coroutine[Any, Any, Fields]]


class _OpenCall:
    """A request that is running on a server, with the questions that it waits on."""

    task: "asyncio.Task[Fields]"

    def __init__(self, label: str, subject: str) -> None:
        self.label, self.subject = label, subject
        self.meta: Json | None = None  # of the request that waits on it now
        self.questions: dict[str, tuple[Json, asyncio.Future[Fields]]] = {}
        self.has_news = asyncio.Event()


class Parking:
    """Holds a stateless client's calls open while the client answers their questions."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._calls: list[_OpenCall] = []
        self._tasks: set[asyncio.Task[Any]] = set()
        self._parked: dict[str, tuple[_OpenCall, asyncio.TimerHandle]] = {}
        self._asked = 0

    async def run(self, label: str, subject: str, params: Fields, work: Work) -> Fields:
        """Start `work`, or go on with the parked call that `params` names, for the same subject."""
        if is_resumed(params):
            call = self._resume(subject, params)
        else:
            call = _OpenCall(label, subject)
            call.task = spawn(work(lambda update: self._report(call, update)), self._tasks)
            self._calls.append(call)
            call.task.add_done_callback(lambda _: self._finish(call))
        call.meta = table(params.get("_meta"))
        try:
            while not (call.task.done() or call.questions):
                call.has_news.clear()
                await call.has_news.wait()
        except asyncio.CancelledError:
            call.task.cancel()
            raise
        finally:
            call.meta = None
        if call.task.done():
            return call.task.result()
        handle = _HANDLE + os.urandom(16).hex()
        expiry = asyncio.get_running_loop().call_later(PARKED_SECONDS, self.abandon, handle)
        self._parked[handle] = call, expiry
        questions = {key: question for key, (question, _) in call.questions.items()}
        return {"resultType": "input_required", "inputRequests": questions, "requestState": handle}

    async def await_answers(self) -> None:
        """Wait, from within a call, until the client has answered the call's open questions."""
        for call in [each for each in self._calls if each.task is asyncio.current_task()]:
            if call.questions:
                await asyncio.wait([answer for _, answer in call.questions.values()])
                await asyncio.sleep(TAKE_IN_SECONDS)

    def abandon(self, handle: Any) -> None:
        if isinstance(handle, str) and handle in self._parked:
            call, expiry = self._parked.pop(handle)
            expiry.cancel()
            call.task.cancel()

    def metas(self, label: str) -> list[Json]:
        """Return the `_meta` of each request that is waiting on a server."""
        return [call.meta for call in self._calls if call.label == label and call.meta]

    async def ask(self, label: str, method: str, params: Json) -> Fields:
        # Over stdio, a question doesn't say which call it belongs to; the newest is likeliest.
        calls = [call for call in reversed(self._calls) if call.label == label]
        if not calls:
            raise RpcError(messages.INVALID_REQUEST, "This client takes questions only in a call.")
        call = min(calls, key=lambda each: bool(each.questions))
        self._asked += 1
        key, answer = str(self._asked), asyncio.get_running_loop().create_future()
        call.questions[key] = {"method": method, "params": params}, answer
        call.has_news.set()
        try:
            return dict(await answer)
        finally:
            call.questions.pop(key, None)

    def _resume(self, subject: str, params: Fields) -> _OpenCall:
        call, expiry = self._parked.get(params["requestState"], (None, None))
        if call is None or expiry is None or call.subject != subject:
            raise RpcError(
                messages.INVALID_PARAMS,
                "This requestState has expired, or belongs to another request.",
            )
        del self._parked[params["requestState"]]
        expiry.cancel()
        for key, response in table(params.get("inputResponses")).items():
            if key in call.questions and not (answer := call.questions.pop(key)[1]).done():
                answer.set_result(table(response))
        return call

    def _report(self, call: _OpenCall, update: Json) -> None:
        if call.meta and "progressToken" in call.meta:
            self._progress(update | {"progressToken": call.meta["progressToken"]})

    def _finish(self, call: _OpenCall) -> None:
        self._calls.remove(call)
        for _, answer in call.questions.values():
            if not answer.done():
                answer.set_exception(RpcError(messages.INTERNAL_ERROR, "The call has ended."))
        call.has_news.set()


def is_resumed(params: Fields) -> bool:
    state = params.get("requestState")
    return isinstance(state, str) and state.startswith(_HANDLE) and messages.is_stateless(params)
