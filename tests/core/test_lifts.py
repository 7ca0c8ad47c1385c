"""Off by default and on where it is needed: `userEnabled`, over random sequences of commands."""

from contextlib import suppress
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.core.test_invariants import NAMES, PROFILES, policies, selectors
from tests.core.world import LAYERS, PROJECT, TOOLS, accepted, having, policy_of, run, states
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.layers import Place, Rules, lifting_layers, profiles

options = st.sampled_from(list(LAYERS))
verbs = st.sampled_from(["on", "defer"])
targets = selectors.filter("*".__ne__)
plain = st.builds("{} {}".format, st.sampled_from(["off", "off", "on", "defer"]), selectors)
lifts = st.builds("{} {} {}".format, verbs, targets, options)
offs = st.lists(selectors.map("off {}".format), min_size=1, max_size=3)
lifted = st.builds(
    lambda policy, offs, lifts: accepted(policy, offs + lifts)[0],
    policies,
    offs,
    st.lists(lifts, min_size=1, max_size=4),
)


def at(policy, *place, **more):
    return policy.with_rules(Rules(policy.rules.config, Place(*place, **more)))


def where_it_applies(policy, option):
    layer = LAYERS[option]
    is_made = layer.table == "profiles" and layer.name in policy.rules.config.profiles
    return at(policy, layer.name) if is_made else policy


def everywhere(policy):
    config = replace(policy.rules.config, profile=None)
    for place in product([None, *profiles(config)], [(), (PROJECT,)], [None, "here"]):
        yield policy.with_rules(Rules(config, Place(*place)))


@settings(max_examples=400)
@given(
    st.lists(plain, max_size=6),
    st.lists(st.builds("{} {}".format, verbs, targets), min_size=1, max_size=3),
    st.sampled_from(["--project", "--host", "--to-profile=new"]),
)
def test_a_layer_gets_the_states_that_the_top_level_would_have(history, commands, option):
    start = accepted(policy_of(), history)[0]
    at_top, done = accepted(start, commands)
    in_layer = run(start, *(f"{command} {option}" for command in done))
    assert states(where_it_applies(in_layer, option)) == states(at_top)
    assert states(at(in_layer)) == states(start)


@settings(max_examples=150)
@given(
    lifted,
    st.sampled_from([{}, {"identities": ("github",)}, {"tool_categories": ("web",)}]),
    st.sampled_from(NAMES[5:]),
)
def test_a_layer_lifts_only_the_top_levels_list(policy, scope, excluded):
    config = replace(policy.rules.config, **scope)
    tools = [replace(tool, excluded=tool.name == excluded) for tool in TOOLS]
    policy = policy_of(tools=tools)
    without_it = policy.with_config(replace(config, user_disabled=()))
    for one, other in zip(
        everywhere(without_it), everywhere(policy.with_config(config)), strict=True
    ):
        assert having(one, "off") <= having(other, "off")


@settings(max_examples=200)
@given(lifted, selectors)
def test_a_plain_off_holds_in_every_profile_host_and_folder(policy, target):
    with suppress(ToolgateError):
        policy = run(policy, f"off {target}")
        for there in everywhere(policy):
            assert set(map(there.state, there.inventory.select(target))) <= {"off", "protected"}
        assert run(policy, f"off {target}").rules.config == policy.rules.config


@given(policies, offs, verbs, st.sampled_from(["all", "*"]), options)
def test_all_never_lifts(policy, offs, verb, target, option):
    def lifts_of(policy):
        return {at: it.user_enabled for at, it in lifting_layers(policy.rules.config).items()}

    before = accepted(policy, offs)[0]
    assert lifts_of(accepted(before, [f"{verb} {target} {option}"])[0]) == lifts_of(before)


@settings(max_examples=150)
@given(lifted)
def test_what_is_on_somewhere_counts_as_lifted_elsewhere(policy):
    config = policy.rules.config
    here = policy.with_rules(Rules(replace(config, profile=None), Place(host="here")))
    places = [there for there in everywhere(policy) if there.rules.place.host]
    for name in NAMES:
        if here.state(name) != "off":
            assert not here.is_lifted_elsewhere(name)
        elif any(there.state(name) != "off" for there in places):
            assert here.is_lifted_elsewhere(name)


@settings(max_examples=150)
@given(lifted, st.sampled_from(["github", "mail"]))
def test_a_server_that_is_off_unseen_has_only_tools_that_are_off(policy, server):
    unseen = policy_of(tools=[]).with_rules(policy.rules)
    tools = policy.inventory.select(f"@connector:{server}")
    if unseen.is_server_off(server):
        assert set(map(policy.state, tools)) == {"off"}


@settings(max_examples=150)
@given(offs, st.lists(targets, min_size=1, max_size=3), st.lists(plain, max_size=2))
def test_a_saved_profile_keeps_the_lifts_of_the_one_in_force(offs, allowed, later):
    commands = [*offs, *(f"on {each} --to-profile=writing" for each in allowed), *later]
    policy = accepted(policy_of(PROFILES), [*commands, "profile writing"])[0]
    assert states(run(policy, "save mine", "profile mine")) == states(policy)


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        (["off github", "on github --project"], True),
        (["off github", "on github --to-profile=new"], True),
        (["off github"], False),
        (["off github --host"], False),
        (["off github", "on github --project", "off github --host"], False),
        (["off github", "on github --project", "off *delete*"], False),
        (["off github", "on github --project", "off *delete* --project"], False),
    ],
)
def test_lifted_elsewhere(commands, expected):
    policy = at(run(policy_of(), *commands), host="here")
    assert policy.is_lifted_elsewhere("github__delete_repo") == expected


def test_another_hosts_lift_is_not_this_hosts():
    policy = at(run(policy_of(), "off github", "on github --host"), host="other")
    assert not policy.is_lifted_elsewhere("github__get_issue")
    assert policy.is_server_off("github", everywhere=True)


@pytest.mark.parametrize(
    ("rules", "here", "in_settings"),
    [
        ('userDisabled = ["@connector:GitHub"]', True, True),
        ('userDisabled = ["*", "!Agent", "!@connector:mail"]', True, True),
        ('userDisabled = ["git*"]', True, True),
        ('userDisabled = ["!github__x", "github__*"]', True, True),
        ('identities = ["mail:work"]', True, True),
        ('identities = ["github:work"]', False, False),
        ('userDisabled = ["github__*", "!github__not_known_yet"]', False, False),
        ('userDisabled = ["*", "!@writes"]', False, False),
        ('userDisabled = ["@writes", "github__get_issue"]', False, False),
        ('userDisabled = ["*"]\nprotected = ["github__later"]', False, False),
        ('userDisabled = ["*"]\nprofiles.p.userEnabled = ["github__x"]', True, False),
        ('userDisabled = ["*"]\nhosts.here.userEnabled = ["github__x"]', False, False),
        ('hosts.here.userDisabled = ["*"]\nprofiles.p.userEnabled = ["github__x"]', True, True),
    ],
)
@pytest.mark.parametrize("tools", [TOOLS, []])
def test_a_server_is_off_by_spelling(rules, here, in_settings, tools):
    policy = policy_of(rules, tools)
    assert policy.is_server_off("github") == here
    assert policy.is_server_off("github", everywhere=True) == in_settings
