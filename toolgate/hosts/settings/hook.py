"""What a hook of release 0.2.0 runs, until `connect` has replaced it."""

import sys

from toolgate.hosts.parts.hook_process import answer


def main() -> None:
    """Answer the hook. The arguments are `toolgate.hosts.HOST.calls` and the folder for memos."""
    module, memos = sys.argv[1:]
    answer(module.split(".")[2], None, {}, memos)
