"""Where toolgate keeps its files: the XDG layout, on macOS too."""

import os
import sys
import unicodedata
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from platformdirs.unix import Unix

_VARIABLES = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME")
_pinned: dict[str, str] = {}


def variables() -> dict[str, str]:
    """Return the XDG variables that lead another process to the same files as this one."""
    folders = config_file().parent, data_dir(), state_dir(), cache_dir()
    return {name: str(each.parent) for name, each in zip(_VARIABLES, folders, strict=True)}


def as_option(folders: Mapping[str, str]) -> str:
    """Write `variables` as one word of a command line, with ~ for the home folder."""
    shortened = (shown(Path(folders[name])) for name in _VARIABLES)
    return ":".join(folder.replace("%", "%25").replace(":", "%3A") for folder in shortened)


def from_option(word: str) -> dict[str, str]:
    """Do the reverse of `as_option`."""
    folders = [part.replace("%3A", ":").replace("%25", "%") for part in word.split(":")]
    if len(folders) != len(_VARIABLES):
        raise ValueError("four folders are needed")
    return dict(zip(_VARIABLES, map(os.path.expanduser, folders), strict=True))


def pin(folders: Mapping[str, str]) -> None:
    """Use another process's folders from now on, without changing the environment of children."""
    _pinned.clear()
    _pinned.update(folders)


def config_file() -> Path:
    return (_pinned_folder("XDG_CONFIG_HOME") or _usual().user_config_path) / "tool-gate.toml"


def servers_file() -> Path:
    return data_dir() / "servers.toml"


def usage_file() -> Path:
    return state_dir() / "usage.sqlite3"


def data_dir() -> Path:
    return _pinned_folder("XDG_DATA_HOME") or _usual().user_data_path


def state_dir() -> Path:
    return _pinned_folder("XDG_STATE_HOME") or _usual().user_state_path


def cache_dir() -> Path:
    return _pinned_folder("XDG_CACHE_HOME") or _usual().user_cache_path


def shown(path: Path) -> str:
    """Return a path as people write it, with ~ for the home folder."""
    for home in (Path.home(), Path.home().resolve()):
        if path.is_relative_to(home):
            return str("~" / path.relative_to(home))
    return str(path)


def is_within(folder: Path, root: Path | str) -> bool:
    """Say whether a folder is `root` or below it. Neither may have links in its path.

    macOS ignores letter case and how accents are composed, unless a volume is set up otherwise.
    """
    if folder.is_relative_to(root):
        return True
    if sys.platform == "darwin":
        twin = Path(*folder.parts[: len(Path(root).parts)])
        if _folded(twin) == _folded(root):
            return not all(map(os.path.exists, (twin, root))) or twin.samefile(root)
    return False


def _folded(path: Path | str) -> str:
    return unicodedata.normalize("NFD", str(path)).casefold()


def _pinned_folder(variable: str) -> Path | None:
    return Path(_pinned[variable], "toolgate") if variable in _pinned else None


@cache
def _usual() -> "Unix":
    """Return the XDG folders. A process whose folders are pinned skips this slow import."""
    from platformdirs.unix import Unix

    return Unix("toolgate")
