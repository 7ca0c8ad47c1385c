"""`connect` and `disconnect` for one folder of a host."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.hosts import evidence, launcher, migration, reconcile, registry
from toolgate.hosts.files.gateway_line import ENTRY, is_from_connect, runs_gateway
from toolgate.hosts.launcher import Connection
from toolgate.hosts.parts import borrowing, gateway
from toolgate.hosts.parts.trial import Trial
from toolgate.hosts.plans import Plan, RequestSize, ShowProgress, Step, TrialResult, Write
from toolgate.hosts.reconcile import Goal, Intent
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Wanted
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.store import history, paths
from toolgate.store.config import keep_rules, read_config


class Outcome(Struct):
    """What connecting or disconnecting a host did, or would do."""

    host: Snapshot  # as it is afterwards
    plan: Plan
    learned: TrialResult | None = None
    gated: RequestSize | None = None  # the request that the host sends now
    failure: str = ""  # what is left undone


def connect(
    hosts: Sequence[Snapshot],
    dry_run: bool,
    confirm: Callable[[str], bool],
    showing: Callable[[], AbstractContextManager[ShowProgress]] = lambda: nullcontext(
        lambda *_: None
    ),
) -> list[Outcome | ToolgateError]:
    """Install the gate. `confirm` asks the user a question that has yes or no for an answer.

    Trial runs are slow, so all hosts have theirs at once. Their files are written one host after
    the other, and one's failure stops no other.
    """
    jobs = [_Connecting(host, dry_run) for host in hosts]

    def do(step: Callable[[_Connecting], None], doing: str, job: _Connecting) -> None:
        progress(job.host.full_title, doing)
        job.attempt(step)
        progress(job.host.full_title, "")

    workspace = HostsWorkspace()
    for job in jobs:
        job.attempt(partial(_Connecting.check, workspace=workspace, confirm=confirm))
    with showing() as progress, ThreadPoolExecutor(len(jobs) or 1) as pool:
        list(pool.map(partial(do, _Connecting.learn, "learning its tools"), jobs))
        list(map(partial(do, _Connecting.install, "installing the gate"), jobs))
        list(pool.map(partial(do, _Connecting.measure, "measuring its request"), jobs))
    return [job.error or job.outcome for job in jobs]


class _Connecting:
    """The steps of connecting one folder of a host, in their order."""

    def __init__(self, host: Snapshot, dry_run: bool) -> None:
        self.host, self.dry_run, self.outcome = host, dry_run, Outcome(host, Plan())
        self.error: ToolgateError | None = None

    def attempt(self, step: Callable[["_Connecting"], None]) -> None:
        try:
            if not self.error:
                step(self)
        except ToolgateError as error:
            self.error = error

    def check(self, workspace: HostsWorkspace, confirm: Callable[[str], bool]) -> None:
        _check(self.host)
        config = workspace.policy().rules.config
        self.staying = migration.reasons_to_stay(self.host, config, confirm)
        self.returning = migration.migrate(self.host, self.staying)
        self.trial = self.host.spec.trial(self.host.after(self.returning.plan.writes))

    def learn(self) -> None:
        host, trial = self.host, self.trial
        self.outcome.plan = Plan(trial.prepare(self.dry_run))
        if not self.dry_run:
            HostsWorkspace().create()
            migration.hand_over_baselines(host, self.returning)
            self.outcome.learned = trial.learn()
        elif host.spec.servers and host.spec.servers.sends_every_tool(host):
            _ = trial.listings  # servers are listed outside the lock

    def install(self) -> None:
        def make_plan() -> tuple[Snapshot, Plan]:
            now = registry.snapshot(self.host.name, self.host.chosen)
            return now, _connection(now, self.trial, self.staying, self.dry_run)

        outcome, learned = self.outcome, self.outcome.learned
        host, plan = _carry_out(make_plan, self.dry_run)
        outcome.host = host
        outcome.plan += plan + Plan(learned.steps if learned else [])
        outcome.failure = _missing(host.after(plan.writes) if self.dry_run else host)
        if learned:
            evidence.start_record(host)
            keep_rules(read_config())
            borrowing.save_catalogs(host, self.trial)

    def measure(self) -> None:
        outcome = self.outcome
        if outcome.learned and outcome.learned.ungated and not outcome.failure:
            outcome.gated = self.trial.measure(outcome.host)


def disconnect(hosts: Sequence[Snapshot], dry_run: bool) -> Iterator[Outcome | ToolgateError]:
    """Take out all that toolgate has put there. A broken file does not stop the rest."""
    for host in hosts:
        try:
            yield _disconnect(host, dry_run)
        except ToolgateError as error:
            yield error


def _disconnect(host: Snapshot, dry_run: bool) -> Outcome:
    failures: list[str] = []

    def make_plan() -> tuple[Snapshot, Plan]:
        now, plan = registry.snapshot(host.name, host.chosen), Plan()
        failures[:] = _unreadable(now)
        try:
            plan = migration.migrate(now).plan
        except ToolgateError as error:
            failures[:] = [str(error)]
        plan += reconcile.plan(now.after(plan.writes), Goal(), _in_use_by(now.siblings))
        return now, plan + Plan([], [_registering(now, None)])

    # This shell's XDG variables may lead to other files than those that `connect` wrote.
    paths.pin(host.connection.folders if host.connection else migration.earlier_folders(host))
    try:
        after, plan = _carry_out(make_plan, dry_run)
        if not dry_run and any(write.path == paths.servers_file() for write in plan.changes):
            with suppress(ToolgateError):  # `scan` can make up for it
                after.spec.trial(after).learn()  # servers that are back have their tools here again
    finally:
        paths.pin({})
    if host.connection and not dry_run:
        evidence.end_record(host)
    failure = f"{failures[0]} Fix that, and disconnect again." if failures else ""
    return Outcome(registry.snapshot(host.name, host.chosen), plan, failure=failure)


def _carry_out(
    make_plan: Callable[[], tuple[Snapshot, Plan]], dry_run: bool
) -> tuple[Snapshot, Plan]:
    with history.locked(dry_run):
        return make_plan() if dry_run else reconcile.carry_out(make_plan)


def _missing(host: Snapshot) -> str:
    """Say which part of the gate does not hold in a host that has just been connected."""
    if not host.failures:
        return ""
    held = " and ".join(dict.fromkeys(part.label for part in host.working))
    left = f"Your rules hold only through {held}." if held else "None of your rules holds there."
    fix = f"Upgrade {host.title} and toolgate, and connect again." if host.trial_failure else ""
    why = "; ".join(host.failures)
    return f"The gate does not fully hold in {host.full_title}: {why}. {left} {fix}".strip()


def _check(host: Snapshot) -> None:
    """Raise if the host can't be connected, before anything has been started or changed."""
    if not host.found:
        where = paths.shown(host.spec.signs_of_use(host)[0])
        raise ToolgateError(f"{host.title} is not on PATH, and there is no {where}.")
    if broken := host.broken_file:
        raise ToolgateError(broken)
    for name in host.spec.extension.entries if host.spec.extension else ():
        path = Path(os.path.normpath(host.own_folder / name))
        starts = host.spec.files_outside.get(str(path.relative_to(host.folder)))
        if starts and not (host.read(path) or starts[0]).startswith(starts):
            raise ToolgateError(f"{paths.shown(path)} is not toolgate's. Move it away first.")
    # Only that data folder has an earlier release's record of what it changed.
    folders = host.earlier.folders if host.earlier else migration.earlier_folders(host)
    theirs = Path(folders.get("XDG_DATA_HOME", paths.data_dir().parent), "toolgate")
    has_record = any((theirs / name).exists() for name in ("backups", "settings"))
    if has_record and theirs.resolve() != paths.data_dir().resolve():
        raise ToolgateError(
            f"{host.title} is connected with toolgate's files in {paths.shown(theirs)}. Set"
            f" XDG_DATA_HOME to match, or run `toolgate disconnect {host.name}` first."
        )


def _connection(now: Snapshot, trial: Trial, staying: dict[str, str], dry_run: bool) -> Plan:
    returning = migration.migrate(now, staying)
    connection = Connection.here(now.name, now.chosen, now.own_folder)
    connection = replace(
        connection, shared_marks=str(evidence.shared_folder(now)), trial_failure=trial.trial_failure
    )
    plan = Plan([], [_registering(now, connection)]) + returning.plan
    host, workspace = now.after(plan.writes), HostsWorkspace()
    workspace.hosts = [host]  # with the servers that have come back
    policy = workspace.settings_policy(host, workspace.policy().rules.config)
    wanted = []
    if form := host.spec.servers:
        choice = None
        if form.sends_every_tool(host) or gateway.borrowed(host):
            listed = [tool for each in trial.listings for tool in each.tools] if dry_run else []
            unknown = [replace(t, hosts=(host.name,)) for t in listed if t.name not in policy.tools]
            choice, steps = borrowing.choose(
                host, policy.with_tools(unknown), trial.listings, returning.gateways
            )
            plan += Plan(steps)
        wanted.append(gateway.wanted_gateway(host, choice, returning.gateways))
        plan += Plan(_offers(now, host, wanted[-1]))

    def goal_of(host: Snapshot) -> Goal:
        by_parts = (part.wants(host, policy) for part in host.parts)
        return reconcile.goal(host, policy, [*by_parts, *wanted], Intent())

    # The switches depend on the guards and the borrowed servers that the host will have by then.
    connected = host.after(reconcile.plan(host, goal_of(host)).writes)
    plan += reconcile.plan(host, goal_of(connected))
    old, new = (each.held("hook") for each in (now, now.after(plan.writes)))
    if old and [entry.value for entry in old] != [entry.value for entry in new]:
        again = f"toolgate's hook is a new one, so {host.title} asks you to trust it again."
        plan += Plan([Step("note", reason=again)])
    return plan


def _offers(before: Snapshot, host: Snapshot, wanted: Wanted) -> list[Step]:
    """Say which servers of servers.toml the host newly gets, and which it can't."""
    entries = [
        e.value for each in wanted.entries.values() for e in each if is_from_connect(e.value)
    ]
    reached = gateway.reached(host, entries)
    steps = [Step("withhold", name, reason=gateway.TWIN) for name in gateway.twins(host)]
    if runs_gateway(gateway.format_of(host).entries(host).get(ENTRY, {})):
        steps.append(Step("note", reason=f"{gateway.obstacle(host)}."))
    if added := [name for name in reached if name not in gateway.served(before)]:
        steps.append(Step("offer", names=tuple(added)))
    if missing := [
        n for n in gateway.shareable(host) if n not in {*reached, *gateway.served(host)}
    ]:
        why = gateway.obstacle(host) or f"{host.title} would run it without asking"
        steps += [Step("withhold", name, reason=why) for name in missing]
    return steps


def _registering(host: Snapshot, connection: Connection | None) -> Write:
    """Return the write that makes the launcher say this about the host's folder."""
    listed = [connection if host.is_described_by(each) else each for each in host.connections]
    kept = [each for each in listed if each]
    kept += [connection] if connection and connection not in kept else []
    return host.writing(launcher.launcher_file(), launcher.launcher_for(kept))


def _in_use_by(others: list[Snapshot]) -> Callable[[Path], bool]:
    """Two accounts may link one file or folder, which then stays until both are disconnected."""
    used = [path for host in others for path in (host.own_folder, *host.shared_kinds)]
    used += [host.folder / name for host in others for name in host.spec.files_outside]
    real = [os.path.realpath(path) for path in used]
    return lambda path: any(map(Path(os.path.realpath(path)).is_relative_to, real))


def _unreadable(host: Snapshot) -> list[str]:
    """Say which broken files may hold an entry of toolgate's."""
    found = []
    for file in map(host.shared, host.shared_kinds):
        try:
            if file.error and b"toolgate" in (host.read(file.path) or b""):
                found.append(file.error)
        except ToolgateError as error:
            found.append(str(error))
    return found
