"""The token estimate beside a real tokenizer's counts.

    python -m benchmarks.tokens DATA

DATA holds servers/*.json, each with a "server" and its "tools", and token-counts.json, the o200k
tokens of each tool by server and name. Exits with 1 if a server or the total is too far off.
"""

import json
import sys
import time
from pathlib import Path

from toolgate.core.tools.definitions import parse_tool
from toolgate.core.tools.tokens import estimate

SERVER_TOLERANCE = 0.10
TOTAL_TOLERANCE = 0.05


def main(data: Path) -> int:
    counts = json.loads((data / "token-counts.json").read_bytes())
    texts, counted = {}, {}
    for file in sorted((data / "servers").glob("*.json")):
        listing = json.loads(file.read_bytes())
        server = listing["server"]
        texts[server] = [parse_tool(tool).as_text() for tool in listing["tools"]]
        counted[server] = sum(counts[server][tool["name"]] for tool in listing["tools"])
    texts["total"] = [text for each in texts.values() for text in each]
    counted["total"] = sum(counted.values())

    print(f"{'':22}{'o200k':>8}{'estimate':>10}{'error':>8}{'bytes/4':>9}")
    within = True
    for name, real in counted.items():
        start = time.process_time()
        estimated = sum(map(estimate, texts[name]))
        seconds = time.process_time() - start
        error = estimated / real - 1
        by_bytes = sum(len(text.encode()) for text in texts[name]) / 4 / real - 1
        within &= abs(error) <= (TOTAL_TOLERANCE if name == "total" else SERVER_TOLERANCE)
        print(f"{name:22}{real:8,}{estimated:10,}{error:+8.1%}{by_bytes:+9.1%}")
    print(f"{len(texts['total']):,} tools in {seconds * 1000:.1f} ms")
    return 0 if within else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
