"""The adapters: the time that each adds to a request, and each beside its framework's tool search.

    pip install -e '.[frameworks]' && .ci/offline python -m benchmarks.frameworks DATA

It times the adapters if DATA holds servers/, and compares searches for each set that DATA holds.
The model is scripted and in this process. A timed run loads a tool and then calls it four times.
Its baseline is the same agent with a fixed filter that sends the same tools, so the difference is
what the gate costs. Times are CPU time, and the runs take turns.
"""

import asyncio
import gc
import os
import sys
import time
import warnings
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.search import read_sample
from benchmarks.workload import workloads
from tests.frameworks.quiet import QUIET
from toolgate import Gate
from toolgate.core.tools.tool import Json

os.environ.update(QUIET)
from benchmarks.framework_agents import FRAMEWORKS, Framework, Script

CALLS = 4
ROUNDS = {30: 60, 5000: 5}
OTHER_ROUNDS = 60


async def added(framework: type[Framework], tools: list[Json], gate: Gate) -> tuple[float, float]:
    """The milliseconds of a request without the gate, and those that the gate adds."""
    name = tools[-1]["name"]
    steps = [("gate_tools", {"activate": [name]}), *[(name, {})] * CALLS]
    subjects = [framework(tools, fixed=name), framework(tools, gate=gate)]
    times: list[list[float]] = [[], []]
    for _ in range(1 + ROUNDS.get(len(tools), OTHER_ROUNDS)):
        for subject, each in zip(subjects, times, strict=True):
            script = Script(steps)
            gc.collect()  # or one run pays for what the other left
            start = time.process_time()
            await subject.run(script)
            each.append((time.process_time() - start) * 1000 / len(script.requests))
            assert script.ran == [name] * CALLS
    plain, gated = (each[1:] for each in times)  # the first round reads the definitions
    return median(plain), median(b - a for a, b in zip(plain, gated, strict=True))


async def report_time(data: Path) -> None:
    print(f"{'ms a request':16}{'tools':>8}{'baseline':>10}{'added':>8}")
    with TemporaryDirectory() as home, patch.dict(os.environ, QUIET | {"HOME": home}, clear=True):
        for size, catalogs in workloads(data).items():
            tools = [
                tool | {"name": f"{server}_{tool['name']}"}
                for server, listed in catalogs.items()
                for tool in listed
            ]
            for framework in FRAMEWORKS:
                with Gate.from_config() as gate:
                    baseline, more = await added(framework, tools, gate)
                print(f"{framework.title:16}{size:8,}{baseline:10.2f}{more:8.2f}", flush=True)


async def report_search(folder: Path) -> None:
    """A hit is a relevant tool among the first five that the search loads or names."""
    sample = read_sample(folder)
    tools = [tool.definition() for tool in sample.tools]
    print(f"\n{sample.name:30}{'bytes':>8}{'hit@5':>8}{'loaded':>8}")
    for framework in filter(lambda each: each.own_search, FRAMEWORKS):
        for gate in (None, Gate()):
            subject, sizes, shown, loaded = framework(tools, gate=gate), [], [], []
            for query in sample.queries:
                step = ("gate_tools", {"query": query}) if gate else framework.search(query)
                await subject.run(script := Script([step]))
                before, after = script.requests
                new = [tool for tool in after.names() if tool not in before.names()]
                reply = after.reply()
                lines = [line[2:] for line in reply.splitlines() if line.startswith("- ")]
                named = [line.partition(":")[0] for line in lines] if gate else []
                loaded.append(new)
                shown.append(sorted({*new, *named}, key=lambda name: after.rank(name, reply)))
                sizes.append(before.size() + after.size() + len(reply.encode()))
            title = f"{framework.title}, {'toolgate' if gate else 'its own'}"
            rates = f"{sample.hits(shown, 5):8.1f}{sample.hits(loaded):8.1f}"
            print(f"  {title:28}{mean(sizes):8,.0f}{rates}", flush=True)


async def main(data: Path) -> None:
    warnings.filterwarnings("ignore", message=".* is in beta")
    if any(data.glob("servers/*.json")):
        await report_time(data)
    for file in sorted(data.rglob("queries.jsonl")):
        await report_search(file.parent)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]))) if len(sys.argv) == 2 else sys.exit(__doc__)
