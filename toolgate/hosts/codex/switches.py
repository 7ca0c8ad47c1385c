"""The keys of config.toml with which Codex leaves out the tools that are off."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from toolgate.core.cost import Effect
from toolgate.core.rules.policy import Policy
from toolgate.core.text import some
from toolgate.core.tools.skills import without_kind
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.codex.config import (
    SERVERS,
    config_file,
    general_config,
    in_force,
    layered,
    managed_layers,
    plugin_servers,
    profile_layers,
    projects_here,
    system_defaults,
    users_config,
    version_fault,
)
from toolgate.hosts.codex.hook import obstacle
from toolgate.hosts.codex.table import (
    RESOURCE_TOOLS,
    SWITCHES,
    family,
    forcing_agents,
    left_out,
    unhooked,
)
from toolgate.hosts.files.documents import at, list_at, table_at
from toolgate.hosts.files.entries import Entry, Keys
from toolgate.hosts.files.gateway_line import runs_gateway
from toolgate.hosts.parts.gateway import borrowed
from toolgate.hosts.parts.script import has_script
from toolgate.hosts.parts.servers import is_disabled
from toolgate.hosts.parts.settings import (
    content_under,
    is_server_kept_off,
    kept_off,
    server_switch,
    switch,
    switched_off,
)
from toolgate.hosts.snapshot import Snapshot, derived
from toolgate.hosts.spec import Part, Problem, Wanted
from toolgate.store import paths

DAEMON = Entry(("features", "daemon_auto_start"), False, rule="profiles")
SKILLS = ("skills", "config")
_ENABLED, _DENIED = "enabled", "disabled_tools"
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
        if tool.called and not tool.unlisted and (keys := _server_keys(tool, config)):
            denied = *keys, _DENIED
            settings.append(switch(policy, [tool.name], denied, tool.remote_name, listed=True))
    return settings


def skill_switches(policy: Policy, skills: list[Tool]) -> list[Entry]:
    return [
        switch(policy, [each.name], SKILLS, skill_setting(each.name, False), listed=True)
        for each in skills
        if "," not in each.name  # a marker would read it as two names
    ]


def skill_setting(name: str, is_enabled: bool) -> Json:
    return {"name": without_kind(name), _ENABLED: is_enabled}


def server_switches(
    host: Snapshot, policy: Policy, config: Json, is_off: Callable[[str], bool]
) -> list[Entry]:
    """Return the settings that keep the servers which are off from starting."""
    entries = table_at(config, SERVERS).items()
    found: dict[Keys, Json] = {
        (SERVERS, name): each for name, each in entries if has_transport(each)
    }
    for key, _, servers in plugin_servers(host, config):
        found |= {("plugins", key, SERVERS, name): each for name, each in servers.items()}
    # Another machine may have a plugin that this one lacks.
    held = (each.keys[:-1] for each in host.held("switch") if each.keys[-1] == _ENABLED)
    found |= {keys: {} for keys in held if keys[0] == "plugins" and keys not in found}
    borrowed_here = {(SERVERS, name) for name in borrowed(host)}
    return [
        server_switch(policy, keys[-1], (*keys, _ENABLED), False)
        for keys, entry in found.items()
        if keys not in borrowed_here and not runs_gateway(table_at(entry)) and is_off(keys[-1])
    ]


def has_transport(entry: object) -> bool:
    """Say whether an entry defines a server.

    Codex does not start with one that only adds settings.
    """
    return isinstance(entry, dict) and ("command" in entry or "url" in entry)


def hidden_by(host: Snapshot, config: Json) -> Callable[[Tool], bool]:
    """Return a test for the tools that a config keeps out of Codex's request."""
    # Where no gateway runs, a borrowed server is simply off.
    gone, borrowed_here = left_out(config), set(borrowed(host) if host.connection else ())

    skills = {str(at(each, "name")): at(each, _ENABLED) for each in list_at(config, *SKILLS)}

    def is_hidden(tool: Tool) -> bool:
        if tool.kind == "skill":
            return skills.get(without_kind(tool.name)) is False
        if not tool.server:
            return tool.name in gone
        if not (keys := _server_keys(tool, config) if tool.called or tool.hosts else ()):
            return False
        entry = table_at(config, *keys)
        # The gateway reads only the user's entries.
        if tool.server in borrowed_here and keys[0] == SERVERS:
            entry = table_at(users_config(host), *keys)
        return is_disabled(entry) or tool.remote_name in list_at(entry, _DENIED)

    return is_hidden


def own_rule_against(host: Snapshot, tool: Tool) -> str:
    return f"{paths.shown(config_file(host))} switches it off" if _by_user(host)(tool) else ""


def remarks(host: Snapshot, policy: Policy) -> list[str]:
    found = [f"{problem.what} {problem.fix}" for problem in overriding_files(host, policy)]
    is_hosted = family(host) != "code" and "web_search" in unhooked(host)
    if is_hosted and policy.state("web_search") == "off":
        found.append(
            "With this model, `codex --search` brings web_search back for one session, unless you"
            " start it with `toolgate run codex`."
        )
    if any(entry.identity == DAEMON.identity for entry in host.held("switch")):
        found.append(
            f"Codex's shared background server is switched off in {paths.shown(config_file(host))},"
            " because it would give every session the first one's profile."
        )
        if os.path.lexists(host.folder / _DAEMON_SOCKET):
            found.append(
                "That server is still running, so new sessions join it and ignore their own"
                " TOOLGATE_PROFILE. Stop it with `codex app-server daemon stop`."
            )
    elif at(general_config(host), *DAEMON.keys) is True and _profiles_differ(policy):
        found.append(
            "Your settings keep Codex's shared sessions on, so each gets the TOOLGATE_PROFILE of"
            " the first. To choose a profile for one session, use `toolgate run codex`."
        )
    return found


def overriding_files(host: Snapshot, policy: Policy) -> list[Problem]:
    """Name the tools that are off, and that another file of settings brings back."""
    config, found = layered(system_defaults(host), host.shared(config_file(host)).content), []
    run = "Start Codex with `toolgate run codex` to keep that off."

    def report(path: Path, below: Json, above: Json, fix: str, when: str = "") -> None:
        was_hidden, is_hidden = hidden_by(host, below), hidden_by(host, above)
        off = (tool for tool in switched_off(policy) if not tool.idle)
        if back := [tool.name for tool in off if was_hidden(tool) and not is_hidden(tool)]:
            what = f"{when}{paths.shown(path)} overrides the settings that switch off {some(back)}."
            found.append(Problem(what, fix, serious=False))

    for path, layer in profile_layers(host).items():
        when = f"With `-p {path.name.removesuffix('.config.toml')}`, "
        report(path, config, layered(config, layer), run, when)
        if obstacle(host, layered(config, layer)) != obstacle(host, config):
            what = f"{when}{paths.shown(path)} switches toolgate's hook off."
            found.append(Problem(what, "Start Codex with `toolgate run codex`.", serious=False))
    for path, layer in projects_here(host).items():
        report(path, config, config := layered(config, layer), run)
    for path, layer in managed_layers(host).items():
        report(path, config, config := layered(config, layer), "Ask your administrator.")
    return found


def _wanted(host: Snapshot, policy: Policy) -> list[Entry]:
    if version_fault(host):
        return []
    own = users_config(host)
    # A setting for a server that only this machine defines would stop Codex on the others.
    config = layered(system_defaults(host) | {SERVERS: {}}, own)
    settings = settings_for(policy, kept_off(host, policy), config)
    settings += skill_switches(policy, kept_off(host, policy, "skill"))
    settings += server_switches(host, policy, own, partial(is_server_kept_off, host, policy))
    if at(own, *DAEMON.keys) is None and _profiles_differ(policy):
        settings.append(DAEMON)
    return settings


def _effects(host: Snapshot, policy: Policy) -> Callable[[Tool], Effect]:
    content = content_under(host, config_file(host), policy, _wanted)
    config = in_force(host, content, *projects_here(host).values())
    is_hidden = hidden_by(host, config)
    drops: Effect = Effect.ALL | Effect.DROPS
    with_servers = () if family(host) == "code" or _starts_servers(host, config) else RESOURCE_TOOLS

    def effect(tool: Tool) -> Effect:
        if is_hidden(tool) or tool.name in with_servers:
            return drops
        return Effect.DEFERS if tool.deferred else Effect.NONE

    return effect


def _starts_servers(host: Snapshot, config: Json) -> bool:
    tables = [table_at(config, SERVERS), *(each for _, _, each in plugin_servers(host, config))]
    return any(not is_disabled(table_at(each, name)) for each in tables for name in each)


@derived
def _by_user(host: Snapshot) -> Callable[[Tool], bool]:
    return hidden_by(host, users_config(host))


def _server_keys(tool: Tool, config: Json) -> tuple[str, ...]:
    """Return the keys of the settings for a tool's server, if the config can have any."""
    if has_transport(at(config, SERVERS, tool.server)):
        return SERVERS, tool.server
    for key in table_at(config, "plugins") if tool.package else ():
        if key.partition("@")[0] == tool.package:
            return "plugins", key, SERVERS, tool.server
    return ()


def _profiles_differ(policy: Policy) -> bool:
    """Say whether a profile that the user has written switches something off, or lifts it."""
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
    fault=version_fault,
)
