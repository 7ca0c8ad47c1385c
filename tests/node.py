"""The Node programs that .ci/hosts installs."""

import socket

from tests.user import BIN, ROOT

MODULES = ROOT / ".hosts/node_modules"
NODE = ROOT / ".hosts/node/bin/node"


def program(name):
    """The absolute path of a host or server. Hosts run only where they can't reach a service."""
    path = MODULES / ".bin" / name
    assert path.exists(), "Run .ci/hosts first."
    interfaces = [name for _, name in socket.if_nameindex()]
    assert not any(map(_is_up, set(interfaces) - {"lo"})), "Run: .ci/offline pytest -m external"
    return str(path)


def five_servers(folder):
    """The command lines of five real servers, with 87 tools. They may work in `folder`."""
    names = ("filesystem", "memory", "everything", "github")
    lines = {name: [str(NODE), program(f"mcp-server-{name}")] for name in names}
    lines["filesystem"].append(str(folder))
    return lines | {"playwright": [str(NODE), program("playwright-mcp")]}


def environment(user):
    """A cleared environment with the user's home folder, Node and the hosts."""
    return user.env | {"PATH": f"{BIN}:{NODE.parent}:{MODULES / '.bin'}:/usr/bin:/bin"}


def _is_up(interface):
    with open("/proc/net/route") as routes:
        return any(line.split()[0] == interface for line in routes)
