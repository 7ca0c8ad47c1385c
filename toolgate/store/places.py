"""Which profile and projects a process's environment and folder select."""

import os
from pathlib import Path

from toolgate.core.rules.config import Config
from toolgate.core.rules.layers import Place
from toolgate.store import paths


def find_place(
    config: Config,
    folder: Path,
    profile: str | None = None,
    host: str | None = None,
    also: str = "",
) -> Place:
    """`also` is the key of a project that is about to be written."""
    roots = {key: _root(key) for key in (*config.projects, also) if key}
    around = [key for key, root in roots.items() if folder.is_relative_to(root)]
    return Place(
        profile=profile or os.environ.get("TOOLGATE_PROFILE", "").strip() or None,
        projects=tuple(sorted(around, key=lambda key: len(roots[key].parts))),
        host=host,
    )


def project_key(config: Config, folder: Path) -> str:
    """Where `--project` writes: the git root, else the folder, as the file already spells it."""
    root = project_root(folder)
    return next((key for key in config.projects if _root(key) == root), paths.shown(root))


def project_root(folder: Path) -> Path:
    """The root of the git repository around a folder, or else the folder itself."""
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)


def _root(key: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(key)))
