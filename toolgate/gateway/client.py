"""The gateway's client: what it can be asked, and what it wants to be told, in either era."""

import asyncio
from collections.abc import Callable

from toolgate.core.tools.tool import Json
from toolgate.gateway.parking import Parking, Work
from toolgate.protocol import messages
from toolgate.protocol.messages import SUBSCRIPTION_KEY, Fields, Id, RpcError, table
from toolgate.protocol.peer import Failure, Peer
from toolgate.upstream.connection import Audience

LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")


class Client(Audience):
    """`is_behind` says when it reads so slowly that news which can be missed is left out."""

    def __init__(self, peer: Peer, is_behind: Callable[[], bool]) -> None:
        super().__init__()
        self._peer, self._is_behind = peer, is_behind
        self._listeners: dict[Id, Json] = {}
        self._roots: Fields | None = None
        self.parking = Parking(self._progress)
        self.initialized = False  # it had a handshake, so it takes requests and unasked news
        self.subscribed_as: dict[tuple[str, str], str] = {}  # by a server and its own URI

    async def run(self, label: str, subject: str, params: Fields, work: Work) -> Fields:
        """Do a request's `work` on a server, which may ask questions meanwhile."""
        if messages.is_stateless(params):
            return await self.parking.run(label, subject, params, work)
        return await work(self._progress)

    async def ask(self, label: str, method: str, params: Json) -> Fields:
        if messages.QUESTIONS.get(method) not in self.capabilities:
            return await super().ask(label, method, params)
        if self.initialized:
            try:
                return await self._peer.request(method, params, progress=None)
            except Failure as failure:
                raise RpcError(messages.INTERNAL_ERROR, f"The client {failure}.") from None
        if method != "roots/list":
            return await self.parking.ask(label, method, params)
        if self._roots is None or self.parking.metas(label):
            self._roots = await self.parking.ask(label, method, params)
        return self._roots

    def tell(self, label: str, method: str, params: Json) -> None:
        if self._is_behind():
            return
        if method == "notifications/message":
            wanted = [meta.get(messages.LEVEL_KEY) for meta in self.parking.metas(label)]
            wanted += [self.level or LEVELS[0]] * self.initialized
            if any(_reaches(params.get("level"), level) for level in wanted):
                self._peer.notify(method, {"logger": label} | params)
        elif method == "notifications/resources/updated":
            own = str(params.get("uri"))
            uri = self.subscribed_as.get((label, own), own)
            self._publish(method, params | {"uri": uri}, lambda wanted: uri in _subscribed(wanted))
        elif self.initialized:
            self._peer.notify(method, params)

    def announce(self, kind: str) -> None:
        method = f"notifications/{kind}/list_changed"
        self._publish(method, {}, lambda wanted: f"{kind}ListChanged" in wanted)

    async def listen(self, id: Id, wanted: Json) -> None:
        """Send a stateless client the news that it asked for, until it cancels."""
        self._listeners[id] = wanted
        try:
            agreed = {"notifications": wanted, "_meta": {SUBSCRIPTION_KEY: id}}
            self._peer.notify("notifications/subscriptions/acknowledged", agreed)
            await asyncio.Event().wait()
        finally:
            self._listeners.pop(id, None)

    @property
    def listening(self) -> int:
        return len(self._listeners)

    def _publish(self, method: str, params: Json, wants: Callable[[Json], bool]) -> None:
        meta = {k: v for k, v in table(params.get("_meta")).items() if k != SUBSCRIPTION_KEY}
        params = {key: value for key, value in params.items() if key != "_meta"}
        if self.initialized:
            self._peer.notify(method, params | {"_meta": meta} if meta else params)
        for id, wanted in self._listeners.items():
            if wants(wanted):
                self._peer.notify(method, params | {"_meta": meta | {SUBSCRIPTION_KEY: id}})

    def _progress(self, update: Json) -> None:
        if not self._is_behind():
            self._peer.notify("notifications/progress", update)


def _subscribed(wanted: Json) -> list[str]:
    return list(wanted.get("resourceSubscriptions", ()))


def _reaches(level: object, least: object) -> bool:
    return least in LEVELS and (level not in LEVELS or LEVELS.index(level) >= LEVELS.index(least))
