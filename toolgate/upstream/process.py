"""A server that runs as a child process, in a process group that never outlives toolgate."""

import asyncio
import os
import signal
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress

from toolgate.core.servers import Server
from toolgate.core.tools.tool import Json
from toolgate.protocol.messages import MAX_MESSAGE, encode
from toolgate.protocol.peer import Failure, Peer
from toolgate.protocol.pipes import PipeReader, PipeWriter
from toolgate.upstream.log import MAX_LINE, Log

GRACE = 1.0  # seconds after closing its input, and again after TERM

# Its input ends when toolgate does, even by a KILL, which toolgate itself can't act on.
_WATCHDOG = 'read _; kill -s TERM -- "-$0" && sleep 1 && kill -s KILL -- "-$0"'


class CannotStart(Failure):
    """Its definition is at fault, so no other way of opening it would help."""


class Process:
    """A running server, and the pipes to it. `lost` is told why it ended by itself."""

    def __init__(
        self,
        server: Server,
        withheld: tuple[str, ...],
        log: Log,
        peer: Peer,
        lost: Callable[[Failure], None],
    ) -> None:
        self._log, self._lost = log, lost
        self._loop = asyncio.get_running_loop()
        (stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr) = (
            os.pipe() for _ in range(3)
        )
        self._input = PipeWriter(to_stdin)
        self._outputs = [
            PipeReader(from_stdout, MAX_MESSAGE, peer.receive),
            PipeReader(from_stderr, MAX_LINE, log.note_output),
        ]
        try:
            self._child = _spawn(server, withheld, stdin, stdout, stderr)
        except CannotStart:
            self._close_pipes()
            raise
        finally:
            for fd in (stdin, stdout, stderr):
                os.close(fd)
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, str(self._child.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            start_new_session=True,
        )
        self._exited: asyncio.Future[None] = self._loop.create_future()
        threading.Thread(target=self._wait, daemon=True).start()
        self._watching = asyncio.create_task(self._watch())

    def send(self, message: Json | list[Json]) -> None:
        self._input.write(encode(message) + b"\n")

    async def close(self) -> None:
        self._watching.cancel()
        self._input.close()
        try:
            await asyncio.wait([self._exited], timeout=GRACE)
            # A launcher such as npx may have gone and left its children.
            deadline, number = self._loop.time() + GRACE, int(signal.SIGTERM)
            while self._signal(number) and self._loop.time() < deadline:
                number = 0
                await asyncio.sleep(0.01)
        finally:
            self._signal(signal.SIGKILL)
            with self._watchdog:
                self._watchdog.kill()
            self._close_pipes()

    def _close_pipes(self) -> None:
        self._input.close()
        for reader in self._outputs:
            reader.close()

    def _signal(self, number: int) -> bool:
        try:
            os.killpg(self._child.pid, number)
        except OSError:
            return False
        return True

    def _wait(self) -> None:
        self._child.wait()
        with suppress(RuntimeError):  # the loop has ended
            self._loop.call_soon_threadsafe(self._exited.set_result, None)

    async def _watch(self) -> None:
        ends = [self._exited, *(reader.ended for reader in self._outputs)]
        await asyncio.wait(ends[:2], return_when=asyncio.FIRST_COMPLETED)
        # Its last answer may still be in the pipe, which a child of its own may hold open.
        await asyncio.wait(ends, timeout=0.3)
        status = self._child.returncode
        if status is None:
            cause = "closed its output"
        elif status < 0:
            cause = f"was killed by signal {-status}"
        else:
            cause = f"exited with status {status}"
        words = self._log.last_words()
        self._lost(Failure(f"{cause} after writing: {words}" if words else cause))


def _spawn(
    server: Server, withheld: tuple[str, ...], stdin: int, stdout: int, stderr: int
) -> "subprocess.Popen[bytes]":
    folder = os.path.expanduser(server.cwd)
    if folder and not os.path.isdir(folder):
        raise CannotStart(f"can't start: its cwd, {server.cwd}, is not a folder")
    try:
        return subprocess.Popen(
            [os.path.expanduser(server.command), *server.args],
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=folder or None,
            env={k: v for k, v in os.environ.items() if k not in withheld} | server.env,
            start_new_session=True,
        )
    except FileNotFoundError:
        program, _, rest = server.command.partition(" ")
        if rest and not os.path.isabs(program):
            why = f"the command '{program} …' was not found; put its arguments in args"
        else:
            why = f"the command {server.command} was not found"
    except OSError as error:
        why = f"{server.command}: {error.strerror}"
    except ValueError as error:
        why = str(error)
    raise CannotStart(f"can't start: {why}")
