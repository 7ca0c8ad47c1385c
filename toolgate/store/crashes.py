"""The log of an error that is toolgate's own fault."""

import sys
import traceback
from datetime import datetime

from toolgate.core.errors import ToolgateError
from toolgate.store import files, paths
from toolgate.version import __version__

# The text of any other error may quote a value, and so a secret.
_ABOUT_CODE = (AttributeError, ImportError, NameError, TypeError)


def report_crash(error: BaseException) -> str:
    """Write the traceback to a log, and give a sentence that says where it is."""
    kind, path = type(error).__name__, paths.state_dir() / "crash.log"
    lines = [
        f"{datetime.now():%Y-%m-%d %H:%M:%S} toolgate {__version__}, Python {sys.version}\n",
        *traceback.format_tb(error.__traceback__),
        f"{kind}: {error}\n" if isinstance(error, _ABOUT_CODE) else f"{kind}\n",
    ]
    try:
        files.write(path, "".join(lines).encode(errors="replace"), files.PRIVATE, durable=False)
    except ToolgateError as failure:
        return f"toolgate has a bug ({kind}), and could not log it. {failure}"
    return f"toolgate has a bug ({kind}). Please report it with {paths.shown(path)}."
