"""What the adapters share: the gate's rules applied to the tools that a framework runs."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy
from operator import is_
from typing import Generic, TypeVar

import msgspec
from msgspec.structs import replace

from toolgate.adapters.history import LOADERS, History, ModelCall
from toolgate.adapters.tools import is_route, may_reach, rule_behind
from toolgate.core.errors import ToolgateError
from toolgate.core.offer import Offer
from toolgate.core.rules.policy import Policy
from toolgate.core.session.session import Grants, SessionGate, UsageEvent, refusal_of
from toolgate.core.tools import formats
from toolgate.core.tools.definitions import MAX_TOOLS
from toolgate.core.tools.tool import Tool
from toolgate.library.gate import Gate
from toolgate.library.locks import Lock
from toolgate.library.result import Result
from toolgate.library.session import Session, next_request

T = TypeVar("T")  # a tool as its framework has it
V = TypeVar("V")

LISTS_KEPT = 16  # different lists of tools, each with its policy and search index
CONVERSATIONS_KEPT = 2_000


def require(framework: str, owner: object, *names: str) -> None:
    """Fail clearly if a framework lacks a private name that its adapter depends on."""
    present = {*dir(owner), *getattr(owner, "__annotations__", ())}
    if missing := [name for name in names if name not in present]:
        raise ToolgateError(
            f"toolgate can't gate this version of {framework}, which has no {missing[0]}."
            f" Install toolgate with its extra '{framework}' to get a version that works."
        )


def room_for(model: str, ungated: int) -> int | None:
    """Say how many tools the gate may put into a request, by its model's or provider's name."""
    model, limit = model.casefold(), formats.max_tools("openai")
    if "anthropic" in model or "claude" in model:
        limit = formats.max_tools("anthropic")
    elif "google" in model or "gemini" in model:
        limit = formats.max_tools("gemini")
    return None if limit is None else limit - ungated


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
        self.gate, self.tools = gate, tools
        self._made: tuple[Policy, Offer] | None = None
        self.positions = {tool.name: at for at, tool in enumerate(tools)}
        self.undeferrable = [tool.name for tool in tools if tool.parameters is None]
        self.routes = list(filter(is_route, tools))

    def policy(self) -> Policy:
        gate_policy, made = self.gate._current(), self._made
        if made is None or made[0] is not gate_policy:
            policy = gate_policy.with_tools(self.tools)
            if closed := list(self._closed_routes(policy)):
                policy = policy.with_tools(closed)
            # Sessions share an Offer only while something holds it.
            made = self._made = gate_policy, Offer.of(policy)
        return made[1].policy

    def reaches_a_route(self, entry: str) -> bool:
        """Say whether a rule may be meant for a tool behind a route that the gate has seen."""
        routes = filter(is_route, self.gate._reported.values())
        return any(may_reach(route, entry, self.policy()) for route in routes)

    def _closed_routes(self, policy: Policy) -> Iterable[Tool]:
        for route in self.routes:
            if policy.state(route.name) in ("on", "demand") and (
                entry := rule_behind(route, policy)
            ):
                warnings.warn(
                    f"toolgate can't see the tools behind {route.name}, so it is off while"
                    f" {entry!r} is switched off. Protect {route.name} to allow it anyway.",
                    stacklevel=1,
                )
                yield replace(route, excluded=True)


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
        self._conversations = Recent[SessionGate](CONVERSATIONS_KEPT)
        self._loads = Recent[Grants](CONVERSATIONS_KEPT)

    def start_turn(
        self,
        conversation: Hashable,
        tools: Sequence[T],
        history: History,
        room: int | None,
        has_loader: bool = True,
    ) -> "Turn[T]":
        """Return the gate for one step. Each `conversation` is a session in the statistics."""
        listing = self._listing(tools)
        if (recording := self._conversations.get(conversation)) is None:
            recording = self._conversations.put(conversation, self._gate._open(Grants()))
            recording.follow(listing.policy())
        return Turn(tools, listing, recording, self._loads, history, room, has_loader)

    def which_are_off(self, tools: Sequence[T]) -> list[bool]:
        """Say for each tool whether it is off. This is for tools that are part of no turn."""
        listing = self._listing(tools)
        policy = listing.policy()
        return [policy.state(tool.name) == "off" for tool in listing.tools]

    def report(self, tools: Sequence[T]) -> None:
        """Make tools known to the gate before their first request, and warn of closed routes."""
        self._listing(tools).policy()

    def _listing(self, tools: Sequence[T]) -> _Listing:
        """Return the listing for these tools. Most often they are those of the last request."""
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


class Turn(Generic[T]):
    """One request to the model, and the calls in its answer.

    `room` is how many tools a request may hold. An agent without a loader is one that works for a
    gated agent: it gets all of its own tools that aren't off, and none of the gate's.
    """

    def __init__(
        self,
        tools: Sequence[T],
        listing: _Listing,
        recording: SessionGate,
        loads: Recent[Grants],
        history: History,
        room: int | None,
        has_loader: bool,
    ) -> None:
        self._tools, self._listing, self._recording, self._loads = tools, listing, recording, loads
        self.history, self.room, self.has_loader = history, room, has_loader
        # A glob may select a category that arrives later. The calls are then replayed after it.
        self._automatic = tuple(SessionGate(listing.policy()).grants.categories)
        self._core = self._replay(history)
        self._session = Session(self._core, listing.policy)

    def active(self, needed: Iterable[str] = ()) -> list[T | Tool]:
        """Return the framework's tools that are on, loaded or needed, and the gate's own."""
        if not self.has_loader:
            return self.everything()
        # They come first, because the last ones go if a request has no room.
        grants, first = self._core.grants, [*self._listing.undeferrable, *needed]
        grants.tools = dict.fromkeys(first, "") | grants.tools
        return self._as_given(self._core.active())

    def everything(self) -> list[T | Tool]:
        """Return all tools that aren't off, whether or not they are loaded."""
        tools = self._as_given([*self._core.offer.tools.values(), *self._core.loaders()])
        return tools if self.has_loader else [t for t in tools if not isinstance(t, Tool)]

    def request(self, needed: Iterable[str] = ()) -> list[T | Tool]:
        """Return the active tools that fit into a request, and count it in the statistics."""
        self._listing.gate._check_rules(self._listing.reaches_a_route)
        active = self.active(needed)
        self._core.max_tools = self.room
        return self._as_given(next_request(self._core)) if self.has_loader else active

    def find(self, name: str) -> T | None:
        """Return the framework's tool of that name."""
        at = self._listing.positions.get(name)
        return None if at is None else self._tools[at]

    def find_own(self, name: str) -> Tool | None:
        """Return the loader or tool of that name that the gate runs itself, even if it is off."""
        if not self.has_loader or name in self._listing.positions:
            return None
        loader = next((tool for tool in self._core.loaders() if tool.name == name), None)
        tool = loader or self._core.policy.tools.get(name)
        return tool if tool and not formats.is_built_in(tool) else None

    def is_off(self, name: str) -> bool:
        policy = self._listing.policy()
        return name in policy.tools and policy.state(name) == "off"

    def admit(self, call: ModelCall) -> None:
        """Let one of the framework's tools run now, or raise the refusal."""
        self._load_by_use(call)
        self._session.admit(call.name)

    def refuse(self, call: ModelCall) -> Result:
        """Answer a call of a tool that is off, and count that in the statistics."""
        self._recording.record(
            UsageEvent("refusal", self._listing.policy().tools[call.name].own_name)
        )
        return Result(refusal_of(call.name), is_error=True)

    def run(self, call: ModelCall, arguments: str | dict[str, object]) -> Result:
        """Run a loader or another of the gate's own tools."""
        if call.name in LOADERS:
            return self._load(call)
        self._load_by_use(call)
        return self._session.call(call.name, arguments)

    async def arun(self, call: ModelCall, arguments: str | dict[str, object]) -> Result:
        if call.name in LOADERS:
            return self._load(call)
        self._load_by_use(call)
        return await self._session.acall(call.name, arguments)

    def _load(self, call: ModelCall) -> Result:
        """Run a loader call, after those that come before it in the history."""
        at = self._position(call)
        history = (*self.history, call) if at is None else self.history[: at + 1]
        session = self._replay(history[:-1])
        result = self._run_loader(session, call)
        self._loads.put((self._automatic, history), session.grants)
        return result

    def _load_by_use(self, call: ModelCall) -> None:
        """Load a tool that the model calls without loading it, and count that as its load."""
        tool = Offer.of(self._listing.policy()).loadable.get(call.name)
        if tool and self.has_loader and (at := self._position(call)) is not None:
            is_new = call.name not in self._replay(self.history[:at]).grants.tools
            if is_new and tool.parameters is not None:
                self._recording.record(UsageEvent("load", tool.own_name))
        if tool:
            self._core.grants.tools.setdefault(call.name, tool.category.casefold())

    def _position(self, call: ModelCall) -> int | None:
        found = (at for at, each in enumerate(self.history) if each[:2] == call[:2])
        return max(found, default=None)

    def _replay(self, history: History) -> SessionGate:
        """Make a session as it is after these calls. Those seen before are not run again."""
        done = len(history)
        while (grants := self._loads.get((self._automatic, history[:done]))) is None and done:
            done -= 1
        policy, meaning = self._listing.policy(), self._recording.meaning
        session = SessionGate(policy, grants=grants and _copy_of(grants), meaning=meaning)
        for category in session.grants.categories:  # it may have new tools since
            _grant(session, session.offer.members(category))
        for call in history[done:]:
            if call.name in LOADERS:
                self._run_loader(session, call)
            elif tool := session.offer.loadable.get(call.name):
                _grant(session, [tool])
        if history[done:]:
            self._loads.put((self._automatic, history), _copy_of(session.grants))
        session.record = self._recording.record
        return session

    def _run_loader(self, session: SessionGate, call: ModelCall) -> Result:
        runner = Session(session, self._listing.policy)
        session.max_tools = self.room
        return runner.call(call.name, call.arguments)

    def _as_given(self, tools: list[Tool]) -> list[T | Tool]:
        return [self.find(tool.name) or tool for tool in tools if not formats.is_built_in(tool)]


def _grant(session: SessionGate, tools: Iterable[Tool]) -> None:
    """Load tools whether or not a request has room for them."""
    for tool in tools:
        if tool.name in session.offer.loadable:
            session.grants.tools.setdefault(tool.name, tool.category.casefold())


def _copy_of(grants: Grants) -> Grants:
    return Grants(*map(copy, msgspec.structs.astuple(grants)))
