"""Search beside FastMCP's BM25: hits, latency, and the bytes that the loader adds.

    benchmarks/peers && .ci/offline python -m benchmarks.search DATA [--semantic]

DATA holds one folder for each set, itself or under search/. A set is tools.json, a list of MCP
definitions that each have a "server", and queries.jsonl, whose lines have a "query" and the
"relevant" tools as {"server", "name"}. A hit is any relevant tool among the first 1 or 5.
--semantic needs the extra and `toolgate search --fetch-model`. Times are CPU time, except the
semantic ones, which wait for another process.
"""

import argparse
import gc
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from msgspec.structs import replace

from toolgate.core.rules.config import Config
from toolgate.core.rules.layers import Place, Rules
from toolgate.core.rules.policy import Policy
from toolgate.core.search.index import Index
from toolgate.core.session.loader import run_loader
from toolgate.core.session.session import SessionGate
from toolgate.core.tools.naming import distinct, server_tool
from toolgate.core.tools.tool import Tool
from toolgate.store import semantic

HERE = Path(__file__).parent
PEER = HERE.parent / ".peers/fastmcp/bin/python"
SIZES = (1_250, 2_500, 5_000)
QUERIES_AT_SCALE = 40  # of each set


class Sample(NamedTuple):
    name: str
    tools: list[Tool]
    queries: list[str]
    relevant: list[set[str]]

    def hits(self, found: list[list[str]], first: int | None = None) -> float:
        pairs = zip(found, self.relevant, strict=True)
        return 100 * mean(bool(wanted.intersection(names[:first])) for names, wanted in pairs)

    def is_english(self) -> bool:
        return mean(map(str.isascii, self.queries)) > 0.5


def read_sample(folder: Path) -> Sample:
    listed = json.loads((folder / "tools.json").read_bytes())
    unique = {(each["server"], each["name"]): each for each in listed}
    named = distinct([server_tool(server, each) for (server, _), each in unique.items()])
    tools = dict(zip(unique, named, strict=True))
    lines = [json.loads(line) for line in (folder / "queries.jsonl").read_bytes().splitlines()]
    relevant = [{tools[r["server"], r["name"]].name for r in line["relevant"]} for line in lines]
    return Sample(folder.name, list(tools.values()), [line["query"] for line in lines], relevant)


def fastmcp(tools: list[Tool], queries: list[str], ranking_only: bool = False) -> dict:
    definitions = [json.loads(tool.as_text()) for tool in tools]
    job = {"tools": definitions, "queries": queries, "ranking_only": ranking_only}
    quiet = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_TELEMETRY_MODE": "off"}
    with tempfile.TemporaryDirectory() as home:
        output = subprocess.check_output(
            [PEER, "-P", HERE / "search_fastmcp.py"],
            input=json.dumps(job).encode(),
            env={"HOME": home, "DO_NOT_TRACK": "1", **quiet},
        )
    return json.loads(output)


def rank(
    index: Index, queries: list[str], meaning: semantic.Semantic | None = None
) -> tuple[list[list[str]], list[float]]:
    clock: Callable[[], float] = time.perf_counter if meaning else time.process_time
    found, seconds = [], []
    gc.collect()  # or one query pays for collecting what the build left
    for query in queries:
        start = clock()
        matches = index.search(query, 5, meaning=meaning)
        seconds.append(clock() - start)
        found.append([match.tool.name for match in matches])
    return found, seconds


def size(tools: list[Tool]) -> int:
    return sum(len(tool.as_text().encode()) for tool in tools)


def report_ranking(sample: Sample, peer: list[dict], with_model: bool) -> dict[str, float]:
    """Prints a row for each ranker, and returns its hit@5."""
    index = Index(sample.tools)
    runs = {
        "FastMCP": ([each["names"] for each in peer], [each["seconds"] for each in peer]),
        "toolgate": rank(index, sample.queries),
    }
    if with_model:
        runs["toolgate, semantic"] = rank(
            index, sample.queries, semantic.wait_until_ready(sample.tools)
        )
    print(f"  {'':20}{'hit@1':>8}{'hit@5':>8}{'median ms':>11}")
    for name, (found, seconds) in runs.items():
        hits = f"{sample.hits(found, 1):8.1f}{sample.hits(found, 5):8.1f}"
        print(f"  {name:20}{hits}{median(seconds) * 1000:11.2f}")
    return {name: sample.hits(found, 5) for name, (found, _) in runs.items()}


def report_loader(sample: Sample, peer: list[dict]) -> None:
    """What one search adds to the conversation."""
    policy = Policy(Rules(Config(), Place()), sample.tools)
    theirs = [each["names"] for each in peer]
    their_bytes = mean(each["bytes"] for each in peer)
    bare = mean(size([policy.tools[name] for name in names]) for names in theirs)
    print(f"  {'':20}{'bytes':>8}{'ratio':>8}{'loaded':>11}{'or named':>10}")
    print(f"  {'FastMCP':20}{their_bytes:8,.0f}{1:8.2f}{sample.hits(theirs):11.1f}")
    print(f"  {'its schemas alone':20}{bare:8,.0f}{bare / (their_bytes or 1):8.2f}")
    for loading in ("grant", "describe"):
        added, loaded, shown = [], [], []
        for query in sample.queries:
            reply = run_loader(SessionGate(policy, loading=loading), "gate_tools", {"query": query})
            schemas = size(list(reply.tools)) if loading == "grant" else 0
            added.append(len(reply.text.encode()) + schemas)
            loaded.append([tool.name for tool in reply.tools])
            lines = [line for line in reply.text.splitlines() if line.startswith("- ")]
            shown.append(loaded[-1] + [line[2:].partition(":")[0] for line in lines])
        cost = f"{mean(added):8,.0f}{mean(added) / (their_bytes or 1):8.2f}"
        rates = f"{sample.hits(loaded):11.1f}{sample.hits(shown):10.1f}"
        print(f"  {'toolgate, ' + loading:20}{cost}{rates}")


def report_scale(samples: list[Sample]) -> None:
    """Every set's tools in one catalog, repeated under other names to reach each size."""
    pool = sorted((tool for each in samples for tool in each.tools), key=lambda t: t.name[::-1])
    queries = [query for each in samples for query in each.queries[:QUERIES_AT_SCALE]]
    print(f"\n{'':22}{'tools':>8}{'build ms':>10}{'median ms':>11}{'slowest ms':>12}")
    for count in SIZES:
        repeated = enumerate(islice(cycle(pool), count))
        tools = [replace(tool, name=f"{tool.name}_{at}") for at, tool in repeated]
        peer = fastmcp(tools, queries, ranking_only=True)
        start = time.process_time()
        index = Index(tools)
        runs = {
            "toolgate": (time.process_time() - start, rank(index, queries)[1]),
            "FastMCP": (peer["build"], [each["seconds"] for each in peer["answers"]]),
        }
        for name, (build, seconds) in runs.items():
            times = f"{build * 1000:10.0f}{median(seconds) * 1000:11.2f}{max(seconds) * 1000:12.2f}"
            print(f"  {name:20}{count:8,}{times}")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--semantic", action="store_true")
    options = parser.parse_args()
    samples = [read_sample(file.parent) for file in sorted(options.data.rglob("queries.jsonl"))]
    if not samples:
        parser.error(f"no queries.jsonl under {options.data}")
    if not PEER.exists():
        parser.error(f"{PEER} is missing")
    if options.semantic and semantic.missing():
        parser.error(semantic.missing())
    gc.freeze()  # the samples are no part of what is timed
    english = []
    for sample in samples:
        print(f"\n{sample.name}: {len(sample.tools):,} tools, {len(sample.queries):,} queries")
        peer = fastmcp(sample.tools, sample.queries)["answers"]
        hits = report_ranking(sample, peer, options.semantic)
        english += [hits] * sample.is_english()
        report_loader(sample, peer)
    if english:
        print("\nMisses at 5, averaged over the English sets")
        misses = {name: mean(100 - hits[name] for hits in english) for name in english[0]}
        for name, missed in misses.items():
            print(f"  {name:20}{missed:8.1f}{missed / (misses['FastMCP'] or 1):7.2f}×")
    report_scale(samples)


if __name__ == "__main__":
    main()
