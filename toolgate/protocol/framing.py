"""Cutting a stream of bytes into lines, in bounded memory and linear time."""

from msgspec import Struct

from toolgate.protocol.messages import EDGE

# A line that never ends is reported once it is this many times over the limit.
_ENDLESS_FACTOR = 4


class Overlong(Struct):
    """The ends of a line that was over the limit."""

    head: bytes
    tail: bytes


class Framer:
    """Collects chunks of bytes into lines of at most `limit` bytes."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._parts: list[bytes] = []
        self._size = 0
        self._overlong: Overlong | None = None
        self._reported = False

    def feed(self, data: bytes) -> list[bytes | Overlong]:
        """Take in bytes, and return the lines that they complete."""
        # `find` is many times quicker than `split` over the middle of a long line.
        first = data.find(b"\n")
        if first < 0:
            return self._extend(data)
        lines = self._extend(data[:first]) + self._finish()
        *whole, rest = data[first + 1 :].split(b"\n")
        for line in whole:
            lines.append(line if len(line) <= self._limit else Overlong(line[:EDGE], line[-EDGE:]))
        return lines + self._extend(rest) if rest else lines

    def _extend(self, part: bytes) -> list[bytes | Overlong]:
        self._size += len(part)
        if self._size <= self._limit:
            self._parts.append(part)
            return []
        if self._overlong is None:
            line = b"".join([*self._parts, part])
            self._parts, self._overlong = [], Overlong(line[:EDGE], line[-EDGE:])
        else:
            self._overlong.tail = (self._overlong.tail + part[-EDGE:])[-EDGE:]
        if self._reported or self._size <= self._limit * _ENDLESS_FACTOR:
            return []
        self._reported = True
        return [Overlong(self._overlong.head, b"")]

    def _finish(self) -> list[bytes | Overlong]:
        line, reported = self._overlong or b"".join(self._parts), self._reported
        self._parts, self._size, self._overlong, self._reported = [], 0, None, False
        return [] if reported else [line]
