"""The gateway's client: what it can be asked, and what it wants to be told."""

import asyncio
from collections.abc import Callable

from toolgate.core.tools.tool import Json
from toolgate.gateway.parking import Parking, Work
from toolgate.gateway.task_ids import TaskIds
from toolgate.protocol import messages, versions
from toolgate.protocol.messages import SUBSCRIPTION_KEY, Fields, Id, RpcError, table
from toolgate.protocol.peer import Failure, Peer
from toolgate.upstream.connection import Audience

LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
MAX_EARLY = 100  # notifications that are held for a client which has not been greeted yet

# The stateless version has none of these, and no way to subscribe to them.
_OLDER_NOTIFICATIONS = ("notifications/elicitation/complete", "notifications/tasks/status")


class Client(Audience):
    """The host at the gateway's other end, as the servers reach it.

    `is_behind` says when it reads so slowly that notifications which can be missed are left out.
    `only` gives the label of the one server that the gateway stands in for, if it does.
    """

    def __init__(
        self, peer: Peer, is_behind: Callable[[], bool], only: Callable[[], str | None]
    ) -> None:
        super().__init__()
        self.version = ""
        self._peer, self._is_behind, self._only = peer, is_behind, only
        self._listeners: dict[Id, Json] = {}
        self._roots: Fields | None = None
        self._greeted = asyncio.Event()
        self._early: list[tuple[str, str, Json]] = []
        self.parking, self.task_ids = Parking(self._send_progress), TaskIds(only)
        self.initialized = False  # it had a handshake, so it takes requests and notifications
        self.subscribed_as: dict[tuple[str, str], str] = {}  # by a server and its own URI

    def note_greeting(self, stateless: bool) -> None:
        """Note that the client's greeting is about to be sent, so that notifications may follow."""
        self.initialized |= not stateless
        self._greeted.set()
        for news in self._early:
            asyncio.get_running_loop().call_soon(self.tell, *news)
        self._early = []

    async def run(self, label: str, subject: str, params: Fields, work: Work) -> Fields:
        """Do a request's `work` on a server, which may ask questions meanwhile."""
        if messages.is_stateless(params):
            return await self.parking.run(label, subject, params, work)
        return await work(self._send_progress)

    async def ask(self, label: str, method: str, params: Json) -> Fields:
        if not self._takes(method):
            return await super().ask(label, method, params)
        params = versions.question_for(params, self.is_stateless)
        if not self.is_stateless:
            await self._greeted.wait()
            try:
                answer = await self._peer.request(
                    method, self.task_ids.shown_in_meta(label, params)
                )
            except Failure as failure:
                raise RpcError(messages.INTERNAL_ERROR, f"The client {failure}.") from None
            return self.task_ids.own_in_meta(label, answer)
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
            if self.initialized:
                wanted.append(self.level or LEVELS[0])
            if any(_reaches(params.get("level"), level) for level in wanted):
                self._peer.notify(method, {"logger": label} | params)
        elif method == "notifications/resources/updated":
            own = str(params.get("uri"))
            uri = self.subscribed_as.get((label, own), own)
            self._publish(method, params | {"uri": uri}, lambda wanted: uri in _subscribed(wanted))
        elif self.initialized or (self._greeted.is_set() and self._is_own(method)):
            self._peer.notify(method, self.task_ids.shown(label, params))
        elif self._is_own(method) and len(self._early) < MAX_EARLY:
            self._early.append((label, method, params))

    def announce(self, kind: str) -> None:
        method = f"notifications/{kind}/list_changed"
        self._publish(method, {}, lambda wanted: f"{kind}ListChanged" in wanted)

    async def listen(self, id: Id, wanted: Json) -> None:
        """Send a stateless client the notifications that it asked for, until it cancels."""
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

    def _takes(self, method: str) -> bool:
        """Say whether a server may send it this request."""
        if method in messages.QUESTIONS:
            return messages.QUESTIONS[method] in self.capabilities
        if self.is_stateless:
            return False
        return "tasks" in self.capabilities if method.startswith("tasks/") else bool(self._only())

    def _is_own(self, method: str) -> bool:
        """Say whether a notification is a custom one of the server that it stands in for."""
        return method not in _OLDER_NOTIFICATIONS and bool(self._only())

    def _publish(self, method: str, params: Json, wants: Callable[[Json], bool]) -> None:
        meta = {k: v for k, v in table(params.get("_meta")).items() if k != SUBSCRIPTION_KEY}
        params = {key: value for key, value in params.items() if key != "_meta"}
        if self.initialized:
            self._peer.notify(method, params | {"_meta": meta} if meta else params)
        for id, wanted in self._listeners.items():
            if wants(wanted):
                self._peer.notify(method, params | {"_meta": meta | {SUBSCRIPTION_KEY: id}})

    def _send_progress(self, update: Json) -> None:
        if not self._is_behind():
            self._peer.notify("notifications/progress", update)


def _subscribed(wanted: Json) -> list[str]:
    return list(wanted.get("resourceSubscriptions", ()))


def _reaches(level: object, least: object) -> bool:
    return least in LEVELS and (level not in LEVELS or LEVELS.index(level) >= LEVELS.index(least))
