"""Running a host in a scratch home folder, to see the request that it would send to a model.

The host gets an empty home folder and a cleared environment, and of the user's settings only the
few values that a subclass picks. So it can't find a provider, a key, a hook or a session of theirs.
"""

import os
import shutil
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import msgspec

from toolgate.core.cost import name_tokens, own_tokens
from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.policy import fixed_by
from toolgate.core.text import one_line, some
from toolgate.core.tools.built_in import Table, tools_in_host, with_table
from toolgate.core.tools.definitions import parse_tool
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.parts.endpoint import Endpoint, Replay
from toolgate.hosts.parts.listing import Listing, OwnServer, failure_steps, list_servers
from toolgate.hosts.spec import Learned, Size
from toolgate.store import baselines, catalogs, files, paths, reports

SECONDS = 60

Purpose = Literal[
    "ungated",  # as the user has the host, without toolgate
    "schemas",  # the same, with the host's own tool search switched off
    "gated",  # as the user has the host, with the gate
    "canary",  # with nothing of the user's, and rules that leave one tool beside the hard floor
]

_CANARY = "skill"
_CANARY_RULES = f'userDisabled = ["*", "!{_CANARY}"]\nprotected = []\n'


class Scratch(msgspec.Struct, frozen=True):
    """The temporary home folder and the endpoints of one trial run."""

    purpose: Purpose
    home: Path
    url: str  # of the endpoint that stands in for the model
    servers: Mapping[str, str]  # the URL of each replayed server, by the host's name for it
    folders: dict[str, str]  # the XDG variables for a gate in this run

    def write(self, contents: Mapping[str, bytes | Json], folder: str = "") -> None:
        for name, content in contents.items():
            data = content if isinstance(content, bytes) else msgspec.json.encode(content)
            files.write(Path(os.path.normpath(self.home / folder / name)), data, durable=False)


class Learner(ABC):
    """Learns and measures a host's tools in trial runs.

    A subclass says which servers its host has, and how to start it in a scratch home.
    """

    host: str
    table: Table

    def __init__(
        self, program: str | None, searches: bool = False, as_installed: bool = False
    ) -> None:
        self.program, self._searches, self.as_installed = program, searches, as_installed
        self._replays: dict[str, Replay] = {}

    @abstractmethod
    def servers(self, folder: Path) -> list[OwnServer]:
        """The user's servers, and those of the folder's project that the user has approved."""

    @abstractmethod
    def system_files(self) -> list[Path]:
        """The settings that the host reads whatever its home folder is."""

    @abstractmethod
    def launch(self, scratch: Scratch) -> tuple[list[str], dict[str, str]]:
        """Write the host's config, and give its arguments and variables."""

    def definitions(self, request: Json) -> list[Json]:
        """The tools in a request."""
        listed: list[Json] = request.get("tools") or []
        return listed

    def parse(self, definitions: list[Json]) -> list[Tool]:
        """Each tool that the definitions hold, with what it costs there."""
        return [parse_tool(each) for each in definitions]

    def named(self, request: Json) -> list[str]:
        """The deferred tools that a request only names."""
        return []

    def replays(self, purpose: Purpose) -> dict[str, Replay]:
        """The servers that the host gets in a run, by its names for them."""
        return {} if purpose == "canary" else self._replays

    def obstacle(self) -> str:
        if not self.program:
            return "it is not on PATH"
        system = next(filter(os.path.exists, self.system_files()), None)
        return f"{system} could make it reach a provider or run a hook" if system else ""

    def learn(self, folder: Path) -> Learned:
        listings = list_servers(self.servers(folder))
        everywhere = [each for each in listings if not each.own.in_project]
        self._replays = {e.own.label: e.replay for e in everywhere if not e.found.error}
        served = [tool for each in everywhere for tool in each.tools]

        built_in = {tool.name: tool for tool in tools_in_host(self.table, ())}
        size, obstacle = None, self.obstacle()
        try:
            if not obstacle:
                sent = self._capture("ungated")
                every = self._capture("schemas") if self._searches else {}
                definitions = self.definitions(every) + self.definitions(sent)
                size, built_in = self._size(sent), self._built_in(definitions)
        except ToolgateError as error:
            obstacle = str(error)
        kept = self._kept(everywhere, has_run=not obstacle)
        reports.save_learned(self.host, [*built_in.values(), *served, *kept])
        if here := [tool for each in listings if each.own.in_project for tool in each.tools]:
            reports.save_listed(self.host, folder, here)
        return Learned(size, obstacle, failure_steps(listings))

    def measure(self) -> Size | None:
        """The request with the gate, and with the servers that `learn` has listed."""
        with suppress(ToolgateError):
            return self._size(self._capture("gated"))
        return None

    def leak(self) -> str:
        """How the gate fails in a real request, if it does. Raises if no request comes."""
        sent = self.definitions(self._capture("canary"))
        tools = [with_table(parse_tool(each), self.table) for each in sent]
        is_loader = (tool.name.endswith(defaults.LOADERS) for tool in tools)
        gated = [
            t for t, loader in zip(tools, is_loader, strict=True) if not (loader or fixed_by(t))
        ]
        if leaked := [tool.name for tool in gated if tool.common != _CANARY]:
            return f"with all tools off, its request still held {some(leaked)}"
        return "" if gated else "its request lacked a tool that was on, so the child did not start"

    def _kept(self, listings: list[Listing], has_run: bool) -> list[Tool]:
        """The known tools that could not be seen this time. A failure does not remove them.

        These are the tools of the servers that failed. If the host has not run, they are also the
        names of its built-in tools that the shipped table lacks.
        """
        failed = {(each.own.name, each.own.plugin) for each in listings if each.found.error}
        known = [tool for tool in catalogs.host_tools(self.host) if not tool.folders]
        kept = [tool for tool in known if (tool.server, tool.package) in failed]
        if not has_run:
            others = (t for t in known if not t.server and t.name not in self.table)
            kept += [Tool(tool.name, tokens=tool.tokens) for tool in others]
        return kept

    def _size(self, request: Json) -> Size:
        definitions = self.definitions(request)
        tools = self.parse(definitions)
        tokens = sum(map(own_tokens, tools)) + sum(map(name_tokens, self.named(request)))
        return Size(len(tools), len(msgspec.json.encode(definitions)), tokens)

    def _built_in(self, definitions: list[Json]) -> dict[str, Tool]:
        prefixes = tuple(self.prefix(label) for label in self.replays("ungated"))
        tools = {tool.name: Tool(tool.name, idle=True) for tool in tools_in_host(self.table, ())}
        for tool in self.parse(definitions):
            if tool.name in self.table or not tool.name.startswith(prefixes):
                tools[tool.name] = tool
        return tools

    @abstractmethod
    def prefix(self, label: str) -> str:
        """What the host puts before the names of a server's tools."""

    def _capture(self, purpose: Purpose) -> Json:
        replays = self.replays(purpose)
        with (
            TemporaryDirectory(prefix="toolgate-", ignore_cleanup_errors=True) as folder,
            Endpoint(replays, lambda request: bool(self.definitions(request))) as endpoint,
        ):
            home = Path(folder).resolve()
            scratch = Scratch(
                purpose, home, endpoint.url, endpoint.server_urls, _folders(home, purpose)
            )
            arguments, variables = self.launch(scratch)
            kept = {name: os.environ[name] for name in ("PATH", "LANG") if name in os.environ}
            if purpose == "gated" and (profile := os.environ.get("TOOLGATE_PROFILE")):
                kept["TOOLGATE_PROFILE"] = profile
            environment = kept | {"HOME": str(home), "TMPDIR": str(home)} | variables
            said = _run([str(self.program), *arguments], environment, home, endpoint)
        if endpoint.request is None:
            raise ToolgateError(
                f"it sent no request in a trial run ({said or 'it gave no reason'})"
            )
        return endpoint.request


def _folders(home: Path, purpose: Purpose) -> dict[str, str]:
    """The XDG variables of a trial run, whose gate writes only to the scratch folder."""
    folders = {name: str(home / "toolgate" / name) for name in paths.variables()}
    if purpose == "canary":
        rules = Path(folders["XDG_CONFIG_HOME"], "toolgate", paths.config_file().name)
        files.write(rules, _CANARY_RULES.encode(), durable=False)
    elif purpose == "gated":
        folders["XDG_CONFIG_HOME"] = paths.variables()["XDG_CONFIG_HOME"]
        with suppress(OSError):
            shutil.copytree(
                paths.cache_dir() / "hosts", Path(folders["XDG_CACHE_HOME"], "toolgate/hosts")
            )
            accepted = Path(folders["XDG_DATA_HOME"], "toolgate", baselines.folder().name)
            shutil.copytree(baselines.folder(), accepted)
    return folders


def _run(line: list[str], environment: dict[str, str], home: Path, endpoint: Endpoint) -> str:
    """Run the host until its request is in, and give the end of what it printed."""
    folder, log = home / "empty", home / "log"
    folder.mkdir()
    with log.open("wb") as output:
        try:
            process = subprocess.Popen(
                line,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except OSError as error:
            return str(error)
    deadline = time.monotonic() + SECONDS
    with process:
        try:
            while not endpoint.captured.wait(0.02):
                if process.poll() is not None or time.monotonic() > deadline:
                    break
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return one_line(log.read_text(errors="replace")[-300:], 300)
