"""An async agent on the `anthropic` package: python anthropic_agent.py MODEL "Is 70 F warm?" """

import asyncio
import sys
from typing import Literal

from anthropic import AsyncAnthropic

from toolgate import Catalog, Gate


async def convert_temperature(degrees: float, to: Literal["celsius", "fahrenheit"]) -> float:
    """Convert a temperature between Celsius and Fahrenheit."""
    return (degrees - 32) / 1.8 if to == "celsius" else degrees * 1.8 + 32


async def main(model: str, question: str) -> None:
    catalog = Catalog()
    catalog.register_category("units", description="Convert between units of measure")
    catalog.register_tools("units", [convert_temperature])
    session = Gate(catalog, loader="catalog").session()

    client, messages = AsyncAnthropic(), [{"role": "user", "content": question}]
    while True:
        reply = await client.messages.create(
            model=model,
            max_tokens=1024,
            system=session.instructions(),
            tools=session.tools("anthropic"),
            messages=messages,
        )
        results = []
        for block in reply.content:
            if block.type == "text":
                print(block.text)
            elif block.type == "tool_use":
                result = await session.acall(block.name, block.input)
                answer = {"content": result.text, "is_error": result.is_error}
                results.append({"type": "tool_result", "tool_use_id": block.id, **answer})
        if not results:
            return
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": results})


asyncio.run(main(*sys.argv[1:]))
