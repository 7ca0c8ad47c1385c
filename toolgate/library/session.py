"""One conversation with a model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.core.session.loader import run_loader
from toolgate.core.session.session import Grants, SessionGate
from toolgate.core.tools import formats
from toolgate.core.tools.formats import Format
from toolgate.core.tools.naming import portable_name
from toolgate.core.tools.schemas import portable_schema, with_keys
from toolgate.core.tools.tool import Json, Tool
from toolgate.library.locks import Lock
from toolgate.library.result import Result
from toolgate.library.running import arun, run

STATE_VERSION = 1


class Call(msgspec.Struct, frozen=True):
    """A call that the gate has let through, under the names that the program gave."""

    name: str
    arguments: Json
    tool: Tool


class Session:
    """One conversation's tools. `Gate.session` makes it, and it shares no loads with another."""

    def __init__(
        self,
        session: SessionGate,
        current: Callable[[], Policy],
        check_rules: Callable[[], None] = lambda: None,
    ) -> None:
        self._session, self._current, self._check_rules = session, current, check_rules
        self._lock = Lock()
        self._encoded: dict[tuple[str, Format], tuple[Tool, bytes]] = {}
        session.max_tools = formats.LOWEST_LIMIT  # until `tools` tells which provider it is

    def tools(self, format: Format = "openai") -> list[Json]:
        """Return the definitions to send with the next request, in that provider's form."""
        self._check_rules()
        with self._lock:
            session = self._follow_rules()
            session.max_tools = formats.max_tools(format)
            encoded = [self._encode(tool, format) for tool in next_request(session)]
        # Decoding makes a copy, which callers can add to without changing the shared schemas.
        return [each for each in map(msgspec.json.decode, encoded) if each]

    def instructions(self) -> str:
        """For the system prompt: how to load tools, and the categories that there are."""
        with self._lock:
            return self._follow_rules().offer.instructions

    def admit(self, name: str, arguments: Json | str | None = None) -> Call:
        """Let a call through without running it, or raise the refusal, worded for the model."""
        with self._lock:
            session = self._follow_rules()
            if portable_name(name) in session.policy.tools:
                name = portable_name(name)
            if loader := next((each for each in session.loaders() if each.name == name), None):
                tool = replace(loader, handler=partial(self._load, name))
            else:
                tool = session.admit(name)
        return Call(tool.own_name, _own_arguments(tool, as_object(arguments)), tool)

    def call(self, name: str, arguments: Json | str | None = None) -> Result:
        """Run a loader tool or an available one. Refusals and failures are results too."""
        return run(partial(self._bound, name, arguments))

    async def acall(self, name: str, arguments: Json | str | None = None) -> Result:
        """Run a call from async code. A sync tool runs on a thread, so the loop is not held up."""
        return await arun(partial(self._bound, name, arguments))

    def compact(self, tokens: int) -> list[str]:
        """Unload the least recently used categories until `tokens` are freed, and name them."""
        with self._lock:
            return self._follow_rules().compact(tokens)

    def save(self) -> Json:
        """Return what is loaded, as JSON data for `Gate.session(state)`."""
        with self._lock:
            grants = self._follow_rules().grants
            return {
                "version": STATE_VERSION,
                "tools": [list(pair) for pair in grants.tools.items()],
                "categories": list(grants.categories),
                "recent": list(grants.recent),
            }

    def _follow_rules(self) -> SessionGate:
        if (policy := self._current()) is not self._session.policy:
            self._session.follow(policy)
        return self._session

    def _encode(self, tool: Tool, format: Format) -> bytes:
        known = self._encoded.get((tool.name, format))
        if known is None or known[0] is not tool:
            known = tool, msgspec.json.encode(formats.definition(tool, format))
            self._encoded[tool.name, format] = known
        return known[1]

    def _bound(self, name: str, arguments: Json | str | None) -> Callable[[], Any]:
        call = self.admit(name, arguments)
        if call.tool.handler is None:
            raise ToolgateError(f"{name} was registered without a handler, so it can't be run.")
        return partial(call.tool.handler, **call.arguments)

    def _load(self, name: str, /, **arguments: Any) -> Result:
        with self._lock:
            reply = run_loader(self._follow_rules(), name, arguments)
        return Result(reply.text, reply.is_error)


def next_request(session: SessionGate) -> list[Tool]:
    """Return the tools to send, and count the request in the usage statistics."""
    # A saved state, an automatic load or a server's new tools can exceed the provider's limit.
    if (room := session.room()) is not None and room < 0:
        for tool in session.active()[room:]:
            session.grants.tools.pop(tool.name, None)
    session.note_request()
    return session.active()


class _State(msgspec.Struct):
    """The result of `Session.save`. It uses lists, because some stores sort an object's keys."""

    version: int
    tools: list[tuple[str, str]]
    categories: list[str]
    recent: list[str]


def saved_grants(state: Json) -> Grants:
    """Do the reverse of `Session.save`."""
    try:
        saved = msgspec.convert(state, _State)
    except msgspec.ValidationError as error:
        raise ToolgateError(f"This is not a state from Session.save: {error}.") from None
    if saved.version > STATE_VERSION:
        raise ToolgateError("This state is from a newer toolgate. Upgrade toolgate.")
    tools = {portable_name(name): category for name, category in saved.tools}
    return Grants(tools, dict.fromkeys(saved.categories), dict.fromkeys(saved.recent))


def as_object(arguments: Json | str | None) -> Json:
    try:
        if isinstance(arguments, str):
            return msgspec.json.decode(arguments.strip() or "{}", type=Json | None) or {}
        return msgspec.convert(arguments or {}, Json)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ToolgateError(f"The arguments must be one JSON object: {error}.") from None


def _own_arguments(tool: Tool, arguments: Json) -> Json:
    """Return the arguments under the names in the tool's own schema."""
    schema = tool.parameters or {}
    if isinstance(own := schema.get("properties"), dict) and arguments.keys() <= own.keys():
        return arguments
    return with_keys(arguments, {new: old for old, new in portable_schema(schema)[1].items()})
