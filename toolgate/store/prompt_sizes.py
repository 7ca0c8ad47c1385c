"""What trial runs have measured of a host's request, besides its tools and its lists."""

from contextlib import suppress
from pathlib import Path

import msgspec

from toolgate.core.errors import ToolgateError
from toolgate.store import files, paths


class PromptSize(msgspec.Struct, frozen=True):
    """Tokens in one request."""

    other: int
    other_gated: int | None = None  # a host's prompt changes a little with its tools
    instructions: dict[str, int] = {}  # by server


def read_size(host: str) -> PromptSize | None:
    with suppress(ToolgateError):  # only a cache
        size: PromptSize | None = files.read_json(_file(host), PromptSize)
        return size
    return None


def save_size(host: str, size: PromptSize) -> None:
    files.write(_file(host), msgspec.json.encode(size), durable=False)


def measured_at(host: str) -> float:
    """Return when a trial run last showed a host's prompt, or 0."""
    with suppress(OSError):
        return _file(host).stat().st_mtime
    return 0


def _file(host: str) -> Path:
    return paths.cache_dir() / "prompts" / f"{host}.json"
