import pytest

from tests.terminal import Terminal
from tests.user import TOOLGATE

pytestmark = pytest.mark.external


def test_keys_typed_in_one_burst_arrive_in_order_and_q_gives_the_shell_back(user):
    user.know("download", "upload")
    with Terminal(user, "sh", "-c", f"{TOOLGATE}; echo ended with $?; sleep 60") as terminal:
        terminal.wait_for("Calls")
        terminal.type("/download\r ")
        terminal.wait_for("Now off: download")
        terminal.press("q")
        terminal.wait_for("ended with 0")
    assert (user.states()["download"], user.states()["upload"]) == ("off", "on")


def test_the_theme_follows_the_terminal_until_one_is_chosen(user):
    light, on_white = "48;2;252;252;250", {"COLORFGBG": "0;15"}
    with Terminal(user, TOOLGATE, env=on_white) as terminal:
        terminal.wait_for("Calls")
        assert light in terminal.screen(colour=True)
        terminal.press("t", "s")
        terminal.wait_for("Sorted by")
        with Terminal(user, TOOLGATE, env=on_white, name="second") as second:
            second.wait_for("Calls")
            assert light not in second.screen(colour=True)


def test_the_offer_runs_scan_and_connect_and_comes_back(user):
    user.write(".claude.json", "{}")
    with Terminal(user, TOOLGATE) as terminal:
        terminal.wait_for("Nothing is connected")
        terminal.press("S")
        assert "$ toolgate scan" in terminal.wait_for("Press Enter")
        terminal.press("Enter")
        terminal.wait_for("Nothing is connected")
        terminal.press("C")
        terminal.wait_for("Connected Claude Code")
        terminal.press("Enter")
        assert "Nothing is connected" not in terminal.wait_for("% saved")
    assert user.json("status")["hosts"] == ["claude"]
