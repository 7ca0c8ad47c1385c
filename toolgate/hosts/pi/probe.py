"""Learning pi's tools from a pi that runs two commands and never calls a model."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct
from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.text import one_line
from toolgate.core.tools.tool import Tool
from toolgate.hosts.parts.messages import Report
from toolgate.hosts.pi.reports import read_tools
from toolgate.store import files

SECONDS = 120
EXTENSION = Path(__file__).with_name("extension")

_COMMANDS = ("/mcp", "/toolgate_probe")  # the first waits for pi's MCP servers


class _Found(Struct):
    tools: list[Report]
    active: set[str]


def probe(program: str) -> list[Tool]:
    # An empty folder, so that no project's extensions or servers start.
    with TemporaryDirectory(prefix="toolgate-") as folder:
        answer, log = Path(folder, "tools.json"), Path(folder, "log")
        with log.open("wb") as errors:
            pi = subprocess.Popen(
                [program, "--no-session", "-e", str(EXTENSION / "probe.js"), "-p", *_COMMANDS],
                cwd=folder,
                env=os.environ | {"TOOLGATE_PROBE": str(answer), "PI_OFFLINE": "1"},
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
    return [
        replace(tool, idle=name not in found.active)
        for name, tool in read_tools(found.tools).items()
    ]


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
