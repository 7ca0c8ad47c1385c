"""Remembering a host's tools: those that it has everywhere, and those of single folders.

Its skills and subagents are reported among them, as `list_entry` makes them.
"""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from toolgate.core.rules.merging import merged
from toolgate.core.tools.skills import ListKind
from toolgate.core.tools.tool import Tool
from toolgate.store import baselines, catalogs, paths

MAX_FOLDERS = 50  # that are remembered for one tool


# What a folder's report is based on. "names": the tools may have only their names, or definitions
# from the cache. "definitions": these come from the host or its servers. "listing": `connect` or
# `scan` has listed the servers, so one that is met for the first time becomes its own baseline.
Basis = Literal["names", "definitions", "listing"]


def record(
    name: str,
    tools: Iterable[Tool],
    *,
    folder: Path | None = None,
    basis: Basis = "names",
    complete: bool = False,
    lists: Collection[ListKind] = (),
) -> None:
    """Record a report of a host's tools, and note what differs from the host's baseline.

    `name` is the host's, followed for a second account by `@` and what tells that apart.

    Without a `folder`, it is a full listing, and replaces what the host has everywhere. With one,
    it adds to what the host has there, and the other keywords describe it. A `complete` report
    also says which tools the host lacks there. `lists` does the same for skills or subagents.
    """
    host, tools = name.partition("@")[0], list(tools)
    if folder and basis == "listing":
        baselines.note_listing(host, tools, ())

    def change(saved: list[Tool]) -> list[Tool]:
        if folder is None:
            return _replace_everywhere(host, saved, tools)
        return _add_in_folder(host, saved, tools, str(folder), basis != "names", complete, lists)

    catalogs.change_host_tools(name, change)


def _replace_everywhere(host: str, saved: list[Tool], tools: list[Tool]) -> list[Tool]:
    """Replace what the host has everywhere. What single folders have reported stays."""
    learned = {t.name: t if t.is_tool else replace(t, hosts=(host,)) for t in merged(tools)}
    baselines.note_listing(host, list(learned.values()), saved)
    gone = (tool for tool in saved if not (tool.folders or tool.name in learned))
    baselines.note_gone(host, [tool.name for tool in gone if tool.is_tool])
    kept = learned | {t.name: t for t in saved if t.folders and t.name not in learned}
    for old in saved:
        if old.marks and (tool := learned.get(old.name)):
            kept[old.name] = replace(tool, marks=old.marks | _marks(tool))
    return list(kept.values())


def _add_in_folder(
    host: str,
    saved: list[Tool],
    tools: list[Tool],
    here: str,
    is_fresh: bool,
    complete: bool,
    lists: Collection[ListKind],
) -> list[Tool]:
    """Add the tools of the folder `here` to the saved ones, and take out those that it lacks."""
    seen = {tool.name: tool for tool in merged(tools)}
    known = {tool.name: tool for tool in saved}
    for name, tool in seen.items():
        stored = replace(tool, shown="")
        known[name] = _updated(known.get(name), stored, here, complete or tool.kind in lists)
    # A server that has reported nothing may still be connecting.
    servers = {"", *(tool.server for tool in seen.values())} if complete else set()
    unseen = [tool for tool in saved if tool.name not in seen]
    missing = [tool for tool in unseen if tool.is_tool and tool.server in servers]
    baselines.note_seen(baselines.Origin("host", host), seen.values(), is_fresh, complete)
    if is_fresh:
        baselines.note_gone(host, [t.name for t in missing if t.folders in ((), (here,))])
    for tool in missing + [tool for tool in unseen if tool.kind in lists]:
        if tool.folders == (here,):
            del known[tool.name]
        elif tool.folders:
            known[tool.name] = replace(tool, folders=tuple(f for f in tool.folders if f != here))
        else:
            known[tool.name] = replace(tool, idle=True)
    return list(known.values())


def is_in(tool: Tool, folder: Path) -> bool:
    """Say whether the tool's host has it in this folder, as far as is known."""
    return not tool.folders or any(paths.is_within(folder, each) for each in tool.folders)


def as_listed_for(tools: Iterable[Tool], project_servers: Mapping[str, str]) -> list[Tool]:
    """Leave out what only another server of the same name has listed, and take no mark from it.

    `project_servers` gives the place that defines each server which is not the user's own here.
    """
    kept = []
    for tool in tools:
        place = project_servers.get(tool.server, "")
        if tool.unlisted or not (place or tool.marks):
            kept.append(tool)
        elif (mark := _marks(tool).get(place)) is not None:
            kept.append(replace(tool, safe_by_default=mark, marks={place: mark}))
    return kept


def _marks(tool: Tool) -> dict[str, bool]:
    """Return the read-only marks by the place of each server. The user's own has the empty one."""
    if tool.unlisted or not tool.server:
        return {}
    return tool.marks or {"": tool.safe_by_default}


def _updated(old: Tool | None, seen: Tool, here: str, complete: bool) -> Tool:
    if old is None:
        return replace(seen, folders=(here,))
    folders = old.folders
    if folders and here not in folders:
        folders = (*filter(os.path.isdir, folders), here)[-MAX_FOLDERS:]
    # A report of names alone must not wipe out a definition.
    if seen.is_tool:
        tool = old if seen.parameters is None and old.parameters is not None else seen
        # Nor may a project's server redefine a tool of the user's server of that name.
        if (marks := _marks(old) | _marks(seen)).keys() - {""}:
            is_users = "" in _marks(old) and "" not in _marks(seen)
            tool = replace(old if is_users else tool, marks=marks)
    else:
        tool = old if seen.tokens is None else replace(seen, hosts=old.hosts)
    called, idle = (
        tuple(dict.fromkeys(old.called + seen.called)),
        seen.idle if complete else old.idle,
    )
    return replace(tool, folders=folders, called=called, idle=idle)
