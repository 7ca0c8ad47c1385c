"""The rules over the servers' tools, kept current, and the calls that pass them."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec import Struct

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.core.servers import Loan, safe_name
from toolgate.core.session.loader import MAX_ACTIVATE, run_loader
from toolgate.core.session.session import Loading
from toolgate.core.text import fold
from toolgate.core.tools.naming import label_of, server_tool, shortened
from toolgate.gateway.client import Client
from toolgate.gateway.parking import is_resumed
from toolgate.gateway.resources import with_distinct_views
from toolgate.gateway.surface import LOADING, RUNNERS, ClientCall, GatewayMode, Surface, name_limit
from toolgate.protocol import messages
from toolgate.protocol.messages import Fields, RpcError, text_result
from toolgate.protocol.views import is_for
from toolgate.store.fingerprints import parent_number
from toolgate.store.live import LivePolicy
from toolgate.upstream.pool import FIRST_LIST_SECONDS, Connectors
from toolgate.upstream.server import BRIEF_SECONDS, Upstream

# How long the greeting waits for instructions that are cached only for another folder.
INSTRUCTIONS_SECONDS = 0.5


class Options(Struct, frozen=True):
    """The options that `toolgate-mcp` was started with."""

    mode: GatewayMode = "call"
    host: str | None = None
    servers: tuple[str, ...] = ()
    profile: str | None = None
    withheld: tuple[str, ...] = ()
    loan: Loan | None = None

    @property
    def own_names(self) -> bool:
        """Whether it stands in for one server, whose tools keep their names."""
        return self.mode == "host" and len(self.servers) == 1


class ServerGate:
    """The user's rules over the tools of the gateway's servers.

    `changed` is called when the servers' catalogs change by themselves. `for_client` turns a
    server's result into the one for the client.
    """

    def __init__(
        self,
        options: Options,
        client: Client,
        changed: Callable[[], None],
        for_client: Callable[[Upstream, Fields], Fields],
    ) -> None:
        self._options, self._client, self._for_client = options, client, for_client
        self._surfaces: dict[Loading, Surface] = {}
        loop = asyncio.get_running_loop()
        self.live = LivePolicy(fold(options.host or "gateway"), options.profile, host=options.host)
        self.connectors = Connectors(
            options.host,
            options.servers,
            options.withheld,
            client,
            partial(loop.call_soon, changed),
            self._may_offer,
            options.loan,
            lambda server: self.policy.is_server_off(server, safe_name(server)),
        )
        self._take_tools()

    @property
    def policy(self) -> Policy:
        return self.live.policy

    def follow(self) -> None:
        """Take in changes of the rules and servers. After any, `policy` is a new object."""
        connectors, new_rules = self.connectors, self.live.refresh()
        if connectors.is_outdated():
            connectors.follow()
        if connectors.tools is not self._tools:
            self._take_tools()
        elif not new_rules:
            return
        connectors.discover()
        for surface in self._surfaces.values():
            surface.session.follow(self.policy, self._for_model)

    async def await_catalogs(self, without_limit: bool = False) -> None:
        await self.connectors.await_catalogs(without_limit)
        self.follow()

    async def renew(self, kind: str) -> None:
        """Ask the servers whose list of this kind has expired, and wait briefly for the answers."""
        await self.await_catalogs()
        if expired := [
            each for each in self.connectors.upstreams.values() if each.has_expired(kind)
        ]:
            seconds = BRIEF_SECONDS / 4 if kind == "tools" else BRIEF_SECONDS
            await self.connectors.renew(kind, filter(self._may_offer, expired), seconds)
            self.follow()

    def surface(self, stateless: bool) -> Surface:
        mode = self._options.mode
        # A stateless client's list may not change with what it calls.
        loading = LOADING["call" if stateless and mode == "list" else mode]
        if loading not in self._surfaces:
            # A host that has a gateway for each server still has only one session.
            number = parent_number() if self._options.host and self._options.own_names else 0
            session = self.live.session(self._for_model, loading, number=number)
            self._surfaces[loading] = Surface(session, self._options.host, self._options.own_names)
        return self._surfaces[loading]

    def open_servers(self) -> list[Upstream]:
        """Return the servers that are not entirely off, and so show resources and prompts."""
        policy = self.policy
        allowed = {label_of(t) for name, t in policy.tools.items() if policy.state(name) != "off"}
        return [
            each
            for label, each in self.connectors.upstreams.items()
            if label in allowed or (each.catalog and not each.catalog.tools and self._may_add(each))
        ]

    async def instructions(self, stateless: bool) -> str:
        """Return the instructions of the servers whose tools are listed at a session's start."""
        session = self.surface(stateless).session
        if self.policy.rules.error:
            return session.offer.error
        active = set(map(label_of, session.active()))
        servers = [
            each
            for each in self.open_servers()
            if each.endpoint.label in active or not (each.catalog and each.catalog.tools)
        ]
        parts = await self._fetch_instructions(servers, INSTRUCTIONS_SECONDS)
        if session.loading == "grant" and self.policy.rules.loader == "catalog":
            parts.insert(0, session.offer.instructions)  # gate_tools describes its index itself
        return "\n\n".join(parts)

    async def call(self, params: Fields, stateless: bool) -> Fields:
        surface, name = self.surface(stateless), params.get("name")
        if not isinstance(name, str):
            raise RpcError(messages.INVALID_PARAMS, "tools/call needs a name.")
        try:
            call = surface.target(name, params)
            if call.name not in self.policy.tools:
                if any(call.name == loader.name for loader in surface.loaders()):
                    return await self._load(surface, call.name, call.params)
                await self._look_for(call.name, lambda: surface.target(name, params).name)
                call = surface.target(name, params)
            return await self._run(surface, call)
        except ToolgateError as refusal:
            self._client.parking.abandon(params.get("requestState"))
            known = name in RUNNERS or surface.target(name, params).name in self.policy.tools
            if known or self.policy.rules.error or self._missing(name):
                return text_result(str(refusal), is_error=True)
            raise RpcError(messages.INVALID_PARAMS, str(refusal)) from None

    async def _run(self, surface: Surface, call: ClientCall) -> Fields:
        tool = (surface.allowed(call) if is_resumed(call.params) else None) or surface.admit(call)
        upstream = self.connectors.upstream(tool)

        async def recheck() -> None:
            """Admit the call again, since the rules or the tool may have changed meanwhile."""
            await self._client.parking.await_answers()
            self.follow()
            if surface.allowed(call) != tool:
                surface.admit(call)

        work = partial(upstream.call, tool, call.params, recheck)
        result = await self._client.run(upstream.endpoint.label, call.name, call.params, work)
        return self._for_client(upstream, result)

    async def _load(self, surface: Surface, name: str, params: Fields) -> Fields:
        await self.renew("tools")
        session = surface.session
        before = {self.connectors.upstream(tool) for tool in session.active() if tool.server}
        arguments = None
        with suppress(ValueError, RecursionError):
            arguments = messages.plain(params.get("arguments"))
        wanted = messages.table(arguments).get("activate")
        for word in map(str, wanted[:MAX_ACTIVATE]) if isinstance(wanted, list) else ():
            if word not in self.policy.tools and not self._missing(word):
                await self._look_for(word, partial(str, word))
        reply = run_loader(session, name, arguments)
        new = [
            each
            for each in dict.fromkeys(map(self.connectors.upstream, reply.tools))
            if each not in before
        ]
        parts = [reply.text, *await self._fetch_instructions(new, FIRST_LIST_SECONDS)]
        if not self.policy.rules.error:
            parts += self._missing().values()
        return text_result("\n\n".join(parts), reply.is_error)

    async def _look_for(self, name: str, policy_name: Callable[[], str]) -> None:
        """Ask the server of an unknown tool, which may have it by now.

        `policy_name` gives the policy's name for the tool, as things stand.
        """

        def is_found() -> bool:
            self.follow()
            return policy_name() in self.policy.tools

        await self.await_catalogs(without_limit=bool(self._missing(name)))
        if not is_found() and (missing := self._missing(name)):
            raise ToolgateError(" ".join(missing.values()))
        owners = self.connectors.owners("" if self._options.own_names else name)
        for upstream in filter(self._may_offer, owners if name else ()):
            if not is_found():
                await self.connectors.renew("tools", [upstream], None)
                await upstream.await_announcements(is_found)
        self.follow()

    def _may_offer(self, upstream: Upstream) -> bool:
        """Say whether a server may have a tool that is not off. If not, it is never started."""
        return upstream in self.open_servers() or self._may_add(upstream)

    def _may_add(self, upstream: Upstream) -> bool:
        """Say whether the rules would allow a tool that the server doesn't have yet."""
        endpoint = upstream.endpoint
        definition = {"name": "-", "annotations": {"readOnlyHint": True}}
        tool = server_tool(endpoint.name, definition, endpoint.account)
        return Policy(self.policy.rules, [tool]).state(tool.name) != "off"

    def _missing(self, tool: str = "") -> dict[str, str]:
        return self.connectors.missing("" if self._options.own_names else tool)

    async def _fetch_instructions(self, servers: list[Upstream], seconds: float) -> list[str]:
        """Return the servers' instructions.

        It waits `seconds` for those not cached for this folder.
        """
        lacking = [each for each in servers if each.catalog and each.catalog.instructions is None]
        await self.connectors.renew("tools", lacking, seconds)
        texts = {each.endpoint.name: each.catalog.instructions for each in servers if each.catalog}
        return [
            text if self._options.own_names else f"Instructions of the {name} server:\n{text}"
            for name, text in texts.items()
            if text and text.strip()
        ]

    def _take_tools(self) -> None:
        tools = self._tools = self.connectors.tools
        if not self._options.own_names:
            tools = with_distinct_views(shortened(tools, name_limit(self._options.host)))
        for_model = {tool.name for tool in tools if is_for("model", tool)}
        self._for_model = for_model if len(for_model) < len(tools) else None
        self.live.set_tools(tools, self.connectors.described, self.connectors.fault)
