"""How each host spells the name of a server's tool. See `Spell` in core/hosted.py."""

import re
from collections.abc import Iterator

_CODEX_LIMIT = 128
_GEMINI_LIMIT = 63
_PI_LIMIT = 64


def may_lose_letters(name: str) -> bool:
    """Say whether some host may change more of a whole name than its punctuation."""
    return len(name) > min(_CODEX_LIMIT, _GEMINI_LIMIT, _PI_LIMIT) or not name.isascii()


def spell_for_claude(server: str, tool: str) -> Iterator[str]:
    label = _replace_in_javascript(server, kept="-")
    if server.startswith("claude.ai "):
        label = re.sub("_+", "_", label).strip("_")
    yield f"mcp__{label}__{_replace_in_javascript(tool, kept='-')}"


def spell_for_codex(server: str, tool: str) -> Iterator[str]:
    """Give the names that a hook sees. Servers that clash get a checksum, and so do tools."""
    namespace, name = (re.sub(r"\W", "_", each, flags=re.ASCII) for each in (server, tool))
    namespace = namespace if namespace.startswith("mcp__") else f"mcp__{namespace}"

    def fit(namespace: str, name: str) -> str:
        if len(namespace) + len(name) + 2 > _CODEX_LIMIT:
            suffix = _codex_checksum(server, server, "", tool, tool)
            room = _CODEX_LIMIT - len(suffix) - 2
            namespace, name = namespace[:room], name[: max(room - len(namespace), 0)] + suffix
        return f"{namespace.rstrip('_')}__{name.lstrip('_')}"

    yield fit(namespace, name)
    marked_name = name + _codex_checksum(server, server, "", tool, tool)
    marked_namespace = namespace.removesuffix("__") + _codex_checksum(server, server, "")
    marked_namespace += "__" if namespace.endswith("__") else ""
    yield fit(namespace, marked_name)
    yield fit(marked_namespace, name)
    yield fit(marked_namespace, marked_name)


def spell_for_gemini(server: str, tool: str) -> Iterator[str]:
    name = f"{server}_{tool}"
    name = _replace_in_javascript(name if name.startswith("mcp_") else f"mcp_{name}", kept=".:-")
    yield name if len(name) <= _GEMINI_LIMIT else f"{name[:30]}...{name[-30:]}"


def spell_for_opencode(server: str, tool: str) -> Iterator[str]:
    yield _replace_in_javascript(f"{server}_{tool}", kept="-")


def spell_for_pi(server: str, tool: str) -> Iterator[str]:
    from hashlib import sha256  # slow to import, and most commands spell no name

    name = _replace_in_javascript(f"mcp__{server}__{tool}")
    checksum = sha256(f"{server}\0{tool}".encode(errors="replace")).hexdigest()[:8]
    marked = f"{name[: _PI_LIMIT - 9]}_{checksum}"
    yield name if len(name) <= _PI_LIMIT else marked
    yield marked


def _replace_in_javascript(name: str, kept: str = "") -> str:
    """Put underscores for punctuation. JavaScript counts a character beyond U+FFFF as two."""
    return re.sub(f"[^A-Za-z0-9_{kept}]", lambda it: "__" if it[0] > "\uffff" else "_", name)


def _codex_checksum(*parts: str) -> str:
    from hashlib import sha1

    data = "\0".join(parts).encode(errors="replace")
    return f"_{sha1(data, usedforsecurity=False).hexdigest()[:12]}"
