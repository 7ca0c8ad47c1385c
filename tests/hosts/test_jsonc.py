import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolgate.core.errors import ToolgateError
from toolgate.hosts.files.jsonc import edit_jsonc, parse_jsonc

PATH = Path("/settings.json")

words = st.sampled_from(["a", "b", "http://x", "/* y */", 'q"', "é,}", "\\"])
entries = st.dictionaries(words, words | st.lists(words, max_size=2), max_size=2)
tables = st.dictionaries(words, entries, max_size=3)
gaps = st.sampled_from(["", " ", "\n  ", "\r\n", ' // note, "}\n', "/* note\n, */"])


def spell(value, gap, comma):
    if not isinstance(value, dict):
        return json.dumps(value)
    members = [
        f"{gap()}{json.dumps(key)}{gap()}:{gap()}{spell(each, gap, comma)}{gap()}"
        for key, each in value.items()
    ]
    return "{" + ",".join(members) + ("," if members and comma() else "") + gap() + "}"


@settings(max_examples=300)
@given(st.none() | tables, st.none() | tables, st.booleans(), st.data())
def test_an_edit_gives_the_new_table_and_keeps_every_comment(old, new, last, data):
    def document(table):
        return {"x": 1} | ({} if table is None else {"mcp": table}) | ({} if last else {"z": {}})

    text = spell(document(old), lambda: data.draw(gaps), lambda: data.draw(st.booleans()))
    edited = edit_jsonc(text.encode(), document(old), document(new))
    assert parse_jsonc(edited, PATH) == document(new)
    assert len(re.findall(b"note", edited)) == text.count("note")
    assert old != new or edited == text.encode()


@given(tables, tables)
def test_plain_json_stays_plain(old, new):
    edited = edit_jsonc(json.dumps({"mcp": old}, indent=2).encode(), {"mcp": old}, {"mcp": new})
    assert json.loads(edited) == {"mcp": new}


def test_new_lines_follow_the_layout_of_the_file():
    before = b'\xef\xbb\xbf{\r\n\t"mcp": {\r\n\t\t"a": {},\r\n\t\t"b": {} // why\r\n\t}\r\n}'
    assert edit_jsonc(before, parse_jsonc(before, PATH), {"mcp": {"b": {}, "c": {"d": 1}}}) == (
        b'\xef\xbb\xbf{\r\n\t"mcp": {\r\n\t\t"b": {}, // why\r\n'
        b'\t\t"c": {\r\n\t\t\t"d": 1\r\n\t\t}\r\n\t}\r\n}'
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'// one\n{\n"a" 1}', "line 3"),
        (b"[" * 100_000, "nested too deeply"),
        (b"/*" * 200_000 + b"x", "not valid JSON"),
        (b'"' + b'\\"' * 200_000, "not valid JSON"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
    ids=["line", "deep", "open comments", "open string", "utf-16"],
)
def test_bad_input_names_its_cause(data, cause):
    with pytest.raises(ToolgateError, match=cause):
        parse_jsonc(data, PATH)
