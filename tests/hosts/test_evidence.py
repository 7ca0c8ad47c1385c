"""How sessions are judged, on transcripts that are written here. No host is run."""

import json
import os
import shutil
import sys
import time
from datetime import UTC, datetime
from itertools import count

import pytest

from tests.hosts.hooked import HookedCodex, HookedGemini
from tests.user import User
from toolgate.hosts import marks
from toolgate.hosts.parts.newest import WATCHED, LastSearch, find_newest


class Sessions:
    """Gemini CLI's sessions on one machine. A gated one runs the installed hook."""

    numbers = count()

    def __init__(self, user):
        self.user, self.host = user, HookedGemini(user)

    def add(self, gated, folder=None, session=None, calls=True):
        folder, session = folder or self.host.folder, session or f"s{next(self.numbers)}"
        time.sleep(0.01)  # files' times come from a coarse clock
        asked = datetime.now(UTC).isoformat()
        if gated:
            event = {"session_id": "another", "transcript_path": f"/chats/session-{session}.jsonl"}
            self.host.hook(event | {"tool_name": self.host.floor})
        project = self.user.write(f".gemini/tmp/{folder.name}/.project_root", str(folder)).parent
        path = project / f"chats/session-{session}.jsonl"
        if not path.exists():
            self.user.write(path, json.dumps({"sessionId": session, "startTime": asked}) + "\n")
        call = {"name": "x", "status": "success", "timestamp": datetime.now(UTC).isoformat()}
        with path.open("a") as file:
            print(json.dumps({"timestamp": asked, "toolCalls": [call] * calls}), file=file)
        return session

    def shown(self):
        status = self.host.status()
        return status["enforced"], *status["sessions"].values()


@pytest.fixture
def sessions(user):
    sessions = Sessions(user)
    sessions.host.connect()
    return sessions


def words(done):
    return " ".join((done.stdout + done.stderr).split())


def test_an_ungated_session_counts_until_a_gated_one_follows_in_its_folder(user, sessions):
    other = user.write("other/file", "").parent
    user.run("off", "web_fetch")
    assert sessions.host.status()["sent"] < sessions.host.status()["ungated"]
    sessions.add(False, other)
    sessions.add(True)
    sessions.add(False, other, calls=False)
    assert sessions.shown() == (False, 1, 1)
    assert sessions.host.status()["sent"] == sessions.host.status()["ungated"]
    told = words(user.run("status"))
    assert f"{datetime.now():%Y-%m-%d}" in told and "in ~/other ran without" in told
    assert "Enforced nowhere" in told and "Likely causes" in words(user.run("doctor", code=1))
    told = words(user.run("off", "web_search"))
    assert "Perhaps no effect" in told and "ran without toolgate's hook" in told

    user.run("stats", "--clear", input="y\n")
    shutil.rmtree(user.cache)
    assert sessions.shown() == (False, 1, 1)
    sessions.add(True, other)
    assert sessions.shown() == (True, 2, 1)
    user.run("doctor")


def test_an_ungated_session_is_forgotten_after_twenty_others_or_connect(user, sessions):
    sessions.add(False, user.home)
    for _ in range(19):
        sessions.add(True)
    assert sessions.shown() == (False, 19, 1)
    sessions.add(True)
    assert sessions.shown() == (True, 20, 0)
    running = sessions.add(False)
    assert sessions.shown() == (False, 19, 1)
    sessions.host.connect()
    sessions.add(False, session=running)
    assert sessions.shown() == (True, 0, 0)


def test_lost_marks_and_strange_files_raise_no_alarm(user, sessions):
    sessions.add(True)
    sessions.add(False, user.home / "on-another-machine")
    chats = user.home / ".gemini/tmp/project/chats"
    os.mkfifo(chats / "session-pipe.jsonl")
    (chats / "session-folder.jsonl").mkdir()
    user.write(chats / "session-junk.jsonl", b"\xff\0[" * 1000)
    assert sessions.shown() == (True, 1, 0)
    skipped = user.json("scan", "gemini")["transcripts"]["skipped"]
    assert skipped[str(chats / "session-pipe.jsonl")] == "it is not a regular file"

    shutil.rmtree(user.state)
    assert sessions.shown() == (True, 0, 0)
    sessions.add(False)
    assert sessions.shown() == (False, 0, 1)


@pytest.mark.parametrize("linked", [".gemini", ".gemini/tmp"])
def test_machines_that_share_transcripts_know_of_each_others_gate(user, sessions, linked):
    second = User(user.home.with_name("second"))
    (user.home / linked).mkdir(exist_ok=True)
    (second.home / linked).parent.mkdir(exist_ok=True)
    (second.home / linked).symlink_to(user.home / linked)
    there, everywhere = Sessions(second), user.home.with_name("work")
    everywhere.mkdir()
    there.add(False, second.home)
    assert sessions.shown() == (True, 0, 0)

    there.host.connect()
    there.add(True, everywhere)
    sessions.add(True, everywhere)
    assert sessions.shown() == there.shown() == (True, 2, 0)
    sessions.add(False, everywhere)
    assert sessions.shown() == (False, 2, 1)
    second.run("disconnect", "gemini")
    assert not list(user.home.rglob(".toolgate-sessions"))


def test_old_marks_are_deleted_without_making_their_sessions_look_ungated(user, sessions):
    old, folder = sessions.add(True), user.state / "sessions"
    time.sleep(0.02)
    for number in range(2 * marks.KEPT):
        (folder / f"gemini-{number}").touch()
    sessions.host.hook({"session_id": "new", "tool_name": "web_fetch"})
    assert len(list(folder.glob("gemini-*"))) == marks.KEPT
    assert not (folder / f"gemini-session-{old}").exists() and sessions.shown() == (True, 0, 0)
    user.run("disconnect", "gemini")
    assert not list(folder.iterdir())


def test_only_the_newest_transcripts_are_looked_at_again(tmp_path, monkeypatch):
    for number in range(2 * WATCHED):
        (path := tmp_path / f"{number}.jsonl").touch()
        os.utime(path, (number, number))
    os.utime(tmp_path, (1, 1))
    index = find_newest([str(tmp_path)], LastSearch())[1]
    (resumed := tmp_path / f"{WATCHED}.jsonl").touch()
    asked, stat = [], os.stat
    with monkeypatch.context() as patched:
        patched.setattr(os, "stat", lambda path: asked.append(path) or stat(path))
        found, index = find_newest([str(tmp_path)], index)
    assert found[0][1] == str(resumed) and len(asked) == WATCHED + 1
    (tmp_path / "new.jsonl").touch()
    assert str(tmp_path / "new.jsonl") in find_newest([str(tmp_path)], index)[1].watched


def test_connect_installs_what_holds_and_fails_for_a_policy_but_not_for_trust(user):
    codex = HookedCodex(user)
    codex.connect()
    assert codex.status()["enforced"]
    user.run("off", "view_image", "--project")
    assert not codex.status()["enforced"] and user.json("status")["hosts"] == []

    gemini = HookedGemini(user)
    gemini.settings["hooksConfig"] = {"enabled": False}
    gemini.configure({})
    user.run("off", "web_fetch")
    for options in (["--dry-run"], []):
        told = words(user.run("connect", "gemini", *options, code=1))
        assert "hooksConfig.enabled is off" in told and "only through its settings" in told
    status = gemini.status()
    assert not status["enforced"] and status["sent"] < status["ungated"]


# Stands in for a Claude Code that loads no mod: it sends a tool that the gate would have removed.
DEAF_HOST = """#!{python}
import json, os, urllib.request
tools = [dict(name="WebFetch", input_schema=dict(type="object"))]
if url := os.environ.get("ANTHROPIC_BASE_URL"):
    body = json.dumps(dict(stream=True, tools=tools)).encode()
    urllib.request.urlopen(url + "/v1/messages", body)
"""


def test_an_extension_that_fails_its_trial_run_is_left_out(user):
    user.write("bin/claude", DEAF_HOST.format(python=sys.executable)).chmod(0o755)
    user.run("off", "WebFetch")
    told = words(user.run("connect", "claude", env={"PATH": str(user.home / "bin")}, code=1))
    assert "still held WebFetch" in told and "only through its settings" in told
    user.run("off", "WebSearch")
    assert not (user.home / ".claude/skills/toolgate/hooks").exists()
    assert "WebSearch" in (user.home / ".claude/settings.json").read_text()
    status = user.json("status")["byHost"]["claude"]
    assert not (status["enforced"] or status["behind"])
    assert "failed in a trial run" in words(user.run("doctor", code=1))
    user.run("connect", "claude")
    assert user.json("status")["byHost"]["claude"]["enforced"]


def test_codex_is_not_enforced_once_another_machine_has_taken_the_hook_out(user):
    codex = HookedCodex(user)
    codex.connect()
    assert codex.status()["enforced"]
    (user.home / codex.hooks_file).unlink()
    assert not codex.status()["enforced"]


def test_a_server_that_is_added_after_connect_is_reported(user, servers):
    codex = HookedCodex(user)
    codex.connect()
    user.run("off", "*delete*", "--force")
    assert codex.status()["enforced"]
    with codex.file.open("a") as file:
        file.write(codex.dump({codex.key: {"extra": codex.entry(*servers.command("extra"))}}))
    assert not codex.status()["enforced"]  # the hook still waits for trust
    for command in "status", "doctor":
        assert "has not seen the tools of extra" in words(user.run(command, code=None))
    codex.connect()
    assert "has not seen" not in words(user.run("status"))


def test_shared_entries_count_on_a_machine_that_is_not_connected(user, tmp_path):
    HookedCodex(user).connect()
    user.run("off", "web_search")
    second = User(tmp_path / "second")
    for path in ".codex/config.toml", user.config.relative_to(user.home):
        second.write(path, (user.home / path).read_bytes())
    status = second.json("status")["byHost"]["codex"]
    assert not (status["connected"] or status["enforced"])
    assert "web_search" not in status["unenforced"] and status["sent"] < status["ungated"]
