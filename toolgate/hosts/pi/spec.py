"""pi. An extension gates all of its tools, and it gets no server from servers.toml."""

from toolgate.hosts.parts.extension import EXTENSION, copy_for_one_run
from toolgate.hosts.parts.spelling import spell_for_pi
from toolgate.hosts.pi.prompt import PROMPT
from toolgate.hosts.pi.table import PI, TABLE
from toolgate.hosts.snapshot import Snapshot
from toolgate.hosts.spec import Extension, HostSpec, Launch, PolicyIn, lazy

_ENTRIES = {"index.js": 'export { default } from "./pi/extension/index.js";\n'}
# These start no session, and must be the first argument.
_COMMANDS = ("install", "remove", "uninstall", "update", "list", "config", "auth", "mcp")


def _launch(host: Snapshot, arguments: list[str], policy_in: PolicyIn) -> Launch:
    # The extension is named as an argument wherever pi would not find it by itself.
    if arguments and arguments[0] in _COMMANDS:
        return Launch(arguments)
    folder = copy_for_one_run(host)
    if not folder and {"--no-extensions", "-ne"} & set(arguments):
        folder = host.own_folder
    return Launch(["-e", str(folder / "index.js"), *arguments] if folder else arguments)


SPEC = HostSpec(
    name=PI,
    title=PI,
    variable="PI_CODING_AGENT_DIR",
    default=".pi/agent",
    own_folder="extensions/toolgate",
    table=lambda host: TABLE,
    parts=(EXTENSION,),
    spell=spell_for_pi,
    extension=Extension(PI, _ENTRIES, lazy("pi.bridge:PiGate")),
    trial=lazy("pi.trial:PiTrial"),
    prompt=PROMPT,
    transcripts=lazy("pi.transcripts:PiTranscripts"),
    launch=_launch,
    why_idle="it leaves that inactive here, and toolgate only takes tools away",
    finds_idle_tools=True,
)
