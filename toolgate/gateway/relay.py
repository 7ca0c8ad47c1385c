"""Requests about the servers' resources and prompts, each passed to the server that it means."""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Json
from toolgate.gateway.client import Client
from toolgate.gateway.gate import ServerGate
from toolgate.gateway.resources import Directory, Route
from toolgate.protocol import versions
from toolgate.protocol.messages import Fields, Request, RpcError, table
from toolgate.protocol.peer import Peer

_LISTS = {
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}


class Relay:
    def __init__(self, gate: ServerGate, client: Client, peer: Peer, own_names: bool) -> None:
        self._gate, self._client, self._peer, self._own_names = gate, client, peer, own_names
        self._policy: object = None
        self._watchers: Counter[Route] = Counter()
        self.methods: dict[str, Callable[[Request], Awaitable[Fields]]] = {
            **dict.fromkeys(_LISTS, self._list),
            "prompts/get": self._get_prompt,
            "resources/read": self._read,
            "completion/complete": self._complete,
            "resources/subscribe": self._subscribe,
            "resources/unsubscribe": self._subscribe,
        }

    @property
    def directory(self) -> Directory:
        if self._gate.policy is not self._policy:
            self._policy = self._gate.policy
            self._directory = Directory(self._gate.open_servers(), self._own_names)
        return self._directory

    @asynccontextmanager
    async def watching(self, uris: list[object]) -> AsyncIterator[list[object]]:
        """Subscribe to resources for a while. Gives those whose servers agreed."""
        routes, agreed = [], []
        try:
            for uri in uris:
                for route in self._watchable(uri):
                    routes.append(route)
                    with suppress(ToolgateError, RpcError):
                        await self._watch(route, 1)
                        agreed.append(uri)
            yield agreed
        finally:
            for route in routes if not self._peer.closed else ():
                with suppress(ToolgateError, RpcError):
                    await self._watch(route, -1)

    async def _list(self, request: Request) -> Fields:
        await self._gate.settle()
        key = _LISTS[request.method]
        return {key: self.directory.lists[key]}

    async def _get_prompt(self, request: Request) -> Fields:
        upstream, name = self.directory.prompt(request.params.get("name"))
        return await self._pass_on(request, (upstream, name), {"name": name})

    async def _read(self, request: Request) -> Fields:
        uri = request.params.get("uri")
        refusal = RpcError(versions.RESOURCE_NOT_FOUND, "Resource not found.", data={"uri": uri})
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
        return await self._client.run(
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

    def _watchable(self, uri: object) -> list[Route]:
        routes = self.directory.resource(uri)[:1]
        for upstream, own in routes:
            self._client.subscribed_as[upstream.endpoint.label, own] = str(uri)
        return routes

    async def _watch(self, route: Route, change: int) -> None:
        upstream = route[0]
        self._watchers[route] += change
        upstream.watched = {uri for each, uri in +self._watchers if each is upstream}
        if upstream.watched or upstream.connection:
            await upstream.watch()
