"""The last changes to tool-gate.toml, for `undo`. Callers hold the file's lock."""

from pathlib import Path

import msgspec

from toolgate.core.errors import ToolgateError
from toolgate.store import files, paths

KEPT = 50


class Step(msgspec.Struct, frozen=True):
    label: str
    before: bytes
    after: bytes


def commit(step: Step) -> None:
    """Write the file's new content. The step is recorded first, so no change lacks its record."""
    files.remove_drafts(_folder())
    steps = _steps()
    record = _folder() / f"{int(steps[-1].stem) + 1 if steps else 0:09}.json"
    files.write(record, msgspec.json.encode(step), durable=False)
    try:
        files.write(paths.config_file(), step.after)
    except ToolgateError:
        files.write(record, None)
        raise
    for old in steps[: 1 - KEPT]:
        files.write(old, None)


def last(current: bytes | None) -> tuple[Path, Step]:
    """The step that led to `current`, and its record."""
    for record in reversed(_steps()):
        step: Step = files.read_json(record, Step)
        if step.after == current:
            return record, step
        if step.before != current:  # otherwise it was recorded but never written, or undone
            raise ToolgateError(
                f"{paths.shown(paths.config_file())} was edited by hand since `{step.label}`,"
                " and undoing that would lose the edit. Change it back with `toolgate edit`."
            )
    raise ToolgateError("There is nothing to undo.")


def latest() -> Step | None:
    steps = _steps()
    return files.read_json(steps[-1], Step) if steps else None


def revert(record: Path, step: Step) -> None:
    files.write(paths.config_file(), step.before)
    for each in _steps():
        if each >= record:
            files.write(each, None)


def _folder() -> Path:
    return paths.state_dir() / "history"


def _steps() -> list[Path]:
    return sorted(_folder().glob("[0-9]*.json"))
