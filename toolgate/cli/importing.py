"""The `import` command, which tells from a file's content what kind of file it is."""

from pathlib import Path
from typing import Annotated, Any

import typer

from toolgate.cli.options import DryRun, Quiet
from toolgate.cli.output import tell
from toolgate.cli.switch import apply_and_report
from toolgate.core.errors import ToolgateError
from toolgate.core.imports import imported_tools
from toolgate.core.text import count, some
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.store import catalogs, files, paths


def import_file(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    category: Annotated[
        str | None,
        typer.Option(
            "--category", metavar="NAME", help="Import the tools into this catalog category."
        ),
    ] = None,
    dry_run: DryRun = False,
    quiet: Quiet = False,
) -> None:
    """Import tool definitions, a host's MCP config, or pi's tool-gate.json."""
    data = files.read_bytes(file)
    if data is None:
        raise ToolgateError(f"There is no file {file}.")
    if not data.strip():
        raise ToolgateError(f"{file} is empty.")
    problem = (
        f'{file} holds no tool definitions (a list, or an object with a list at "tools"),'
        " no MCP servers and no tool-gate.json settings."
    )
    try:
        content = files.parse_json(data, file)
    except ToolgateError as error:  # it may still be a host's TOML, or JSON with comments
        content, problem = None, str(error)

    if isinstance(content, dict) and isinstance(content.get("tools"), list):
        content = content["tools"]
    if isinstance(content, list):
        _import_definitions(file, content, category, dry_run, quiet)
    elif category is not None:
        raise ToolgateError(f"--category needs tool definitions. {problem}")
    elif not _import_settings(file, data, content, dry_run, quiet):
        raise ToolgateError(problem)


def _import_settings(file: Path, data: bytes, content: Any, dry_run: bool, quiet: bool) -> bool:
    from toolgate.cli import plans
    from toolgate.hosts.importing import import_mcp_config
    from toolgate.hosts.pi.legacy import is_legacy, merge_legacy

    if is_legacy(content):
        workspace = HostsWorkspace()
        change = workspace.change(
            lambda policy, _: merge_legacy(policy.rules.config, content),
            f"import {file.name}",
            dry_run=dry_run,
        )
        if not quiet:
            done = f"{'Would import' if dry_run else 'Imported'} the rules in {file}."
            tell(done if change.written else f"The rules already hold all that is in {file}.")
        apply_and_report(workspace, change, dry_run, quiet)
        return True
    imported = import_mcp_config(file, data, dry_run)
    if imported and not quiet:
        plans.show(imported.plan, dry_run)
        if not imported.plan.steps:
            tell(f"{file} has no server to import.")
        elif imported.plan.changes:
            who = (
                f"{imported.only_for} only (see their `hosts` key)"
                if imported.only_for
                else "every host"
            )
            tell(f"In {paths.shown(paths.servers_file())}, they are offered to {who}.")
    return imported is not None


def _import_definitions(
    file: Path, definitions: list[Any], category: str | None, dry_run: bool, quiet: bool
) -> None:
    known = {tool.name: tool for tool in HostsWorkspace().known().tools}
    try:
        tools = imported_tools(definitions, category, known)
    except ToolgateError as error:
        raise ToolgateError(f"{file}: {error}") from None
    if not dry_run:
        catalogs.import_tools(tools)
    if quiet:
        return
    tokens = sum(tool.tokens or 0 for tool in tools)
    where = f" into @{category.strip()}" if category else ""
    tell(
        f"{'Would import' if dry_run else 'Imported'} {count(len(tools), 'tool')}{where},"
        f" an estimated {tokens:,} tokens."
    )
    if renamed := [tool.name for tool in tools if tool.aliases and not tool.server]:
        tell(f"Their own names were taken, so some are known as: {some(renamed)}")
    if replaced := [t.name for t in tools if known.get(t.name, t).tokens not in (None, t.tokens)]:
        tell(f"These take the place of earlier definitions: {some(replaced)}")
