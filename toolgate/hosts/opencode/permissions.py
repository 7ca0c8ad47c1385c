"""What opencode's permissions, agents and plugins say about a server."""

import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import dropwhile
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from toolgate.core.rules.selectors import is_exception, last_match
from toolgate.core.servers import Server
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.files.documents import table_at
from toolgate.hosts.files.gateway_line import ENTRY
from toolgate.hosts.opencode.own_rules import argument_tables
from toolgate.hosts.opencode.servers import file_names, user_files, variable
from toolgate.hosts.parts.permissions import Permissions
from toolgate.hosts.parts.servers import CannotRun, exclusion
from toolgate.hosts.spec import system_folder

# Patterns over tools' names, each with its action. The last match decides.
Actions = list[tuple[str, Any]]


class OpencodePermissions(Permissions):
    """opencode's rules about servers, which `import` carries over."""

    def other_files(self) -> Iterable[Path]:
        yield from user_files(self.host)
        for folder in (
            system_folder(self.host.name, self.host.name),
            *self.projects(()),
            *self._folders,
        ):
            yield from (folder / name for name in file_names(self.host))

    def free_files(self) -> Iterable[Path]:
        for folder in self._folders:
            for pattern in ("agent*/**/*.md", "mode*/*.md", "plugin*/*.[jt]s"):
                yield from sorted(folder.glob(pattern))

    def login_file(self) -> Path:
        data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
        return Path(data, self.host.name, "mcp-auth.json")

    def unread(self, layer: Json) -> Json:
        if layer is not self.document:
            return layer
        keys = "permissions", "agents", "experimental"
        return {"variable": os.environ.get(variable(self.host, "PERMISSION"))} | {
            k: layer.get(k) for k in keys
        }

    def exclusions(self, name: str, server: Server, tools: Sequence[Tool]) -> tuple[str, ...]:
        prefix, top = self.prefix(name), _permissions(self.document)
        agents = table_at(self.document, "agent") | table_at(self.document, "mode")
        contexts = {"permission": top}
        contexts |= {f"agent.{agent}": top + _permissions(own) for agent, own in agents.items()}
        # A pattern stands in for the tools that the server may gain.
        own_rules = [(p.removeprefix(prefix), act) for p, act in top if p.startswith(prefix)]
        future = [Tool(f"{name}__{p}", remote_name=p) for p, act in own_rules if act == "ask"]
        renamed = [self.renamed(name, tool) for tool in (*tools, *future)]
        denied = {
            t.own for t in renamed if all(_act(c, t.old) == "deny" for c in contexts.values())
        }
        if renamed and len(denied) == len(renamed):
            raise CannotRun("all of its tools are denied")
        for where, rules in contexts.items():
            for tool in renamed:
                old, new = _act(rules, tool.old), _act(rules, tool.new)
                if tool.own not in denied and old != new:
                    raise CannotRun(f"{where} gives {tool.old} a rule of its own: {old}")
                if old != "deny" == _act(rules, f"{ENTRY}_gate_tools"):
                    raise CannotRun(f"{where} would deny the loader, {ENTRY}_gate_tools")

        # Patterns are kept where they say the same, since they also hold for tools to come.
        closed = _act(top, prefix + "\0") == "deny"
        patterns = ["*"] if closed else []
        patterns += [name if act == "deny" else f"!{name}" for name, act in own_rules]
        exclude = tuple(dropwhile(is_exception, dict.fromkeys(patterns)))
        if any(Server(exclude=exclude).excludes(t.own) != (t.own in denied) for t in renamed):
            allowed = [tool.own for tool in renamed if tool.own not in denied]
            exclude = exclusion(allowed, ()) if closed else exclusion(None, sorted(denied))
        return super().exclusions(name, replace(server, exclude=exclude), tools)

    @cached_property
    def _folders(self) -> list[Path]:
        chosen = [
            Path(each) for each in [os.environ.get(variable(self.host, "CONFIG_DIR"))] if each
        ]
        projects = self.projects([str(Path.home())])
        return [self.host.folder, *chosen, *(folder / f".{self.host.name}" for folder in projects)]


def _permissions(settings: Json) -> Actions:
    """Return the actions for the argument "*", which is the only one that an MCP tool has."""
    tables = argument_tables(settings).items()
    return [(pattern, actions["*"]) for pattern, actions in tables if actions.get("*")]


def _act(rules: Actions, tool: str) -> Any:
    rule = last_match(rules, lambda it: fnmatchcase(tool, it[0]))
    return rule[1] if rule else "allow"
