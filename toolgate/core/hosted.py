"""The tools of servers that a host runs itself, and which of them a host's name may mean.

A host drops punctuation from a name, and may cut it or add a checksum. Everything here follows from
the host's one `Spell` function, so no host needs a way back of its own.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from os.path import commonprefix

from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.layers import Rules
from toolgate.core.rules.selectors import (
    BLUR,
    BLUR_OR_HYPHEN,
    is_exception,
    is_glob,
    is_name,
    selector_of,
)
from toolgate.core.rules.targets import entries
from toolgate.core.servers import safe_name
from toolgate.core.tools.naming import safe_spelling, server_tool, with_server_aliases
from toolgate.core.tools.tool import Json, Tool

# Gives a host's name for a server's tool, and then each name that it uses where two would clash.
Spell = Callable[[str, str], Iterable[str]]

# The connectors that come with an account at claude.ai or ChatGPT.
_CONNECTOR = re.compile(r"(?:claude[._]ai[ _]|(codex_apps)__)(.+)")
_CHECKSUM = re.compile(r"_?[0-9a-f]{8,12}$")
_LEADING_PUNCTUATION = re.compile(r"(?:.*?__\*?|\*)([^a-z0-9*?[]+)")


def usual_name(spell: Spell, server: str, tool: str) -> str:
    return next(iter(spell(server, tool)))


@lru_cache(maxsize=4096)
def prefixes(spell: Spell, server: str) -> tuple[str, ...]:
    """Return all that a host may put before the names of a server's tools, the usual one first."""
    samples = zip(*(spell(server, tool) for tool in "uvwxyz"), strict=True)
    return tuple(dict.fromkeys(commonprefix(names) for names in samples))  # noqa: RUF071 (no paths)


def server_names(server: str) -> list[str]:
    """Return the names by which rules know a server. A hosted connector also has its service's."""
    names = [server, safe_name(server)]
    if connector := _CONNECTOR.fullmatch(server):
        service = safe_spelling(connector[2])
        names += filter(None, (service, service.replace("_", "-"), *connector.groups()))
    return list(dict.fromkeys(names))


def hosted_tool(server: str, definition: Json, called: str, plugin: str = "") -> Tool:
    """Return a tool of a server that a host runs itself.

    Without a schema, only its name is known.
    """
    try:
        tool = server_tool(server, definition)
    except ToolgateError:  # the host takes it all the same, so it still needs a state
        tool = server_tool(server[:100], {"name": called[-100:]})
    if "inputSchema" not in definition:
        tool = replace(tool, parameters=None, tokens=None, unlisted=True)
    return with_server_aliases(
        replace(tool, called=(called,), package=plugin), server_names(server)
    )


def guessed_tool(
    spell: Spell, server: str, rest: str, called: str, plugin: str = "", is_exact: bool = True
) -> Tool:
    """Make a tool from a host's name for it, which may have lost punctuation.

    `rest` is what follows the server's prefix. Rules match the tool whatever the punctuation was.

    Unless the server's name `is_exact`, that has been read from the host's name too.
    """
    blur = BLUR if "-" in usual_name(spell, "s", "a-b") else BLUR_OR_HYPHEN
    tool, own = hosted_tool(server, {"name": rest or server}, called, plugin), [rest]
    has_checksums = len(list(spell("s", "t"))) > 1
    if has_checksums:
        own.append(_CHECKSUM.sub("", rest))
    if has_checksums and not is_exact:
        plain = _CHECKSUM.sub("", server) or server
        tool = with_server_aliases(tool, [*tool.server_aliases, plain, plain.replace("_", "-")])
    servers = [s if is_exact else s.replace("_", blur) for s in (server, *tool.server_aliases)]
    names = (f"{each}__{name.replace('_', blur)}" for each in servers for name in own)
    return replace(tool, blurred=tuple(dict.fromkeys(name.casefold() for name in names)))


def owners(spell: Spell, called: str, servers: Iterable[str]) -> dict[str, str]:
    """Find the servers that a host's tool name may belong to, the likeliest first.

    Each comes with the rest of the name, which is what follows that server's prefix.
    """
    fitting = [(s, p) for s in servers for p in prefixes(spell, s) if called.startswith(p)]
    return {s: called[len(p) :] for s, p in sorted(fitting, key=lambda each: -len(each[1]))}


def named_in(rules: Rules, spell: Spell, called: str, rests: Mapping[str, str]) -> list[Tool]:
    """Find the tools that the rules name in full, and that the host would call by this name.

    `rests` are from `owners`. A rest without its checksum is tried too, which that may prove right.
    """
    written = {entry.strip().removeprefix("!").strip() for *_, entry in entries(rules)}
    plain = (f"{s}__{_CHECKSUM.sub('', rest)}" for s, rest in rests.items())
    return [
        hosted_tool(server, {"name": own}, called)
        for name in (*sorted(filter(is_name, written)), *plain)
        for server in rests
        if (own := _own_name(name, server)) and called in spell(server, own)
        if name in written or own != rests[server]
    ]


def is_proven(tool: Tool) -> bool:
    """Say whether its host's name ends in a checksum of its real name, and so fits no other."""
    found = _CHECKSUM.search(tool.called[0])
    return bool(found and not tool.remote_name.endswith(found[0].lstrip("_")))


def with_lost_parts(tool: Tool, spell: Spell, rules: Rules) -> Tool:
    """Make a tool match each `userDisabled` glob that its uncut name could have matched.

    A host may cut the end of a long name, and the punctuation at the start of any.
    """
    offs = (e for _, key, e in entries(rules) if key == "userDisabled" and not is_exception(e))
    globs, names = sorted(filter(is_glob, map(selector_of, offs))), list(tool.blurred)
    if len(tool.called[0]) >= len(usual_name(spell, "s", "t" * 1000)) - 1:
        ends = [glob.partition("*")[2].replace("*", "") for glob in globs]
        names += [name + end for name in names for end in ends]
    if usual_name(spell, "s", "_t") == usual_name(spell, "s", "t"):
        starts = [found[1] for found in map(_LEADING_PUNCTUATION.match, globs) if found]
        names += [name.replace("__", f"__{start}", 1) for name in names for start in starts]
    return replace(tool, blurred=tuple(dict.fromkeys(names)))


def _own_name(name: str, server: str) -> str:
    """Return what follows a server's name in a tool's, or nothing if it is another server's."""
    starts = (f"{each.casefold()}__" for each in (*server_names(server), safe_spelling(server)))
    return next((name[len(s) :] for s in starts if name.casefold().startswith(s)), "")
