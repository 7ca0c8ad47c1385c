"""What toolgate predicts from opencode's version and settings. No host is run here."""

import json

import pytest

from tests.hosts.in_place import OpencodeInPlace
from tests.user import BIN

ENTRY = ".config/opencode/plugins/toolgate.js"
SETTINGS = ".config/opencode/opencode.json"


def install(user, text):
    """Put a stand-in on PATH that shows its version as the real one, or a shim, would."""
    user.write("bin/opencode", f"#!/bin/sh\n{text}\n").chmod(0o755)
    user.env["PATH"] = f"{user.home}/bin:{BIN}:/usr/bin:/bin"


def unenforced(user, **options):
    return user.json("status", **options)["byHost"]["opencode"]["unenforced"]


@pytest.fixture
def opencode(user):
    host = OpencodeInPlace(user)
    host.configure({})
    host.connect()
    user.run("off", "task")
    install(user, "# --user-agent=opencode/latest/2.2.5/cli")
    return host


def test_the_plugin_of_an_earlier_release_holds_only_in_version_1(opencode, user):
    assert unenforced(user) == []
    user.write(ENTRY, 'export { Toolgate } from "./toolgate/opencode/plugin.js";\n')
    assert unenforced(user) == ["subagent"]
    assert "toolgate connect opencode" in user.run("run", "opencode", code=1).stderr
    install(user, "# --user-agent=opencode/1.19.5")
    assert unenforced(user) == []


@pytest.mark.parametrize(
    ("own", "project", "holds"),
    [
        (["-*"], [], False),
        (["-*"], ["toolgate"], True),
        (["toolgate"], ["-toolgate"], False),
        ([{"package": "x"}, "-other"], [], True),
    ],
)
def test_the_last_entry_about_the_plugin_decides(opencode, user, own, project, holds):
    user.write(SETTINGS, json.dumps({"plugins": own}))
    user.write("project/.opencode/opencode.jsonc", json.dumps({"plugins": project}))
    assert unenforced(user, cwd=opencode.folder) == ([] if holds else ["subagent"])


def test_run_asks_a_shim_for_its_version_and_status_remembers(user):
    user.write(SETTINGS, "{}")
    install(user, '[ "$1" = --version ] && echo "opencode v2.2.5" || echo "$@"')
    assert user.run("run", "opencode", "run", installed=True).stdout == "--standalone run\n"
    assert "opencode" in user.json("list", "opencode_models")[0]["hosts"]
    assert "--server" in user.run("run", "opencode", "--server=x", code=1).stderr


def test_servers_are_found_in_the_layouts_of_both_versions(user, servers):
    host = OpencodeInPlace(user)
    old, new = (host.entry(*servers.command(name)) for name in ("old", "new"))
    host.configure({"old": old, "servers": {"new": new | {"codemode": False}}})
    host.connect()
    assert {"old__look", "new__look"} <= user.states().keys()
    imported = user.run("import", host.file).stdout
    assert "Imported new" in imported and "Imported old" in imported
