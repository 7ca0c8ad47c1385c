"""Prints the names of tools, servers and profiles for the shell completions, one to a line."""

import sys
from collections.abc import Iterable
from contextlib import suppress

from toolgate.core.errors import ToolgateError


def print_names(kind: str) -> None:
    with suppress(ToolgateError, OSError):  # an error would land in the middle of the prompt
        sys.stdout.write("".join(f"{name}\n" for name in _names(kind) if name.isprintable()))


def _names(kind: str) -> Iterable[str]:
    if kind == "profiles":
        from toolgate.core.rules.layers import profiles
        from toolgate.store.config import decode_config, read_config

        return profiles(decode_config(read_config()))
    if kind == "servers":
        from toolgate.store.servers import read_servers

        return read_servers()
    from toolgate.core.rules.review import shown
    from toolgate.hosts.workspace import HostsWorkspace

    policy = HostsWorkspace().policy(checked=False)
    known = policy.inventory
    real = [known.tools[name] for name in known.real] or policy.tools.values()
    common = (tool.common for tool in real if tool.common)
    names = dict.fromkeys([*shown(policy), *common])
    if kind == "tools":  # as the completions of earlier releases ask
        return names
    categories = [f"@{name}" for name in known.categories if known.select(f"@{name}")]
    servers = {tool.server for tool in known.tools.values() if tool.server}
    lists = {tool.category for tool in known.tools.values() if not tool.is_tool}
    return ["all", *servers, *categories, *lists, *names]
