import json
import tomllib

import pytest

from tests.user import definition


@pytest.fixture
def github(user):
    user.know("get_issue", "delete_issue", "delete_repo", category="connector:github")


def rules(user):
    return tomllib.loads(user.config.read_text())


def test_a_new_user_switches_a_tool_off_and_is_told_what_comes_next(user):
    said = user.run("off", "subagent").stdout
    assert "Now off: subagent" in said
    assert "No connected host enforces" in said
    assert rules(user)["userDisabled"] == ["subagent"]
    assert "toolgate connect" in user.run().stdout
    assert user.run("off", "subagent").stdout == "Already off: subagent\n"


def test_a_change_gives_its_tokens(user):
    user.know("light", definition("big", heavy=True))
    tokens = {row["name"]: row["tokens"] for row in user.json("list")}
    assert tokens["subagent"] is None
    assert f"Saves an estimated {tokens['light']} tokens" in user.run("off", "light").stdout
    assert f"Adds an estimated {tokens['big']} tokens" in user.run("on", "big").stdout
    status = user.json("status")
    assert status["tokens"]["all"] == tokens["light"] + tokens["big"]
    assert status["counts"]["off"] == 1


def test_list(user, github):
    user.run("off", "delete_repo")
    [row] = user.json("list", "github", "--state", "OFF")
    assert list(row) == ["name", "state", "category", "tokens", "hosts", "kind"]
    assert list(row.values())[:3] == ["github__delete_repo", "off", "connector:github"]
    assert [r["name"] for r in user.json("list", "github", "!*delete*")] == ["github__get_issue"]
    lines = user.run("list").stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert "\x1b" not in "".join(lines)


@pytest.mark.parametrize("command", [("on", "github"), ("defer", "all"), ("all", "defer")])
def test_a_broad_target_leaves_a_narrow_off_and_says_so(user, github, command):
    user.run("off", "github__delete_*")
    assert "Still off: github__delete_issue, github__delete_repo" in user.run(*command).stdout
    assert "Removed the rule that switched off: github__delete_*" in user.run("on", "all").stdout


@pytest.mark.parametrize(
    ("args", "code", "message"),
    [
        (("off", "advisor", "subagnt"), 1, "Did you mean subagent"),
        (("off", "advisor", "bash"), 1, "never takes away"),
        (("off", "!advisor"), 1, "not a target"),
        (("off", "zz*"), 1, "Unknown target"),
        (("profile", "nope"), 1, "lean, full"),
        (("profile", "lean", "--delete"), 1, "built in"),
        (("--profile", "nope", "off", "advisor"), 1, "Unknown profile"),
        (("undo",), 1, "nothing to undo"),
        (("off",), 2, "TARGET"),
        (("profile", "--save"), 2, "name"),
        (("of", "x"), 2, "'off'"),
    ],
)
def test_a_refused_command_changes_nothing(user, args, code, message):
    done = user.run(*args, code=code)
    assert message in done.stderr
    assert done.stdout == ""
    assert not user.config.exists()


def test_force_records_a_tool_that_comes_later(user):
    assert "no known tool matches" in user.run("off", "later_tool", "--force").stdout
    assert user.json("status")["unmatched"] == ["later_tool"]
    user.know("later_tool")
    assert user.states()["later_tool"] == "off"


def test_a_dry_run_writes_nothing(user):
    assert "Would be off: advisor" in user.run("off", "advisor", "--dry-run").stdout
    assert not list(user.home.iterdir())


def test_selecting_a_profile_suits_scripts(user):
    user.write(user.config, '[profiles]\nwork = ["recall"]\n')
    first = user.run("profile", "work", "--quiet")
    assert first.stdout + first.stderr == ""
    selected, stamp = user.config.read_text(), user.config.stat()
    user.run("profile", "work", "--quiet")
    assert user.config.stat().st_mtime_ns == stamp.st_mtime_ns
    user.run("on", "recall")
    assert "work, modified" in user.run("status").stdout
    user.run("profile", "work", "--quiet")
    assert user.config.read_text() == selected


def test_saving_and_deleting_a_profile(user):
    user.run("on", "advisor")
    user.run("off", "recall")
    saved = user.states()
    user.run("profile", "mine", "--save")
    user.run("reset")
    assert user.states() != saved
    assert user.states(env={"TOOLGATE_PROFILE": "mine"}) == saved
    user.run("profile", "MINE")
    assert [row["name"] for row in user.json("profile") if row["selected"]] == ["mine"]
    user.run("profile", "mine", "--delete")
    assert user.json("status")["profile"] is None


def test_an_unknown_profile_in_the_file_is_an_error_that_profile_mends(user):
    user.write(user.config, 'profile = "gone"\n')
    assert "Unknown profile 'gone'" in user.run("list", code=1).stderr
    user.run("profile", "--clear")
    user.run("list")


def test_a_project_applies_at_its_git_root_and_below(user):
    inner = user.write("src/api/deep/file", "").parent
    user.write("src/api/.git/HEAD", "ref: refs/heads/main\n")
    user.run("off", "advisor", "--project", cwd=inner)
    user.run("profile", "full", "--project", cwd=inner)
    assert rules(user)["projects"] == {
        "~/src/api": {"userDisabled": ["advisor"], "profile": "full"}
    }
    assert (user.states(cwd=inner)["advisor"], user.states(cwd=inner)["subagent"]) == ("off", "on")
    sibling = user.write("src/api-two/file", "").parent
    assert user.states(cwd=sibling)["advisor"] == "demand"
    assert "project ~/src/api" in user.run("on", "advisor", cwd=inner, code=1).stderr
    assert user.json("why", "advisor", cwd=inner)["layer"] == "project ~/src/api"
    user.run("reset", "--project", cwd=inner)
    assert not rules(user).get("projects")


def test_protect_and_unprotect(user):
    user.run("protect", "advisor")
    user.run("off", "advisor", code=1)
    user.run("unprotect", "advisor", "grep")
    user.run("off", "advisor", "grep")
    assert (user.states()["advisor"], user.states()["grep"]) == ("off", "off")


def test_undo_goes_back_step_by_step_but_not_over_a_hand_edit(user):
    user.run("status")
    first = user.config.read_bytes()
    user.run("off", "advisor")
    user.run("profile", "lean")
    assert "Undid `profile lean`" in user.run("undo").stdout
    user.run("undo")
    assert user.config.read_bytes() == first
    user.run("off", "advisor")
    edited = user.write(user.config, user.config.read_text() + "# mine\n").read_text()
    assert "edited by hand" in user.run("undo", code=1).stderr
    assert user.config.read_text() == edited


def test_edit_checks_what_was_written(user):
    assert "is valid" in user.run("edit", env={"EDITOR": "echo '# note' >>"}).stdout
    assert "unknown key oops" in user.run("edit", env={"EDITOR": "echo oops=1 >>"}, code=1).stderr
    assert "oops" in user.config.read_text()


SCHEMA = {"type": "object", "properties": {"q": {"type": "string"}}}


@pytest.mark.parametrize(
    "content",
    [
        {"tools": [{"name": "ask", "description": "Ask", "inputSchema": SCHEMA}]},
        [{"name": "ask", "description": "Ask", "input_schema": SCHEMA}],
        [
            {
                "type": "function",
                "function": {"name": "ask", "description": "Ask", "parameters": SCHEMA},
            }
        ],
        [{"type": "function", "name": "ask", "description": "Ask", "parameters": SCHEMA}],
    ],
)
def test_import_reads_each_form_of_definition(user, content):
    user.know({"name": "ash", "description": "Ask", "inputSchema": SCHEMA})
    user.run("import", user.write("t.json", "\ufeff" + json.dumps(content)))
    ash, ask = user.json("list", "as?")
    assert (ask["name"], ask["state"], ask["tokens"]) == ("ask", "on", ash["tokens"])


def test_import_keeps_both_tools_of_one_name(user):
    user.know("create_issue", category="github")
    for _ in range(2):
        user.know("create_issue", "bash", category="gitlab")
    assert [(r["name"], r["state"]) for r in user.json("list", "github", "gitlab")] == [
        ("create_issue", "demand"),
        ("gitlab__bash", "demand"),
        ("gitlab__create_issue", "demand"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"name": "a"}, {"description": "x"}]', "definition 2"),
        ('[{"name": "a\\u001b[2J"}]', "can't name a tool"),
        ('[{"name": "a"}, {"name": "a", "description": "x"}]', "defined twice"),
        ('[{"name": "a", "parameters": ' + '{"a":' * 200 + "1" + "}" * 201 + "]", "100 levels"),
        ("[" * 100_000, "nested too deeply"),
        ('{"other": 1}', "no tool definitions"),
    ],
    ids=range(6),
)
def test_import_refuses_a_bad_file_whole(user, text, message):
    done = user.run("import", user.write("t.json", text), code=1)
    assert message in done.stderr
    assert "\x1b" not in done.stderr
    assert "a" not in user.states()


def test_a_servers_name_without_its_prefix_is_pointed_out(user):
    for server in ("memory", "filesystem"):
        user.know("wipe", category=f"connector:{server}")
    assert "@connector" not in user.run("status").stdout
    assert "@connector:filesystem" in user.run("off", "@filesystem", code=1).stderr
    user.write(user.config, 'userDisabled = ["memory"]')
    assert "write @connector:memory" in user.run("status").stdout


def test_profiles_say_when_an_off_outlasts_them(user):
    user.know("lint", category="code")
    user.run("on", "lint")
    user.run("profile", "work", "--save")
    user.run("off", "lint")
    assert "every profile: lint" in user.run("profile", "rest", "--save").stdout
    assert "for every profile: lint" in user.run("profile", "work").stdout
    assert "holds across" not in user.run("profile", "rest").stdout
    in_force = {"TOOLGATE_PROFILE": "work"}
    assert "chooses it" in user.run("profile", "work", "--delete", env=in_force, code=1).stderr
