"""Codex's MCP servers. Each gets only a short list of variables, and those its entry names."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace

from toolgate.core.servers import Server, escape, variables, with_texts
from toolgate.core.tools.tool import Json
from toolgate.hosts.codex.config import config_file, users_config
from toolgate.hosts.codex.table import family
from toolgate.hosts.files.documents import at, list_at
from toolgate.hosts.files.entries import Entry
from toolgate.hosts.parts.servers import (
    CannotRun,
    ServerFormat,
    exclusion,
    named_texts,
    own_reference,
    text,
    texts,
)
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Wanted

APPROVAL = "default_tools_approval_mode"
_ALWAYS_PASSED = (
    "HOME LOGNAME PATH SHELL USER LANG LC_ALL TERM TMPDIR TZ SSL_CERT_FILE SSL_CERT_DIR"
    " REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS"
)
_FOR_TOOLGATE = "TOOLGATE_PROFILE CODEX_HOME"
# Codex waits only a second for a server that is not required, and the gateway must not be.
_GRACE = Entry(("mcp_optional_startup_grace_ms",), 10_000, role="gateway")
_FOR_HTTP = "HTTPS_PROXY HTTP_PROXY ALL_PROXY NO_PROXY https_proxy http_proxy all_proxy no_proxy"


class CodexServers(ServerFormat):
    """The `mcp_servers` of config.toml."""

    mode, key = "call", "mcp_servers"
    timeout = "tool_timeout_sec", 120
    timeout_units = 1
    start_limits: ClassVar = {"startup_timeout_sec": 1, "startup_timeout_ms": 1000}
    known_keys = (
        "command args env env_vars cwd url bearer_token_env_var http_headers env_http_headers name"
        " type transport"  # Codex ignores these two
        " enabled_tools disabled_tools tools required supports_parallel_tool_calls"
        f" startup_timeout_sec startup_timeout_ms tool_timeout_sec {APPROVAL}"
    )

    def file(self, host: Snapshot) -> Path:
        return config_file(host)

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

    def claim(self, content: Json, path: Path) -> int:
        return 3 if self.key in content else 0

    def passing(self, entry: Json, servers: Sequence[Server]) -> Json:
        needed = _FOR_TOOLGATE.split() + [name for each in servers for name in variables(each)]
        needed += _FOR_HTTP.split() if any(each.url for each in servers) else []
        listed = list_at(entry, "env_vars")
        new = (n for n in dict.fromkeys(needed) if n not in (*listed, *_ALWAYS_PASSED.split()))
        return entry | {"env_vars": [*listed, *new]}

    def withheld(self, gateway: Json) -> list[str]:
        return [str(name) for name in list_at(gateway, "env_vars")]

    def sends_every_tool(self, host: Snapshot) -> bool:
        return family(host) == "plain"

    def switch(self, host: Snapshot, name: str, note: str) -> tuple[Path, Entry]:
        keys = self.key, name, "enabled"
        return config_file(host), Entry(keys, False, role="borrowed", rule=note)

    def borrowed_name(self, entry: Entry, names: Iterable[str]) -> str | None:
        return entry.keys[1] if len(entry.keys) == 3 else None

    def approval(self, entry: Json) -> Json:
        mode = entry.get(APPROVAL, "auto")
        return {} if mode == "auto" else {APPROVAL: mode}

    def never_asks(self, approval: Json) -> bool:
        return approval == {APPROVAL: "approve"}

    def is_always_allowed(self, gateway: Json) -> bool:
        return bool(at(gateway, "tools", "gate_call", "approval_mode") == "approve")

    def approved(self, host: Snapshot, gateway: Json, approval: Json) -> tuple[Json, Wanted]:
        entry = {key: each for key, each in gateway.items() if key not in (APPROVAL, "required")}
        grace = [] if _GRACE.keys[0] in users_config(host) else [_GRACE]
        return entry | approval, Wanted(entries={config_file(host): grace})


def _forwarded(entry: Json) -> list[str]:
    names = list_at(entry, "env_vars")
    if any(at(each, "source") not in (None, "local") for each in names):
        raise CannotRun("it takes a variable from a remote environment")
    return [str(at(each, "name") or each) for each in names]


def _reference(name: str, default: str | None = None) -> str:
    if not (name.isascii() and name.isidentifier()):
        raise CannotRun("it names a variable that toolgate can't refer to")
    return own_reference(name, default)
