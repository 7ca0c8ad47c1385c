"""How Gemini CLI spells the names of servers' tools."""

import re


def prefix(server: str) -> str:
    return f"{server}_" if server.startswith("mcp_") else f"mcp_{server}_"


def spelled(server: str, tool: str) -> str:
    name = re.sub(r"[^\w.:-]", "_", prefix(server) + tool, flags=re.ASCII)
    return name if len(name) < 64 else f"{name[:30]}...{name[-30:]}"
