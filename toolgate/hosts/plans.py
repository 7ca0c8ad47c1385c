"""What a command would do to a host, as a value, and what it has learned there."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from msgspec import Struct

from toolgate.core.tools.tool import Json

StepKind = Literal[
    # toolgate's own files, in the folder `subject`.
    "install",
    "uninstall",
    # Entries in the file `subject`, which `names` spells out.
    "restrict",
    "release",
    # The rules in the file `subject`, from an earlier gate.
    "adopt",
    # The server `subject`.
    "borrow",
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
    "return",
    "keep",
    "lost",
    # Anything else, as the sentence in `reason`.
    "note",
]

# Is told a title and what is being done under it, and an empty text when that is over.
ShowProgress = Callable[[str, str], None]


class Step(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """One thing that a command tells the user about."""

    kind: StepKind
    subject: str = ""
    names: tuple[str, ...] = ()
    reason: str = ""
    tools: int | None = None  # how many a server has
    known_as: str = ""  # a server's name in servers.toml


class RestOfRequest(Struct, frozen=True):
    """The tokens of all that a request holds besides its tools."""

    skills: int = 0
    agents: int = 0
    instructions: dict[str, int] = {}  # by server
    other: int = 0


class RequestSize(Struct, frozen=True):
    """The tools in a request that a host really sent, and the rest of it."""

    tools: int
    bytes: int
    tokens: int  # with the names of the tools that the host defers
    rest: RestOfRequest = RestOfRequest()


class TrialResult(Struct, frozen=True):
    """The outcome of learning a host's tools. The tools themselves are saved in the cache."""

    ungated: RequestSize | None = None
    obstacle: str = ""  # why the host was not run, in which case the shipped table is used
    steps: list[Step] = []


class Write(Struct, frozen=True):
    """The change of one file, from `before` to `after`. None means that there is no file."""

    path: Path
    before: bytes | None
    after: bytes | None
    mode: int | None = None
    tables: tuple[Json, Json] | None = None  # what a diff shows of it, before and after


class Plan(Struct, frozen=True):
    """Steps to report and files to write. The host works wherever the writes are interrupted."""

    steps: list[Step] = []
    writes: list[Write] = []

    @property
    def changes(self) -> list[Write]:
        return [write for write in self.writes if write.before != write.after]

    def __add__(self, later: "Plan") -> "Plan":
        return Plan([*self.steps, *later.steps], [*self.writes, *later.writes])
