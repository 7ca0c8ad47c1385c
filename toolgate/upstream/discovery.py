"""Listing servers' tools from a command: all at once, each stopped again afterwards."""

import asyncio
from collections.abc import Callable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import Endpoint, Server, endpoints
from toolgate.core.tools.tool import Json, Tool
from toolgate.protocol import capabilities
from toolgate.protocol.peer import Failure
from toolgate.store import baselines
from toolgate.store.server_catalogs import ServerCatalog, tools_of
from toolgate.upstream.connection import Audience
from toolgate.upstream.failures import ServerError
from toolgate.upstream.opening import prepare
from toolgate.upstream.server import Upstream

LINGER_SECONDS = 1.0  # for tools that a server announces just after its start
AT_ONCE = 32  # so that a hundred servers don't starve each other past their deadlines

# Some servers list a tool only to a client that can answer its questions.
_CAPABILITIES: Json = {"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}}


class Found(Struct, frozen=True):
    """What listing one server gave: its tools, or why it failed."""

    endpoint: Endpoint
    tools: list[Tool]
    error: str = ""
    needs_login: bool = False
    catalog: ServerCatalog | None = None

    @property
    def unknown_capabilities(self) -> list[str]:
        """With any of these, the server works only behind a gateway that serves no other."""
        return capabilities.unknown(self.catalog.capabilities) if self.catalog else []


def discover(
    servers: Mapping[str, Server],
    save: bool = True,
    done: Callable[[Found], None] | None = None,
    linger: float = LINGER_SECONDS,
) -> list[Found]:
    """List the tools of each server or account. They need not be in servers.toml.

    `done` is called as each comes in. Without `save`, no catalog and no log is written.
    """

    async def one(endpoint: Endpoint, turn: asyncio.Semaphore) -> Found:
        async with turn:
            found = await _list(endpoint, save, linger)
        if done:
            done(found)
        return found

    async def every() -> list[Found]:
        turn = asyncio.Semaphore(AT_ONCE)
        return await asyncio.gather(*(one(endpoint, turn) for endpoint in endpoints(servers)))

    return asyncio.run(every())


def log_in(endpoint: Endpoint) -> Found:
    """Have the user authorize toolgate in the browser, and then list the server's tools."""
    if not endpoint.server.url:
        raise ToolgateError(f"{endpoint.label} is a command. Only a server at a URL has a login.")
    if "authorization" in map(str.lower, endpoint.server.headers):
        raise ToolgateError(f"{endpoint.label} has an Authorization header. Remove it to log in.")
    from toolgate.upstream import oauth

    server, log = prepare(endpoint, None)
    try:
        if isinstance(server, Failure):
            raise server
        asyncio.run(oauth.log_in(endpoint, server))
    except Failure as failure:
        raise ToolgateError(f"Server {endpoint.label} {log.secrets.hide(str(failure))}.") from None
    return asyncio.run(_list(endpoint, save=True))


def log_out(endpoint: Endpoint) -> None:
    from toolgate.upstream import oauth

    server, _ = prepare(endpoint, None)
    if not isinstance(server, Failure):
        asyncio.run(oauth.log_out(endpoint, server.url))


async def _list(endpoint: Endpoint, save: bool, linger: float = LINGER_SECONDS) -> Found:
    upstream = Upstream(endpoint, Audience(_CAPABILITIES), save=save)
    is_first = save and not upstream.catalog and baselines.is_unknown(endpoint)
    # The server may have been upgraded, so the protocol version that it last chose is set aside.
    upstream.known.catalog = upstream.catalog and replace(
        upstream.catalog, protocol="", fingerprint=0
    )
    try:
        await upstream.discover()
        await upstream.await_announcements(lambda: False, linger)
    except ServerError as error:
        return Found(endpoint, [], str(error), error.needs_login)
    finally:
        await upstream.close()
    if is_first and upstream.catalog:  # the tools that it announced late belong to it too
        baselines.start_over(endpoint.label, upstream.catalog.tools)
    return Found(endpoint, tools_of([(endpoint, upstream.catalog)]), catalog=upstream.catalog)
