"""Lines to and from file descriptors, on the event loop. asyncio's streams cost a call too much."""

import asyncio
import fcntl
import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from toolgate.protocol.framing import Framer, Overlong

_PIPE = 64 * 1024
_WIDE_PIPE = 1024 * 1024
# A flood is taken a slice at a time, with pauses in which everyone else is served.
_SLICE = 250
_PAUSE = 0.002


class PipeReader:
    """Reads lines from `fd`, which it owns. `ended` is done after the last line."""

    def __init__(self, fd: int, limit: int, take: Callable[[bytes | Overlong], None]) -> None:
        self._fd, self._take, self._framer = fd, take, Framer(limit)
        self._loop = asyncio.get_running_loop()
        self._size = _PIPE
        self._backlog: deque[bytes | Overlong] = deque()
        self.ended: asyncio.Future[None] = self._loop.create_future()
        self._watch()

    def close(self) -> None:
        if not self.ended.done():
            self._loop.remove_reader(self._fd)
            os.close(self._fd)
            self.ended.set_result(None)

    def _watch(self) -> None:
        try:
            self._loop.add_reader(self._fd, self._read)
        except PermissionError:  # a plain file, which is always ready
            self._loop.call_soon(self._read_file)

    def _read_file(self) -> None:
        while not (self.ended.done() or self._backlog):
            self._read()

    def _read(self) -> None:
        try:
            data = os.read(self._fd, self._size)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        lines = self._framer.feed(data or b"\n")
        if len(lines) > _SLICE:
            self._loop.remove_reader(self._fd)
            self._backlog.extend(lines)
            self._catch_up()
            return
        if len(data) == _PIPE == self._size:
            self._size = _widen(self._fd)
        for line in lines:
            self._take(line)
        if not data:
            self.close()

    def _catch_up(self) -> None:
        if self.ended.done():
            return
        if not self._backlog:
            self._watch()
            return
        self._loop.call_later(_PAUSE, self._catch_up)
        for _ in range(min(_SLICE, len(self._backlog))):
            self._take(self._backlog.popleft())


class PipeWriter:
    """Writes to `fd`, which it owns, without blocking. Once the reader is gone, it drops data."""

    def __init__(self, fd: int) -> None:
        os.set_blocking(fd, False)
        self._fd, self._loop = fd, asyncio.get_running_loop()
        self._queue: deque[memoryview] = deque()
        self._open, self._wide = True, False
        self.backlog = 0

    def write(self, data: bytes) -> None:
        if not self._open:
            return
        if len(data) > _PIPE and not self._wide:
            self._wide = bool(_widen(self._fd))
        if not self._queue:
            sent = self._send(data)
            if sent == len(data):
                return
            self._loop.add_writer(self._fd, self._flush)
        else:
            sent = 0
        self._queue.append(memoryview(data)[sent:])
        self.backlog += len(data) - sent

    def close(self) -> None:
        if self._open:
            self._open = False
            self._loop.remove_writer(self._fd)
            os.set_blocking(self._fd, True)  # a terminal shares the setting with the shell
            os.close(self._fd)

    def _flush(self) -> None:
        while self._queue:
            sent = self._send(self._queue[0])
            self.backlog -= sent
            if sent < len(self._queue[0]):
                self._queue[0] = self._queue[0][sent:]
                return
            self._queue.popleft()
        self._loop.remove_writer(self._fd)

    def _send(self, data: bytes | memoryview) -> int:
        try:
            return os.write(self._fd, data)
        except BlockingIOError:
            return 0
        except OSError:
            return len(data)


def _widen(fd: int) -> int:
    """Enlarge a pipe that has carried a long message.

    Other pipes stay small, because all of a user's pipes share one allowance.
    """
    with suppress(AttributeError, OSError):
        fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, _WIDE_PIPE)
    return _WIDE_PIPE
