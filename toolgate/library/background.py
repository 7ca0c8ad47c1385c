"""One event loop on a thread of its own, for async tools that are called from sync code."""

import asyncio
import threading
from collections.abc import Awaitable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

_starting = threading.Lock()
_loop: asyncio.AbstractEventLoop | None = None


def submit(work: Awaitable[T]) -> Future[T]:
    """The loop lasts, so what a tool has opened on it is still usable in its next call."""
    global _loop
    with _starting:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="toolgate", daemon=True).start()

    async def run() -> T:
        return await work

    return asyncio.run_coroutine_threadsafe(run(), _loop)


def wait(work: Awaitable[T]) -> T:
    future = submit(work)
    try:
        return future.result()
    finally:
        future.cancel()  # an interrupt stops the work too
