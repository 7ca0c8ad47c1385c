"""Installing the extension into pi, and taking it out again."""

import os
import sys
from pathlib import Path

import msgspec

from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.text import count, some
from toolgate.core.tools.tool import Tool
from toolgate.hosts.base import Problem
from toolgate.hosts.pi.packages import PI
from toolgate.store import catalogs, files, paths

EXTENSION = Path(__file__).with_name("extension")
MANIFEST = "package.json"

_RECONNECT = "Run `toolgate connect pi`."


class Pi:
    name = PI
    title = "pi"

    def found(self) -> bool:
        return bool(_program()) or os.path.isdir(_agent_dir())

    def connected(self) -> bool:
        return os.path.exists(_folder() / "index.js")

    def enforces(self, tool: Tool) -> bool:
        return tool.kind != "catalog" or bool(tool.package)

    def connect(self, dry_run: bool) -> list[str]:
        if not self.found():
            raise ToolgateError("pi is not installed: it is not on PATH and has no settings here.")
        _check_folder()
        # Importing again would bring back every off that the user has lifted since.
        old_rules = None if self.connected() else _read_old_rules()
        program, stale = _program(), _stale_files()
        tools = _learn(program) if program and not dry_run else None

        lines = []
        if old_rules is not None and _import(old_rules, dry_run):
            verb = "Would import" if dry_run else "Imported"
            lines.append(f"{verb} the rules in {paths.shown(_old_rules_file())}.")
        where = paths.shown(_folder())
        if not stale:
            lines.append(f"The extension in {where} is up to date.")
        elif dry_run:
            lines.append(f"Would install the extension in {where}.")
        else:
            for name, content in stale.items():
                files.write(_folder() / name, content)
            lines.append(f"Installed the extension in {where}. Restart a pi that is running.")
        if tools is not None:
            catalogs.save_host_tools(PI, tools)
            lines.append(f"pi has {count(len(tools), 'tool')}. See them with `toolgate list`.")
        elif not program:
            lines.append("pi is not on PATH, so its tools become known when it next starts.")
        return lines

    def disconnect(self, dry_run: bool) -> list[str]:
        if not self.connected():
            return ["pi is not connected."]
        _check_folder()
        where = paths.shown(_folder())
        if dry_run:
            return [f"Would remove the extension from {where}."]
        for name in reversed(_shipped_files()):
            files.write(_folder() / name, None)
        if not _folder().is_symlink() and not any(_folder().iterdir()):
            _folder().rmdir()
        catalogs.save_host_tools(PI, None)
        return [f"Removed the extension from {where}. Restart a pi that is running."]

    def problems(self) -> list[Problem]:
        if not self.connected():
            return []
        problems = []
        if _stale_files():
            what = "pi's extension is from another version or installation of toolgate."
            problems.append(Problem(what, _RECONNECT))
        tools = catalogs.host_tools(PI)
        if not tools:
            problems.append(Problem("pi has not reported its tools.", _RECONNECT))
        if rival := _rival(tools):
            problems.append(rival)
        return problems


def _agent_dir() -> Path:
    return Path(os.path.expanduser(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent"))


def _folder() -> Path:
    return _agent_dir() / "extensions" / "toolgate"


def _old_rules_file() -> Path:
    return Path.home() / ".pi/agent/config/tool-gate.json"


def _program() -> str | None:
    from shutil import which

    return which("pi")


def _shipped_files() -> dict[str, bytes]:
    """The extension is copied, not linked: pi refuses to start on a link whose target is gone."""
    manifest = {
        "name": "toolgate",
        "description": "Written by `toolgate connect pi`; `toolgate disconnect pi` removes it",
        "private": True,
        "type": "module",
        "toolgate": {"python": sys.executable, "floor": defaults.FLOOR},
    }
    # pi loads index.js as soon as it is there, so it comes last.
    scripts = sorted(EXTENSION.glob("*.js"), key=lambda path: path.name == "index.js")
    encoded = msgspec.json.format(msgspec.json.encode(manifest), indent=2) + b"\n"
    return {MANIFEST: encoded} | {path.name: path.read_bytes() for path in scripts}


def _stale_files() -> dict[str, bytes]:
    shipped = _shipped_files().items()
    return {name: data for name, data in shipped if files.read_bytes(_folder() / name) != data}


def _check_folder() -> None:
    ours = b"toolgate connect pi" in (files.read_bytes(_folder() / MANIFEST) or b"")
    if not ours and any(_folder().glob("[!.]*")):
        raise ToolgateError(
            f"{paths.shown(_folder())} holds an extension that toolgate did not install."
            " Move it away first."
        )


def _learn(program: str) -> list[Tool]:
    from toolgate.hosts.pi.probe import probe

    tools = probe(program)
    if rival := _rival(tools):
        raise ToolgateError(f"{rival.what} {rival.mend} Nothing was changed.")
    return tools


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
    from toolgate.core.rules.config import Config
    from toolgate.hosts.pi.legacy import merge_legacy

    data = files.read_json(_old_rules_file())
    try:
        if data is not None:
            merge_legacy(Config(), data)
    except ToolgateError as error:
        raise ToolgateError(f"{paths.shown(_old_rules_file())}: {error}") from None
    return data


def _import(data: object, dry_run: bool) -> bool:
    from toolgate.hosts.pi.legacy import merge_legacy
    from toolgate.store.workspace import Workspace

    change = Workspace().change(
        lambda policy, _: merge_legacy(policy.rules.config, data), "connect pi", dry_run=dry_run
    )
    return change.written
