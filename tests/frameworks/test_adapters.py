"""What holds in every framework."""

import asyncio
import json
import subprocess
import sys

import pytest

from tests.frameworks.quiet import QUIET
from tests.frameworks.shop import SHOPS
from tests.model import Call, Model, tool_names
from tests.user import ROOT
from toolgate import Catalog, Gate, ToolgateError

STATUS, REFUND, DELETE = (
    Call(name, {"order": 7}) for name in ("order_status", "refund_order", "delete_order")
)

NOTES = """
import sys
from mcp.server.mcpserver import MCPServer
from mcp_types import ToolAnnotations

server, calls = MCPServer("notes"), open(sys.argv[1], "a", buffering=1)
reads = ToolAnnotations(read_only_hint=True)
server.tool("look", annotations=reads)(lambda: print("look", file=calls))
server.tool("destroy")(lambda: print("destroy", file=calls))
server.run()
"""


@pytest.fixture(params=SHOPS)
def open_shop(request):
    return SHOPS[request.param]


def load(*names):
    return Call("gate_tools", {"activate": list(names)})


def sent(model):
    return [tool_names(request) for request in model.requests]


def results(model):
    """What the model was told about each of its calls."""
    told = ([m for m in each["messages"] if m["role"] == "tool"] for each in model.requests[1:])
    return [json.dumps(messages[-1]["content"]) if messages else "" for messages in told]


def is_refused_as_off(told):
    """Pydantic AI has words of its own for a tool that has left the conversation."""
    return "switched off" in told or "no longer available" in told


def test_a_loaded_tool_is_in_the_next_request_and_gets_its_context(open_shop):
    with Model(Call("gate_tools", {"query": "status of an order"}), STATUS) as model:
        open_shop(model, Gate(pinned=["delete_order"])).ask()
    first = ["delete_order", "gate_tools"]
    assert sent(model) == [first, [*first, "order_status"], [*first, "order_status"]]
    assert "Order 7 of Acme has shipped." in results(model)[1]


def test_a_tool_that_is_off_is_refused_however_often_it_is_called(open_shop):
    with Model(*[DELETE] * 4, load("delete_order"), DELETE) as model:
        shop = open_shop(model, Gate(user_disabled=["delete_*"]))
        shop.ask()
    told = results(model)
    assert not shop.ran
    assert "switched off" in told[0]
    assert all(is_refused_as_off(told[at]) for at in (1, 2, 3, 5))
    assert "delete_order" not in json.dumps([request["tools"] for request in model.requests])


def test_a_call_of_a_tool_on_demand_runs_and_counts_as_one_load(open_shop, user):
    with Model(STATUS, STATUS) as model, Gate.from_config() as gate:
        shop = open_shop(model, gate)
        shop.ask()
    assert shop.ran == ["order_status"] * 2
    assert sent(model) == [["gate_tools"], *[["gate_tools", "order_status"]] * 2]
    stats = user.json("stats")
    row = next(row for row in stats["tools"] if row["name"] == "order_status")
    assert (stats["requests"], row["calls"], row["loads"]) == (3, 2, 1)


def test_a_tool_on_demand_still_needs_its_approval(open_shop):
    with Model(REFUND) as model:
        shop = open_shop(model, Gate())
        paused = shop.ask()
        assert shop.is_paused(paused)
        assert not shop.ran
        shop.answer(paused)
    assert shop.ran == ["refund_order"]


def test_an_unloaded_tool_runs_when_it_is_called(open_shop):
    other = {"category": "other"}
    steps = Call("tool_catalog_load", other), STATUS, Call("tool_catalog_unload", other), STATUS
    with Model(*steps) as model:
        shop = open_shop(model, Gate(loader="catalog"))
        shop.ask()
    assert shop.ran == ["order_status"] * 2
    assert ["order_status" in names for names in sent(model)] == [0, 1, 1, 0, 1]


@pytest.mark.parametrize("category", ["billing", "bill*"])
def test_a_tool_that_joins_an_automatically_loaded_category_is_sent(open_shop, category):
    def add_a_tool(request):
        catalog.register_category("billing")
        catalog.register_tools("billing", [function("invoice")])
        return STATUS

    catalog = Catalog()
    with Model(load("order_status"), add_a_tool) as model:
        open_shop(model, Gate(catalog, auto_load_categories=[category])).ask()
    assert ["invoice" in names for names in sent(model)] == [0, 0, 1]


def test_a_rule_that_matches_none_of_the_agents_tools_gets_one_warning(open_shop):
    with Model(STATUS) as model, pytest.warns(UserWarning) as caught:
        open_shop(model, Gate(user_disabled=["delete_order", "refund_ordr"])).ask()
    [warning] = [str(each.message) for each in caught if "matches no tool" in str(each.message)]
    assert "'refund_ordr' in user_disabled" in warning


def test_loads_stay_with_their_conversation_also_in_another_process(open_shop):
    with Model(load("order_status"), "Hi.", "Hi.", "Hi.", STATUS) as model:
        shop = open_shop(model, Gate())
        first = shop.ask()
        shop.ask()
        shop.ask(first)
        shop.restart()
        shop.ask(first)
    assert ["order_status" in names for names in sent(model)] == [0, 1, 0, 1, 1, 1]
    assert shop.ran == ["order_status"]


def test_conversations_at_the_same_time_share_no_loads(open_shop):
    wanted = ["order_status", "delete_order"]

    def step(request):
        return load(wanted.pop()) if len(request["messages"]) == 1 else "Done."

    async def both():
        await asyncio.gather(shop.aask(), shop.aask())

    with Model(*[step] * 4) as model:
        shop = open_shop(model, Gate())
        asyncio.run(both())
    assert sorted(names[1:] for names in sent(model)) == [
        [],
        [],
        ["delete_order"],
        ["order_status"],
    ]


def test_the_catalog_loader_loads_and_unloads_the_users_categories(open_shop):
    gate = Gate(loader="catalog", categories={"billing": {"tools": ["refund_*"]}})
    billing = {"category": "billing"}
    with Model(Call("tool_catalog_load", billing), Call("tool_catalog_unload", billing)) as model:
        open_shop(model, gate).ask()
    assert [names[3:] for names in sent(model)] == [[], ["refund_order"], []]


@pytest.mark.parametrize("approve", [True, False])
def test_an_approval_still_decides_also_in_another_process(open_shop, approve):
    with Model(load("refund_order"), REFUND) as model:
        shop = open_shop(model, Gate())
        paused = shop.ask()
        assert shop.is_paused(paused)
        assert not shop.ran
        shop.restart()
        assert not shop.is_paused(shop.answer(paused, approve))
    assert shop.ran == ["refund_order"] * approve
    assert len(model.requests) == 3
    assert "delete_order" not in sent(model)[-1]


def test_an_approved_tool_that_was_switched_off_meanwhile_does_not_run(open_shop, user):
    with Model(load("refund_order"), REFUND) as model, Gate.from_config() as gate:
        shop = open_shop(model, gate)
        paused = shop.ask()
        user.run("off", "refund_order")
        shop.answer(paused)
    assert not shop.ran
    assert "refund_order" not in sent(model)[-1]
    assert is_refused_as_off(results(model)[-1])


def test_the_commands_reach_a_running_agent(open_shop, user):
    def after(command, step):
        return lambda request: user.run(*command.split()) and step

    steps = [
        load("delete_order"),
        after("off delete_order", DELETE),
        after("on order_status", DELETE),
    ]
    with Model(*steps) as model, Gate.from_config() as gate:
        shop = open_shop(model, gate)
        shop.ask()
    assert not shop.ran
    assert all(map(is_refused_as_off, results(model)[1:]))
    assert sent(model)[1:] == [
        ["gate_tools", "delete_order"],
        ["gate_tools"],
        ["order_status", "gate_tools"],
    ]


def test_a_conversation_is_one_session_in_the_statistics(open_shop, user):
    with Model(load("order_status"), STATUS, STATUS) as model, Gate.from_config() as gate:
        open_shop(model, gate).ask()
    stats = user.json("stats")
    assert (stats["sessions"], stats["requests"]) == (1, 4)
    row = next(row for row in stats["tools"] if row["name"] == "order_status")
    assert (row["calls"], row["loads"]) == (2, 1)


def test_the_agents_own_mcp_server_goes_by_its_name_and_hints(open_shop, user):
    user.write(user.config, 'userDisabled = ["@writes"]')
    steps = [load("notes"), Call("look"), Call("destroy")]
    with Model(*steps) as model, Gate.from_config() as gate:
        shop = open_shop(
            model, gate, server=[sys.executable, "-c", NOTES, str(user.home / "calls")]
        )
        shop.ask()
        assert sent(model)[1] == ["gate_tools", "look"]
        user.run("off", "notes__look")
        model.steps = [Call("look")]
        shop.ask()
    assert (user.home / "calls").read_text() == "look\n"
    assert "switched off" in results(model)[2]
    assert "switched off" in results(model)[-1]


def test_the_gates_own_tools_and_the_users_servers_are_offered_too(open_shop, servers):
    async def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    servers.add("notes")
    catalog = Catalog()
    catalog.register_tools("code", [add])
    steps = [load("add", "notes__look"), Call("add", {"a": 20, "b": 22}), Call("notes__look")]
    with Model(*steps) as model, Gate.from_config(catalog) as gate:
        open_shop(model, gate).ask()
    assert "42" in results(model)[1]
    assert len(servers.heard("notes", "tools/call")) == 1


def function(name):
    def tool() -> str:
        """Does nothing."""
        return ""

    tool.__name__ = name
    return tool


def test_a_load_past_the_limit_is_refused(open_shop):
    with Model(load("other")) as model:
        open_shop(model, Gate(), more=[function(f"tool_{n}") for n in range(130)]).ask()
    assert sent(model) == [["gate_tools"]] * 2
    assert "at most 128" in results(model)[0]


def test_a_tool_with_a_loaders_name_is_the_programs_mistake(open_shop):
    with Model() as model, pytest.raises(ToolgateError, match="loader's name"):
        open_shop(model, Gate(), more=[function("gate_tools")]).ask()


@pytest.mark.parametrize("framework", SHOPS)
def test_the_example_runs_under_the_users_rules(user, framework):
    user.write(user.config, 'userDisabled = ["refund_order"]')
    with Model(load("order_status"), STATUS, REFUND, "All done.") as model:
        env = user.env | QUIET | {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "made-up"}
        script = ROOT / f"examples/{framework}_agent.py"
        assert (
            subprocess.check_output([sys.executable, script, "m", "Hi"], env=env) == b"All done.\n"
        )
    assert "Order 7 of Acme" in results(model)[1]
    assert "switched off" in results(model)[2]
    assert user.states()["order_status"] == "demand"
