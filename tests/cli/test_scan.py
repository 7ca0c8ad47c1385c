"""`scan` on transcripts that are damaged, large or unknown. tests/hosts has the real ones."""

import json
import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from toolgate.core.tools.naming import server_tool
from toolgate.hosts import collecting, registry, scanning
from toolgate.hosts.gemini.config import spelled
from toolgate.hosts.parts.transcripts import MAX_LINE
from toolgate.store import past_use, usage
from toolgate.store.fingerprints import session_number

NOW = int(time.time())
MINUTE = NOW // 60


def turn(session, tool, number=0, seconds=NOW):
    """One of Claude Code's lines, in which the model calls a tool."""
    block = {"type": "tool_use", "id": f"{session}-{number}", "name": tool, "input": {"a": "zebra"}}
    row = {"type": "assistant", "sessionId": session, "message": {"content": [block]}}
    return json.dumps(row | {"timestamp": datetime.fromtimestamp(seconds, UTC).isoformat()}) + "\n"


def transcript(user, session, *tools, seconds=NOW):
    lines = (turn(session, tool, number, seconds) for number, tool in enumerate(tools))
    return user.write(f".claude/projects/zebra/{session}.jsonl", "".join(lines))


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def counted(user, *options):
    stats = user.json("stats", *options)
    return stats["sessions"], {row["name"]: row["calls"] for row in stats["tools"] if row["calls"]}


def test_scan_shows_costs_and_unused_tools_and_stores_no_text(user):
    assert "No agent was found" in user.run("scan").stdout
    assert "not found" in user.run("scan", "codex", code=1).stderr
    for session in "abcde":
        transcript(user, session, "Read", "Agent", "zebra", "mcp__forge__get-issue")
    shown = user.run("scan").stdout
    assert "Workflow 1,322" in shown and "Agent 1," not in shown
    assert "toolgate connect claude" in shown and "toolgate on Agent --host claude" in shown
    assert counted(user) == (5, {"Read": 5, "Agent": 5, "forge__get-issue": 5})
    assert b"zebra" not in (user.state / "past-use.sqlite3").read_bytes()
    assert [path.name for path in (user.home / ".claude").iterdir()] == ["projects"]
    user.run("stats", "--clear")
    assert counted(user) == (0, {})


def test_a_second_scan_reads_only_what_is_new(user):
    def read():
        return scanning.scan("claude")[0].reading.bytes_read

    file = transcript(user, "a", "Read", "Read")
    assert (read(), read()) == (file.stat().st_size, 0)
    line = turn("a", "Edit", 7)
    append(file, line[:60])
    assert read() == 0
    append(file, line[60:])
    assert read() == len(line)
    append(file, turn("a", "Write", 8))
    assert counted(user) == (1, {"Read": 2, "Edit": 1, "Write": 1})  # stats catches up by itself

    transcript(user, "a", "Read", "Bash", *["Read"] * 5)  # rewritten, and longer than before
    assert counted(user)[1]["Bash"] == 1
    file.unlink()
    assert counted(user)[1]["Bash"] == 1


def test_torn_unknown_and_huge_lines_are_skipped(user):
    lines = [
        "\ufeff" + turn("a", "Read", 1).replace("\n", "\r\n"),
        turn("a", "Edit", 2)[:-30] + "\n",
        '["tool_use"]\n{"type": "novel", "tool_use": 1}\n\n\x00\x00\n',
        '{"tool_use": ' + "[" * 100_000 + "\n",
        turn("a", "Edit", 3).replace("zebra", "z" * (MAX_LINE + 2**20)),
        turn("a", "Read", 4).replace("zebra", "z" * 2**20 + "\\ud83d"),
        turn("a", "Read", 5).rstrip(),
    ]
    user.write(".claude/projects/zebra/a.jsonl", "".join(lines))
    user.write(".claude/projects/zebra/empty.jsonl", "")
    user.write(".claude/projects/zebra/unused.jsonl", '{"type": "summary"}\n')
    assert user.json("scan", "claude")["transcripts"]["skipped"] == {}
    assert counted(user) == (1, {"Read": 3})


@pytest.mark.parametrize(
    ("host", "path", "content"),
    [
        ("claude", ".claude/projects/p/{}.jsonl", '{"v": 9, "events": []}\n'),
        ("claude", ".claude/projects/p/{}.jsonl", b"\x28\xb5\x2f\xfd"),
        (
            "claude",
            ".claude/projects/p/{}.jsonl",
            '{"type": "user", "message": {}, "timestamp": "2026-01-01T00:00:00Z"}\n'
            '{"type": "assistant", "parts": [{"type": "tool_use"}]}\n',
        ),
        ("codex", ".codex/sessions/2026/01/01/rollout-{}.jsonl.zst", b"\x28\xb5\x2f\xfd\n"),
        ("gemini", ".gemini/tmp/p/chats/session-{}.json", '{\n  "sessionId": "a"\n}\n'),
        ("opencode", ".local/share/opencode/opencode-{}.db", "no database" * 100),
        (
            "pi",
            ".pi/agent/sessions/p/{}.jsonl",
            '{"type": "session", "version": 4, "id": "a", "timestamp": "2026-01-01T00:00:00Z"}\n',
        ),
    ],
)
def test_an_unknown_format_is_reported_and_is_no_evidence(user, host, path, content):
    for config in (".codex/config.toml", ".gemini/settings.json", ".config/opencode/AGENTS.md"):
        user.write(config, "{}" * config.endswith("json"))
    for number in range(6):
        user.write(path.format(number), content)
    shown = user.run("scan", host).stdout
    assert "6 transcripts could not be read" in shown and "never called" not in shown
    suggested = user.run("stats", "--suggest")
    assert "Too little" in suggested.stdout and "does not know the format" in suggested.stderr


def test_suggestions_are_few_go_by_category_and_save_what_they_say(user):
    user.write(user.config, 'disabled = []\npinned = ["@scheduling", "@web"]\n')
    for session in "abcde":
        transcript(user, session, "Read", "WebFetch", *["Agent"] * (session == "a"))
    user.run("connect", "claude")
    user.run("scan")
    suggestions = user.json("stats", "--suggest")["suggestions"]
    targets = [each["tool"] for each in suggestions]
    assert len(targets) == 4 and targets[:2] == ["@scheduling", "Workflow"]
    assert not {"@agents", "Agent", "@web", "Skill"} & set(targets)
    for each in suggestions:
        before = user.json("status")["byHost"]["claude"]["sent"]
        subprocess.run(["sh", "-ec", each["command"]], env=user.env, check=True)
        assert before - user.json("status")["byHost"]["claude"]["sent"] == each["tokens"]


def test_since_goes_by_the_time_of_each_call(user):
    old = transcript(user, "old", "Read", seconds=NOW - 10 * 86400)
    transcript(user, "older", "Write", seconds=NOW - 20 * 86400)
    append(old, turn("old", "Edit", 1))
    user.run("scan")
    assert counted(user, "--since", "7d") == (1, {"Edit": 1})


def test_sources_that_overlap_count_once_and_the_others_add_up(user):
    transcript(user, "a", "Read", "Read", "WebFetch", "mcp__forge__get")
    user.run("scan")
    a, unsaved = session_number("a"), session_number("unsaved")
    rows = [
        (MINUTE, "claude", a, "call", "Read", 2),
        (MINUTE, "claude", a, "refusal", "WebFetch", 1),
        (MINUTE, "claude", unsaved, "call", "Read", 1),
        *((MINUTE, "claude", gateway, "request", "", 1) for gateway in (1, 2, 3)),
        (MINUTE, "claude", 1, "call", "forge__get", 1),
        (MINUTE - 9 * 1440, "claude", 4, "call", "forge__get", 10),  # before any transcript
        (MINUTE, "gateway", 5, "call", "forge__get", 100),  # under some other host
    ]
    usage.add(user.state / "usage.sqlite3", [(*row, 0, 0) for row in rows])
    assert counted(user, "--host", "claude") == (3, {"Read": 3, "forge__get": 11})
    assert counted(user) == (4, {"Read": 3, "forge__get": 111})


def test_the_oldest_calls_go_together_with_their_sessions(user, monkeypatch):
    monkeypatch.setattr(past_use, "MAX_CALLS", 2)
    for age, tool in enumerate(["Read", "Read", "Read", "Edit"]):
        transcript(user, str(age), tool, seconds=NOW - age * 3600)
    used = scanning.scan("claude")[0].usage
    assert (used.sessions, used.calls, used.of("Edit").calls) == (3, 3, 0)


def test_statistics_of_version_1_open_whole_and_are_not_counted_twice(user):
    file = user.write(user.state / "usage.sqlite3", b"")
    rows = [
        (MINUTE, "gateway", 1, "call", "forge__get", 2, 0, 0),
        (MINUTE, "gateway", 2, "request", "", 3, 30, 70),
        (MINUTE, "pi", 3, "call", "read", 4, 0, 0),
        (MINUTE, "library", 4, "load", "deploy", 1, 0, 0),
    ]
    with closing(sqlite3.connect(file)) as db, db:
        db.execute(
            "CREATE TABLE counts (minute INTEGER, face TEXT, session INTEGER, kind TEXT, tool TEXT,"
            " events INTEGER, sent INTEGER, avoided INTEGER,"
            " PRIMARY KEY (minute, face, session, kind, tool)) WITHOUT ROWID"
        )
        db.execute("PRAGMA user_version = 1")
        db.executemany("INSERT INTO counts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
    old = usage.read_usage()
    assert (old.sessions, old.calls, old.loads, old.requests, old.avoided) == (4, 6, 1, 3, 70)
    usage.add(file, [])
    with closing(sqlite3.connect(file)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
    assert usage.read_usage() == old

    transcript(user, "a", "mcp__forge__get", "mcp__forge__get")
    user.run("scan")
    assert counted(user) == (3, {"forge__get": 2, "read": 4})


def test_the_profiles_show_what_each_host_would_send(user):
    user.write(".claude/settings.json", "{}")
    user.write(".config/opencode/opencode.json", "{}")
    user.run("connect", "claude")
    for row in user.json("profile"):
        status = user.json("--profile", row["name"], "status")
        assert row["byHost"] == {host: each["sent"] for host, each in status["byHost"].items()}
        assert f"claude ~{row['byHost']['claude']:,}" in user.run("profile").stdout


def test_a_host_that_cannot_defer_gets_off_as_its_suggestion(user):
    user.write(".gemini/settings.json", "{}")
    for session in "abcde":
        header = {"sessionId": session, "startTime": "2026-01-01T00:00:00Z"}
        user.write(f".gemini/tmp/p/chats/session-{session}.jsonl", json.dumps(header) + "\n")
    user.run("connect", "gemini")
    found = user.json("scan", "gemini")
    best = found["suggestions"][0]
    assert best["command"].startswith("toolgate off ")
    subprocess.run(["sh", "-ec", best["command"]], env=user.env, check=True)
    assert user.json("status")["byHost"]["gemini"]["sent"] == found["sent"] - best["tokens"]


@pytest.mark.parametrize("name", ["get-it", "hämta", "get_" + "long_" * 12 + "name"])
def test_a_call_is_counted_for_its_tool_however_the_host_spells_that(user, name):
    user.write(".gemini/settings.json", "{}")
    host, tool = registry.snapshot("gemini"), server_tool("notes", {"name": name})
    with past_use.ledger("gemini") as ledger:
        ledger.add_calls([(1, 1, 1, collecting._word(spelled("toolgate", tool.name)))])
        ledger.finish()
    collecting.name_tools(host, [tool])
    assert past_use.read_past(0, "gemini")["gemini"].calls == {tool.name: 1}
