"""Where toolgate keeps its files: the XDG layout, on macOS too."""

from collections.abc import Mapping
from pathlib import Path

from platformdirs.unix import Unix

_DIRS = Unix("toolgate")
_pinned: dict[str, str] = {}


def variables() -> dict[str, str]:
    """The XDG variables that lead another process to the same files as this one."""
    folders = {
        "XDG_CONFIG_HOME": config_file().parent,
        "XDG_DATA_HOME": data_dir(),
        "XDG_STATE_HOME": state_dir(),
        "XDG_CACHE_HOME": cache_dir(),
    }
    return {name: str(folder.parent) for name, folder in folders.items()}


def pin(folders: Mapping[str, str]) -> None:
    """From now on, go by another process's `variables`. Hosts and servers keep the real ones."""
    _pinned.clear()
    _pinned.update(folders)


def config_file() -> Path:
    return (_pinned_folder("XDG_CONFIG_HOME") or _DIRS.user_config_path) / "tool-gate.toml"


def servers_file() -> Path:
    return data_dir() / "servers.toml"


def usage_file() -> Path:
    return state_dir() / "usage.sqlite3"


def data_dir() -> Path:
    return _pinned_folder("XDG_DATA_HOME") or _DIRS.user_data_path


def state_dir() -> Path:
    return _pinned_folder("XDG_STATE_HOME") or _DIRS.user_state_path


def cache_dir() -> Path:
    return _pinned_folder("XDG_CACHE_HOME") or _DIRS.user_cache_path


def shown(path: Path) -> str:
    """A path as people write it, with ~ for the home folder."""
    for home in (Path.home(), Path.home().resolve()):
        if path.is_relative_to(home):
            return str("~" / path.relative_to(home))
    return str(path)


def _pinned_folder(variable: str) -> Path | None:
    return Path(_pinned[variable], "toolgate") if variable in _pinned else None
