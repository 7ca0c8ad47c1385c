"""Gemini CLI's MCP servers. Each gets a secret-looking variable only if its entry names it."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from toolgate.core.servers import Server, variables
from toolgate.core.tools.tool import Json
from toolgate.hosts.files.documents import table_at
from toolgate.hosts.files.entries import Entry
from toolgate.hosts.files.gateway_line import PROGRAM
from toolgate.hosts.gemini.config import dotenv, enablement_file, settings_file
from toolgate.hosts.gemini.enablement import BORROWED, server_key
from toolgate.hosts.gemini.extension import manifest_file
from toolgate.hosts.launcher import SCRIPT
from toolgate.hosts.parts.servers import (
    CannotRun,
    ServerFormat,
    exclusion,
    from_references,
    named_texts,
    own_reference,
    text,
    texts,
)
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Wanted

POLICY = "policies/toolgate.toml"
# Its priority is below that of `trust`, so every rule that held against the servers still does.
ALLOW = b"""\
# Written by `toolgate connect gemini`: the gateway runs only servers that have `trust`.
[[rule]]
mcpName = "toolgate"
toolName = "*"
decision = "allow"
priority = 1
"""
_OWN_KEYS = {"httpUrl", "trust", "includeTools", "excludeTools"}
_REFERENCE = r"\$(?:(?P<bare>[A-Za-z_]\w*)|\{(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\})"
_ALWAYS_PASSED = r"PATH|HOME|LANG|SHELL|TMPDIR|USER|LOGNAME|TERM"
# Gemini CLI hides these, besides variables whose name or value looks secret.
_HIDDEN = r"(?i)_(S?ID|UR[LI])$|CONNECTION_STRING|AWS_DEFAULT_REGION|GOOGLE_CLOUD_"
# It ignores these in an entry's env, because they make a program run other code.
_IGNORED = (
    r"(?i)_?(FORCE_)?NODE_(OPTIONS|CLI_FLAGS|PATH)|ELECTRON_RUN_AS_NODE|PYTHON(PATH|STARTUP)"
    r"|RUBY(OPT|LIB)|PERL5\w+|(DY)?LD_\w+|(BASH_)?ENV|_?JAVA_(TOOL_)?OPTIONS|CLASSPATH"
    r"|DOTNET_STARTUP_HOOKS|CORECLR_\w+"
)


class GeminiServers(ServerFormat):
    """The `mcpServers` of settings.json."""

    mode = "list"
    timeout = "timeout", 600_000
    known_keys = (
        "type command args env cwd url httpUrl headers timeout trust includeTools excludeTools"
        " autoApprove alwaysAllow"
    )

    def file(self, host: Snapshot) -> Path:
        return settings_file(host)

    def supplies(self, host: Snapshot) -> dict[str, str]:
        return {name: value for name, value in dotenv(host).items() if name not in os.environ}

    def read(self, entry: Json) -> Server:
        included = [name.partition("(")[0] for name in texts(entry, "includeTools")]
        allowed = None if entry.get("includeTools") is None else included
        exclude = exclusion(allowed, texts(entry, "excludeTools"))
        if url := text(entry, "httpUrl") or text(entry, "url"):
            server = Server(url=url, headers=named_texts(entry, "headers"), exclude=exclude)
        else:
            server = Server(
                command=text(entry, "command"),
                args=texts(entry, "args"),
                env=named_texts(entry, "env"),
                cwd=text(entry, "cwd"),
                exclude=exclude,
            )
        return from_references(server, _REFERENCE)

    def check(self, entry: Json) -> None:
        super().check(entry)
        env = named_texts(entry, "env")
        for name, value in (env | named_texts(entry, "headers")).items():
            if name in env and re.fullmatch(_IGNORED, name):
                raise CannotRun(f"Gemini CLI keeps {name} from it, and toolgate would not")
            if "\\$" in value:
                raise CannotRun(f"its {name} has an escaped $")

    def claim(self, content: Json, path: Path) -> int:
        servers = table_at(content, self.key)
        own_keys = any(_OWN_KEYS & table_at(servers, name).keys() for name in servers)
        rules = table_at(content, "tools") or table_at(content, "mcp")
        return (
            2
            if self.key in content and bool(own_keys or rules or path.name == "settings.json")
            else 0
        )

    def gateway_file(self, host: Snapshot) -> Path:
        # A running session writes its old `mcpServers` back, so the entry is in the extension.
        return manifest_file(host)

    def gateway_start(self, host: Snapshot) -> list[str]:
        return ["/bin/sh", f"${{extensionPath}}/{SCRIPT}", PROGRAM]

    def passing(self, entry: Json, servers: Sequence[Server]) -> Json:
        names = dict.fromkeys(name for server in servers for name in variables(server))
        needed = [name for name in names if not re.fullmatch(_ALWAYS_PASSED, name)]
        passed = {name: own_reference(name, "") for name in ("TOOLGATE_PROFILE", *needed)}
        return entry | {"env": passed | table_at(entry, "env")}

    def withheld(self, gateway: Json) -> list[str]:
        names = table_at(gateway, "env").keys() - {"TOOLGATE_PROFILE"}
        return sorted(filter(_is_hidden, names))

    def sends_every_tool(self, host: Snapshot) -> bool:
        return True

    def switch(self, host: Snapshot, name: str, note: str) -> tuple[Path, Entry]:
        value = {"enabled": False, BORROWED: note}
        return enablement_file(host), Entry((server_key(name),), value, role="borrowed")

    def borrowed_name(self, entry: Entry, names: Iterable[str]) -> str | None:
        return next((name for name in names if server_key(name) == entry.keys[0]), None)

    def approval(self, entry: Json) -> Json:
        return {"trust": True} if entry.get("trust") is True else {}

    def never_asks(self, approval: Json) -> bool:
        return bool(approval)

    def gateway_approval(self, host: Snapshot, gateway: Json) -> Json:
        """Gemini CLI ignores `trust` in an extension, so a policy of the user's tier says it."""
        has_policy = host.has(host.folder / POLICY) and host.read(host.folder / POLICY) == ALLOW
        return {"trust": True} if has_policy else self.approval(gateway)

    def approved(self, host: Snapshot, gateway: Json, approval: Json) -> tuple[Json, Wanted]:
        entry = {key: each for key, each in gateway.items() if key != "trust"}
        return entry, Wanted({host.folder / POLICY: ALLOW} if approval else {})


def _is_hidden(name: str) -> bool:
    """Say whether Gemini CLI may keep a variable from the servers whose entries do not name it."""
    from toolgate.upstream.masking import looks_secret

    value = os.environ.get(name)
    return value is None or bool(re.search(_HIDDEN, name)) or looks_secret(name, value)
