"""What the parts share that switch tools off in a host's own settings."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.hosted import hosted_tool, server_names
from toolgate.core.rules.policy import Policy, State
from toolgate.core.servers import safe_name
from toolgate.core.tools.built_in import tools_in_host
from toolgate.core.tools.skills import ListKind
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.files.entries import Entry
from toolgate.hosts.guards import guard_of, left_to_guards
from toolgate.hosts.snapshot import Snapshot
from toolgate.store.config import decode_config, read_config

# The key under which a learned tool names the model and settings with which it was seen.
SETUP = "setup"
_decoded = lru_cache(maxsize=1)(decode_config)


def switched_off(policy: Policy, kind: ListKind | None = None) -> list[Tool]:
    """Return the tools that are off, or with a `kind` the skills or the subagents."""
    known, verdicts = policy.inventory, policy.verdicts
    among = known.skills_and_agents if kind else known.only_tools
    off = (known.tools[name] for name in sorted(n for n in among if verdicts[n].state == "off"))
    return [tool for tool in off if kind in (None, tool.kind)]


def kept_off(host: Snapshot, policy: Policy, kind: ListKind | None = None) -> list[Tool]:
    """Return the tools that a host's settings switch off under a `settings_policy`."""
    left = left_to_guards(host, policy)
    return [tool for tool in switched_off(policy, kind) if tool.name not in left]


def is_server_kept_off(host: Snapshot, policy: Policy, server: str) -> bool:
    """Say whether a host's settings switch all of a server off, with its future tools."""
    if not is_server_off(policy, server):
        return False
    any_tool = Tool(f"{server}__*", server=server, hosts=(host.name,))
    return is_server_off(policy, server, everywhere=True) or not guard_of(host, policy)(any_tool)


def is_server_off(policy: Policy, server: str, everywhere: bool = False) -> bool:
    """Say whether the rules switch off all of a server that has this name in a host's file."""
    return policy.is_server_off(*server_names(server), everywhere=everywhere)


def server_switch(policy: Policy, server: str, keys: tuple[str, ...], value: object) -> Entry:
    """Return the entry that keeps a server from starting, with the rule that asks for that."""
    any_tool = hosted_tool(server, {"name": "-"}, "-")
    entry = switch(Policy(policy.rules, [any_tool]), [any_tool.name], keys, value)
    return replace(entry, tools=(f"{safe_name(server)}__*",))


def switch(
    policy: Policy, tools: Iterable[str], keys: tuple[str, ...], value: object, listed: bool = False
) -> Entry:
    """Return the entry that switches these tools off, with the rule that asks for that."""
    names = tuple(tools)
    verdict = policy.verdicts[names[0]]
    return Entry(keys, value, listed, "switch", names, verdict.entry.strip() or verdict.key)


def content_under(
    host: Snapshot, path: Path, policy: Policy, wanted: Callable[[Snapshot, Policy], list[Entry]]
) -> Json:
    """Return a file's content under some rules.

    For the saved rules, what counts is what the file says. For others, such as those of a dry run,
    it is what the file would say.
    """
    file = host.shared(path)
    with suppress(ToolgateError):
        if _decoded(read_config()) != policy.rules.config:
            others = [entry for entry in file.held if entry.role != "switch"]
            return file.with_entries([*others, *wanted(host, settings_policy(host, policy))])[0]
    return file.content


def settings_policy(host: Snapshot, policy: Policy) -> Policy:
    """Return a host's policy under the rules that its settings follow."""
    now, rules = policy.rules, host.spec.settings_rules(policy.rules)
    if (now.config, now.place) == (rules.config, rules.place):
        return policy
    return policy.with_rules(rules)


def built_in(host: Snapshot, reported: list[Tool], setup: str) -> list[Tool]:
    """Return the built-in tools. What was learned with another model or settings is ignored."""
    learned = [tool for tool in reported if tool.extra.get(SETUP) == setup]
    # A row without tokens may be a tool that the host has and does not send.
    unsent = [Tool(name, idle=True) for name, row in host.table.items() if row.tokens and learned]
    met = [t for t in reported if (t.folders and not t.server) or not t.is_tool]
    return tools_in_host(host.table, [*met, *unsent, *learned])


def cannot_defer(tool: Tool, state: State) -> str:
    if state == "demand" and tool.hosts:
        return "it can't load that on demand, so it counts as on"
    return ""
