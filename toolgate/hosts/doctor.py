"""Everything that `doctor` checks."""

import re
import shlex
from collections.abc import Iterator

from msgspec import Struct

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.review import doubts
from toolgate.core.servers import variables
from toolgate.core.text import count, some
from toolgate.core.tools.tool import Tool
from toolgate.hosts import registry
from toolgate.hosts.evidence import read_evidence
from toolgate.hosts.files.documents import table_at
from toolgate.hosts.parts import borrowing, gateway
from toolgate.hosts.parts.script import python_fault
from toolgate.hosts.parts.servers import is_disabled, supplied
from toolgate.hosts.parts.settings import settings_policy
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Problem
from toolgate.hosts.view import View
from toolgate.hosts.workspace import HostsWorkspace
from toolgate.store import paths, semantic
from toolgate.store.config import decode_config, read_config
from toolgate.store.servers import Servers, read_servers
from toolgate.upstream.discovery import Found, discover


class Check(Struct, frozen=True):
    """What `doctor` found about one file, server or host."""

    subject: str
    summary: str = ""
    problems: list[Problem] = []


def checks() -> Iterator[Check]:
    """Run all checks. A broken file is reported once, and checks that need it are skipped."""
    rules_file, servers_file = paths.shown(paths.config_file()), paths.shown(paths.servers_file())
    try:
        servers = read_servers()
    except ToolgateError as error:
        yield Check(servers_file, problems=[Problem(str(error), "Fix it, and run doctor again.")])
        servers = None
    if servers is not None:
        yield Check(servers_file, count(len(servers), "server"), _server_file_problems(servers))
        yield from map(_server_check, _listed(servers))
    workspace, policy = HostsWorkspace(), None
    try:
        decode_config(read_config())
        policy = None if servers is None else workspace.policy()
    except ToolgateError as error:
        what, _, fix = str(error).partition("\n")
        yield Check(
            rules_file, problems=[Problem(what, fix or "Change that, and run doctor again.")]
        )
    else:
        yield Check(rules_file, "valid", _policy_problems(policy) if policy else [])
    if policy:
        for host in (*workspace.found, *workspace.siblings):
            read_evidence(host, is_thorough=True)  # which the view then finds in the cache
            yield _host_check(workspace.view(host, policy.rules))
        if not any(host.connected for host in workspace.found):
            what = "No host is connected, so only the library and pasted entries enforce the gate."
            yield Check("hosts", problems=[Problem(what, "See `toolgate connect`.", serious=False)])


def _server_file_problems(servers: Servers) -> list[Problem]:
    path, problems = paths.servers_file(), []
    if path.exists() and path.stat().st_mode & 0o077:
        what = "Others can read it, and it may hold secrets."
        problems.append(Problem(what, f"Run `chmod 600 {shlex.quote(str(path))}`."))
    if idle := [name for name, server in servers.items() if server.hosts == ()]:
        fix = "Name a host in its `hosts`, or run `toolgate server remove NAME`."
        problems.append(Problem(f"No host is offered {some(idle)}.", fix, serious=False))
    return problems


def _listed(servers: Servers) -> list[Found]:
    """List every server. One that takes variables from its host is started with those."""
    with_variables = {}
    for host in registry.hosts():
        given = host.spec.servers.supplies(host) if host.spec.servers else {}
        for name in gateway.served(host) if given else ():
            if given.keys() & variables(servers[name]):
                with_variables[name] = supplied(servers[name], given)
    others = {name: server for name, server in servers.items() if name not in with_variables}
    return discover(others) + discover(with_variables, save=False)


def _server_check(found: Found) -> Check:
    label, name = found.endpoint.label, found.endpoint.name
    if not found.error:
        return Check(f"server {label}", count(len(found.tools), "tool"))
    fix = f"Fix it in servers.toml, or run `toolgate server remove {name}`."
    fix = f"Run `toolgate server login {label}`." if found.needs_login else fix
    return Check(f"server {label}", problems=[Problem(found.error, fix)])


def _policy_problems(policy: Policy) -> list[Problem]:
    check = "Check the spelling with `toolgate edit`."
    problems = [Problem(doubt, check, serious=False) for doubt in doubts(policy)]
    if policy.rules.config.semantic and (missing := semantic.missing()):
        problems.append(Problem("Search goes by words alone.", missing, serious=False))
    for tool in policy.tools.values():
        if _is_proxy(tool) and policy.state(tool.name) != "off":
            what = f"{tool.name} looks like a proxy: the gate can't tell the tools behind it apart."
            fix = (
                f"Add their servers with `toolgate server add`, and run `toolgate off {tool.name}`."
            )
            problems.append(Problem(what, fix, serious=False))
    return problems


def _is_proxy(tool: Tool) -> bool:
    """Say whether a tool seems to run other tools, because it takes a tool's name and arguments."""
    takes = {key.casefold().replace("_", "") for key in table_at(tool.parameters, "properties")}
    dispatches = re.search(r"(?i)tool|call|exec|invoke", tool.remote_name or tool.name)
    names_tool = takes & {"tool", "toolname"} or ("name" in takes and dispatches)
    return bool(names_tool and takes & {"arguments", "args", "argsjson", "params", "parameters"})


def _host_check(view: View) -> Check:
    host, problems = view.host, view.problems()
    connect = f"Run `{host.connect_command}`."
    try:
        if broken := host.broken_file:
            raise ToolgateError(broken)
        if host.connected:
            problems += [
                *_fault_problems(view),
                *_lapse_problems(view),
                *host.spec.problems(host, view.policy),
            ]
            problems += _gateway_problems(view) if host.spec.servers else []
        problems += host.spec.trial(host).problems()
    except ToolgateError as error:
        problems = [Problem(str(error), "Fix that, and run doctor again.")]
    if not (host.connected or problems):
        problems.append(
            Problem(f"{host.title} is not connected, so nothing gates its tools.", connect, False)
        )
    return Check(host.full_title, "connected" if host.connected else "not connected", problems)


def _fault_problems(view: View) -> Iterator[Problem]:
    host, connect = view.host, f"Run `{view.host.connect_command}`."
    for fault in view.faults:
        if fault in (host.trial_failure, *view.lapses):
            continue  # these have findings of their own
        if fault == python_fault(host) or fault.endswith("which is gone"):
            yield Problem(
                f"Only reading, writing, editing and the shell work, because {fault}.", connect
            )
        elif host.spec.extension:
            yield Problem(f"The gate does not hold, because {fault}.", "Change that.")
        else:  # its settings still do
            what = f"A part of the gate does not hold in {host.title}."
            yield Problem(what, f"{fault[:1].upper()}{fault[1:]}.", serious=False)


def _lapse_problems(view: View) -> Iterator[Problem]:
    host = view.host
    known = host.fault(host.spec.parts[0]).partition(". ")[0]
    kind = "extensions" if host.spec.extension else "hooks"
    causes = (
        f"The likely cause: {known}."
        if known
        else f"Likely causes: {host.title} was running before `toolgate connect`; an option, a"
        f" variable, that folder's settings or an administrator's policy switched {kind} off; it"
        f" ran in a sandbox or container; {paths.shown(host.own_folder)} was away; or an update of"
        f" {host.title} changed how it loads {kind}."
    )
    fix = (
        f"{causes} Change that, and start a new session there. If it was meant, run"
        f" `{host.connect_command}`, which starts the count again."
    )
    for lapse in view.lapses:
        yield Problem(f"The gate is not enforced in {host.title}: {lapse}.", fix)


def _gateway_problems(view: View) -> Iterator[Problem]:
    host = view.host
    where, running = paths.shown(gateway.format_of(host).gateway_file(host)), gateway.running(host)
    for name, entry in gateway.held_gateways(host).items():
        if is_disabled(entry):
            what = f"{name} is disabled in {where}, and with it the servers behind it."
            yield Problem(what, "Enable it there.", serious=False)
    if running and host.connection is not host.earlier and (why := gateway.obstacle(host)):
        fix = f"Change that, or run `{host.connect_command}`."
        yield Problem(f"{host.title} may not run the gateway: {why}.", fix)
    for name in gateway.twins(host):
        what = f"{host.title} does not get {name}: {gateway.TWIN}."
        yield Problem(what, "Remove one of the two, or set its `hosts`.", serious=False)
    kept_out = [name for name in gateway.shareable(host) if name not in gateway.served(host)]
    if kept_out and running and not view.is_behind:
        what = f"{host.title} does not get {some(kept_out)}: it would run them without asking."
        fix = f'If you trust them, add "--server", "NAME" to the gateway\'s args in {where}.'
        yield Problem(what, fix, serious=False)
    yield from _unborrowed_problems(view, host)


def _unborrowed_problems(view: View, host: Snapshot) -> Iterator[Problem]:
    # A server that stays in its host is gated there, but its tools can't load on demand.
    if gateway.format_of(host).sends_every_tool(host) and host.connection is not host.earlier:
        policy, listings = settings_policy(host, view.policy), host.spec.trial(host).listings
        steps = borrowing.choose(host, policy, listings, {})[1]
        if names := [step.subject for step in steps if step.kind == "borrow"]:
            what = f"{host.title} sends all tools of {some(names)}, which could load on demand."
            yield Problem(what, f"Run `{host.connect_command}`.", serious=False)
