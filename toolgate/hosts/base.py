"""What every agent host provides to `connect`, `disconnect`, `status` and `doctor`."""

from typing import Protocol

from msgspec import Struct

from toolgate.core.tools.tool import Tool


class Problem(Struct, frozen=True):
    what: str
    mend: str
    serious: bool = True  # otherwise it may well be what the user wants


class Host(Protocol):
    name: str  # as typed in `toolgate connect NAME`
    title: str

    def found(self) -> bool:
        """Whether the host is installed or has settings here."""

    def connected(self) -> bool:
        """Asked after every change, so it has to be quick, and must not raise."""

    def enforces(self, tool: Tool) -> bool:
        """Whether the gate reaches this tool through this host, once it is connected."""

    def connect(self, dry_run: bool) -> list[str]:
        """Wire the host up, and return the lines that tell the user what happened."""

    def disconnect(self, dry_run: bool) -> list[str]: ...

    def problems(self) -> list[Problem]:
        """What is wrong with the wiring, and what escapes the gate."""
