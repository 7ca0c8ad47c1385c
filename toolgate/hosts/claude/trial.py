"""Running Claude Code against the capture endpoint."""

import json
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from toolgate.core.tools.tool import Json
from toolgate.hosts.claude import own_servers
from toolgate.hosts.claude.denials import DENY, Denials
from toolgate.hosts.claude.install import CLAUDE, MOD_FOLDER, Mod, managed_files
from toolgate.hosts.claude.table import SEARCH_VARIABLE, TABLE
from toolgate.hosts.files.values import list_at, table_at
from toolgate.hosts.parts.listing import OwnServer
from toolgate.hosts.parts.trial import Learner, Scratch

# The user's settings and variables that change which tools are sent, and can't do anything else.
_SETTINGS = ("model", "disableWorkflows", "disableBundledSkills")
_VARIABLES = re.compile(r"ENABLE_TOOL_SEARCH|ANTHROPIC_MODEL|CLAUDE_CODE_DISABLE_\w+")
_QUIET = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER")
_DEFERRED = re.compile(r"deferred tools are now available[^:]*:[^:]*:((?:\\n[\w-]+)+)")
_MACOS_POLICY = Path("/Library/Managed Preferences/com.anthropic.claudecode.plist")


class ClaudeLearner(Learner):
    """Runs Claude Code in a trial, with the user's model, deny list and switches for tools."""

    host, table = CLAUDE, TABLE

    def servers(self, folder: Path) -> list[OwnServer]:
        return own_servers.own_servers(folder)

    def prefix(self, label: str) -> str:
        return own_servers.prefix(label)

    def definitions(self, request: Json) -> list[Json]:
        """A request that only counts tokens has tools too, and is not streamed."""
        return super().definitions(request) if request.get("stream") else []

    def named(self, request: Json) -> list[str]:
        listed = _DEFERRED.search(json.dumps(request.get("messages")))
        return listed[1].split("\\n")[1:] if listed else []

    def system_files(self) -> list[Path]:
        return [*managed_files(), _MACOS_POLICY]

    def version(self) -> tuple[int, ...]:
        """The installed version, or an empty tuple if Claude Code does not report one."""
        with (
            TemporaryDirectory(prefix="toolgate-") as home,
            suppress(OSError, subprocess.SubprocessError),
        ):
            environment = {"HOME": home, "PATH": os.environ.get("PATH", "")}
            line = [str(self.program), "--version"]
            said = subprocess.run(
                line, env=environment, cwd=home, input=b"", capture_output=True, timeout=30
            )
            if found := re.match(rb"\s*(\d+)\.(\d+)\.(\d+)", said.stdout):
                return tuple(map(int, found.groups()))
        return ()

    def launch(self, scratch: Scratch) -> tuple[list[str], dict[str, str]]:
        purpose, denials = scratch.purpose, Denials()
        own: Json = {}
        if purpose != "canary":
            own = denials.content if purpose == "gated" else denials.users_own()
        settings = {key: own[key] for key in _SETTINGS if key in own}
        settings["permissions"] = {"deny": list_at(own, *DENY)}
        servers = {name: {"type": "http", "url": url} for name, url in scratch.servers.items()}
        scratch.write({".claude/settings.json": settings, "servers.json": {"mcpServers": servers}})
        if purpose in ("gated", "canary"):
            scratch.write(Mod().copy(scratch.folders, self.as_installed), f".claude/{MOD_FOLDER}")

        given = {} if purpose == "canary" else {**os.environ, **table_at(own, "env")}
        variables = {
            name: str(value) for name, value in given.items() if _VARIABLES.fullmatch(name)
        }
        variables |= dict.fromkeys(_QUIET, "1")
        variables |= {"ANTHROPIC_BASE_URL": scratch.url, "ANTHROPIC_API_KEY": "made-up"}
        if purpose == "schemas":
            variables[SEARCH_VARIABLE] = "false"
        arguments = ["-p", "hi", "--no-session-persistence", "--setting-sources", "user"]
        return [
            *arguments,
            "--strict-mcp-config",
            "--mcp-config",
            str(scratch.home / "servers.json"),
        ], variables
