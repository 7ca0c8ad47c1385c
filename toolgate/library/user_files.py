"""The user's rules and servers, as a program on the library follows them."""

import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.core.session.session import SessionGate
from toolgate.core.tools.formats import is_built_in
from toolgate.core.tools.tool import Tool
from toolgate.library.connectors import UserServers
from toolgate.library.locks import Lock
from toolgate.store import catalogs, paths
from toolgate.store.live import LivePolicy

# A program has one report, however many gates and agents it has.
_reported: dict[Path, dict[str, Tool]] = {}
_reporting = Lock()


class UserFiles:
    """The user's rules, applied to the user's servers and to a program's own tools."""

    def __init__(self, profile: str | None = None) -> None:
        self.live = LivePolicy(catalogs.LIBRARY, profile)
        self.servers = UserServers(self.policy)
        self._own: list[Tool] = []
        self._categories: Mapping[str, str] = {}
        self._served: list[Tool] | None = None
        self._lock = Lock()

    def add_own(self, tools: list[Tool], categories: Mapping[str, str]) -> None:
        """Go on with these as the program's own tools."""
        with self._lock:
            self._own, self._categories, self._served = tools, dict(categories), None
        self.report(tools)

    def report(self, tools: Iterable[Tool]) -> None:
        """Make tools known to the commands, beside those that this process has reported before."""
        with _reporting, suppress(ToolgateError):  # the report is only a cache
            reported = _reported.setdefault(paths.cache_dir(), {})
            reported |= {tool.own_name: _as_listed(tool) for tool in tools}
            catalogs.save_program_tools(_script(), list(reported.values()))

    def policy(self) -> Policy:
        """Return the current policy. It is the same object until something changes."""
        with self._lock:
            self.live.refresh()
            served, connectors = self.servers.tools(), self.servers.connectors
            if served is not self._served:
                described, self._served = {**connectors.described, **self._categories}, served
                self.live.set_tools(served + self._own, described, connectors.fault)
            return self.live.policy

    def close(self) -> None:
        self.live.close()
        self.servers.close()


def _script() -> Path | None:
    """Find the program's script.

    The main module's path is tried first, since it stays right after a change of folder.
    """
    given = (getattr(sys.modules.get("__main__"), "__file__", None), *sys.argv[:1])
    return next((Path(each).resolve() for each in given if each and os.path.isfile(each)), None)


def _as_listed(tool: Tool) -> Tool:
    aliases = tuple(name for name in (tool.name, *tool.aliases) if name != tool.own_name)
    extra = {} if is_built_in(tool) else tool.extra  # a hosted server's entry may hold a token
    return replace(
        tool, name=tool.own_name, listed_as="", aliases=aliases, handler=None, extra=extra
    )


def resolve_connectors(names: list[str]) -> dict[str, Tool]:
    """Return the servers' tools that aren't off.

    Each asks the user's rules again before it runs.
    """
    files = _shared(paths.servers_file())
    files.policy().check()
    missing = files.servers.connectors.missing
    if any(map(missing, names)):
        files.servers.await_catalogs(without_limit=True)
    policy, found = files.policy(), dict[str, Tool]()
    for name, tool in policy.tools.items():
        if policy.state(name) != "off":
            found[name] = found[tool.own_name] = replace(tool, handler=partial(_run, files, name))
        elif name in names or tool.own_name in names:
            raise ToolgateError(f"{name} is switched off: {policy.verdicts[name].reason}.")
    if failures := [why for name in names if name not in found for why in missing(name).values()]:
        raise ToolgateError(failures[0])
    return found


@cache
def _shared(servers_file: Path) -> UserFiles:
    return UserFiles()


async def _run(files: UserFiles, name: str, /, **arguments: Any) -> Any:
    handler = SessionGate(files.policy(), loading="none").admit(name).handler
    assert handler
    return await handler(**arguments)
