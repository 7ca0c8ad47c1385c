"""What `Session.tools` gives is what each provider takes."""

import re

import pytest
from anthropic.types import ToolParam
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from openai.types.chat import ChatCompletionFunctionTool
from openai.types.responses import FunctionTool
from pydantic import TypeAdapter

from tests.library.awkward import DEFINITIONS, NAMES, SCHEMAS
from tests.user import definition
from toolgate import Catalog, Gate, ToolgateError

PROVIDERS = ["openai", "openai-responses", "anthropic", "gemini"]
SCHEMA_KEYS = ("parameters", "input_schema", "parameters_json_schema", "inputSchema")


def flat(session, format):
    return [tool.get("function", tool) for tool in session.tools(format)]


def names(session, format="openai"):
    return [tool["name"] for tool in flat(session, format)]


def schemas(session, format):
    tools = flat(session, format)
    return {tool["name"]: tool[key] for tool in tools for key in SCHEMA_KEYS if key in tool}


def echoing(*tools, **settings):
    return Gate(tools=tools, handler=lambda *call: call, **settings).session()


def test_the_providers_sdks_take_every_definition_whole():
    session = echoing(*DEFINITIONS)
    for format, kind in (
        ("openai", ChatCompletionFunctionTool),
        ("openai-responses", FunctionTool),
    ):
        for tool in session.tools(format):
            assert kind.model_validate(tool, extra="forbid").to_dict() == tool
    for tool in session.tools("anthropic"):
        assert TypeAdapter(ToolParam).validate_python(tool) == tool
    with pytest.raises(ToolgateError, match="Did you mean gemini"):
        Gate().session().tools("gemeni")


def test_one_name_serves_every_format_and_reaches_its_tool():
    session = echoing(*map(definition, NAMES))
    sent = names(session)[:-1]
    assert all(names(session, format)[:-1] == sent for format in [*PROVIDERS, "mcp"])
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name) for name in sent)
    assert [session.call(name).value[0] for name in sent] == NAMES
    assert [session.call(name).value[0] for name in NAMES] == NAMES
    assert sent[1] == "admin_tools_list"


def test_rules_loaders_and_saved_states_know_a_tool_by_the_name_it_was_given():
    catalog = Catalog()
    catalog.register_tools("code", map(definition, NAMES), lambda *call: call)
    off = echoing(definition("admin.tools.list"))
    gate = Gate(catalog, user_disabled=["admin.*"])
    for name in (names(off)[0], "admin.tools.list"):
        assert "switched off" in gate.session().call(name).text

    session = gate.session()
    reply = session.call("gate_tools", {"activate": ["1password__get"]})
    assert reply.text == f"Loaded: {names(session)[1]}."
    old = {"version": 1, "tools": [["1password__get", "code"]], "categories": [], "recent": []}
    assert names(gate.session(old)) == names(session)


def test_a_servers_tool_gets_an_accepted_name_too(user, servers):
    servers.add("1password")
    with Gate.from_config(profile="full") as gate:
        session = gate.session()
        [look] = [name for name in names(session) if name.startswith("_1password__look")]
        assert '"look"' in session.call(look).text
        user.run("off", "1password__look")
        assert "switched off" in session.call(look).text


def check_rules(schema):
    Draft202012Validator.check_schema(schema)
    assert schema["type"] == "object"
    assert not schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not", "$ref"}
    assert all(re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII) for name in schema["properties"])


@pytest.mark.parametrize("format", PROVIDERS)
@pytest.mark.parametrize("name", SCHEMAS)
def test_a_schema_meets_the_rules_and_keeps_its_meaning(format, name):
    schema = schemas(echoing(*DEFINITIONS), format)[name]
    check_rules(schema)
    _, right, wrong = SCHEMAS[name]
    assert right is None or Draft202012Validator(schema).is_valid(right)
    assert not Draft202012Validator(schema).is_valid(wrong)


def test_what_a_merged_schema_cannot_demand_it_says():
    sent = schemas(echoing(*DEFINITIONS), "openai")
    assert sent["either"]["required"] == ["kind"]
    assert "(kind, id) or (kind, url)" in sent["either"]["description"]
    assert sent["old_draft"]["properties"]["list"] == {"type": "array", "items": {}}


KEYWORDS = st.sampled_from(
    "type properties required items anyOf allOf oneOf $ref $defs not exclusiveMinimum a $b".split()  # noqa: SIM905
)
LEAVES = st.sampled_from([None, True, 1, "array", "a", "#", "#/anyOf/0", "#/$defs/a", "#/items/0"])
JUNK = st.recursive(
    LEAVES, lambda x: st.lists(x, max_size=3) | st.dictionaries(KEYWORDS, x, max_size=4)
)


@given(st.dictionaries(KEYWORDS, JUNK))
def test_any_schema_becomes_a_plain_object(schema):
    sent = schemas(echoing({"name": "a", "inputSchema": schema}), "anthropic")["a"]
    assert sent["type"] == "object"
    assert isinstance(sent["properties"], dict)
    assert not sent.keys() & {"anyOf", "oneOf", "allOf", "not", "$ref"}


def test_a_renamed_argument_reaches_the_tool_under_its_own_name():
    session = echoing(*DEFINITIONS)
    arguments = dict.fromkeys(schemas(session, "anthropic")["odd_arguments"]["properties"], "x")
    own = {"$top": "x", "tags[]": "x"}
    assert session.call("odd_arguments", arguments).value == ("odd_arguments", own)
    assert session.admit("odd_arguments", arguments).arguments == own


def test_each_provider_gets_the_fields_that_it_knows():
    cached = {"cache_control": {"type": "ephemeral"}, "input_examples": [{"option_0": "x"}]}
    session = echoing(
        definition("a") | cached | {"strict": True, "allowed_callers": ["programmatic"]}
    )
    expected = {
        "openai": {"strict": True},
        "openai-responses": {
            "type": "function",
            "strict": True,
            "allowed_callers": ["programmatic"],
        },
        "anthropic": {"strict": True} | cached,
        "gemini": {},
    }
    for format, fields in expected.items():
        tool = flat(session, format)[0]
        assert {k: tool[k] for k in tool.keys() - {"name", "description", *SCHEMA_KEYS}} == fields
    assert session.tools("openai-responses")[1]["strict"] is False


@pytest.mark.parametrize("format", [*PROVIDERS, "mcp"])
def test_a_definition_can_be_given_in_the_form_that_it_is_sent_in(format):
    sent = echoing(definition("a")).tools(format)[0]
    assert echoing(sent).tools(format)[0] == sent


def test_a_providers_built_in_tool_goes_to_that_provider_as_it_is(user):
    own = {
        "anthropic": {"type": "bash_20250124", "name": "bash"},
        "openai-responses": {"type": "mcp", "server_label": "docs", "authorization": "s3cret"},
        "openai": {"type": "custom", "custom": {"name": "sql"}},
        "gemini": {"google_search": {}},
    }
    session = echoing(*own.values(), {"type": "web_search"}, user_disabled=["web_search"])
    for format in [*PROVIDERS, "mcp"]:
        assert session.tools(format)[:-1] == ([own[format]] if format in own else [])
    assert session.call("bash", {"command": "ls"}).value == ("bash", {"command": "ls"})
    with Gate.from_config(tools=own.values()):
        assert "docs" in user.states()
    assert not any(b"s3cret" in file.read_bytes() for file in user.cache.rglob("*.json"))


@pytest.mark.parametrize("kind", ["tool_search_tool_bm25", "tool_search_tool_regex_20251119"])
def test_anthropics_tool_search_goes_to_anthropic_with_or_without_a_date(kind):
    search = {"type": kind, "name": kind.removesuffix("_20251119")}
    session = echoing(search)
    assert [format for format in PROVIDERS if search in session.tools(format)] == ["anthropic"]


def test_geminis_built_in_tools_go_by_their_key():
    session = echoing({"google_search": {}}, {"urlContext": {}}, user_disabled=["google_search"])
    assert session.tools("gemini")[:-1] == [{"urlContext": {}}]


@pytest.fixture
def big():
    catalog = Catalog()
    catalog.register_tools("web", [definition(f"web_{n}") for n in range(126)])
    catalog.register_tools("code", [definition(f"code_{n}") for n in range(400)])
    return catalog


@pytest.mark.parametrize(
    ("format", "sent"),
    [("openai", 127), ("openai-responses", 127), ("gemini", 127), ("anthropic", 527)],
)
def test_a_load_past_the_providers_limit_is_refused_with_advice(big, format, sent):
    session = Gate(big).session()
    session.tools(format)
    reply = session.call("gate_tools", {"activate": ["web", "code"]})
    assert len(session.tools(format)) == sent
    assert ("Activate single tools" in reply.text) == (sent == 127)
    assert ("code" in session.save()["categories"]) == (sent == 527)


def test_the_limit_counts_single_tools_and_the_catalog_loaders_tools(big):
    session = Gate(big, auto_load_categories=["web"]).session()
    assert session.call("gate_tools", {"activate": ["code_1", "code_2"]}).is_error
    assert not session.call("gate_tools", {"activate": ["code_1"]}).is_error
    assert "room for 0 more" in session.call("gate_tools", {"query": "code_2"}).text
    assert len(session.tools()) == 128
    refusal = Gate(big, loader="catalog").session().call("tool_catalog_load", {"category": "web"})
    assert refusal.is_error
    assert "tool_catalog_unload" in refusal.text


def test_an_automatic_load_is_cut_to_the_limit_but_pinned_tools_are_not(big):
    session = Gate(big, auto_load_categories=["code"]).session()
    assert len(session.tools("gemini")) == 401
    assert len(session.tools("openai")) == 128
    assert "not loaded" in session.call("code_399").text
    assert len(Gate(big, pinned=["code"]).session().tools("openai")) == 401
