"""The user's MCP servers as tools with handlers, for any thread or event loop."""

import asyncio
import atexit
import os
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.core.session.session import SessionGate
from toolgate.core.tools.naming import PROVIDER_LIMIT, portable, shortened
from toolgate.core.tools.tool import Json, Tool
from toolgate.library.background import SERVERS
from toolgate.library.result import Result, result_of
from toolgate.protocol.messages import table
from toolgate.protocol.views import is_for
from toolgate.store.catalogs import LIBRARY
from toolgate.upstream.pool import Connectors


class UserServers:
    """The servers in servers.toml that the library is offered."""

    def __init__(self, policy: Callable[[], Policy]) -> None:
        self._policy = policy
        self._by_process: dict[int, Connectors] = {}
        self._listed: list[Tool] | None = None
        self._tools: list[Tool] = []
        atexit.register(self.close)
        self.await_catalogs()

    @property
    def connectors(self) -> Connectors:
        """This process's servers. A forked child starts its own, and leaves its parent's alone."""
        if (process := os.getpid()) not in self._by_process:
            self._by_process.setdefault(process, Connectors(LIBRARY))
        return self._by_process[process]

    def tools(self) -> list[Tool]:
        """Return the servers' tools. It is the same list object until something changes."""
        if self.connectors.is_outdated():
            SERVERS.wait(self._follow())
        if (listed := self.connectors.tools) is not self._listed:
            named = map(portable, shortened(listed, PROVIDER_LIMIT))
            self._tools = [
                replace(tool, handler=partial(self._call, tool))
                for tool in named
                if is_for("model", tool)
            ]
            self._listed = listed
        return self._tools

    def await_catalogs(self, without_limit: bool = False) -> None:
        """Wait for servers that have never been listed, and start checking doubtful catalogs."""
        if not all(each.known.is_current for each in self.connectors.upstreams.values()):
            SERVERS.wait(self.connectors.await_catalogs(without_limit))

    def close(self) -> None:
        if any(each.has_started for each in self.connectors.upstreams.values()):
            SERVERS.wait(self.connectors.close())

    async def _follow(self) -> None:
        self.connectors.follow()
        self.connectors.discover()

    async def _call(self, tool: Tool, /, **arguments: Any) -> Result:
        loop = asyncio.get_running_loop()

        async def admit() -> None:
            now = SessionGate(self._policy(), loading="none").admit(tool.name)
            if tool.safe_by_default and not now.safe_by_default:
                raise ToolgateError(f"{tool.name} is no longer read-only, so it was not run.")

        async def recheck() -> None:
            # Following the files may wait on the servers' loop, so it runs on the caller's.
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(admit(), loop))

        call = self.connectors.call(tool, arguments, recheck)
        result = await asyncio.wrap_future(SERVERS.submit(call))
        return Result(_text(result), result.get("isError") is True, result)


def _text(result: Json) -> str:
    """Return a result's text. Images and sound are only named, and are whole in Result.value."""
    content = result.get("content")
    if not content or not isinstance(content, list):
        return result_of(result.get("structuredContent", "")).text
    return "\n".join(
        str(part.get("text", table(part.get("resource")).get("text", _named(part))))
        for part in map(table, content)
    )


def _named(part: Json) -> str:
    what = table(part.get("resource")) or part
    return f"[{part.get('type')}: {what.get('uri') or what.get('mimeType')}]"
