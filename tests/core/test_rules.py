import pytest

from tests.core.world import PROJECT, TOOLS, having, policy_of, run, states
from tests.user import definition
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.review import unmatched
from toolgate.core.rules.targets import resolve_target
from toolgate.core.tools.definitions import parse_tool
from toolgate.core.tools.naming import distinct, server_tool, shortened

GITHUB = {tool.name for tool in TOOLS if tool.server == "github"}
DELETES = {"github__delete_issue", "github__delete_repo"}
MAIL = {"mail_work__send", "mail_home__send"}


def test_defaults():
    policy = policy_of()
    assert having(policy, "protected") == {"read", "write", "edit", "bash", "grep"}
    assert having(policy, "on") == {"fetch_content", "process", "recall"}
    assert not having(policy, "off")


@pytest.mark.parametrize(
    ("entries", "off"),
    [
        (['" SubAgent "'], {"subagent"}),
        (['"github__delete_*"'], DELETES),
        (['"@connector:github"', '"! github__delete_*"'], GITHUB - DELETES),
        (['"!subagent"', '"sub*"'], {"subagent"}),
        (['"mail__send"'], MAIL),
        (['"@connector:mail:work"'], {"mail_work__send"}),
        (['"@web"'], {"web_search", "fetch_content"}),
        (['"@web-pack"'], {"web_search"}),
        (['"@heavy"'], {"web_search", "recall"}),
        (['"@writes"', '"!git*"'], MAIL | {"entity_search"}),
        (['"files__read"', '"read"'], {"files__read"}),
    ],
)
def test_selectors(entries, off):
    assert having(policy_of(f"userDisabled = [{', '.join(entries)}]"), "off") == off


def test_the_floor_and_the_default_names_mean_the_hosts_own_tools():
    tools = [parse_tool(definition(n), kind="catalog", category="c") for n in ("bash", "find")]
    assert having(policy_of('userDisabled = ["*"]', tools), "off") == {"bash", "find"}


def test_a_shortened_name_still_matches_in_full():
    long = server_tool("server", definition("x" * 80))
    twins = [server_tool("s", definition(name)) for name in ("a.b", "a_b")]
    tools = shortened(distinct([long, *twins]), 50)
    assert len({tool.name for tool in tools}) == 3
    assert len(tools[0].name) == 50
    policy = policy_of(f'userDisabled = ["{long.name}", "s__a.b"]', tools)
    assert having(policy, "off") == {tools[0].name, tools[1].name}


def test_a_tool_has_one_home_and_matches_every_category_that_holds_it():
    policy = policy_of('categories.mine.tools = ["web_search", "github__get_*"]')
    assert policy.tools["web_search"].category == "mine"
    assert policy.tools["github__get_issue"].category == "connector:github"
    assert policy.inventory.select("@mine") == {"web_search", "github__get_issue"}
    assert "web_search" in policy.inventory.select("@web")


def test_the_two_scopes_are_independent():
    assert having(policy_of('toolCategories = { exclude = ["web"] }'), "off") == {
        "web_search",
        "fetch_content",
    }
    only = having(policy_of('toolCategories = ["knowledge"]'), "off")
    assert only == {"subagent", "advisor", "fetch_content", "process", "web_search", "recall"}
    assert having(policy_of('identities = ["GitHub", "mail:work"]'), "off") == {
        "gitlab__create_issue",
        "files__read",
        "mail_home__send",
    }


def test_any_layer_switches_off_and_the_last_one_decides_the_rest():
    text = f"""
    profile = "p"
    userDisabled = ["process"]
    pinned = ["knowledge", "advisor"]
    profiles.p = {{ disabled = ["advisor"], userDisabled = ["!process", "recall"] }}
    projects."~" = {{ pinned = ["process", "github__*"] }}
    projects."{PROJECT}" = {{ disabled = ["github__get_issue"] }}
    """
    policy = policy_of(text, projects=("~", PROJECT))
    assert having(policy, "off") == {"process", "recall"}
    assert policy.state("subagent") == "on"  # the profile replaced `disabled`
    assert policy.state("entity_search") == "on"  # and inherited `pinned`
    assert policy.state("advisor") == "demand"
    assert having(policy, "on") & GITHUB == GITHUB - {"github__get_issue"}


def test_the_profile_in_force():
    text = f'profile = "lean"\nprofiles.p = []\nprojects."{PROJECT}".profile = "full"'
    assert policy_of(text, projects=()).rules.profile == "lean"
    assert policy_of(text).rules.profile == "full"
    assert policy_of(text, profile=" P ").rules.profile == "p"
    unknown = policy_of(text, profile="nope")
    assert having(unknown, "off") == set(unknown.tools) - {"read", "write", "edit", "bash"}
    with pytest.raises(ToolgateError, match="Unknown profile 'nope'"):
        unknown.check()


@pytest.mark.parametrize(
    ("commands", "off"),
    [
        (["off all", "on subagent"], ("*", "!subagent")),
        (["off all", "on subagent", "off subagent", "on @agents"], ("*", "!@agents", "subagent")),
        (["off github"], ("@connector:github",)),
        (["off github", "on github__get_issue", "on github"], ()),
        (["off github__delete_*", "on github"], ("github__delete_*",)),
        (["off github__delete_*", "defer all"], ("github__delete_*",)),
        (["off github__delete_*", "on all"], ()),
        (["off github__delete_*", "reset"], ()),
        (["off github__delete_*", "off github", "on github"], ("github__delete_*",)),
        (["off github", "off github__delete_*", "on github"], ("github__delete_*",)),
        (["off *_repo", "off all", "on github"], ("*", "!@connector:github", "*_repo")),
        (["off @writes", "on github"], ("@writes",)),
        (["off @writes", "on github__delete_repo"], ("@writes", "!github__delete_repo")),
        (["off @web", "on process", "on github__get_issue"], ("@web",)),
        (["off mail_work__send", "on mail__send"], ("mail_work__send",)),
        (["off mail__send", "on mail_work__send"], ("mail__send", "!mail_work__send")),
        (["off new__drop_*", "on @connector:new"], ("new__drop_*",)),
    ],
)
def test_what_lifts_an_off(commands, off):
    assert run(policy_of(), *commands).rules.config.user_disabled == off


def test_a_selector_covers_tools_that_come_later():
    later = [server_tool("github", definition("fork")), server_tool("mail", definition("read"))]
    policy = run(policy_of(), "off github", "on mail").with_tools(later)
    assert (policy.state("github__fork"), policy.state("mail__read")) == ("off", "on")


def test_on_holds_when_the_schema_turns_out_heavy():
    policy = run(policy_of(tools=[]), "on subagent")
    assert (
        policy.with_tools([parse_tool(definition("subagent", heavy=True))]).state("subagent")
        == "on"
    )


def test_selecting_a_profile_ends_what_was_modified_and_keeps_offs():
    start = run(policy_of('profiles.w = ["process"]'), "profile w")
    changed = run(start, "on process", "defer recall", "off advisor")
    assert changed.rules.modified
    assert changed.rules.config.profiles == start.rules.config.profiles
    assert states(run(changed, "profile w")) == states(start) | {"advisor": "off"}


@pytest.mark.parametrize(
    ("text", "command", "message"),
    [
        ("", "off read", "never takes away"),
        ("", "unprotect bash", "never takes away"),
        ("", "defer grep", "toolgate unprotect grep"),
        ('userDisabled = ["@web"]', "on web_* --project", "toolgate on @web --project"),
        ('profile = "p"\nprofiles.p.userDisabled = ["@web"]', "on web_search", "profile p"),
        (f'projects."{PROJECT}".pinned = ["recall"]', "defer recall", "project ~/api"),
        ("identities = []", "on github__get_issue", "identities"),
        ("identities = []", "protect @connector:later", "identities of the top level"),
        ('toolCategories = ["web"]', "protect later_*", "toolCategories of the top level"),
        ('userDisabled = ["@writes"]', "on github__delete_*", "toolgate on @writes"),
        ('userDisabled = ["@writes"]', "protect gitlab", "Name the tools one by one"),
        ('protected = ["@connector:github"]', "off github__delete_*", "unprotect @connector:git"),
        ("", "unprotect ba?h", "never takes away"),
    ],
)
def test_a_refusal_names_what_stands_in_the_way(text, command, message):
    with pytest.raises(ToolgateError, match=message):
        run(policy_of(text), command)


def test_targets():
    policy = policy_of()
    assert resolve_target(policy, " GitHub ") == "@connector:github"
    assert resolve_target(policy, "delete_repo") == "github__delete_repo"
    assert resolve_target(policy, "mcp__github__get_issue") == "github__get_issue"
    assert resolve_target(policy, "read") == "read"
    with pytest.raises(ToolgateError, match="github__create_issue, gitlab__create_issue"):
        resolve_target(policy, "create_issue")
    with pytest.raises(ToolgateError, match="Did you mean subagent"):
        resolve_target(policy, "subagnet")


def test_selectors_that_match_nothing():
    assert unmatched(policy_of('userDisabled = ["github", "adv*"]\npinned = ["web"]')) == ["github"]
