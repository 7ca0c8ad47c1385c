"""What the extension and its Python child say to each other, one JSON object a line."""

from typing import Any, Literal

from msgspec import Struct

from toolgate.core.session.session import Grants
from toolgate.core.tools.tool import Json
from toolgate.hosts.pi.reports import Report

VERSION = 1


class Memory(Struct):
    """What the extension keeps for a child that follows this one in the same session."""

    grants: Grants
    adopted: set[str]


class Start(Struct):
    version: int
    folder: str = "."
    attended: bool = False  # a person's own session, rather than a script's
    loader: bool = True
    memory: Memory | None = None


class Question(Struct):
    """What happened, after what changed in pi. A field is left out while it stays the same."""

    event: Literal["sync", "request", "call", "load", "menu", "save"] = "sync"
    name: str = ""
    arguments: Any = None
    tools: list[Report] | None = None
    active: list[str] | None = None
    loaders: list[str] = []  # with `active`: those of the gate's own that pi has accepted
    restore: list[str] = []  # tools that the gate took from pi earlier in the session


class Row(Struct):
    name: str
    state: str
    category: str
    tokens: int


class Answer(Struct, omit_defaults=True):
    define: list[Json] = []  # loaders to register; the question is then asked again
    add: list[str] = []
    remove: list[str] = []
    quiet: list[str] | None = None  # tools that get no place in the system prompt
    instructions: str | None = None
    memory: Memory | None = None
    notices: list[str] = []
    text: str = ""  # a loader's reply, or the reason for a refusal
    error: bool = False
    rows: list[Row] = []
