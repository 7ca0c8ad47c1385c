"""`connect` and `disconnect` for one host: each of its integrations in turn."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Struct

from toolgate.core.errors import ToolgateError
from toolgate.hosts import registry
from toolgate.hosts.parts.gateway import Gateway
from toolgate.hosts.plans import Plan
from toolgate.hosts.spec import Host, Learned, Size
from toolgate.hosts.view import View
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.store import paths


class Outcome(Struct):
    """What connecting or disconnecting a host did, or would do."""

    host: Host
    plans: list[Plan]
    learned: Learned | None = None
    gated: Size | None = None  # the request that the host sends now

    @property
    def changed(self) -> bool:
        return any(plan.changes for plan in self.plans)


def connect(host: Host, dry_run: bool) -> Outcome:
    if not host.found():
        where = paths.shown(host.places()[0])
        raise ToolgateError(f"{host.title} is not on PATH, and there is no {where}.")
    _check_data_folder(host)
    outcome = Outcome(host, [Plan(host.prepare(current_view(host).policy, dry_run))])
    policy = current_view(host).policy
    for each in host.integrations:
        make_plan = partial(each.plan, policy)
        outcome.plans.append(make_plan() if dry_run else each.carry_out(make_plan))
    if dry_run:
        return outcome

    workspace = HostsWorkspace()
    workspace.create()
    outcome.learned = host.learn(workspace.folder)
    outcome.plans.append(Plan(outcome.learned.steps))
    # The tools that have just become known may be off, too.
    policy = current_view(host).policy
    for each in host.integrations:
        if each.follows_rules:
            outcome.plans.append(each.carry_out(partial(each.plan, policy)))
    outcome.gated = host.measure() if outcome.learned.ungated else None
    return outcome


def disconnect(host: Host, dry_run: bool) -> Outcome:
    # This shell's XDG variables may lead to other files than those that `connect` wrote.
    folders = {name: path for each in host.integrations for name, path in each.folders().items()}
    paths.pin(folders)
    try:
        plans = [
            each.revert() if dry_run else each.carry_out(each.revert)
            for each in reversed(host.integrations)
        ]
        # The servers that are back have their tools in the host again, and not behind the gateway.
        if not dry_run and any(step.kind == "return" for plan in plans for step in plan.steps):
            with suppress(ToolgateError):  # `scan` can make up for it
                registry.named(host.name, registry.hosts()).learn(Path.cwd())
    finally:
        paths.pin({})
    return Outcome(host, plans)


def current_view(host: Host) -> View:
    """The host as its files and the rules stand now."""
    workspace = HostsWorkspace()
    return workspace.view(workspace.named(host.name), workspace.policy().rules)


def _check_data_folder(host: Host) -> None:
    """Refuse to connect a host again from a shell that has another XDG_DATA_HOME.

    Only the first data folder holds the host's moved servers, and the record of which of its
    settings toolgate added. A host that has only an extension leaves nothing behind there.
    """
    parts = host.integrations
    if not any(p.follows_rules or (isinstance(p, Gateway) and p.installed()) for p in parts):
        return
    for home in filter(None, (each.folders().get("XDG_DATA_HOME") for each in parts)):
        theirs = Path(home, "toolgate")
        if theirs.exists() and theirs.resolve() != paths.data_dir().resolve():
            raise ToolgateError(
                f"{host.title} is connected with toolgate's files in {paths.shown(theirs)}. Set"
                f" XDG_DATA_HOME to match, or run `toolgate disconnect {host.name}` first."
            )
