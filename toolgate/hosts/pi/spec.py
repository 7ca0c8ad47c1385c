"""pi as a host."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from toolgate.core.errors import ToolgateError
from toolgate.core.rules import defaults
from toolgate.core.rules.policy import Policy
from toolgate.core.text import some
from toolgate.core.tools.tool import Tool
from toolgate.hosts.pi.install import agent_folder, extension
from toolgate.hosts.pi.packages import PI
from toolgate.hosts.pi.table import TABLE
from toolgate.hosts.plans import Step
from toolgate.hosts.spec import Host, Integration, Launch, Learned, PolicyIn, Problem
from toolgate.store import catalogs, files, paths, reports

if TYPE_CHECKING:
    from toolgate.hosts.parts.transcripts import Transcripts


class Pi(Host):
    """pi. An extension gates all of its tools, and it gets no server from servers.toml."""

    name, title, table = PI, "pi", TABLE
    _probed: list[Tool] | None = None

    def places(self) -> list[Path]:
        return [agent_folder()]

    def transcripts(self) -> "Transcripts":
        from toolgate.hosts.pi.transcripts import PiTranscripts

        return PiTranscripts()

    def make_integrations(self) -> list[Integration]:
        return [extension()]

    def launch(self, arguments: Sequence[str], policy_in: PolicyIn) -> Launch:
        from toolgate.hosts.pi.run import launch

        return launch(list(arguments))

    def why_idle(self, tool: Tool) -> str:
        return "pi leaves it inactive here, and the gate only takes tools away"

    def prepare(self, policy: Policy, dry_run: bool) -> list[Step]:
        extension().check_folder()
        # Importing again would switch off again what the user has switched on since.
        old_rules = None if self.connected() else _read_old_rules()
        if not dry_run and (rival := _rival(self._probe() or [])):
            raise ToolgateError(f"{rival.what} {rival.mend} Nothing was changed.")
        if old_rules is not None and _import(old_rules, dry_run):
            return [Step("adopt", paths.shown(_old_rules_file()))]
        return []

    def learn(self, folder: Path) -> Learned:
        tools = self._probe()
        if tools is None:
            return Learned(obstacle="it is not on PATH")
        reports.save_learned(PI, tools)
        return Learned()

    def check(self) -> list[Problem]:
        tools = catalogs.host_tools(PI)
        if self.connected() and not tools:
            return [
                Problem(
                    "pi has not reported its tools.", "Run `toolgate connect pi`.", serious=False
                )
            ]
        return [rival] if (rival := _rival(tools)) else []

    def _probe(self) -> list[Tool] | None:
        if self._probed is None and self.program:
            from toolgate.hosts.pi.probe import probe

            self._probed = probe(self.program)
        return self._probed


def _old_rules_file() -> Path:
    return Path.home() / ".pi/agent/config/tool-gate.json"


def _rival(tools: list[Tool]) -> Problem | None:
    rivals = [tool for tool in tools if tool.name in defaults.LOADERS]
    if not rivals:
        return None
    return Problem(
        f"Another extension of pi already provides {some([tool.name for tool in rivals])}:"
        f" {rivals[0].extra.get('path', rivals[0].package)}.",
        "Switch it off with `pi config`, then run `toolgate connect pi`, which takes over the"
        " rules of a tool-gate.json.",
    )


def _read_old_rules() -> object:
    from toolgate.core.rules.config import Config
    from toolgate.hosts.pi.legacy import merge_legacy

    data = files.read_json(_old_rules_file())
    try:
        if data is not None:
            merge_legacy(Config(), data)
    except ToolgateError as error:
        raise ToolgateError(f"{paths.shown(_old_rules_file())}: {error}") from None
    return data


def _import(data: object, dry_run: bool) -> bool:
    from toolgate.hosts.pi.legacy import merge_legacy
    from toolgate.store.workspace import Workspace

    change = Workspace().change(
        lambda policy, _: merge_legacy(policy.rules.config, data), "connect pi", dry_run=dry_run
    )
    return change.written
