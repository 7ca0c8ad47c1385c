"""Numbers that stand for texts and sessions in the usage statistics, which store no text."""

import os
import time
from zlib import crc32


def fingerprint(text: str) -> int:
    """A number that fits an SQLite integer. Importing hashlib would slow every gate's start."""
    data = text.encode(errors="replace")
    return crc32(data) << 31 ^ crc32(data[::-1])


def session_number(hosts_id: str) -> int:
    """The same in every process and in the transcript. Only such numbers are negative.

    Without an id it is 0, which leaves the choice to the recorder.
    """
    return -1 - (fingerprint(hosts_id) >> 16) if hosts_id else 0


def parent_number() -> int:
    """One session number for all the gateways that a host's process starts."""
    return 1 + (fingerprint(f"{os.getppid()} {time.strftime('%F')}") >> 16)
