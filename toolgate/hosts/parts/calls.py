"""Deciding about the calls that a hook is shown."""

import json
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.parts.hook_process import call_key, stamp
from toolgate.hosts.snapshot import Snapshot
from toolgate.store import baselines, catalogs, files, paths, reports
from toolgate.store.live import LivePolicy
from toolgate.store.places import worktree_files


class Calls(ABC):
    """Decides the calls that a hook is shown. A subclass says how its host names them."""

    def __init__(self, host: Snapshot) -> None:
        self.host = host

    @abstractmethod
    def key(self, tool: Tool) -> str:
        """The `call_key` of a call of this tool."""

    @abstractmethod
    def tool(self, name: str, server: str, remote_name: str) -> Tool | None:
        """The tool that a call means, from its name alone. None if the gateway gates the call."""

    def spellings(self, tool: Tool) -> Tool:
        """A tool that is known by the host's name alone, with each name that it may really have."""
        return tool

    def decide(self, name: str, server: str, remote_name: str) -> Json:
        """Decide this call and those of all tools known in the folder, as a memo for the hook."""
        host, folder, key = self.host.name, self.host.cwd, call_key(name, server)
        sources = [paths.config_file(), paths.data_dir(), catalogs.host_file(host)]
        sources.append(baselines.waiting_file())
        sources += worktree_files(folder)
        made, watched = time.time(), {str(path): stamp(str(path)) for path in sources}

        known = self.host.spec.tools(self.host, catalogs.host_tools(host))
        tools = {self.key(tool): tool for tool in known if reports.is_in(tool, folder)}
        if key not in tools and (met := self.tool(name, server, remote_name)):
            met = next((tool for tool in known if self.key(tool) == self.key(met)), met)
            if self.key(met) not in tools:
                with suppress(ToolgateError):  # only a cache
                    reports.save_seen(host, folder, [met])
            tools[key] = met

        live = LivePolicy(host, folder=folder, host=host)
        policy = live.judge([self.spellings(t) if t.unlisted else t for t in tools.values()])
        refusals = {key: ""} | {each: _refusal(policy, t.name) for each, t in tools.items()}
        return {"made": made, "watched": watched, "refusals": refusals}

    def remember(self, path: str, memo: Json) -> None:
        with suppress(ToolgateError):  # only a cache
            files.write(Path(path), json.dumps(memo).encode(), files.PRIVATE, durable=False)


def _refusal(policy: Policy, name: str) -> str:
    if policy.state(name) != "off":
        return ""
    if policy.rules.error:
        return f"toolgate can't read its rules. Tell the user: {policy.rules.error}"
    return f"The user has switched {name} off in toolgate. Do not try to reach it in another way."
