"""The first exchange with a server, which settles the version of the protocol."""

import asyncio
from contextlib import suppress

from toolgate.core.tools.tool import Json
from toolgate.protocol import messages, versions
from toolgate.protocol.capabilities import for_server
from toolgate.protocol.messages import RpcError, plain, table
from toolgate.protocol.peer import Failure, Peer

PROBE_SECONDS = 2.0  # after which a server that ignores the probe is sent `initialize`


async def greet(peer: Peer, version: str, capabilities: Json, probe: bool) -> Json:
    """Greet a server, and return its answer to `server/discover` or to `initialize`.

    `version` and `capabilities` are the client's. With `probe`, the stateless version goes first.
    """
    is_stateless = version == messages.STATELESS
    newer, older = (for_server(capabilities, is_stateless, each) for each in (True, False))
    if probe:
        with suppress(TimeoutError):
            async with asyncio.timeout(PROBE_SECONDS):
                if hello := await _discover(peer, newer):
                    return hello
    params = {
        "protocolVersion": versions.agreed(version),
        "capabilities": older,
        "clientInfo": messages.IDENTITY,
    }
    try:
        hello = dict(plain(await peer.request("initialize", params)))
    except RpcError as error:
        # It is only stateless, or was slow to start and took the probe after all.
        if hello := await _discover(peer, newer):
            return hello
        raise Failure(f"refused to start a session: {error}") from None
    if hello.get("protocolVersion") == messages.STATELESS:
        return await _discover(peer, newer) or hello
    return hello


async def _discover(peer: Peer, capabilities: Json) -> Json | None:
    params = messages.with_envelope({}, capabilities)
    for _ in range(2):
        try:
            hello: Json = plain(await peer.request("server/discover", params))
        except RpcError as error:
            # A refusal that names our version as supported is worth one more try.
            if _names_stateless(table(error.error.get("data")).get("supported")):
                continue
            break
        return hello if _names_stateless(hello.get("supportedVersions")) else None
    return None


def _names_stateless(supported: object) -> bool:
    return isinstance(supported, list) and messages.STATELESS in supported
