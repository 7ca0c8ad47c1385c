"""Gemini CLI's MCP servers. Each gets a secret-looking variable only if its entry names it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from toolgate.core.servers import Server, variables
from toolgate.core.tools.tool import Json
from toolgate.hosts.files.values import table_at
from toolgate.hosts.gemini.config import dotenv, settings_file
from toolgate.hosts.parts.servers import ServerList
from toolgate.hosts.takeover import launcher
from toolgate.hosts.takeover.entries import (
    Stays,
    exclusion,
    filled,
    from_references,
    named_texts,
    own_reference,
    text,
    texts,
    to_references,
    tool_lists,
)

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


class GeminiServers(ServerList):
    """The `mcpServers` of settings.json."""

    name, title, mode = "gemini", "Gemini CLI", "list"
    folder_variable = "GEMINI_CLI_HOME"
    timeout = "timeout", 600_000
    settings = (
        "type command args env cwd url httpUrl headers timeout trust includeTools excludeTools"
        " autoApprove alwaysAllow"
    )

    def file(self) -> Path:
        return settings_file()

    def supplies(self) -> dict[str, str]:
        return {name: value for name, value in dotenv().items() if name not in os.environ}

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

    def write(self, server: Server, tools: Sequence[str] = ()) -> Json:
        s = to_references(server, own_reference)
        return filled(
            command=s.command, args=s.args, env=s.env, cwd=s.cwd, url=s.url, headers=s.headers
        ) | tool_lists(server, tools, "includeTools", "excludeTools")

    def check(self, entry: Json) -> None:
        super().check(entry)
        env = named_texts(entry, "env")
        for name, value in (env | named_texts(entry, "headers")).items():
            if name in env and re.fullmatch(_IGNORED, name):
                raise Stays(f"Gemini CLI keeps {name} from it, and toolgate would not")
            if "\\$" in value:
                raise Stays(f"its {name} has an escaped $")

    def claim(self, content: Json, path: Path) -> int:
        servers = table_at(content, self.key)
        own_keys = any(_OWN_KEYS & table_at(servers, name).keys() for name in servers)
        rules = table_at(content, "tools") or table_at(content, "mcp")
        return 2 * (self.key in content and bool(own_keys or rules or path.name == "settings.json"))

    def approval(self, entry: Json) -> Json:
        return filled(trust=entry.get("trust") is True)

    def never_asks(self, entry: Json) -> bool:
        return bool(self.approval(entry))

    def gateway(self, entry: Json, servers: Sequence[Server], moved: Sequence[Json]) -> Json:
        names = dict.fromkeys(name for server in servers for name in variables(server))
        needed = [name for name in names if not re.fullmatch(_ALWAYS_PASSED, name)]
        passed = {name: own_reference(name, "") for name in ("TOOLGATE_PROFILE", *needed)}
        entry = launcher.withholding(entry, [name for name in needed if _is_hidden(name)])
        return super().gateway(entry | {"env": passed | table_at(entry, "env")}, servers, moved)


def _is_hidden(name: str) -> bool:
    """Whether Gemini CLI may keep a variable from the servers whose entries do not name it."""
    from toolgate.upstream.masking import looks_secret

    value = os.environ.get(name)
    return value is None or bool(re.search(_HIDDEN, name)) or looks_secret(name, value)
