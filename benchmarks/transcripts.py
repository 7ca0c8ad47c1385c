"""`scan` on a gigabyte of transcripts, against a bare Python loop over their lines or rows.

.ci/offline python -m benchmarks.transcripts [MEGABYTES]

Each real host writes one session against a scripted model. It is copied, with new ids, until the
size is reached. The hosts are not on PATH while `scan` runs, so only reading is timed.
"""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests import node
from tests.hosts.agents import AGENTS
from tests.model import Call, Model
from tests.pi.agent import Setup
from tests.user import ROOT, TOOLGATE, User

CALLS = 30
ROUNDS = 3
RESULT_BYTES = 4000  # of the file that each call reads

_LOOP = """
import pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    with open(path, "rb") as file:
        for line in file:
            pass
"""
_ROW_LOOP = """
import pathlib, sqlite3, sys
[path] = pathlib.Path(sys.argv[1]).rglob("opencode.db")
for row in sqlite3.connect(path).execute("SELECT data FROM part"):
    pass
"""
_COPY_SESSION = """
INSERT INTO session (id, project_id, slug, directory, title, version, time_created, time_updated)
SELECT ? || id, project_id, slug, directory, title, version, time_created, time_updated
FROM session WHERE rowid = 1
"""
_COPY_PARTS = """
INSERT INTO part SELECT :n || id, message_id, :n || session_id, time_created, time_updated, data
FROM part WHERE rowid <= :last
"""
_ID = re.compile(rb'"(id|sessionId|session_id)":"')


def one_session(user: User, host: str) -> Path:
    source = (ROOT / "toolgate/core/edits/switches.py").read_text()[:RESULT_BYTES]
    files = [str(user.write(f"project/{number}.py", source)) for number in range(CALLS)]
    if host == "pi":
        with Model(*(Call("read", {"path": file}) for file in files)) as model:
            Setup(user).print(model, "-p", "hi")
    else:
        name, key, command = {
            "claude": ("Read", "file_path", ""),
            "codex": ("exec_command", "cmd", "cat "),
            "gemini": ("read_file", "file_path", ""),
            "opencode": ("read", "filePath", ""),
        }[host]
        agent = AGENTS[host](user)
        agent.configure({})
        agent.run(*(Call(name, {key: command + file}) for file in files))
    written = user.home.rglob("opencode.db" if host == "opencode" else "*.jsonl")
    return max(written, key=lambda path: path.stat().st_size)


def multiply_rows(database: Path, size: int) -> int:
    with closing(sqlite3.connect(database)) as db, db:
        last, each = db.execute("SELECT max(rowid), sum(length(data)) FROM part").fetchone()
        for number in range(size // each):
            db.execute(_COPY_SESSION, [number])
            db.execute(_COPY_PARTS, {"n": number, "last": last})
    return int(size // each + 1)


def multiply_files(original: Path, size: int) -> int:
    data = original.read_bytes()
    for number in count(1):
        if number * len(data) >= size:
            break
        copy = original.with_stem(f"{original.stem}-{number}")
        copy.write_bytes(_ID.sub(rb'"\1":"%d-' % number, data))
    return number


def timed(user: User, *line: str) -> tuple[float, float, bytes]:
    """Seconds of processor time, peak megabytes and the output. The files are in the page cache."""
    with subprocess.Popen(line, env=user.env, cwd=user.home, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, used = os.wait4(process.pid, 0)
    assert status == 0
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, output


def main(megabytes: int) -> None:
    node.program("pi")
    print("Host     Sessions    Calls  Loop s  Scan s  Ratio  Again s  Peak MB")
    for host in ("claude", "codex", "gemini", "pi", "opencode"):
        with TemporaryDirectory() as folder:
            user = User(Path(folder))
            in_rows = host == "opencode"
            multiply, bare = (multiply_rows, _ROW_LOOP) if in_rows else (multiply_files, _LOOP)
            sessions = multiply(one_session(user, host), megabytes * 2**20)
            os.sync()
            rounds = []
            for _ in range(ROUNDS):
                user.run("stats", "--clear")
                loop, *_ = timed(user, sys.executable, "-c", bare, folder)
                scan, peak, output = timed(user, TOOLGATE, "scan", host, "--json")
                again, *_ = timed(user, TOOLGATE, "scan", host, "--json")
                found = json.loads(output)
                assert (found["sessions"], found["calls"]) == (sessions, sessions * CALLS), found
                rounds.append((loop, scan, scan / loop, again, peak))
            figures = "{:>8.2f}{:>8.2f}{:>7.1f}{:>9.2f}{:>9.0f}".format(
                *map(median, zip(*rounds, strict=True))
            )
            print(f"{host:<8}{sessions:>9,}{sessions * CALLS:>9,}{figures}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) == 2 else 1024)
