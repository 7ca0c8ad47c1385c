"""Kilo, which is opencode 1 under another name and with more tools."""

from msgspec.structs import replace

from toolgate.core.tools.built_in import BuiltIn
from toolgate.hosts.opencode import spec as opencode
from toolgate.hosts.opencode.servers import OpencodeServers
from toolgate.hosts.opencode.table import VERSION_1
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Launch, PolicyIn, lazy

TABLE = VERSION_1 | {
    "bash": VERSION_1["bash"]._replace(tokens=1450),
    "grep": VERSION_1["grep"]._replace(tokens=441),
    "task": VERSION_1["task"]._replace(tokens=1000),
    "todowrite": VERSION_1["todowrite"]._replace(tokens=699),
    "background_process": BuiltIn("shell", "", 1169),
    "kilo_local_recall": BuiltIn("memories", "", 516),
    "board_post": BuiltIn("agents", "", 451),
    "board_read": BuiltIn("agents", "", 335),
    "goal": BuiltIn("planning", "", 193),
    "suggest": BuiltIn("interaction", optional=True),
    "link_pr": BuiltIn("planning", "", 158),
    "cron_create": BuiltIn("scheduling", "", 733),
    "cron_delete": BuiltIn("scheduling", "", 156),
    "cron_list": BuiltIn("scheduling", "", 110),
    "schedule_wakeup": BuiltIn("scheduling", "", 549),
    "cancel_wakeup": BuiltIn("scheduling", "", 233),
}


def _launch(host: Snapshot, arguments: list[str], policy_in: PolicyIn) -> Launch:
    # A daemon that is running would have neither this terminal's plugin nor its profile.
    launch = opencode.SPEC.launch(host, arguments, policy_in)
    return replace(launch, variables=launch.variables | {"KILO_NO_DAEMON": "1"})


SPEC = replace(
    opencode.SPEC,
    name="kilo",
    title="Kilo",
    below="kilo",
    table=lambda host: TABLE,
    servers=OpencodeServers("kilo"),
    trial=lazy("kilo.trial:KiloTrial"),
    launch=_launch,
)
