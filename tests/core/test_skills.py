"""Skills and subagents: further entries of the rules, which only their own selectors reach."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core.test_invariants import NAMES, PROFILES, commands
from tests.core.world import LAYERS, TOOLS, accepted, policy_of, run, states
from toolgate.core.cost import Effect, budget, list_budget, name_tokens
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.review import state_counts
from toolgate.core.rules.targets import resolve_target
from toolgate.core.session.loader import run_loader
from toolgate.core.session.session import SessionGate
from toolgate.core.tools.skills import list_entry

LONG = "Work with documents of many kinds. " * 40  # heavy, if it were a tool
LISTED = [
    *(list_entry("skill", name, LONG) for name in ("pdf", "delete_old", "review", "advisor")),
    list_entry("skill", "office:xlsx", LONG),
    *(list_entry("agent", name, LONG) for name in ("Explore", "review")),
]
ALL = [*TOOLS, *LISTED]
own_commands = st.builds(
    "{} {}{}".format,
    st.sampled_from(["on", "off", "defer"]),
    st.sampled_from([*(each.name for each in LISTED), "skill:*", "agent:*", "skill:office:*"]),
    st.sampled_from(["", "", *(f" {option}" for option in LAYERS)]),
)


def listed_states(policy):
    return {each.name: policy.state(each.name) for each in LISTED}


@settings(max_examples=150)
@given(st.lists(commands, max_size=8))
def test_nothing_changes_for_someone_who_writes_no_rule_about_them(commands):
    with_them, done = accepted(policy_of(PROFILES, ALL), commands)
    without, also_done = accepted(policy_of(PROFILES), commands)
    assert (done, with_them.rules.config) == (also_done, without.rules.config)
    assert set(listed_states(with_them).values()) == {"on"}
    assert (budget(with_them), state_counts(with_them)) == (budget(without), state_counts(without))


@settings(max_examples=150)
@given(
    st.lists(commands | own_commands, max_size=6),
    own_commands,
    st.builds(
        "{} {}".format,
        st.sampled_from(["on", "off", "defer"]),
        st.sampled_from(["all", "*delete*", "@heavy", "s*", "advisor"]),
    ),
)
def test_commands_for_tools_and_for_them_leave_each_other_alone(history, own, for_tools):
    policy = accepted(policy_of(PROFILES, ALL), history)[0]
    after = accepted(policy, [own])[0]
    assert [after.state(name) for name in NAMES] == [policy.state(name) for name in NAMES]
    assert listed_states(accepted(after, [for_tools])[0]) == listed_states(after)


@given(st.lists(commands | own_commands, max_size=8))
def test_the_state_is_the_same_whether_or_not_they_are_known(commands):
    known = accepted(policy_of(PROFILES, ALL), commands)[0]
    unaware = policy_of(tools=[]).with_rules(known.rules)
    assert unaware.states_of(LISTED) == list(listed_states(known).values())


def test_categories_and_scopes_do_not_reach_them():
    rules = """
    toolCategories = []
    userDisabled = ["@mine", "@*", "*:*", "skill*", "skill"]
    categories.mine.tools = ["skill:pdf"]
    """
    assert set(listed_states(policy_of(rules, ALL)).values()) == {"on"}


def test_a_project_lifts_one_and_reset_clears_their_rules():
    start = policy_of(tools=ALL)
    policy = run(start, "off skill:*", "defer agent:*", "on pdf --project", "on all")
    asked = [
        list_entry("skill", "PDF"),
        list_entry("skill", "later"),
        list_entry("agent", "Explore"),
    ]
    assert policy.states_of(asked) == ["on", "off", "demand"]
    assert states(run(policy, "reset")) == states(start)


@pytest.mark.parametrize(
    ("word", "selector"),
    [
        ("pdf", "skill:pdf"),
        ("explore", "agent:Explore"),
        ("xlsx", "skill:office:xlsx"),
        ("office:xlsx", "skill:office:xlsx"),
        ("advisor", "advisor"),
        ("Skill:Advisor", "skill:advisor"),
    ],
)
def test_a_target_may_leave_out_the_prefix_where_nothing_else_has_the_name(word, selector):
    assert resolve_target(policy_of(tools=ALL), word) == selector


def test_a_name_that_a_skill_and_a_subagent_share_is_ambiguous():
    with pytest.raises(ToolgateError, match="Say which: agent:review, skill:review"):
        resolve_target(policy_of(tools=ALL), "review")


def test_the_loader_never_offers_them():
    session = SessionGate(run(policy_of(tools=ALL), "defer skill:* agent:*"))
    asked = {"query": "*"}, {"query": "documents of many kinds"}, {"activate": ["skill:*", "pdf"]}
    for arguments in asked:
        reply = run_loader(session, "gate_tools", arguments)
        assert not reply.tools
        assert "skill:pdf" not in reply.text
    assert all(tool.is_tool for tool in session.active())
    assert "skill" not in session.loaders()[0].description


def test_on_demand_only_the_name_costs():
    policy = run(policy_of(tools=ALL), "defer Explore", "off agent:review")
    everything = sum(each.tokens for each in LISTED if each.kind == "agent")
    tokens = list_budget(policy, "agent")
    assert (tokens.sent, tokens.everything) == (name_tokens("Explore"), everything)
    assert list_budget(policy, "agent", lambda _: Effect.REFUSES).saved == 0
