"""Learning pi's tools from a pi that runs two commands and never calls a model."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct
from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.config import Config
from toolgate.core.text import one_line, some
from toolgate.core.tools.tool import Tool
from toolgate.hosts.parts.dissecting import lists_in
from toolgate.hosts.parts.messages import ToolReport
from toolgate.hosts.parts.trial import Trial
from toolgate.hosts.pi.legacy import merge_legacy
from toolgate.hosts.pi.tools import read_tools
from toolgate.hosts.plans import Step, TrialResult
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Problem
from toolgate.store import catalogs, files, paths, reports
from toolgate.store.prompt_sizes import PromptSize, save_size
from toolgate.store.workspace import Workspace

SECONDS = 120
EXTENSION = Path(__file__).with_name("extension")

_OPTIONS = ("--no-session", "--no-context-files")
_COMMANDS = ("/mcp", "/toolgate_probe")  # the first waits for pi's MCP servers
_STORES = ("auth.json", "models-store.json")  # pi creates these whenever it finds them missing


class _Found(Struct):
    tools: list[ToolReport]
    active: set[str]
    prompt: str


class PiTrial(Trial):
    """Asks pi for its tools, with the user's own set-up."""

    def prepare(self, dry_run: bool) -> list[Step]:
        # Importing again would switch off again what the user has switched on since. On a machine
        # that shares the extension, another one has done it.
        is_new = not (self.host.connected or self.host.has(self.host.own_folder / "index.js"))
        old_rules = _read_old_rules() if is_new else None
        if not dry_run and (rival := _rival(self._tools)):
            raise ToolgateError(f"{rival.what} {rival.fix} Nothing was changed.")
        if old_rules is None:
            return []
        change = Workspace().change(
            lambda now, _: merge_legacy(now.rules.config, old_rules), "connect pi", dry_run=dry_run
        )
        return [Step("adopt", paths.shown(_old_rules_file()))] if change.written else []

    def learn(self) -> TrialResult:
        if self._found is None:
            return TrialResult(obstacle="it is not on PATH")
        request = {"system": self._found.prompt}
        self._lists = lists_in(request, self.host.spec.prompt.lists)
        entries = [entry for each in self._lists for entry in each.entries()]
        reports.record(self.host.record, [*self._tools, *entries])
        save_size(self.host.record, PromptSize(self._size(request).rest.other))
        return TrialResult()

    def problems(self) -> list[Problem]:
        tools = catalogs.host_tools(self.host.record)
        if self.host.connected and not tools:
            return [Problem("pi has not reported its tools.", "Run `toolgate connect pi`.", False)]
        return [rival] if (rival := _rival(tools)) else []

    @cached_property
    def _found(self) -> _Found | None:
        return _probe(self.host) if self.host.program else None

    @cached_property
    def _tools(self) -> list[Tool]:
        found = self._found or _Found([], set(), "")
        tools = read_tools(found.tools).items()
        return [replace(tool, idle=name not in found.active) for name, tool in tools]


def _old_rules_file() -> Path:
    return Path.home() / ".pi/agent/config/tool-gate.json"


def _rival(tools: list[Tool]) -> Problem | None:
    rivals = [tool for tool in tools if tool.name in defaults.LOADERS]
    if not rivals:
        return None
    return Problem(
        f"Another extension of pi already provides {some([tool.name for tool in rivals])}:"
        f" {rivals[0].extra.get('path', rivals[0].package)}.",
        "Switch it off with `pi config`, then run `toolgate connect pi`, which takes over the"
        " rules of a tool-gate.json.",
    )


def _read_old_rules() -> object:
    data = files.read_json(_old_rules_file())
    try:
        if data is not None:
            merge_legacy(Config(), data)
    except ToolgateError as error:
        raise ToolgateError(f"{paths.shown(_old_rules_file())}: {error}") from None
    return data


def _probe(host: Snapshot) -> _Found:
    program, variables = str(host.program), {"PI_OFFLINE": "1", "PATH": host.search_path}
    # An empty folder, so that no project's extensions or servers start.
    with TemporaryDirectory(prefix="toolgate-") as folder, _without_new_stores(host.folder):
        answer, log = Path(folder, "tools.json"), Path(folder, "log")
        with log.open("wb") as errors:
            pi = subprocess.Popen(
                [program, *_OPTIONS, "-e", str(EXTENSION / "probe.js"), "-p", *_COMMANDS],
                cwd=folder,
                env=os.environ | variables | {"TOOLGATE_PROBE": str(answer)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                start_new_session=True,
            )
        _wait(pi)
        found: _Found | None = files.read_json(answer, _Found)
        if found is None:
            said = one_line(log.read_text(errors="replace")[-600:], 600) or "It gave no reason."
            raise ToolgateError(f"pi did not report its tools, so nothing was changed. {said}")
    return found


@contextmanager
def _without_new_stores(folder: Path) -> Iterator[None]:
    """Remove the stores that pi creates meanwhile, unless it has put something into them."""
    missing = [folder / name for name in _STORES if not os.path.lexists(folder / name)]
    try:
        yield
    finally:
        for store in missing:
            # This is pi's own lock, so another pi can't save a login between the check and the end.
            lock = store.with_name(f"{store.name}.lock")
            with suppress(OSError):
                lock.mkdir()
                try:
                    if store.read_bytes() == b"{}":
                        store.unlink()
                finally:
                    lock.rmdir()


def _wait(pi: "subprocess.Popen[bytes]") -> None:
    """Wait for pi to end. Asked to stop, it takes its servers with it."""
    with pi:
        try:
            with suppress(subprocess.TimeoutExpired):
                pi.wait(SECONDS)
        finally:
            pi.terminate()
            try:
                pi.wait(5)
            except subprocess.TimeoutExpired:
                os.killpg(pi.pid, signal.SIGKILL)
