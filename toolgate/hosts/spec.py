"""What toolgate knows about a host, as a value. A fork of a host is a copy with other names."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zlib import crc32

from msgspec import Struct, field

from toolgate.core.cost import Effect, own_tokens
from toolgate.core.rules.layers import Place, Rules
from toolgate.core.rules.policy import Policy, State
from toolgate.core.tools.built_in import BuiltInTable, tools_in_host
from toolgate.core.tools.tool import Json, Tool
from toolgate.hosts.files.entries import Entry
from toolgate.hosts.files.shared import SharedFile
from toolgate.hosts.plans import Step, Write
from toolgate.hosts.prompts import Prompt

if TYPE_CHECKING:
    from toolgate.core.hosted import Spell
    from toolgate.hosts.parts.calls import Calls
    from toolgate.hosts.parts.child import Decider
    from toolgate.hosts.parts.messages import Start
    from toolgate.hosts.parts.servers import ServerFormat
    from toolgate.hosts.parts.transcripts import Transcripts
    from toolgate.hosts.parts.trial import Trial
    from toolgate.hosts.snapshot import Snapshot

# Gives a host's policy in a folder, with the tools that are known at that moment.
PolicyIn = Callable[[Path], Policy]


class Problem(Struct, frozen=True):
    """One finding of `doctor`, and how to fix it."""

    what: str
    fix: str = field(name="mend")  # as `doctor --json` calls it
    serious: bool = True  # otherwise it may well be what the user wants


class Launch(Struct, frozen=True):
    """How `toolgate run` starts a host."""

    arguments: list[str]
    variables: dict[str, str] = {}  # beside those of the shell
    unenforced: list[str] = []  # the tools that are off, and can run all the same
    steps: list[Step] = []


class BorrowingChoice(Struct, frozen=True):
    """What `connect` has decided about the host's own servers and the gateway."""

    borrowed: Sequence[str]
    approval: Json  # the gateway's settings for when the host asks before a call


class Wanted(Struct, frozen=True):
    """What a part wants in a host's folder."""

    files: dict[Path, bytes] = {}  # those that are toolgate's alone
    entries: dict[Path, list[Entry]] = {}  # in the files that it shares with the user


class Part(Struct, frozen=True):
    """One way in which toolgate gates a host: an extension, a hook, settings or the gateway.

    Its functions are pure. Every command calls `installed`, `fault` and `effects`, so those must be
    quick and never raise. A policy holds this host's tools, under the rules for this host.
    """

    label: str  # how messages name it
    wants: Callable[["Snapshot", Policy], Wanted]
    installed: Callable[["Snapshot"], bool]
    effects: Callable[["Snapshot", Policy], Callable[[Tool], Effect]]  # while it works
    fault: Callable[["Snapshot"], str] = lambda host: ""  # why it does nothing although installed
    # Whether it decides by each session's own folder and profile, which settings can't.
    is_guard: bool = False
    consent_fault: str = ""  # the fault that only means that it waits for the user's consent


class Extension(Struct, frozen=True):
    """toolgate's JavaScript in a host, which asks a Python child for every decision."""

    package: str  # the folder of this package whose extension/ has the scripts
    entries: Mapping[str, str]  # the files by which the host finds it, from toolgate's own folder
    decider: "Callable[[Start, HostSpec], Decider]"
    obstacle: Callable[["Snapshot"], str] = lambda host: ""  # why the host would not load it


def rules_outside_projects(rules: Rules) -> Rules:
    """Return a host's rules outside any project, and without TOOLGATE_PROFILE."""
    return Rules(rules.config, Place(host=rules.place.host))


def _its_folder(host: "Snapshot") -> list[Path]:
    return [host.folder]


class HostSpec(Struct, frozen=True, kw_only=True):
    """An agent program that toolgate can gate, such as Claude Code."""

    name: str  # as typed in `toolgate connect NAME`, and the name of its program
    title: str
    # Its folder is `below` what the `variable` names, or else below `default` in the home folder.
    variable: str
    default: str
    below: str = ""
    own_folder: str  # the folder in there that is toolgate's alone
    table: Callable[["Snapshot"], BuiltInTable]
    prompt: Prompt
    parts: tuple[Part, ...]  # the first is its extension or hook, which leaves the marks
    # The user's files in which toolgate may have entries, each with the way it marks them.
    shared: Callable[["Snapshot"], Mapping[Path, type[SharedFile]]] = lambda host: {}
    # Files outside `own_folder` that are toolgate's for as long as they start in one of these ways.
    files_outside: Mapping[str, tuple[bytes, ...]] = {}
    spell: "Spell"  # its names for a server's tool
    servers: "ServerFormat | None" = None
    # The servers that the project in a folder defines, each with the place that does so.
    project_servers: Callable[["Snapshot", Path], Mapping[str, str]] = lambda host, folder: {}
    extension: Extension | None = None
    calls: "Callable[[Snapshot], Calls] | None" = None  # what decides for its hook
    trial: Callable[["Snapshot"], "Trial"]
    transcripts: Callable[["Snapshot"], "Transcripts"]
    launch: Callable[["Snapshot", list[str], PolicyIn], Launch]

    # The rest are quirks. This one gives the files and folders that show that it is used here.
    signs_of_use: Callable[["Snapshot"], list[Path]] = _its_folder
    # All of its tools, given those that it has reported.
    tools: Callable[["Snapshot", list[Tool]], list[Tool]] = lambda host, reported: tools_in_host(
        host.table, reported
    )
    # The rules that its settings follow, which are the same in every folder and shell.
    settings_rules: Callable[[Rules], Rules] = rules_outside_projects
    # Whether it has a tool search of its own, behind which it keeps servers' tools.
    searches: Callable[["Snapshot"], bool] = lambda host: False
    # The tokens of a tool's definition in the form in which it sends it.
    weigher: Callable[["Snapshot"], Callable[[Tool], int]] = lambda host: own_tokens
    # The tokens that it adds to its other tools because the gate took some away.
    surcharge: Callable[[Policy], int] = lambda policy: 0
    # What a request with these tools costs beyond their weights, as where a catalog lists them.
    overhead: Callable[["Snapshot", Iterable[Tool]], int] = lambda host, tools: 0
    # Why no part could keep a tool in a state.
    why_impossible: Callable[[Tool, State], str] = lambda tool, state: ""
    # The tools that its guard sees only with some models, so that its settings never let go.
    unguarded: tuple[str, ...] = ()
    # Why a setting of the user's keeps a tool from the model, whatever the rules say.
    own_rule_against: Callable[["Snapshot", Tool], str] = lambda host, tool: ""
    can_run_lift: bool = True  # whether `toolgate run` can give back what its settings switch off
    drops_parts_together: bool = False  # whether it may drop all parts together with the first
    why_idle: str = ""  # why it does not send an idle tool that is on, if that is certain
    finds_idle_tools: bool = False  # whether its model can still find a server's tool that is idle
    # The tools that take this one with them when they are all off.
    goes_with: Callable[[Tool], Sequence[str]] = lambda tool: ()
    # What the user should know about its gate, and what else `doctor` finds.
    remarks: Callable[["Snapshot", Policy], list[str]] = lambda host, policy: []
    problems: Callable[["Snapshot", Policy], list[Problem]] = lambda host, policy: []
    # What else has to change when its files go from the first snapshot to the second.
    follow_up: Callable[["Snapshot", "Snapshot"], list[Write]] = lambda before, after: []

    def chosen(self) -> str:
        """Return the folder that this shell's variable names, or "" for the usual one."""
        given = os.environ.get(self.variable)
        return os.path.abspath(os.path.expanduser(given)) if given else ""

    def folder(self, chosen: str) -> Path:
        return Path(chosen or Path.home() / self.default, self.below)

    def record(self, chosen: str) -> str:
        """Name the record of a folder's tools. Two accounts have other servers and skills."""
        if not chosen:
            return self.name
        folder, usual = (os.path.realpath(self.folder(each)) for each in (chosen, ""))
        return self.name if folder == usual else f"{self.name}@{crc32(os.fsencode(folder)):08x}"


def lazy(name: str) -> Callable[..., Any]:
    """Stand in for `MODULE:FUNCTION` of this package until it is called.

    Every command loads all specs, and few need what starts a host or reads its transcripts.
    """
    module, _, function = name.partition(":")
    return lambda *given: getattr(import_module(f"toolgate.hosts.{module}"), function)(*given)


def system_folder(on_linux: str, on_macos: str) -> Path:
    if sys.platform == "darwin":
        return Path("/Library/Application Support", on_macos)
    return Path("/etc", on_linux)
