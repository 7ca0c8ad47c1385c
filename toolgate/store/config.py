"""Reads tool-gate.toml, gives its first content, and applies changes to its text."""

import textwrap
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.config import VERSION, Config, config_table, parse_config
from toolgate.store import files, paths
from toolgate.store.toml import MAX_BYTES, parse_toml, rewrite_toml

_HEADER = """\
# toolgate's rules. They hold no secret, so they can live in public dotfiles.
# An entry is a name, a glob (github__delete_*) or a category (@web, @connector:github).
# A ! before it makes an exception, and the last match in a list decides.
# `toolgate off`, `on` and `defer` write these lists for you, and keep your comments.
"""
_FIRST_KEYS = {
    "userDisabled": (
        "Off: never sent, never loaded, never run.\n"
        "A project, host or profile can allow some of them again, with userEnabled.",
        (),
    ),
    "pinned": ("On: always sent.", ()),
    "disabled": (
        'On demand. Despite its name, "disabled" does not mean off: the model loads these tools\n'
        "when it needs them, as it does servers' tools. @heavy means every large tool. The\n"
        "names are tools of various agents, and one that you don't have does nothing.",
        defaults.DISABLED,
    ),
    "protected": ("Always sent, whatever the other lists say.", defaults.PROTECTED),
}


def read_config() -> bytes | None:
    """Return the rules file, or None before the first run. Raise if it has been lost.

    To take a lost file for the defaults would bring back every tool that is off.
    """
    data = read_config_if_there()
    if data is None and kept_rules():
        raise ToolgateError(
            f"{paths.shown(paths.config_file())} is gone. Bring back its last rules with `toolgate"
            " undo`. After that, `toolgate reset` gives the default states."
        )
    return data


def read_config_if_there() -> bytes | None:
    return files.read_bytes(paths.config_file(), MAX_BYTES)


def keep_rules(data: bytes | None) -> None:
    """Keep a copy of good rules, which the hosts' gates follow while the file is away."""
    with suppress(ToolgateError):
        if data and data != kept_rules():
            files.write(_kept_file(), data, durable=False)


def kept_rules() -> bytes | None:
    return files.read_bytes(_kept_file(), MAX_BYTES)


def _kept_file() -> Path:
    return paths.state_dir() / "rules" / f"{crc32(bytes(paths.config_file())):08x}.toml"


def decode_config(data: bytes | None) -> Config:
    path = paths.config_file()
    if data is None:
        return Config(
            version=VERSION,
            user_disabled=(),
            pinned=(),
            disabled=defaults.DISABLED,
            protected=defaults.PROTECTED,
        )
    if not data.strip():
        # More likely a write cut short than a wish for no rules.
        raise ToolgateError(
            f"{paths.shown(path)} is empty. Restore it with `toolgate undo`, or write `version = 1`"
            " into it for the defaults."
        )
    try:
        table = parse_toml(data, path)
        try:
            return parse_config(table)
        except ToolgateError as error:
            raise ToolgateError(f"{paths.shown(path)}: {error}") from None
    except ToolgateError as error:
        raise ToolgateError(f"{error}\nFix it with `toolgate edit`.") from None


def first_config() -> bytes:
    parts = [f"{_HEADER}version = {VERSION}\n"]
    for key, (note, entries) in _FIRST_KEYS.items():
        listed = ", ".join(f'"{entry}"' for entry in entries)
        lines = textwrap.wrap(listed, 92, break_on_hyphens=False)
        value = "".join(f"\n    {line}" for line in lines) + (",\n" if entries else "")
        parts.append(f"{textwrap.indent(note, '# ')}\n{key} = [{value}]\n")
    return "\n".join(parts).encode()


def encode_config(data: bytes, old: Config, new: Config) -> bytes:
    """Return the file's text, changed from the rules `old` to the rules `new`."""
    tables = config_table(old), config_table(new)
    return rewrite_toml(data, paths.config_file(), *tables, lambda it: decode_config(it) == new)
