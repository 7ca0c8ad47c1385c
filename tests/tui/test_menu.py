"""The menu's list, keys and mouse."""

import pytest

from tests.tui.screen import matches_snapshot, use
from tests.user import definition


@pytest.fixture
def known(user):
    user.know("add_note", "list_notes", definition("sync", heavy=True), category="connector:acme")
    user.know("lint")


@pytest.mark.parametrize("size", [(80, 24), (200, 60)])
def test_the_layout_with_cjk_long_names_markup_and_escape_codes(user, known, size):
    hostile = definition("搜索网页", "搜索 [bold red]网页[/] [@click=quit]x[/] \x1b[2J\x1b]0;t\x07")
    user.know(hostile, definition("a_" + "very_" * 20 + "long_name"), category="aaa")
    user.run("off", "add_note")

    async def steps(screen):
        await screen.wait_for("no host connected")
        await screen.press("j", "j")
        assert "[bold red]网页[/]" in screen.text and "\x1b" not in screen.text
        matches_snapshot("menu-{}x{}".format(*size), screen.text)

    use(steps, size)


def test_the_first_run_shows_how_to_connect_and_the_help_lists_the_keys():
    async def steps(screen):
        await screen.wait_for("no host connected")
        matches_snapshot("first-run", screen.text)
        await screen.press("?")
        matches_snapshot("help", screen.text)

    use(steps)


@pytest.mark.parametrize(("keys", "state"), [([], "demand"), (["o"], "on"), (["o", "d"], "demand")])
def test_space_switches_off_and_back_to_the_state_before(user, known, keys, state):
    async def steps(screen):
        await screen.go_to("sync")
        await screen.press(*keys, "space")
        assert user.states()["acme__sync"] == "off" and "○" in screen.cursor
        await screen.press("space")
        assert user.states()["acme__sync"] == state and state in screen.cursor

    use(steps)


def test_a_category_is_switched_as_the_command_does_it_and_the_budget_moves(user, known):
    user.run("on", "acme")
    by_command = user.config.read_text()
    user.run("undo")

    async def steps(screen):
        before = screen.text.splitlines()[1]
        await screen.press("]", "o")
        assert user.config.read_text() == by_command
        assert screen.text.splitlines()[1] != before
        await screen.press("u")
        assert screen.text.splitlines()[1] == before and user.states()["acme__sync"] == "demand"

    use(steps)


def test_a_protected_row_says_why_it_does_not_move(user, known):
    user.know("grep")

    async def steps(screen):
        await screen.go_to("grep")
        await screen.press("space")
        assert "unprotect" in screen.text and user.states()["grep"] == "protected"

    use(steps)


def test_filtering_switches_nothing_and_sorting_and_folding_reorder_the_rows(user, known):
    async def steps(screen):
        before = user.config.read_bytes()
        await screen.go_to("add note")
        assert "add_note" in screen.cursor and "list_notes" not in screen.text
        await screen.press("escape", "s", "down")
        assert "sync" in screen.cursor
        await screen.press("k", "enter")
        assert "▸ acme" in screen.cursor and user.config.read_bytes() == before

    use(steps)


def test_the_filter_by_state_keeps_a_row_that_was_just_switched(user, known):
    user.run("off", "add_note", "sync")

    async def steps(screen):
        await screen.press("f", "f", "f")
        assert "Only off" in screen.text and "list_notes" not in screen.text
        await screen.press("space", "space")
        assert "add_note" in screen.cursor and user.states()["acme__sync"] == "off"
        await screen.click("● 1")
        assert "lint" in screen.cursor and "acme" not in screen.text
        await screen.press("escape")
        assert "list_notes" in screen.text

    use(steps)


@pytest.mark.parametrize(("size", "arrow"), [((80, 24), "▸"), ((200, 60), "▾")])
def test_it_folds_only_the_rows_that_would_not_fit(user, known, size, arrow):
    user.know(*(f"tool_{n}" for n in range(20)), category="connector:web")
    user.know("web_search")

    async def steps(screen):
        assert f"{arrow} web server 20 tools" in screen.text
        assert "▾ web 1 tool" in screen.text and "▾ acme" in screen.text

    use(steps, size)


def test_new_tools_are_marked_and_accepted_only_as_they_were_shown(user, servers):
    def relist(*more):
        servers.add("acme", tools=[definition("look", read_only=True), *more])
        servers.refresh()

    relist()
    relist(definition("extra", "Hi\u200b [red]x[/]"))
    user.run("off", "@new")

    async def steps(screen):
        assert "1 change waiting" in screen.text and "look ro" in screen.text
        assert "○ extra ✦ new" in screen.text
        await screen.press("c")
        assert "Hi<U+200B> [red]x[/]" in screen.text
        relist(definition("extra", "Something else"))
        await screen.press("a")
        assert "nothing was accepted" in screen.text and user.json("changes")
        await screen.press("c", "a")
        assert "◐ extra" in screen.text and "✦" not in screen.text and not user.json("changes")

    use(steps)


def test_profiles_are_saved_and_picked(user, known):
    async def steps(screen):
        await screen.press("]", "o", "p", "s", *"work", "enter", "d", "p")
        await screen.click("work")
        assert "profile work" in screen.text

    use(steps)
    assert (user.json("status")["profile"], user.states()["acme__sync"]) == ("work", "on")


def test_the_mouse_selects_switches_and_folds(user, known):
    async def steps(screen):
        await screen.click("list_notes")
        assert "list_notes" in screen.cursor and "demand" in screen.cursor
        await screen.click("demand", row="sync")
        assert user.states()["acme__sync"] == "off"
        await screen.click("acme", row="▾")
        assert "▸ acme" in screen.cursor

    use(steps)


def test_it_follows_another_shell_and_leaves_a_broken_file_alone(user, known):
    async def steps(screen):
        user.run("off", "acme")
        await screen.wait_for("3 off")
        user.write(user.config, "disabeld = []")
        await screen.wait_for("unknown key disabeld")
        await screen.press("o", "space", "u")
        assert user.config.read_text() == "disabeld = []"
        user.write(user.config, 'userDisabled = ["lint"]')
        await screen.wait_for("1 off")

    use(steps)
