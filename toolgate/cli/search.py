"""`toolgate search`: what the loader would find."""

from typing import TYPE_CHECKING, Annotated

import typer

from toolgate.cli.options import AsJson, InHost
from toolgate.cli.output import Styled, room_after, say_json, say_table, tell, warn
from toolgate.core.errors import ToolgateError
from toolgate.core.loader_tools import DEFAULT_LIMIT, MAX_LIMIT
from toolgate.core.offer import Offer
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.review import shown
from toolgate.core.session.loader import find
from toolgate.core.text import one_line
from toolgate.core.tools.tool import Tool
from toolgate.hosts.workspace import HostsWorkspace

if TYPE_CHECKING:
    from toolgate.core.search.index import Match, Meaning


def search(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="QUERY", help="What a model might ask for.", show_default=False),
    ] = None,
    limit: Annotated[
        int, typer.Option(min=1, max=MAX_LIMIT, metavar="N", help="Load at most this many tools.")
    ] = DEFAULT_LIMIT,
    fetch_model: Annotated[
        bool, typer.Option("--fetch-model", help="Download the model for semantic search.")
    ] = False,
    host: InHost = None,
    as_json: AsJson = False,
) -> None:
    """Show the tools that a model would find with these words."""
    query = " ".join(words or ()).strip()
    if bool(query) == fetch_model:
        raise typer.BadParameter("Give either a QUERY or --fetch-model.")
    if fetch_model:
        return _fetch_model()
    workspace = HostsWorkspace()
    policy = workspace.policy_in(host)
    offer = Offer(policy, {name for name in shown(policy) if not policy.tools[name].idle})
    loaded, named = find(offer, query, limit, _meaning(policy))
    if as_json:
        return say_json([_row(policy, match, match in loaded) for match in loaded + named])
    if not (loaded or named):
        return tell("No tool matches.")

    def fate(match: "Match") -> Styled:
        if match.tool.name not in offer.loadable:
            return Styled("active", "on")
        return Styled("loads", "demand") if match in loaded else Styled("named", "dim")

    def name(tool: Tool) -> str:
        is_unclear = len(workspace.found) > 1 and host is None and not tool.server
        return f"{tool.name} ({', '.join(tool.hosts)})" if is_unclear and tool.hosts else tool.name

    room = room_after(len("active"), max(len(name(match.tool)) for match in loaded + named))
    return say_table(
        [
            [fate(match), name(match.tool), Styled(one_line(match.tool.description, room), "dim")]
            for match in loaded + named
        ]
    )


def _row(policy: Policy, match: "Match", strong: bool) -> dict[str, object]:
    tool = match.tool
    return {
        "name": tool.name,
        "state": policy.state(tool.name),
        "category": tool.category,
        "tokens": tool.tokens,
        "score": round(match.score, 3),
        "strong": strong,
    }


def _meaning(policy: Policy) -> "Meaning | None":
    if not policy.rules.config.semantic:
        return None
    from toolgate.store import semantic

    try:
        return semantic.wait_until_ready(list(policy.inventory.only_tools.values()))
    except ToolgateError as error:
        warn(f"{error} This search goes by words alone.", "warning")
        return None


def _fetch_model() -> None:
    from toolgate.store import paths, semantic

    semantic.fetch_model()
    tell(f"The model is in {paths.shown(semantic.model_dir())}.")
    tell("To use it, put `semantic = true` at the top of the file that `toolgate edit` opens.")
