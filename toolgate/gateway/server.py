"""The gateway as an MCP server: its answers, and its announcements of changed lists."""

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
from toolgate.protocol import capabilities, messages, versions
from toolgate.protocol.messages import Fields, Request, RpcError, table
from toolgate.protocol.peer import Peer, Send
from toolgate.upstream.connection import KINDS, TAKE_IN_SECONDS
from toolgate.upstream.server import Upstream

RELIST_SECONDS = 2.0  # how long a loader's result waits for the client to list again


class Gateway:
    """One client's session with the gateway."""

    def __init__(self, options: Options, send: Send, is_behind: Callable[[], bool]) -> None:
        self._options = options
        self.peer = Peer(send, self)
        self.client = Client(self.peer, is_behind, self._only)
        self.gate: ServerGate = ServerGate(
            options, self.client, self.follow, lambda *result: self._relay.for_client(*result)
        )
        self._relay: Relay = Relay(self.gate, self.client, self.peer, options.own_names)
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
            "ping": self._ping,
        }

    async def answer(self, request: Request) -> Fields:
        method, params = request.method, request.params
        stateless = method == "server/discover" or messages.is_stateless(params)
        self._note_client(method, params, stateless)
        if stateless and method in versions.REMOVED:
            raise _not_found(method)
        self.follow()
        try:
            result = await self._methods.get(method, self._pass_on)(request)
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
        elif method.startswith("notifications/") and method != "notifications/initialized":
            self.follow()
            if (only := self._only_open_server()) and only.connection:
                only.connection.peer.notify(method, params)

    def skip(self, line: bytes) -> None:
        _warn("skipped a line of input that is not JSON-RPC.")

    def follow(self) -> None:
        """Take in changes to the files and the catalogs, and announce the lists that differ."""
        gate = self.gate
        gate.follow()
        if gate.policy is not self._policy:
            self._policy = gate.policy
            self._announce()
            only = self._only_open_server()
            if only and only.catalog and capabilities.unknown(only.catalog.capabilities):
                only.keep_running()  # it may push notifications that only its host understands
        problems = {gate.live.problem, gate.connectors.problem}
        if problems != self._problems:
            for problem in problems - self._problems - {""}:
                _warn(problem)
            self._problems = problems

    def _note_client(self, method: str, params: Fields, stateless: bool) -> None:
        """Note what a request says about the client."""
        client = self.client
        if stateless:
            client.capabilities = versions.capabilities_of(params)
            client.version = client.version if client.initialized else messages.STATELESS
        elif method == "initialize":
            client.capabilities = table(params.get("capabilities"))
            client.version = versions.agreed(params.get("protocolVersion"))
        elif method != "ping":
            client.version = client.version or messages.HANDSHAKES[0]
        if not client.initialized and method not in ("initialize", "server/discover", "ping"):
            client.note_greeting(stateless=True)  # the client skipped the greeting

    def _only(self) -> str | None:
        """Return the label of the one server that the gateway stands in for, if it does."""
        upstreams = self.gate.connectors.upstreams
        return next(iter(upstreams)) if len(self._options.servers) == len(upstreams) == 1 else None

    def _only_open_server(self) -> Upstream | None:
        """Return the one server that the gateway stands in for, unless all of its tools are off."""
        return next(iter(self.gate.open_servers()), None) if self._only() else None

    def _definitions(self, stateless: bool) -> list[Json]:
        shows_views = capabilities.VIEWS in table(self.client.capabilities.get("extensions"))
        return self.gate.surface(stateless).definitions(stateless, shows_views)

    def _announce(self, kinds: tuple[str, ...] | None = None) -> bool:
        """Tell the client which lists have changed, and say whether any has.

        With `kinds`, only note that the client has just seen those lists.
        """
        changed = False
        for kind in kinds or self._shown:
            if kind == "tools":
                now: object = self._definitions(stateless=not self.client.initialized)
            else:
                lists = self._relay.directory.lists
                now = [each for key, each in lists.items() if key.startswith(kind[:-1])]
            if not kinds and now != self._shown[kind]:
                self.client.announce(kind)
                changed = True
            self._shown[kind] = now
        return changed

    async def _greet(self, request: Request) -> Fields:
        gate, client, stateless = self.gate, self.client, request.method != "initialize"
        await gate.await_catalogs()
        instructions = await gate.instructions(stateless)
        self.follow()
        client.note_greeting(stateless)
        catalogs = (each.catalog for each in gate.connectors.upstreams.values())
        theirs = [catalog.capabilities if catalog else None for catalog in catalogs]
        ours = capabilities.offered(theirs, stateless, stands_in=bool(self._only()))
        self._announce(tuple(kind for kind in KINDS if kind in ours))
        return versions.greeting(
            messages.STATELESS if stateless else client.version, ours, instructions
        )

    async def _pass_on(self, request: Request) -> Fields:
        """Relay a method that the gateway doesn't know, if it stands in for a single server."""
        only = self._only_open_server()
        # A lenient server might take another spelling for tools/call, which would skip the rules.
        if only is None or request.method.strip().casefold().startswith("tool"):
            raise _not_found(request.method)
        return await self._relay.pass_on(request, (only, ""), {})

    async def _ping(self, request: Request) -> Fields:
        return {}

    async def _list_tools(self, request: Request) -> Fields:
        stateless = messages.is_stateless(request.params)
        await self.gate.renew("tools")
        self._listed.set()
        self._relists, surface = True, self.gate.surface(stateless)
        if not self._has_listed:
            self._has_listed = True
            surface.note_request()
        tools = self._shown["tools"] = self._definitions(stateless)
        return {"tools": tools}

    async def _call(self, request: Request) -> Fields:
        params = request.params
        stateless = messages.is_stateless(params)
        result = await self.gate.call(params, stateless)
        surface = self.gate.surface(stateless)
        asyncio.get_running_loop().call_soon(surface.note_request)  # the answer goes first
        if (
            surface.session.loading == "grant"
            and any(params["name"] == loader.name for loader in surface.loaders())
            and self._announce()
        ):
            # Hosts go on to the model as soon as they have the result, with the list they had.
            self._listed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(RELIST_SECONDS if self._relists else 0):
                    await self._listed.wait()
                await asyncio.sleep(TAKE_IN_SECONDS)
            self._relists = self._listed.is_set()
        return result

    async def _listen(self, request: Request) -> Fields:
        asked = table(request.params.get("notifications"))
        kinds = tuple(k for k in KINDS if asked.get(f"{k}ListChanged"))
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


def _not_found(method: str) -> RpcError:
    return RpcError(messages.METHOD_NOT_FOUND, f"Method not found: {method[:200]}")


def _warn(text: str) -> None:
    with suppress(OSError):
        print(f"toolgate-mcp: {printable(text)}", file=sys.stderr, flush=True)
