"""The invariants of the rules, over random sequences of commands, hand edits and loads."""

from contextlib import suppress

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from msgspec.structs import replace

from tests.core.world import LAYERS, TOOLS, accepted, having, policy_of, run, states
from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.layers import Place, Rules, lifting_layers
from toolgate.core.rules.targets import resolve_target
from toolgate.core.session.loader import run_loader
from toolgate.core.session.session import SessionGate

NAMES = [tool.name for tool in TOOLS]
PATTERNS = [
    *("*", "*delete*", "git*", "github__*", "github__delete_*", "*_issue", "mail__send"),
    *("@web", "@writes", "@heavy", "@filesystem", "@knowledge"),
    *("@connector:github", "@connector:mail", "@connector:mail:work"),
]
CATEGORIES = ["web", "agents", "knowledge", "github", "connector:mail", "filesystem"]
TO_WRITING = "--to-profile=writing"
PROFILES = """
[profiles]
writing = ["subagent", "@web"]
review = { pinned = ["@connector:github"], userDisabled = ["@writes"] }
"""

names = st.sampled_from(NAMES)
selectors = names | st.sampled_from(PATTERNS)
entries = st.lists(selectors | selectors.map("!{}".format), max_size=5).map(tuple)
commands = st.one_of(
    st.builds(
        "{} {}{}".format,
        st.sampled_from(["on", "off", "defer"]),
        selectors,
        st.sampled_from(["", "", "", *(f" {option}" for option in LAYERS)]),
    ),
    st.builds("{} {}".format, st.sampled_from(["protect", "unprotect"]), selectors),
    st.sampled_from(["lean", "full", "writing", "review", "--clear"]).map("profile {}".format),
    st.sampled_from(["reset", "save writing"]),
)


def after(commands):
    return accepted(policy_of(PROFILES), commands)[0]


policies = st.lists(commands, max_size=8).map(after)


class RunningGate(RuleBasedStateMachine):
    @initialize(offered=st.sets(names), loader=st.sampled_from(["gate", "catalog"]))
    def start(self, offered, loader):
        self.offered = set(NAMES) - offered
        self.policy = policy_of(f'loader = "{loader}"\nautoLoadCategories = ["web"]' + PROFILES)
        self.session = SessionGate(self.policy, self.offered)

    def follow(self, policy):
        self.policy = policy
        self.session.follow(policy, self.offered)

    def active(self):
        return [tool.name for tool in self.session.active()]

    @rule(command=commands)
    def command(self, command):
        with suppress(ToolgateError):
            self.follow(run(self.policy, command))

    @rule(key=st.sampled_from(["disabled", "user_disabled", "pinned", "protected"]), value=entries)
    def edit_by_hand(self, key, value):
        self.follow(self.policy.with_config(replace(self.policy.rules.config, **{key: value})))

    @rule(
        key=st.sampled_from(["tool_categories", "identities"]),
        value=st.sets(st.sampled_from(CATEGORIES)),
    )
    def narrow_the_scope(self, key, value):
        self.edit_by_hand(key, tuple(sorted(value)))

    @rule(name=names)
    def host_activates(self, name):
        self.offered.add(name)
        self.follow(self.policy)

    @rule(word=selectors | st.sampled_from(CATEGORIES), searching=st.booleans())
    def load(self, word, searching):
        """The loader never lists, finds or grants an off tool, and only adds at the end."""
        if self.policy.rules.loader == "gate":
            call = "gate_tools", {"query": word} if searching else {"activate": [word]}
        elif searching:
            call = "tool_catalog_search", {"query": word}
        else:
            call = "tool_catalog_load", {"category": word}
        before = self.session.active()
        reply = run_loader(self.session, *call)
        assert self.session.active()[: len(before)] == before
        hidden = (having(self.policy, "off") | set(NAMES) - self.offered) - {word}
        texts = [reply.text, self.session.offer.instructions, self.session.loaders()[0].description]
        mentioned = {w.strip("(),.:'") for text in texts for w in text.split()}
        assert not {name for name in hidden & mentioned if "_" in name}
        assert not hidden & {tool.name for tool in reply.tools}

    @rule(name=names)
    def a_grant_does_not_outlast_off(self, name):
        self.session.grant([self.policy.tools[name]])
        with suppress(ToolgateError):
            before = self.policy
            self.follow(run(before, f"off {name}"))
            self.follow(before)
            assert before.state(name) != "demand" or name not in self.active()

    @rule()
    def off_all_skips_the_protected(self):
        policy = run(self.policy, "off all")
        assert having(policy, "protected") == having(self.policy, "protected")
        assert having(policy, "off") == set(NAMES) - having(policy, "protected")

    @invariant()
    def protected_tools_are_active(self):
        listed = self.policy.inventory.decide(self.policy.rules.protected)
        assert listed.keys() & self.offered <= set(self.active())

    @invariant()
    def the_floor_survives(self):
        assert set(defaults.FLOOR) <= having(self.policy, "protected")

    @invariant()
    def nothing_is_stranded_without_a_loader(self):
        active = {tool.name for tool in SessionGate(self.policy, self.offered, "none").active()}
        assert active == self.offered - having(self.policy, "off")

    @invariant()
    def only_active_tools_run(self):
        for name in NAMES:
            try:
                self.session.admit(name)
            except ToolgateError:
                assert name not in self.active()
            else:
                assert name in self.active()
                assert self.policy.state(name) != "off"

    @invariant()
    def the_gate_only_takes_away(self):
        assert set(self.active()) <= self.offered | set(defaults.LOADERS)

    @invariant()
    def applying_twice_changes_nothing(self):
        before = [tool.as_text() for tool in self.session.active()]
        self.follow(self.policy.with_config(self.policy.rules.config))
        assert [tool.as_text() for tool in self.session.active()] == before


TestRunningGate = RunningGate.TestCase
TestRunningGate.settings = settings(max_examples=40, stateful_step_count=20)


@settings(max_examples=300)
@given(policies, st.sampled_from(["on", "off", "defer"]), selectors)
def test_a_command_moves_only_its_target_and_twice_is_once(policy, verb, target):
    with suppress(ToolgateError):
        once = run(policy, f"{verb} {target}")
        selected = policy.inventory.select(resolve_target(policy, target))
        assert {n for n in NAMES if once.state(n) != policy.state(n)} <= set(selected)
        assert run(once, f"{verb} {target}").rules.config == once.rules.config


@settings(max_examples=300)
@given(policies, st.sampled_from(["on", "defer", "protect"]), selectors)
def test_an_off_by_name_outlasts_every_broader_target(policy, verb, target):
    with suppress(ToolgateError):
        policy = run(policy, "off all", "off github__delete_repo")
        policy = run(policy, f"{verb} {target}")
        if target != "github__delete_repo" and (verb, target) != ("on", "*"):
            assert policy.state("github__delete_repo") == "off"


@given(policies, names)
def test_restore_takes_back_an_off(policy, name):
    if policy.state(name) in ("on", "demand"):
        assert states(run(policy, f"off {name}", f"restore {name}")) == states(policy)


@settings(max_examples=200)
@given(policies)
def test_a_saved_profile_gives_back_the_states_after_a_reset(policy):
    # The profile gets its own copy of what is off, which a host or a project can't lift.
    assume(not any(source.table != "profiles" for source in lifting_layers(policy.rules.config)))
    assert states(run(policy, "save mine", "reset", "profile mine")) == states(policy)


# Saving a profile records the known tools' states, so it is a kind of looking up.
@settings(max_examples=500)
@given(st.lists(commands.filter(lambda it: it != "save writing"), max_size=8), st.sets(names))
def test_states_do_not_depend_on_which_tools_were_known(commands, early):
    known, done = accepted(policy_of(PROFILES), commands)
    first = [tool for tool in TOOLS if tool.name in early or tool.name in defaults.NAMES]
    late, also_done = accepted(policy_of(PROFILES, first), done)
    assume(also_done == done)  # a command is refused if none of the known tools would move
    assert states(known.with_config(late.rules.config)) == states(known)


@pytest.mark.parametrize("off", ["*delete*", "@writes", "github__delete_repo"])
@pytest.mark.parametrize("then", [["protect"], ["off all", "on"], ["off all", "defer"]])
@pytest.mark.parametrize("target", ["@connector:github", "github__*", "git*"])
def test_a_broad_command_leaves_a_later_tool_off(off, then, target):
    first = [tool for tool in TOOLS if "delete" not in tool.name]
    late = run(policy_of(tools=first), f"off {off}", *then[:-1], f"{then[-1]} {target}")
    policy = policy_of().with_config(late.rules.config)
    assert policy.state("github__delete_repo") == "off"
    assert policy.state("github__get_issue") != "off"


@settings(max_examples=200)
@given(policies, st.sampled_from(["on", "off", "defer"]), selectors)
def test_a_command_for_a_profile_moves_only_its_target_there(policy, verb, target):
    def in_profile(policy):
        return policy.with_rules(Rules(policy.rules.config, Place("writing")))

    with suppress(ToolgateError):
        before, after = map(in_profile, (policy, run(policy, f"{verb} {target} {TO_WRITING}")))
        moved = {name for name in NAMES if before.state(name) != after.state(name)}
        assert moved <= set(policy.inventory.select(target))
