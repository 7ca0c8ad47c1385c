"""Showing a plan as sentences, as a diff or as JSON."""

import json
from collections.abc import Iterator
from functools import partial

import msgspec
import tomli_w

from toolgate.cli.output import Styled, say
from toolgate.core.text import count, some
from toolgate.core.tools.tool import Json
from toolgate.hosts.files.gateway_line import is_from_connect
from toolgate.hosts.launcher import SCRIPT
from toolgate.hosts.plans import Plan, Step, StepKind, Write
from toolgate.store import paths
from toolgate.upstream.masking import masked, masked_diff

# For each kind of step: its verb once it is done and in a dry run, and the sentence.
_SENTENCES: dict[StepKind, tuple[str, str, str]] = {
    "install": ("Installed", "Would install", "{verb} toolgate's files in {subject}."),
    "uninstall": ("Removed", "Would remove", "{verb} toolgate's files from {subject}."),
    "restrict": ("Added", "Would add", "{verb} to {subject}: {names}."),
    "release": ("Removed", "Would remove", "{verb} from {subject}: {names}."),
    "adopt": ("Imported", "Would import", "{verb} the rules in {subject}."),
    "borrow": (
        "runs",
        "would run",
        "toolgate {verb} {subject} for {host}{tools}, to load on demand.",
    ),
    "stay": ("", "", "{host} goes on running {subject} itself: {reason}."),
    "withhold": ("", "", "{subject} is not offered: {reason}."),
    "import": ("Imported", "Would import", "{verb} {subject}{alias}{tools}{but}."),
    "present": ("", "", "Already there: {subject}{alias}."),
    "skip": ("", "", "Left out {subject}: {reason}."),
    "behind": ("", "", "toolgate goes on running {subject}: {reason}."),
    "taken": ("", "", "{host} now has another server called {subject}."),
    "partial": ("", "", "{host} can't take all of {subject}'s settings. Check its entry."),
    "unlisted": ("", "", "The tools of {subject} become known once {host} has run: {reason}."),
    "offer": ("Offered", "Would offer", "{verb} these from servers.toml too: {names}."),
    "return": ("Gave", "Would give", "{verb} back to {host}: {names}."),
    "keep": ("", "", "Still in servers.toml: {names}."),
    "lost": ("", "", "Removed or replaced since `connect`, and kept in {subject}: {names}."),
    "note": ("", "", "{reason}"),
}


def show(plan: Plan, dry_run: bool, host: str = "") -> None:
    """Print each step of a plan as a sentence. A dry run also prints the diffs."""
    for step in plan.steps:
        say(_sentence(step, dry_run, host))
    for line in _diffs(plan) if dry_run else ():
        say(Styled(line, {"+": "good", "-": "off"}.get(line[:1], "")))


def as_data(plan: Plan) -> Json:
    changed = (paths.shown(write.path) for write in plan.changes)
    return {
        "steps": msgspec.to_builtins(plan.steps),
        "files": list(dict.fromkeys(changed)),
    }


def _sentence(step: Step, dry_run: bool, host: str) -> str:
    done, would, template = _SENTENCES[step.kind]
    renamed = step.known_as not in ("", step.subject)
    return template.format(
        verb=would if dry_run else done,
        host=host,
        subject=step.subject,
        names=some(step.names, 20),
        reason=step.reason,
        but=step.reason and f", but {step.reason}",
        alias=f" as {step.known_as}" if renamed else "",
        tools="" if step.tools is None else f": {count(step.tools, 'tool')}",
    )


def _diffs(plan: Plan) -> Iterator[str]:
    """Diff only the parsed lists of servers, because the text around them may hold secrets."""
    for write in plan.changes:
        if write.tables:
            old, new = write.tables
            for key in {**old, **new}:
                render = partial(_rendered, write, key)
                yield from masked_diff(
                    write.path, old.get(key, {}), new.get(key, {}), render, _masked
                )


def _masked(entry: Json) -> Json:
    """Hide an entry's secrets. The words with which toolgate starts its gateway hold none."""
    hidden: Json = masked(entry)
    if not is_from_connect(entry):
        return hidden
    key = "args" if "args" in entry else "command"
    own = next(at for at, word in enumerate(entry[key]) if f"/{SCRIPT}" in word)
    return hidden | {key: hidden[key][:own] + entry[key][own:]}


def _rendered(write: Write, key: str, table: Json) -> str:
    if write.path.suffix == ".toml":
        return tomli_w.dumps({key: table}) if table else ""
    return json.dumps({key: table}, indent=2, ensure_ascii=False)
