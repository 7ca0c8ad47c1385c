"""Finding the newest of very many transcripts, without asking the disk about each of them."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct

WATCHED = 500


class LastSearch(Struct):
    """What the last search saw."""

    folders: dict[str, int] = {}  # when each had last gained or lost a file
    watched: list[str] = []  # the newest files


def find_newest(
    folders: Iterable[str], known: LastSearch
) -> tuple[list[tuple[float, str]], LastSearch]:
    """Return the newest transcripts with their times, newest first, and the index for next time.

    A folder is listed only if it has changed. So a file that grows is noticed only if it was among
    the `WATCHED` newest, or once its folder changes.
    """
    times, listed, candidates = {}, {}, set(known.watched)
    for folder in folders:
        with suppress(OSError):
            changed = os.stat(folder).st_mtime_ns
            if known.folders.get(folder) != changed:
                names = (name for name in os.listdir(folder) if name.endswith(".jsonl"))
                candidates.update(f"{folder}/{name}" for name in names)
            # A second change within one tick of a coarse clock would leave the time as it is.
            listed[folder] = changed if time.time_ns() - changed > 2e9 else 0
    for path in candidates:
        try:
            times[path] = os.stat(path).st_mtime
        except OSError:
            continue
    newest = sorted(times, key=times.__getitem__, reverse=True)[:WATCHED]
    return [(times[path], path) for path in newest], LastSearch(listed, sorted(newest))
