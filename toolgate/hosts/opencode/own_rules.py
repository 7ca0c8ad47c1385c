"""The user's own permissions with which opencode leaves a tool out, whatever its state."""

from fnmatch import fnmatchcase
from pathlib import Path

from toolgate.core.rules.selectors import last_match
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.files.documents import at, list_at, table_at
from toolgate.hosts.opencode.servers import file_names, user_files
from toolgate.hosts.snapshot import Snapshot, derived
from toolgate.store import paths

# The tools that go by another's permission.
PERMISSIONS = dict.fromkeys(("write", "apply_patch"), "edit") | dict.fromkeys(
    ("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"), "read"
)


def own_rule_against(host: Snapshot, tool: Tool) -> str:
    if not (tool.hosts and (rules := _rules(host))):
        return ""
    name = (tool.called or (tool.name,))[0]
    rule = last_match(rules, lambda it: fnmatchcase(PERMISSIONS.get(name, name), it[0]))
    return f"a permission in {paths.shown(rule[2])} denies it" if rule and rule[1] else ""


@derived
def _rules(host: Snapshot) -> list[tuple[str, bool, Path]]:
    """Return each pattern in force here, whether it denies a whole tool, and its file."""
    names = file_names(host)
    around = [host.cwd, *host.cwd.parents]
    top = next((n for n, each in enumerate(around) if (each / ".git").exists()), len(around))
    projects = [folder / name for folder in reversed(around[: top + 1]) for name in names]
    return [
        (pattern, denies, path)
        for path in (*user_files(host), *projects)
        for pattern, denies in _denials(host.settings(path))
    ]


def argument_tables(settings: Json) -> dict[str, Json]:
    """Return each pattern for tools in version 1's settings, with its actions by argument."""
    tools = {name: "allow" if on else "deny" for name, on in table_at(settings, "tools").items()}
    given = at(settings, "permission")
    merged = tools | ({"*": given} if isinstance(given, str) else table_at(settings, "permission"))
    return {name: act if isinstance(act, dict) else {"*": act} for name, act in merged.items()}


def _denials(settings: Json) -> list[tuple[str, bool]]:
    # A tool stays in the request if a rule after the denial allows some of its arguments.
    tables = argument_tables(settings)
    rules = [(name, *each) for name, table in tables.items() for each in table.items()]
    for rule in list_at(settings, "permissions"):
        rules.append((str(at(rule, "action")), at(rule, "resource"), at(rule, "effect")))
    return [(name, (argument, action) == ("*", "deny")) for name, argument, action in rules]
