"""Showing servers' definitions, and changes to them, without the secrets that they hold."""

import re
from collections.abc import Callable
from difflib import unified_diff
from pathlib import Path
from typing import Any

from toolgate.core.servers import Server
from toolgate.core.tools.tool import Json
from toolgate.store import paths
from toolgate.upstream.secret_parts import Risk, command_line, secret_parts, setting_parts
from toolgate.upstream.secrets import Hider


def masked_diff(
    path: Path, old: Json, new: Json, render: Callable[[Json], str], mask: Callable[[Any], Any]
) -> list[str]:
    """Return a diff of only the entries that differ, since other text may hold secrets."""
    changed = {name for name in old | new if old.get(name) != new.get(name)}
    before, after = (
        render({name: mask(table[name]) for name in table if name in changed}).splitlines()
        for table in (old, new)
    )
    return list(unified_diff(before, after, paths.shown(path), paths.shown(path), lineterm=""))


def masked(definition: Any) -> Any:
    """Return one server's entry, from servers.toml or a host's config, with its secrets hidden."""
    return Hider(secret_parts(definition), shortest=1).hide_in(definition)


def target(server: Server) -> str:
    """Return a server's program, or the origin of its URL."""
    if not server.url:
        program = command_line({"command": server.command})[0]
        return Hider(setting_parts("program", program), shortest=1).hide(program)
    url = Hider(setting_parts("url", server.url), shortest=1).hide(server.url)
    origin = re.match(r"(\w+://)(?:[^/?#]*@)?([^/?#]*)", url)
    return origin[1] + origin[2] if origin else url


def looks_secret(name: str, value: str) -> bool:
    """Say whether a variable's name or value suggests a secret, as hosts judge that."""
    is_key = any(part.risk is Risk.KEY for part in setting_parts(name, value))
    return is_key or bool(re.search(r"(?i)token|secret|passw|key|auth|cred|private|cert", name))


def holds_secret(entry: Json) -> bool:
    """Say whether a server's entry spells out a password or key, instead of naming a variable."""
    tables = (value for value in entry.values() if isinstance(value, dict))
    literal = ((k, v) for table in tables for k, v in table.items() if isinstance(v, str) and v)
    named = (looks_secret(k, v) for k, v in literal if not re.search(r"\$\{?\w|\{env:", v))
    return any(named) or any(part.risk is Risk.KEY for part in secret_parts(entry))
