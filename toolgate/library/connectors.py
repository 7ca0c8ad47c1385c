"""The user's MCP servers as tools with handlers, for any thread or event loop."""

import asyncio
import atexit
from functools import partial
from typing import Any

from msgspec.structs import replace

from toolgate.core.tools.naming import PROVIDER_LIMIT, shortened
from toolgate.core.tools.tool import Json, Tool
from toolgate.library.background import SERVERS
from toolgate.library.result import Result, result_of
from toolgate.protocol.messages import table
from toolgate.store.catalogs import LIBRARY
from toolgate.upstream.pool import Connectors


class Servers:
    def __init__(self) -> None:
        self.connectors = Connectors(LIBRARY)
        self._listed: list[Tool] | None = None
        self._tools: list[Tool] = []
        atexit.register(self.close)
        self.settle()

    def tools(self) -> list[Tool]:
        """The same list until something changes."""
        if self.connectors.outdated():
            SERVERS.wait(self._follow())
        if (listed := self.connectors.tools) is not self._listed:
            named = shortened(listed, PROVIDER_LIMIT)
            self._tools = [replace(tool, handler=partial(self._call, tool)) for tool in named]
            self._listed = listed
        return self._tools

    def settle(self, patient: bool = False) -> None:
        """Wait for the servers that have never been listed."""
        if not all(each.is_listed for each in self.connectors.upstreams.values()):
            SERVERS.wait(self.connectors.settle(patient))

    def close(self) -> None:
        if any(each.has_started for each in self.connectors.upstreams.values()):
            SERVERS.wait(self.connectors.close())

    async def _follow(self) -> None:
        self.connectors.follow()
        self.connectors.discover()

    async def _call(self, tool: Tool, /, **arguments: Any) -> Result:
        result = await asyncio.wrap_future(SERVERS.submit(self.connectors.call(tool, arguments)))
        return Result(_text(result), result.get("isError") is True, result)


def _text(result: Json) -> str:
    """Images and sound are only named here. They are whole in the Result's value."""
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
