"""Reads TOML, and checks edits. The editor is in toml_edit.py, because it is slow to import."""

import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Json
from toolgate.store import files, paths

MAX_BYTES = files.MB

# The parser's time and memory grow with the square of a dotted key's length.
_LONG_KEY = re.compile(r"""(?:\.[ \t]*(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*){100}""")


def parse_toml(data: bytes, path: Path) -> Json:
    text = files.decode(data, path)
    try:
        if _LONG_KEY.search(text):
            raise RecursionError
        return tomllib.loads(text)
    except RecursionError:
        raise ToolgateError(f"{paths.shown(path)} is nested too deeply.") from None
    except ValueError as error:
        raise ToolgateError(f"{paths.shown(path)} is not valid TOML: {error}.") from None


def rewrite_toml(
    data: bytes, path: Path, old: Json, new: Json, is_faithful: Callable[[bytes], bool]
) -> bytes:
    """Change the text `data` from `old` to `new`. Raise unless it reads back that way."""
    from toolgate.store.toml_edit import edit_toml

    edited, where = edit_toml(data, old, new), paths.shown(path)
    if len(edited) > MAX_BYTES:
        raise ToolgateError(f"{where} would pass the limit of {MAX_BYTES // files.MB} MB.")
    with suppress(ToolgateError):
        if is_faithful(edited):
            return edited
    raise ToolgateError(
        f"Can't make this change in the way {where} is laid out. It is unchanged;"
        " make the change by hand."
    )
