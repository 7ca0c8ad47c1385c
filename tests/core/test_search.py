from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.core.world import policy_of
from toolgate.core.search.index import Index
from toolgate.core.session.loader import run_loader
from toolgate.core.session.session import SessionGate
from toolgate.core.tools.naming import server_tool
from toolgate.core.tools.tool import Tool

SERVERS = {
    "tracker": {
        "get_issue": "Get one issue",
        "get_issues": "Get several issues",
        "get_issue_views": "Get how often an issue was viewed",
        "list_milestones": "Milestones of a project",
        "get_milestone": "A milestone of a project",
        "create_milestone": "A new milestone in a project",
        "update_milestone": "Changes a milestone of a project",
        "delete_milestone": "Takes a milestone out of a project for good",
        "create_pull_request": "Proposes a branch for review",
        "search": "Search everything. Use search to search, then search again.",
    },
    "forge": {"get_issue": "Get one issue", "createHTTPWebhook": ""},
    "home": {"turn_on": "Switch a lamp", "turn_off": "Switch a lamp", "whoami": "The account"},
    "office": {"pdf_to_word": "Convert", "word_to_pdf": "Convert", "screenshot": "The display"},
    "sky": {"outlook": "Tomorrow's weather", "cafes": "Find a café"},
    "world": {
        "one": "查询火车票的余票和价格",
        "two": "推荐一种绿茶",
        "three": "Отправляет письма получателям",
        "four": "画像をダウンロードする",
    },
}
SCHEMA = {"properties": {"rows": {"items": {"properties": {"unit": {"enum": ["kelvin", 3]}}}}}}
TOOLS = [
    Tool("web_search", "Search the web"),
    Tool("measure", "Takes a reading", SCHEMA),
    *(
        server_tool(server, {"name": name, "description": about})
        for server, tools in SERVERS.items()
        for name, about in tools.items()
    ),
]
INDEX = Index(TOOLS)


def names(query, limit=5, **options):
    return [match.tool.name for match in INDEX.search(query, limit, **options)]


def strong(query, **options):
    return [match.tool.name for match in INDEX.search(query, 50, **options) if match.strong]


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("show all milestones", "tracker__list_milestones"),
        ("fetch a milestone", "tracker__get_milestone"),
        ("add a milestone", "tracker__create_milestone"),
        ("edit a milestone", "tracker__update_milestone"),
        ("remove a milestone", "tracker__delete_milestone"),
        ("read an issue in the tracker", "tracker__get_issue"),
        ("read issues in the tracker", "tracker__get_issues"),
        ("read an issue on forge", "forge__get_issue"),
        ("turn off the lamp", "home__turn_off"),
        ("turn on the lamp", "home__turn_on"),
        ("convert word to pdf", "office__word_to_pdf"),
        ("convert pdf to word", "office__pdf_to_word"),
    ],
)
def test_siblings_are_told_apart(query, best):
    assert names(query)[0] == best


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("webhooks", "forge__createHTTPWebhook"),
        ("open a PR", "tracker__create_pull_request"),
        ("take a screen shot", "office__screenshot"),
        ("who am I", "home__whoami"),
        ("screnshot", "office__screenshot"),
        ("will it rain?", "sky__outlook"),
        ("kelvin", "measure"),
        ("CAFÉS nearby", "sky__cafes"),
        ("\uff4b\uff45\uff4c\uff56\uff49\uff4e", "measure"),
        ("帮我看看明天还有没有火车票", "world__one"),
        ("茶", "world__two"),
        ("搜索网页", "web_search"),
        ("train", "world__one"),
        ("отправить письмо", "world__three"),
        ("ダウンロードしたい", "world__four"),
    ],
)
def test_a_tool_is_found_by_other_words_than_its_own(query, best):
    assert names(query)[0] == best


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.name)
def test_an_exact_name_comes_first_and_is_the_only_strong_match(tool):
    for query in (tool.name, f" {tool.name.upper()}\n", f"`{tool.name}`"):
        assert names(query, 1) == strong(query) == [tool.name]


def test_an_unprefixed_name_finds_it_on_every_server():
    both = ["tracker__get_issue", "forge__get_issue"]
    assert names("get_issue", 2) == strong("get_issue") == both
    assert strong("search") == ["tracker__search"]


def test_names_in_a_sentence_come_first():
    query = "use turn_off, then pdf_to_word on the milestone report"
    assert names(query, 2) == ["home__turn_off", "office__pdf_to_word"]


def test_only_the_given_tools_are_found_even_by_name():
    assert names("tracker__get_issue", among={"forge__get_issue"}) == ["forge__get_issue"]
    assert names("web_search", among=set()) == []


def test_a_stray_word_in_common_is_named_but_not_loaded():
    assert strong("search the web") == ["web_search"]
    query = "polish a brass trombone often"
    assert names(query) == ["tracker__get_issue_views"]
    assert strong(query) == []
    assert names("trombone") == []


def test_a_long_query_over_many_tools_keeps_its_telling_word():
    common = " ".join(f"filler{letter}" for letter in "abcdefghijkl")
    tools = [Tool(f"tool_{n}", common) for n in range(600)] + [Tool("rare", "A zeppelin")]
    assert Index(tools).search(f"{common} zeppelin", 1)[0].tool.name == "rare"


@given(st.text(st.characters(), max_size=60), st.integers(0, 30))
@example('" OR * NEAR(a b) -- ) name:x', 5)
@example("\ud800 \x00 issue", 5)
@example("issue " * 100_000 + "字" * 100_000, 5)
@example("", 5)
def test_any_query_gives_distinct_tools_within_the_limit(query, limit):
    found = names(query, limit)
    assert len(set(found)) == len(found) <= limit


@given(st.text(min_size=1, max_size=20).filter(str.strip), st.text(max_size=40))
def test_any_tool_is_found_by_its_name(name, description):
    tool = Tool(name.strip(), description)
    assert Index([*TOOLS, tool]).search(name, 1)[0].tool.name == tool.name


@pytest.mark.parametrize(
    "schema", [{"properties": []}, {"properties": {"a": True}, "items": 3, "description": {}}]
)
def test_an_odd_schema_is_indexed_as_far_as_it_goes(schema):
    assert Index([Tool("odd", "Feeds fish", schema)]).search("fish", 1)
    assert Index([]).search("fish", 1) == []


def test_threads_share_an_index():
    queries = ["remove a milestone", "火车票", "search the web", "screnshot"] * 20
    fresh = Index(TOOLS)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda query: fresh.search(query, 5), queries))
    assert found == [INDEX.search(query, 5) for query in queries]


class Fond:
    """A model that finds one tool close to every query."""

    def __init__(self, name):
        self.name = name

    def closeness(self, query, tools):
        return [0.5 * (tool.name == self.name) for tool in tools]


def test_meaning_adds_to_words_but_passes_neither_a_name_nor_the_filter():
    meaning = Fond("sky__cafes")
    assert names("espresso", meaning=meaning) == ["sky__cafes"]
    assert names("whoami", meaning=meaning) == ["home__whoami", "sky__cafes"]
    assert names("espresso", among={"measure"}, meaning=meaning) == []


def ask(loading, **arguments):
    session = SessionGate(policy_of(tools=TOOLS[2:]), loading=loading)
    return run_loader(session, "gate_tools", arguments)


@pytest.mark.parametrize("loading", ["grant", "describe"])
def test_the_loader_loads_the_good_match_and_names_the_rest(loading):
    reply = ask(loading, query="remove a milestone", limit=50)
    assert [tool.name for tool in reply.tools] == ["tracker__delete_milestone"]
    assert reply.text.count("\n- tracker__") == 4
    assert ("inputSchema" in reply.text) == (loading == "describe")


def test_the_limit_is_a_ceiling_on_what_is_loaded():
    assert len(ask("grant", query="get_issue").tools) == 2
    reply = ask("grant", query="get_issue", limit=1)
    assert len(reply.tools) == 1
    assert "- forge__get_issue" in reply.text


def test_without_a_good_match_the_loader_says_so_and_loads_nothing():
    reply = ask("grant", query="polish a brass trombone often")
    assert reply.text.startswith("Possible matches, to activate by name:")
    assert not reply.tools
    assert "tracker (10)" in ask("grant", query="trombone").text


def test_a_weaker_match_is_shown_with_its_first_sentence():
    first = "Restore the shine of brass and copper parts with a soft cloth and a mild paste."
    tools = [Tool("buff", f"{first} {'More words. ' * 20}", {}, kind="catalog"), *TOOLS]
    session = SessionGate(policy_of(tools=tools))
    reply = run_loader(session, "gate_tools", {"query": "tune a brass trombone before concerts"})
    assert f"- buff: {first}" in reply.text.splitlines()


ENGLISH_TOOLS = [
    Tool("bash", "Run a shell command"),
    Tool("image_gen", "Generate an image from a text prompt"),
    Tool("image_review", "Review an image"),
    Tool("generate_summary", "Summarize the thinking so far"),
    Tool("subagent", "Delegate a task to another agent"),
    Tool("subagent_wait", "Wait for a subagent"),
    *TOOLS[2:],  # with some that are described in Chinese
]


@pytest.mark.parametrize(
    ("chinese", "english", "tool"),
    [
        ("生成图片", "generate image", "image_gen"),
        ("生成圖片", "generate image", "image_gen"),
        ("请帮我生成一张猫的图片", "please generate an image of a cat", "image_gen"),
        ("画图", "draw an image", "image_gen"),
        ("审查图片", "review image", "image_review"),
        ("子代理", "subagent", "subagent"),
        ("子智能體", "subagent", "subagent"),
        ("等待子代理", "wait subagent", "subagent_wait"),
        ("创建拉取请求", "create pull request", "tracker__create_pull_request"),
        ("删除milestone", "delete milestone", "tracker__delete_milestone"),
        ("明天的天气", "tomorrow's weather", "sky__outlook"),
    ],
)
def test_a_query_loads_the_same_tool_in_chinese_as_in_english(chinese, english, tool):
    for query in (chinese, english):
        reply = run_loader(
            SessionGate(policy_of(tools=ENGLISH_TOOLS)), "gate_tools", {"query": query}
        )
        assert [each.name for each in reply.tools] == [tool]


@pytest.mark.parametrize("query", ["发烧", "给我讲个笑话", "図書館に行く"])
def test_half_of_an_unknown_word_loads_nothing(query):
    tools = [*ENGLISH_TOOLS, Tool("send", "Send it")]
    assert not any(match.strong for match in Index(tools).search(query, 5))


def test_the_loaders_suggest_no_tool_that_is_active():
    def reply(name, query):
        return run_loader(session, name, {"query": query}).text

    session = SessionGate(policy_of('pinned = ["*_views"]', ENGLISH_TOOLS))
    assert reply("gate_tools", "polish a brass trombone often").startswith("No tool matches.")
    assert "- tracker__get_milestone" in reply("gate_tools", "remove a milestone")
    reply("gate_tools", "tracker__get_milestone")
    assert "tracker__get_milestone" not in reply("gate_tools", "remove a milestone")
    assert reply("tool_catalog_search", "shell") == "Already available: bash."
