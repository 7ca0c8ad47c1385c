"""Codex's built-in tools, which depend on the model, and its switches for them."""

import re
from typing import Any, Literal, NamedTuple

from toolgate.core.tools.built_in import BuiltIn, BuiltInTable
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.codex.config import general_config
from toolgate.hosts.codex.provider import generates_images, has_search_service
from toolgate.hosts.files.documents import at
from toolgate.hosts.parts.settings import SETUP
from toolgate.hosts.snapshot import Snapshot, derived
from toolgate.store import catalogs

Family = Literal[
    "plain",  # a model that Codex does not know, which is sent every tool
    "search",  # it finds servers' tools and some others with tool_search
    "code",  # it calls tools from a script, and most of them are described inside `exec`
]

RESOURCE_TOOLS = ("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource")
_NEVER_HOOKED = ("exec", "wait", "write_stdin", "tool_search")
# Where Codex searches the web by a call of its own, `web_search` is the tool `run` of `web`.
OWN_SEARCH = "web", "run"
STANDALONE_SEARCH = "features", "standalone_web_search"
_OWN_SEARCH_TOKENS = 1500

_DEFERRED = 0
# Each tool's category and common name, and its tokens in each family that has it.
_TOOLS: dict[str, tuple[str, str, int | None, int | None, int | None]] = {
    "exec_command": ("shell", "bash", 334, 334, 430),
    "write_stdin": ("shell", "bash", 172, 172, 280),
    "exec": ("shell", "bash", None, None, 1400),
    "wait": ("shell", "bash", None, None, 324),
    "apply_patch": ("filesystem", "edit", None, 216, 68),
    "view_image": ("images", "", 83, 83, 100),
    "imagegen": ("images", "", 656, 656, 588),
    "web_search": ("web", "web_search", 12, 20, _DEFERRED),
    "tool_search": ("resources", "", None, 155, None),
    "list_mcp_resources": ("resources", "", 131, 131, 135),
    "list_mcp_resource_templates": ("resources", "", 144, 144, 150),
    "read_mcp_resource": ("resources", "", 117, 117, 115),
    "spawn_agent": ("agents", "subagent", 1173, _DEFERRED, 452),
    "send_input": ("agents", "", 347, _DEFERRED, None),
    "resume_agent": ("agents", "subagent", 72, _DEFERRED, None),
    "close_agent": ("agents", "", 115, _DEFERRED, None),
    "wait_agent": ("agents", "", 163, _DEFERRED, 142),
    "followup_task": ("agents", "", None, None, 140),
    "send_message": ("agents", "", None, None, 109),
    "interrupt_agent": ("agents", "", None, None, 92),
    "list_agents": ("agents", "", None, None, 79),
    "list_agent_models": ("agents", "", 67, 67, 67),
    "create_goal": ("planning", "", 161, _DEFERRED, _DEFERRED),
    "get_goal": ("planning", "", 64, _DEFERRED, _DEFERRED),
    "update_goal": ("planning", "", 459, _DEFERRED, _DEFERRED),
    "update_plan": ("planning", "todo", 168, 168, 168),
    "request_user_input": ("interaction", "ask_user", 301, _DEFERRED, _DEFERRED),
    "request_user_input_async": ("interaction", "ask_user", None, None, 323),
    "send_message_to_user_async": ("interaction", "", None, None, 186),
    "sleep": ("scheduling", "", None, None, 97),
    "curr_time": ("scheduling", "", None, None, 70),
}
# The earlier models in code mode lack some of its tools.
_LACKING = {
    r"gpt-(5\.6|daybreak|6-|6\.1-)": ("send_message_to_user_async",),
    r"gpt-(5\.6|daybreak)": ("request_user_input_async", "sleep", "curr_time"),
}


class Switch(NamedTuple):
    """A key of config.toml that takes tools away. It is set once all of its `leads` are off."""

    keys: tuple[str, ...]
    leads: tuple[str, ...]
    companions: tuple[str, ...] = ()  # these go too, and are of no use without the leads
    off: Any = False
    default: Any = True


_AGENT_TOOLS = (
    "send_input resume_agent close_agent wait_agent followup_task send_message interrupt_agent"
    " list_agents list_agent_models"
)
SWITCHES = (
    Switch(("agents", "enabled"), ("spawn_agent",), tuple(_AGENT_TOOLS.split())),
    Switch(("web_search",), ("web_search",), off="disabled", default="cached"),
    Switch(
        ("tools", "experimental_request_user_input", "enabled"),
        ("request_user_input", "request_user_input_async"),
    ),
    Switch(("tools", "update_plan", "enabled"), ("update_plan",), default=False),
    Switch(("features", "goals"), ("create_goal", "get_goal", "update_goal")),
    Switch(("features", "view_image"), ("view_image",)),
    Switch(("features", "image_generation"), ("imagegen",)),
    Switch(("features", "sleep_tool"), ("sleep",)),
    Switch(("features", "model_catalog_lookup"), ("list_agent_models",)),
)
# This feature brings the tools for subagents back, whatever `agents.enabled` says.
FORCES_AGENTS = ("features", "multi_agent_v2")


def goes_with(tool: Tool) -> tuple[str, ...]:
    return next((each.leads for each in SWITCHES if tool.name in each.companions), ())


def left_out(config: Json) -> set[str]:
    """Return the built-in tools that a config takes away."""
    gone: set[str] = set()
    for each in SWITCHES:
        value = at(config, *each.keys)
        forced = "spawn_agent" in each.leads and forcing_agents(config)
        if (each.default if value is None else value) == each.off and not forced:
            gone.update(each.leads, each.companions)
    return gone


def forcing_agents(config: Json) -> tuple[str, ...]:
    """Return the keys of the feature that forces subagents on, if a flag or a table sets it."""
    spellings = FORCES_AGENTS, (*FORCES_AGENTS, "enabled")
    return next((keys for keys in spellings if at(config, *keys) is True), ())


def model_of(host: Snapshot) -> str:
    return str(general_config(host).get("model", ""))


def searches_itself(host: Snapshot) -> bool:
    """Say whether Codex runs web searches, and so its hook sees them.

    Otherwise the provider does.
    """
    is_chosen = family(host) == "code" or at(general_config(host), *STANDALONE_SEARCH) is True
    return is_chosen and has_search_service(host)


def unhooked(host: Snapshot) -> tuple[str, ...]:
    """Return the tools for which Codex does not run the hook."""
    return _NEVER_HOOKED if searches_itself(host) else (*_NEVER_HOOKED, "web_search")


@derived
def setup(host: Snapshot) -> str:
    """Name the model and the user's settings that decide which built-in tools a request holds."""
    offers = {"+search": has_search_service(host), "+images": generates_images(host)}
    added = (word for word, is_offered in offers.items() if is_offered)
    return " ".join([model_of(host), *sorted(left_out(general_config(host))), *added])


@derived
def family(host: Snapshot) -> Family:
    """Tell the model's family from a trial run's tools, or else from its name."""
    known = catalogs.host_tools(host.record)
    sent = {t.name for t in known if not t.server and t.extra.get(SETUP) == setup(host)}
    if not sent:
        return family_of(model_of(host))
    return "code" if "exec" in sent else "search" if "tool_search" in sent else "plain"


def family_of(model: str) -> Family:
    """Guess a model's family from its name. An empty name means Codex's default model."""
    name = model.rpartition("/")[2]
    if name.startswith("gpt-5.5"):
        return "search"
    return "code" if re.match(r"$|gpt-(5\.6|[6-9]|daybreak)|codex-auto", name) else "plain"


def table_of(host: Snapshot) -> BuiltInTable:
    table = dict(_table_for(family(host), model_of(host)))
    if searches_itself(host):
        table["web_search"] = table["web_search"]._replace(tokens=_OWN_SEARCH_TOKENS)
    elif family(host) == "code":  # such a model has no other web search
        table["web_search"] = table["web_search"]._replace(idle=True)
    if not generates_images(host):
        table["imagegen"] = table["imagegen"]._replace(tokens=None, idle=True)
    return table


def _table_for(family: Family, model: str) -> BuiltInTable:
    column, name = ("plain", "search", "code").index(family), model.rpartition("/")[2]
    lacking = [
        tool for models, tools in _LACKING.items() if re.match(models, name) for tool in tools
    ]
    table = {}
    for tool, row in _TOOLS.items():
        tokens = None if tool in lacking else row[2:][column]
        table[tool] = BuiltIn(
            *row[:2],
            tokens or None,
            idle=tokens is None,
            deferred=tokens == _DEFERRED and tool != "web_search",
            plumbing=tool == "tool_search",
        )
    return table
