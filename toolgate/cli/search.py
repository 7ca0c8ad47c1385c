"""`toolgate search`: what the loader would find."""

from typing import Annotated

import typer

from toolgate.cli.options import AsJson
from toolgate.cli.output import Styled, say_json, say_table, tell
from toolgate.core.loader import find
from toolgate.core.loader_tools import DEFAULT_LIMIT, MAX_LIMIT
from toolgate.core.offer import Offer
from toolgate.core.text import one_line
from toolgate.store.workspace import Workspace


def search(
    words: Annotated[
        list[str], typer.Argument(metavar="QUERY", help="What a model might ask for.")
    ],
    limit: Annotated[
        int, typer.Option(min=1, max=MAX_LIMIT, help="Load at most this many tools.")
    ] = DEFAULT_LIMIT,
    as_json: AsJson = False,
) -> None:
    """Show what the loader would find."""
    policy = Workspace().policy()
    offer = Offer(policy, {name for name, tool in policy.tools.items() if not tool.idle})
    loaded, named = find(offer, " ".join(words), limit)
    rows = [
        {"name": match.tool.name, "state": policy.state(match.tool.name), "loaded": match in loaded}
        for match in loaded + named
    ]
    if as_json:
        say_json(rows)
    elif rows:
        say_table(
            [[m.tool.name, Styled(one_line(m.tool.description, 40), "dim")] for m in loaded + named]
        )
    else:
        tell("No tool matches.")
