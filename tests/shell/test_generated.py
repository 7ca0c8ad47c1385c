import subprocess

import pytest

from scripts.generate import generated
from tests.user import ROOT


def test_the_completions_and_the_man_page_are_current():
    stale = [path.name for path, content in generated().items() if path.read_text() != content]
    assert not stale, "Run: python -m scripts.generate"


@pytest.mark.external
def test_the_man_page_is_well_formed():
    command = ["mandoc", "-T", "lint", ROOT / "man/toolgate.1"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_a_broken_file_completes_to_nothing_and_prints_no_error(user):
    user.write(user.config, "disabled = [")
    done = user.run("__complete", "targets")
    assert done.stdout + done.stderr == ""
