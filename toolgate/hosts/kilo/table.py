"""Kilo's built-in tools: those of opencode 1, and its own."""

from toolgate.core.tools.built_in import BuiltIn
from toolgate.hosts.opencode.table import VERSION_1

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
