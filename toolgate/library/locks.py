"""A lock for objects that a forked child goes on using."""

import os
import threading
from weakref import WeakSet


class Lock:
    """A lock that is free after a fork, since the thread that held it is not in the child."""

    def __init__(self) -> None:
        self.reset()
        _locks.add(self)

    def reset(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *error: object) -> None:
        self._lock.release()


def _reset_all() -> None:
    for lock in _locks:
        lock.reset()


_locks: WeakSet[Lock] = WeakSet()
os.register_at_fork(after_in_child=_reset_all)
