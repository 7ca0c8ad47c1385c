"""Which capabilities pass through the gateway, in each direction. No I/O."""

from collections.abc import Sequence

from toolgate.core.tools.tool import Json
from toolgate.protocol.messages import table

TASKS = "io.modelcontextprotocol/tasks"
VIEWS = "io.modelcontextprotocol/ui"

# The gateway serves these itself, over any number of servers.
_SERVED: Json = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
}
_GROUPS = ("experimental", "extensions")


def unknown(capabilities: Json) -> list[str]:
    """Return a server's capabilities that the gateway can relay only for a single server."""
    names = [name for name in capabilities if name not in (*_SERVED, *_GROUPS, "tasks")]
    names += [name for group in _GROUPS for name in table(capabilities.get(group))]
    return [name for name in names if name not in (TASKS, VIEWS)]


def for_server(capabilities: Json, client_stateless: bool, server_stateless: bool) -> Json:
    """Return the client's capabilities to tell a server.

    Tasks are left out if only one is stateless.
    """
    if client_stateless == server_stateless:
        return capabilities
    kept = {key: value for key, value in capabilities.items() if key != "tasks"}
    if TASKS in table(kept.get("extensions")):
        kept["extensions"] = {k: v for k, v in kept["extensions"].items() if k != TASKS}
    return kept


def offered(servers: Sequence[Json | None], stateless: bool, stands_in: bool) -> Json:
    """Return the gateway's capabilities, given each server's. One that was never listed has None.

    It declares only what a server has: some hosts give the model more tools for each capability.
    """
    ours: Json = {"tools": _SERVED["tools"]}
    for theirs in servers or [None]:
        theirs = _SERVED if theirs is None else theirs
        if stands_in:
            ours |= {key: value for key, value in theirs.items() if key != "tasks"}
        ours |= {key: value for key, value in _SERVED.items() if key in theirs}
        if "tasks" in theirs and not stateless:
            ours["tasks"] = table(ours.get("tasks")) | table(theirs["tasks"])
        extensions = table(theirs.get("extensions"))
        if routed := {name: extensions[name] for name in (TASKS, VIEWS) if name in extensions}:
            ours["extensions"] = table(ours.get("extensions")) | routed
    return ours
