"""What every command has in common: its help, and what it does about a bug."""

import subprocess
import sys

import pytest

from scripts.commands import root


@pytest.mark.parametrize("path", [each.path for each in root().walk()], ids=" ".join)
def test_the_help_shows_no_python_type(user, path):
    shown = user.run(*path, "--help").stdout
    assert "--help" in shown and not any(f"<{kind}" in shown for kind in ("bool", "str", "list["))


def test_a_bug_gives_a_short_message_and_a_log_without_values(user):
    program = (
        "import os, tomllib; tomllib.loads = lambda text: {}[os.environ['KEY']];"
        " import toolgate.__main__"
    )
    user.write(user.config, "pinned = []")
    env = user.env | {"KEY": "hunter2"}
    done = subprocess.run(
        [sys.executable, "-c", program, "status"], env=env, capture_output=True, text=True
    )
    assert done.returncode == 3
    assert done.stderr == (
        "error: toolgate has a bug (KeyError). Please report it with"
        " ~/.local/state/toolgate/crash.log.\n"
    )
    log = (user.state / "crash.log").read_text()
    assert "in parse_toml" in log and "hunter2" not in log
