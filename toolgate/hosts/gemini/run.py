"""`toolgate run gemini`: a policy file that denies the tools which are off."""

import json
import os
from pathlib import Path
from zlib import crc32

from toolgate.core.rules.policy import Policy
from toolgate.hosts.files.documents import list_at, table_at
from toolgate.hosts.files.gateway_line import ENTRY
from toolgate.hosts.gemini.config import SERVERS, FolderSettings
from toolgate.hosts.gemini.enablement import is_gateway
from toolgate.hosts.gemini.extension import EXCLUDED, HOOK, called, exclusions, manifest_file
from toolgate.hosts.gemini.lists import SHOW, cancelling
from toolgate.hosts.parts.run import know_servers, left_listed
from toolgate.hosts.parts.settings import is_server_off, switched_off
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Launch, PolicyIn, lazy
from toolgate.store import files, paths

# These start no session, and take no --policy.
_SESSIONLESS = "mcp extensions extension skills skill hooks hook gemma -h --help -v --version"
_ALLOWED = "--allowed-mcp-server-names"


def launch(host: Snapshot, arguments: list[str], policy_in: PolicyIn) -> Launch:
    if arguments and arguments[0] in _SESSIONLESS.split():
        return Launch(arguments)
    options = {word.partition("=")[0] for word in arguments}
    settings = FolderSettings(host, trusted="--skip-trust" in options)
    layers = (settings.user, settings.project, *(each for _, each in settings.extensions()))
    entries = [table_at(layer, SERVERS) for layer in layers]
    trial = lazy("gemini.trial:GeminiTrial")
    policy, steps = know_servers(
        host.record, settings.folder, entries, lambda: trial(host).servers_in(settings), policy_in
    )
    if _ALLOWED not in options:  # the user's own choice of servers stays
        arguments = [*_only_allowed(settings, policy), *arguments]
    off = {tool.name for tool in switched_off(policy)}

    # What the extension excludes for another profile has to come back. An outer run may have
    # lifted other entries, and an empty value would not undo that.
    listed = set(map(str, list_at(host.settings(manifest_file(host)), EXCLUDED)))
    for name in [name for name in os.environ if name.startswith(SHOW)]:
        del os.environ[name]
    shown = (exclusions(t) for name, t in policy.tools.items() if listed and name not in off)
    variables = {name: "-" for each in shown for name, entry in each.items() if entry in listed}
    variables |= cancelling(host, policy)

    if settings.moved_by():  # a .env file never replaces a variable
        variables[host.spec.variable] = str(host.folder.parent)

    denied = [called(policy.tools[name]) for name in sorted(off)]
    # No argument takes a skill or a subagent away, so that needs the hook.
    unrefused = [] if HOOK in host.working else left_listed(host, policy, ("skill", "agent"))
    if not denied:
        return Launch(arguments, variables, unrefused)
    # --policy takes the place of the user's own policies, so those are named too.
    own = settings.joined("policyPaths") or [str(host.folder / "policies")]
    policies = [*([] if "--policy" in options else own), str(_policy_file(denied))]
    arguments = [*(f"--policy={each}" for each in policies), *arguments]
    # A container does not see the policy file.
    sandboxed = settings.is_sandboxed() or options & {"-s", "--sandbox"}
    unlisted = (
        n for n in sorted(off) if not listed.issuperset(exclusions(policy.tools[n]).values())
    )
    unenforced = [name for name in unlisted if sandboxed and not policy.tools[name].idle]
    return Launch(arguments, variables, unenforced + unrefused, steps)


def _only_allowed(settings: FolderSettings, policy: Policy) -> list[str]:
    """Return the options that let all servers start but those that are off.

    They take the place of `mcp.allowed` and `mcp.excluded`, so they name no server that those bar.
    """
    servers = settings.servers()
    running = [name for name in servers if settings.runs_server(name)]
    allowed = [n for n in running if is_gateway(n, servers[n]) or not is_server_off(policy, n)]
    if allowed == running or any("," in name for name in allowed):  # a comma would split a name
        return []
    return [f"{_ALLOWED}={name}" for name in allowed or [ENTRY]]  # an empty list would allow all


def _policy_file(denied: list[str]) -> Path:
    """Write a policy that denies these tools. It is named by its content, so runs never clash."""
    data = (
        f'[[rule]]\ntoolName = {json.dumps(denied)}\ndecision = "deny"\npriority = 999\n'
        'denyMessage = "The user has switched this tool off in toolgate."\n'
    ).encode()
    path = paths.cache_dir() / "run" / f"gemini-{crc32(data):08x}.toml"
    if files.read_bytes(path) != data:
        files.write(path, data, durable=False)
    return path
