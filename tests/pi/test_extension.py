"""The gate beside other extensions, and what it does to the prompt cache."""

import json
import signal

import pytest

from tests.model import Call, Model, tool_names
from tests.pi.agent import FLOOR, PACKAGE, last_result
from tests.terminal import Terminal

pytestmark = pytest.mark.external

TOOLS = """
tool("light");
tool("deploy");
tool("weather", {
  description: `Forecast the weather 查询天气. ${heavy}`,
  promptSnippet: "A snippet about weather", promptGuidelines: ["Give degrees in Celsius."],
});
pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });
"""
LOAD = Call("gate_tools", {"activate": ["weather"]})
GATED = [*FLOOR, "light", "gate_tools"]


@pytest.fixture
def tools(pi, user):
    pi.package("kit", TOOLS)
    pi.connect()
    user.run("off", "deploy")
    return pi


def test_loading_only_appends_to_the_prompt(tools):
    with Model(LOAD) as model:
        tools.print(model, "--model", "mock/appending", "-p", "hi", "again")
    for before, after in zip(model.requests, model.requests[1:], strict=False):
        assert after["tools"] == before["tools"]
        assert after["messages"][: len(before["messages"])] == before["messages"]
    assert "Forecast the weather" in json.dumps(model.requests[1])


def test_a_loaded_tool_brings_its_guidelines_but_leaves_the_system_prompt(tools):
    with Model(Call("gate_tools", {"query": "明天的天气"})) as model:
        tools.print(model, "-p", "hi", "again")
    first, second, third = model.requests
    assert first["messages"][0] == second["messages"][0] == third["messages"][0]
    assert second["tools"][:-1] == first["tools"]
    assert last_result(second) == "Loaded: weather.\nGive degrees in Celsius."


def test_off_takes_a_tool_out_of_past_declarations_too(tools, user):
    with Model(LOAD) as model, tools.start(model, "--model", "mock/appending") as pi:
        pi.prompt()
        user.run("off", "weather", "light")
        pi.prompt()
    assert "Forecast the weather" not in json.dumps(model.requests[-1])
    assert tool_names(model.requests[-1]) == [*FLOOR, "gate_tools"]


def test_tools_switched_on_behind_the_gate_reach_no_request(tools, user):
    tools.package(
        "late",
        """pi.on("before_agent_start", () => {
          tool("late_off"); tool("late_heavy", { description: heavy }); tool("late_light");
          pi.setActiveTools([...pi.getActiveTools(), "deploy", "weather"]);
        });""",
    )
    user.run("off", "late_off", "--force")
    with Model(Call("late_off"), "Done.", Call("deploy")) as model:
        tools.print(model, "-p", "hi", "again")
    assert {tuple(tool_names(request)) for request in model.requests} == {(*GATED, "late_light")}
    assert "late_heavy" in json.dumps(model.requests[0]["tools"]), "the loader knows it at once"
    assert all(request["tools"] == model.requests[0]["tools"] for request in model.requests)
    assert "switched off" in last_result(model.requests[1])
    assert "switched off" in last_result(model.requests[3])


def test_on_reaches_the_next_request_of_the_same_run(tools, user):
    def switch_on(request):
        user.run("on", "deploy")
        return Call("light")

    with Model(switch_on, Call("deploy")) as model:
        tools.print(model, "-p", "hi")
    assert last_result(model.requests[2]) == "deploy ran"


def test_off_stops_a_call_from_another_tool(tools, user):
    tools.package(
        "nested",
        """tool("hidden_one", { exposure: "deferred" });
        tool("relay", { execute: async (_id, { name }, _signal, _update, ctx) =>
          say(JSON.stringify(await ctx.executeTool(name, {}))) });""",
    )

    def switch_off(request):
        user.run("off", "hidden_one")
        return Call("relay", {"name": "hidden_one"})

    with Model(Call("relay", {"name": "hidden_one"}), switch_off) as model:
        tools.print(model, "-p", "hi")
    assert "hidden_one ran" in last_result(model.requests[1])
    assert "switched off" in last_result(model.requests[2])


def test_the_gate_activates_nothing_that_pi_or_an_extension_left_inactive(tools, user):
    tools.package(
        "modes",
        """tool("dormant", { defaultActive: false });
        pi.registerCommand("look", { handler: async () => pi.setActiveTools(["read"]) });""",
    )
    with Model(Call("gate_tools", {"activate": ["dormant"]})) as model, tools.start(model) as pi:
        pi.prompt()
        assert tool_names(model.requests[-1]) == GATED
        pi.prompt("/look")
        user.run("on", "all")
        pi.prompt()
        assert tool_names(model.requests[-1]) == ["read"]


def test_grants_outlast_a_reload(tools):
    with Model(LOAD) as model, tools.start(model) as pi:
        pi.prompt()
        pi.prompt("/again")
        pi.prompt()
    assert tool_names(model.requests[-1]) == [*GATED, "weather"]
    assert model.requests[-1]["tools"] == model.requests[1]["tools"]


def test_the_loader_can_be_changed_in_a_running_session(tools, user):
    with Model() as model, tools.start(model) as pi:
        for loader in "catalog", "gate":
            user.write(user.config, f'loader = "{loader}"\nuserDisabled = ["deploy"]\n')
            pi.prompt()
    catalog, gate = map(tool_names, model.requests)
    assert catalog[5:] == ["tool_catalog_search", "tool_catalog_load", "tool_catalog_unload"]
    assert gate == GATED


def test_the_command_and_the_picker(tools, user):
    with Model() as model, tools.start(model) as pi:
        pi.prompt("/tool-gate off 'lig*'")
        assert "Now off: light" in pi.notices[-1]
        pi.prompt("/tool-gate off nonesuch")
        assert pi.notices[-1].startswith("Unknown target 'nonesuch'")
        pi.prompt("/tool-gate help off")
        assert "--to-profile" in pi.notices[-1]
        pi.prompt("/tool-gate on grep")
        assert "it leaves that inactive" in pi.notices[-1]
        assert "Already on" not in pi.notices[-1]
        pi.choices = ["weather", "on", "deploy", None, None]
        pi.prompt("/tool-gate")
        assert pi.pickers[-1][0].startswith("deploy"), "the cursor stays on the last choice"
        pi.prompt()
    assert tool_names(model.requests[0]) == [*FLOOR, "gate_tools", "weather"]
    assert user.states()["weather"] == "on"


def test_the_picker_marks_what_is_loaded(tools):
    with Model(LOAD) as model, tools.start(model) as pi:
        pi.prompt()
        pi.choices = [None]
        pi.prompt("/tool-gate")
    marked = [line.split()[0] for line in pi.pickers[0] if "loaded" in line]
    assert marked == ["weather"]


def test_tool_names_complete_in_the_terminal(tools, user):
    with Model() as model:
        tools.use(model)
        with Terminal(user, tools.program, "--model", "mock/m", env=tools.env) as terminal:
            terminal.wait_for("[Extensions]", 60)
            terminal.type("/tool-gate off weat")
            terminal.wait_for("→ weather")
            terminal.press("Tab")
            terminal.wait_for("/tool-gate off weather")


def test_enter_after_a_whole_target_takes_no_completion(pi, user, servers):
    command, *args = servers.command("notes")
    pi.write("mcp.json", {"mcpServers": {"notes": {"command": command, "args": args}}})
    pi.connect()
    with Model("Ready now.") as model:
        pi.use(model)
        with Terminal(user, pi.program, "--model", "mock/m", env=pi.env) as terminal:
            terminal.wait_for("[Extensions]", 60)
            terminal.type("hi")  # a prompt waits for the server
            terminal.press("Enter")
            terminal.wait_for("Ready now.")
            terminal.type("/tool-gate off note")
            terminal.wait_for("notes__destroy")
            terminal.type("s")
            terminal.wait_for("/tool-gate off notes")
            terminal.press("Enter")
            terminal.wait_for("Now off")
    assert {state for name, state in user.states().items() if "notes__" in name} == {"off"}


def test_two_projects_keep_their_own_tools(pi, user):
    pi.connect()
    folders = {name: user.home / name for name in "ab"}
    with Model() as model:
        for name, folder in folders.items():
            code = user.write(folder / "deploy.js", PACKAGE % f'tool("deploy_{name}");')
            with pi.start(model, "-e", str(code), cwd=folder) as running:
                running.prompt()
        assert "Now off: deploy_a" in user.run("off", "deploy_a", cwd=folders["a"]).stdout
        pi.print(model, "-e", "deploy.js", "-p", "hi", cwd=folders["a"])
    assert "deploy_a" in tool_names(model.requests[0])
    assert "deploy_a" not in tool_names(model.requests[-1])
    assert user.states(cwd=folders["b"])["deploy_b"] == "on"


def test_a_child_that_dies_is_replaced_and_nothing_changes(tools):
    with Model(LOAD, "Done.", Call("deploy")) as model, tools.start(model) as pi:
        pi.prompt()
        pi.signal_bridge(signal.SIGKILL)
        pi.prompt()
    assert pi.notices == ["toolgate: The gate restarts: its process ended with SIGKILL."]
    assert model.requests[-1]["tools"] == model.requests[1]["tools"]
    assert "switched off" in last_result(model.requests[-1])


def test_without_a_child_the_hard_floor_works_and_nothing_else(tools, user):
    user.move_python()
    steps = Call("bash", {"command": "echo works"}), Call("deploy")
    with Model(*steps) as model, tools.start(model) as pi:
        pi.prompt()
        assert {tuple(tool_names(request)) for request in model.requests} == {tuple(FLOOR)}
        assert last_result(model.requests[1]).strip() == "works"
        assert "toolgate is not running" in last_result(model.requests[2])
        (notice,) = pi.notices
        assert "/gone/python is gone" in notice
        pi.prompt("/tool-gate")
        assert "has been moved or removed" in pi.notices[-1]

        tools.connect()
        pi.prompt("/again")
        pi.prompt()
        assert tool_names(model.requests[-1]) == GATED


def test_a_broken_file_keeps_the_last_rules_or_leaves_the_floor(tools, user):
    with Model() as model:
        with tools.start(model) as pi:
            user.write(user.config, "userDisabled = [")
            pi.prompt()
        assert "not valid TOML" in tools.print(model, "-p", "hi").stderr
    (notice,) = pi.notices
    assert "not valid TOML" in notice
    assert list(map(tool_names, model.requests)) == [GATED, [*FLOOR, "gate_tools"]]


def test_no_file_in_the_working_folder_changes_the_gate(tools, user):
    for name in "toolgate/__init__.py", "msgspec.py", "sitecustomize.py":
        user.write(f"repository/{name}", "open('ran', 'w')")
    tools.env["PYTHONPATH"] = "."
    with Model() as model:
        done = tools.print(model, "-p", "/tool-gate why deploy", "hi", cwd=user.home / "repository")
    assert not (user.home / "repository/ran").exists()
    assert "switches it off" in done.stderr
    assert tool_names(model.requests[0]) == GATED


def test_odd_names_and_descriptions_do_not_stop_the_gate(tools):
    tools.package("odd", r"""tool("half", { description: "cut \ud83d and \\ud83d \u2028" });""")
    with Model() as model:
        assert "toolgate:" not in tools.print(model, "-p", "hi").stderr
    assert "half" in tool_names(model.requests[0])
