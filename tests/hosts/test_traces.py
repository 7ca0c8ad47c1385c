"""toolgate's entries stand where a person would put them, and leave no trace once they go."""

import json
import shutil

import pytest

from tests.hosts.agents import Claude, Opencode
from tests.hosts.test_markers import opened
from toolgate.hosts.files.entries import Entry

OFF = Entry(("mcp_servers", "notes", "enabled"), False, rule="x")
TOP = Entry(("web_search",), "disabled", rule="x")
TABLE = Entry(("mcp_servers", "new", "url"), "u", rule="x")
NOTES = '[mcp_servers.notes]\ncommand = "x"\n'
WIKI = "# The wiki.\n# It is slow.\n[mcp_servers.wiki]\ncommand = 'y'\n"
FEATURES = "# Trials.\n[features]\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("entry", "above", "added", "below"),
    [
        (OFF, NOTES, "enabled = false\n", f"\n{WIKI}"),
        (OFF, NOTES, "enabled = false\n", WIKI),
        (OFF, NOTES, "enabled = false\n", f"# args = []\n\n# More\n\n{WIKI}"),
        (OFF, NOTES, "enabled = false\n", "\n# The end\n"),
        (OFF, NOTES, "enabled = false\n", "\n# Secrets\n[mcp_servers.notes.env]\nA = 'a'\n"),
        (TOP, "model = 'm'\n", 'web_search = "disabled"\n', f"\n{WIKI}"),
        (TOP, "#:schema a.json\n", 'web_search = "disabled"\n', WIKI),
        (TOP, "# My file\n", 'web_search = "disabled"\n', f"\n{WIKI}"),
        (TABLE, f"{NOTES}# args = []\n", '[mcp_servers.new]\nurl = "u"\n', f"\n{FEATURES}"),
    ],
)
def test_a_comment_stays_with_the_table_below_it(entry, above, added, below, ending):
    data = (above + below).replace("\n", ending).encode()
    written = opened(data, "a.toml").bytes_with([entry])
    lines = [line.partition("  # toolgate")[0] for line in written.decode().splitlines()]
    text = "\n".join(lines) + "\n"
    assert text.startswith(above) and text.endswith(below)
    assert text[len(above) : -len(below)].lstrip("\n") == added
    assert b'"why": "x"' in written
    assert opened(written, "a.toml").bytes_with([]) == data


def test_a_marker_without_tools_is_read_in_both_spellings():
    written = opened(b"", "a.toml").bytes_with([TOP])
    for data in (written, written.replace(b'"x"', b'" by x"')):
        assert [(e.tools, e.rule) for e in opened(data, "a.toml").held] == [((), "x")]


@pytest.mark.parametrize("own", ['["purge-all"]', '[ "a" ]', '["a","b"]', "[]", '[\n    "a"\n  ]'])
@pytest.mark.parametrize(
    ("name", "text"),
    [("a.toml", "off = %s # dangerous\nb = 1\n"), ("a.json", '{\n  "off": %s,\n  "b": 1\n}\n')],
)
def test_a_list_s_layout_comes_back_from_the_file_alone(name, text, own):
    many = [Entry(("off",), f"a_long_name_{n}", listed=True, rule="x") for n in range(12)]
    data = (text % own).encode()
    assert opened(opened(data, name).bytes_with(many), name).bytes_with([]) == data


@pytest.mark.parametrize("name", ["a.toml", "a.json"])
def test_an_entry_that_goes_and_comes_back_leaves_the_same_bytes(name):
    skills = [Entry(("skills", "config"), {"name": n}, listed=True, rule="x") for n in "abc"]
    entries = [*skills, Entry(("agents", "enabled"), False, rule="x")]
    own = (
        b"[skills]\nmine = 1\n"
        if name == "a.toml"
        else b'{\n  "skills": {\n    "mine": 1\n  }\n}\n'
    )
    whole = opened(own, name).bytes_with(entries)
    for gone in entries:
        fewer = opened(whole, name).bytes_with([each for each in entries if each is not gone])
        assert opened(fewer, name).bytes_with(entries).decode() == whole.decode()


def connected(kind, user, servers, **settings):
    agent = kind(user)
    agent.configure({"notes": agent.entry(*servers.command("notes"))}, **settings)
    user.run("connect", agent.name)
    return agent


def test_changes_that_are_taken_back_leave_the_deny_list_as_it_was(user, servers):
    connected(Claude, user, servers)
    user.run("off", "notes__*", "WebFetch", "WebSearch")
    settings = user.home / ".claude/settings.json"
    before = settings.read_text()
    assert "mcp__notes__*" in json.loads(before)["permissions"]["deny"]
    for target in ("notes__destroy", "WebFetch"):
        user.run("on", target, "--host", "claude")
        assert settings.read_text() != before
        user.run("undo")
        assert settings.read_text() == before


def test_a_name_stays_denied_where_its_pattern_would_not_be_written(user, servers):
    connected(Claude, user, servers)
    user.run("off", "notes__*")
    user.run("on", "notes__look", "--host", "claude")
    shutil.rmtree(user.home / ".claude/skills/toolgate")
    user.run("undo")
    settings = json.loads((user.home / ".claude/settings.json").read_text())
    assert "mcp__notes__destroy" in settings["permissions"]["deny"]


@pytest.mark.parametrize("option", ["--host codex", "--project", "--to-profile lean"])
def test_undo_names_the_whole_command(user, option):
    user.run("off", "advisor", *option.split())
    assert f"Undid `off advisor {option}`." in user.run("undo").stdout


def test_a_tool_that_the_host_denies_is_not_said_to_change(user, servers):
    connected(Opencode, user, servers, permission={"notes_destroy": "deny"})
    for command in ("off notes", "on notes --project"):
        told = " ".join(user.run(*command.split()).stdout.split())
        assert "In opencode: notes__change, notes__look;" in told
        assert "No effect in opencode on notes__destroy: a permission" in told
