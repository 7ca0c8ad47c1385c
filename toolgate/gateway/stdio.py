"""Running the gateway on its standard input and output, until the client goes."""

import asyncio
import os
import signal
from collections.abc import Callable

from toolgate.gateway.gate import Options
from toolgate.gateway.server import Gateway
from toolgate.protocol.messages import MAX_MESSAGE, encode
from toolgate.protocol.peer import Failure
from toolgate.protocol.pipes import PipeReader, PipeWriter

FOLLOW_SECONDS = 0.25
LAST_ANSWERS_SECONDS = 1.5  # after the input ends; hosts send TERM after about two
BEHIND_BYTES = 4 * 1024 * 1024


async def serve(options: Options) -> None:
    # Whatever else prints goes to stderr, so that stdout carries nothing but the protocol.
    output = PipeWriter(os.dup(1))
    os.dup2(2, 1)
    gateway = Gateway(
        options,
        lambda message: output.write(encode(message) + b"\n"),
        lambda: output.backlog > BEHIND_BYTES,
    )
    loop = asyncio.get_running_loop()
    stopped = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        loop.add_signal_handler(number, stopped.set)
    reader = PipeReader(os.dup(0), MAX_MESSAGE, gateway.peer.receive)

    async def finish() -> None:
        await reader.ended
        await _until(lambda: len(gateway.peer.answering) <= gateway.client.listening)
        await _until(lambda: not output.backlog)
        stopped.set()

    def follow() -> None:
        loop.call_later(FOLLOW_SECONDS, follow)
        if not stopped.is_set():
            gateway.follow()

    finishing = asyncio.create_task(finish())
    follow()
    try:
        await stopped.wait()
    finally:
        finishing.cancel()
        gateway.peer.close(Failure("has gone"))
        await asyncio.sleep(0)  # in which the calls that were cancelled tell their servers
        gateway.gate.live.close()
        await gateway.gate.connectors.close()
        output.close()


async def _until(condition: Callable[[], bool]) -> None:
    loop = asyncio.get_running_loop()
    deadline = loop.time() + LAST_ANSWERS_SECONDS
    while not condition() and loop.time() < deadline:
        await asyncio.sleep(0.005)
