"""`list` and `why`."""

from typing import Annotated

import typer

from toolgate.cli.options import AsJson
from toolgate.cli.output import Part, Styled, say, say_json, say_table, tell
from toolgate.core.edits.switches import STATE_WORDS
from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy, State
from toolgate.core.rules.selectors import ALL, is_exception, is_name, selector_of
from toolgate.core.rules.targets import entries, resolve_target
from toolgate.core.text import count
from toolgate.core.tools.tool import Json
from toolgate.store.workspace import Workspace


def list_tools(
    selectors: Annotated[
        list[str] | None,
        typer.Argument(metavar="SELECTOR", help="Tools, globs or categories; ! leaves out."),
    ] = None,
    state: Annotated[
        State | None, typer.Option("--state", case_sensitive=False, help="Only in this state.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the known tools: state, category and estimated tokens."""
    workspace = Workspace()
    workspace.create()
    policy = workspace.policy()
    chosen = [
        "!" * is_exception(word) + resolve_target(policy, word.strip().removeprefix("!"))
        for word in selectors or ()
    ]
    names = policy.inventory.decide([ALL, *chosen] if all(map(is_exception, chosen)) else chosen)
    rows = [_row(policy, name) for name in names if state in (None, policy.state(name))]
    rows.sort(key=lambda row: (row["category"], row["name"]))
    if as_json:
        say_json(rows)
    elif not rows:
        tell("No tool fits.")
    else:
        table: list[list[Part]] = [
            [Styled(title, "bold") for title in ("STATE", "~TOKENS", "CATEGORY", "TOOL")]
        ]
        table += [
            [
                Styled(row["state"], row["state"]),
                "-" if row["tokens"] is None else f"{row['tokens']:,}",
                Styled(row["category"], "dim"),
                row["name"],
            ]
            for row in rows
        ]
        say_table(table, right=[1])


def why(tool: Annotated[str, typer.Argument(metavar="TOOL")], as_json: AsJson = False) -> None:
    """Say which entry and layer give a tool its state."""
    policy = Workspace().policy()
    selector = resolve_target(policy, tool)
    names = sorted(policy.inventory.select(selector))
    if not is_name(selector) or len(names) != 1:
        raise ToolgateError(
            f"'{tool}' stands for {count(len(names), 'known tool')}. Name one of those that"
            " `toolgate list` shows."
        )
    name, known = names[0], policy.inventory
    verdict, row = policy.verdicts[name], _row(policy, names[0])
    if as_json:
        layer = verdict.source and str(verdict.source)
        decided = {"key": verdict.key, "entry": verdict.entry or None, "layer": layer}
        return say_json(row | decided | {"reason": verdict.reason})
    say(name, " is ", Styled(STATE_WORDS[verdict.state], verdict.state))
    tell(f"Because: {verdict.reason}")
    for source, key, entry in entries(policy.rules):
        entry = known.qualify(entry) if key == "pinned" else entry
        decisive = (source, key, entry) == (verdict.source, verdict.key, verdict.entry)
        if not decisive and name in known.select(selector_of(entry)):
            tell(f'Also matches: "{entry}" in {key} of {source}', "dim")
    tokens = (
        "no schema known" if row["tokens"] is None else f"an estimated {row['tokens']:,} tokens"
    )
    return tell(f"Category {row['category']}, {tokens}.", "dim")


def _row(policy: Policy, name: str) -> Json:
    tool = policy.tools[name]
    return {
        "name": name,
        "state": policy.state(name),
        "category": tool.category,
        "tokens": tool.tokens,
    }
