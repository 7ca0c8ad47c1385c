"""Requests about the servers' resources, prompts and tasks, each passed to its server."""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Json
from toolgate.gateway.client import Client
from toolgate.gateway.gate import ServerGate
from toolgate.gateway.resources import Directory, Route
from toolgate.protocol import messages
from toolgate.protocol.messages import Fields, Request, RpcError, plain, table
from toolgate.protocol.peer import Peer
from toolgate.upstream.pool import FIRST_LIST_SECONDS
from toolgate.upstream.server import Upstream

_LISTS = {
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}


class Relay:
    """Answers the requests in `methods`, from the catalogs or by asking a server."""

    def __init__(self, gate: ServerGate, client: Client, peer: Peer, own_names: bool) -> None:
        self._gate, self._client, self._peer, self._own_names = gate, client, peer, own_names
        self._policy: object = None
        self._watchers: Counter[Route] = Counter()
        self._links: dict[str, str] = {}
        self.methods: dict[str, Callable[[Request], Awaitable[Fields]]] = {
            **dict.fromkeys(_LISTS, self._list),
            "prompts/get": self._get_prompt,
            "resources/read": self._read,
            "completion/complete": self._complete,
            "resources/subscribe": self._subscribe,
            "resources/unsubscribe": self._subscribe,
            **{
                f"tasks/{verb}": self._pass_on_task
                for verb in ("get", "result", "update", "cancel")
            },
            "tasks/list": self._list_tasks,
        }

    @property
    def directory(self) -> Directory:
        if self._gate.policy is not self._policy:
            self._policy = self._gate.policy
            self._directory = Directory(self._gate.open_servers(), self._own_names, self._links)
        return self._directory

    def for_client(self, upstream: Upstream, result: Fields) -> Fields:
        """Rewrite the links and task ids in a result, so that they lead back to its server."""
        result = self._client.task_ids.shown(upstream.endpoint.label, result)
        return self.directory.relink(upstream, result)

    async def pass_on(self, request: Request, route: Route, changes: Json) -> Fields:
        """Send a request to a server, with `changes` to its params."""
        upstream, method, params = route[0], request.method, request.params | changes
        result = await self._client.run(
            upstream.endpoint.label,
            f"{method} {route[1]}",
            params,
            lambda progress: upstream.request(method, params, progress),
        )
        return self.for_client(upstream, result)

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
        await self._gate.renew(request.method.partition("/")[0])
        key = _LISTS[request.method]
        return {key: self.directory.lists[key]}

    async def _await_lists(self, kind: str) -> None:
        """Wait for the lists of the servers whose catalogs are borrowed from another folder."""
        borrowing = [
            each
            for each in self._gate.open_servers()
            if each.known.is_borrowed and each.has_expired(kind)
        ]
        await self._gate.connectors.renew(kind, borrowing, FIRST_LIST_SECONDS)
        self._gate.follow()

    async def _find_prompt(self, name: object) -> Route:
        if not self.directory.has_prompt(name):
            await self._await_lists("prompts")
            await self._gate.renew("prompts")
        return self.directory.prompt(name)

    async def _get_prompt(self, request: Request) -> Fields:
        upstream, name = await self._find_prompt(request.params.get("name"))
        return await self.pass_on(request, (upstream, name), {"name": name})

    async def _read(self, request: Request) -> Fields:
        await self._await_lists("resources")
        uri = request.params.get("uri")
        refusal = RpcError(messages.RESOURCE_NOT_FOUND, "Resource not found.", data={"uri": uri})
        for upstream, own in self.directory.resource(uri):
            try:
                result = await self.pass_on(request, (upstream, own), {"uri": own})
            except RpcError as error:
                refusal = error
                continue
            if own == uri or not isinstance(parts := plain(result.get("contents")), list):
                return result
            parts = [
                part | {"uri": uri} if table(part).get("uri") == own else part for part in parts
            ]
            return result | {"contents": parts}
        raise refusal

    async def _complete(self, request: Request) -> Fields:
        ref = table(request.params.get("ref"))
        if "uri" in ref:
            await self._await_lists("resources")
            key, routes = "uri", self.directory.resource(ref["uri"])
        else:
            key, routes = "name", [await self._find_prompt(ref.get("name"))]
        for upstream, own in routes:
            if upstream.catalog and "completions" in upstream.catalog.capabilities:
                try:
                    return await self.pass_on(request, (upstream, own), {"ref": ref | {key: own}})
                except RpcError as error:
                    if error.code != messages.METHOD_NOT_FOUND:
                        raise
        return {"completion": {"values": []}}

    async def _pass_on_task(self, request: Request) -> Fields:
        label, own = self._client.task_ids.owner(request.params.get("taskId"))
        # Once its server is off, a task can still be cancelled, but nothing else.
        servers = self._gate.connectors.upstreams
        upstream = servers.get(label)
        if upstream and (request.method == "tasks/cancel" or upstream in self._gate.open_servers()):
            return await self.pass_on(request, (upstream, own), {"taskId": own})
        raise RpcError(messages.INVALID_PARAMS, "There is no such task.")

    async def _list_tasks(self, request: Request) -> Fields:
        """List a page of one server's tasks. The cursor holds that server's label and cursor."""
        running = {
            each.endpoint.label: each
            for each in self._gate.open_servers()
            if each.connection and "list" in table(each.connection.capabilities.get("tasks"))
        }
        labels = sorted(running)
        wanted, has_own, own = str(request.params.get("cursor") or "").partition("/")
        if not (left := [label for label in labels if label >= wanted]):
            return {"tasks": []}
        upstream, params = (
            running[left[0]],
            {"cursor": own} if has_own and left[0] == wanted else {},
        )
        page = dict(plain(await upstream.request("tasks/list", params)))
        if isinstance(cursor := page.pop("nextCursor", None), str):
            page["nextCursor"] = f"{left[0]}/{cursor}"
        elif left[1:]:
            page["nextCursor"] = left[1]
        return self.for_client(upstream, page)

    async def _subscribe(self, request: Request) -> Fields:
        await self._await_lists("resources")
        for route in self._watchable(request.params.get("uri")):
            wanted = 1 if request.method == "resources/subscribe" else 0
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
