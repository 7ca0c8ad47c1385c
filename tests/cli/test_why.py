"""`why`, `profile --show`, and what a change is said to cost."""

import itertools
import json
import shlex

import pytest

from toolgate.core.tools.skills import list_entry
from toolgate.core.tools.tool import Tool
from toolgate.store import reports

LAYERS = {"top": "", "profile": "profiles.p.", "host": "hosts.claude.", "project": 'projects."~".'}


@pytest.fixture(autouse=True)
def claude(user):
    user.write(".claude.json", "{}")
    user.run("connect", "claude")


def requests(user, target):
    return {row["name"]: row["request"] for row in user.json("why", target)["tools"]}


def follow(user, commands):
    for command in commands:
        user.run(*shlex.split(command)[1:])


@pytest.mark.parametrize(
    "layers", [*itertools.combinations(LAYERS, 1), *itertools.combinations(LAYERS, 2), LAYERS]
)
def test_the_commands_at_the_end_change_the_answer_whichever_rules_stand_in_the_way(user, layers):
    # A broad rule and a narrow one take turns.
    rules = zip(layers, itertools.cycle(['userDisabled = ["@web"]', 'userDisabled = ["WebF*"]']))
    text = "".join(f"{LAYERS[layer]}{rule}\n" for layer, rule in rules)
    deferring = 'hosts.claude.disabled = ["@web"]\nprofiles.p.disabled = []\n'
    user.write(user.config, f'profile = "p"\n{text}{deferring}')
    assert requests(user, "@web")["WebFetch"] == "absent"
    follow(user, user.json("why", "@web")["commands"]["on"])
    answer = user.json("why", "@web")
    assert {row["request"] for row in answer["tools"]} == {"sent"}
    follow(user, answer["commands"]["off"])
    assert set(requests(user, "@web").values()) == {"absent"}


def test_a_server_is_explained_by_its_rules_and_the_projects_that_allow_it(user):
    user.know("get_issue", "delete_repo", category="connector:github")
    user.run("off", "github")
    said = user.run("why", "github").stdout
    assert said.endswith("only in this project: toolgate on github --project\n")
    project = user.write("api/.git/HEAD", "").parent.parent
    user.run("on", "github", "--project", cwd=project)
    assert "Allowed in project ~/api" in user.run("why", "github").stdout
    answer = user.json("why", "github")
    assert (answer["state"], answer["entry"]) == ("off", "@connector:github")


def test_it_says_so_where_no_command_helps(user):
    assert "No toolgate command changes that" in user.run("why", "bash").stdout
    user.write(".claude/settings.json", json.dumps({"permissions": {"deny": ["WebFetch"]}}))
    said = user.run("why", "WebFetch").stdout
    assert "but not sent" in said and "~/.claude/settings.json" in said
    assert "toolgate on" not in said


def test_a_projects_own_deny_rule_counts_only_there(user):
    file = user.write("api/.claude/settings.local.json", '{"permissions": {"deny": ["Agent"]}}')
    [there] = user.json("why", "Agent", cwd=file.parent.parent)["tools"]
    assert there["request"] == "absent" and "settings.local.json" in there["cause"]
    assert requests(user, "Agent") == {"Agent": "demand"}


def test_it_names_the_command_that_makes_a_host_follow_the_rules(user):
    user.write(".gemini/settings.json", "{}")
    user.run("off", "invoke_agent", "--project")
    assert user.json("why", "invoke_agent")["commands"]["hold"] == ["toolgate connect gemini"]
    user.run("connect", "gemini")
    assert user.json("why", "invoke_agent")["commands"]["hold"] == ["toolgate run gemini"]


def test_a_skill_goes_with_the_tool_that_uses_it(user):
    reports.record("claude", [list_entry("skill", "pdf", "Fill in forms.")])
    assert "skill:pdf: on, so listed" in user.run("why", "pdf").stdout
    user.run("off", "skill")
    answer = user.json("why", "pdf")
    assert answer["tools"][0]["request"] == "absent"
    assert answer["commands"]["on"] == ["toolgate on Skill"]


def test_showing_a_profile_changes_nothing_and_tells_what_selecting_it_does(user):
    user.run("off", "@web", "--to-profile", "offline")
    user.run("on", "Agent", "--to-profile", "offline")
    rules, without = user.config.read_bytes(), user.json("status")["byHost"]["claude"]["sent"]
    said = user.run("profile", "OFFLINE", "--show").stdout
    assert "Switches off: @web" in said and "Left out: WebSearch, WebFetch" in said
    shown = user.json("profile", "offline", "--show")
    assert shown["switches"] == {"WebSearch": "off", "WebFetch": "off", "Agent": "on"}
    assert user.config.read_bytes() == rules

    user.run("profile", "offline")
    claude, sent = shown["byHost"]["claude"], user.json("status")["byHost"]["claude"]["sent"]
    assert (claude["tokens"], claude["withoutProfile"]) == (sent, without)
    rows = user.json("list", "--host", "claude")
    assert set(claude["sent"]) == {row["name"] for row in rows if row["request"] == "sent"}
    assert "Unknown profile" in user.run("profile", "none", "--show", code=1).stderr
    user.run("profile", "--show", code=2)


def test_switching_off_adds_nothing_where_the_loader_starts_to_name_its_tools(user):
    user.write(".pi/agent/settings.json", "{}")
    user.run("connect", "pi")
    reports.record("pi", [Tool(f"tool_{n}", "A long text. " * 80, {}) for n in range(21)])
    assert "In pi: tool_3; tokens stay about the same" in user.run("off", "tool_3").stdout
