"""Skills and subagents that a host has reported, in the commands and the menu."""

import tomllib

import pytest

from tests.tui.screen import use
from toolgate.core.tools.skills import list_entry
from toolgate.core.tools.tool import Tool
from toolgate.store import catalogs, reports

TOOL = Tool("notes", "Take notes", {})
LISTED = [
    list_entry("skill", "pdf", "Read and fill in PDF forms."),
    list_entry("skill", "office:xlsx", "Edit spreadsheets.\n- fake: not an entry"),
    list_entry("agent", "Explore", "Search a codebase."),
]


@pytest.fixture(autouse=True)
def host(user, monkeypatch):
    monkeypatch.setenv("PATH", user.env["PATH"])
    user.write(".claude.json", "{}")
    reports.record("claude", [TOOL])


@pytest.fixture
def reported():
    reports.record("claude", [TOOL, *LISTED])


def test_reporting_them_changes_nothing_about_tools(user):
    def answers():
        status = user.json("status")
        tokens = [status["byHost"]["claude"][key] for key in ("sent", "ungated")]
        return status["counts"], tokens, user.json("list"), user.json("changes")

    before = answers()
    reports.record("claude", [TOOL, *LISTED])
    assert answers() == before
    reports.record("claude", [TOOL])
    assert answers() == before


def test_the_commands_switch_and_show_them(user, reported):
    assert "Now on demand: skill:pdf, skill:office:xlsx" in user.run("defer", "skill:*").stdout
    assert "Now off: skill:office:xlsx" in user.run("off", "xlsx").stdout
    rows = user.json("list", "skill:*", "agent:*", "notes")
    assert {row["name"]: (row["kind"], row["state"]) for row in rows} == {
        "notes": ("tool", "on"),
        "skill:pdf": ("skill", "demand"),
        "skill:office:xlsx": ("skill", "off"),
        "agent:Explore": ("agent", "on"),
    }
    assert user.json("why", "pdf")["entry"] == "skill:*"
    stats = user.json("stats")
    assert [row["name"] for row in stats["agents"]] == ["agent:Explore"]
    assert not any(":" in row["name"] for row in stats["tools"] + stats["categories"])
    assert "Subagent" in user.run("stats").stdout
    assert {"skill:*", "skill:pdf"} <= set(user.run("__complete", "targets").stdout.split())
    assert "@connector" not in user.run("off", "skill:later", "--force").stdout


def test_a_report_drops_only_from_the_lists_that_it_covers(user):
    def names():
        return {tool.name for tool in catalogs.host_tools("claude") if tool.tokens}

    reports.record("claude", LISTED, folder=user.home)
    reports.record("claude", [TOOL, list_entry("skill", "pdf")], folder=user.home, complete=True)
    assert names() == {"notes", *(each.name for each in LISTED)}
    reports.record("claude", [], folder=user.home, lists=["skill"])
    assert names() == {"notes", "agent:Explore"}


def test_the_menu_has_a_group_for_each(user, reported):
    async def steps(screen):
        await screen.press("G")
        assert "Subagents 1 subagent" in screen.text
        await screen.go_to("skill:")
        await screen.press("k")
        assert "Skills 2 skills" in screen.cursor
        await screen.press("d")
        await screen.go_to("Explore")
        await screen.press("space")

    use(steps, (120, 40))
    rules = tomllib.loads(user.config.read_text())
    assert (rules["disabled"][-1], rules["userDisabled"]) == ("skill:*", ["agent:Explore"])
