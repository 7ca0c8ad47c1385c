"""The Typer app. It prints errors that the user can fix as short messages."""

import gc
import os
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperGroup, TyperOption

from toolgate.cli.output import warn
from toolgate.core.errors import ToolgateError
from toolgate.version import __version__

# Each command's module and function (or Typer group), by the heading that the help gives it.
_PANELS = {
    "Look": {
        "scan": "scan:scan",
        "status": "status:status",
        "list": "listing:list_tools",
        "why": "why:why",
        "search": "search:search",
        "stats": "stats:stats",
        "changes": "changes:changes",
    },
    "Change": {
        "on": "switch:on",
        "off": "switch:off",
        "defer": "switch:defer",
        "all": "switch:all_tools",
        "protect": "switch:protect",
        "unprotect": "switch:unprotect",
        "profile": "profile:profile",
        "reset": "switch:reset",
        "undo": "switch:undo",
        "edit": "edit:edit",
    },
    "Set up": {
        "connect": "connect:connect",
        "disconnect": "connect:disconnect",
        "run": "run:run",
        "server": "server:app",
        "import": "importing:import_file",
        "doctor": "doctor:doctor",
    },
}
_COMMANDS = {name: (panel, at) for panel, each in _PANELS.items() for name, at in each.items()}


def _load(command: str) -> Any:
    module, _, attribute = _COMMANDS[command][1].partition(":")
    return getattr(import_module(f"toolgate.cli.{module}"), attribute)


class _LazyGroup(TyperGroup):
    """Imports and builds only the command that runs; building them all would triple the start."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _COMMANDS:
            self.commands = dict.fromkeys(_COMMANDS)  # type: ignore[assignment]  # for suggestions
            return None
        panel, target = _COMMANDS[cmd_name][0], _load(cmd_name)
        holder = typer.Typer(add_completion=False)
        if isinstance(target, typer.Typer):
            holder.add_typer(target, name=cmd_name, rich_help_panel=panel)
        else:
            # What follows the program that `run` starts belongs to that program.
            parsing = {"allow_interspersed_args": cmd_name != "run"}
            holder.command(cmd_name, rich_help_panel=panel, context_settings=parsing)(target)
        return typer.main.get_group(holder).commands[cmd_name]


app = typer.Typer(
    cls=_LazyGroup,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def _toolgate(
    ctx: typer.Context,
    profile: Annotated[
        str | None,
        typer.Option(
            "--profile", metavar="PROFILE", help="Use this profile for this command only."
        ),
    ] = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Decide which tools your AI agent always gets, loads on demand or never sees.

    With no command, opens the menu.
    """
    if version:
        typer.echo(f"toolgate {__version__}")
        raise typer.Exit
    if profile:
        os.environ["TOOLGATE_PROFILE"] = profile
    if ctx.invoked_subcommand:
        return
    if sys.stdin.isatty() and sys.stdout.isatty():
        from toolgate.tui.app import run_menu

        run_menu()
    else:
        from toolgate.cli.status import status

        status()


def _hide_python_types() -> None:
    """Typer has no setting against writing <bool> or <list[str]> beside a parameter in the help."""
    choices = TyperOption.display_type

    def display_type(self: Any, ctx: Any) -> str:
        return choices(self, ctx) if self.type_descriptor.choices else ""

    TyperOption.display_type = TyperArgument.display_type = display_type  # type: ignore[method-assign]


def _dispatch(words: list[str]) -> None:
    """Run a command line. The commonest ones have no options, and so need no parser.

    Typer imports Pydantic to parse, which takes longer than those commands do.
    """
    match words:
        case ["on" | "off" | "defer" as name, *targets] if targets and not _has_option(targets):
            _load(name)(targets)
        case ["status"]:
            _load("status")()
        case _:
            _hide_python_types()
            app(prog_name="toolgate")


def _has_option(words: list[str]) -> bool:
    return any(word.startswith("-") for word in words)


def main() -> None:
    try:
        _dispatch(sys.argv[1:])
    except BrokenPipeError:  # a reader such as `head` has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (ToolgateError, OSError) as error:
        warn(str(error))
        sys.exit(1)
    finally:
        gc.freeze()  # there is nothing to gain from collecting at the exit
