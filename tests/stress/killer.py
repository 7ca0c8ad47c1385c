"""Kills `toolgate off` or `on` at random moments, and checks the file after each.

The commands are forked from here, with their imports done, so that kills land in the writing.
"""

import os
import random
import signal
import sys
import time

from toolgate.cli.main import app
from toolgate.store import paths


def command(verb):
    app([verb, "advisor", "--quiet"], standalone_mode=False)


def forked(verb):
    if pid := os.fork():
        return pid
    command(verb)
    os._exit(0)


file, contents, chance = paths.config_file(), {}, random.Random(1)
for verb in ("off", "on") * 2:
    command(verb)
    contents[file.read_bytes()] = verb
start = time.perf_counter()
os.waitpid(forked("off"), 0)
duration, kills, written = time.perf_counter() - start, 0, 0
while kills < int(sys.argv[1]):
    before = contents[file.read_bytes()]
    pid = forked("on" if before == "off" else "off")
    time.sleep(chance.uniform(0.5, 1) * duration)
    os.kill(pid, signal.SIGKILL)
    killed = os.WIFSIGNALED(os.waitpid(pid, 0)[1])
    changed = contents[file.read_bytes()] != before
    assert killed or changed, "A command that finished has lost its change."
    kills, written = kills + killed, written + (killed and changed)
    duration *= 0.97 if changed else 1.01  # keeps the kills around the moment of the rename
print(f"{written:,} came after the rename")
