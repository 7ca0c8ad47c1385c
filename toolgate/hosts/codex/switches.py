"""The keys of config.toml with which Codex leaves out the tools that are off."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from toolgate.core.cost import Effect
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.core.text import some
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.codex.config import CODEX, SERVERS, config_file, layered, project_layers
from toolgate.hosts.codex.table import FORCES_AGENTS, SWITCHES
from toolgate.hosts.files.entries import Setting, with_settings
from toolgate.hosts.files.values import at, list_at, table_at
from toolgate.hosts.parts.settings import HostSettings
from toolgate.hosts.plans import Plan
from toolgate.hosts.settings.standing import is_hosted, is_saved, standing, switched_off
from toolgate.hosts.spec import Problem
from toolgate.store import paths

DAEMON = Setting(("features", "daemon_auto_start"), False)
_DAEMON_SOCKET = "app-server-control/app-server-control.sock"


def settings_for(policy: Policy, config: Json) -> list[Setting]:
    """The settings that remove the tools that are off from a Codex with this config."""
    off, settings = switched_off(policy), []
    for switch in SWITCHES:
        leads = [name for name in switch.leads if name in policy.tools]
        leads = [name for name in leads if not policy.tools[name].idle] or leads
        by_default = at(config, *switch.keys) is None and switch.default == switch.off
        if leads and off.issuperset(leads) and not by_default:
            settings.append(Setting(switch.keys, switch.off))
    if "spawn_agent" in off and (keys := _forcing_agents(config)):
        settings.append(Setting(keys, False))
    for tool in (policy.tools[name] for name in sorted(off)):
        # Codex needs the server's own spelling of a name, which only a listing tells.
        if is_hosted(tool) and not tool.unlisted and (keys := _denials(tool, config)):
            settings.append(Setting(keys, tool.remote_name, listed=True))
    return settings


def left_out(config: Json) -> set[str]:
    """The built-in tools that a config takes away."""
    gone: set[str] = set()
    for switch in SWITCHES:
        value = at(config, *switch.keys)
        forced = "spawn_agent" in switch.leads and _forcing_agents(config)
        if (switch.default if value is None else value) == switch.off and not forced:
            gone.update(switch.leads, switch.companions)
    return gone


def hidden_by(config: Json) -> Callable[[Tool], bool]:
    gone = left_out(config)

    def is_hidden(tool: Tool) -> bool:
        if not tool.server:
            return tool.name in gone
        keys = _denials(tool, config) if is_hosted(tool) else ()
        return bool(keys) and tool.remote_name in list_at(config, *keys)

    return is_hidden


class Switches(HostSettings):
    """The settings that toolgate keeps in Codex's config.toml, to leave tools out of requests.

    A project's server gets no setting here, since Codex would then fail to start in other folders.
    """

    def __init__(self) -> None:
        super().__init__(CODEX, config_file())

    def effect(self, tool: Tool) -> Effect:
        return Effect.DEFERS if tool.deferred else Effect.NONE

    def effects(self, policy: Policy) -> Callable[[Tool], Effect]:
        is_hidden = hidden_by(layered(self._following(policy), *self._projects.values()))
        return lambda tool: Effect.ALL | Effect.DROPS if is_hidden(tool) else self.effect(tool)

    def overrules(self, tool: Tool) -> str:
        return f"{paths.shown(self.path)} switches it off" if self._is_users_wish(tool) else ""

    def wanted(self, policy: Policy) -> list[Setting]:
        own = self.users_own()
        settings = settings_for(standing(policy), own)
        if at(own, *DAEMON.keys) is None and _profiles_differ(policy):
            settings.append(DAEMON)
        return settings

    def plan(self, policy: Policy) -> Plan:
        vars(self).pop("content", None)  # servers may have moved since it was read
        return super().plan(policy)

    def plan_without(self, servers: Collection[str], policy: Policy) -> Plan:
        """A plan that drops toolgate's settings for servers that are about to move.

        Otherwise those settings would move with the servers, and count as the user's own.
        """
        own = [(SERVERS, name) for name in servers]
        return self._plan([s for s in self.wanted(policy) if s.keys[:2] not in own], stays=True)

    def remarks(self, policy: Policy) -> Iterator[str]:
        yield from self._overrides(policy)
        where = paths.shown(self.path)
        if at(self.users_own(), *DAEMON.keys) is None and at(self.content, *DAEMON.keys) is False:
            yield (
                f"Codex's shared background server is switched off in {where}, because it would"
                " give every session the first one's profile."
            )
            if os.path.lexists(self.path.parent / _DAEMON_SOCKET):
                yield (
                    "That server is still running, and new sessions join it. Stop it with"
                    " `codex app-server daemon stop`."
                )

    def check(self, policy: Policy) -> list[Problem]:
        fix = "Start Codex with `toolgate run codex` there."
        overrides = self._overrides(policy) if self.installed() else ()
        return super().check(policy) + [Problem(what, fix, serious=False) for what in overrides]

    def _overrides(self, policy: Policy) -> Iterator[str]:
        off, config = [policy.tools[name] for name in sorted(switched_off(policy))], self.content
        for path, layer in self._projects.items():
            was_hidden, is_hidden = hidden_by(config), hidden_by(config := layered(config, layer))
            if back := [t.name for t in off if not t.idle and was_hidden(t) and not is_hidden(t)]:
                yield f"{paths.shown(path)} overrides the settings that switch off {some(back)}."

    def _following(self, policy: Policy) -> Json:
        if is_saved(policy):
            return self.content
        with suppress(ToolgateError):
            return with_settings(self.users_own(), self.wanted(policy))[0]
        return self.content

    @cached_property
    def _is_users_wish(self) -> Callable[[Tool], bool]:
        return hidden_by(self.users_own())

    @cached_property
    def _projects(self) -> dict[Path, Json]:
        return project_layers(self.content, Path.cwd())


def _denials(tool: Tool, config: Json) -> tuple[str, ...]:
    """The keys of the list that leaves a server's tool out, if the config can have one."""
    entry = table_at(config, SERVERS, tool.server)
    if "command" in entry or "url" in entry:
        return SERVERS, tool.server, "disabled_tools"
    for key in table_at(config, "plugins") if tool.package else ():
        if key.partition("@")[0] == tool.package:
            return "plugins", key, SERVERS, tool.server, "disabled_tools"
    return ()


def _forcing_agents(config: Json) -> tuple[str, ...]:
    """The keys of the feature that forces subagents on, if it is set as a flag or a table."""
    spellings = FORCES_AGENTS, (*FORCES_AGENTS, "enabled")
    return next((keys for keys in spellings if at(config, *keys) is True), ())


def _profiles_differ(policy: Policy) -> bool:
    """Whether a profile that the user has written switches something off."""
    config = policy.rules.config
    return any(
        layer.user_disabled or layer.tool_categories is not None or layer.identities is not None
        for layer in (*config.profiles.values(), *config.modified.values())
    )
