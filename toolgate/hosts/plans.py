"""What an integration would do, as a value: steps to report, and files to write."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Json
from toolgate.store import files

Kind = Literal[
    # An extension, in the folder `subject`.
    "install",
    "current",
    "uninstall",
    # Settings in the file `subject`, which `names` spells out.
    "restrict",
    "release",
    # The rules in the file `subject`, from an earlier gate.
    "adopt",
    # The server `subject`.
    "move",
    "stay",
    "withhold",
    "import",
    "present",
    "skip",
    "behind",
    "taken",
    "partial",
    "unlisted",
    # The servers in `names`.
    "offer",
    "drop",
    "return",
    "keep",
    "lost",
    # The host's file as it was, which is kept as `subject`.
    "copy",
]


class Step(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """One thing that a command tells the user about."""

    kind: Kind
    subject: str = ""
    names: tuple[str, ...] = ()
    reason: str = ""
    tools: int | None = None  # how many a server has
    excluded: int = 0  # how many of those its host had denied
    known_as: str = ""  # a server's name in servers.toml
    shared: bool = False  # whether servers.toml had the same server already


class Write(Struct, frozen=True):
    """The change of one file, from `before` to `after`. None means that there is no file."""

    path: Path
    before: bytes | None
    after: bytes | None
    mode: int | None = None
    tables: tuple[Json, Json] | None = None  # what a diff shows of it, before and after


class Plan(Struct, frozen=True):
    """The steps to report and the files to write for one integration.

    The writes are ordered so that the host works wherever they are interrupted.
    """

    steps: list[Step] = []
    writes: list[Write] = []

    @property
    def changes(self) -> list[Write]:
        return [write for write in self.writes if write.before != write.after]


class Overtaken(Exception):
    """A file has changed since the plan was made. A running host does not take toolgate's lock."""

    def __init__(self, path: Path) -> None:
        self.path = path


def writing(path: Path, after: bytes | None, mode: int | None = None) -> Write:
    return Write(path, files.read_bytes(path), after, mode)


def write_all(plan: Plan) -> None:
    """Make all of a plan's changes, or take back those made so far and raise."""
    done: list[Write] = []
    try:
        for write in plan.changes:
            _replace(write.path, write.before, write.after, write.mode)
            done.append(write)
    except (ToolgateError, Overtaken):
        for write in reversed(done):
            _replace(write.path, write.after, write.before, write.mode)
        raise


def _replace(path: Path, old: bytes | None, new: bytes | None, mode: int | None) -> None:
    with files.locked(path):
        if files.read_bytes(path) != old:
            raise Overtaken(path)
        files.write(path, new, mode)
