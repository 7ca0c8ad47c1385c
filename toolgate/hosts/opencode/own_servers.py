"""The MCP servers in opencode's config. Run as a program, it lists those that it reads on stdin."""

import sys
from contextlib import suppress

import msgspec

from toolgate.core.tools.naming import safe_spelling
from toolgate.core.tools.tool import Json
from toolgate.hosts.opencode.servers import OpencodeServers
from toolgate.hosts.parts.listing import OwnServer, list_servers
from toolgate.hosts.parts.servers import is_disabled
from toolgate.hosts.takeover import launcher
from toolgate.hosts.takeover.entries import Stays


def prefix(name: str) -> str:
    return f"{safe_spelling(name)}_"


def own_servers(entries: Json) -> list[OwnServer]:
    host, found = OpencodeServers(), []
    for name, entry in entries.items():
        if isinstance(entry, dict) and not (is_disabled(entry) or launcher.runs_gateway(entry)):
            with suppress(Stays):  # its tools become known when a session meets them
                server = host.patient(host.read(entry), entry)
                found.append(OwnServer(name, server, name, prefix(name)))
    return found


if __name__ == "__main__":
    listings = list_servers(own_servers(msgspec.json.decode(sys.stdin.buffer.read())))
    sys.stdout.buffer.write(msgspec.json.encode([tool for each in listings for tool in each.tools]))
