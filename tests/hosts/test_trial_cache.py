"""A host is run again exactly when something that a trial run depends on has changed."""

import os

import pytest

from tests import node
from tests.hosts.agents import Claude
from tests.user import definition

pytestmark = pytest.mark.external


def test_a_trial_is_repeated_only_when_its_inputs_change(user, servers):
    agent, log = Claude(user), user.write("runs", "")
    agent.configure({"notes": agent.entry(*servers.command("notes", tools=[definition("look")]))})
    inner = user.write("real", f'#!/bin/sh\nexec {node.program("claude")} "$@"\n')
    outer = user.write("bin/claude", f'#!/bin/sh\necho "$1" >>{log}\nexec {inner} "$@"\n')
    for script in inner, outer:
        script.chmod(0o755)
    user.env = node.environment(user)
    user.env["PATH"] = f"{outer.parent}:{user.env['PATH']}"

    def runs(*command):
        log.write_text("")
        said = user.run(*command, "--json", code=None).stdout
        return log.read_text().split().count("-p"), said

    every, first = runs("scan", "claude")
    assert every > 1 and runs("scan", "claude") == (0, first)
    assert runs("connect", "claude")[0] == 1  # the one that checks that the gate holds
    assert runs("connect", "claude")[0] == 0
    assert runs("doctor")[0] == 1
    connected = runs("scan", "claude")[1]

    user.run("on", "notes")
    again, said = runs("scan", "claude")
    assert again == 1 and said != connected
    servers.command("notes", tools=[definition("look", "Looks much further than before")])
    assert runs("scan", "claude")[0] == every
    os.utime(inner)  # as an upgrade of the program behind a wrapper would
    assert runs("scan", "claude")[0] == every
