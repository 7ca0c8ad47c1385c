"""Event loops on threads of their own, for async work that sync code asks for."""

import asyncio
import os
import threading
from collections.abc import Awaitable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


class Loop:
    """It starts on first use and lasts, so what one call has opened on it serves the next."""

    def __init__(self) -> None:
        self._forget()
        os.register_at_fork(after_in_child=self._forget)  # a child has none of the threads

    def _forget(self) -> None:
        self._starting = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None

    def submit(self, work: Awaitable[T]) -> Future[T]:
        with self._starting:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(
                    target=self._loop.run_forever, name="toolgate", daemon=True
                ).start()

        async def run() -> T:
            return await work

        return asyncio.run_coroutine_threadsafe(run(), self._loop)

    def wait(self, work: Awaitable[T]) -> T:
        future = self.submit(work)
        try:
            return future.result()
        finally:
            future.cancel()  # an interrupt stops the work too


# Apart, so that a program's tool can block or use a session without holding up the servers.
TOOLS, SERVERS = Loop(), Loop()
