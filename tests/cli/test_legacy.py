"""Importing both generations of pi's tool-gate.json."""

import json

FIRST = {
    "disabled": ["lint"],
    "userDisabled": ["deploy"],
    "protected": ["read", "recall"],
    "profiles": {"writing": ["draw"]},
}


def test_the_first_generation_lists_tools(user):
    user.know("lint", "deploy", "draw")
    file = user.write("tool-gate.json", json.dumps(FIRST))
    user.run("import", file)
    states = user.states()
    assert [states[name] for name in ("lint", "deploy", "draw", "recall")] == [
        "demand",
        "off",
        "on",
        "protected",
    ]
    assert "already hold" in user.run("import", file).stdout
    user.run("profile", "writing")
    assert (user.states()["draw"], user.states()["deploy"]) == ("demand", "off")


def test_the_second_generation_lists_packages_and_projects(user):
    user.know("deploy")
    project = user.write("src/api/file", "").parent
    old = {
        "disabledGroups": ["npm:pi-subagents@1.2"],
        "userDisabledGroups": ["npm:pi-web-access"],
        "enabledGroups": ["npm:@aliou/pi-processes"],
        "projects": {str(project): {"userDisabled": ["deploy"]}},
    }
    user.run("import", user.write("tool-gate.json", json.dumps(old)))
    written = user.config.read_text()
    assert all(f'{name}"' in written for name in ("@pi-subagents", "@pi-web-access", "processes"))
    assert (user.states()["deploy"], user.states(cwd=project)["deploy"]) == ("on", "off")


def test_a_faulty_file_changes_nothing(user):
    file = user.write("tool-gate.json", json.dumps(FIRST | {"userDisabled": [5]}))
    assert "userDisabled" in user.run("import", file, code=1).stderr
    assert user.states()["recall"] != "protected"
