"""Codex's MCP servers. Each gets only a short list of variables, and those its entry names."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace

from toolgate.core.servers import Server, escape, variables, with_texts
from toolgate.core.tools.tool import Json
from toolgate.hosts.codex.config import config_file
from toolgate.hosts.files.values import at, list_at, table_at
from toolgate.hosts.parts.servers import ServerList
from toolgate.hosts.takeover import launcher
from toolgate.hosts.takeover.entries import (
    Stays,
    exclusion,
    filled,
    named_texts,
    own_reference,
    text,
    texts,
    to_references,
    tool_lists,
)

_APPROVAL = "default_tools_approval_mode"
_ALWAYS_PASSED = (
    "HOME LOGNAME PATH SHELL USER LANG LC_ALL TERM TMPDIR TZ SSL_CERT_FILE SSL_CERT_DIR"
    " REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS"
)
_FOR_TOOLGATE = "TOOLGATE_PROFILE XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_CACHE_HOME"
_FOR_HTTP = "HTTPS_PROXY HTTP_PROXY ALL_PROXY NO_PROXY https_proxy http_proxy all_proxy no_proxy"


class CodexServers(ServerList):
    """The `mcp_servers` of config.toml."""

    name, title, mode = "codex", "Codex", "call"
    key, folder_variable = "mcp_servers", "CODEX_HOME"
    timeout = "tool_timeout_sec", 120
    timeout_units = 1
    start_limits: ClassVar = {"startup_timeout_sec": 1, "startup_timeout_ms": 1000}
    settings = (
        "command args env env_vars cwd url bearer_token_env_var http_headers env_http_headers name"
        " type transport"  # Codex ignores these two
        " enabled_tools disabled_tools tools required supports_parallel_tool_calls"
        f" startup_timeout_sec startup_timeout_ms tool_timeout_sec {_APPROVAL}"
    )

    def file(self) -> Path:
        return config_file()

    def read(self, entry: Json) -> Server:
        allowed = texts(entry, "enabled_tools") if "enabled_tools" in entry else None
        server = Server(
            command=text(entry, "command"),
            args=texts(entry, "args"),
            env=named_texts(entry, "env"),
            cwd=text(entry, "cwd"),
            url=text(entry, "url"),
            headers=named_texts(entry, "http_headers"),
            exclude=exclusion(allowed, texts(entry, "disabled_tools")),
        )
        server = with_texts(server, escape)
        # Codex skips a variable that is not set, except for the token's.
        passed = {name: _reference(name, "") for name in _forwarded(entry)}
        headers = {k: _reference(v, "") for k, v in named_texts(entry, "env_http_headers").items()}
        if token := text(entry, "bearer_token_env_var"):
            headers["Authorization"] = f"Bearer {_reference(token)}"
        return replace(server, env=passed | server.env, headers=server.headers | headers)

    def write(self, server: Server, tools: Sequence[str] = ()) -> Json:
        s = to_references(server, own_reference)
        passed = [name for name, value in server.env.items() if _is_passed(name, value)]
        named = {k: at[1] for k, v in server.headers.items() if (at := _naming("", v))}
        token = _naming("Bearer ", server.headers.get("Authorization", ""))
        taken = [*named, *(["Authorization"] if token else [])]
        return filled(
            command=s.command,
            args=s.args,
            env_vars=passed,
            cwd=s.cwd,
            env={name: value for name, value in s.env.items() if name not in passed},
            url=s.url,
            bearer_token_env_var=token and token[1],
            http_headers={name: value for name, value in s.headers.items() if name not in taken},
            env_http_headers=named,
        ) | tool_lists(server, tools, "enabled_tools", "disabled_tools")

    def check(self, entry: Json) -> None:
        super().check(entry)
        mode, server = entry.get(_APPROVAL, "auto"), self.read(entry)
        for tool, own in table_at(entry, "tools").items():
            if own not in ({}, {"approval_mode": mode}) and not server.excludes(tool):
                raise Stays(f"its tool {tool} has a setting of its own, under tools.{tool}")

    def claim(self, content: Json, path: Path) -> int:
        return 3 * (self.key in content)

    def approval(self, entry: Json) -> Json:
        # To always allow the gateway's gate_call is to allow all that is behind it.
        mode = at(entry, "tools", "gate_call", "approval_mode") or entry.get(_APPROVAL, "auto")
        return {} if mode == "auto" else {_APPROVAL: mode}

    def never_asks(self, entry: Json) -> bool:
        return self.approval(entry) == {_APPROVAL: "approve"}

    def gateway(self, entry: Json, servers: Sequence[Server], moved: Sequence[Json]) -> Json:
        needed = _FOR_TOOLGATE.split() + [name for each in servers for name in variables(each)]
        needed += _FOR_HTTP.split() if any(each.url for each in servers) else []
        needed = [name for name in dict.fromkeys(needed) if name not in _ALWAYS_PASSED.split()]
        listed = list_at(entry, "env_vars")
        entry = launcher.withholding(entry, needed)
        entry["env_vars"] = listed + [name for name in needed if name not in listed]
        if any(each.get("required") is True for each in moved):
            entry["required"] = True
        return super().gateway(entry, servers, moved)


def _forwarded(entry: Json) -> list[str]:
    names = list_at(entry, "env_vars")
    if any(at(each, "source") not in (None, "local") for each in names):
        raise Stays("it takes a variable from a remote environment")
    return [str(at(each, "name") or each) for each in names]


def _reference(name: str, default: str | None = None) -> str:
    if not (name.isascii() and name.isidentifier()):
        raise Stays("it names a variable that toolgate can't refer to")
    return own_reference(name, default)


def _is_passed(name: str, value: str) -> bool:
    return value in (own_reference(name), own_reference(name, ""))


def _naming(prefix: str, value: str) -> re.Match[str] | None:
    return re.fullmatch(prefix + r"\$\{(\w+)(:-)?\}", value)
