"""Numbers that stand for texts and sessions in the usage statistics, which store no text."""

import os
import time
from zlib import crc32


def fingerprint(text: str) -> int:
    """Return a hash that fits an SQLite integer.

    Importing hashlib would slow every gate's start.
    """
    data = text.encode(errors="replace")
    return crc32(data) << 31 ^ crc32(data[::-1])


def session_number(hosts_id: str) -> int:
    """Return a negative number for a host's session id, which is the same in every process.

    Without an id it is 0, and the recorder then picks a random positive number.
    """
    return -1 - (fingerprint(hosts_id) >> 16) if hosts_id else 0


def parent_number() -> int:
    """Return one session number for all the gateways that a host's process starts."""
    return 1 + (fingerprint(f"{os.getppid()} {time.strftime('%F')}") >> 16)
