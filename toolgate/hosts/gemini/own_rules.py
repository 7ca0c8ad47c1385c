"""The user's own settings with which Gemini CLI leaves a tool out, whatever its state."""

from toolgate.core.tools.tool import Tool
from toolgate.hosts.files.documents import at, list_at
from toolgate.hosts.gemini.config import settings_file, settings_here, spelled
from toolgate.hosts.gemini.lists import is_disabled_by_user
from toolgate.hosts.gemini.table import CLASSES
from toolgate.hosts.snapshot import Snapshot, derived
from toolgate.store import paths


def own_rule_against(host: Snapshot, tool: Tool) -> str:
    settings, key = settings_here(host), _leaving_out(host, tool)
    if not key:
        return ""
    if at(settings.project, *key) is not None:
        return f"{'.'.join(key)} in this project's .gemini/settings.json leaves that out"
    is_users = at(settings.user, *key) is not None
    where = paths.shown(settings_file(host)) if is_users else "its system settings"
    return f"{'.'.join(key)} in {where} leaves that out"


def _leaving_out(host: Snapshot, tool: Tool) -> tuple[str, ...]:
    """Return the keys of the setting that leaves a tool out. They are empty if none does."""
    if not tool.is_tool:
        is_disabled = tool.kind == "skill" and is_disabled_by_user(host, tool)
        return ("skills", "disabled") if is_disabled else ()
    excluded, core = _lists(host)
    if not tool.server:
        names = {tool.name, *CLASSES.get(tool.name, ())}
        if names & excluded:
            return "tools", "exclude"
        # An entry may also be a class that toolgate does not know, so only plain names are judged.
        is_judged = tool.name in CLASSES or all(each.islower() for each in core or ())
        return ("tools", "core") if core is not None and is_judged and not names & core else ()
    if not tool.hosts:
        return ()
    if excluded and spelled(tool.server, tool.remote_name) in excluded:
        return "tools", "exclude"
    keys = "mcpServers", tool.server
    entry = settings_here(host).value(*keys)
    if tool.remote_name in list_at(entry, "excludeTools"):
        return *keys, "excludeTools"
    included = {str(each).partition("(")[0] for each in list_at(entry, "includeTools")}
    return (*keys, "includeTools") if included and tool.remote_name not in included else ()


@derived
def _lists(host: Snapshot) -> tuple[set[str], set[str] | None]:
    """Return the tools that are excluded, and the only built-in ones if those are limited."""
    settings = settings_here(host)
    core = settings.value("tools", "core")
    allowed = {str(each).partition("(")[0] for each in core} if isinstance(core, list) else None
    return set(settings.joined("tools", "exclude")), allowed
