"""A host's whole request, part by part."""

from toolgate.core.cost import Budget, Effect
from toolgate.core.tools.tokens import estimate
from toolgate.core.tools.tool import Json
from toolgate.hosts.files.documents import read_text
from toolgate.hosts.plans import RequestSize
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.view import View
from toolgate.store.prompt_sizes import PromptSize, read_size

Breakdown = dict[str, Budget]  # tools, skills, agents, instructions and other, in that order


def worked_out(view: View) -> Breakdown:
    """Work out the parts from the rules and from what is known about the host."""
    host = view.host
    size = read_size(host.record) or PromptSize(host.spec.prompt.tokens)
    # A server's instructions go where it does not start, or the gateway runs it in its place.
    speaking = _servers_with_instructions(view) if size.instructions else set()
    instructions = sum(tokens for server, tokens in size.instructions.items() if server in speaking)
    other = size.other_gated if view.working and size.other_gated else size.other
    notes = _notes_tokens(host)
    return {
        "tools": view.budget,
        "skills": view.list_budget("skill"),
        "agents": view.list_budget("agent"),
        "instructions": Budget(instructions, sum(size.instructions.values())),
        "other": Budget(other + notes, size.other + notes),
    }


def measured(host: Snapshot, gated: RequestSize, ungated: RequestSize) -> Breakdown:
    """Return the parts of two captured requests."""
    notes = _notes_tokens(host)
    return {
        "tools": Budget(gated.tokens, ungated.tokens),
        "skills": Budget(gated.rest.skills, ungated.rest.skills),
        "agents": Budget(gated.rest.agents, ungated.rest.agents),
        "instructions": Budget(*(sum(s.rest.instructions.values()) for s in (gated, ungated))),
        "other": Budget(gated.rest.other + notes, ungated.rest.other + notes),
    }


def as_json(parts: Breakdown) -> Json:
    return {name: {"sent": each.sent, "ungated": each.everything} for name, each in parts.items()}


def _servers_with_instructions(view: View) -> set[str]:
    """Return the servers whose instructions the host sends."""
    tools = {tool.server: tool for tool in view.policy.inventory.only_tools.values()}

    def is_silent(server: str) -> bool:
        if view.host.spec.extension or Effect.DROPS in view.effect(tools[server]):
            return bool(view.working) and view.policy.is_server_off(server)
        return Effect.ALL in view.effect(tools[server]) and not view.host.spec.searches(view.host)

    return {server for server in tools if server and not is_silent(server)}


def _notes_tokens(host: Snapshot) -> int:
    """Estimate the user's own instructions, such as AGENTS.md, which a trial run does not get."""
    folders = {host.folder, host.cwd, *host.cwd.parents}
    texts = ((read_text(folder / name) for name in host.spec.prompt.files) for folder in folders)
    return sum(estimate(next(filter(None, each), "")) for each in texts)
