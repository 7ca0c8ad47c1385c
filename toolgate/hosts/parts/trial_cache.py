"""Keeping the request of a trial run, for as long as another run would get the same inputs.

A run sees nothing but its program, its scratch home, its arguments and variables, and the replayed
servers. So a digest of those names its result, whichever settings a host's trial picks.
"""

import hashlib
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Json
from toolgate.store import files, paths
from toolgate.version import __version__

KEPT_SECONDS = 30 * 24 * 3600

_SHELL_SCRIPT = re.compile(rb"#![^\n]*sh\b")
_PATH = re.compile(rb"/[^\s\"';]+")


def digest(program: str, home: Path, given: object, varying: Sequence[str]) -> str:
    """Sum up a run's inputs. `varying` are the texts that differ in each run, such as its URL."""
    found = hashlib.sha256()
    inputs = [msgspec.json.encode([__version__, list(_stamps(program)), given])]
    for path in sorted(Path(top, name) for top, _, names in os.walk(home) for name in names):
        inputs += [bytes(path), path.read_bytes()]
    for data in inputs:
        for text in varying:
            data = data.replace(os.fsencode(text), b"")
        found.update(b"%d:%b" % (len(data), data))
    return found.hexdigest()[:32]


def remembered(host: str, key: str, capture: Callable[[], Json]) -> Json:
    """Return the request that is kept under this digest, or else capture it and keep it."""
    path = _folder(host) / f"{key}.json"
    with suppress(ToolgateError):
        if kept := files.read_json(path, Json):
            return dict(kept)
    request = capture()
    with suppress(ToolgateError):
        forget(host, older_than=KEPT_SECONDS)
        files.write(path, msgspec.json.encode(request), files.PRIVATE, durable=False)
    return request


def forget(host: str, older_than: float = 0) -> None:
    for path in _folder(host).glob("*.json"):
        with suppress(OSError):
            if not older_than or time.time() - path.stat().st_mtime > older_than:
                path.unlink()


def _stamps(program: str) -> Iterator[files.Stamp]:
    """Identify a program. A shell script may only wrap another, so the ones it names count too."""
    yield files.stamp(Path(program))
    with suppress(OSError), open(program, "rb") as file:
        if _SHELL_SCRIPT.match(start := file.read(8192)):
            named = (Path(os.fsdecode(each)) for each in _PATH.findall(start))
            yield from (files.stamp(p) for p in named if p.is_file() and os.access(p, os.X_OK))


def _folder(host: str) -> Path:
    return paths.cache_dir() / "trials" / host
