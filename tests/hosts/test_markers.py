"""Any machine can take toolgate's entries out of a file again, from that file alone."""

import json
from pathlib import Path

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from toolgate.hosts.files.documents import Document
from toolgate.hosts.files.entries import Entry
from toolgate.hosts.files.memos import FileMemo
from toolgate.hosts.files.shared import CommentedToml, RecordedJson

GATEWAY = {"command": "sh", "args": ["a/launch.sh", "toolgate-mcp"], "env_vars": ["A"]}
ENTRIES = [
    Entry(("web_search",), "disabled", tools=("web_search",), rule="@web"),
    Entry(("agents", "enabled"), False, tools=("a", "b"), rule='odd # "by" rule'),
    Entry(("features", "goals"), False, rule="x"),
    Entry(("tools", "ask", "enabled"), False, rule="x"),
    Entry(("mcp_servers", "my.db", "disabled_tools"), "drop", listed=True, rule="x"),
    Entry(("mcp_servers", "my.db", "disabled_tools"), "wipe", listed=True, rule="y"),
    Entry(("mcp_servers", "my.db", "enabled"), False, role="borrowed", rule="A note."),
    Entry(("mcp_servers", "toolgate"), GATEWAY, role="gateway"),
]
changes = st.lists(st.lists(st.sampled_from(ENTRIES), unique_by=id), min_size=1, max_size=3)
server = st.fixed_dictionaries(
    {"command": st.just("x")},
    optional={
        "disabled_tools": st.sampled_from([[], ["own"], ["wipe"]]),
        "enabled": st.just(True),
        "env": st.just({"A": "# toolgate: {}"}),
    },
)
contents = st.fixed_dictionaries(
    {"mcp_servers": st.fixed_dictionaries({"my.db": server})},
    optional={
        "model": st.just("m"),
        "web_search": st.sampled_from(["live", "disabled"]),
        "features": st.sampled_from([{"apps": False}, {"goals": True}]),
    },
)
ODD = [
    b'# First\nmodel = "m"\n[mcp_servers."my.db"] # mine\ncommand = "x"\n',
    b"\xef\xbb\xbfweb_search = 'live' # mine\r\n[mcp_servers.'my.db']\r\ncommand = 'x'",
    b'mcp_servers = { "my.db" = { command = "x", disabled_tools = ["own",] } }  # inline\n',
    b'note = """\nweb_search = "x"  # toolgate: {}\n"""\nmcp_servers."my.db".command = "x"\n\n\n',
    b'[features]\n[mcp_servers]\n"my.db" = {command="x"}\n[[skills.config]]\nname = "a"\n',
    b'[mcp_servers."my.db"]\ncommand = "x"\ndisabled_tools = [\n  "own", # why\n]\n# The end\n',
]


def opened(data, name):
    kind = CommentedToml if name.endswith("toml") else RecordedJson
    return kind(Document(Path(f"/{name}"), data), "mcp_servers")


def through(data, name, steps):
    """Apply each set of entries, and check that the file then says which are toolgate's."""
    own = opened(data, name).content
    for wanted in steps:
        file = opened(data := opened(data, name).bytes_with(wanted), name)
        assert file.own == own and not file.differs_from(wanted)
        assert {(e.keys, e.rule) for e in file.held} <= {(e.keys, e.rule) for e in wanted}
    return data


@given(contents, changes, st.sampled_from([None, 2, "\t"]))
def test_json_gets_every_byte_back(content, steps, indent):
    data = json.dumps(content, indent=indent).encode()
    assert through(data, "a.json", [*steps, []]) == data


@given(contents, changes)
def test_toml_as_programs_write_it_gets_every_byte_back(content, steps):
    data = tomli_w.dumps(content).encode()
    assert through(data, "a.toml", [*steps, []]) == data


@pytest.mark.parametrize("data", ODD)
@given(changes)
def test_any_toml_keeps_its_meaning_and_the_memo_has_its_bytes(data, steps):
    written = through(data, "a.toml", steps)
    assert FileMemo.of(FileMemo().leading_back(written, data).encode()).original(written) == data
    assert through(written, "a.toml", []).count(b" # ") >= data.count(b" # ")


@pytest.mark.parametrize("name", ["a.json", "a.toml"])
def test_a_file_that_toolgate_made_goes_again(name):
    assert opened(opened(None, name).bytes_with(ENTRIES[:4]), name).bytes_with([]) is None


def test_a_value_that_the_user_has_changed_is_theirs():
    edited = opened(b"", "a.toml").bytes_with(ENTRIES[:1]).replace(b'= "disabled"', b'= "cached"')
    assert opened(edited, "a.toml").bytes_with([]) == b'web_search = "cached"\n'
