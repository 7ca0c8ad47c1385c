"""Everything that `doctor` checks."""

import re
import shlex
from collections.abc import Callable, Iterator
from functools import partial

from msgspec import Struct

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.core.rules.review import doubts
from toolgate.core.servers import variables
from toolgate.core.text import count, some
from toolgate.core.tools.tool import Tool
from toolgate.hosts import registry
from toolgate.hosts.files.values import table_at
from toolgate.hosts.parts.gateway import Gateway, lacks_servers
from toolgate.hosts.spec import Problem
from toolgate.hosts.takeover.entries import supplied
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
        yield from map(_host_check, workspace.views(policy.rules))
        if not any(host.connected() for host in workspace.found):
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
    lent = {}
    for each in (each for host in registry.hosts() for each in host.integrations):
        given = each.servers.supplies() if isinstance(each, Gateway) else {}
        for name in each.served() if given else ():
            if given.keys() & variables(servers[name]):
                lent[name] = supplied(servers[name], given)
    others = {name: server for name, server in servers.items() if name not in lent}
    return discover(others) + discover(lent, save=False)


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
    """Whether a tool seems to run other tools, because it takes a tool's name and arguments."""
    takes = {key.casefold().replace("_", "") for key in table_at(tool.parameters, "properties")}
    dispatches = re.search(r"(?i)tool|call|exec|invoke", tool.remote_name or tool.name)
    names_tool = takes & {"tool", "toolname"} or ("name" in takes and dispatches)
    return bool(names_tool and takes & {"arguments", "args", "argsjson", "params", "parameters"})


def _host_check(view: View) -> Check:
    host, problems = view.host, list[Problem]()
    finders: list[Callable[[], list[Problem]]] = [
        partial(each.check, view.policy) for each in host.integrations
    ]
    for find in (*finders, host.check):
        try:
            problems += [problem for problem in find() if problem not in problems]
        except ToolgateError as error:
            problems.append(Problem(str(error), "Fix that, and run doctor again."))
    connect = f"Run `toolgate connect {host.name}`."
    if not host.connected():
        what = f"{host.title} is not connected, so nothing gates its tools."
        return Check(host.title, "not connected", problems or [Problem(what, connect, False)])
    if not any(problem.serious for problem in problems) and lacks_servers(host):
        problems.append(Problem(f"{host.title} lacks servers that it is offered.", connect))
    return Check(host.title, "connected", problems)
