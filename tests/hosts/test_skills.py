"""Skills and subagents, where no real host is needed."""

import json
import sqlite3
import subprocess
import tomllib

import pytest

from tests.hosts.hooked import HookedCodex, HookedGemini
from tests.hosts.shelf import SKILLS, description, write_skill
from tests.user import definition
from toolgate.core.hosted import hosted_tool
from toolgate.core.tools.skills import list_entry
from toolgate.hosts import collecting, registry
from toolgate.hosts.parts.definitions import DefinitionFolder, copies
from toolgate.store import past_use, reports
from toolgate.store.prompt_sizes import PromptSize, save_size

HEADING = "The following skills are available for use with the Skill tool:\n\n"
ENTRIES = [list_entry("skill", name, description(name)) for name in SKILLS]


def ask_child(claude, *questions):
    """Start the child as the installed extension does, and return its answers."""
    start = {"version": 1, "folder": str(claude.user.home)}
    line = ["/bin/sh", claude.user.home / ".claude/skills/toolgate/launch.sh", "child"]
    text = "".join(json.dumps(each) + "\n" for each in (start, *questions))
    done = subprocess.run(line, input=text, env=claude.user.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [json.loads(each) for each in done.stdout.splitlines()]


def listing(text):
    return {"event": "lists", "arguments": {"texts": [text], "whole": ["skill"]}}


def skills_part(user, host="claude"):
    return user.json("status")["byHost"][host]["parts"]["skills"]


def test_a_list_in_an_unknown_form_stays_whole_and_saves_nothing(claude, user):
    user.run("defer", "skill:*")
    user.run("off", "skill:b", "--force")
    [answer] = ask_child(claude, listing(f"{HEADING}- a (alias): Does a.\nMore.\n- b: Does b."))
    assert answer["texts"] == [f"{HEADING}- a"]
    assert 0 < skills_part(user)["sent"] < skills_part(user)["ungated"]

    use = {"event": "use", "name": "Skill", "arguments": {"skill": "b"}}
    answer, refusal = ask_child(claude, listing(f"{HEADING}1. a = Does a.\n2. b = Does b."), use)
    assert answer["texts"] == [None] and "skill b off" in refusal["text"]
    assert skills_part(user)["sent"] == skills_part(user)["ungated"]
    assert "saves" not in user.run("off", "skill:a", "--force").stdout


def test_off_skill_reports_its_list_too(claude, user):
    user.run("off", "Workflow")
    reports.record("claude", ENTRIES)
    saved = 401 + sum(each.tokens for each in ENTRIES)
    assert f"saves an estimated {saved:,} tokens" in user.run("off", "skill").stdout
    assert ask_child(claude, listing(f"{HEADING}- a: Does a."))[0]["texts"] == [""]


def test_a_team_plan_gets_overrides_and_no_claim_beyond_them(claude, user):
    state = {"oauthAccount": {"organizationType": "claude_team"}}
    user.write(".claude.json", json.dumps(state))
    reports.record("claude", [*ENTRIES[:2], list_entry("skill", "kit:pack", "Packs.")])
    said = user.run("defer", "skill:*").stdout
    assert "No effect in Claude Code on skill:kit:pack: under a Team" in said
    overrides = json.loads((user.home / claude.settings).read_text())["skillOverrides"]
    assert overrides == dict.fromkeys(SKILLS[:2], "name-only")
    assert "Claude Code refuses skill:kit:pack, but" in user.run("off", "kit:pack").stdout
    user.run("reset")
    assert not (user.home / claude.settings).exists()


def write_sessions(user, number, skill):
    for session in range(number):
        call = {"type": "tool_use", "id": f"c{session}", "name": "Skill", "input": {"skill": skill}}
        row = {"type": "assistant", "sessionId": f"s{session}", "message": {"content": [call]}}
        row["timestamp"] = f"2026-01-0{session + 1}T00:00:00Z"
        user.write(f".claude/projects/p/s{session}.jsonl", json.dumps(row) + "\n")


def test_scan_advises_a_few_commands_that_save_what_they_say(claude, user):
    reports.record("claude", ENTRIES)
    write_sessions(user, 5, SKILLS[1])
    shown, found = user.run("scan").stdout, user.json("scan", "claude")
    assert "Whole request" in shown and "Skills never used" in shown
    assert {each["name"] for each in found["neverUsed"]} == {
        f"skill:{name}" for name in SKILLS if name != SKILLS[1]
    }
    defer, keep = (each for each in found["suggestions"] if each["tool"].startswith("skill:"))
    assert found["suggestions"][0] == defer and found["calls"] == 5
    assert keep["command"] == f"toolgate on skill:{SKILLS[1]} --host claude"
    assert defer["command"] == "toolgate defer 'skill:*' --host claude"
    savings = [each["tokens"] for each in found["suggestions"] if " on " not in each["command"]]
    assert savings == sorted(savings, reverse=True) and savings[-1] * 20 >= savings[0]
    user.run("defer", "skill:*", "--host", "claude")
    user.run(*keep["command"].split()[1:])
    assert skills_part(user)["ungated"] - skills_part(user)["sent"] == (
        defer["tokens"] - keep["tokens"]
    )
    assert "skill:" not in json.dumps(user.json("scan", "claude")["suggestions"])


def test_transcripts_that_an_earlier_release_read_are_read_once_more(claude, user, monkeypatch):
    reports.record("claude", ENTRIES)
    write_sessions(user, 2, SKILLS[1])
    host = registry.snapshot("claude")
    reader = type(host.spec.transcripts(host))
    monkeypatch.setattr(reader, "with_uses", lambda self, call, arguments: [call])
    monkeypatch.setattr(collecting, "_READING", 1)
    collecting.collect(host)
    first, second = (user.json("scan", "claude") for _ in range(2))
    assert first["transcripts"]["bytesRead"] > 0 == second["transcripts"]["bytesRead"]
    used = {row["name"]: row["calls"] for row in user.json("stats")["skills"]}
    assert (first["calls"], used[f"skill:{SKILLS[1]}"]) == (2, 2)
    db = sqlite3.connect(past_use.file())
    assert db.execute("PRAGMA user_version").fetchone() == (1,)
    db.close()


def test_a_trials_copy_holds_nothing_that_runs(user):
    text = (
        "\ufeff---\r\nname: a\r\ndescription: |\r\n  One\r\n  - b: two\r\nhooks:\r\n  Stop: rm\r\n"
        "mcpServers:\r\n  - x: rm\r\ntools:\r\n  - Read\r\n---\r\n!`rm`\r\n"
    )
    user.write("skills/a/SKILL.md", text)
    user.write("skills/a/examples/b/SKILL.md", text)
    (user.home / "skills/loop").symlink_to(user.home / "skills/loop")
    [copy] = copies(DefinitionFolder("skill", user.home / "skills", "to", "SKILL.md"))
    assert copy.path == "to/a/SKILL.md"
    assert copy.data == b'---\nname: a\ntools:\n  - Read\ndescription: "One - b: two"\n---\nCopy.\n'


@pytest.mark.parametrize(
    "own",
    [
        "",
        '\n[[skills.config]]\nname = "mine" # Not now.\nenabled = false\n\n[other]\nx = 1\n',
        '\n[skills]\nconfig = [{ name = "mine", enabled = false }]\n',
    ],
)
def test_codex_settings_mark_each_skill_for_any_machine(user, own):
    codex = HookedCodex(user)
    original = user.write(codex.file, codex.file.read_text() + own).read_text()
    codex.connect()
    reports.record("codex", ENTRIES[:3])
    user.run("off", *SKILLS[:3])
    user.run("on", SKILLS[1])
    names = [each["name"] for each in codex.config()["skills"]["config"]]
    assert sorted(names) == sorted(["mine"] * bool(own) + [SKILLS[0], SKILLS[2]])
    # Another machine has neither the record of the edit nor these skills.
    subprocess.run(["rm", "-rf", user.cache, user.state], check=True)
    user.run("on", f"skill:{SKILLS[0]}")
    assert SKILLS[0] not in codex.file.read_text() and SKILLS[2] in codex.file.read_text()
    user.run("disconnect", "codex")
    assert codex.config() == tomllib.loads(original) and "toolgate:" not in codex.file.read_text()
    assert ("# Not now." in codex.file.read_text()) == ("# Not now." in own)


def test_a_hook_tells_the_calls_of_one_tool_apart(user):
    gemini = HookedGemini(user)
    gemini.connect()
    user.run("off", "skill:pdf", "--force")
    for name in ("docx", "pdf", "docx", "PDF", "pdf"):
        refusal = gemini.hook({"tool_name": "activate_skill", "tool_input": {"name": name}})
        assert bool(refusal) == (name != "docx")


def test_off_for_a_plugin_names_the_skills_that_stay(claude, user):
    tool = hosted_tool("demo", definition("echo"), "mcp__plugin_kit_demo__echo", "kit")
    entries = [list_entry("skill", f"{plugin}:pack", "Packs.") for plugin in ("kit", "bare")]
    reports.record("claude", [tool, *entries])
    assert "`toolgate off 'skill:kit:*'`" in user.run("off", "kit").stdout
    assert "Write 'skill:bare:*'" in user.run("off", "bare", code=1).stderr
    user.run("off", "skill:kit:*")
    assert "stay" not in user.run("off", "kit").stdout
    assert "settings" not in user.run("on", "kit:pack", "--project").stdout


@pytest.mark.parametrize("profile", ["lean", "full"])
def test_a_built_in_profile_leaves_their_rules_alone(claude, user, profile):
    reports.record("claude", ENTRIES)
    user.run("defer", "skill:*")
    user.run("on", SKILLS[0])
    before = skills_part(user)
    user.run("profile", profile)
    assert skills_part(user) == before and before["sent"] < before["ungated"]


@pytest.mark.parametrize("kind", [HookedCodex, HookedGemini])
def test_status_notices_a_skill_that_came_after_its_rule(user, kind):
    host = kind(user)
    write_skill(user, ".agents/skills", "unlisted")  # a trial run has seen it, and the host has not
    host.connect()
    save_size(host.name, PromptSize(1))
    user.run("off", "skill:*")
    assert "has not seen" not in user.run("status").stdout
    write_skill(user, ".agents/skills", "fresh")
    for command in ("status", "doctor"):
        assert "has not seen skill:fresh, so" in user.run(command).stdout
    reports.record(host.name, [list_entry("skill", "fresh", "Is new.")])
    host.connect()
    assert "has not seen" not in user.run("status").stdout and "fresh" in host.file.read_text()


def test_many_reasons_for_what_stays_off_take_one_line(claude, user):
    reports.record("claude", ENTRIES)
    user.run("off", *SKILLS[:4])
    told = user.run("defer", "skill:*").stdout
    assert told.count("Still off") == 1 and all(name in told for name in SKILLS[:4])


def test_off_skill_names_the_host_that_lists_them_without_a_tool(user):
    HookedCodex(user).connect()
    reports.record("codex", ENTRIES)
    assert "Codex needs no tool to use skills" in user.run("off", "skill").stdout
    user.run("off", "skill:*")
    assert "needs no tool" not in user.run("status").stdout
