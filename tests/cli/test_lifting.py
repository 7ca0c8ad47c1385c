"""A server that is off everywhere and on in one place, through the commands and the library."""

import subprocess
import tomllib

import pytest

from tests.user import definition
from toolgate import Gate

GET, DELETE = "github__get_issue", "github__delete_repo"


@pytest.fixture
def api(user):
    """A repository, on a machine where github is off."""
    user.know(definition("get_issue", read_only=True), "delete_repo", category="connector:github")
    user.run("off", "github")
    git(user, "init", "api")
    return user.home / "api"


def git(user, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    command = ["git", *identity, *arguments]
    subprocess.run(command, cwd=user.home, env=user.env, check=True, capture_output=True)


def test_a_lift_is_written_printed_taken_back_and_undone(user, api):
    user.run("off", "*delete*")
    assert "Allowed in project ~/api" in user.run("on", "github", "--project", "-q", cwd=api).stdout
    written = tomllib.loads(user.config.read_text())["projects"]["~/api"]
    assert written["userEnabled"] == ["@connector:github"]
    assert user.states(cwd=api).items() >= {GET: "on", DELETE: "off"}.items()
    assert user.states()[GET] == "off"

    user.run("defer", GET, "--to-profile", "reading")
    assert "back from profile reading, project ~/api" in user.run("off", "github").stdout
    assert user.states(cwd=api)[GET] == "off"
    assert "Allowed in project ~/api" in user.run("undo", "-q").stdout
    user.run("reset", "--project", cwd=api)
    assert user.states(cwd=api)[GET] == "off"


def test_only_a_worktree_that_git_has_on_record_gets_the_lifts(user, api):
    git(user, "-C", "api", "commit", "--allow-empty", "-m", "Start")
    git(user, "-C", "api", "worktree", "add", "../tree")
    tree = user.home / "tree"
    copy = user.write("copy/.git", (tree / ".git").read_text()).parent
    user.run("on", GET, "--project", cwd=tree)
    user.run("on", DELETE, "--to-profile", "open")
    user.run("profile", "open", "--project", cwd=api)
    user.run("off", "advisor", "--project", cwd=api)
    assert user.states(cwd=tree).items() >= {GET: "on", DELETE: "on"}.items()
    assert user.states(cwd=copy).items() >= dict.fromkeys([GET, DELETE, "advisor"], "off").items()
    assert "git worktree repair" in user.run("on", GET, "--project", cwd=copy, code=1).stderr


def test_a_refusal_recommends_a_command_that_works(user, api):
    user.run("off", "@writes", "--to-profile", "review")
    refusal = user.run("defer", "github__del*", "--to-profile", "review", code=1).stderr
    assert f"Naming the tools works: `toolgate defer {DELETE} --to-profile review`" in refusal
    user.run("defer", DELETE, "--to-profile", "review")
    assert user.states(env={"TOOLGATE_PROFILE": "review"})[DELETE] == "demand"


def test_the_top_level_takes_no_lift(user):
    user.write(user.config, 'userEnabled = ["x"]')
    assert "belongs in a profile" in user.run("list", code=1).stderr


def test_a_profile_in_code_lifts():
    rules = {"user_disabled": ["a", "b"], "profiles": {"more": {"user_enabled": ["a"]}}}
    gate = Gate(tools=[definition("a"), definition("b")], profile="more", **rules)
    names = {tool["name"] for tool in gate.session().tools("anthropic")}
    assert names & {"a", "b"} == {"a"}
