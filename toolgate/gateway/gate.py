"""The rules over the servers' tools, kept current, and the calls that pass them."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from msgspec import Struct

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.core.session.loader import run_loader
from toolgate.core.session.session import Loading
from toolgate.core.tools.naming import server_tool, shortened
from toolgate.gateway.client import Client
from toolgate.gateway.parking import is_resumed
from toolgate.gateway.surface import LOADING, RUNNERS, Mode, Surface, name_limit
from toolgate.protocol import messages
from toolgate.protocol.messages import Fields, RpcError, text_result
from toolgate.protocol.peer import Progress
from toolgate.store.live import LivePolicy
from toolgate.upstream.pool import Connectors
from toolgate.upstream.server import Upstream


class Options(Struct, frozen=True):
    mode: Mode = "call"
    host: str | None = None
    servers: tuple[str, ...] = ()
    profile: str | None = None
    withheld: tuple[str, ...] = ()

    @property
    def own_names(self) -> bool:
        """Whether it stands in for one server, whose tools keep their names."""
        return self.mode == "host" and len(self.servers) == 1


class ServerGate:
    """`changed` is called when the servers' catalogs change by themselves."""

    def __init__(self, options: Options, client: Client, changed: Callable[[], None]) -> None:
        self._options, self._client = options, client
        self._surfaces: dict[Loading, Surface] = {}
        loop = asyncio.get_running_loop()
        self.live = LivePolicy("gateway", options.profile, host=options.host)
        self.connectors = Connectors(
            options.host,
            options.servers,
            options.withheld,
            client,
            partial(loop.call_soon, changed),
        )
        self._take_tools()

    @property
    def policy(self) -> Policy:
        return self.live.policy

    def follow(self) -> None:
        """Take in both files. `policy` is another object if anything changed."""
        connectors, new_rules = self.connectors, self.live.refresh()
        if connectors.outdated():
            connectors.follow()
            connectors.discover()
        if connectors.tools is not self._tools:
            self._take_tools()
        elif not new_rules:
            return
        for surface in self._surfaces.values():
            surface.session.follow(self.policy)

    async def settle(self, patient: bool = False) -> None:
        await self.connectors.settle(patient)
        self.follow()

    def surface(self, stateless: bool) -> Surface:
        mode = self._options.mode
        # A stateless client's list may not change with what it calls.
        loading = LOADING["call" if stateless and mode == "list" else mode]
        if loading not in self._surfaces:
            session = self.live.session(loading=loading)
            self._surfaces[loading] = Surface(session, self._options.host, self._options.own_names)
        return self._surfaces[loading]

    def open_servers(self) -> list[Upstream]:
        """Those that aren't off as a whole, and so may show their resources and prompts."""
        policy, upstreams = self.policy, self.connectors.upstreams.values()
        allowed = {
            (t.server, t.account) for n, t in policy.tools.items() if policy.state(n) != "off"
        }
        # One without tools is judged by a tool that it might have.
        stand_in = {"name": "-", "annotations": {"readOnlyHint": True}}
        toolless = (each.endpoint for each in upstreams if each.catalog and not each.catalog.tools)
        if stand_ins := [server_tool(each.name, stand_in, each.account) for each in toolless]:
            judged = Policy(policy.rules, stand_ins)
            allowed |= {(t.server, t.account) for t in stand_ins if judged.state(t.name) != "off"}
        return [
            each for each in upstreams if (each.endpoint.name, each.endpoint.account) in allowed
        ]

    def instructions(self, stateless: bool) -> str:
        """For the start of a session: those of the servers whose tools are in the list."""
        session = self.surface(stateless).session
        if self.policy.rules.error:
            return session.offer.error
        active = {(tool.server, tool.account) for tool in session.active()}
        servers = [
            each
            for each in self.open_servers()
            if (each.endpoint.name, each.endpoint.account) in active
            or not (each.catalog and each.catalog.tools)
        ]
        parts = self._instructions(servers)
        if session.loading == "grant" and self.policy.rules.loader == "catalog":
            parts.insert(0, session.offer.instructions)  # gate_tools describes its index itself
        return "\n\n".join(parts)

    async def call(self, params: Fields, stateless: bool) -> Fields:
        surface, name = self.surface(stateless), params.get("name")
        if not isinstance(name, str):
            raise RpcError(messages.INVALID_PARAMS, "tools/call needs a name.")
        try:
            target, sent, read_only = surface.target(name, params)
            if target not in self.policy.tools:
                if any(target == loader.name for loader in surface.loaders()):
                    return await self._load(surface, target, sent)
                await self._await_server(target)
                target, sent, read_only = surface.target(name, params)
            return await self._run(surface, target, sent, read_only)
        except ToolgateError as refusal:
            self._client.parking.abandon(params.get("requestState"))
            known = name in RUNNERS or surface.target(name, params)[0] in self.policy.tools
            if known or self.policy.rules.error or self._missing(name):
                return text_result(str(refusal), is_error=True)
            raise RpcError(messages.INVALID_PARAMS, str(refusal)) from None

    async def _run(self, surface: Surface, name: str, params: Fields, read_only: bool) -> Fields:
        tool = surface.session.offer.tools.get(name) if is_resumed(params) else None
        tool = tool or surface.admit(name, read_only)
        upstream = self.connectors.upstream(tool)

        def recheck() -> None:
            """The rules may have changed meanwhile, and the server may have changed the tool."""
            self.follow()
            if surface.session.offer.tools.get(name) != tool:
                surface.admit(name, read_only)

        async def work(progress: Progress) -> Fields:
            if upstream.connection is None or upstream.chores:
                await upstream.ready()
                await self._client.parking.attended()
                recheck()
            sent = params | {"name": tool.remote_name}
            return await upstream.request("tools/call", sent, progress, recheck)

        return await self._client.run(upstream.endpoint.label, name, params, work)

    async def _load(self, surface: Surface, name: str, params: Fields) -> Fields:
        await self.settle()
        session = surface.session
        before = {self.connectors.upstream(tool) for tool in session.active() if tool.server}
        arguments = None
        with suppress(ValueError, RecursionError):
            arguments = messages.plain(params.get("arguments"))
        reply = run_loader(session, name, arguments)
        new = dict.fromkeys(map(self.connectors.upstream, reply.tools))
        parts = [reply.text, *self._instructions(each for each in new if each not in before)]
        if not self.policy.rules.error:
            parts += self._missing().values()
        return text_result("\n\n".join(parts), reply.is_error)

    async def _await_server(self, name: str) -> None:
        """An unknown tool may belong to a server that has not been listed yet."""
        await self.settle(patient=bool(self._missing(name)))
        if name not in self.policy.tools and (missing := self._missing(name)):
            raise ToolgateError(" ".join(missing.values()))

    def _missing(self, tool: str = "") -> dict[str, str]:
        return self.connectors.missing("" if self._options.own_names else tool)

    def _instructions(self, servers: Iterable[Upstream]) -> list[str]:
        texts = {each.endpoint.name: each.catalog.instructions for each in servers if each.catalog}
        return [
            text if self._options.own_names else f"Instructions of the {name} server:\n{text}"
            for name, text in texts.items()
            if text.strip()
        ]

    def _take_tools(self) -> None:
        tools = self._tools = self.connectors.tools
        if not self._options.own_names:
            tools = shortened(tools, name_limit(self._options.host))
        self.live.set_tools(tools, self.connectors.described, self.connectors.fault)
