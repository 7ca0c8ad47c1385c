"""Notes on the limits of `off @writes`, which takes some tools too many and leaves others on."""

from collections.abc import Iterable

from toolgate.core.rules import defaults
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.selectors import selector_of
from toolgate.core.text import some

WRITES = "@writes"


def writes_notes(policy: Policy, selectors: Iterable[str], only: str = "") -> list[str]:
    """Notes for selectors that switch tools off, if `@writes` is among them.

    `only` is the one tool that they should be about.
    """
    if WRITES not in map(selector_of, selectors):
        return []
    served = [tool for tool in policy.tools.values() if tool.server]
    listed = {tool.server for tool in served if not tool.unlisted}
    unlisted = {tool.server for tool in served} - listed
    unmarked = listed - {tool.server for tool in served if tool.safe_by_default}
    if only:
        unmarked, unlisted = unmarked & {policy.tools[only].server}, set()
    notes = []
    if unmarked:
        which = "that server marks" if len(unmarked) == 1 else "those servers mark"
        notes.append(
            f"{WRITES} takes all of {some(sorted(unmarked))}, because {which} no tool read-only."
        )
    if unlisted:
        notes.append(
            f"{WRITES} takes all of {some(sorted(unlisted))}, because toolgate has not seen"
            " which tools are read-only there."
        )
    writers = [name for name in defaults.FLOOR if name != "read"]
    return [*notes, f"The agent can still write, because {some(writers)} are never switched off."]
