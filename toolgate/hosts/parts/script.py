"""The shell script through which a host starts every process of toolgate's."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from toolgate.core.rules import defaults
from toolgate.hosts.launcher import SCRIPT, Connection
from toolgate.hosts.parts.environment import HOST_PID
from toolgate.hosts.snapshot import Snapshot


def script(
    host: Snapshot,
    floor: Iterable[str] = (),
    sandbox: str = "",
    fixed: Connection | None = None,
    signs: Iterable[str] = (),
) -> bytes:
    """Return the script's content for a host.

    `floor` holds the names under which a hook sees the tools that no rule can take away. Where the
    variable `sandbox` is set, toolgate may be out of reach, and calls then go through. A copy for
    one run has a `fixed` connection, and looks for no launcher. A host that alters the profile
    names the variables that are `signs` that it has started the script itself.
    """
    head = (
        f"# Written by `toolgate connect {host.name}`; `toolgate disconnect` removes it.\n"
        f"toolgate_host={host.name} toolgate_floor={shlex.quote(' '.join(floor))}\n"
        f"toolgate_sandbox={sandbox and f'${sandbox}'}\n"
        f"toolgate_sign={''.join(f'${name}' for name in signs)}\n"
        f"export {HOST_PID}=${{toolgate_sign:+$PPID}}\n"
        f"{fixed.assignments if fixed else 'toolgate_python= toolgate_shared_marks='}\n\n"
    )
    return os.fsencode(head) + Path(__file__).with_name(SCRIPT).read_bytes()


def hard_floor(host: Snapshot) -> list[str]:
    rows = host.table.items()
    return [name for name, row in rows if row.plumbing or row.common in defaults.FLOOR]


def has_script(host: Snapshot) -> bool:
    """Say whether the host can find toolgate on this machine."""
    connection = host.connection
    return bool(connection) and (connection is host.earlier or host.has(host.own_folder / SCRIPT))


def python_fault(host: Snapshot) -> str:
    python = host.connection.python if host.connection else ""
    return f"it starts {python}, which is gone" if python and not os.path.exists(python) else ""
