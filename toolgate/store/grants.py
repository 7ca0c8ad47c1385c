"""What a model has loaded in a host's conversations, so that a resumed one still has it."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import msgspec

from toolgate.core.errors import ToolgateError
from toolgate.core.session.session import Grants
from toolgate.store import files, paths

KEPT = 500  # conversations of one host


def read_grants(host: str, conversation: str) -> Grants | None:
    """Read what a conversation has loaded. A damaged file counts as missing."""
    with suppress(ToolgateError):
        grants: Grants | None = files.read_json(_file(host, conversation), Grants)
        return grants
    return None


def save_grants(host: str, conversation: str, grants: Grants) -> None:
    path = _file(host, conversation)
    with suppress(ToolgateError, OSError):
        is_new = not path.exists()
        files.write(path, msgspec.json.encode(grants), durable=False)
        others = (
            sorted(path.parent.glob("*.json"), key=lambda each: each.stat().st_mtime)
            if is_new
            else []
        )
        for old in others[:-KEPT]:
            old.unlink()


def _file(host: str, conversation: str) -> Path:
    return paths.state_dir() / "loads" / host / f"{quote(conversation, safe='')[:200]}.json"
