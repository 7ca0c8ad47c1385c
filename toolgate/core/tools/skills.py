"""Skills and subagents. A host lists them in its prompt, and the rules treat them like tools.

Their names start with their kind, and only a selector that starts the same way selects them.
"""

from collections.abc import Iterable
from typing import Literal

from msgspec.structs import replace

from toolgate.core.text import one_line
from toolgate.core.tools.tokens import estimate
from toolgate.core.tools.tool import Tool

ListKind = Literal["skill", "agent"]
NOUNS = {"tool": "tool", "skill": "skill", "agent": "subagent"}

_DESCRIPTION_KEPT = 200  # characters, for the menu; every command reads them all


def list_entry(kind: ListKind, name: str, description: str = "", tokens: int | None = None) -> Tool:
    """Return a skill or subagent, under its listed name, such as `pdf` or `PLUGIN:pdf`.

    `tokens` is what its entry in the list costs. It is estimated where there is a description.
    """
    if tokens is None and description:
        tokens = estimate(f"- {name}: {description}\n")
    about = one_line(description, _DESCRIPTION_KEPT)
    # Its home is the selector for all of its kind, which no category can be called.
    home = f"{kind}:*"
    return Tool(f"{kind}:{name}", about, display_name=name, category=home, tokens=tokens, kind=kind)


def with_other_names(entry: Tool, names: Iterable[str]) -> Tool:
    """Return an entry that rules also know by these names. Hosts differ in which they list."""
    aliases = (f"{entry.kind}:{name}" for name in dict.fromkeys(names) if name)
    return replace(entry, aliases=tuple(each for each in aliases if each != entry.name))


def kind_selected(selector: str) -> Literal["tool", "skill", "agent"]:
    """Return what a case-folded selector is about."""
    if selector.startswith("skill:"):
        return "skill"
    return "agent" if selector.startswith("agent:") else "tool"


def without_kind(name: str) -> str:
    """Return the name by which a host lists a skill or subagent."""
    return name.partition(":")[2]
