"""Running Codex against the capture endpoint."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
import tomli_w
from msgspec.structs import replace

from toolgate.core.tools.tokens import estimate
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.codex.config import (
    SERVERS,
    SYSTEM,
    config_file,
    layered,
    macos_policies,
    plugin_servers,
    projects_here,
    users_config,
)
from toolgate.hosts.codex.provider import ACTOR_HEADER, generates_images, has_search_service
from toolgate.hosts.codex.table import OWN_SEARCH, SWITCHES, setup
from toolgate.hosts.files.documents import at, list_at, table_at
from toolgate.hosts.files.entries import Entry, with_entries
from toolgate.hosts.parts.definitions import DefinitionFolder, folders_to_copy
from toolgate.hosts.parts.listing import OwnServer, own_servers
from toolgate.hosts.parts.servers import is_disabled
from toolgate.hosts.parts.settings import SETUP
from toolgate.hosts.parts.trial import Scratch, Trial

# The user's settings that change which tools are sent, and can't do anything else.
_FEATURES = "multi_agent multi_agent_v2 code_mode code_mode_only shell_tool unified_exec"
_FEATURES += " omit_skill_descriptions"
_FEATURES += " standalone_web_search"
_SETTINGS = (
    ("model",),
    *(("skills", name) for name in ("include_instructions", "max_context_tokens")),
    *(switch.keys for switch in SWITCHES),
    *(("features", name) for name in _FEATURES.split()),
)
# In code mode, `exec` describes other tools, each under a heading.
_NESTED = re.compile(r"\n(?=### `\w+`\n)")


class CodexTrial(Trial):
    """Runs Codex in a trial, with the user's model and switches, against the capture endpoint."""

    def servers(self) -> list[OwnServer]:
        own = users_config(self.host)
        return self.servers_in(own, layered(own, *projects_here(self.host).values()), self.host.cwd)

    def servers_in(self, own: Json, config: Json, folder: Path) -> list[OwnServer]:
        """Return the servers in a folder.

        `own` is the user's file, and `config` all layers merged.
        """
        mine, entries = table_at(own, SERVERS), table_at(config, SERVERS)
        found = list(own_servers(self.host, mine))
        for key, root, given in plugin_servers(self.host, config):
            for each in own_servers(self.host, given, key.partition("@")[0]):
                cwd = each.server.cwd and str(root / each.server.cwd)
                found.append(replace(each, server=replace(each.server, cwd=cwd)))
        here = {name: entry for name, entry in entries.items() if entry != mine.get(name)}
        return [*found, *own_servers(self.host, here, project=folder)]

    def definition_folders(self) -> list[DefinitionFolder]:
        host, shared, roles = self.host, ".agents/skills", ".codex/agents"
        return [
            *folders_to_copy(
                host, "skill", [host.folder / "skills"], [".codex/skills"], ".codex/skills"
            ),
            *folders_to_copy(host, "skill", [Path.home() / shared], [shared], shared),
            *folders_to_copy(host, "agent", [host.folder / "agents"], [roles], roles, "*.toml"),
        ]

    def system_files(self) -> list[Path]:
        return [*SYSTEM.glob("*.toml"), SYSTEM / "hooks.json", *macos_policies()]

    def set_up(self, scratch: Scratch) -> tuple[list[str], dict[str, str]]:
        file = self.host.shared(config_file(self.host))
        own = file.content if scratch.purpose == "gated" else file.own
        picked = [Entry(keys, at(own, *keys)) for keys in _SETTINGS if at(own, *keys) is not None]
        config = with_entries({}, picked)[0]
        config = layered(config, _lists_settings(own, scratch.home))
        if catalog := own.get("model_catalog_json"):
            config["model_catalog_json"] = str(self.host.folder / Path(str(catalog)).expanduser())
        plugins = (each for _, _, each in plugin_servers(self.host, own))
        entries = layered(*plugins, table_at(own, SERVERS))
        servers = {
            name: {"url": url, "required": True}
            | {"disabled_tools": list_at(entries, name, "disabled_tools")}
            for name, url in scratch.servers.items()
            if not is_disabled(table_at(entries, name))
        }
        # These two bring the tools of the user's provider and account, with no login.
        offers = {
            "supports_standalone_web_search": has_search_service(self.host),
            "http_headers": {ACTOR_HEADER: "made-up"} if generates_images(self.host) else {},
        }
        provider = {"name": "capture", "base_url": f"{scratch.url}/v1", "wire_api": "responses"}
        isolated = {
            "model_provider": "capture",
            "model_providers": {"capture": provider | offers},
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "features": dict.fromkeys(("plugins", "apps", "hooks", "shell_snapshot"), False),
            "cli_auth_credentials_store": "file",
            "mcp_oauth_credentials_store": "file",
            "project_root_markers": [],
            SERVERS: servers,
        }
        scratch.write({".codex/config.toml": tomli_w.dumps(layered(config, isolated)).encode()})
        return ["exec", "--ephemeral", "--skip-git-repo-check", "hi"], {}

    def definitions(self, request: Json) -> list[Json]:
        """In code mode, the tools are an item of the input."""
        items = (i for i in list_at(request, "input") if at(i, "type") == "additional_tools")
        return [*list_at(request, "tools"), *(t for item in items for t in list_at(item, "tools"))]

    def parse(self, definitions: list[Json]) -> list[Tool]:
        tools: list[Tool] = []
        for group in definitions:
            namespace = str(group.get("name", ""))
            start = f"{namespace.rstrip('_')}__" if namespace.startswith("mcp__") else ""
            for each in list_at(group, "tools") or [group]:
                name = each.get("name") or each["type"]
                tools += self._tools(start + name if start else _built_in(namespace, name), each)
        return tools

    def _tools(self, name: str, definition: Json) -> Iterator[Tool]:
        description = str(definition.get("description", ""))
        own, *nested = _NESTED.split(description) if name == "exec" else [description]
        for section in nested:
            heading, _, text = section.partition("\n")
            inner = heading.strip("#` ")
            namespace, _, name_there = inner.rpartition("__")
            inner = inner if inner.startswith("mcp__") else _built_in(namespace, name_there)
            yield self._tool(inner, text, {}, section)
        yield self._tool(
            name, own, table_at(definition, "parameters"), definition | {"description": own}
        )

    def _tool(self, name: str, description: str, schema: Json, sent: object) -> Tool:
        tokens = estimate(msgspec.json.encode(sent).decode())
        return Tool(name, description, schema, tokens=tokens, extra={SETUP: setup(self.host)})


def _lists_settings(own: Json, home: Path) -> Json:
    """Return the switches of skills, which may name a copy's path, and the roles' descriptions."""
    skills = [dict(table_at(each)) for each in list_at(own, "skills", "config")]
    for each in (each for each in skills if "path" in each):
        each["path"] = str(each["path"]).replace(str(Path.home()), str(home), 1)
    described = ((name, at(each, "description")) for name, each in table_at(own, "agents").items())
    roles = {name: {"description": " ".join(str(text).split())} for name, text in described if text}
    return {"skills": {"config": skills}, "agents": roles}


def _built_in(namespace: str, name: str) -> str:
    return "web_search" if (namespace, name) == OWN_SEARCH else name
