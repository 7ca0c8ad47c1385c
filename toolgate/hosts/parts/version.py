"""Telling without starting a host that its version is too old for the gate."""

import os
import re
from pathlib import Path

from toolgate.hosts.snapshot import Snapshot


def too_old(host: Snapshot, package: str, oldest: str) -> str:
    """Say that the host is older than `oldest`, if its package or its folder shows that."""
    found = _numbers(version := _version(host, package))
    if found and found < _numbers(oldest):
        return f"its version {version} is older than {oldest}, which toolgate needs. Upgrade it"
    return ""


def _version(host: Snapshot, package: str) -> str:
    for folder in Path(os.path.realpath(host.program)).parents[:3] if host.program else ():
        manifest = host.settings(folder / "package.json")
        if manifest.get("name") == package:
            return str(manifest.get("version"))
        if folder.parent.name == host.name and _numbers(folder.name):  # as in Homebrew
            return folder.name
    return ""


def _numbers(version: str) -> tuple[int, ...]:
    found = re.match(r"(\d+)\.(\d+)", version)
    return tuple(map(int, found.groups())) if found else ()
