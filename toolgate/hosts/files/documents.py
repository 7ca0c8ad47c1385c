"""Settings that somebody else wrote, in JSON or TOML, which may have any shape."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from toolgate.core.errors import ToolgateError
from toolgate.core.tools.tool import Json
from toolgate.hosts.files.jsonc import edit_jsonc, parse_jsonc
from toolgate.store import files, paths
from toolgate.store.toml import parse_toml


class Document:
    """A settings file's bytes and its parsed content. `data` is None if there is no such file."""

    def __init__(self, path: Path, data: bytes | None, toml: bool | None = None) -> None:
        self.path, self.data = path, data
        self._toml = path.suffix == ".toml" if toml is None else toml
        content = (parse_toml if self._toml else parse_jsonc)(data or b"", path)
        if not isinstance(content, dict):
            raise ToolgateError(f"{paths.shown(path)} does not hold a JSON object.")
        self.content: Json = content

    def with_content(self, content: Json, preferred: bytes | None = None) -> "Document":
        """Return a copy of the file that is edited to have this content, and keeps its layout.

        If the bytes in `preferred` already have that content, they are used instead of an edit.
        """
        if preferred is not None and (found := self._if_it_has(preferred, content)):
            return found
        if content == self.content:
            return self
        # The TOML editor has errors of many kinds for layouts that it can't change.
        with suppress(Exception):
            if found := self._if_it_has(self._edited(content), content):
                return found
        raise ToolgateError(
            f"Can't make this change in the way {paths.shown(self.path)} is laid out, perhaps"
            " because it gives a key twice. It is unchanged."
        )

    def _edited(self, content: Json) -> bytes:
        if not self._toml:
            return edit_jsonc(self.data or b"", self.content, content)
        from toolgate.store.toml_edit import edit_toml, with_spacing

        data = self.data or b""
        return with_spacing(data, edit_toml(data, self.content, content, wrap=False))

    def _if_it_has(self, data: bytes, content: Json) -> "Document | None":
        with suppress(ToolgateError):
            document = Document(self.path, data, self._toml)
            return document if document.content == content else None
        return None


def read_text(path: Path) -> str:
    """Return a file's text, or "" if it is missing, too large or not a regular file."""
    try:
        data = files.read_bytes(path, files.MB) if os.path.isfile(path) else None
    except ToolgateError:
        return ""
    return (data or b"").decode("utf-8-sig", errors="replace")


def at(value: Any, *keys: str) -> Any:
    """Return what a path of keys leads to in somebody else's file, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def table_at(value: Any, *keys: str) -> Json:
    found = at(value, *keys)
    return found if isinstance(found, dict) else {}


def list_at(value: Any, *keys: str) -> list[Any]:
    """Return the list that a path of keys leads to. A single value counts as a list of one."""
    found = at(value, *keys)
    return found if isinstance(found, list) else [] if found is None else [found]
