"""The calls that Codex shows its hook."""

import re
from functools import cached_property
from pathlib import Path

from toolgate.core.hosted import (
    guessed_tool,
    is_proven,
    named_in,
    owners,
    prefixes,
    usual_name,
    with_lost_parts,
)
from toolgate.core.tools.tool import Tool
from toolgate.hosts.codex.config import (
    SERVERS,
    config_file,
    layered,
    plugin_servers,
    projects_here,
    users_config,
)
from toolgate.hosts.files.documents import table_at
from toolgate.hosts.files.gateway_line import ENTRY, runs_other_server
from toolgate.hosts.parts.calls import Calls
from toolgate.hosts.parts.hook_process import call_key
from toolgate.hosts.parts.servers import is_disabled

_NAMESPACE = re.compile(
    r"^(multi_agent_v1|collaboration|clock|goals|message_user|image_gen)(?=[a-z])"
)
# The apps of a ChatGPT account share one server, and each has a namespace in it.
_SERVER = re.compile(r"mcp__((?:codex_apps__(?=.+__.))?.+?)__(.*)")


class CodexCalls(Calls):
    """Works out which tools a call in Codex's hook may mean. Codex gives only its own name."""

    def watched_files(self) -> list[Path]:
        folders = self.host.cwd, *self.host.cwd.parents
        return [config_file(self.host), *(each / ".codex/config.toml" for each in folders)]

    def key(self, tool: Tool) -> str:
        if not tool.server:
            return call_key(tool.name)
        name = usual_name(self.host.spec.spell, tool.server, tool.remote_name)
        return call_key(name) if tool.server in self._unmistakable else ""

    def meanings(self, name: str, server: str, remote_name: str, listed: list[Tool]) -> list[Tool]:
        if not (parts := _SERVER.fullmatch(name)):
            return [Tool("web_search" if name == "webrun" else _NAMESPACE.sub("", name))]
        spell, rules = self.host.spec.spell, self.live.rules
        rests = owners(spell, name, self._servers)
        if parts[1] == ENTRY and not rests:
            return []
        # Without an owner in the files, it is an app or a server from Codex's command line.
        among = rests or owners(spell, name, {tool.server for tool in listed})
        known = [t for t in listed if t.server in among and name in spell(t.server, t.remote_name)]
        if known:
            unlisted = rests.keys() - {tool.server for tool in listed}
            rests = {each: rest for each, rest in rests.items() if each in unlisted}
        elif not rests:
            rests = {parts[1]: parts[2]}
        named = named_in(rules, spell, name, rests)
        guesses = [
            with_lost_parts(self._guess(*each, name), spell, rules) for each in rests.items()
        ]
        return list(filter(is_proven, [*known, *named])) or [*known, *guesses, *named]

    def _guess(self, server: str, rest: str, name: str) -> Tool:
        plugin, is_exact = self._servers.get(server, ""), server in self._servers
        return guessed_tool(self.host.spec.spell, server, rest, name, plugin, is_exact)

    @cached_property
    def _servers(self) -> dict[str, str]:
        """Each server here other than the gateway, with the plugin that it came with."""
        own = users_config(self.host)
        config = layered(own, *projects_here(self.host).values())
        installed = plugin_servers(self.host, config)
        servers = {name: key.partition("@")[0] for key, _, each in installed for name in each}
        for name in table_at(config, SERVERS):
            is_other = name in self.project_servers or runs_other_server(
                table_at(own, SERVERS, name)
            )
            if is_other and not is_disabled(table_at(config, SERVERS, name)):
                servers[name] = ""
        return servers

    @cached_property
    def _unmistakable(self) -> set[str]:
        """The servers whose tools' names can't be those of another server's."""
        starts = {each: prefixes(self.host.spec.spell, each)[0] for each in self._servers}
        return {
            server
            for server, start in starts.items()
            if sum(start.startswith(each) or each.startswith(start) for each in starts.values())
            == 1
        }
