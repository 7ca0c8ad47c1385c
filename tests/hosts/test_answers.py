"""What `why` and `list --host` say about each tool, against the request of the real host."""

import json
import re

import pytest

from tests import node
from tests.hosts.agents import Claude, Codex, Gemini, Opencode
from tests.hosts.hooked import OWN_MODEL
from tests.hosts.in_place import TOOLS
from tests.hosts.opencodes import Kilo, Opencode2
from tests.model import Model, tools_in
from tests.pi.agent import Setup
from toolgate.core.rules.defaults import LOADERS

pytestmark = pytest.mark.external

# A rule in each kind of layer. What a project switches off, no settings of a host can hold.
RULES = """
userDisabled = ["subagent", "*delete*"]
profile = "work"
profiles.work = {{ disabled = ["@heavy", "skill"], pinned = ["notes__look"] }}
hosts.{host}.userDisabled = ["@scheduling"]
projects."~/project".userDisabled = ["todo", "web_search"]
"""
# Each host's own way to take a tool away, which the user sets after `connect`.
OWN_RULES = {
    "claude": ("WebFetch", {"permissions": {"deny": ["WebFetch"]}}),
    "codex": ("view_image", {"features": {"view_image": False}}),
    "gemini": ("web_fetch", {"tools": {"exclude": ["web_fetch"]}}),
    "opencode": ("webfetch", {"permission": {"webfetch": "deny"}}),
    "kilo": ("webfetch", {"permission": {"webfetch": "deny"}}),
}


def tools_of(request):
    """Return the names of the tools that a request defines, and the text that offers more."""
    groups = (t.get("functionDeclarations") or t.get("tools") or [t] for t in tools_in(request))
    tools = [tool.get("function", tool) for group in groups for tool in group]
    named = {plain(tool.get("name") or tool["type"]): tool for tool in tools}
    offer = "".join(named.pop(name)["description"] for name in LOADERS if name in named)
    # Claude Code lists the tools for its own search in a message, one to a line.
    listed = re.findall(r"\\n([\w-]+)(?=\\n)", json.dumps(request.get("messages", "")))
    offered = {*re.findall(r"[\w-]+", " ".join(re.findall(r"\((.*?)\)", offer))), *listed}
    # opencode 2 lists some of its tools in the prompt, as functions for a script.
    scripted = re.findall(r"tools\.(\w+)\.(\w+)\(", json.dumps(request.get("messages", "")))
    return {*named, *(plain("_".join(each)) for each in scripted)}, set(map(plain, offered))


def plain(name):
    """Turn a host's name for a tool into toolgate's."""
    return (
        re.sub(r"^(mcp_+)?(toolgate_+)?", "", name)
        .replace("notes__", "notes_")
        .replace("notes_", "notes__")
    )


def check(user, host, request, **options):
    """Compare both commands with the request, and return what `why` says about each tool."""
    sent, offered = tools_of(request)
    listed = {row["name"]: row for row in user.json("list", "--host", host, **options)}
    rows = user.json("why", "all", **options)["tools"]
    told = {row["name"]: row for row in rows if row["host"] == host}
    real = {n: "sent" if n in sent else "demand" if n in offered else "absent" for n in listed}
    assert sent <= told.keys()
    assert {name: row["request"] for name, row in listed.items()} == real
    assert {name: row["request"] for name, row in told.items()} == {n: real[n] for n in told}
    by_state = {"protected": "sent", "on": "sent", "demand": "demand", "off": "absent"}
    for name, row in told.items():
        assert bool(row["cause"]) == (by_state[row["state"]] != real[name]), row
    return told


def add_own_rule(agent):
    name, settings = OWN_RULES[agent.name]
    if agent.name == "codex":
        text = agent.file.read_text().replace("[features]\n", "[features]\nview_image = false\n")
        agent.file.write_text(text)
    else:
        file = agent.user.home / ".claude/settings.json" if agent.name == "claude" else agent.file
        content = json.loads(file.read_text())
        if agent.name == "claude":
            content["permissions"]["deny"].append(name)
        file.write_text(json.dumps(settings | content))
    return name


@pytest.mark.parametrize("kind", [Claude, Codex, Gemini, Opencode, Opencode2, Kilo])
def test_the_answers_agree_with_the_request(user, servers, kind):
    user.env = node.environment(user) | {"GEMINI_CLI_TRUST_WORKSPACE": "true"}
    agent = kind(user)
    tools = [tool | {"description": "Works on the notes of a harbour. " * 40} for tool in TOOLS]
    agent.configure({"notes": agent.entry(*servers.command("notes", tools=tools))})
    user.write(user.config, RULES.format(host=agent.name))
    user.run("connect", agent.name)
    denied = add_own_rule(agent)
    [request] = agent.run(args=["--yolo"] if kind is Gemini else [])
    told = check(user, agent.name, request, cwd=agent.folder)

    assert {told[f"notes__{n}"]["request"] for n in ("look", "change", "delete_all")} == {
        "sent",
        "demand",
        "absent",
    }
    assert told[denied]["request"] == "absent" and "~/." in told[denied]["cause"]
    if kind is Claude:
        assert (told["Grep"]["state"], told["Grep"]["request"]) == ("protected", "absent")
    if kind is Codex:
        assert "spawn_agent" in told["wait_agent"]["cause"]
        assert told["web_search"]["state"] == "off" and told["web_search"]["request"] == "sent"


def test_the_answers_agree_with_the_request_of_pi_which_needs_no_loader_while_bare(user):
    pi = Setup(user)
    pi.connect()
    with Model() as model:
        pi.print(model, "-p", "hi")
        pi.package("kit", 'tool("light"); tool("big", { description: heavy }); tool("subagent");')
        user.run("off", "subagent")
        pi.print(model, "-p", "hi")
    bare, furnished = model.requests
    assert "gate_tools" not in json.dumps(bare)
    told = check(user, "pi", furnished)
    requests = [told[name]["request"] for name in ("light", "big", "subagent", "grep")]
    assert requests == ["sent", "demand", "absent", "absent"]


@pytest.mark.parametrize("model", ["gpt-5.5", OWN_MODEL])
def test_the_answers_agree_on_what_codex_sends_to_a_model_that_searches(user, servers, model):
    """Such a request does not name what can be searched for, so only what is sent is compared."""
    agent = Codex(user)
    user.env = node.environment(user)
    agent.configure({"notes": agent.entry(*servers.command("notes", tools=TOOLS))}, model=model)
    user.write(user.config, RULES.format(host=agent.name))
    user.run("connect", agent.name)
    [request] = agent.run()
    described = re.findall(r"### `(\w+)`", json.dumps(tools_in(request)))
    sent = tools_of(request)[0] | {plain(name).rpartition("clock__")[2] for name in described}
    rows = user.json("why", "all", "--host", "codex", cwd=agent.folder)["tools"]
    assert {row["name"] for row in rows if row["request"] == "sent"} == sent
    [look] = (row for row in rows if row["name"] == "notes__look")
    assert (look["state"], look["request"]) == ("on", "demand") and "search" in look["cause"]
