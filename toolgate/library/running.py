"""Running a tool's handler of any kind, from sync or async code, to a Result."""

import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from itertools import islice
from typing import Any

from toolgate.core.errors import ToolgateError
from toolgate.library.result import Result, failure, result_of

MAX_ITEMS = 100_000  # that a generator may yield

# A tool that wraps a command's `main` exits on bad arguments. That must not end the agent.
_FAILURES = (Exception, SystemExit)


def run(prepare: Callable[[], Callable[[], Any]]) -> Result:
    """Run a call from sync code. `prepare` admits it, and returns the handler to call."""
    try:
        value = _call(prepare())
        if _is_pending(value):
            from toolgate.library.background import wait_for_tool

            value = wait_for_tool(_finish(value))
        return result_of(value)
    except _FAILURES as error:
        return failure(error)


async def arun(prepare: Callable[[], Callable[[], Any]]) -> Result:
    import asyncio

    try:
        work = prepare()
        is_async = inspect.iscoroutinefunction(work)
        return result_of(
            await _finish(work() if is_async else await asyncio.to_thread(_call, work))
        )
    except _FAILURES as error:
        return failure(error)


def _call(work: Callable[[], Any]) -> Any:
    try:
        return _collected(work())
    except StopIteration as error:  # a future can't hold it, so `acall` would never return
        raise RuntimeError("The tool raised StopIteration.") from error


def _is_pending(value: Any) -> bool:
    return inspect.isawaitable(value) or isinstance(value, AsyncIterator)


async def _finish(value: Any) -> Any:
    while inspect.isawaitable(value):
        value = await value
    if not isinstance(value, AsyncIterator):
        return _collected(value)
    items = []
    async for item in value:
        items.append(item)
        _check_length(items)
    return items


def _collected(value: Any) -> Any:
    """Return a generator's items as a list, and any other value as it is."""
    if isinstance(value, Iterator) and not inspect.isawaitable(value):
        value = list(islice(value, MAX_ITEMS + 1))
        _check_length(value)
    return value


def _check_length(items: list[Any]) -> None:
    if len(items) > MAX_ITEMS:
        raise ToolgateError(f"The tool yields more than the limit of {MAX_ITEMS:,} items.")
