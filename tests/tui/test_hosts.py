"""The menu's view of each host. Claude Code is connected, and opencode is only found."""

import tomllib

import pytest

from tests.tui.screen import use
from tests.user import definition
from toolgate.core.hosted import hosted_tool
from toolgate.store import reports, usage
from toolgate.store.paths import usage_file


@pytest.fixture(autouse=True)
def hosts(user, monkeypatch):
    monkeypatch.setenv("PATH", user.env["PATH"])
    user.write(".claude.json", "{}")
    user.write(".config/opencode/opencode.json", "{}")
    user.run("connect", "claude")


def figures(user, host):
    tokens = user.json("status")["byHost"][host]
    return f"~{tokens['sent']:,} of {tokens['ungated']:,} tokens"


def test_each_host_has_its_own_tools_and_the_figures_that_status_gives(user):
    async def steps(screen):
        assert figures(user, "claude") in screen.row("% saved")
        await screen.go_to("@agents")
        assert "Agent" in screen.text and " task" not in screen.text
        await screen.click("opencode")
        assert figures(user, "opencode") in screen.row("not connected")
        assert "saved" not in screen.text and "Agent" not in screen.text
        await screen.press("tab")
        sent = [each["sent"] for each in user.json("status")["byHost"].values()]
        assert "claude {:,}  opencode {:,}".format(*sent) in screen.text
        assert "claude" in screen.row(" Agent") and "opencode" in screen.row(" task")

    use(steps)


def test_a_tall_screen_shows_every_host_s_budget_at_once(user):
    async def steps(screen):
        await screen.press("3")
        assert "% saved" in screen.row(figures(user, "claude"))
        assert "not connected" in screen.row(figures(user, "opencode"))

    use(steps, (200, 60))


def test_with_nothing_connected_it_claims_no_saving_and_offers_to_connect(user):
    user.run("disconnect", "claude")

    async def steps(screen):
        assert "saved" not in screen.text and "S scan" in screen.text
        await screen.press("escape")
        assert "Nothing is connected" not in screen.text

    use(steps)


def test_a_row_whose_state_does_not_hold_is_marked_with_the_reason(user):
    user.run("off", "subagent")

    async def steps(screen):
        await screen.go_to("Agent")
        assert "off" in screen.cursor and "!" not in screen.text
        await screen.press("2")
        await screen.go_to("task")
        assert "off !" in screen.cursor
        assert "Not enforced in opencode: it is not connected" in screen.text

    use(steps)


def test_w_writes_to_the_host_or_the_project_and_the_settings_follow(user):
    def rules():
        return tomllib.loads(user.config.read_text())

    async def steps(screen):
        await screen.press("w")
        await screen.go_to("WebFetch")
        await screen.press("space")
        assert rules()["hosts"] == {"claude": {"userDisabled": ["WebFetch"]}}
        assert "WebFetch" in (user.home / ".claude/settings.json").read_text()
        await screen.press("w", "w", "space")
        assert "Still off: WebFetch" in screen.text and "host claude" in screen.text
        await screen.press("w", "space", "w", "space")
        assert rules()["projects"] == {"~": {"userDisabled": ["WebFetch"]}}
        assert not rules().get("hosts") and not rules().get("userDisabled")

    use(steps)


def test_a_tool_that_is_off_costs_nothing_and_can_be_allowed_in_this_project(user):
    user.run("off", "Agent")

    async def steps(screen):
        await screen.go_to("Agent")
        assert not any(map(str.isdigit, screen.cursor))
        await screen.press("w", "w", "o")
        assert "1,184" in screen.cursor and "Allowed in project ~" in screen.text
        rules = tomllib.loads(user.config.read_text())
        assert rules["userDisabled"] == rules["projects"]["~"]["userEnabled"] == ["Agent"]

    use(steps)


def test_a_hosts_tab_counts_only_that_hosts_calls(user):
    tool = definition("look")
    for host in ("claude", "opencode"):
        reports.record(host, [hosted_tool("notes", tool, "notes_look")])
    usage.add(usage_file(), [(1, "opencode", 1, "call", "notes__look", 777, 0, 0)])

    async def steps(screen):
        await screen.click("opencode")
        await screen.wait_for("777")
        await screen.click("Claude Code")
        assert "notes" in screen.text and "777" not in screen.text

    use(steps)
