"""Deciding about the calls that a hook is shown."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.parts.hook_process import call_key, stamp
from toolgate.hosts.prompts import those_off, use_refusal
from toolgate.hosts.snapshot import Snapshot
from toolgate.store import baselines, catalogs, files, paths, reports
from toolgate.store.live import LivePolicy
from toolgate.store.places import worktree_files


class Calls(ABC):
    """Decides the calls that a hook is shown. A subclass says how its host names them."""

    def __init__(self, host: Snapshot) -> None:
        self.host = host

    @cached_property
    def live(self) -> LivePolicy:
        return LivePolicy(self.host.name, folder=self.host.cwd, host=self.host.name)

    @cached_property
    def project_servers(self) -> Mapping[str, str]:
        return self.host.spec.project_servers(self.host, self.host.cwd)

    @abstractmethod
    def watched_files(self) -> list[Path]:
        """Return the host's files that say which servers there are here."""

    @abstractmethod
    def meanings(self, name: str, server: str, remote_name: str, listed: list[Tool]) -> list[Tool]:
        """Return each tool that a call may mean, or none if the gateway gates the call.

        `listed` are the tools of the servers that have been listed for this folder.
        """

    @abstractmethod
    def key(self, tool: Tool) -> str:
        """Return the `call_key` of a listed tool, or nothing if only `meanings` can tell."""

    def decide(self, name: str, server: str, remote_name: str) -> Json:
        """Decide this call and those of the tools known in the folder, as a memo for the hook."""
        record, folder, key = self.host.record, self.host.cwd, call_key(remote_name or name, server)
        sources = [paths.config_file(), paths.data_dir(), catalogs.host_file(record)]
        sources += [baselines.waiting_file(), *self.watched_files(), *worktree_files(folder)]
        made, watched = time.time(), {str(path): stamp(str(path)) for path in sources}

        reported = [tool for tool in catalogs.host_tools(record) if tool.is_tool]
        known = self.host.spec.tools(self.host, reported)
        here = reports.as_listed_for(known, self.project_servers)
        here = [tool for tool in here if reports.is_in(tool, folder)]
        listed = [tool for tool in here if tool.server and not tool.unlisted]
        built_in = {tool.name: tool for tool in known if not tool.server}
        meant = [
            tool if tool.server else built_in.get(tool.name, tool)
            for tool in self.meanings(name, server, remote_name, listed)
        ]
        if meant and not any(meant[0].name == tool.name for tool in here):
            with suppress(ToolgateError):  # only a cache
                reports.record(record, meant[:1], folder=folder)

        sure = [(self.key(tool), tool) for tool in here if not tool.unlisted]
        policy, refusals = self.live.judge([tool for _, tool in sure]), dict[str, str]()
        for each, tool in sure:
            refusals[each] = refusals.get(each) or _refusal(policy, tool.name)
        reasons = (_refusal(self.live.judge([tool]), tool.name) for tool in meant)
        refusals[key] = next(filter(None, reasons), "")
        naming = [each for form in self.host.spec.prompt.lists for each in form.arguments]
        return {"made": made, "watched": watched, "refusals": refusals, "naming": naming}

    def refuse_use(self, name: str, arguments: Json) -> str:
        """Say why a built-in tool may not use the skill or subagent that it is given, if so."""
        tools = {tool.name for tool in self.meanings(name, "", "", [])}
        forms = (form for form in self.host.spec.prompt.lists if form.tool in tools)
        used = ((form.kind, each) for form in forms for each in form.names_in(arguments))
        known = {tool.name: tool for tool in catalogs.host_tools(self.host.record)}
        return next(map(use_refusal, those_off(self.live.policy, used, known)), "")

    def remember(self, path: str, memo: Json) -> None:
        with suppress(ToolgateError):  # only a cache
            files.write(Path(path), json.dumps(memo).encode(), files.PRIVATE, durable=False)


def _refusal(policy: Policy, name: str) -> str:
    if policy.state(name) != "off":
        return ""
    if policy.rules.error:
        return f"toolgate can't read its rules. Tell the user: {policy.rules.error}"
    return f"The user has switched {name} off in toolgate. Do not try to reach it in another way."
