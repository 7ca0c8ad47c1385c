"""What tools cost in opencode 2, whose Code Mode lists them in the prompt as short signatures."""

from collections.abc import Callable, Iterable, Set
from functools import cache

from toolgate.core.cost import own_tokens
from toolgate.core.tools.tool import Tool
from toolgate.hosts.files.documents import at, list_at
from toolgate.hosts.opencode.servers import user_servers, user_settings
from toolgate.hosts.opencode.version import is_version_2
from toolgate.hosts.snapshot import Snapshot, derived

_LIMIT = 1850  # the model has to search for the signatures that don't fit
_EMPTY, _HEAD, _HEAD_WITH_SEARCH = 35, 100, 260  # the text before the signatures
_DESCRIPTION = 120  # the characters of a description that a signature shows
# opencode's own signatures describe results that their definitions don't.
_OWN = {
    "opencode_list_mcp_resources": 136,
    "opencode_models": 455,
    "opencode_read_mcp_resource": 146,
    "opencode_session_move": 111,
    "opencode_session_rename": 96,
    "opencode_worktree_create": 36,
    "opencode_worktree_list": 40,
    "opencode_worktree_remove": 96,
}


@derived
def weigher(host: Snapshot) -> Callable[[Tool], int]:
    return _weigher(_direct_servers(host)) if _has_catalog(host) else own_tokens


def overhead(host: Snapshot, sent: Iterable[Tool]) -> int:
    """Return what the catalog costs beyond its tools' signatures. A full one costs less."""
    if not _has_catalog(host):
        return 0
    direct = _direct_servers(host)
    listed = sum(_signature_tokens(tool) for tool in sent if _is_listed(tool, direct))
    if listed > _LIMIT:
        return _HEAD_WITH_SEARCH + _LIMIT - listed
    return _HEAD if listed else _EMPTY


@cache  # the costs of a host's tools are cached by this function's identity
def _weigher(direct: frozenset[str]) -> Callable[[Tool], int]:
    return lambda tool: _signature_tokens(tool) if _is_listed(tool, direct) else own_tokens(tool)


def _is_listed(tool: Tool, direct: Set[str]) -> bool:
    # The gateway's tools, which no host has of its own, are direct.
    is_own = bool(tool.server and tool.called)
    return tool.deferred or (is_own and tool.server not in direct)


def _signature_tokens(tool: Tool) -> int:
    if not tool.tokens or tool.name in _OWN:
        return _OWN.get(tool.name, 0)
    unshown = max(len(tool.description) - _DESCRIPTION, 0) // 5
    result = len(str(tool.extra.get("outputSchema", ""))) // 9
    return max(round((tool.tokens - unshown) * 0.7), 1) + result


@derived
def _direct_servers(host: Snapshot) -> frozenset[str]:
    return frozenset(n for n, e in user_servers(host).items() if e.get("codemode") is False)


@derived
def _has_catalog(host: Snapshot) -> bool:
    # Where the user's rules deny `execute`, every tool is a direct one.
    if not is_version_2(host):
        return False
    denial = {"action": "execute", "resource": "*", "effect": "deny"}
    return not any(
        at(each, "permission", "execute") == "deny"
        or at(each, "tools", "execute") is False
        or denial in list_at(each, "permissions")
        for each in user_settings(host)
    )
