"""The time that the extension adds to a turn of the real pi.

    .ci/hosts && .ci/offline python -m benchmarks.pi_turn

Two pis run side by side and take turns. Both have the same tools registered and send the same
ones; one is gated, and the other has the heavy tools inactive by itself. A turn is timed at the
scripted model, from one request to the next, with a tool call between them. A prompt is timed
from sending it to its first request. A third pi, with every tool active, shows what no gate costs.
"""

import argparse
import json
import time
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.model import Call, Model, tool_names
from tests.pi.agent import Setup
from tests.user import User

CALLS = 10
TOOLS = """
tool("ping");
for (let n = 5; n < %(count)d; n++)
  tool(`tool_${n}`, { description: `Number ${n}. ${heavy}`, defaultActive: %(active)s });
if (!%(active)s) tool("gate_tools");
"""


class Subject:
    def __init__(self, stack: ExitStack, kind: str, count: int) -> None:
        setup = Setup(User(Path(stack.enter_context(TemporaryDirectory()))))
        setup.package("kit", TOOLS % {"count": count, "active": json.dumps(kind != "bare")})
        if kind == "gated":
            setup.connect()
        self.model = stack.enter_context(Model())
        self.pi = stack.enter_context(setup.start(self.model, "--no-session"))
        self.turns, self.prompts = [], []

    def run(self) -> list[str]:
        times = []

        def step(request: object) -> Call | str:
            times.append(time.perf_counter() * 1000)
            return Call("ping") if len(times) <= CALLS else "Done."

        self.model.steps = [step] * (CALLS + 1)
        self.model.requests.clear()
        start = time.perf_counter() * 1000
        self.pi.prompt()
        self.prompts.append(times[0] - start)
        self.turns += [after - before for before, after in pairwise(times)]
        return tool_names(self.model.requests[-1])


def measure(count: int, rounds: int) -> None:
    with ExitStack() as stack:
        bare, gated = (Subject(stack, kind, count) for kind in ("bare", "gated"))
        for number in range(rounds):
            first, second = (bare, gated) if number % 2 else (gated, bare)
            assert first.run() == second.run()
        ungated = Subject(stack, "ungated", count)
        ungated.run()
        print(
            f"{count:>6,}{median(bare.turns):>11.1f}{median(gated.turns):>8.1f}"
            f"{median(gated.turns) - median(bare.turns):>8.1f}"
            f"{median(gated.prompts) - median(bare.prompts):>17.1f}{median(ungated.turns):>14.1f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("counts", nargs="*", type=int, default=[30, 387, 5000])
    parser.add_argument("--rounds", type=int, default=20, help=f"prompts, of {CALLS} calls each")
    options = parser.parse_args()
    print("Medians, in ms.")
    print(" Tools  Bare turn   Gated   Added  Added to prompt  Ungated turn")
    for count in options.counts:
        measure(count, options.rounds)


if __name__ == "__main__":
    main()
