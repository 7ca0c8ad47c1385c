"""The gateway as an MCP server: each request of either era, and news of changed lists."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress

from toolgate.core.errors import ToolgateError
from toolgate.core.text import printable
from toolgate.core.tools.tool import Json
from toolgate.gateway.client import Client
from toolgate.gateway.gate import Options, ServerGate
from toolgate.gateway.relay import Relay
from toolgate.protocol import messages, versions
from toolgate.protocol.messages import Fields, Request, RpcError, table
from toolgate.protocol.peer import Peer
from toolgate.upstream.connection import TAKE_IN_SECONDS

RELIST_SECONDS = 2.0  # how long a loader's result waits for the client to list again


class Gateway:
    def __init__(
        self, options: Options, send: Callable[[Json], None], is_behind: Callable[[], bool]
    ) -> None:
        self.peer = Peer(send, self)
        self.client = Client(self.peer, is_behind)
        self.gate = ServerGate(options, self.client, self.follow)
        self._relay = Relay(self.gate, self.client, self.peer, options.own_names)
        self._policy: object = None
        self._shown: dict[str, object] = {}  # each list as the client last heard of it
        self._problems: set[str] = set()
        self._listed, self._relists = asyncio.Event(), True
        self._has_listed = False
        self._methods: dict[str, Callable[[Request], Awaitable[Fields]]] = {
            "tools/call": self._call,
            "initialize": self._greet,
            "server/discover": self._greet,
            "tools/list": self._list_tools,
            **self._relay.methods,
            "subscriptions/listen": self._listen,
            "logging/setLevel": self._set_level,
        }

    async def answer(self, request: Request) -> Fields:
        method, params = request.method, request.params
        stateless = method == "server/discover" or messages.is_stateless(params)
        if stateless:
            self.client.capabilities = versions.capabilities_of(params)
        if method not in self._methods and method != "ping":
            raise RpcError(messages.METHOD_NOT_FOUND, f"Method not found: {method[:200]}")
        self.follow()
        try:
            result = {} if method == "ping" else await self._methods[method](request)
        except ToolgateError as error:
            raise RpcError(messages.INTERNAL_ERROR, str(error)) from None
        except RpcError as error:
            raise versions.error_for(error, stateless) from None
        return versions.result_for(method, result, stateless)

    def hear(self, method: str, params: Json) -> None:
        if method == "notifications/roots/list_changed":
            for upstream in self.gate.connectors.upstreams.values():
                if upstream.connection and not upstream.connection.stateless:
                    upstream.connection.peer.notify(method)

    def skip(self, line: bytes) -> None:
        _warn("skipped a line of input that is not JSON-RPC.")

    def follow(self) -> None:
        """Take in changes to the files and the catalogs, and announce the lists that differ."""
        gate = self.gate
        gate.follow()
        if gate.policy is not self._policy:
            self._policy = gate.policy
            self._announce()
        problems = {gate.live.problem, gate.connectors.problem}
        if problems != self._problems:
            for problem in problems - self._problems - {""}:
                _warn(problem)
            self._problems = problems

    def _announce(self, kinds: tuple[str, ...] | None = None) -> bool:
        """Say which lists have changed. `kinds` are those that the client has just seen."""
        changed = False
        for kind in kinds or self._shown:
            if kind == "tools":
                stateless = not self.client.initialized
                now: object = self.gate.surface(stateless).definitions(stateless)
            else:
                lists = self._relay.directory.lists
                now = [each for key, each in lists.items() if key.startswith(kind[:-1])]
            if not kinds and now != self._shown[kind]:
                self.client.announce(kind)
                changed = True
            self._shown[kind] = now
        return changed

    async def _greet(self, request: Request) -> Fields:
        params, stateless = request.params, request.method != "initialize"
        if not stateless:
            self.client.capabilities = table(params.get("capabilities"))
        await self.gate.settle()
        self.client.initialized |= not stateless
        capabilities = self._capabilities()
        self._announce(
            tuple(kind for kind in ("tools", "prompts", "resources") if kind in capabilities)
        )
        return versions.greeting(params, stateless, capabilities, self.gate.instructions(stateless))

    def _capabilities(self) -> Json:
        """Only what a server has: some hosts give the model more tools for each capability."""
        catalogs = [each.catalog for each in self.gate.connectors.upstreams.values()]
        unknown = not catalogs or None in catalogs
        theirs = {key for catalog in catalogs if catalog for key in catalog.capabilities}
        ours: Json = {
            "prompts": {"listChanged": True},
            "resources": {"listChanged": True, "subscribe": True},
            "completions": {},
            "logging": {},
        }
        return {"tools": {"listChanged": True}} | {
            key: value for key, value in ours.items() if unknown or key in theirs
        }

    async def _list_tools(self, request: Request) -> Fields:
        stateless = messages.is_stateless(request.params)
        await self.gate.settle()
        self._listed.set()
        self._relists, surface = True, self.gate.surface(stateless)
        if not self._has_listed:
            self._has_listed = True
            surface.note_request()
        tools = self._shown["tools"] = surface.definitions(stateless)
        return {"tools": tools}

    async def _call(self, request: Request) -> Fields:
        params = request.params
        stateless = messages.is_stateless(params)
        result = await self.gate.call(params, stateless)
        surface = self.gate.surface(stateless)
        surface.note_request()
        if (
            surface.session.loading == "grant"
            and any(params["name"] == loader.name for loader in surface.loaders())
            and self._announce()
        ):
            # Hosts go on to the model as soon as they have the result, with the list they had.
            self._listed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(RELIST_SECONDS * self._relists):
                    await self._listed.wait()
                await asyncio.sleep(TAKE_IN_SECONDS)
            self._relists = self._listed.is_set()
        return result

    async def _listen(self, request: Request) -> Fields:
        asked = table(request.params.get("notifications"))
        kinds = tuple(k for k in ("tools", "prompts", "resources") if asked.get(f"{k}ListChanged"))
        wanted: Json = {f"{kind}ListChanged": True for kind in kinds}
        if unseen := tuple(kind for kind in kinds if kind not in self._shown):
            self._announce(unseen)
        uris = asked.get("resourceSubscriptions")
        async with self._relay.watching(uris if isinstance(uris, list) else []) as watched:
            wanted |= {"resourceSubscriptions": watched} if watched else {}
            await self.client.listen("" if request.id is None else request.id, wanted)
        return {}

    async def _set_level(self, request: Request) -> Fields:
        self.client.level = request.params.get("level")
        return {}


def _warn(text: str) -> None:
    with suppress(OSError):
        print(f"toolgate-mcp: {printable(text)}", file=sys.stderr, flush=True)
