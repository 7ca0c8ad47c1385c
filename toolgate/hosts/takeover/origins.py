"""Which of the servers in servers.toml came from a host. The file may be from another machine."""

from msgspec.structs import replace

from toolgate.core.servers import Server
from toolgate.core.text import fold
from toolgate.hosts.parts.servers import ServerList
from toolgate.hosts.takeover.backups import has_backup
from toolgate.store.servers import Servers


def homes(host: ServerList, server: Server) -> list[str]:
    """Those of a server's origins that name this host, with its settings in any folder."""
    return [origin for origin in server.origins if origin.split(" ")[0] == host.name]


def adopted(host: ServerList, servers: Servers) -> Servers:
    """`servers`, with this host as the origin of those that came from it on another machine.

    Such an origin names a settings folder that was never connected here.
    """

    def adopt(server: Server) -> Server:
        others = [
            each for each in homes(host, server) if each != host.origin and not has_backup(each)
        ]
        if not others:
            return server
        kept = {origin: name for origin, name in server.origins.items() if origin not in others}
        return replace(server, origins={host.origin: server.origins[others[0]]} | kept)

    return {name: adopt(server) for name, server in servers.items()}


def released(host: ServerList, server: Server) -> Server:
    """`server`, no longer as one that came from this host or that is offered to it."""
    server = replace(server, origins={k: v for k, v in server.origins.items() if k != host.origin})
    if server.hosts is None or homes(host, server):
        return server
    return replace(server, hosts=tuple(each for each in server.hosts if fold(each) != host.name))
