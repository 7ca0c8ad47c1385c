"""opencode. A plugin gates all of its tools."""

import json
import os
from pathlib import Path

from msgspec.structs import replace

from toolgate.core.errors import ToolgateError
from toolgate.core.rules.policy import Policy
from toolgate.hosts.files.documents import Document, list_at
from toolgate.hosts.files.shared import SharedFile
from toolgate.hosts.opencode.servers import OpencodeServers, project_servers, user_files, variable
from toolgate.hosts.opencode.table import TABLE
from toolgate.hosts.parts.extension import EXTENSION, copy_for_one_run, extension_files, skipped_by
from toolgate.hosts.parts.gateway import GATEWAY
from toolgate.hosts.parts.spelling import spell_for_opencode
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Extension, HostSpec, Launch, PolicyIn, Wanted, later

# opencode loads each script directly in its plugins folder, and none of those further down. This
# one may reach another machine through git without the folder beside it.
_ENTRY = """\
// Written by `toolgate connect`. Where toolgate is not connected, it does nothing.
export const Toolgate = (input) =>
  import("./toolgate/opencode/extension/plugin.js").then(
    (plugin) => plugin.Toolgate(input),
    () => ({}),
  );
"""
_ENTRY_STARTS = b"// Written by `toolgate connect`", b'export { Toolgate } from "./toolgate/'
# With any plugin, opencode waits at its start for an npm install into its config folder. Until that
# has succeeded once, npm's retries would make each start without a network take over a minute.
_NPMRC = b"# From toolgate, so that opencode starts quickly with no network.\nfetch-retries=0\n"


def _wants(host: Snapshot, policy: Policy) -> Wanted:
    return Wanted({host.folder / ".npmrc": _NPMRC} | extension_files(host))


def _is_pure(host: Snapshot) -> str:
    return skipped_by(variable(host, "PURE"))


def _launch(host: Snapshot, arguments: list[str], policy_in: PolicyIn) -> Launch:
    """The plugin joins whatever settings the user passes in the same variable."""
    if {"--pure", "--pure=true"} & set(arguments) or _is_pure(host):
        raise ToolgateError(
            f"With --pure or {variable(host, 'PURE')}, {host.title} loads no plugin, so nothing"
            " would be gated."
        )
    folder, content = copy_for_one_run(host), variable(host, "CONFIG_CONTENT")
    if folder is None:
        return Launch(arguments)
    given = Document(Path(content), os.environb.get(content.encode()) or None).content
    entry = folder.with_name("toolgate.js").as_uri()
    plugins = [*(each for each in list_at(given, "plugin") if each != entry), entry]
    return Launch(arguments, {content: json.dumps(given | {"plugin": plugins})})


SPEC = HostSpec(
    name="opencode",
    title="opencode",
    variable="XDG_CONFIG_HOME",
    default=".config",
    below="opencode",
    own_folder="plugins/toolgate",
    table=lambda host: TABLE,
    parts=(replace(EXTENSION, wants=_wants), GATEWAY),
    shared=lambda host: dict.fromkeys(user_files(host), SharedFile),
    outside={"plugins/toolgate.js": _ENTRY_STARTS, ".npmrc": (_NPMRC,)},
    spell=spell_for_opencode,
    project_servers=project_servers,
    servers=OpencodeServers(later("opencode.permissions:OpencodePermissions")),
    extension=Extension(
        "opencode", {"../toolgate.js": _ENTRY}, later("opencode.bridge:OpencodeFilter"), _is_pure
    ),
    trial=later("opencode.trial:OpencodeTrial"),
    transcripts=later("opencode.transcripts:OpencodeTranscripts"),
    launch=_launch,
    places=lambda host: [host.folder, *user_files(host)],
)
