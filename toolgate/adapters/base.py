"""What the adapters share: the gate's rules applied to the tools that a framework runs.

Frameworks keep no object for a conversation, but they do keep its messages. So what a conversation
has loaded is worked out from the loader calls in its history. Conversations can't share loads that
way, and the loads last as long as the history does, also in another process.
"""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from functools import partial
from operator import is_
from typing import Generic, NamedTuple, TypeVar

import msgspec

from toolgate.core.errors import ToolgateError
from toolgate.core.offer import Offer
from toolgate.core.rules import defaults
from toolgate.core.rules.policy import Policy
from toolgate.core.servers import safe_name
from toolgate.core.session import session as core
from toolgate.core.tools.definitions import MAX_TOOLS
from toolgate.core.tools.formats import is_built_in
from toolgate.core.tools.naming import as_called, server_tool
from toolgate.core.tools.schemas import portable_schema
from toolgate.core.tools.tool import Json, Tool
from toolgate.library.gate import Gate
from toolgate.library.locks import Lock
from toolgate.library.result import Result
from toolgate.library.session import Session, next_request

T = TypeVar("T")  # a tool as its framework has it
V = TypeVar("V")

LOADERS = frozenset(defaults.LOADERS)
LISTS_KEPT = 16  # different lists of tools, each with its policy and search index
CONVERSATIONS_KEPT = 2_000


def agent_tool(
    name: str,
    description: str | None,
    schema: Json,
    read_only: bool = False,
    category: str = "",
    server: str = "",
    remote_name: str = "",
) -> Tool:
    """A framework's tool. Rules know an MCP server's as `SERVER__tool`, as in every host."""
    about, category = description or "", category and safe_name(category)
    if not server:
        return Tool(
            name, about, schema, category=category, safe_by_default=read_only, kind="catalog"
        )
    listed = {"name": remote_name or name, "description": about, "inputSchema": schema}
    tool = server_tool(safe_name(server), listed | {"annotations": {"readOnlyHint": read_only}})
    return as_called(tool, name)


def provider_tool(name: str) -> Tool:
    """A tool that the model's provider defines. It has no schema to save, so it is on or off."""
    return Tool(name)


def schema_of(tool: Tool) -> Json:
    """The schema to send for one of the gate's own tools."""
    schema = tool.parameters or {}
    return schema if tool.name in LOADERS else portable_schema(schema)[0]


class LoaderCall(NamedTuple):
    """A call of a loader tool, as a conversation's history has it."""

    id: str
    name: str
    arguments: str  # JSON


History = tuple[LoaderCall, ...]


class Recent(Generic[V]):
    """A thread-safe cache that keeps the most recently used values."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, Lock()
        self._values: dict[Hashable, V] = {}

    def get(self, key: Hashable) -> V | None:
        with self._lock:
            if (value := self._values.pop(key, None)) is not None:
                self._values[key] = value
            return value

    def put(self, key: Hashable, value: V) -> V:
        with self._lock:
            self._values[key] = value
            if len(self._values) > self._size:
                del self._values[next(iter(self._values))]
            return value


class _Listing:
    """One list of a framework's tools, under the gate's current rules."""

    def __init__(self, gate: Gate, tools: list[Tool]) -> None:
        self._gate, self._tools = gate, tools
        self._made: tuple[Policy, Offer] | None = None
        self.positions = {tool.name: at for at, tool in enumerate(tools)}
        self.undeferrable = [tool.name for tool in tools if tool.parameters is None]

    def policy(self) -> Policy:
        gates, made = self._gate._current(), self._made
        if made is None or made[0] is not gates:
            # Sessions share an Offer only while something holds it.
            made = self._made = gates, Offer.of(gates.with_tools(self._tools))
        return made[1].policy


class Adapter(Generic[T]):
    """A gate in front of an agent. Any thread or task may use it.

    `describe` is slow, so it runs once for each `key`: a cheap value that changes with the tool.
    """

    def __init__(
        self, gate: Gate, key: Callable[[T], Hashable], describe: Callable[[T], Tool]
    ) -> None:
        if not isinstance(gate, Gate):
            raise ToolgateError(f"Pass a Gate, such as Gate() or Gate.from_config(), not {gate!r}.")
        self._gate, self._key, self._describe = gate, key, describe
        self._described = Recent[Tool](MAX_TOOLS)
        self._listings = Recent[_Listing](LISTS_KEPT)
        self._last: tuple[Sequence[T], Hashable, _Listing | None] = (), (), None
        self._conversations = Recent[core.Session](CONVERSATIONS_KEPT)
        self._loads = Recent[core.Grants](CONVERSATIONS_KEPT)

    def turn(self, conversation: Hashable, tools: Sequence[T], history: History) -> "Turn[T]":
        """The gate for one step. `conversation` is what counts as a session in the statistics."""
        listing = self._listing(tools)
        if (first := self._conversations.get(conversation)) is None:
            first = self._conversations.put(conversation, self._gate._open(core.Grants()))
            first.follow(listing.policy())
        return Turn(tools, listing, partial(self._replayed, first, listing), history, self._loads)

    def _listing(self, tools: Sequence[T]) -> _Listing:
        """The listing for these tools. Most often they are those of the last request."""
        last, last_keys, listing = self._last
        if listing and len(last) == len(tools) and all(map(is_, last, tools)):
            return listing
        keys = tuple(map(self._key, tools))
        if listing is None or keys != last_keys:
            listing = self._look_up(tools, keys)
        self._last = tuple(tools), keys, listing
        return listing

    def _look_up(self, tools: Sequence[T], keys: tuple[Hashable, ...]) -> _Listing:
        if listing := self._listings.get(keys):
            return listing
        known = list(map(self._described.get, keys))
        described = [old or self._describe(tool) for old, tool in zip(known, tools, strict=True)]
        if taken := LOADERS.intersection(tool.name for tool in described):
            raise ToolgateError(
                f"The agent already has a tool called {min(taken)}, which is a loader's name."
                " Give it one gate only, and no tool of that name."
            )
        if None in known:
            self._gate._report(described)
            for key, tool in zip(keys, described, strict=True):
                self._described.put(key, tool)
        return self._listings.put(keys, _Listing(self._gate, described))

    def _replayed(self, first: core.Session, listing: _Listing, history: History) -> core.Session:
        """A session after these loader calls. Those that this process ran are not run again."""
        done = len(history)
        while (grants := self._loads.get(history[:done])) is None and done:
            done -= 1
        grants = grants and _copy_of(grants)
        replayed = core.Session(listing.policy(), grants=grants, meaning=first.meaning)
        if history[done:]:
            for call in history[done:]:
                Session(replayed, listing.policy).call(call.name, call.arguments)
            self._loads.put(history, _copy_of(replayed.grants))
        for name in listing.undeferrable:
            replayed.grants.tools.setdefault(name, "")
        replayed.record = first.record
        return replayed


class Turn(Generic[T]):
    """One request to the model, and the calls in its answer."""

    def __init__(
        self,
        tools: Sequence[T],
        listing: _Listing,
        after: Callable[[History], core.Session],
        history: History,
        loads: Recent[core.Grants],
    ) -> None:
        self._tools, self._listing, self._after, self._loads = tools, listing, after, loads
        self._core = after(history)
        self.session = Session(self._core, listing.policy)

    def request(self) -> list[T | Tool]:
        """What to send: tools of the framework, and as Tools those that the gate runs itself."""
        return self._as_given(next_request(self._core))

    def everything(self) -> list[T | Tool]:
        """Count every tool that isn't off as loaded, for this turn only, and return them."""
        self._core.grants.tools.update(dict.fromkeys(self._core.offer.loadable, ""))
        return self._as_given(self._core.active())

    def find(self, name: str) -> T | None:
        """The framework's tool of that name."""
        at = self._listing.positions.get(name)
        return None if at is None else self._tools[at]

    def is_off(self, name: str) -> bool:
        return self._listing.policy().state(name) == "off"

    def check(self, name: str) -> None:
        """Raise the refusal if there is one. Unlike `admit`, it doesn't count as a call."""
        if self.is_off(name) or all(tool.name != name for tool in self._core.active()):
            self.admit(name)

    def admit(self, name: str) -> None:
        """Let one of the framework's tools run now, or raise the refusal."""
        self.session.admit(name)

    def load(self, call: LoaderCall, history: History) -> Result:
        """Run a loader call, after those that come before it in the history."""
        at = max((at for at, each in enumerate(history) if each.id == call.id), default=None)
        history = (*history, call) if at is None else history[: at + 1]
        session = self._after(history[:-1])
        result = Session(session, self._listing.policy).call(call.name, call.arguments)
        self._loads.put(history, session.grants)
        return result

    def _as_given(self, tools: list[Tool]) -> list[T | Tool]:
        return [self.find(tool.name) or tool for tool in tools if not is_built_in(tool)]


def _copy_of(grants: core.Grants) -> core.Grants:
    return core.Grants(*map(copy, msgspec.structs.astuple(grants)))
