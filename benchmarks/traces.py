"""Replays recorded command sequences through the installed command, and compares the states.

    python -m benchmarks.traces TRACES.jsonl

Each line has `tools` (light host tools), `profiles` (name to list) and `steps`, each with `run` and
the `demand` and `off` tools that should follow.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import tomli_w

TOOLGATE = Path(sys.executable).with_name("toolgate")


def replay(trace: dict, home: Path) -> int:
    """The number of steps that differ."""

    def toolgate(*args: str) -> str:
        env = {"HOME": str(home), "PATH": os.defpath}
        return subprocess.run([TOOLGATE, *args], env=env, cwd=home, capture_output=True).stdout

    config = home / ".config/toolgate/tool-gate.toml"
    config.parent.mkdir(parents=True)
    config.write_text(tomli_w.dumps({"profiles": trace["profiles"]}))
    (home / "tools.json").write_text(json.dumps([{"name": name} for name in trace["tools"]]))
    toolgate("import", "tools.json")
    differing = 0
    for step in trace["steps"]:
        toolgate(*step["run"].split())
        rows = json.loads(toolgate("list", "--json", *trace["tools"]))
        found = {s: {row["name"] for row in rows if row["state"] == s} for s in ("demand", "off")}
        if found != {state: set(step[state]) for state in found}:
            print(f"after {step}: {found}")
            differing += 1
    return differing


def main() -> None:
    traces = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
    with tempfile.TemporaryDirectory() as folder:
        differing = sum(replay(trace, Path(folder, str(n))) for n, trace in enumerate(traces))
    steps = sum(len(trace["steps"]) for trace in traces)
    print(f"{steps - differing} of {steps} steps in {len(traces)} traces give the recorded states")
    sys.exit(differing > 0)


if __name__ == "__main__":
    main()
