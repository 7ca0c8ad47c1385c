"""Copies of the user's skills and subagents for a trial run, with nothing in them that can run.

A copy keeps only the keys that decide how a host lists it. It has no body, hook or server.
"""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

import tomli_w
from msgspec import Struct

from toolgate.core.tools.skills import ListKind, list_entry, with_other_names
from toolgate.core.tools.tool import Tool
from toolgate.hosts.files.documents import read_text
from toolgate.hosts.snapshot import Snapshot
from toolgate.store.places import project_root

_TEXTS = ("description", "when_to_use")
_KEPT = "name disable-model-invocation paths tools disallowedTools mode hidden disable disabled"
_FRONTMATTER = re.compile(r"---[ \t]*\n(.*?\n)---", re.DOTALL)
_KEY = re.compile(r"^([\w-]+):(.*\n(?:(?![\w-]+:).*\n)*)", re.MULTILINE)
_DEPTH = 4  # of the folders that are searched, which links could make endless


class DefinitionFolder(Struct, frozen=True):
    """A folder of definitions, and the folder in the scratch home that gets their copies."""

    kind: ListKind
    folder: Path
    copy: str
    pattern: str  # of the files' names
    in_project: bool = False


class Definition(Struct, frozen=True):
    """The copy of one skill or subagent."""

    path: str  # in the scratch home
    data: bytes
    entry: Tool  # with each name under which a host may list it
    in_project: bool


def folders_to_copy(
    host: Snapshot, kind: ListKind, own: list[Path], local: list[str], copy: str, pattern: str = ""
) -> list[DefinitionFolder]:
    """Return the user's `own` folders, and those that are `local` to the project."""
    pattern = pattern or ("SKILL.md" if kind == "skill" else "*.md")
    root = project_root(host.cwd)
    above = [each for each in (host.cwd, *host.cwd.parents) if each.is_relative_to(root)]
    here = [folder / name for folder in reversed(above) for name in local]
    return [DefinitionFolder(kind, folder, copy, pattern) for folder in own] + [
        DefinitionFolder(kind, folder, copy, pattern, in_project=True)
        for folder in here
        if folder not in own
    ]


def copies(source: DefinitionFolder, since: float = 0) -> Iterator[Definition]:
    """Copy the definitions in a folder, or only those that were added or changed after a time."""
    for path in _files(source.folder, source.pattern, _DEPTH):
        if since and not _is_newer(path, since):
            continue
        text = read_text(path).replace("\r\n", "\n")
        name, copy = _toml_copy(text) if path.suffix == ".toml" else _markdown_copy(text)
        relative = path.relative_to(source.folder)
        parts = relative.parent.parts if path.name == "SKILL.md" else relative.with_suffix("").parts
        names = [each for each in (name, *parts[-1:], ":".join(parts)) if each] or [path.stem]
        entry = with_other_names(list_entry(source.kind, names[0]), names)
        yield Definition(f"{source.copy}/{relative}", copy.encode(), entry, source.in_project)


def _is_newer(path: Path, since: float) -> bool:
    """Say whether a definition is new. A skill may also come as a link to an older folder."""
    try:
        watched = (path, path.parent) if path.name == "SKILL.md" else (path,)
        return any(each.lstat().st_ctime > since for each in watched)
    except OSError:
        return False


def _files(folder: Path, pattern: str, depth: int) -> Iterator[Path]:
    """Find the definitions in a folder. What lies below a skill is its own material."""
    try:
        paths = sorted(folder / name for name in os.listdir(folder) if not name.startswith("."))
    except OSError:
        return
    found = [path for path in paths if path.match(pattern)]
    yield from found
    if depth and not (found and pattern == "SKILL.md"):
        for path in filter(os.path.isdir, paths):
            yield from _files(path, pattern, depth - 1)


def _markdown_copy(text: str) -> tuple[str, str]:
    """Return the name that a definition gives itself, and its copy."""
    found = _FRONTMATTER.match(text)
    keys = dict(_KEY.findall(found[1])) if found else {}
    lines = [f"{key}:{keys[key]}" for key in _KEPT.split() if key in keys]
    lines += [f"{key}: {_one_line(keys[key])}\n" for key in _TEXTS if key in keys]
    # Without a description, a host may list the first line of the body.
    first = text[found.end() if found else 0 :].strip().partition("\n")[0]
    body = "Copy." if "description" in keys else re.sub(r"[!`@{$]", " ", first)
    return keys.get("name", "").strip(" \n\"'"), f"---\n{''.join(lines)}---\n{body}\n"


def _one_line(value: str) -> str:
    """Put a YAML text on one line, so that none of it looks like another entry of the list."""
    first, _, rest = value.strip().partition("\n")
    if first.startswith(("|", ">")):
        return json.dumps(" ".join(rest.split()), ensure_ascii=False)
    return re.sub(r"\\.", lambda pair: pair[0].replace("\\n", " "), " ".join(value.split()))


def _toml_copy(text: str) -> tuple[str, str]:
    try:
        content = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        content = {}
    kept = {k: " ".join(str(content[k]).split()) for k in ("name", "description") if k in content}
    return kept.get("name", ""), tomli_w.dumps(kept | {"developer_instructions": "Copy."})
