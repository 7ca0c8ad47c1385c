"""Kilo, which is opencode 1 under another name and with more tools."""

from msgspec.structs import replace

from toolgate.hosts.kilo.table import TABLE
from toolgate.hosts.opencode import spec as opencode
from toolgate.hosts.opencode.servers import OpencodeServers
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Launch, PolicyIn, later


def _launch(host: Snapshot, arguments: list[str], policy_in: PolicyIn) -> Launch:
    """A daemon that is running would have neither this terminal's plugin nor its profile."""
    launch = opencode.SPEC.launch(host, arguments, policy_in)
    return replace(launch, variables=launch.variables | {"KILO_NO_DAEMON": "1"})


SPEC = replace(
    opencode.SPEC,
    name="kilo",
    title="Kilo",
    below="kilo",
    table=lambda host: TABLE,
    servers=OpencodeServers("kilo"),
    trial=later("kilo.trial:KiloTrial"),
    launch=_launch,
)
