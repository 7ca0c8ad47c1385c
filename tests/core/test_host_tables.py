"""The invariants of the rules, with each host's real table of built-in tools."""

from contextlib import suppress

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.core.world import LAYERS, TOOLS, accepted, having, policy_of, run, states
from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.merging import merged
from toolgate.core.rules.targets import resolve_target
from toolgate.core.session.session import SessionGate
from toolgate.core.tools.built_in import tools_in_host, tools_named_by_table
from toolgate.core.tools.tool import Tool
from toolgate.hosts import registry

TABLES = {host.name: host.table for host in registry.hosts()}
SHIPPED = merged(
    [*map(Tool, defaults.NAMES), *(t for e in TABLES.values() for t in tools_named_by_table(e))]
)
SERVED = [tool for tool in TOOLS if tool.server]
PROFILES = 'profiles.writing = ["subagent", "@web"]'
COMMON = sorted({row.common for table in TABLES.values() for row in table.values()} - {""})
PATTERNS = [
    "*",
    "@web",
    "@agents",
    "@heavy",
    "@shell",
    "@filesystem",
    "@writes",
    "web*",
    "github__*",
]

every_host = pytest.mark.parametrize("host", TABLES)


def own_tools(host):
    reported = [Tool(name) for name, row in TABLES[host].items() if row.optional]
    return [replace(tool, hosts=(host,)) for tool in tools_in_host(TABLES[host], reported)]


def installed(host):
    """The commands' policy on a machine that has this host."""
    return policy_of(PROFILES, merged([*SHIPPED, *own_tools(host), *SERVED]))


def inside(host, policy):
    """The same rules as the host gets them."""
    return policy_of(tools=[*own_tools(host), *SERVED]).with_config(policy.rules.config)


def targets(host):
    names = [name for name, row in TABLES[host].items() if row.common or not row.optional]
    return st.one_of(*map(st.sampled_from, (names, COMMON, PATTERNS)))


def scripts(host):
    verbs = st.sampled_from(["on", "off", "defer"])
    layers = st.sampled_from(["", "", *LAYERS])
    commands = st.one_of(
        st.builds("{} {} {}".format, verbs, targets(host), layers),
        st.builds("{} {}".format, st.sampled_from(["protect", "unprotect"]), targets(host)),
        st.sampled_from(["profile lean", "profile writing", "reset", "reset --host"]),
    )
    return st.lists(commands, max_size=6)


@every_host
@settings(max_examples=30)
@given(data=st.data())
def test_the_floor_and_the_plumbing_survive_and_only_active_tools_run(host, data):
    policy, _ = accepted(installed(host), [*data.draw(scripts(host)), "off all"])
    policy = inside(host, policy)
    table = TABLES[host]
    fixed = {name for name, row in table.items() if row.plumbing or row.common in defaults.FLOOR}
    assert fixed <= having(policy, "protected")
    assert having(policy, "off") == policy.tools.keys() - having(policy, "protected")
    session = SessionGate(policy, policy.tools.keys())
    assert fixed <= {tool.name for tool in session.active()}
    for name in having(policy, "off"):
        with pytest.raises(ToolgateError):
            session.admit(name)


@every_host
@settings(max_examples=50)
@given(data=st.data(), verb=st.sampled_from(["on", "off", "defer"]), layer=st.booleans())
def test_a_command_moves_only_its_target_and_twice_is_once(host, data, verb, layer):
    policy, _ = accepted(installed(host), data.draw(scripts(host)))
    target = data.draw(targets(host))
    command = f"{verb} {target} {'--host' * layer}"
    with suppress(ToolgateError):
        once = run(policy, command)
        before, after = inside(host, policy), inside(host, once)
        moved = {name for name in before.tools if before.state(name) != after.state(name)}
        assert moved <= set(before.inventory.select(resolve_target(policy, target)))
        assert run(once, command).rules.config == once.rules.config


@every_host
@settings(max_examples=50)
@given(data=st.data())
def test_states_are_the_same_if_the_host_is_installed_afterwards(host, data):
    known, done = accepted(installed(host), data.draw(scripts(host)))
    late, also_done = accepted(policy_of(PROFILES, SHIPPED), done)
    assume(also_done == done)
    assert states(inside(host, late)) == states(inside(host, known))


@every_host
@settings(max_examples=20)
@given(data=st.data())
def test_a_saved_profile_gives_back_the_states_after_a_reset(host, data):
    policy, _ = accepted(installed(host), data.draw(scripts(host)))
    saved = run(policy, "save mine", "reset", "profile mine")
    assert states(inside(host, saved)) == states(inside(host, policy))


@every_host
def test_a_common_name_reaches_its_tools_and_a_deferred_tool_waits_for_a_pin(host):
    table, start = TABLES[host], installed(host)
    for common in set(COMMON) - set(defaults.PROTECTED):
        off = having(inside(host, run(start, f"off {common}")), "off")
        assert off == {name for name, row in table.items() if row.common == common}
    without_rules = inside(host, policy_of("disabled = []\nprotected = []"))
    for name in (name for name, row in table.items() if row.deferred and not row.plumbing):
        assert without_rules.state(name) == "demand"
        assert inside(host, run(start, f"unprotect {name}", f"on {name}")).state(name) == "on"


@every_host
def test_heavy_spares_what_the_hosts_prompt_relies_on(host):
    tools = [replace(tool, tokens=5000) for tool in own_tools(host)]
    spared = {tool.name for tool in tools} - policy_of(tools=tools).inventory.select("@heavy")
    assert spared == {tool.name for tool in tools if tool.common in ("todo", "ask_user", "skill")}
