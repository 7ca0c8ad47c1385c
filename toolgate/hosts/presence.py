"""Whether a host's request holds a tool, and the cause wherever the tool's state doesn't tell."""

from typing import Literal, NamedTuple

from toolgate.core.cost import form_of
from toolgate.core.rules.policy import State
from toolgate.core.tools.tool import Tool
from toolgate.hosts.view import View
from toolgate.store.reports import is_in

# A tool's definition is in the first request, or the model can ask for it, or neither.
InRequest = Literal["sent", "demand", "absent"]
REQUEST_OF: dict[State, InRequest] = {
    "protected": "sent",
    "on": "sent",
    "demand": "demand",
    "off": "absent",
}
# The common name of the tool with which a model uses the entries of each list.
_USED_WITH = {"skill": "skill", "agent": "subagent"}


class Presence(NamedTuple):
    """What one host does with one tool, skill or subagent in this folder."""

    request: InRequest
    cause: str = ""  # why that is not what its state says, as a clause in which "it" is the host
    needs: str = ""  # another tool, which is off and takes this one with it
    own_rule: str = ""  # the user's setting in the host that leaves it out, whatever its state
    is_idle: bool = False  # whether the host would lack it here without toolgate too


def presence(view: View, name: str) -> Presence:
    """Predict what a host's next session does with one of the tools in its view."""
    host, tool, state = view.host, view.policy.tools[name], view.policy.state(name)
    if left_out := left_out_anyway(view, name):
        return left_out
    if tool.idle and tool.server and host.spec.finds_idle_tools and is_in(tool, host.cwd):
        is_refused = state == "off" and not view.gap(name, state)
        return _compared(view, name, "absent" if is_refused else "demand")
    if tool.idle:
        return Presence("absent", "" if state == "off" else _why_idle(view, tool), is_idle=True)

    form = form_of(state, view.effect(tool))
    request: InRequest = "sent"
    if form == "gone":
        request = "absent"
    elif form == "deferred" or view.is_searched(tool, form):
        request = "demand"
    return _compared(view, name, request)


def left_out_anyway(view: View, name: str) -> Presence | None:
    """Say so if the user's own setting, or another tool that is off, takes this one away."""
    host, tool, state = view.host, view.policy.tools[name], view.policy.state(name)
    if why := host.spec.own_rule_against(host, tool):
        return Presence("absent", "" if state == "off" else why, own_rule=why)
    if state != "off" and not tool.server and (needed := _needed(view, tool)):
        return Presence("absent", f"it drops that together with {needed}, which is off", needed)
    return None


def _compared(view: View, name: str, request: InRequest) -> Presence:
    state = view.policy.state(name)
    if request == REQUEST_OF[state]:
        return Presence(request)
    return Presence(request, view.gap(name, state) or _why_differs(view, state, request))


def _needed(view: View, tool: Tool) -> str:
    """Return the tool that is off, and without which the host drops this one."""
    policy = view.policy
    if tool.is_tool:
        leads = [policy.tools[name] for name in view.host.spec.goes_with(tool)]
    else:
        users = (n for n, row in view.host.table.items() if row.common == _USED_WITH[tool.kind])
        # A host's table names the tool that carries the list first.
        leads = [policy.tools[name] for name in users if not policy.tools[name].idle][:1]
    if not leads or any(policy.state(lead.name) != "off" for lead in leads):
        return ""
    lead = leads[0]
    is_dropped = not lead.idle and form_of("off", view.effect(lead)) == "gone"
    return lead.name if is_dropped and not tool.idle else ""


def _why_idle(view: View, tool: Tool) -> str:
    if not is_in(tool, view.host.cwd):
        return "it has that only in other folders"
    if tool.server and not view.host.spec.why_idle:
        return "it no longer has that here"
    sometimes = "it has that only with some models, settings or kinds of session"
    return view.why_unsent(tool.name) or sometimes


def _why_differs(view: View, state: State, request: InRequest) -> str:
    if state == "off":
        return "it can only refuse the calls, as its settings can't leave that out here"
    if request == "absent":
        return f"its settings switch that off. Run `{view.host.connect_command}`"
    searched = "it keeps that behind its own tool search"
    return f"{searched}, and {view.faults[0]}" if view.faults else searched
