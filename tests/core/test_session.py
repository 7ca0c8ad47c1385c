import pytest

from tests.core.world import policy_of, run
from tests.user import definition
from toolgate.core.errors import ToolgateError
from toolgate.core.session.loader import run_loader
from toolgate.core.session.session import SessionGate
from toolgate.core.tools.naming import server_tool


def active(session):
    return [tool.name for tool in session.active()]


def load(session, category):
    return run_loader(session, "tool_catalog_load", {"category": category})


def unload(session, category):
    return run_loader(session, "tool_catalog_unload", {"category": category})


def catalog_session(text=""):
    return SessionGate(policy_of('loader = "catalog"\n' + text))


def test_the_loader_grants_names_and_categories_and_its_description_holds_still():
    session = SessionGate(policy_of())
    before = session.loaders()[0].as_text()
    reply = run_loader(session, "gate_tools", {"activate": ["advisor", "gitlab", "get_issue"]})
    assert not reply.is_error
    assert set(active(session)[-3:]) == {"advisor", "gitlab__create_issue", "github__get_issue"}
    assert session.loaders()[0].as_text() == before


def test_a_star_lists_without_loading():
    session = SessionGate(policy_of())
    before = active(session)
    assert "github__delete_repo" in run_loader(session, "gate_tools", {"query": "*"}).text
    assert active(session) == before


def test_the_index_gives_counts_past_twenty_tools():
    many = [server_tool("big", definition(f"tool_{n}")) for n in range(21)]
    assert "big (21)" in SessionGate(policy_of(tools=many)).loaders()[0].description
    assert "big__tool_19" in SessionGate(policy_of(tools=many[:20])).loaders()[0].description


@pytest.mark.parametrize(
    "arguments", [{"limit": 0}, {"limit": 51}, {"arguments": {"query": "x"}}, "x", {"query": 3}]
)
def test_bad_arguments_come_back_as_advice(arguments):
    reply = run_loader(SessionGate(policy_of()), "gate_tools", arguments)
    assert reply.is_error
    assert "query, activate, limit" in reply.text


def test_an_off_tool_looks_to_the_loader_like_one_that_does_not_exist():
    off = SessionGate(run(policy_of(), "off advisor"))
    tools = [tool for tool in off.policy.tools.values() if tool.name != "advisor"]
    absent = SessionGate(policy_of(tools=tools))
    for arguments in ({"activate": ["advisor"]}, {"query": "advisor"}):
        assert run_loader(off, "gate_tools", arguments) == run_loader(
            absent, "gate_tools", arguments
        )


def test_loading_a_category_leaves_out_what_is_off():
    session = catalog_session('userDisabled = ["github__delete_*"]')
    assert "- connector:github (2 tools)" in session.offer.instructions
    assert len(load(session, "github").tools) == 2
    again = load(session, "connector:github")
    assert (again.is_error, again.tools) == (False, ())


def test_the_limit_counts_loaded_categories_but_not_pinned_ones():
    session = catalog_session(
        'maxLoadedCategories = 2\npinned = ["knowledge"]\nautoLoadCategories = ["web"]'
    )
    assert {"entity_search", "web_search"} <= set(active(session))
    assert "- knowledge (1 tool) [PINNED]" in session.offer.instructions
    assert not load(session, "knowledge").is_error
    assert not load(session, "github").is_error
    assert "tool_catalog_unload" in load(session, "gitlab").text
    assert "is pinned" in unload(session, "knowledge").text
    assert not unload(session, "web").is_error
    assert "web_search" not in active(session)
    assert not load(session, "gitlab").is_error


def test_an_account_loads_by_itself():
    session = catalog_session()
    assert [tool.name for tool in load(session, "mail:work").tools] == ["mail_work__send"]


@pytest.mark.parametrize("name", ["late", "connector:late", "@connector:late"])
def test_an_auto_loaded_server_may_arrive_after_the_start(name):
    session = catalog_session(f'autoLoadCategories = ["{name}"]')
    session.follow(session.policy.with_tools([server_tool("late", definition("go"))]))
    assert active(session)[-1] == "late__go"


def test_compaction_unloads_the_least_recently_used_first():
    session = catalog_session('pinned = ["knowledge"]')
    for category in ("github", "gitlab", "files"):
        load(session, category)
    session.admit("github__get_issue")
    assert session.compact(1) == ["connector:gitlab"]
    assert session.compact(10**6) == ["connector:files", "connector:github"]
    assert "entity_search" in active(session)


def test_refusals_say_what_to_do():
    session = SessionGate(run(policy_of(), "off advisor"))
    for name, advice in (
        ("subagent", "gate_tools"),
        ("advisor", "switched off"),
        ("proces", "Did you mean process"),
    ):
        with pytest.raises(ToolgateError, match=advice):
            session.admit(name)
