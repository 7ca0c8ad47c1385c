"""Where toolgate keeps its files: the XDG layout, on macOS too."""

from pathlib import Path

from platformdirs.unix import Unix

_DIRS = Unix("toolgate")


def config_file() -> Path:
    return _DIRS.user_config_path / "tool-gate.toml"


def servers_file() -> Path:
    return data_dir() / "servers.toml"


def data_dir() -> Path:
    return _DIRS.user_data_path


def state_dir() -> Path:
    return _DIRS.user_state_path


def cache_dir() -> Path:
    return _DIRS.user_cache_path


def shown(path: Path) -> str:
    """A path as people write it, with ~ for the home folder."""
    for home in (Path.home(), Path.home().resolve()):
        if path.is_relative_to(home):
            return str("~" / path.relative_to(home))
    return str(path)
