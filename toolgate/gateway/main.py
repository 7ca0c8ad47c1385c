"""`toolgate-mcp`. Some hosts wait only a second for a server, so it imports little."""

import argparse
import gc

from toolgate.version import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toolgate.core.servers import Loan


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="toolgate-mcp",
        description="The MCP gateway: your servers behind toolgate's rules. Agent hosts start it,"
        " and speak to it over stdio. `toolgate connect` sets that up.",
        # Asking the terminal for its width takes a slow import.
        formatter_class=lambda prog: argparse.HelpFormatter(prog, width=80),
    )
    add = parser.add_argument
    add(
        "--mode",
        choices=("call", "list", "host"),
        default="call",
        help="call: tools run through gate_read and gate_call (the default); list: loaded tools"
        " join the list; host: all that aren't off are listed, for the host's own tool search",
    )
    add("--host", metavar="NAME", help="offer this host's servers, under names that fit it")
    add("--server", metavar="NAME", action="append", default=[], help="offer only this server")
    add("--profile", metavar="NAME", help="use this profile")
    add("--withhold", metavar="A,B", default="", help="variables that servers don't inherit")
    add(
        "--folders",
        metavar="CONFIG:DATA:STATE:CACHE",
        help="use these in the place of the four XDG variables",
    )
    add("--version", action="version", version=f"toolgate-mcp {__version__}")
    return parser


def main(arguments: list[str] | None = None, loan: "Loan | None" = None) -> None:
    gc.disable()  # the imports create no garbage, so collecting would only cost time
    given = parser().parse_args(arguments)
    import asyncio

    from toolgate.gateway.gate import Options
    from toolgate.gateway.stdio import serve
    from toolgate.store import paths

    try:
        if given.folders:
            paths.pin(paths.from_option(given.folders))
    except ValueError as error:
        parser().error(f"--folders: {error}")

    withheld = tuple(name.strip() for name in given.withhold.split(","))
    options = Options(given.mode, given.host, tuple(given.server), given.profile, withheld, loan)
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
    asyncio.run(serve(options))
