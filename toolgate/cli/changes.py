"""Running an edit, and saying what it did."""

from collections.abc import Sequence

from toolgate.cli.output import tell
from toolgate.core.edits.change import Change
from toolgate.core.edits.switches import STATE_WORDS
from toolgate.core.text import some


def report(change: Change, dry_run: bool = False, notes: Sequence[str] = ()) -> None:
    """The tools that moved, the offs that were lifted, and the tokens saved or added."""
    from toolgate.hosts.registry import unenforced

    moved = change.moved()
    for state, names in moved.items():
        verb = "Would be" if dry_run else "Now"
        tell(f"{verb} {STATE_WORDS[state]}: {some(names)}", state)
    if lifted := change.lifted():
        tell(f"{'Would lift' if dry_run else 'Lifted'} the off on: {some(lifted, 20)}")
    for note in notes:
        tell(note)
    if not moved:
        return
    tools = [change.after.tools[name] for names in moved.values() for name in names]
    if added := change.tokens_added():
        verb = "Adds" if added > 0 else "Saves"
        tell(f"{verb} an estimated {abs(added):,} tokens per request.")
    elif all(tool.tokens is None for tool in tools):
        tell("No schema is known yet, so there is no token estimate.", "dim")
    else:
        tell("Tokens per request stay the same.", "dim")
    if names := unenforced(tools):
        which = "this" if len(names) == len(tools) else f"this for {some(names, 3)}"
        tell(f"No connected host enforces {which} yet. See `toolgate connect`.", "warning")
