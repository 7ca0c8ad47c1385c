"""What `doctor` checks in a host's list of servers."""

import shutil

from toolgate.core.text import some
from toolgate.hosts.parts.permissions import HostRules
from toolgate.hosts.parts.servers import ServerList, is_disabled
from toolgate.hosts.spec import Problem
from toolgate.hosts.takeover import launcher
from toolgate.hosts.takeover.connecting import planned
from toolgate.hosts.takeover.host_file import HostFile
from toolgate.hosts.takeover.wiring import TWIN, shared_with, twins, wired
from toolgate.store import paths
from toolgate.store.servers import Servers, read_servers


def wiring_problems(file: HostFile, rules: HostRules[ServerList]) -> list[Problem]:
    host, servers = file.host, read_servers()
    connect = f"Run `toolgate connect {host.name}`"
    own = [name for name, server in servers.items() if host.origin in server.origins]
    if host.gateways(file.entries):
        movable = _movable(file, rules, servers) if host.moves else []
        return _gateway_problems(file, rules, servers) + movable
    if own:
        what = f"{host.title} has no gateway, but servers came from it: {some(own)}."
        return [Problem(what, f"{connect}, or `toolgate disconnect {host.name}`.")]
    return []


def _gateway_problems(
    file: HostFile, rules: HostRules[ServerList], servers: Servers
) -> list[Problem]:
    host, where = file.host, paths.shown(file.path)
    gateways, connect = host.gateways(file.entries), f"Run `toolgate connect {host.name}`."
    problems = []
    for program in {launcher.command_line(entry)[0] for entry in gateways.values()}:
        if not shutil.which(program):
            problems.append(Problem(f"{where} starts {program}, which is gone.", connect))
    for name, entry in gateways.items():
        if is_disabled(entry):
            what = f"{name} is disabled in {where}, and with it the servers behind it."
            problems.append(Problem(what, "Enable it there.", serious=False))
        if gone := [each for each in launcher.option(entry, "--server") if each not in servers]:
            fix = f"{connect[:-1]} to drop it, or `toolgate disconnect {host.name}`."
            problems.append(Problem(f"{where} names {some(gone)}, not in servers.toml.", fix))
    if obstacle := rules.obstacle():
        fix = f"Change that, or run `toolgate disconnect {host.name}`."
        problems.append(Problem(f"{host.title} may not run the gateway: {obstacle}.", fix))

    wanted = wired(host, file.entries, servers)
    has, would_have = (host.reached(host.gateways(e).values(), servers) for e in (gateways, wanted))
    if missing := [name for name in would_have if name not in has]:
        what = f"{host.title} is offered {some(missing)}, but has no entry that leads there."
        problems.append(Problem(what, connect))
    elif wanted != file.entries and not problems:
        what = f"The gateway's entry in {where} lacks a variable, or is another installation's."
        problems.append(Problem(what, connect))
    for name in twins(host, file.entries, servers):
        what = f"{host.title} does not get {name}: {TWIN}."
        problems.append(Problem(what, "Remove one of the two, or set its `hosts`.", serious=False))
    kept_out = [n for n in shared_with(host, file.entries, servers) if n not in would_have]
    if kept_out and any(map(host.never_asks, gateways.values())):
        what = f"{host.title} does not get {some(kept_out)}: it would run them without asking."
        fix = f'If you trust them, add "--server", "NAME" to the gateway\'s args in {where}.'
        problems.append(Problem(what, fix, serious=False))
    return problems


def _movable(file: HostFile, rules: HostRules[ServerList], servers: Servers) -> list[Problem]:
    """A server that stays in its host is gated there, but its tools can't load on demand."""
    going = planned(file, rules, servers).going
    what = f"{file.host.title} sends all tools of {some(going)}, which could load on demand."
    return [Problem(what, f"Run `toolgate connect {file.host.name}`.", serious=False)] * bool(going)
