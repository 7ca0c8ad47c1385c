import asyncio
import json
import subprocess
import sys
from datetime import date
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from tests.user import definition
from toolgate import Catalog, Gate, Tool, ToolgateError


class Person(BaseModel):
    name: str
    born: date


def entity_search(query: Annotated[str, Field(description="Who")], limit: int = 2) -> list[str]:
    """Search people and companies."""
    return [query] * limit


async def entity_add(person: Person, json: bool = False) -> Person:
    """Remember a person."""
    await asyncio.sleep(0)
    return person


def read_file(path: str) -> str:
    """Read a file."""
    raise FileNotFoundError(path)


@pytest.fixture
def catalog():
    catalog = Catalog()
    catalog.register_category("knowledge", display_name="Knowledge Graph", description="Facts")
    catalog.register_tools("knowledge", [entity_search, entity_add])
    catalog.register_tools("web", [definition("crawl", read_only=True)], lambda *call: call)
    return catalog


def names(session):
    return [tool["name"] for tool in session.tools("mcp")]


def test_a_function_becomes_a_tool(catalog):
    tool = catalog.search("who works at which company", limit=1)[0]
    assert (tool.name, tool.display_name) == ("entity_search", "Entity search")
    assert (tool.category, tool.description) == ("knowledge", "Search people and companies.")
    assert tool.parameters["properties"]["query"] == {"type": "string", "description": "Who"}
    assert tool.parameters["required"] == ["query"]
    assert tool.tokens > 20
    assert [t.safe_by_default for t in catalog.resolve_tools(["crawl", tool.name])] == [True, False]


def test_a_method_and_a_tool_object():
    class Counter:
        def add(self, step: int) -> int:
            return step + 1

    given = [Counter().add, Tool("find", handler=entity_search, safe_by_default=True)]
    session = Gate(tools=given).session()
    assert session.call("add", {"step": "2"}).value == 3
    assert session.call("find", {"query": "x"}).text == '["x","x"]'
    assert session.call("find", {}).is_error


def test_a_programs_mistakes_raise(catalog):
    def positional(a: int, /): ...

    for message, mistake in {
        "already registered in knowledge": lambda: catalog.register_tools(
            "web", [read_file, entity_add]
        ),
        "Did you mean knowledge": lambda: catalog.register_tools("knowlege", [read_file]),
        "category 'Knowledge' is already": lambda: catalog.register_category("Knowledge"),
        "Did you mean entity_add": lambda: catalog.resolve_tools(["entity_ad"]),
        "already registered": lambda: Gate(catalog, tools=[entity_add]),
        "loader tool": lambda: Gate(tools=[definition("gate_tools")]),
        "by keyword": lambda: Gate(tools=[positional]),
        "not a function": lambda: Gate(tools=["read_file"]),
        "no hosts or projects": lambda: Gate(catalog, hosts={"library": {"pinned": ["web"]}}),
        "Did you mean pinned": lambda: Gate(catalog, pined=["web"]),
        "userDisabled: expected a list": lambda: Gate(catalog, user_disabled="crawl"),
        "Unknown profile": lambda: Gate(catalog, profile="nope"),
        "not a state": lambda: Gate(catalog).session({"tools": 1}),
    }.items():
        with pytest.raises(ToolgateError, match=message):
            mistake()
    assert "read_file" not in catalog.tools


def test_a_models_mistakes_are_results(catalog):
    session = Gate(
        catalog, tools=[read_file], pinned=["entity_*"], user_disabled=["entity_add"]
    ).session()
    for name, arguments, advice in [
        ("entity_search", {"limit": "many"}, "query: Missing required"),
        ("entity_search", {"query": "x", "other": 1}, "other: Unexpected"),
        ("entity_search", '{"query": ', "one JSON object"),
        ("entity_search", ["x"], "one JSON object"),
        ("entity_serch", {}, "Did you mean entity_search"),
        ("entity_add", {}, "switched off"),
        ("crawl", {}, "Call gate_tools"),
        ("read_file", {"path": "gone"}, "FileNotFoundError: gone"),
    ]:
        for result in (session.call(name, arguments), asyncio.run(session.acall(name, arguments))):
            assert result.is_error
            assert advice in result.text


def test_sync_and_async_tools_run_from_either_side(catalog):
    session = Gate(catalog, pinned=["knowledge", "web"]).session()
    person = {"person": {"name": "x", "born": "2001-02-03"}, "json": True}

    async def inside_a_loop():
        return [
            await session.acall("entity_add", person),
            session.call("entity_add", json.dumps(person)),
            await session.acall("crawl", {"name": 1}),
        ]

    awaited, blocking, dispatched = asyncio.run(inside_a_loop())
    assert awaited == blocking
    assert awaited.value.born == date(2001, 2, 3)
    assert json.loads(awaited.text) == person["person"]
    assert dispatched.value == ("crawl", {"name": 1})


def test_each_format(catalog):
    session = Gate(catalog, pinned=["crawl"]).session()
    mcp = session.tools("mcp")[0]
    assert mcp == definition("crawl", read_only=True)
    shared = {"name": "crawl", "description": mcp["description"]}
    assert session.tools("anthropic")[0] == shared | {"input_schema": mcp["inputSchema"]}
    function = shared | {"parameters": mcp["inputSchema"]}
    assert session.tools("openai")[0] == {"type": "function", "function": function}
    mcp["inputSchema"].clear()
    assert session.tools("mcp")[0] == definition("crawl", read_only=True)


def test_sessions_are_independent_and_can_be_saved(catalog):
    gate = Gate(catalog, loader="catalog")
    first, second = gate.session(), gate.session()
    first.call("tool_catalog_load", {"category": "web"})
    first.call("tool_catalog_load", {"category": "knowledge"})
    assert names(first)[3:] == ["crawl", "entity_search", "entity_add"]
    assert names(second)[3:] == []

    state = json.loads(json.dumps(first.save(), sort_keys=True))
    restored = gate.session(state)
    assert restored.tools("openai") == first.tools("openai")
    assert restored.compact(1) == ["web"]
    assert "crawl" in names(first)
    assert "crawl" not in names(Gate(catalog, user_disabled=["@web"]).session(state))


def test_always_on_tools_stand_outside_the_catalog(catalog):
    big = definition("big", heavy=True)
    session = Gate(
        catalog, tools=[big], tool_categories=["knowledge"], pinned=["knowledge"]
    ).session()
    assert names(session) == ["big", "entity_search", "entity_add", "gate_tools"]
    assert session.instructions().splitlines()[1:] == [
        "- knowledge (2 tools): Knowledge Graph – Facts [PINNED]"
    ]


def test_identities_scope_connectors_registered_in_code(catalog):
    for account in ("work", "home"):
        catalog.register_tools(f"connector:mail:{account}", [definition("send")], lambda *c: c)
    session = Gate(catalog, identities=["mail:work"], profile="full").session()
    assert [name for name in names(session) if "send" in name] == ["mail_work__send"]
    assert session.call("mail_work__send").value == ("send", {})
    assert session.call("mail_home__send").is_error


def test_a_session_sees_tools_that_are_registered_later(catalog):
    session = Gate(catalog, auto_load_categories=["filesystem"]).session()
    catalog.register_tools("filesystem", [read_file])
    assert names(session) == ["gate_tools", "read_file"]


def test_a_gate_built_in_code_ignores_the_users_files(user, catalog):
    user.write(user.config, "broken [")
    assert not Gate(catalog, pinned=["web"]).session().call("crawl").is_error
    assert [path.name for path in user.home.iterdir()] == [".config"]


def test_importing_the_package_imports_nothing_else():
    program = "import sys; old = {*sys.modules}; import toolgate; print(*{*sys.modules} - old)"
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"toolgate"]
