"""The library's calls, from a gate built in code and from one that follows the user's files.

python -m benchmarks.library DATA
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import TypeVar
from unittest.mock import patch

from benchmarks.workload import Catalogs, home, last_tool, workloads
from toolgate import Catalog, Gate

T = TypeVar("T")
QUERIES = ["create an issue", "take a screenshot", "list the pods", "who wrote this commit"]


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def measure(catalogs: Catalogs) -> dict[str, float]:
    times: dict[str, float] = {}

    def timed(title: str, work: Callable[[], T], repeats: int = 1) -> T:
        each = []
        for _ in range(repeats):
            start = time.perf_counter()
            result = work()
            each.append((time.perf_counter() - start) * 1000)
        times[title] = median(each)
        return result

    def registered() -> Catalog:
        catalog = Catalog()
        for name, tools in catalogs.items():
            catalog.register_category(f"kit_{name}")
            named = [tool | {"name": f"{name}_{tool['name']}"} for tool in tools]
            catalog.register_tools(f"kit_{name}", named)
        return catalog

    catalog = timed("Register every tool", registered, 3)
    gate = timed("Gate(...)", lambda: Gate(catalog, tools=[add]), 5)
    session, queries = gate.session(), iter(QUERIES * 100)
    timed("gate.session()", gate.session, 200)
    timed("First gate_tools", lambda: session.call("gate_tools", {"query": "read a file"}))
    timed("Later gate_tools", lambda: session.call("gate_tools", {"query": next(queries)}), 200)
    timed("session.tools()", session.tools, 200)
    timed("session.call(), a function", lambda: session.call("add", {"a": 1, "b": 2}), 2000)

    with (
        home(catalogs) as user,
        patch.dict(os.environ, user.env, clear=True),
        timed("Gate.from_config()", Gate.from_config) as gate,
    ):
        session, tool = gate.session(), last_tool(catalogs)
        session.call("gate_tools", {"activate": [tool]})
        timed("session.tools(), from files", session.tools, 200)
        assert not timed("session.call(), a server", lambda: session.call(tool), 500).is_error
    return times


def main(data: Path) -> None:
    sizes = workloads(data)
    measure(sizes[30])  # pays for the imports
    results = {size: measure(catalogs) for size, catalogs in sizes.items()}
    print(f"{'Median ms':<30}" + "".join(f"{size:>8,} tools" for size in results))
    for title in results[30]:
        print(f"{title:<30}" + "".join(f"{each[title]:>14.3f}" for each in results.values()))


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
