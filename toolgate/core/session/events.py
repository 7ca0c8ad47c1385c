"""What a session reports for the usage statistics. No arguments, results or query text."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct


class Event(Struct, frozen=True):
    """One thing that happened in a session."""

    kind: Literal["request", "call", "load", "refusal", "miss"]
    tool: str = ""  # always a known tool's name: an unknown one is the model's own text
    sent: int = 0  # tokens, for a request
    avoided: int = 0


Record = Callable[[Event], None]
