"""What an extension and its Python child say to each other, one JSON object a line.

An installed extension may be older than the child, so fields are only ever added, with a default.
"""

from typing import Any, Literal

from msgspec import Struct, field

from toolgate.core.rules.policy import State
from toolgate.core.session.session import Grants
from toolgate.core.tools.tool import Json

VERSION = 1

Event = Literal[
    "sync",  # something has changed in the host
    "request",  # the host is about to call the model
    "meet",  # the host asks about the tool `name`, which it has not reported yet
    "call",  # the model calls the tool `name`
    "run",  # `name` is about to run, perhaps for a subagent or a command, and need not be loaded
    "load",  # the model calls the loader `name`
    "found",  # the host's own tool search has loaded the tools in `arguments`
    "describe",  # the host shows the whole description of the tool `name`, in `arguments`
    "server",  # the host is about to start the server `name`, which a refusal holds back
    "lists",  # the host is about to send the `texts` in `arguments`, which may hold its lists
    "agents",  # the host has the subagents in `arguments`, and can't show its list of them
    "use",  # the tool `name` is called with `arguments`; with no name, that file is to be read
    "menu",
    "complete",  # the user has typed `name` as the start of a target
    "save",
]

# What an extension that filters its host's tools does with one of them.
Handling = Literal[
    "off",  # take it away
    "waiting",  # hide it until the gate's loader has loaded it
    "deferred",  # put it behind the host's own tool search
    "pinned",  # send it, even if the host would defer it
    "on",  # leave it as the host has it
]


class ToolReport(Struct, frozen=True):
    """One tool, as its host reports it."""

    name: str  # what the host and the model call it
    description: str = ""
    parameters: Json = {}
    source: str = ""  # the package or plugin that it came with
    path: str = ""
    exposure: str = "direct"
    read_only: bool = False
    finder: bool = False  # the host's own way to other tools
    server: str = ""
    label: str = ""  # "SERVER/tool" as the server spells it
    guidelines: tuple[str, ...] = ()

    @property
    def indirect(self) -> bool:
        return self.exposure in ("codemode", "deferred")


class Memory(Struct):
    """What the extension keeps for a child that follows this one in the same session."""

    grants: Grants
    self_loaded: set[str] = field(name="adopted")  # tools that their own package has activated


class Start(Struct):
    """The first line that the child reads. It gets no answer."""

    version: int
    folder: str = "."
    attended: bool = False  # a person's own session, rather than a script's
    loader: bool = True
    session: str = ""  # the host's id for the conversation, where the child serves only one
    memory: Memory | None = None
    folders: dict[str, str] = {}  # XDG variables, from the scripts of release 0.2.0
    host_version: str = ""


class Question(Struct):
    """One event in the host, with what has changed there. Unchanged fields are left out."""

    event: Event = "sync"
    name: str = ""
    arguments: Any = None
    tools: list[ToolReport] | None = None
    active: list[str] | None = None
    loaders: list[str] = []  # with `active`: those of the gate's own that the host has accepted
    restore: list[str] = []  # tools that the gate took from the host earlier in the session
    earlier: list[str] = []  # with `restore`: those that were active in the latest request
    session: str = ""  # the host's id for the conversation, where one process has several
    servers: dict[str, Json] | None = None  # the host's MCP servers, with their entries if known
    permissions: list[Json] | None = None  # the host's own rules for this conversation
    in_any_profile: bool = False  # with "server": the profile of the session is not known yet


class PickerRow(Struct):
    """One line of a picker in the host."""

    name: str
    state: str
    category: str
    tokens: int


class Answer(Struct, omit_defaults=True):
    """What the extension should do. Unchanged fields are left out."""

    define: list[Json] = []  # loaders to register
    add: list[str] = []
    remove: list[str] = []
    quiet: list[str] | None = None  # tools that get no place in the system prompt
    handling: dict[str, Handling] | None = None
    instructions: str | None = None  # for the model
    memory: Memory | None = None
    notices: list[str] = []  # for the user
    text: str = ""  # a loader's reply, or the reason for a refusal
    error: bool = False
    rows: list[PickerRow] = []
    targets: list[str] = []  # for "complete"
    texts: list[str | None] = []  # for "lists": each as it should be sent, or None if unchanged
    states: dict[str, State] = {}  # for "agents"
    relist: bool = False  # the earlier answers to "lists" are out of date
    start: list[str] = []  # the servers that were held back, and are no longer off
    silenced: list[str] = []  # of the servers in a request's `arguments`, those that are off
