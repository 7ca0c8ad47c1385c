"""Running a host in a scratch home folder, to see the request that it would send to a model.

The host gets an empty home folder and a cleared environment, and of the user's settings only the
few values that a subclass picks. So it can't find a provider, a key, a hook or a session of theirs.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import msgspec
from msgspec.structs import replace

from toolgate.core.cost import name_tokens, own_tokens
from toolgate.core.errors import ToolgateError
from toolgate.core.hosted import (
    owners,
)
from toolgate.core.rules import defaults
from toolgate.core.rules.policy import fixed_by
from toolgate.core.servers import Server, endpoints, escape
from toolgate.core.text import one_line, some
from toolgate.core.tools.built_in import tools_in_host, with_table
from toolgate.core.tools.definitions import parse_tool
from toolgate.core.tools.tokens import estimate
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.files.gateway_line import ENTRY, PROGRAM, options, with_option
from toolgate.hosts.launcher import SCRIPT, Connection
from toolgate.hosts.parts import trial_cache
from toolgate.hosts.parts.definitions import Definition, DefinitionFolder, copies
from toolgate.hosts.parts.dissecting import instructions_in, lists_in, prompt_text, without_lists
from toolgate.hosts.parts.endpoint import CaptureServer, Replay
from toolgate.hosts.parts.extension import EXTENSION, extension_files
from toolgate.hosts.parts.gateway import borrowed, format_of, running, served
from toolgate.hosts.parts.listing import Listing, OwnServer, failure_steps, list_servers
from toolgate.hosts.parts.script import python_fault, script
from toolgate.hosts.parts.servers import supplied
from toolgate.hosts.plans import RequestSize, RestOfRequest, Step, TrialResult
from toolgate.hosts.prompts import FoundList
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Problem
from toolgate.store import baselines, catalogs, files, paths, reports
from toolgate.store.config import first_config, read_config
from toolgate.store.places import project_root
from toolgate.store.prompt_sizes import PromptSize, read_size, save_size
from toolgate.store.server_catalogs import ServerCatalog, read_catalog
from toolgate.upstream.discovery import discover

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


class Trial:
    """Learns and measures a host's tools in trial runs.

    A subclass says which servers its host has, and how to start it in a scratch home.
    """

    grace = 0  # the seconds that the host gets to end by itself, once its request is in

    def __init__(self, host: Snapshot) -> None:
        self.host, self.table = host, host.table
        self._as_installed = False  # whether runs get the host's extension, or the package's
        self.trial_failure = ""  # how `prepare` saw the extension fail
        self._lists: list[FoundList] = []  # those in the request without the gate

    def servers(self) -> list[OwnServer]:
        """Return the user's servers, and those of the project that the user has approved."""
        return []

    def definition_folders(self) -> list[DefinitionFolder]:
        """Return the folders in which the host finds skills and subagents."""
        return []

    def system_files(self) -> list[Path]:
        """Return the settings that the host reads whatever its home folder is."""
        return []

    def set_up(self, scratch: Scratch) -> tuple[list[str], dict[str, str]]:
        """Write the host's config, and return its arguments and variables."""
        raise NotImplementedError

    def definitions(self, request: Json) -> list[Json]:
        """Return the tools in a request."""
        listed: list[Json] = request.get("tools") or []
        return listed

    def parse(self, definitions: list[Json]) -> list[Tool]:
        """Return each tool that the definitions hold, with what it costs there."""
        return [parse_tool(each) for each in definitions]

    def named(self, request: Json) -> list[str]:
        """Return the deferred tools that a request only names."""
        return []

    def catalog(self, request: Json) -> str:
        """Return the text of the prompt that describes tools in place of their definitions."""
        return ""

    @cached_property
    def listings(self) -> list[Listing]:
        return list_servers(self.servers())

    def prepare(self, dry_run: bool) -> list[Step]:
        """Check the host before `connect` changes anything. Raise if it can't be connected.

        The hosts' hooks for extensions are new and may change, so a trial run checks them.
        """
        with suppress(ToolgateError):  # `learn` meets the same trouble, and reports it
            if (
                self.host.spec.extension
                and not self.obstacle()
                and (trial_failure := self._check_extension())
            ):
                self.trial_failure = f"its extension failed in a trial run: {trial_failure}"
        return []

    def problems(self) -> list[Problem]:
        """Check for `doctor` that the extension, as it is installed, holds in a real request."""
        host = self.host
        trial_cache.forget(host.name)  # so that nothing rests on an earlier run, now or later
        is_installed = host.spec.extension and EXTENSION.installed(host)
        if not is_installed or python_fault(host) or host.connection is host.earlier:
            return []
        self._as_installed = True
        try:
            obstacle = self.obstacle()
            trial_failure = "" if obstacle else self._check_extension()
        except ToolgateError as error:
            obstacle, trial_failure = str(error), ""
        if obstacle:
            what = f"toolgate could not check that the gate holds, because {obstacle}."
            return [Problem(what, "Check in a session that a tool which is off is gone.", False)]
        what = f"The gate does not hold in {self.host.title}: {trial_failure}."
        return [Problem(what, f"Run `toolgate connect {self.host.name}`.")] if trial_failure else []

    def obstacle(self) -> str:
        if not self.host.program:
            return "it is not on PATH"
        system = next(filter(os.path.exists, self.system_files()), None)
        return f"{system} could make it reach a provider or run a hook" if system else ""

    def learn(self) -> TrialResult:
        """Record the tools that the host has, without a model call."""
        listings = self.listings
        everywhere = [each for each in listings if not each.own.in_project]
        listed = [tool for each in everywhere for tool in each.tools]

        built_in = {tool.name: tool for tool in tools_in_host(self.table, ())}
        size, obstacle = None, self.obstacle()
        try:
            if not obstacle:
                sent = self._capture("ungated")
                every = self._capture("schemas") if self.host.spec.searches(self.host) else {}
                self._lists = lists_in(sent, self.host.spec.prompt.lists)
                bare = (without_lists(each, self._lists)[0] for each in (every, sent))
                definitions = [each for request in bare for each in self.definitions(request)]
                size, built_in = self._size(sent), self._built_in(definitions)
        except ToolgateError as error:
            obstacle = str(error)
        kept = self._kept(everywhere, has_run=not obstacle)
        entries, local = self._entries()
        reports.record(self.host.record, [*built_in.values(), *listed, *entries, *kept])
        if local:
            reports.record(self.host.record, local, folder=project_root(self.host.cwd))
        if size:
            save_size(self.host.record, PromptSize(size.rest.other, None, size.rest.instructions))
        if here := [tool for each in listings if each.own.in_project for tool in each.tools]:
            reports.record(self.host.record, here, folder=self.host.cwd, basis="listing")
        return TrialResult(size, obstacle, failure_steps(listings))

    def measure(self, host: Snapshot) -> RequestSize | None:
        """Capture the request with the gate. `host` may have been connected since `learn`."""
        self.host = host
        with suppress(ToolgateError):
            size = self._size(self._capture("gated"))
            if saved := read_size(host.record):
                save_size(host.record, replace(saved, other_gated=size.rest.other))
            return size
        return None

    def entries_added_since(self, since: float) -> list[Tool]:
        """Return the user's skills and subagents that are newer than a time, without a run."""
        return [
            each.entry for source in self.definition_folders() for each in copies(source, since)
        ]

    @cached_property
    def _copies(self) -> list[Definition]:
        return [each for source in self.definition_folders() for each in copies(source)]

    def _entries(self) -> tuple[list[Tool], list[Tool]]:
        """Return the skills and subagents that the host has everywhere, and the project's."""
        named = [(each.in_project, {each.entry.name, *each.entry.aliases}) for each in self._copies]
        names = set[str]().union(*(each for is_local, each in named if is_local))
        names.difference_update(*(each for is_local, each in named if not is_local))
        entries = [entry for each in self._lists for entry in each.entries()]
        return [e for e in entries if e.name not in names], [e for e in entries if e.name in names]

    def _check_extension(self) -> str:
        """Say how the gate fails in a real request, if it does. Raises if no request comes."""
        sent = self.definitions(self._capture("canary"))
        tools = [with_table(parse_tool(each), self.table) for each in sent]
        is_loader = (tool.name.endswith(defaults.LOADERS) for tool in tools)
        gated = [
            t for t, loader in zip(tools, is_loader, strict=True) if not (loader or fixed_by(t))
        ]
        leaked = [tool.name for tool in gated if tool.common != _CANARY]
        if leaked or not gated:
            trial_cache.forget(self.host.name)  # the cause may be gone at the next attempt
        if leaked:
            return f"with all tools off, its request still held {some(leaked)}"
        return "" if gated else "its request lacked a tool that was on, so the child did not start"

    def _kept(self, listings: list[Listing], has_run: bool) -> list[Tool]:
        """Return the known tools that could not be seen this time. A failure does not remove them.

        These are the tools of the servers that failed. If the host has not run, they are also the
        names of built-in tools that the shipped table lacks.
        """
        failed = {(each.own.name, each.own.plugin) for each in listings if each.found.error}
        known = [tool for tool in catalogs.host_tools(self.host.record) if not tool.folders]
        kept = [tool for tool in known if (tool.server, tool.package) in failed]
        if not has_run:
            others = (t for t in known if not t.server and t.name not in self.table)
            kept += [Tool(t.name, tokens=t.tokens) if t.is_tool else t for t in others]
        return kept

    def _size(self, request: Json) -> RequestSize:
        request, listed = without_lists(request, self._lists)
        definitions = self.definitions(request)
        tools = self.parse(definitions)
        tokens = sum(map(own_tokens, tools)) + sum(map(name_tokens, self.named(request)))
        catalog = self.catalog(request)
        length = len(msgspec.json.encode(definitions)) + len(catalog.encode())
        size = RequestSize(len(tools), length, tokens + estimate(catalog))
        text = prompt_text(request)
        given = {each.own.name: each.replay.instructions for each in self.listings}
        instructions = instructions_in(text, given)
        # What the prompt says in the place of definitions counts among the tools.
        taken = sum(instructions.values()) + size.tokens - sum(map(own_tokens, tools))
        rest = RestOfRequest(listed["skill"], listed["agent"], instructions, estimate(text) - taken)
        return replace(size, rest=rest)

    def _built_in(self, definitions: list[Json]) -> dict[str, Tool]:
        spell, labels = self.host.spec.spell, self._replays("ungated")
        tools = {tool.name: Tool(tool.name, idle=True) for tool in tools_in_host(self.table, ())}
        for tool in self.parse(definitions):
            if tool.name in self.table or not owners(spell, tool.name, labels):
                tools[tool.name] = tool
        return tools

    def _replays(self, purpose: Purpose) -> dict[str, Replay]:
        """Return the servers that the host gets in a run, by its names for them."""
        if purpose == "canary":
            return {}
        working = (e for e in self.listings if not (e.own.in_project or e.found.error))
        replays = {each.own.label: each.replay for each in working}
        if self.host.spec.extension:  # there, the gateway's servers are not measured
            return replays
        if purpose != "gated":
            return replays | self._served()
        borrowed_here = borrowed(self.host)
        return {
            name: each for name, each in replays.items() if name not in borrowed_here
        } | self._gateway()

    def _served(self) -> dict[str, Replay]:
        """Return the servers of servers.toml as if the host ran them itself."""
        reached = {name: self.host.stored_servers[name] for name in sorted(served(self.host))}
        listed = {each.name: read_catalog(each, ServerCatalog) for each in endpoints(reached)}
        replays = {
            name: Replay([], bool(catalog and "resources" in catalog.capabilities))
            for name, catalog in listed.items()
        }
        for tool in catalogs.served_tools(reached):
            if not tool.excluded:
                name = tool.name.removeprefix(f"{tool.server}__")
                replays[tool.server].definitions.append(tool.definition() | {"name": name})
        return replays

    def _gateway(self) -> dict[str, Replay]:
        """List the gateway's tools. A temporary state folder keeps that out of the statistics."""
        host, entries = self.host, running(self.host)
        if not entries:
            return {}
        with TemporaryDirectory(prefix="toolgate-", ignore_cleanup_errors=True) as folder:
            folders = paths.variables() | {"XDG_STATE_HOME": folder}
            fixed = Connection(host.name, host.chosen, folder, sys.executable, folders)
            files.write(Path(folder, SCRIPT), script(host, fixed=fixed), durable=False)
            words = map(escape, with_option(options(entries[0]), "--folders", []))
            line = (f"{folder}/{SCRIPT}", PROGRAM, *words)
            server = Server(command="/bin/sh", args=line, cwd=folder)  # outside any project
            server = supplied(server, format_of(host).supplies(host))
            # It knows its servers' tools already, so there is no late announcement to wait for.
            [found] = discover({ENTRY: server}, save=False, linger=0)
        return {ENTRY: Listing(OwnServer(ENTRY, server, ENTRY, host.spec.spell), found).replay}

    def _install(self, scratch: Scratch) -> None:
        """Give the scratch copy of the host the extension, with a child that uses other folders."""
        host = self.host
        folder = scratch.home / host.spec.default / host.spec.below / host.spec.own_folder
        fixed = replace(Connection.here(host.name, "", folder), folders=scratch.folders)
        if self._as_installed and host.connection:
            fixed = replace(fixed, python=host.connection.python)
        copies = extension_files(host, folder, fixed).items()
        for source, (path, data) in zip(extension_files(host), copies, strict=True):
            is_copied = self._as_installed and path.name != SCRIPT
            files.write(path, host.read(source) if is_copied else data, durable=False)

    def _capture(self, purpose: Purpose) -> Json:
        replays = self._replays(purpose)
        with (
            TemporaryDirectory(prefix="toolgate-", ignore_cleanup_errors=True) as folder,
            CaptureServer(replays, lambda request: bool(self.definitions(request))) as endpoint,
        ):
            home = Path(folder).resolve()
            scratch = Scratch(
                purpose,
                home,
                endpoint.url,
                endpoint.server_urls,
                _folders(home, purpose, self.host),
            )
            if self.host.spec.extension and purpose in ("gated", "canary"):
                self._install(scratch)
            if purpose in ("ungated", "gated"):
                scratch.write({each.path: each.data for each in self._copies})
            arguments, variables = self.set_up(scratch)
            kept = {name: os.environ[name] for name in ("LANG",) if name in os.environ}
            kept["PATH"] = self.host.search_path
            if purpose == "gated" and (profile := os.environ.get("TOOLGATE_PROFILE")):
                kept["TOOLGATE_PROFILE"] = profile
            environment = kept | {"HOME": str(home), "TMPDIR": str(home)} | variables
            line = [str(self.host.program), *arguments]

            def run() -> Json:
                said = _run(line, environment, home, endpoint, self.grace) or "it gave no reason"
                if endpoint.request is None:
                    raise ToolgateError(f"it sent no request in a trial run ({said})")
                # A list may hold each skill's path, which would be in the user's home folder.
                usual = msgspec.json.encode(str(Path.home()))[1:-1]
                data = msgspec.json.encode(endpoint.request).replace(bytes(home), usual)
                return dict(msgspec.json.decode(data))

            # PATH differs between shells, and has already led to the program.
            given = line, environment | {"PATH": ""}, replays
            key = trial_cache.digest(line[0], home, given, varying=(str(home), endpoint.url))
            return trial_cache.remembered(self.host.name, key, run)


def _folders(home: Path, purpose: Purpose, host: Snapshot) -> dict[str, str]:
    """Give a gate in the trial run its files, and return the XDG variables that lead to them."""
    folders = {name: str(home / "toolgate" / name) for name in paths.variables()}
    given = {paths.config_file(): _CANARY_RULES.encode()} if purpose == "canary" else {}
    if purpose == "gated":
        accepted = baselines.Origin("host", host.name).file, baselines.waiting_file()
        given = {path: files.read_bytes(path) or b"" for path in accepted}
        # In the scratch home, the host's folder is the usual one.
        known = files.read_bytes(catalogs.host_file(host.record))
        given[catalogs.host_file(host.name)] = known or b""
        given[paths.config_file()] = read_config() or first_config()
    for name, own in paths.variables().items():
        for path, data in given.items():
            if data and path.is_relative_to(Path(own, "toolgate")):
                files.write(folders[name] / path.relative_to(own), data, durable=False)
    return folders


def _run(
    line: list[str], environment: dict[str, str], home: Path, endpoint: CaptureServer, grace: int
) -> str:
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
            with suppress(subprocess.TimeoutExpired):
                process.wait(grace)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return one_line(log.read_text(errors="replace")[-300:], 300)
