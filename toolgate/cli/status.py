"""The `status` command."""

from toolgate.cli.options import AsJson, InHost
from toolgate.cli.output import Piece, Styled, say, say_json, tell
from toolgate.core.cost import Budget
from toolgate.core.edits.switches import STATE_WORDS
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.review import doubts, state_counts, unmatched
from toolgate.core.servers import endpoints
from toolgate.core.text import fold
from toolgate.core.tools.tool import Json
from toolgate.hosts import breakdown
from toolgate.hosts.evidence import evidence
from toolgate.hosts.view import View, total_budget
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.store import paths
from toolgate.store.server_catalogs import lost_tools, read_failure
from toolgate.store.servers import read_servers
from toolgate.wording import changes_waiting, left_out, not_enforced


def status(host: InHost = None, as_json: AsJson = False) -> None:
    """Show the counts, the profile, and what each host sends with the gate and without it."""
    workspace = HostsWorkspace()
    workspace.create()
    everything = workspace.policy()
    views = workspace.views(everything.rules, host)
    siblings = {
        view.host.name: [workspace.view(each, everything.rules) for each in view.host.siblings]
        for view in views
    }
    policy = everything if host is None else views[0].policy
    rules, counts, tokens = policy.rules, state_counts(policy), total_budget(policy, views)
    partly = [
        view.host.name
        for view in views
        if view.host.connected and not _is_enforced(view, siblings[view.host.name])
    ]
    enforcers = [name for name in workspace.enforcers() if name not in partly]
    project = rules.projects[-1] if rules.projects else None
    servers = endpoints(read_servers())
    failures = [why for each in servers if (why := read_failure(each))]
    failures += [why for each in servers for why in left_out(each.label, lost_tools(each))]
    # Selectors are checked against the tools of all hosts, since one may be meant for another host.
    reviewed = everything.with_rules(rules)
    if as_json:
        return say_json(
            {
                "counts": counts,
                "profile": rules.profile,
                "modified": rules.modified,
                "project": project,
                "hosts": enforcers,
                "tokens": {"sent": tokens.sent, "saved": tokens.saved, "all": tokens.everything},
                "byHost": {
                    view.host.name: _host_json(view, siblings[view.host.name]) for view in views
                },
                "unmatched": unmatched(reviewed),
                "failures": failures,
                "changes": len(workspace.waiting()),
                "config": str(paths.config_file()),
            }
        )

    tally: list[Piece] = []
    for state, number in counts.items():
        tally += [", ", Styled(f"{number:,} {STATE_WORDS[state]}", state)]
    _line("Tools", *tally[1:])
    if not views:
        _line("Tokens", _tokens(tokens))
    if rules.profile:
        modified = ", modified" if rules.modified else ""
        _line("Profile", rules.profile, modified, Styled(f" (chosen by {rules.chosen_by})", "dim"))
    else:
        _line("Profile", "none")
    if project:
        _line("Project", project)
    if enforcers:
        others = f"; not in {', '.join(partly)}" if partly else ""
        _line("Enforced", f"in {', '.join(enforcers)}", Styled(others, "warning"))
    else:
        _line("Enforced", Styled("nowhere" if partly else "nowhere yet", "warning"))
    _line("Rules", paths.shown(paths.config_file()))
    if views:
        say()
    for view in views:
        for each in (view, *siblings[view.host.name]):
            _show_host(each)
    for warning in (*doubts(reviewed), *_unknown_hosts(workspace, policy), *failures):
        tell(f"\n{warning}", "warning")
    if waiting := workspace.waiting():
        tell(f"\n{changes_waiting(waiting)} See `toolgate changes`.", "warning")
    if partly:
        tell("\nNext: run `toolgate doctor` to see what to do where the gate does not hold.")
    elif not enforcers:
        how = f"connect {views[0].host.name}" if len(views) == 1 else "connect"
        tell(f"\nNext: run `toolgate {how}` to enforce the gate in your agent.")
    return None


def _is_enforced(view: View, siblings: list[View]) -> bool:
    """Say whether the gate holds in all folders of a host. One with other rules does not count."""
    return view.is_enforced and all(e.is_enforced or e.host.other_rules for e in siblings)


def _host_json(view: View, siblings: list[View]) -> Json:
    seen = [evidence(each.host) for each in (view, *siblings)]
    return {
        "connected": view.host.connected,
        "enforced": _is_enforced(view, siblings),
        "sessions": {
            "gated": sum(each.gated for each in seen),
            "ungated": sum(each.ungated for each in seen),
        },
        "sent": view.budget.sent,
        "ungated": view.budget.everything,
        "parts": breakdown.as_json(breakdown.worked_out(view)),
        "unenforced": sorted(view.unenforced()),
        "behind": view.is_behind or any(each.is_behind for each in siblings),
        "folders": [str(each.host.folder) for each in (view, *siblings) if each.host.connected],
        "left": [str(entry) for each in (view, *siblings) for entry in each.left],
    }


def _show_host(view: View) -> None:
    tokens, name = view.budget, view.host.name
    where = f"in {paths.shown(view.host.folder)}, " if view.host.siblings else ""
    if view.working:
        figures = f"~{tokens.sent:,} tokens of tools sent, {tokens.everything:,} without toolgate"
        _line(name, f"{where}connected: {figures}")
    else:
        state = "not gated" if view.host.connected else "not connected"
        _line(name, where, Styled(state, "warning"), f": ~{tokens.sent:,} tokens of tools sent")
    for why, tools in view.gaps().items():
        _line("", Styled(f"{not_enforced(tools)}: {why}.", "warning"))
    if (seen := evidence(view.host)).gated or seen.ungated:
        _line("", Styled(f"Newest sessions: {seen.gated} gated, {seen.ungated} not.", "dim"))
    for remark in view.remarks():
        _line("", remark)
    for problem in view.problems():
        _line("", Styled(f"{problem.what} {problem.fix}", "warning"))


def _unknown_hosts(workspace: HostsWorkspace, policy: Policy) -> list[str]:
    known = [host.name for host in workspace.hosts]
    return [
        f"[hosts.{name}] holds only for a gateway that is run with --host {name}."
        f" The hosts that toolgate connects are {', '.join(known)}."
        for name in policy.rules.config.hosts
        if fold(name) not in known
    ]


def _line(label: str, *parts: Piece) -> None:
    say(Styled(f"{label:<10}", "bold"), *parts)


def _tokens(tokens: Budget) -> str:
    if not tokens.everything:
        return "no estimate: no definition is known yet"
    saved = f"{tokens.saved:,} saved ({tokens.saved * 100 // tokens.everything}% of all tools)"
    saved = saved if tokens.saved > 0 else "none saved"
    return f"{tokens.sent:,} sent per request, {saved}; an estimate"
