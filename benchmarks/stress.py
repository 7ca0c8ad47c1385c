"""The tests' loads at full size. It stops at the first thing that goes wrong.

python -m benchmarks.stress
"""

import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.stress import loads
from tests.user import User

for load in (
    partial(loads.writers_beside_gateways, writers=50, gateways=10),
    partial(loads.kills_during_writes, kills=1000),
    partial(loads.calls_while_servers_die, calls=100_000, between_kills=2000),
):
    with TemporaryDirectory() as home:
        start = time.perf_counter()
        print(f"{load(User(Path(home)))} ({time.perf_counter() - start:.0f} s)", flush=True)
