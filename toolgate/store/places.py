"""Which profile and projects a process's environment and folder select."""

import os
from collections.abc import Collection, Iterator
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
    """Find the profile and projects for a folder. `also` is a project about to be written."""
    roots = {key: _root(key) for key in (*config.projects, also) if key}
    # A folder in a git worktree also counts as the same folder in the main checkout.
    twins = {t: main / folder.relative_to(t) for t, main in _worktrees(folder, roots.values())}
    nearness: dict[str, tuple[int, int]] = {}
    for order, each in enumerate([*twins.values(), folder]):
        for key, root in roots.items():
            if paths.is_within(each, root):
                nearness.setdefault(key, (len(root.parts) - len(each.parts), order))
    proven = [folder, *(twin for tree, twin in twins.items() if _is_recorded(tree))]
    return Place(
        profile=profile or os.environ.get("TOOLGATE_PROFILE", "").strip() or None,
        projects=tuple(sorted(nearness, key=nearness.__getitem__)),
        host=host,
        unlinked=tuple(
            k for k in nearness if not any(paths.is_within(p, roots[k]) for p in proven)
        ),
    )


def project_key(config: Config, folder: Path) -> str:
    """Return the project that `--project` writes to, as the file already spells it.

    That is the repository's main checkout, unless this worktree has rules of its own.
    """
    keys = {_root(key): key for key in reversed(config.projects)}
    root = project_root(folder)
    main = dict(_worktrees(root, keys)).get(root, root)
    same = (keys[at] for each in (root, main) for at in reversed(keys) if _is_same(at, each))
    return next(same, paths.shown(main))


def project_root(folder: Path) -> Path:
    """Return the root of the git checkout around a folder, or else the folder itself."""
    return next((each for each in (folder, *folder.parents) if _is_checkout(each)), folder)


def _is_checkout(folder: Path) -> bool:
    """Say whether git would take a folder for a checkout. A `.git` with no HEAD is none."""
    return os.path.isfile(folder / ".git") or os.path.lexists(folder / ".git/HEAD")


def _is_same(one: Path, other: Path) -> bool:
    return len(one.parts) == len(other.parts) and paths.is_within(one, other)


def worktree_files(folder: Path) -> Iterator[Path]:
    """Return the files that say whose worktree a folder is in: `.git`, and git's record."""
    for tree in (folder, *folder.parents):
        if own := _linked_git_folder(tree):
            yield from (tree / ".git", own / "gitdir")


def _worktrees(folder: Path, projects: Collection[Path]) -> Iterator[tuple[Path, Path]]:
    """Return each git worktree around a folder, with the main checkout of its repository."""
    for tree in (folder, *folder.parents):
        own = _linked_git_folder(tree)
        if own is None or own.parent.name != "worktrees":
            continue
        shared = own.parent.parent
        if shared.name == ".git":
            yield tree, shared.parent
        else:  # a submodule, a separate git folder, or a bare repository, which has no checkout
            yield tree, next((p for p in projects if _linked_git_folder(p) == shared), shared)


def _is_recorded(tree: Path) -> bool:
    """Say whether the repository that a worktree names also names that worktree."""
    own = _linked_git_folder(tree)
    recorded = own and _read_link(own / "gitdir")
    return recorded is not None and os.path.realpath(recorded.parent) == os.path.realpath(tree)


def _linked_git_folder(checkout: Path) -> Path | None:
    """Return the folder that a checkout's `.git` names, where that is a file."""
    target = _read_link(checkout / ".git")
    return target and Path(os.path.realpath(target))


def _read_link(link: Path) -> Path | None:
    """Read one of git's files that hold a path, which may be relative to the file's folder."""
    try:
        if not os.path.isfile(link):
            return None
        with open(link, "rb") as file:
            target = os.fsdecode(file.readline(8192).removeprefix(b"gitdir:").strip())
        return None if "\0" in target else link.parent / target
    except OSError:
        return None


def _root(key: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(key)))
