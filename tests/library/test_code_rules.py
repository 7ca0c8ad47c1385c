"""How rules in code differ from those in the user's file."""

import warnings

import pytest

from tests.user import definition
from toolgate import Catalog, Gate

OWN = ["bash", "read", "grep", "memory"]


def open_session(**rules):
    return Gate(tools=map(definition, OWN), handler=lambda *call: "Ran.", **rules).session()


def names(session):
    return [tool["name"] for tool in session.tools("mcp") if tool["name"] != "gate_tools"]


@pytest.mark.parametrize(
    ("rules", "gone"),
    [
        *(({"user_disabled": [name]}, [name]) for name in OWN),
        ({"user_disabled": [" BA* "]}, ["bash"]),
        ({"user_disabled": ["@filesystem", "!read"]}, ["grep"]),
        ({"user_disabled": ["bash", "*"]}, ["bash"]),
        ({"user_disabled": ["*"]}, []),
        ({"profiles": {"safe": {"user_disabled": ["bash"]}}, "profile": "safe"}, ["bash"]),
        ({"user_disabled": ["bash", "grep"], "protected": ["grep"]}, ["bash"]),
        ({"disabled": ["bash", "grep"], "pinned": ["grep"]}, ["bash"]),
        (
            {
                "user_disabled": ["bash", "grep"],
                "profiles": {"work": {"user_enabled": ["bash"]}},
                "profile": "work",
            },
            ["grep"],
        ),
        ({"profile": "lean"}, []),
    ],
)
def test_all_but_a_bare_star_outranks_the_floor_and_the_default_protections(rules, gone):
    session = open_session(**rules)
    assert names(session) == [name for name in OWN if name not in gone]
    assert [name for name in OWN if session.call(name).is_error] == gone


def test_the_users_file_still_keeps_the_floor(user):
    user.write(user.config, 'userDisabled = ["bash"]')
    with Gate.from_config(tools=[definition("bash")]) as gate:
        assert names(gate.session()) == ["bash"]


@pytest.mark.parametrize(
    "rules",
    [
        {"user_disabled": ["bsah"]},
        {"user_disabled": ["*", "!bsah"]},
        {"disabled": ["bsah_*"]},
        {"pinned": ["bsah"]},
        {"protected": ["@bsah"]},
        {"identities": ["bsah"]},
        {"tool_categories": {"exclude": ["bsah"]}},
    ],
)
def test_a_rule_that_matches_nothing_gets_one_warning(rules):
    session = open_session(**rules)
    with pytest.warns(UserWarning, match=f"bsah.* in {next(iter(rules))}") as caught:
        session.tools()
        session.tools()
    assert [each.filename for each in caught] == [__file__]


def test_tools_may_be_registered_up_to_the_first_request():
    catalog = Catalog()
    with warnings.catch_warnings(action="error"):
        session = Gate(catalog, pinned=["web"], user_disabled=["post", "@heavy"]).session()
        catalog.register_tools("web", [definition("crawl"), definition("post")])
        assert names(session) == ["crawl"]
