"""What tools/list holds in each mode, and which tool a call means. No I/O."""

from typing import Any, Literal

import msgspec

from toolgate.core.errors import ToolgateError
from toolgate.core.session.events import Event
from toolgate.core.session.session import Loading, Session
from toolgate.core.text import fold
from toolgate.core.tools.tool import Json, Tool
from toolgate.protocol.messages import Fields, encode, plain, table

Mode = Literal["call", "list", "host"]

LOADING: dict[Mode, Loading] = {"call": "describe", "list": "grant", "host": "none"}
ALWAYS_LOAD = "anthropic/alwaysLoad"

# Model providers take 64 characters, less the host's prefix; Gemini CLI cuts at 63.
_NAME_LIMITS = {"gemini": 63 - len("mcp_toolgate_"), "opencode": 64 - len("toolgate_")}
_USUAL_LIMIT = 64 - len("mcp__toolgate__")

_TARGET = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "arguments": {"type": "object"}},
    "required": ["name"],
}
RUNNERS = {
    "gate_read": Tool(
        "gate_read",
        "Run a read-only tool that gate_tools found.",
        _TARGET,
        extra={"annotations": {"readOnlyHint": True}},
    ),
    "gate_call": Tool("gate_call", "Run any tool that gate_tools found.", _TARGET),
}


class _Target(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    arguments: msgspec.Raw = msgspec.Raw(b"{}")


def name_limit(host: str | None) -> int:
    return _NAME_LIMITS.get(fold(host or ""), _USUAL_LIMIT)


class Surface:
    """With `own_names`, one server's tools go by the names that it gave them."""

    def __init__(self, session: Session, host: str | None, own_names: bool) -> None:
        self.session, self._own_names = session, own_names
        self._claude = fold(host or "") == "claude"
        # Claude Code would defer the loader too. A client that names no host may be Claude Code.
        self._marks_loader = self._claude or not host

    def loaders(self) -> list[Tool]:
        # Even a mode with no loader has one while there is an error to report.
        session = self.session
        return [session.offer.describer] if session.policy.rules.error else session.loaders()

    def has_runners(self) -> bool:
        return self.session.loading == "describe" and not self.session.policy.rules.error

    def definitions(self, stateless: bool) -> list[Json]:
        session = self.session
        tools = self.loaders() if session.policy.rules.error else session.active()
        if self.has_runners():
            tools = [*tools, *RUNNERS.values()]
        return [self._definition(tool, stateless) for tool in tools]

    def note_request(self) -> None:
        """The gateway never sees a model request, but one follows the first list and each call."""
        self.session.note_request(host_defers=self.session.loading == "none")

    def target(self, name: str, params: Fields) -> tuple[str, Fields, bool]:
        """The policy's name for the tool, the call's params, and whether it may only read."""
        if name in RUNNERS and self.has_runners():
            inner, arguments = _unwrap(name, params.get("arguments"))
            return inner, params | {"arguments": arguments}, name == "gate_read"
        if self._own_names:
            tools = self.session.policy.tools.values()
            name = next((tool.name for tool in tools if _servers_name(tool) == name), name)
        return name, params, False

    def admit(self, name: str, read_only: bool) -> Tool:
        tool = self.session.offer.tools.get(name)
        if read_only and tool and not tool.safe_by_default:
            self.session.record(Event("refusal", tool.own_name))
            raise ToolgateError(f"{name} is not marked read-only. Run it with gate_call.")
        return self.session.admit(name)

    def _definition(self, tool: Tool, stateless: bool) -> Json:
        definition = tool.definition()
        if not tool.description:
            del definition["description"]
        # Clients refuse a whole list over one schema that isn't an object's.
        if "type" not in definition["inputSchema"]:
            definition["inputSchema"] = {"type": "object"} | definition["inputSchema"]
        if not stateless and table(definition.get("outputSchema")).get("type") != "object":
            definition.pop("outputSchema", None)
        if self._own_names and tool.server:
            definition["name"] = _servers_name(tool)
        meta = table(definition.get("_meta"))
        if self._is_marked(tool):
            definition["_meta"] = meta | {ALWAYS_LOAD: True}
        elif self.session.loading == "none" and meta.get(ALWAYS_LOAD):
            definition["_meta"] = meta | {ALWAYS_LOAD: False}
        return definition

    def _is_marked(self, tool: Tool) -> bool:
        if not tool.server:
            return self._marks_loader
        if self.session.loading == "none":
            return tool.name not in self.session.offer.loadable
        return self._claude


def _servers_name(tool: Tool) -> str:
    return f"{tool.account}__{tool.remote_name}" if tool.account else tool.remote_name


def _unwrap(runner: str, arguments: Any) -> tuple[str, msgspec.Raw]:
    """Models flatten, nest and quote a runner's arguments. Only quoting is beyond doubt."""
    try:
        target = msgspec.json.decode(encode(arguments), type=_Target)
        inner = target.arguments
        if memoryview(inner)[0] != ord("{"):
            given = plain(inner) or {}
            given = msgspec.json.decode(given, type=dict) if isinstance(given, str) else given
            inner = msgspec.Raw(encode(msgspec.convert(given, dict)))
    except (ValueError, RecursionError) as error:
        raise ToolgateError(
            f'Bad arguments: {error}. Call {runner} with {{"name": "TOOL", "arguments": {{...}}}},'
            " where arguments is an object that holds the tool's own."
        ) from None
    return target.name.strip(), inner
