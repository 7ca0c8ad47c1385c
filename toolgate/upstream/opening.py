"""Reaching a server whose protocol version and transport may not be known yet."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

from toolgate.core.errors import ToolgateError
from toolgate.core.servers import Endpoint, Server, expand
from toolgate.protocol import messages
from toolgate.protocol.peer import Failure, NeedsLogin, Timeout
from toolgate.store.server_catalogs import ServerCatalog
from toolgate.upstream.connection import OpeningMethod, ServerConnection
from toolgate.upstream.log import Log
from toolgate.upstream.process import CannotStart
from toolgate.upstream.secrets import Secrets


def prepare(endpoint: Endpoint, log_path: Path | None) -> tuple[Server | Failure, Log]:
    """Fill in a server's variables. Return it or the failure, and a log that hides secrets."""
    written = endpoint.server
    try:
        server = expand(written, os.environ)
    except ToolgateError as unset:
        log = Log(log_path, Secrets(endpoint, os.environ))
        return CannotStart(f"can't start: {unset}"), log
    return server, Log(log_path, Secrets(endpoint, os.environ))


def openings_for(
    server: Server, catalog: ServerCatalog | None, stateless: bool
) -> list[OpeningMethod]:
    """Return the ways to try, in order.

    The client's version comes first, so nothing needs translating.
    """
    known = catalog.protocol if catalog else ""
    ways: list[OpeningMethod] = ["handshake", "sse"] if server.url else ["handshake"]
    if known in messages.HANDSHAKES:
        return ways
    # A stateless server that offers nothing has no call to translate, and may take no handshake.
    if stateless or (catalog and known and not catalog.capabilities):
        return ["probe", *ways]
    return [*ways, "probe"] if known or server.url else ways


async def connect(
    server: Server, openings: list[OpeningMethod], known: str, make: Callable[[], ServerConnection]
) -> ServerConnection:
    """Try each way of opening in turn. `known` is the protocol version of last time, if any."""
    failure = Failure()
    for opening in openings:
        # A probe can kill or wedge an old server, so a first one doesn't get all of the time.
        seconds = server.start_timeout / (3 if opening == "probe" and not known else 1)
        connection = make()
        connection.was_probed = openings[0] == "probe"
        try:
            async with asyncio.timeout(seconds):
                await connection.open(server, opening)
            return connection
        except BaseException as error:
            await connection.close(Failure("was stopped"))
            if isinstance(error, TimeoutError):
                words = connection.log.last_words()
                error = Timeout(
                    f"did not answer within {seconds:g} s of its start (startTimeout)"
                    + (f", and wrote: {words}" if words else "")
                )
            if not isinstance(error, Failure) or isinstance(error, CannotStart | NeedsLogin):
                raise
            if opening == "handshake" or not failure.args:
                failure = error  # of all the ways, the handshake's failure tells the most
            if isinstance(error, Timeout) and seconds == server.start_timeout:
                break
    raise failure
