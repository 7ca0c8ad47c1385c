"""The part for a host that loads toolgate's JavaScript.

The scripts are copied. Claude Code loads no file from outside a mod's folder, and a link to a
package that has gone would leave a host ungated without a word. After an upgrade of toolgate the
child renews the copy, so no new `connect` is needed.
"""

import os
from collections.abc import Callable
from pathlib import Path
from zlib import crc32

import msgspec

from toolgate.core.cost import Effect
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.core.tools.tool import Tool
from toolgate.hosts.launcher import SCRIPT, Connection
from toolgate.hosts.parts.script import hard_floor, has_script, python_fault, script
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Part, Wanted
from toolgate.store import files, paths

_HOSTS = Path(__file__).parent.parent


def extension_files(
    host: Snapshot, folder: Path | None = None, fixed: Connection | None = None
) -> dict[Path, bytes]:
    """Return the files to put into a folder, by default the host's. Its entries come last."""
    extension = host.spec.extension
    assert extension
    manifest = {
        "name": "toolgate",
        "private": True,
        "type": "module",
        "toolgate": {"host": host.name, "floor": hard_floor(host)},
    }
    found = {
        SCRIPT: script(host, fixed=fixed),
        "package.json": msgspec.json.format(msgspec.json.encode(manifest), indent=2) + b"\n",
    }
    # The scripts keep their paths, so that their imports work.
    sources = [*_HOSTS.glob("parts/*.js"), *_HOSTS.glob(f"{extension.package}/extension/*.js")]
    found |= {str(path.relative_to(_HOSTS)): path.read_bytes() for path in sorted(sources)}
    found |= {name: text.encode() for name, text in extension.entries.items()}
    root = folder or host.own_folder
    return {Path(os.path.normpath(root / name)): data for name, data in found.items()}


def copy_for_one_run(host: Snapshot) -> Path | None:
    """Put a copy into the cache for `toolgate run` to load, unless the host has the extension."""
    if EXTENSION.installed(host):
        if fault := python_fault(host):
            raise ToolgateError(f"Run `toolgate connect {host.name}` first: {fault}.")
        return None
    fixed = Connection.here(host.name, host.chosen, host.own_folder)
    # Other installations and other rules get other copies, since they may run at once.
    checksum = crc32(b"".join(extension_files(host, fixed=fixed).values()))
    folder = paths.cache_dir() / "run" / f"{host.name}-{checksum:08x}" / "toolgate"
    for path, data in extension_files(host, folder, fixed).items():
        if files.read_bytes(path) != data:
            files.write(path, data, durable=False)
    return folder


def is_on(value: str) -> bool:
    return value.strip().lower() in ("1", "true", "yes", "on")


def skipped_by(*variables: str) -> str:
    """Say why a host would not load its extension, if this shell has one of these variables on."""
    for name in variables:
        if is_on(os.environ.get(name, "")):
            return f"{name} in this shell keeps its extension from loading"
    return ""


def _is_installed(host: Snapshot) -> bool:
    names = host.spec.extension.entries if host.spec.extension else ()
    return has_script(host) and all(
        host.has(Path(os.path.normpath(host.own_folder / name))) for name in names
    )


def _fault(host: Snapshot) -> str:
    return python_fault(host) or (host.spec.extension.obstacle(host) if host.spec.extension else "")


def _effects(host: Snapshot, policy: Policy) -> Callable[[Tool], Effect]:
    if policy.inventory.skills_and_agents and host.spec.prompt.obstacle(host):
        return lambda tool: Effect.ALL if tool.is_tool else Effect.REFUSES
    return lambda tool: Effect.ALL


EXTENSION = Part(
    "an extension",
    wants=lambda host, policy: Wanted(extension_files(host)),
    installed=_is_installed,
    effects=_effects,
    fault=_fault,
    is_guard=True,
)
