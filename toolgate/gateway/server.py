"""The gateway as an MCP server: each request of either era, answered or passed on."""

import asyncio
import sys
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress

from toolgate.core.errors import ToolgateError
from toolgate.core.text import printable
from toolgate.core.tools import Json
from toolgate.gateway import eras, protocol
from toolgate.gateway.client import Client
from toolgate.gateway.connection import TAKE_IN_SECONDS
from toolgate.gateway.gate import Gate, Options
from toolgate.gateway.peer import Peer
from toolgate.gateway.protocol import Fields, Request, RpcError, table
from toolgate.gateway.resources import Directory, Route

RELIST_SECONDS = 2.0  # how long a loader's result waits for the client to list again

_LISTS = {
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}


class Gateway:
    def __init__(
        self, options: Options, send: Callable[[Json], None], is_behind: Callable[[], bool]
    ) -> None:
        self._own_names = options.own_names
        self.peer = Peer(send, self)
        self.client = Client(self.peer, is_behind)
        self.gate = Gate(options, self.client, self.follow)
        self._policy: object = None
        self._directory: Directory | None = None
        self._shown: dict[str, object] = {}  # each list as the client last heard of it
        self._problems: set[str] = set()
        self._listed, self._relists = asyncio.Event(), True
        self._has_listed = False
        self._watchers: Counter[Route] = Counter()
        self._methods: dict[str, Callable[[Request], Awaitable[Fields]]] = {
            "tools/call": self._call,
            "initialize": self._greet,
            "server/discover": self._greet,
            "tools/list": self._list_tools,
            **dict.fromkeys(_LISTS, self._list),
            "prompts/get": self._get_prompt,
            "resources/read": self._read,
            "completion/complete": self._complete,
            "resources/subscribe": self._subscribe,
            "resources/unsubscribe": self._subscribe,
            "subscriptions/listen": self._listen,
            "logging/setLevel": self._set_level,
        }

    async def answer(self, request: Request) -> Fields:
        method, params = request.method, request.params
        stateless = method == "server/discover" or protocol.is_stateless(params)
        if stateless:
            self.client.capabilities = eras.capabilities_of(params)
        if method not in self._methods and method != "ping":
            raise RpcError(protocol.METHOD_NOT_FOUND, f"Method not found: {method[:200]}")
        self.follow()
        try:
            result = {} if method == "ping" else await self._methods[method](request)
        except ToolgateError as error:
            raise RpcError(protocol.INTERNAL_ERROR, str(error)) from None
        except RpcError as error:
            raise eras.error_for(error, stateless) from None
        return eras.result_for(method, result, stateless)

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
            self._policy, self._directory = gate.policy, None
            self._announce()
        problems = {gate.live.problem, gate.connectors.problem}
        if problems != self._problems:
            for problem in problems - self._problems - {""}:
                _warn(problem)
            self._problems = problems

    @property
    def directory(self) -> Directory:
        if self._directory is None or self.gate.policy is not self._policy:
            self._directory = Directory(self.gate.open_servers(), self._own_names)
        return self._directory

    def _announce(self, kinds: tuple[str, ...] | None = None) -> bool:
        """Say which lists have changed. `kinds` are those that the client has just seen."""
        changed = False
        for kind in kinds or self._shown:
            if kind == "tools":
                stateless = not self.client.initialized
                now: object = self.gate.surface(stateless).definitions(stateless)
            else:
                now = [each for key, each in self.directory.lists.items() if key[:7] == kind[:7]]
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
        return eras.greeting(params, stateless, capabilities, self.gate.instructions(stateless))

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
        stateless = protocol.is_stateless(request.params)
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
        stateless = protocol.is_stateless(params)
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

    async def _list(self, request: Request) -> Fields:
        await self.gate.settle()
        key = _LISTS[request.method]
        return {key: self.directory.lists[key]}

    async def _get_prompt(self, request: Request) -> Fields:
        upstream, name = self.directory.prompt(request.params.get("name"))
        return await self._pass_on(request, (upstream, name), {"name": name})

    async def _read(self, request: Request) -> Fields:
        uri = request.params.get("uri")
        refusal = RpcError(eras.RESOURCE_NOT_FOUND, "Resource not found.", data={"uri": uri})
        for route in self.directory.resource(uri):
            try:
                return await self._pass_on(request, route, {"uri": route[1]})
            except RpcError as error:
                refusal = error
        raise refusal

    async def _complete(self, request: Request) -> Fields:
        ref = table(request.params.get("ref"))
        key = "uri" if "uri" in ref else "name"
        directory = self.directory
        routes = directory.resource(ref[key]) if key == "uri" else [directory.prompt(ref.get(key))]
        for upstream, own in routes:
            if upstream.catalog and "completions" in upstream.catalog.capabilities:
                return await self._pass_on(request, (upstream, own), {"ref": ref | {key: own}})
        return {"completion": {"values": []}}

    async def _pass_on(self, request: Request, route: Route, changes: Json) -> Fields:
        upstream, method, params = route[0], request.method, request.params | changes
        return await self.client.run(
            upstream.endpoint.label,
            f"{method} {route[1]}",
            params,
            lambda progress: upstream.request(method, params, progress),
        )

    async def _subscribe(self, request: Request) -> Fields:
        for route in self._watchable(request.params.get("uri")):
            wanted = request.method == "resources/subscribe"
            await self._watch(route, wanted - self._watchers[route])
        return {}

    async def _listen(self, request: Request) -> Fields:
        asked = table(request.params.get("notifications"))
        kinds = tuple(k for k in ("tools", "prompts", "resources") if asked.get(f"{k}ListChanged"))
        wanted: Json = {f"{kind}ListChanged": True for kind in kinds}
        if unseen := tuple(kind for kind in kinds if kind not in self._shown):
            self._announce(unseen)
        uris = asked.get("resourceSubscriptions")
        routes = []
        try:
            for uri in uris if isinstance(uris, list) else ():
                for route in self._watchable(uri):
                    routes.append(route)
                    with suppress(ToolgateError, RpcError):
                        await self._watch(route, 1)
                        wanted.setdefault("resourceSubscriptions", []).append(uri)
            await self.client.listen("" if request.id is None else request.id, wanted)
        finally:
            for route in routes if not self.peer.closed else ():
                with suppress(ToolgateError, RpcError):
                    await self._watch(route, -1)
        return {}

    def _watchable(self, uri: object) -> list[Route]:
        routes = self.directory.resource(uri)[:1]
        for upstream, own in routes:
            self.client.subscribed_as[upstream.endpoint.label, own] = str(uri)
        return routes

    async def _watch(self, route: Route, change: int) -> None:
        upstream = route[0]
        self._watchers[route] += change
        upstream.watched = {uri for each, uri in +self._watchers if each is upstream}
        if upstream.watched or upstream.connection:
            await upstream.watch()

    async def _set_level(self, request: Request) -> Fields:
        self.client.level = request.params.get("level")
        return {}


def _warn(text: str) -> None:
    with suppress(OSError):
        print(f"toolgate-mcp: {printable(text)}", file=sys.stderr, flush=True)
