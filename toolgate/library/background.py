"""Event loops on threads of their own, for async work that sync code asks for."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from toolgate.core.errors import ToolgateError

T = TypeVar("T")

MAX_NESTING = 32


class Loop:
    """An event loop that starts on first use and lasts, so that calls can share connections."""

    def __init__(self) -> None:
        self._forget()
        os.register_at_fork(after_in_child=self._forget)  # a child has none of the threads

    def _forget(self) -> None:
        self._starting = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self.thread: threading.Thread | None = None

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        with self._starting:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                self.thread = threading.Thread(
                    target=_keep_running, args=[self._loop], name="toolgate", daemon=True
                )
                self.thread.start()
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        future = self.submit(work)
        try:
            return future.result()
        finally:
            future.cancel()  # an interrupt stops the work too


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # These two stop a loop, which has to go on to pass them to whoever waits for the task.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


# Servers have a loop to themselves, so that a tool that blocks doesn't hold them up.
SERVERS = Loop()

# An async tool that uses `Session.call` blocks its loop, so the inner call runs on the next one.
_TOOL_LOOPS = [Loop() for _ in range(MAX_NESTING)]
_level = ContextVar("toolgate_level", default=0)


def wait_for_tool(work: Awaitable[T]) -> T:
    """Run a tool's async work on the first loop that isn't waiting for this very call."""
    level = _level.get()
    if _TOOL_LOOPS[level].thread is threading.current_thread():
        level += 1
    if level == MAX_NESTING:
        raise ToolgateError(f"Async tools call each other deeper than the limit of {MAX_NESTING}.")

    async def run() -> T:
        _level.set(level)
        return await work

    return _TOOL_LOOPS[level].wait(run())
