"""What Gemini CLI's settings, policies, hooks, agents and extensions say about a server."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from toolgate.core.servers import Server, variables
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.files.documents import at, list_at, table_at
from toolgate.hosts.files.gateway_line import ENTRY
from toolgate.hosts.gemini.config import SYSTEM, enablement_file, system_files
from toolgate.hosts.gemini.extension import is_blocked
from toolgate.hosts.gemini.servers import POLICY
from toolgate.hosts.parts.permissions import Permissions, Renamed
from toolgate.hosts.parts.servers import CannotRun
from toolgate.store import paths

_PLAIN_RULE = {"toolName", "mcpName", "decision", "priority", "denyMessage", "deny_message"}


class GeminiPermissions(Permissions):
    """Gemini CLI's rules about servers, from user, system, extension and project files."""

    name_start = "mcp_"

    def other_files(self) -> Iterable[Path]:
        yield from system_files()
        yield from (folder / "settings.json" for folder in self._projects)
        for name in ("gemini-extension.json", "hooks/hooks.json"):
            found = sorted(self.path.parent.glob(f"extensions/*/{name}"))
            # What toolgate's own extension excludes is no rule of the user's.
            yield from (path for path in found if not path.is_relative_to(self.host.own_folder))

    def free_files(self) -> Iterable[Path]:
        for folder in (self.path.parent, *self._projects):
            yield from sorted(folder.glob("agents/*.md"))

    def login_file(self) -> Path:
        return self.path.with_name("mcp-oauth-tokens.json")

    def unread(self, layer: Json) -> Json:
        # A session can do without a rule that only spares a question.
        read = ("exclude", "allowed") if self.running else ("exclude",)
        tools = {key: value for key, value in table_at(layer, "tools").items() if key not in read}
        known = self.format.key, "excludeTools"
        return {key: value for key, value in layer.items() if key not in known} | {"tools": tools}

    def obstacle(self) -> str:
        if why := is_blocked(self.host):
            return why
        if at(self._enablement, ENTRY, "enabled") is False:
            return f'{paths.shown(enablement_file(self.host))} switches "{ENTRY}" off'
        if os.environ.get("GEMINI_SANDBOX", "").lower() not in ("", "0", "false"):
            return "GEMINI_SANDBOX is set, and toolgate's files are out of a sandbox's reach"
        for path, layer in self.all_layers.items():
            sandbox, where = at(layer, "tools", "sandbox"), paths.shown(path)
            if self._in_project(path):
                continue
            if sandbox and at(sandbox, "enabled") is not False:
                return f"{where} sets tools.sandbox, and toolgate's files are out of its reach"
            if at(layer, "admin", "mcp", "config") or at(layer, "admin", "mcp", "enabled") is False:
                return f"admin.mcp in {where} decides which servers run"
            if key := _blocking(layer, ENTRY):
                return f'{key} in {where} keeps a server named "{ENTRY}" from running'
        return ""

    def is_other_server(self, entry: Json) -> bool:
        return any(at(entry, key) for key in ("command", "url", "httpUrl"))

    def check(self, name: str, server: Server) -> None:
        if at(self._enablement, name.lower().strip(), "enabled") is False:
            raise CannotRun("it is disabled")
        entries = table_at(self.document, self.format.key)
        if sum(other.lower() == name.lower() for other in entries) > 1:
            raise CannotRun("one switch would hold for it and another server of almost that name")
        if self.format.approval(table_at(entries, name)) and not self.running:
            self._check_policy_is_read()
        for path, layer in self.all_layers.items():
            listed = self._in_project(path) and name in list_at(layer, "mcp", "allowed")
            listed = listed and not self.running
            if key := _blocking(layer, name) or ("mcp.allowed" if listed else ""):
                raise CannotRun(f"{key} in {paths.shown(path)} decides whether it runs")
            blocked = list_at(layer, "security", "environmentVariableRedaction", "blocked")
            if {str(each).upper() for each in blocked} & {*map(str.upper, variables(server))}:
                raise CannotRun(
                    f"it uses a variable that {paths.shown(path)} keeps from other servers"
                )
        super().check(name, server)

    def exclusions(self, name: str, server: Server, tools: Sequence[Tool]) -> tuple[str, ...]:
        renamed = [self.renamed(name, tool) for tool in tools]
        denied: list[str] = []
        for path, rule in self._rules():
            held = [own for word in _words(rule) for own in self._named(word, rule, name, renamed)]
            held = [own for own in held if not server.excludes(own)]
            if rule.get("decision") != "deny" or not rule.keys() <= _PLAIN_RULE:
                if self.running:  # only the tools at hand matter, and no rule that allows them
                    is_loose = rule.get("decision") == "allow"
                    held = [] if is_loose else [t.own for t in renamed if _fits(t.own, held)]
                if held:
                    raise CannotRun(f"a rule in {paths.shown(path)} names its tools")
            elif "*" in held and not self.running:
                raise CannotRun(f"{paths.shown(path)} denies all of its tools")
            denied += (own if "*" in own else glob.escape(own) for own in held)
        server = replace(server, exclude=(*server.exclude, *dict.fromkeys(denied)))
        return super().exclusions(name, server, tools)

    def _check_policy_is_read(self) -> None:
        for path, layer in self.all_layers.items():
            if layer.get("policyPaths") and not self._in_project(path):
                where = paths.shown(path)
                raise CannotRun(f"it has trust, which policyPaths in {where} denies the gateway")

    def _named(self, word: str, rule: Json, name: str, tools: list[Renamed]) -> list[str]:
        """Return the tools that a rule's `word` matches now, and would miss behind the gateway."""
        scope, prefix = rule.get("mcpName"), self.prefix(name)
        if scope not in (None, "*", name) or (word in ("*", "mcp_*") and scope != name):
            return []
        if word.startswith(prefix) or scope == name:
            return [t.own for t in tools if t.old == word] or [word.removeprefix(prefix)]
        spellings = {t.own: (t.own, t.old, f"{name}__{t.own}") for t in tools}
        return [own for own, each in spellings.items() if any(fnmatchcase(s, word) for s in each)]

    def _rules(self) -> Iterator[tuple[Path, Json]]:
        """Yield all policy rules. Each list of excluded tools becomes a rule that denies them."""
        for path, layer in self.all_layers.items():
            names = [*list_at(layer, "tools", "exclude"), *list_at(layer, "excludeTools")]
            yield path, {"toolName": names, "decision": "deny"}
        yield from self._policies

    @cached_property
    def _policies(self) -> list[tuple[Path, Json]]:
        home = self.path.parent
        places = [home / "policies", SYSTEM / "policies", *home.glob("extensions/*/policies")]
        places += [folder / "policies" for folder in self._projects]
        for layer in self.all_layers.values():
            more = [*list_at(layer, "policyPaths"), *list_at(layer, "adminPolicyPaths")]
            places += [Path(os.path.expanduser(os.path.expandvars(str(each)))) for each in more]
        found = []
        for place in places if self.installed else ():
            for path in sorted(place.glob("*.toml")) or [place]:
                if path.suffix == ".toml" and path != home / POLICY:
                    policy = self.host.settings(path)
                    rules = [*list_at(policy, "rule"), *list_at(policy, "safety_checker")]
                    found += [(path, rule) for rule in rules if isinstance(rule, dict)]
        return found

    @cached_property
    def _projects(self) -> list[Path]:
        known = [*table_at(self._beside("projects.json"), "projects")]
        folders = self.projects([*known, *self._beside("trustedFolders.json")])
        return [folder / ".gemini" for folder in folders if folder != Path.home()]

    def _in_project(self, path: Path) -> bool:
        return (
            self.installed and path != self.path and bool({*path.parents[:2]} & {*self._projects})
        )

    @cached_property
    def _enablement(self) -> Json:
        return self.host.shared(enablement_file(self.host)).own if self.installed else {}

    def _beside(self, name: str) -> Json:
        return self.host.settings(self.path.with_name(name)) if self.installed else {}


def _fits(tool: str, patterns: list[str]) -> bool:
    return any(tool == each or fnmatchcase(tool, each) for each in patterns)


def _words(rule: Json) -> list[str]:
    return ["*"] if "toolName" not in rule else [str(word) for word in list_at(rule, "toolName")]


def _blocking(layer: Json, name: str) -> str:
    """Return the key, if any, that keeps a server from running."""
    allowed = [str(each).lower() for each in list_at(layer, "mcp", "allowed")]
    excluded = [str(each).lower() for each in list_at(layer, "mcp", "excluded")]
    if name.lower() in excluded or "*" in excluded:
        return "mcp.excluded"
    return "mcp.allowed" if allowed and name.lower() not in allowed else ""
