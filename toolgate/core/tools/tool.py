"""What toolgate knows about one tool."""

from collections.abc import Callable
from typing import Any, Literal

import msgspec
from msgspec.structs import force_setattr

from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tokens import estimate

Json = dict[str, Any]
Kind = Literal["host", "catalog", "always", "skill", "agent"]
HostFormat = Literal["mcp", "anthropic"]  # as hosts take it; formats.py serves the providers' APIs

CONNECTOR = "connector:"
LIST_KINDS = frozenset({"skill", "agent"})  # not tools, but entries of a list; see skills.py


class Tool(msgspec.Struct, frozen=True, omit_defaults=True):
    """A tool's definition and origin. `tokens` and `display_name` are derived if left out."""

    name: str
    description: str = ""
    parameters: Json | None = None  # a JSON Schema; None where only the name is known
    handler: Callable[..., Any] | None = None  # the library runs it with the arguments by keyword
    display_name: str = ""
    category: str = ""  # its main one; an Inventory finds it for tools that come without
    safe_by_default: bool = False
    tokens: int | None = None
    kind: Kind = "host"  # "always" is the library's always-on tools, outside the catalog
    package: str = ""  # the pi package that it came with
    server: str = ""
    account: str = ""
    remote_name: str = ""  # what its server calls it
    listed_as: str = ""  # what the commands call it, where a host needs another name
    aliases: tuple[str, ...] = ()  # other names that selectors match
    extra: Json = {}  # the rest of an MCP definition, passed on as it came
    excluded: bool = False  # in its server's `exclude`
    idle: bool = False  # its host leaves it inactive, so it costs nothing
    group: str = ""  # the built-in category that its host's table gives it
    common: str = ""  # the name under which one rule reaches this built-in tool in every host
    plumbing: bool = False  # its host can't work without it
    deferred: bool = False  # its host sends it only once the model has searched for it
    unlisted: bool = False  # a server's tool whose annotations toolgate has not seen
    new: bool = False  # added or redefined since the user last accepted the changes
    server_aliases: tuple[str, ...] = ()  # other names by which rules know its server
    called: tuple[str, ...] = ()  # what its host calls it, where that is not its name
    blurred: tuple[str, ...] = ()  # its names with BLUR where its host may have lost punctuation
    marks: dict[str, bool] = {}  # whether it is read-only, for each server of its server's name
    shown: str = ""  # the description that its host shows in this session; it is never stored
    hosts: tuple[str, ...] = ()  # the hosts that have it
    brief_tokens: int = 0  # what a skill or subagent costs on demand, if its host has shown that
    folders: tuple[str, ...] = ()  # where its host has it, if that is not everywhere

    def __post_init__(self) -> None:
        if not self.display_name:
            words = (self.remote_name or self.name).replace("_", " ").replace("-", " ")
            force_setattr(self, "display_name", words[:1].upper() + words[1:])
        if self.tokens is None and self.parameters is not None:
            force_setattr(self, "tokens", estimate(self.as_text()))

    @property
    def own_name(self) -> str:
        """The tool's name in commands and statistics, which is the same in every host."""
        return self.listed_as or self.name

    @property
    def is_tool(self) -> bool:
        """False for a skill or a subagent."""
        return self.kind not in LIST_KINDS

    @property
    def is_real(self) -> bool:
        """Whether a host, server or program here has the tool. Otherwise only its name is known."""
        return bool(self.hosts or self.server) or self.tokens is not None

    @property
    def is_added(self) -> bool:
        """Whether the user added the tool, so that it exists here and is not built into a host."""
        return self.is_real and not self.group

    def as_text(self) -> str:
        """Return the definition as a model reads it: as compact JSON."""
        return msgspec.json.encode(self._essentials("inputSchema")).decode()

    def definition(self, format: HostFormat = "mcp") -> Json:
        """Return the definition as an API takes it."""
        match format:
            case "mcp":
                return self._essentials("inputSchema") | self.extra
            case "anthropic":
                return self._essentials("input_schema")
        raise ToolgateError(f"Unknown format {format!r}: use 'anthropic' or 'mcp'.")

    def _essentials(self, schema_key: str) -> Json:
        schema = self.parameters or {"type": "object", "properties": {}}
        return {"name": self.name, "description": self.description, schema_key: schema}
