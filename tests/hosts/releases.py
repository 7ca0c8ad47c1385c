"""Earlier releases, taken from this repository's history and run with this Python.

What they install starts this Python too, and so today's toolgate: that is an upgrade in place.
"""

import io
import subprocess
import sys
import tarfile

from tests.user import ROOT, TOOLGATE

COMMITS = {"0.1.0": "6078e7a", "0.2.0": "167f412"}
_START = (
    "import sys; sys.path.insert(0, sys.argv.pop(1)); sys.argv[0] = sys.argv.pop(1);"
    " from toolgate.cli.entry import main; main()"
)


class Release:
    def __init__(self, version, folder):
        self.version, self._folder = version, folder
        line = ["git", "archive", COMMITS[version], "toolgate"]
        archive = subprocess.run(line, cwd=ROOT, capture_output=True, check=True).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            tar.extractall(folder, filter="data")

    def run(self, user, *words):
        line = [sys.executable, "-c", _START, self._folder, TOOLGATE, *words]
        done = subprocess.run(line, env=user.env, cwd=user.home, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
