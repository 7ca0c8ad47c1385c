"""`status`."""

from toolgate.cli.options import AsJson
from toolgate.cli.output import Part, Styled, say, say_json, tell
from toolgate.core.cost import Budget, budget
from toolgate.core.edits.switches import STATE_WORDS
from toolgate.core.rules.review import doubts, state_counts, unmatched
from toolgate.core.servers import endpoints
from toolgate.hosts import registry
from toolgate.store import paths
from toolgate.store.server_catalogs import read_failure
from toolgate.store.servers import read_servers
from toolgate.store.workspace import Workspace


def status(as_json: AsJson = False) -> None:
    """Show the counts, the profile, where the gate is enforced and what it saves."""
    workspace = Workspace()
    workspace.create()
    policy = workspace.policy()
    rules, counts, tokens = policy.rules, state_counts(policy), budget(policy)
    hosts = registry.enforcers()
    project = rules.projects[-1] if rules.projects else None
    failures = [why for each in endpoints(read_servers()) if (why := read_failure(each))]
    if as_json:
        return say_json(
            {
                "counts": counts,
                "profile": rules.profile,
                "modified": rules.modified,
                "project": project,
                "hosts": hosts,
                "tokens": {"sent": tokens.sent, "saved": tokens.saved, "all": tokens.everything},
                "unmatched": unmatched(policy),
                "failures": failures,
                "config": str(paths.config_file()),
            }
        )

    tally: list[Part] = []
    for state, number in counts.items():
        tally += [", ", Styled(f"{number:,} {STATE_WORDS[state]}", state)]
    _line("Tools", *tally[1:])
    _line("Tokens", _tokens(tokens))
    if rules.profile:
        modified = ", modified" * rules.modified
        _line("Profile", rules.profile, modified, Styled(f" (chosen by {rules.chosen_by})", "dim"))
    else:
        _line("Profile", "none")
    if project:
        _line("Project", project)
    _line("Enforced", f"in {', '.join(hosts)}" if hosts else Styled("nowhere yet", "warning"))
    _line("Rules", paths.shown(paths.config_file()))
    for warning in (*doubts(policy), *failures):
        tell(f"\n{warning}", "warning")
    if not hosts:
        found = [host.name for host in registry.hosts() if host.found()]
        how = f"connect {found[0]}" if len(found) == 1 else "connect"
        tell(f"\nNext: run `toolgate {how}` to enforce the gate in your agent.")
    return None


def _line(label: str, *parts: Part) -> None:
    say(Styled(f"{label:<10}", "bold"), *parts)


def _tokens(tokens: Budget) -> str:
    if not tokens.everything:
        return "no estimate: no schema is known yet"
    saved = f"{tokens.saved:,} saved ({tokens.saved * 100 // tokens.everything}%)"
    saved = saved if tokens.saved > 0 else "none saved"
    return f"{tokens.sent:,} sent per request, {saved}; an estimate"
