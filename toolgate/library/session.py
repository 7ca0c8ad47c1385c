"""One conversation with a model."""

import inspect
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.core.session import session as core
from toolgate.core.session.loader import is_loader, run_loader
from toolgate.core.tools.tool import Format, Json
from toolgate.library.result import Result, failure, result_of

STATE_VERSION = 1


class Session:
    """Made by `Gate.session`. It shares nothing that changes with other sessions."""

    def __init__(self, session: core.Session, current: Callable[[], Policy]) -> None:
        self._session, self._current = session, current
        self._lock = threading.Lock()

    def tools(self, format: Format = "openai") -> list[Json]:
        """The definitions to send with the next request: "openai", "anthropic" or "mcp"."""
        with self._lock:
            session = self._followed()
            definitions = [tool.definition(format) for tool in session.active()]
            session.note_request()
        # A copy, since callers add to it (cache_control, strict) and the schemas are shared.
        copied: list[Json] = msgspec.json.decode(msgspec.json.encode(definitions))
        return copied

    def instructions(self) -> str:
        """For the system prompt: how to load tools, and the categories that there are."""
        with self._lock:
            return self._followed().offer.instructions

    def call(self, name: str, arguments: Json | str | None = None) -> Result:
        """Run a loader tool or an available one. Refusals and failures are results too."""
        try:
            value = self._admit(name, arguments)()
            if inspect.isawaitable(value):
                from toolgate.library.background import TOOLS

                value = TOOLS.wait(value)
            return result_of(value)
        except Exception as error:
            return failure(error)

    async def acall(self, name: str, arguments: Json | str | None = None) -> Result:
        """Like `call`. A sync tool runs on a thread, so that it doesn't hold up the loop."""
        import asyncio

        try:
            run = self._admit(name, arguments)
            value = run() if inspect.iscoroutinefunction(run) else await asyncio.to_thread(run)
            return result_of(await value if inspect.isawaitable(value) else value)
        except Exception as error:
            return failure(error)

    def compact(self, tokens: int) -> list[str]:
        """Unload the least recently used categories until `tokens` are freed, and name them."""
        with self._lock:
            return self._followed().compact(tokens)

    def save(self) -> Json:
        """What is loaded, as JSON data for `Gate.session(state)`."""
        with self._lock:
            grants = self._followed().grants
            return {
                "version": STATE_VERSION,
                "tools": [list(pair) for pair in grants.tools.items()],
                "categories": list(grants.categories),
                "recent": list(grants.recent),
            }

    def _followed(self) -> core.Session:
        if (policy := self._current()) is not self._session.policy:
            self._session.follow(policy)
        return self._session

    def _admit(self, name: str, arguments: Json | str | None) -> Callable[[], Any]:
        """What is left to do for a call, once the gate has let it through."""
        with self._lock:
            session = self._followed()
            if is_loader(session, name):
                reply = run_loader(session, name, _as_object(arguments))
                return partial(Result, reply.text, reply.is_error)
            tool = session.admit(name)
        if tool.handler is None:
            raise ToolgateError(f"{name} was registered without a handler, so it can't be run.")
        return partial(tool.handler, **_as_object(arguments))


class _State(msgspec.Struct):
    """Lists, because order matters and some stores sort an object's keys."""

    version: int
    tools: list[tuple[str, str]]
    categories: list[str]
    recent: list[str]


def saved_grants(state: Json) -> core.Grants:
    """The inverse of `Session.save`."""
    try:
        saved = msgspec.convert(state, _State)
    except msgspec.ValidationError as error:
        raise ToolgateError(f"This is not a state from Session.save: {error}.") from None
    if saved.version > STATE_VERSION:
        raise ToolgateError("This state is from a newer toolgate. Upgrade toolgate.")
    return core.Grants(
        dict(saved.tools), dict.fromkeys(saved.categories), dict.fromkeys(saved.recent)
    )


def _as_object(arguments: Json | str | None) -> Json:
    try:
        if isinstance(arguments, str):
            return msgspec.json.decode(arguments.strip() or "{}", type=Json | None) or {}
        return msgspec.convert(arguments or {}, Json)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ToolgateError(f"The arguments must be one JSON object: {error}.") from None
