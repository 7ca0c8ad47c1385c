"""What tools/list holds in each mode, and which tool a call means. No I/O."""

from typing import Any, Literal

import msgspec

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.defaults import LOADERS
from toolgate.core.session.session import Loading, SessionGate, UsageEvent
from toolgate.core.text import fold
from toolgate.core.tools.tool import Json, Tool
from toolgate.protocol.messages import Fields, encode, plain, table
from toolgate.protocol.views import is_for, view_of

GatewayMode = Literal["call", "list", "host"]

LOADING: dict[GatewayMode, Loading] = {"call": "describe", "list": "grant", "host": "none"}
ALWAYS_LOAD = "anthropic/alwaysLoad"

# Model providers take 64 characters, less the host's prefix; Gemini CLI cuts at 63.
_NAME_LIMITS = {"gemini": 63 - len("mcp_toolgate_")} | dict.fromkeys(
    ("opencode", "kilo"), 64 - len("toolgate_")
)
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


class ClientCall(msgspec.Struct):
    """A call of a tool, as the policy names it."""

    name: str
    params: Fields
    read_only: bool = False  # it came through gate_read
    from_view: bool = False  # an MCP App's view made it, and not the model


def name_limit(host: str | None) -> int:
    return _NAME_LIMITS.get(fold(host or ""), _USUAL_LIMIT)


class Surface:
    """The tools that the client sees. With `own_names`, they keep the names their server gave."""

    def __init__(self, session: SessionGate, host: str | None, own_names: bool) -> None:
        self.session, self._own_names = session, own_names
        self._viewed: set[str] = set()  # the servers whose views the client has been given
        self._claude = fold(host or "") == "claude"
        # Claude Code would defer the loader too. A client that names no host may be Claude Code.
        self._marks_loader = self._claude or not host

    def loaders(self) -> list[Tool]:
        # Even a mode with no loader has one while there is an error to report.
        session = self.session
        return [session.offer.describer] if session.policy.rules.error else session.loaders()

    def has_runners(self) -> bool:
        return self.session.loading == "describe" and not self.session.policy.rules.error

    def definitions(self, stateless: bool, shows_views: bool) -> list[Json]:
        """Return the answer to tools/list.

        A client that shows views also gets the tools for views.
        """
        session = self.session
        tools = self.loaders() if session.policy.rules.error else session.active()
        if self.has_runners():
            tools = [*tools, *RUNNERS.values()]
        listed = [self._definition(tool, stateless) for tool in tools]
        policy = session.policy
        for tool in policy.tools.values() if shows_views and not policy.rules.error else ():
            if not is_for("model", tool) and policy.state(tool.name) != "off":
                # A view calls it by its server's name for it, which a host looks for in the list.
                is_free = self._view_tools(tool.remote_name) == [tool] and not self._is_taken(
                    tool.remote_name
                )
                name = tool.remote_name if is_free else self._name(tool)
                listed.append(self._definition(tool, stateless) | {"name": name})
        return listed

    def note_request(self) -> None:
        """Count a model request in the statistics.

        The gateway never sees one, but one follows the first list and each call.
        """
        runners = sum(tool.tokens or 0 for tool in RUNNERS.values()) if self.has_runners() else 0
        self.session.note_request(searches=self.session.loading == "none", extra=runners)

    def target(self, name: str, params: Fields) -> ClientCall:
        """Work out which tool a `tools/call` of `name` means."""
        if name in RUNNERS and self.has_runners():
            inner, arguments = _unwrap(name, params.get("arguments"))
            return ClientCall(
                inner, params | {"arguments": arguments}, read_only=name == "gate_read"
            )
        tools = self.session.policy.tools
        if self._own_names:
            name = next((tool.name for tool in tools.values() if _servers_name(tool) == name), name)
        if name in tools:
            return ClientCall(name, params, from_view=not is_for("model", tools[name]))
        found = [] if self._is_taken(name) else self._view_tools(name)
        if len(found) > 1:
            found = [tool for tool in found if tool.server in self._viewed] or found
        return (
            ClientCall(found[0].name, params, from_view=True)
            if len(found) == 1
            else ClientCall(name, params)
        )

    def allowed(self, call: ClientCall) -> Tool | None:
        """Return the tool, unless it is off or not meant for this caller."""
        policy = self.session.policy
        if call.from_view and call.name in policy.tools and not policy.rules.error:
            return policy.tools[call.name] if policy.state(call.name) != "off" else None
        return self.session.offer.tools.get(call.name)

    def admit(self, call: ClientCall) -> Tool:
        """Return the tool to run, or raise the refusal."""
        tool = self.allowed(call)
        if tool and call.from_view:
            self.session.note_call(tool)
            return tool
        if tool and call.read_only and not tool.safe_by_default:
            self.session.record(UsageEvent("refusal", tool.own_name))
            raise ToolgateError(f"{call.name} is not marked read-only. Run it with gate_call.")
        tool = self.session.admit(call.name)
        if view_of(tool):
            self._viewed.add(tool.server)
        return tool

    def _view_tools(self, own_name: str) -> list[Tool]:
        """Return the tools that a view may mean, which knows them only by its server's names."""
        tools = self.session.policy.tools.values()
        having = {tool.server for tool in tools if view_of(tool) or not is_for("model", tool)}
        return [
            t
            for t in tools
            if t.remote_name == own_name and t.server in having and is_for("app", t)
        ]

    def _is_taken(self, name: str) -> bool:
        return name in RUNNERS or name in LOADERS or name in self.session.policy.tools

    def _name(self, tool: Tool) -> str:
        return _servers_name(tool) if self._own_names and tool.server else tool.name

    def _definition(self, tool: Tool, stateless: bool) -> Json:
        definition = tool.definition()
        if not tool.description:
            del definition["description"]
        # Clients refuse a whole list over one schema that isn't an object's.
        if "type" not in definition["inputSchema"]:
            definition["inputSchema"] = {"type": "object"} | definition["inputSchema"]
        if not stateless and table(definition.get("outputSchema")).get("type") != "object":
            definition.pop("outputSchema", None)
        definition["name"] = self._name(tool)
        meta = table(definition.get("_meta"))
        if self._is_marked(tool):
            definition["_meta"] = meta | {ALWAYS_LOAD: True}
        elif self.session.loading == "none" and meta.get(ALWAYS_LOAD):
            definition["_meta"] = meta | {ALWAYS_LOAD: False}
        return definition

    def _is_marked(self, tool: Tool) -> bool:
        if not tool.server:
            return self._marks_loader
        if not is_for("model", tool):
            return False
        if self.session.loading == "none":
            return tool.name not in self.session.offer.loadable
        return self._claude


def _servers_name(tool: Tool) -> str:
    return f"{tool.account}__{tool.remote_name}" if tool.account else tool.remote_name


def _unwrap(runner: str, arguments: Any) -> tuple[str, msgspec.Raw]:
    """Read the name and arguments of the tool that gate_read or gate_call is to run.

    Arguments given as JSON text are accepted. Other mistakes, such as flattened arguments, are
    refused, because their meaning is in doubt.
    """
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
