"""The man page. Its commands and options come from the programs' own parsers."""

import argparse
from collections.abc import Iterable
from textwrap import fill

from scripts.commands import Command, Option
from toolgate import __version__
from toolgate.gateway.main import parser

DATE = "2027-01-01"

_STATES = {
    "protected": "Always sent. This includes the hard floor: read, write, edit and bash.",
    "on": "Always sent.",
    "demand": "Sent once the model has loaded it, for that session.",
    "off": "Never sent, loaded or run.",
}
_FILES = {
    "~/.config/toolgate/tool-gate.toml": "The rules. They hold no secret.",
    "~/.local/share/toolgate/servers.toml": "The MCP servers behind the gateway. Mode 0600.",
    "~/.local/share/toolgate/": "Also logins, backups of hosts' files and imported tools.",
    "~/.local/state/toolgate/": "Locks, history, usage statistics and servers' logs.",
    "~/.cache/toolgate/": "The tools that hosts and servers reported. Safe to delete.",
}
_ENVIRONMENT = {
    "TOOLGATE_PROFILE": "The profile for this process and its children. Nothing is written.",
    "XDG_CONFIG_HOME, XDG_DATA_HOME, XDG_STATE_HOME, XDG_CACHE_HOME": "Where the files are.",
    "VISUAL, EDITOR": "The editor for toolgate edit.",
    "NO_COLOR": "Switches colour off.",
}
_EXIT_CODES = {"0": "Done, or already so.", "1": "Refused or failed.", "2": "Wrong usage."}
_EXAMPLES = {
    "toolgate connect claude": "Put the servers of Claude Code behind the gate.",
    "toolgate off subagent": "Take a tool away, also from agents that are running.",
    "toolgate off 'github__delete_*'": "Switch off all that match, now and later.",
    "toolgate profile review --save": "Save the current states as a profile.",
    "toolgate profile review --quiet": "Select it from a script.",
}


def manual(root: Command) -> str:
    lines = [
        '.\\" Made by `python -m scripts.generate`.',
        f'.TH TOOLGATE 1 {DATE} "toolgate {__version__}"',
        ".SH NAME",
        "toolgate \\- decide which tools an AI agent gets",
        ".SH SYNOPSIS",
        "\\fBtoolgate\\fR [\\fIOPTIONS\\fR] [\\fICOMMAND\\fR]",
        ".br",
        "\\fBtoolgate\\-mcp\\fR [\\fIOPTIONS\\fR]",
        ".SH DESCRIPTION",
        "toolgate gives each tool a state, and enforces it in the connected agents.",
        "With no command it opens a menu, or without a terminal prints the status.",
        *_items(_STATES.items()),
        ".PP",
        "A \\fITARGET\\fR is a tool, a glob, a category such as @web, a server, or all.",
        ".SH OPTIONS",
        *_items(map(_option, root.options)),
        ".SH COMMANDS",
        *(line for each in root.walk() if not each.children for line in _command(each)),
        ".SH GATEWAY",
        _text(parser().description or ""),
        *_items(map(_gateway_option, parser()._actions)),
        ".SH FILES",
        *_items(_FILES.items()),
        ".SH ENVIRONMENT",
        *_items(_ENVIRONMENT.items()),
        ".SH EXIT STATUS",
        *_items(_EXIT_CODES.items()),
        ".SH EXAMPLES",
        *_items(_EXAMPLES.items()),
    ]
    return "\n".join(lines) + "\n"


def _command(command: Command) -> list[str]:
    usage = " ".join([*command.path, *(each.metavar for each in command.arguments)])
    options = [_option(each) for each in command.options if "--help" not in each.flags]
    return [f".SS {_escape(usage)}", _text(command.help), *_items(options)]


def _option(option: Option) -> tuple[str, str]:
    return f"{', '.join(option.flags)} {option.value.metavar if option.value else ''}", option.help


def _gateway_option(action: argparse.Action) -> tuple[str, str]:
    value = action.metavar or "|".join(action.choices or ())
    about = action.help or ""
    return f"{', '.join(action.option_strings)} {value}", f"{about[0].upper()}{about[1:]}."


def _items(items: Iterable[tuple[str, str]]) -> list[str]:
    return [f".TP\n\\fB{_escape(term.strip())}\\fR\n{_text(about)}" for term, about in items]


def _text(text: str) -> str:
    return fill(_escape(text.replace("`", "")), 78, break_on_hyphens=False)


def _escape(text: str) -> str:
    return text.replace("-", "\\-").replace("'", "\\(aq").replace("~", "\\(ti")
