"""Every benchmark, one after the other.

.ci/hosts && benchmarks/peers && python -m benchmarks.extensions --prepare
.ci/offline python -m benchmarks DATA
"""

import subprocess
import sys

WITHOUT_DATA = ("first_minute", "request_sizes", "extensions", "pi_turn", "skills", "transcripts")

if len(sys.argv) != 2:
    sys.exit(__doc__)
for name in (
    "commands",
    "first_minute",
    "hooked",
    "menu",
    "request_sizes",
    "extensions",
    "pi_turn",
    "skills",
    "library",
    "frameworks",
    "gateway",
    "search",
    "tokens",
    "transcripts",
):
    print(f"\n# {name}", flush=True)
    data = [] if name in WITHOUT_DATA else sys.argv[1:]
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *data], check=True)
