"""Reading TOML. Editing is in toml_edit, whose parser is slower to import."""

import re
import tomllib
from pathlib import Path

from toolgate.core.errors import ToolgateError
from toolgate.core.tools import Json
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
