"""opencode, in versions 1 and 2. A plugin gates all of its tools."""

from msgspec.structs import replace

from toolgate.core.rules.policy import Policy
from toolgate.core.tools.built_in import tools_in_host
from toolgate.core.tools.tool import Tool
from toolgate.hosts.files.shared import SharedFile
from toolgate.hosts.opencode import catalog, loading
from toolgate.hosts.opencode.prompt import PROMPT
from toolgate.hosts.opencode.servers import OpencodeServers, project_servers, user_files
from toolgate.hosts.opencode.table import TABLE_1, TABLE_2, VERSION_1
from toolgate.hosts.opencode.version import is_version_2
from toolgate.hosts.parts.extension import EXTENSION, extension_files
from toolgate.hosts.parts.gateway import GATEWAY
from toolgate.hosts.parts.spelling import spell_for_opencode
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Extension, HostSpec, Wanted, lazy

# opencode loads each script directly in its plugins folder, and none of those further down. This
# one may reach another machine through git without the folder beside it.
_ENTRY = """\
// Written by `toolgate connect`. Where toolgate is not connected, it does nothing.
const load = () => import("./toolgate/opencode/extension/index.js").catch(() => {});

export default {
  id: "toolgate",
  server: async (input) => (await load())?.default.server(input) ?? {},
  setup: async (context) => (await load())?.default.setup(context),
};
"""
_ENTRY_STARTS = b"// Written by `toolgate connect`", b'export { Toolgate } from "./toolgate/'
# With any plugin, opencode 1 waits at its start for an npm install into its config folder. Until
# that has succeeded once, npm's retries would make each start without a network take over a minute.
_NPMRC = b"# From toolgate, so that opencode starts quickly with no network.\nfetch-retries=0\n"


def _wants(host: Snapshot, policy: Policy) -> Wanted:
    return Wanted({host.folder / ".npmrc": _NPMRC} | extension_files(host))


def _tools(host: Snapshot, reported: list[Tool]) -> list[Tool]:
    """After an upgrade, the built-in tools on record are version 1's until a session has run."""
    if is_version_2(host) and any(tool.name == "bash" and not tool.idle for tool in reported):
        reported = [tool for tool in reported if tool.name not in VERSION_1]
    return tools_in_host(host.table, reported)


def _remarks(host: Snapshot, policy: Policy) -> list[str]:
    if (
        is_version_2(host)
        and policy.state("webfetch") == "off"
        and policy.state("execute") != "off"
    ):
        return [
            "In opencode 2, scripts in `execute` can still reach the web with their own `fetch`."
        ]
    return []


SPEC = HostSpec(
    name="opencode",
    title="opencode",
    variable="XDG_CONFIG_HOME",
    default=".config",
    below="opencode",
    own_folder="plugins/toolgate",
    table=lambda host: TABLE_2 if is_version_2(host) else TABLE_1,
    parts=(replace(EXTENSION, wants=_wants), GATEWAY),
    shared=lambda host: dict.fromkeys(user_files(host), SharedFile),
    files_outside={"plugins/toolgate.js": _ENTRY_STARTS, ".npmrc": (_NPMRC,)},
    spell=spell_for_opencode,
    project_servers=project_servers,
    servers=OpencodeServers("opencode"),
    extension=Extension(
        "opencode",
        {"../toolgate.js": _ENTRY},
        lazy("opencode.bridge:make_filter"),
        loading.obstacle,
    ),
    trial=lazy("opencode.trial:OpencodeTrial"),
    prompt=PROMPT,
    transcripts=lazy("opencode.transcripts:OpencodeTranscripts"),
    launch=loading.launch,
    signs_of_use=lambda host: [host.folder, *user_files(host)],
    own_rule_against=lazy("opencode.own_rules:own_rule_against"),
    tools=_tools,
    remarks=_remarks,
    weigher=catalog.weigher,
    overhead=catalog.overhead,
)
