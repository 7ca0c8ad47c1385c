"""What a host's prompt holds, as data, and the one reader and rewriter of its lists. No I/O."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from toolgate.core.rules.policy import Policy, State
from toolgate.core.tools.skills import NOUNS, ListKind, list_entry, with_other_names, without_kind
from toolgate.core.tools.tokens import estimate
from toolgate.core.tools.tool import Tool

if TYPE_CHECKING:
    from toolgate.hosts.snapshot import Snapshot

FILE = "file"  # the key of `Tool.extra` for the file that is a skill
_SKILL_FOLDER = re.compile(r"([^/]+)/SKILL\.md$")
_FLAGS = re.DOTALL | re.MULTILINE


class ListForm(Struct, frozen=True, kw_only=True):
    """How a host writes its list of skills or of subagents, in four regular expressions.

    The list is `opening`, the entries with a line break between them, and `closing`. An entry is
    `head`, a description of any text, and `tail`. Those two have the group `name`, and may have
    `others` for the entry's further names and `file`.
    """

    kind: ListKind
    opening: str
    closing: str
    head: str
    tail: str = ""
    brief: str = ""  # an entry on demand, with {name} and {file}
    tool: str = ""  # the tool with which the model uses an entry; the list goes when that is off
    arguments: tuple[str, ...] = ()  # those of the tool that name the entry
    is_in_tool: bool = False  # the list is a part of that tool's definition

    def names_in(self, given: Any) -> Iterator[str]:
        """Find the entries that the arguments of a call name, at any depth."""
        for key, value in given.items() if isinstance(given, dict) else enumerate(given or ()):
            if isinstance(value, dict | list):
                yield from self.names_in(value)
            elif key in self.arguments and isinstance(value, str):
                yield value.strip().removeprefix("/")


class Prompt(Struct, frozen=True):
    """What a host sends besides its tools."""

    lists: tuple[ListForm, ...] = ()
    tokens: int = 0  # of all else in a tested version, until a trial run has measured that
    files: tuple[str, ...] = ()  # it adds the first of these from its own and each project folder
    # Why its extension can't edit the lists, although it runs.
    obstacle: Callable[["Snapshot"], str] = lambda host: ""


class ListItem(Struct, frozen=True):
    """One entry as it stands in a list."""

    name: str
    description: str
    others: list[str]  # its name is a folder's in some hosts, and its own in others
    file: str
    text: str
    brief: str  # what takes its place while it is on demand


class FoundList(Struct, frozen=True):
    """A list that was found in a text."""

    form: ListForm
    found: re.Match[str]
    items: list[ListItem]

    def entries(self) -> list[Tool]:
        """Return the entries as the rules know them, each with what it costs."""
        listed, entries = {item.name for item in self.items}, []
        for item in self.items:
            entry = list_entry(self.form.kind, item.name, item.description, line_tokens(item.text))
            extra = {FILE: item.file} if "{file}" in self.form.brief else {}
            entry = replace(entry, brief_tokens=line_tokens(item.brief), extra=extra)
            entries.append(with_other_names(entry, (n for n in item.others if n not in listed)))
        return entries

    def rewrite(self, states: Mapping[str, State]) -> str:
        """Return the whole text with each entry in its state. An empty list goes altogether."""
        kept = [
            item.brief if states[item.name] == "demand" else item.text
            for item in self.items
            if states[item.name] != "off"
        ]
        start, end = self.found.span("entries" if kept else 0)
        return self.found.string[:start] + "\n".join(kept) + self.found.string[end:]


def read_list(form: ListForm, text: str, described: Mapping[str, str] = {}) -> FoundList | None:
    """Find a list in a text. Return None if there is none, or if any of it has another form.

    A line of a description may look like the next entry. `described` has the descriptions by name
    where the host tells them, so that such a line is known for what it is.
    """
    found = re.search(f"{form.opening}(?P<entries>.*?{form.tail}){form.closing}", text, _FLAGS)
    if found is None:
        return None
    head, tail = re.compile(f"^{form.head}", _FLAGS), re.compile(rf"{form.tail}\Z", _FLAGS)
    entries, items = found["entries"], []
    current = head.match(entries)
    if current is None:
        return None

    def quoted_by(entry: re.Match[str]) -> list[str]:
        return [each["name"] for each in head.finditer(described.get(entry["name"], ""), 1)]

    quoted = quoted_by(current)
    for following in head.finditer(entries, current.end()):
        if quoted[:1] == [following["name"]]:
            del quoted[0]
        elif end := tail.search(entries, current.end(), following.start() - 1):
            items.append(_item(form, current, end))
            current, quoted = following, quoted_by(following)
    end = tail.search(entries, current.end())
    return end and FoundList(form, found, [*items, _item(form, current, end)])


def read_lists(
    forms: Sequence[ListForm], text: str, described: Mapping[str, str] = {}
) -> list[FoundList]:
    return [found for form in forms if (found := read_list(form, text, described))]


def those_off(
    policy: Policy, used: Iterable[tuple[ListKind, str]], known: Mapping[str, Tool]
) -> list[Tool]:
    """Return those of the named skills and subagents that are off, under any of their names."""
    entries = [known.get(f"{kind}:{name}") or list_entry(kind, name) for kind, name in used]
    states = zip(entries, policy.states_of(entries), strict=True)
    return [entry for entry, state in states if state == "off"]


def use_refusal(entry: Tool) -> str:
    what = f"{NOUNS[entry.kind]} {without_kind(entry.name)}"
    return f"The user has switched the {what} off in toolgate. Go on without it."


def line_tokens(text: str) -> int:
    return estimate(f"\n{text}")


def _item(form: ListForm, head: re.Match[str], tail: re.Match[str]) -> ListItem:
    name, file = head["name"], tail.groupdict().get("file") or ""
    text = head.string[head.start() : tail.end()]
    brief = min(text, form.brief.format(name=name, file=file) or text, key=len)
    others = (head.groupdict().get("others") or "").split(", ")
    others += _SKILL_FOLDER.findall(file)
    return ListItem(name, head.string[head.end() : tail.start()], others, file, text, brief)


def tagged_list(
    kind: ListKind, tag: str, opening: str, closing: str, brief: str = "", **more: Any
) -> ListForm:
    """Describe a list whose entries are XML elements, which several hosts write alike."""
    return ListForm(
        kind=kind,
        opening=opening,
        closing=closing,
        head=rf"  <{tag}>\n    <(?:id|name)>(?P<name>[^\n]*)</(?:id|name)>\n"
        r"(?:    <name>(?P<others>[^\n]*)</name>\n)?    <description>",
        tail=rf"</description>\n(?:    <location>(?P<file>[^\n]*)</location>\n)?  </{tag}>",
        brief=brief,
        **more,
    )
