"""The client scenarios that the official MCP conformance suite requires of each version."""

import json
import re
import subprocess
import sys

import pytest

from tests import node
from tests.user import ROOT

REQUIREMENTS = node.MODULES / "@modelcontextprotocol/conformance/requirements"
COUNTS = {"2025-11-25": 18, "2026-07-28": 32}


def required(version):
    text = (REQUIREMENTS / f"{version}.yaml").read_text()
    section = re.search(r"(?ms)^client:$(.*?)^\w", text)[1]
    return re.findall(r"(?m)^  - (\S+)$", section)


@pytest.mark.external
@pytest.mark.parametrize(
    ("version", "number"), [(version, n) for version, count in COUNTS.items() for n in range(count)]
)
def test_a_client_scenario_passes_without_a_warning(user, version, number):
    suite, scenarios = node.program("conformance"), required(version)
    assert len(scenarios) == COUNTS[version]
    driver = f"{sys.executable} -m tests.gateway.conformance_client {version}"
    options = ["--scenario", scenarios[number], "--spec-version", version, "--force"]
    done = subprocess.run(
        [suite, "client", "--command", driver, *options, "--timeout", "120000", "-o", user.home],
        env=node.environment(user),
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    [file] = user.home.rglob("checks.json")
    checks = json.loads(file.read_text())
    said = "".join(each.read_text() for each in file.parent.glob("std*.txt"))
    faults = [check for check in checks if check["status"] in ("FAILURE", "WARNING")]
    assert not faults, (scenarios[number], said)
    assert any(check["status"] == "SUCCESS" for check in checks), (scenarios[number], said)
    assert done.returncode == 0 and "Traceback" not in said, (scenarios[number], said)
