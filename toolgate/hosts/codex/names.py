"""How Codex spells the names of servers' tools."""

import re


def sanitized(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def prefix(server: str) -> str:
    return sanitized(f"mcp__{server}__")
