"""What the loader tools do. A model's mistake comes back as a reply that says how to go on."""

from collections.abc import Callable, Container, Iterable
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from toolgate.core.errors import ToolgateError, nearest
from toolgate.core.loader_tools import DEFAULT_LIMIT, MAX_LIMIT
from toolgate.core.offer import Offer
from toolgate.core.rules.targets import meanings_of
from toolgate.core.session.session import SessionGate, UsageEvent
from toolgate.core.text import count, one_line, some
from toolgate.core.tools.tool import Tool

if TYPE_CHECKING:
    from toolgate.core.search.index import Match, Meaning

A = TypeVar("A", bound=Struct)

NAMES_IN_LISTING = 500
MATCHES_SHOWN = 5  # weaker matches fill the reply up to this many
MAX_ACTIVATE = 200
GIST = 120  # characters of a description, which is enough for most first sentences


class Reply(Struct, frozen=True):
    """What a loader tool answers."""

    text: str
    is_error: bool = False
    tools: tuple[Tool, ...] = ()  # newly loaded, or described


class _Gate(Struct, forbid_unknown_fields=True):
    query: str | None = None
    activate: Annotated[list[str], Meta(max_length=MAX_ACTIVATE)] | str | None = None
    limit: Annotated[int, Meta(ge=1, le=MAX_LIMIT)] | None = None


class _Search(Struct, forbid_unknown_fields=True):
    query: str | None = None
    category: str | None = None


class _Category(Struct, forbid_unknown_fields=True):
    category: str


def is_loader(session: SessionGate, name: str) -> bool:
    return any(tool.name == name for tool in session.loaders())


def run_loader(session: SessionGate, name: str, arguments: Any) -> Reply:
    """Run one of `session.loaders()`."""
    if session.policy.rules.error:
        return Reply(session.offer.error, is_error=True)
    try:
        return _LOADERS[name](session, arguments)
    except ToolgateError as mistake:
        return Reply(str(mistake), is_error=True)


def find(
    offer: Offer,
    query: str,
    limit: int,
    meaning: "Meaning | None" = None,
    granted: Container[str] = (),
) -> "tuple[list[Match], list[Match]]":
    """Search, and return the matches that `gate_tools` loads and those that it only names."""
    matches = offer.search(query, limit + MATCHES_SHOWN * 2, meaning=meaning)
    loaded = [match for match in matches if match.strong][:limit]
    named = [m for m in matches if m not in loaded and not _is_active(offer, granted, m.tool)]
    return loaded, named[: max(MATCHES_SHOWN - len(loaded), 0)]


def _is_active(offer: Offer, granted: Container[str], tool: Tool) -> bool:
    """Say whether the model has a tool already. Such a tool is never suggested."""
    return tool.name not in offer.loadable or tool.name in granted


def _gate_tools(session: SessionGate, arguments: Any) -> Reply:
    asked, offer = _read(_Gate, arguments), session.offer
    query, words = (asked.query or "").strip(), _words(asked.activate)
    limit = asked.limit or DEFAULT_LIMIT
    notes: list[str] = []
    if "*" in (query, *words) or not (query or words):
        notes.append(f"Available: {offer.index(NAMES_IN_LISTING)}.")

    wanted: dict[str, Tool] = {}
    weaker: list[Tool] = []
    new: list[Tool] = []
    failed = False
    for word in filter("*".__ne__, words):
        try:
            tools = _named_tools(offer, word)
            if not tools:
                category = _category(offer, word, "tool or category")
                tools = offer.members(category)
                if session.loading == "grant":
                    new += session.load(category)
                else:  # every schema would stay in the conversation for good
                    tools, weaker = tools[:limit], weaker + tools[limit:]
            wanted |= {tool.name: tool for tool in tools}
        except ToolgateError as mistake:
            notes.append(str(mistake))
            failed = True

    if query not in ("", "*"):
        loaded, named = find(offer, query, limit, session.meaning, session.grants.tools)
        wanted |= {match.tool.name: match.tool for match in loaded}
        weaker += [match.tool for match in named]
        if not (loaded or named):
            session.record(UsageEvent("miss"))
            notes.append(f"No tool matches. Available: {offer.index()}.")

    try:
        new += session.grant(wanted.values())
    except ToolgateError as no_room:
        notes.append(str(no_room))
        failed, weaker = True, [*wanted.values(), *weaker]
        wanted = {tool.name: tool for tool in session.active() if tool.name in wanted}
    lines = _announce(session, new, wanted)
    suggested = (tool for tool in weaker if not _is_active(offer, session.grants.tools, tool))
    if others := {tool.name: tool for tool in suggested if tool.name not in wanted}:
        heading = "Others" if wanted or failed else "Possible matches"
        lines += [f"{heading}, to activate by name:", *_summaries(others.values())]
    return Reply("\n".join(lines + notes), failed and not wanted, tuple(new))


def _catalog_search(session: SessionGate, arguments: Any) -> Reply:
    asked, offer = _read(_Search, arguments), session.offer
    query = (asked.query or "").strip().strip("*")
    category = _category(offer, asked.category) if asked.category else None
    lines = []
    if query:
        if matches := offer.search(query, DEFAULT_LIMIT, category, session.meaning):
            return Reply("\n".join(_found(session, [match.tool for match in matches])))
        session.record(UsageEvent("miss"))
        lines.append("No tool matches.")
    if category:
        return Reply("\n".join([*lines, f"{category}:", *_summaries(offer.members(category))]))
    loaded = session.loaded()
    listed = (
        f"{line} [LOADED]" if name in loaded else line
        for name, line in offer.category_lines().items()
    )
    return Reply("\n".join([*lines, "Categories:", *listed]))


def _found(session: SessionGate, tools: list[Tool]) -> list[str]:
    had = [tool.name for tool in tools if _is_active(session.offer, session.grants.tools, tool)]
    lines = [f"- {t.name} [{t.category}]: {_gist(t)}" for t in tools if t.name not in had]
    lines = ["Load a tool's category to call it:", *lines] if lines else []
    if had:
        lines.append(f"Already available: {some(had, 20)}.")
    return lines


def _catalog_load(session: SessionGate, arguments: Any) -> Reply:
    category = _category(session.offer, _read(_Category, arguments).category)
    new = session.load(category)
    members = {tool.name: tool for tool in session.offer.members(category)}
    return Reply("\n".join(_announce(session, new, members)), tools=tuple(new))


def _catalog_unload(session: SessionGate, arguments: Any) -> Reply:
    category = _category(session.offer, _read(_Category, arguments).category)
    if released := session.unload(category):
        return Reply(f"Unloaded {category}: {count(len(released), 'tool')}.")
    return Reply(f"{category} was not loaded.")


_LOADERS: dict[str, Callable[[SessionGate, Any], Reply]] = {
    "gate_tools": _gate_tools,
    "tool_catalog_search": _catalog_search,
    "tool_catalog_load": _catalog_load,
    "tool_catalog_unload": _catalog_unload,
}


def _read(kind: type[A], arguments: Any) -> A:
    try:
        return msgspec.convert(arguments or {}, kind, strict=False)
    except msgspec.ValidationError as error:
        keys = ", ".join(kind.__struct_fields__)
        raise ToolgateError(f"Bad arguments: {error}. Pass one object with {keys}.") from None


def _words(activate: list[str] | str | None) -> list[str]:
    if isinstance(activate, str):  # models send one name, or the list as text
        activate = activate.split(",")[:MAX_ACTIVATE]
    return [word for each in activate or () if (word := each.strip(" \n[]\"'"))]


def _named_tools(offer: Offer, word: str) -> list[Tool]:
    """Return the tools that a word names; none where it is a category's name, or unknown."""
    if word in offer.tools:
        return [offer.tools[word]]
    if offer.category(word):
        return []
    selectors = [each for each in meanings_of(offer.policy, word) if not each.startswith("@")]
    names = set[str]().union(*map(offer.policy.inventory.select, selectors)) & offer.tools.keys()
    if len(names) > 1:
        raise ToolgateError(f"'{word}' fits several tools. Name one: {some(sorted(names), 20)}.")
    return [offer.tools[name] for name in names]


def _category(offer: Offer, word: str, kind: str = "category") -> str:
    if category := offer.category(word):
        return category
    close = nearest(word, [*offer.catalog, *(offer.tools if kind != "category" else ())])
    hint = f"Did you mean {', '.join(close)}?" if close else f"Available: {offer.index()}."
    raise ToolgateError(f"There is no {kind} '{one_line(word)}'. {hint}")


def _announce(session: SessionGate, new: list[Tool], wanted: dict[str, Tool]) -> list[str]:
    lines = []
    if new and session.loading == "describe":
        lines += [f"{_runner(tool)}: {tool.as_text()}" for tool in new]
    elif new:
        lines.append(f"Loaded: {', '.join(tool.name for tool in new)}.")
    fresh = {tool.name for tool in new}
    if had := [name for name in wanted if name not in fresh]:
        lines.append(f"Already available: {some(had, 20)}.")
    return lines


def _runner(tool: Tool) -> str:
    return "Run with gate_read" if tool.safe_by_default else "Run with gate_call"


def _summaries(tools: Iterable[Tool]) -> list[str]:
    return [f"- {tool.name}: {_gist(tool)}" for tool in tools]


def _gist(tool: Tool) -> str:
    """Return the start of a description. Naming a tool should cost a fraction of loading it."""
    start = one_line(tool.description, GIST)
    end = start.find(". ", GIST // 3)
    return start if end < 0 else start[: end + 1]
