"""The Typer app as plain values, for the completions and the man page."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, get_args, get_origin

import typer
from typer.core import TyperGroup

from toolgate.cli.main import app
from toolgate.hosts import registry

# By metavar: the names that `toolgate __complete` gives, or the shell's own files.
_SOURCES = {
    "TARGET": "targets",
    "SELECTOR": "targets",
    "PROFILE": "profiles",
    "SERVER": "servers",
    "SERVER:ACCOUNT": "servers",
    "FILE": "files",
}


class Value(NamedTuple):
    metavar: str
    choices: tuple[str, ...] = ()
    source: str = ""
    repeats: bool = False


class Option(NamedTuple):
    flags: tuple[str, ...]
    help: str
    value: Value | None = None


class Command(NamedTuple):
    path: tuple[str, ...]
    help: str
    options: list[Option]
    arguments: list[Value]
    children: list["Command"]

    def walk(self) -> Iterator["Command"]:
        yield self
        for child in self.children:
            yield from child.walk()


def root() -> Command:
    return _command((), typer.main.get_command(app))


def _command(path: tuple[str, ...], command: Any) -> Command:
    options = [
        Option(tuple(each.opts), each.help or "", None if each.is_flag else _value(each))
        for each in command.params
        if each.param_type_name == "option"
    ]
    names = command.list_commands(None) if isinstance(command, TyperGroup) else []
    return Command(
        path,
        command.help.strip().split("\n\n")[0],
        [*options, Option(("--help", "-h"), "Show the help.")],
        [_value(each) for each in command.params if each.param_type_name == "argument"],
        [_command((*path, name), command.get_command(None, name)) for name in names],
    )


def _value(parameter: Any) -> Value:
    annotation = parameter.type_descriptor.annotation
    choices = get_args(annotation) if get_origin(annotation) is Literal else ()
    metavar = parameter.metavar or "|".join(choices)
    bare = metavar.translate(str.maketrans("", "", "[]"))
    if bare == "HOST":
        choices = tuple(host.name for host in registry.hosts())
    if parameter.param_type_name == "argument":
        metavar += "..." * (parameter.nargs < 0)
        metavar = metavar if parameter.required else f"[{metavar}]"
    repeats = parameter.nargs < 0 or parameter.multiple
    return Value(metavar, choices, _SOURCES.get(bare, ""), repeats)
