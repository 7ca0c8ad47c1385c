"""The entry point of the `toolgate` command.

The menu and shell completion have no arguments to parse, so they start without Typer, which takes
longer to import than they take to run.
"""

import gc
import sys


def main() -> None:
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        from toolgate.store.crashes import report_crash

        print(f"error: {report_crash(error)}", file=sys.stderr)
        sys.exit(3)


def _run() -> None:
    # Commands are short and make few reference cycles. The menu turns collection on again.
    gc.disable()
    match sys.argv[1:]:
        case ["__complete", kind]:
            from toolgate.cli.complete import print_names

            print_names(kind)
        case [] if sys.stdin.isatty() and sys.stdout.isatty():
            from toolgate.tui.app import run_menu

            run_menu()
        case _:
            from toolgate.cli.main import main

            main()
