"""What the commands know of the programs that use the library."""

import subprocess
import sys

from toolgate.store import catalogs

PROGRAM = """
import os
from toolgate import Gate
os.chdir("/")
for name in {names!r}:
    Gate.from_config(tools=[{{"name": name}}]).close()
"""


def run_program(user, folder, *names):
    script = user.write(f"{folder}/main.py", PROGRAM.format(names=names))
    subprocess.run([sys.executable, "main.py"], cwd=script.parent, env=user.env, check=True)
    return script


def enforced():
    return {tool.name for each in catalogs.programs() for tool in catalogs.host_tools(each)}


def test_programs_of_one_name_and_gates_of_one_program_keep_their_tools(user):
    run_program(user, "shop", "sell", "old")
    run_program(user, "bank", "lend")
    run_program(user, "shop", "sell", "ship")
    assert user.states().keys() & {"sell", "old", "ship", "lend"} == {"sell", "ship", "lend"}
    assert enforced() == {"sell", "ship", "lend"}


def test_a_program_that_is_gone_enforces_nothing(user):
    run_program(user, "shop", "sell")
    run_program(user, "bank", "lend").unlink()
    subprocess.run([sys.executable, "-c", PROGRAM.format(names=["once"])], env=user.env, check=True)
    user.write(user.cache / "hosts/library-main.json", '{"version": 1, "tools": [{"name": "v1"}]}')
    assert enforced() == {"sell"}
    assert user.states().keys() & {"sell", "lend", "once", "v1"} == {"sell"}
