"""FastMCP as a searching proxy, with one lasting connection to each server. Runs in its venv."""

import asyncio
import json
import sys
from contextlib import AsyncExitStack
from pathlib import Path

from fastmcp import Client, FastMCP
from fastmcp.server.providers.proxy import ProxyProvider
from fastmcp.server.transforms.search import BM25SearchTransform


async def main(config: Path) -> None:
    servers = json.loads(config.read_text())["mcpServers"]
    clients = {name: Client({"mcpServers": {name: each}}) for name, each in servers.items()}
    proxy = FastMCP("proxy", transforms=[BM25SearchTransform()])
    async with AsyncExitStack() as stack:
        await asyncio.gather(*map(stack.enter_async_context, clients.values()))
        for name, client in clients.items():
            proxy.add_provider(ProxyProvider(lambda client=client: client), namespace=name)
        await proxy.run_async(show_banner=False)


asyncio.run(main(Path(sys.argv[1])))
