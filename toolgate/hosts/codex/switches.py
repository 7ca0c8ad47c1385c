"""The keys of config.toml with which Codex leaves out the tools that are off."""

import os
from collections.abc import Callable, Iterator

from toolgate.core.cost import Effect
from toolgate.core.rules.policy import Policy
from toolgate.core.text import some
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.codex.config import SERVERS, config_file, layered, projects_here, users_config
from toolgate.hosts.codex.table import SWITCHES, forcing_agents, left_out
from toolgate.hosts.files.documents import at, list_at, table_at
from toolgate.hosts.files.entries import Entry
from toolgate.hosts.parts.script import has_script
from toolgate.hosts.parts.settings import content_under, kept_off, switch, switched_off
from toolgate.hosts.snapshot import Snapshot, derived
from toolgate.hosts.spec import Part, Wanted
from toolgate.store import paths

DAEMON = Entry(("features", "daemon_auto_start"), False, rule="profiles")
_DAEMON_SOCKET = "app-server-control/app-server-control.sock"


def settings_for(policy: Policy, tools: list[Tool], config: Json) -> list[Entry]:
    """Return the settings that remove these tools from a Codex with this config.

    A project's server gets none in the user's file, since Codex would then not start elsewhere.
    """
    off, settings = {tool.name for tool in tools}, []
    for each in SWITCHES:
        leads = [name for name in each.leads if name in policy.tools]
        leads = [name for name in leads if not policy.tools[name].idle] or leads
        by_default = at(config, *each.keys) is None and each.default == each.off
        if leads and off.issuperset(leads) and not by_default:
            settings.append(switch(policy, leads, each.keys, each.off))
    if "spawn_agent" in off and (keys := forcing_agents(config)):
        settings.append(switch(policy, ["spawn_agent"], keys, False))
    for tool in tools:
        # Codex needs the server's own spelling of a name, which only a listing tells.
        if tool.called and not tool.unlisted and (keys := _denials(tool, config)):
            settings.append(switch(policy, [tool.name], keys, tool.remote_name, listed=True))
    return settings


def hidden_by(config: Json) -> Callable[[Tool], bool]:
    gone = left_out(config)

    def is_hidden(tool: Tool) -> bool:
        if not tool.server:
            return tool.name in gone
        keys = _denials(tool, config) if tool.called or tool.hosts else ()
        return bool(keys) and tool.remote_name in list_at(config, *keys)

    return is_hidden


def overrules(host: Snapshot, tool: Tool) -> str:
    return f"{paths.shown(config_file(host))} switches it off" if _by_user(host)(tool) else ""


def remarks(host: Snapshot, policy: Policy) -> list[str]:
    found = list(overrides(host, policy))
    if any(entry.identity == DAEMON.identity for entry in host.held("switch")):
        found.append(
            f"Codex's shared background server is switched off in {paths.shown(config_file(host))},"
            " because it would give every session the first one's profile."
        )
        if os.path.lexists(host.folder / _DAEMON_SOCKET):
            found.append(
                "That server is still running, and new sessions join it. Stop it with"
                " `codex app-server daemon stop`."
            )
    return found


def overrides(host: Snapshot, policy: Policy) -> Iterator[str]:
    """Name the tools that are off, and that a project's config brings back."""
    config = host.shared(config_file(host)).content
    for path, layer in projects_here(host).items():
        was_hidden, is_hidden = hidden_by(config), hidden_by(config := layered(config, layer))
        off = (tool for tool in switched_off(policy) if not tool.idle)
        if back := [tool.name for tool in off if was_hidden(tool) and not is_hidden(tool)]:
            yield f"{paths.shown(path)} overrides the settings that switch off {some(back)}."


def _wanted(host: Snapshot, policy: Policy) -> list[Entry]:
    own = users_config(host)
    settings = settings_for(policy, kept_off(host, policy), own)
    if at(own, *DAEMON.keys) is None and _profiles_differ(policy):
        settings.append(DAEMON)
    return settings


def _effects(host: Snapshot, policy: Policy) -> Callable[[Tool], Effect]:
    config = content_under(host, config_file(host), policy, _wanted)
    is_hidden = hidden_by(layered(config, *projects_here(host).values()))
    drops: Effect = Effect.ALL | Effect.DROPS

    def effect(tool: Tool) -> Effect:
        if is_hidden(tool):
            return drops
        return Effect.DEFERS if tool.deferred else Effect.NONE

    return effect


@derived
def _by_user(host: Snapshot) -> Callable[[Tool], bool]:
    return hidden_by(users_config(host))


def _denials(tool: Tool, config: Json) -> tuple[str, ...]:
    """The keys of the list that leaves a server's tool out, if the config can have one."""
    entry = table_at(config, SERVERS, tool.server)
    if "command" in entry or "url" in entry:
        return SERVERS, tool.server, "disabled_tools"
    for key in table_at(config, "plugins") if tool.package else ():
        if key.partition("@")[0] == tool.package:
            return "plugins", key, SERVERS, tool.server, "disabled_tools"
    return ()


def _profiles_differ(policy: Policy) -> bool:
    """Whether a profile that the user has written switches something off, or lifts it."""
    config = policy.rules.config
    return any(
        layer.user_disabled
        or layer.user_enabled
        or layer.tool_categories is not None
        or layer.identities is not None
        for layer in (*config.profiles.values(), *config.modified.values())
    )


SETTINGS = Part(
    "its settings",
    wants=lambda host, policy: Wanted(entries={config_file(host): _wanted(host, policy)}),
    installed=has_script,
    effects=_effects,
)
