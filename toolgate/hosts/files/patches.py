"""Remembering an edit of a file, so that it can be undone exactly, even after other edits."""

from bisect import bisect_left
from collections.abc import Sequence

# A part of the file, and what took its place.
Patch = tuple[bytes, bytes]


def reverted(data: bytes, patches: Sequence[Patch]) -> bytes:
    """`data` without the edits that can still be found in it."""
    for before, after in reversed(patches):
        if data.count(after) == 1:
            data = data.replace(after, before)
    return data


def patch_between(before: bytes, after: bytes) -> Patch:
    """What differs, with as much of its surroundings as it takes to find it again."""
    head = _shared_length(before, after)
    tail = _shared_length(before[head:][::-1], after[head:][::-1])
    while (head or tail) and after.count(after[head : len(after) - tail]) != 1:
        margin = len(after) - head - tail + 1
        head, tail = max(head - margin, 0), max(tail - margin, 0)
    return before[head : len(before) - tail], after[head : len(after) - tail]


def _shared_length(one: bytes, other: bytes) -> int:
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: one[:length] != other[:length])
