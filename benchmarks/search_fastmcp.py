"""FastMCP's side of search.py, which runs this in FastMCP's own environment.

Reads {"tools", "queries", "ranking_only"} and writes the build time and an answer for each query.
"""

import asyncio
import gc
import json
import sys
import time

from fastmcp import Client, FastMCP
from fastmcp.server.transforms.search import BM25SearchTransform
from fastmcp.tools import Tool


async def main(tools: list[dict], queries: list[str], ranking_only: bool) -> dict:
    transform = BM25SearchTransform()
    listed = [
        Tool(name=each["name"], description=each["description"], parameters=each["inputSchema"])
        for each in tools
    ]
    # Times are those of its index alone, without the hash of the catalog that each search takes.
    start = time.process_time()
    await transform._search(listed, "")
    build = time.process_time() - start
    gc.collect()
    answers = []
    for query in queries:
        start = time.process_time()
        transform._index.query(query, 5)
        answers.append({"seconds": time.process_time() - start})
    if not ranking_only:
        async with Client(FastMCP("peer", tools=listed, transforms=[transform])) as client:
            for query, answer in zip(queries, answers, strict=True):
                result = await client.call_tool("search_tools", {"query": query})
                text = "".join(block.text for block in result.content)
                answer["names"] = [tool["name"] for tool in json.loads(text or "[]")]
                answer["bytes"] = len(text.encode())
    return {"build": build, "answers": answers}


if __name__ == "__main__":
    json.dump(asyncio.run(main(**json.load(sys.stdin))), sys.stdout)
